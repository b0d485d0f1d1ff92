package events

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/berth/berth/internal/peer"
)

// envelopeBytes is about what an event takes beside its data.
const envelopeBytes = 200

// client has room for 100 placeholders that each exclude 5,000 nodes.
var client = peer.Client{Timeout: 10 * time.Second, MiB: 64}

// call is the sidecar's to the function.
func call(ctx context.Context, method, url, tokenFile string, batch []byte) (peer.Reply, error) {
	authorization, err := bearer(tokenFile)
	if err != nil {
		return peer.Reply{}, err
	}
	header := http.Header{"Content-Type": {event.ApplicationCloudEventsBatchJSON}}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	return client.Call(ctx, method, url, header, batch)
}

// NewSender returns a Sink that posts each batch to a Handler, with the context's trace.
func NewSender(url, tokenFile string) (Sink, error) {
	if _, err := bearer(tokenFile); err != nil {
		return nil, err
	}
	return func(ctx context.Context, batch []event.Event) (bool, error) {
		size := 0
		for i := range batch {
			size += len(batch[i].DataEncoded) + envelopeBytes
		}
		body := bytes.NewBuffer(append(make([]byte, 0, size), '['))
		for i := range batch {
			if i > 0 {
				body.WriteByte(',')
			}
			if err := event.WriteJson(&batch[i], body); err != nil {
				return false, fmt.Errorf("%w: %w", ErrInvalid, err)
			}
		}
		body.WriteByte(']')
		reply, err := call(ctx, http.MethodPost, url, tokenFile, body.Bytes())
		switch cause := bytes.TrimSpace(reply.Body); {
		case err != nil:
			return false, fmt.Errorf("%s: %w", url, err)
		case reply.Status/100 == 2:
			return reply.Header.Get(wakeHeader) == "true", nil
		case reply.Status == http.StatusConflict:
			return false, fmt.Errorf("%w: the sink answered %.1024q", ErrOutOfOrder, cause)
		case reply.Status == http.StatusBadRequest || reply.Status == http.StatusRequestEntityTooLarge:
			return false, fmt.Errorf("%w: the sink answered %.1024q", ErrInvalid, cause)
		default:
			return false, fmt.Errorf("the sink answered %d %.1024q", reply.Status, cause)
		}
	}, nil
}
