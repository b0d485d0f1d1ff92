package extender

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/engine"
)

// ErrRefused is from an extender that takes the request to be malformed.
var ErrRefused = errors.New("it answered 400")

// client is as patient as kube-scheduler. It ignores the proxy variables and follows no redirects.
var client = &http.Client{
	Transport: token.Transport{Transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, IdleConnTimeout: time.Minute,
	}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       5 * time.Second,
}

// A Reply is an extender's answer as it came.
type Reply struct {
	Status int
	Body   []byte
}

// Err is nil if the extender gave a verdict.
func (r Reply) Err() error {
	switch r.Status {
	case http.StatusOK:
		return nil
	case http.StatusBadRequest:
		return fmt.Errorf("%w %.200q", ErrRefused, bytes.TrimSpace(r.Body))
	case http.StatusUnauthorized:
		return fmt.Errorf("%w %.200q", token.ErrRefused, bytes.TrimSpace(r.Body))
	}
	return fmt.Errorf("it answered %d %.200q", r.Status, bytes.TrimSpace(r.Body))
}

// Post puts a request to the extender at url, with the context's trace and any further headers.
func Post(ctx context.Context, url string, verb engine.Verb, body []byte, header http.Header) (Reply, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+string(verb), bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	maps.Copy(post.Header, header)
	post.Header.Set("Content-Type", "application/json")
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(post.Header))
	resp, err := client.Do(post)
	if err != nil {
		return Reply{}, errors.Unwrap(err)
	}
	defer resp.Body.Close()
	// An answer repeats at most the request, with a reason for each node.
	answer, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, int64(2*len(body)+16<<20)))
	return Reply{resp.StatusCode, answer}, err
}

// Ask puts a request to the extender at url, as kube-scheduler would.
func Ask(ctx context.Context, url string, verb engine.Verb, body []byte) (Result, error) {
	reply, err := Post(ctx, url, verb, body, nil)
	if err == nil {
		err = reply.Err()
	}
	if err != nil {
		return Result{}, err
	}
	return ParseResult(verb, reply.Body)
}
