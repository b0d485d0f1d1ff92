// Package peer makes the HTTP calls from one of berth's processes to another, or to another extender.
package peer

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
)

// A Transport of our own ignores the proxy variables.
var transport = token.Transport{Transport: &http.Transport{
	DialContext:     (&net.Dialer{Timeout: time.Second}).DialContext,
	IdleConnTimeout: time.Minute,
}}

// A Client bounds the time of a call, and the size of its answer. It follows no redirects.
type Client struct {
	Timeout time.Duration
	MiB     int
}

// A Reply has been read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Call sends the context's trace, and the token that is attached to it. The header and the body may be nil.
func (c Client) Call(ctx context.Context, method, url string, header http.Header, body []byte) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	maps.Copy(req.Header, header)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	client := http.Client{Transport: transport, Timeout: c.Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return Reply{}, errors.Unwrap(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, int64(c.MiB)<<20+1))
	if len(answer) > c.MiB<<20 {
		return Reply{}, fmt.Errorf("its answer is over the limit of %d MiB", c.MiB)
	}
	return Reply{resp.StatusCode, resp.Header, answer}, err
}
