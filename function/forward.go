package function

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
)

// forwardedHeader marks a request that must not be forwarded again.
const forwardedHeader = "Berth-Forwarded"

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
		answer, err := c.ask(ctx, "http://"+owner, http.Header{forwardedHeader: {"true"}})
		if err == nil {
			err = answer.Err()
		}
		if s.ownership.forwarded(time.Now(), err == nil) && ctx.Err() == nil {
			s.fallBack(ctx, c)
			return false
		}
		if err == nil {
			s.metrics.forwards.add(ctx, forwardAnswered)
			writeJSON(w, answer.Body)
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

// ask puts a call to another extender.
func (c *call) ask(ctx context.Context, url string, header http.Header) (extender.Reply, error) {
	// The transport may go on reading a body after it has failed, so this one is not reused.
	body := c.body.bytes
	c.body.bytes = nil
	return extender.Post(ctx, url, c.Verb, body, header)
}
