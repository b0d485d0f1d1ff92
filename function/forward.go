package function

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.uber.org/zap"

	"github.com/berth/berth/pkg/events"
)

// forwardedHeader marks a request that must not be forwarded again.
const forwardedHeader = "Berth-Forwarded"

// newPeerClient ignores the proxy variables and follows no redirects.
func newPeerClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// delegate answers a predicate that is not this replica's to decide, or a preemption, for
// which the owner knows whether it has just deferred the pod. It is false if this replica decides.
func (s *service) delegate(ctx context.Context, w http.ResponseWriter, r *http.Request, c *call) bool {
	role, owner := s.ownership.route(time.Now())
	// With a stale snapshot nothing is held anyway, and the engine knows what it can still answer.
	if role == roleAlone || role == roleOwner || !s.engine.UsesLedger(c.Pod) || !s.engine.Ready() {
		return false
	}
	why := "no replica owns the ledger"
	switch {
	case role == roleNewOwner:
		why = "the ledger has a new owner, who waits for earlier holds to settle"
	case r.Header.Get(forwardedHeader) != "":
		why = "the ledger is changing hands"
	case role == roleFallback:
		s.fallBack(ctx, c)
		return false
	case role == roleFollower:
		answer, err := s.ask(ctx, "http://"+owner, c, http.Header{forwardedHeader: {"true"}})
		if err == nil && answer.status != http.StatusOK {
			err = fmt.Errorf("it answered %d %.200q", answer.status, answer.body)
		}
		if s.ownership.forwarded(time.Now(), err == nil) && ctx.Err() == nil {
			s.fallBack(ctx, c)
			return false
		}
		if err == nil {
			s.metrics.forwards.add(ctx, forwardAnswered)
			writeJSON(w, answer.body)
			return true
		}
		s.metrics.forwards.add(ctx, forwardFailed)
		s.Log.Warn("cannot reach the ledger's owner", zap.String("owner", owner), zap.Error(err))
		why = "the ledger's owner is out of reach"
	}
	s.unready(ctx, w, c, why)
	return true
}

func (s *service) fallBack(ctx context.Context, c *call) {
	s.metrics.forwards.add(ctx, forwardFallback)
	s.Log.Warn("answering without the ledger's owner, so a burst can over-commit", podField(c.Pod))
}

func (s *service) logOwner(owner *events.Owner) {
	if owner != nil {
		s.Log.Info("the ledger's owner has changed", zap.String("owner", owner.Address), zap.Bool("self", owner.Self))
	}
}

type peerAnswer struct {
	status int
	body   []byte
}

// ask puts a call to another extender.
func (s *service) ask(ctx context.Context, url string, c *call, header http.Header) (peerAnswer, error) {
	// The transport may go on reading a body after it has failed, so this one is not reused.
	body := c.body.bytes
	c.body.bytes = nil
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+string(c.Verb), bytes.NewReader(body))
	if err != nil {
		return peerAnswer{}, err
	}
	req.Header = header
	header.Set("Content-Type", "application/json")
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	resp, err := s.peers.Do(req)
	if err != nil {
		return peerAnswer{}, err
	}
	defer resp.Body.Close()
	// An answer repeats at most the request, with a reason for each node.
	limit := int64(2*len(body) + 16<<20)
	answer, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, limit))
	return peerAnswer{resp.StatusCode, answer}, err
}
