package function

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
)

const (
	// forwardedHeader marks a request that must not be forwarded again.
	forwardedHeader = "Berth-Forwarded"
	ownAnswerTime   = 500 * time.Millisecond
)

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
		err := s.forward(ctx, w, c, owner)
		if s.ownership.forwarded(time.Now(), err == nil) && ctx.Err() == nil {
			s.fallBack(ctx, c)
			return false
		}
		if err == nil {
			return true
		}
		s.forwardFailed(ctx, owner, err)
		why = "the ledger's owner is out of reach"
	}
	s.unready(ctx, w, c, why)
	return true
}

// passOn has the owner answer for a replica that is not ready, whose own snapshot may be behind.
// It is false if this replica has to answer as best it can, or needs no snapshot to do so.
func (s *service) passOn(ctx context.Context, w http.ResponseWriter, r *http.Request, c *call) bool {
	role, owner := s.ownership.route(time.Now())
	plain := len(c.Pod.Volumes) == 0 && len(c.Pod.Capacity) == 0 && c.Pod.Runner == "" && !s.engine.UsesLedger(c.Pod)
	if role != roleFollower || plain || r.Header.Get(forwardedHeader) != "" {
		return false
	}
	// An owner that hangs must leave time for our own answer.
	deadline, _ := ctx.Deadline()
	forwarding, cancel := context.WithDeadline(ctx, deadline.Add(-ownAnswerTime))
	defer cancel()
	err := s.forward(forwarding, w, c, owner)
	if err != nil {
		s.forwardFailed(ctx, owner, err)
	}
	return err == nil
}

// forward writes the owner's answer, or else nothing.
func (s *service) forward(ctx context.Context, w http.ResponseWriter, c *call, owner string) error {
	answer, err := c.ask(s.token.Attach(ctx), "http://"+owner, http.Header{forwardedHeader: {"true"}})
	if err == nil {
		err = answer.Err()
	}
	if err == nil {
		s.metrics.forwards.add(ctx, forwardAnswered)
		writeJSON(w, answer.Body)
	}
	return err
}

func (s *service) forwardFailed(ctx context.Context, owner string, err error) {
	s.metrics.forwards.add(ctx, forwardFailed)
	s.Log.Warn("cannot reach the ledger's owner", zap.String("owner", owner), zap.Error(err))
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
	c.body.lent = true
	return extender.Post(ctx, url, c.Verb, c.body.bytes, header)
}
