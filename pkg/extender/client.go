package extender

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/berth/berth/internal/peer"
	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/engine"
)

// ErrRefused is from an extender that takes the request to be malformed.
var ErrRefused = errors.New("it answered 400")

// patience is kube-scheduler's.
const patience = 5 * time.Second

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
	all := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(all, header)
	// An answer repeats at most the request, with a reason for each node.
	client := peer.Client{Timeout: patience, MiB: 2*len(body)>>20 + 17}
	reply, err := client.Call(ctx, http.MethodPost, url+"/"+string(verb), all, body)
	return Reply{reply.Status, reply.Body}, err
}

// Ask puts a request to the extender at url, as kube-scheduler would.
func Ask(ctx context.Context, url string, verb engine.Verb, body []byte) (Result, error) {
	reply, err := Post(ctx, url, verb, body, nil)
	if err := cmp.Or(err, reply.Err()); err != nil {
		return Result{}, err
	}
	return ParseResult(verb, reply.Body)
}

// GetLedger reads the ledger of the berth at url, with any further headers.
func GetLedger(ctx context.Context, url string, header http.Header) ([]byte, error) {
	// That is several times the ledger of 20,000 nodes in a burst.
	reply, err := peer.Client{Timeout: patience, MiB: 64}.Call(ctx, http.MethodGet, url+"/ledger", header, nil)
	return reply.Body, cmp.Or(err, Reply{reply.Status, reply.Body}.Err())
}
