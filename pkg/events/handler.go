package events

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/go-faster/jx"

	"github.com/berth/berth/internal/token"
)

const (
	maxBatchBytes = 16 << 20
	// maxBatchEvents is more than fit if they are valid.
	maxBatchEvents = maxBatchBytes / 64
	// wakeHeader carries a Sink's wake in the response.
	wakeHeader = "Berth-Wake"
)

// Handler serves a Sink over HTTP, in binary, structured and batch mode.
// With a tokenFile, requests must carry its content as a bearer token.
func Handler(sink Sink, tokenFile string) (http.Handler, error) {
	if _, err := bearer(tokenFile); err != nil {
		return nil, err
	}
	return authorize(tokenFile, func(w http.ResponseWriter, r *http.Request) {
		if status, err := deliver(w, r, sink); err != nil {
			http.Error(w, err.Error(), status)
		} else {
			w.WriteHeader(status)
		}
	}), nil
}

// authorize serves only the requests that carry the file's token, if there is a file.
func authorize(tokenFile string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch want, err := bearer(tokenFile); {
		case err != nil:
			http.Error(w, "events-token-file cannot be read", http.StatusServiceUnavailable)
		case want != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(want)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the bearer token is missing or wrong", http.StatusUnauthorized)
		default:
			next(w, r)
		}
	}
}

func deliver(w http.ResponseWriter, r *http.Request, sink Sink) (int, error) {
	var body bytes.Buffer
	if r.ContentLength <= maxBatchBytes {
		body.Grow(int(min(r.ContentLength, 1<<20)) + bytes.MinRead)
		if _, err := body.ReadFrom(io.LimitReader(r.Body, maxBatchBytes+1)); err != nil {
			return http.StatusBadRequest, err
		}
	}
	if max(r.ContentLength, int64(body.Len())) > maxBatchBytes {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than the limit of %d MiB", maxBatchBytes>>20)
	}
	batch, err := readBatch(r, body.Bytes())
	if err != nil {
		return http.StatusBadRequest, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	wake, err := sink(r.Context(), batch)
	switch {
	case errors.Is(err, ErrOutOfOrder):
		return http.StatusConflict, err
	case errors.Is(err, ErrInvalid):
		return http.StatusBadRequest, err
	case err != nil:
		return http.StatusServiceUnavailable, err
	case wake:
		w.Header().Set(wakeHeader, "true")
	}
	return http.StatusNoContent, nil
}

// readBatch tells the modes apart itself, because sdk-go's test for a batch fails
// on a charset parameter and its batch parser accepts null and trailing junk.
func readBatch(r *http.Request, body []byte) ([]event.Event, error) {
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	if mediaType != event.ApplicationCloudEventsJSON && mediaType != event.ApplicationCloudEventsBatchJSON {
		header, err := decodeHeaders(r.Header)
		if err != nil {
			return nil, err
		}
		e, err := binding.ToEvent(r.Context(), cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(body))))
		if err != nil {
			return nil, fmt.Errorf("neither Content-Type nor the ce- headers describe a CloudEvent: %w", err)
		}
		return []event.Event{*e}, nil
	}

	var parts []jx.Raw
	split := func(d *jx.Decoder) error {
		raw, err := d.Raw()
		if parts = append(parts, raw); err == nil && len(parts) > maxBatchEvents {
			return fmt.Errorf("it has more than the limit of %d events", maxBatchEvents)
		}
		return err
	}
	d := jx.DecodeBytes(body)
	var err error
	if mediaType == event.ApplicationCloudEventsJSON {
		err = split(d)
	} else {
		err = d.Arr(split)
	}
	if err != nil {
		return nil, fmt.Errorf("the body is not %s: %.300s", mediaType, strings.ReplaceAll(err.Error(), "callback: ", ""))
	}
	if !errors.Is(d.Skip(), io.EOF) {
		return nil, errors.New("the body goes on after its JSON")
	}
	batch := make([]event.Event, len(parts))
	return batch, inParallel(len(parts), func(i int) error { return readStructured(&batch[i], parts[i]) })
}

// bearer is the Authorization header that a token file stands for. The file is
// read on every use, so that the token can be rotated.
func bearer(tokenFile string) (string, error) {
	return token.Read("events-token-file", tokenFile)
}
