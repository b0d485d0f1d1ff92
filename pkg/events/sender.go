package events

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.opentelemetry.io/otel/propagation"
)

const (
	sendTimeout = 10 * time.Second
	// envelopeBytes is about what an event takes beside its data.
	envelopeBytes = 200
)

// NewSender returns a Sink that posts each batch to a Handler, with the context's trace.
func NewSender(url, tokenFile string) (Sink, error) {
	if _, err := bearer(tokenFile); err != nil {
		return nil, err
	}
	// A Transport of our own ignores the proxy variables.
	client := &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Minute}, Timeout: sendTimeout}
	return func(ctx context.Context, batch []event.Event) (bool, error) {
		req, err := newRequest(ctx, url, tokenFile, batch)
		if err != nil {
			return false, err
		}
		resp, err := client.Do(req)
		if err != nil {
			return false, err
		}
		defer resp.Body.Close()
		answer, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
		cause := strings.TrimSpace(string(answer))
		switch {
		case resp.StatusCode/100 == 2:
			return resp.Header.Get(wakeHeader) == "true", nil
		case resp.StatusCode == http.StatusConflict:
			return false, fmt.Errorf("%w: the sink answered %q", ErrOutOfOrder, cause)
		case resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusRequestEntityTooLarge:
			return false, fmt.Errorf("%w: the sink answered %q", ErrInvalid, cause)
		}
		return false, fmt.Errorf("the sink answered %d %q", resp.StatusCode, cause)
	}, nil
}

func newRequest(ctx context.Context, url, tokenFile string, batch []event.Event) (*http.Request, error) {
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
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	body.WriteByte(']')
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", event.ApplicationCloudEventsBatchJSON)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	authorization, err := bearer(tokenFile)
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	return req, err
}
