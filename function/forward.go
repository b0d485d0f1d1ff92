package function

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
)

const (
	// forwardedHeader marks a request that another replica has passed on. With againHeader it may be
	// passed on once more, since that replica's idea of the owner can be one change behind.
	forwardedHeader = "Berth-Forwarded"
	againHeader     = "Berth-Forward-Again"
	// ownAnswerTime is what an owner that hangs must leave for an answer of our own.
	ownAnswerTime = 500 * time.Millisecond
)

// dispatch has a call answered by this replica or by the owner. If neither can for now, it defers the pod.
func (s *service) dispatch(ctx context.Context, w http.ResponseWriter, r *http.Request, c *call) {
	for {
		route := s.ownership.route(time.Now())
		why := s.follow(ctx, w, r, c, route)
		if why == "" {
			return
		}
		if route.awaitChange(ctx) {
			continue
		}
		if isForwarded(r) && !s.informed() {
			http.Error(w, "berth is not ready: "+why, http.StatusServiceUnavailable)
		} else {
			s.unready(ctx, w, c, why)
		}
		return
	}
}

func isForwarded(r *http.Request) bool { return r.Header.Get(forwardedHeader) != "" }

func isProbe(r *http.Request) bool { return r.Header.Get(relay.ProbeHeader) != "" }

// follow answers a call by the given route, or else writes nothing and says why not.
func (s *service) follow(ctx context.Context, w http.ResponseWriter, r *http.Request, c *call, route route) (why string) {
	ownersOnly := route.role != roleAlone && s.isOwnersCall(c)
	// Any replica's answer to a preemption beats none: no wake has kube-scheduler retry a pod that was refused only there.
	holds := ownersOnly && c.Verb == engine.Predicate
	mayForward := route.role == roleFollower && (!isForwarded(r) || r.Header.Get(againHeader) != "")
	switch {
	case mayForward && ownersOnly:
		err := s.forward(ctx, w, r, c, route)
		fallBack := s.ownership.forwarded(time.Now(), err == nil)
		if err == nil {
			return ""
		}
		if !fallBack && holds || ctx.Err() != nil {
			return "the ledger's owner is out of reach"
		}
		if holds {
			s.fallBack(ctx, c)
		}
	case mayForward && !s.informed():
		if s.passOn(ctx, w, r, c, route) {
			return ""
		}
	case !holds || route.role == roleOwner:
	case route.role == roleFallback:
		s.fallBack(ctx, c)
	case route.role == roleNewOwner:
		return whySettling
	case route.role == roleFollower:
		return changingHands
	default:
		return "no replica owns the ledger"
	}

	if isForwarded(r) && !s.informed() {
		return "it has lost its sidecar" // The replica that asks must not take our guess for the owner's word.
	}
	if isProbe(r) {
		writeJSON(w, c.Answer(&engine.Decision{})...)
		return ""
	}
	decision, inTime := s.decide(ctx, c.Request.Request)
	if !inTime {
		return "no answer within the limit of 3 s"
	}
	// A hold that was made after the successor's call is one that it does not have.
	if holds && route.role == roleOwner && s.ownership.role(time.Now()) != roleOwner {
		return changingHands
	}
	s.report(ctx, c, &decision)
	s.answer(w, c, decision)
	return ""
}

const changingHands = "the ledger is changing hands"

// isOwnersCall is true of a predicate that holds, and of a preemption, for which the owner knows whether it has
// just deferred the pod. With a stale snapshot nothing is held anyway, and the engine knows what it can still answer.
func (s *service) isOwnersCall(c *call) bool {
	return (c.Verb == engine.Predicate || c.Verb == engine.Preempt && s.wakes()) && s.engine.UsesLedger(c.Pod) && s.engine.Ready()
}

// awaitChange is true once the route has changed. It waits only while a successor is expected.
func (r route) awaitChange(ctx context.Context) bool {
	select {
	case <-r.changed.Done():
	case <-ctx.Done():
	case <-time.After(time.Until(r.expected)):
	}
	return ctx.Err() == nil && r.hasChanged()
}

func (r route) hasChanged() bool { return r.changed.Err() != nil }

// passOn has the owner answer for a replica whose own snapshot may be behind. If it is false,
// this replica has to answer as best it can. An owner that has failed gets a rest, so that not every pod waits for it.
func (s *service) passOn(ctx context.Context, w http.ResponseWriter, r *http.Request, c *call, route route) bool {
	if s.passingOnFailed.Within(events.LapseTime) {
		return false
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(-ownAnswerTime))
	defer cancel()
	err := s.forward(ctx, w, r, c, route)
	if err != nil && !route.hasChanged() && r.Context().Err() == nil {
		s.passingOnFailed.Mark()
	}
	return err == nil
}

// forward writes the owner's answer, or else nothing. It gives up when another becomes the owner.
func (s *service) forward(ctx context.Context, w http.ResponseWriter, r *http.Request, c *call, route route) error {
	ctx, cancel := context.WithCancel(s.token.Attach(ctx))
	defer cancel()
	stop := context.AfterFunc(route.changed, cancel)
	defer stop()
	answer, err := c.ask(ctx, "http://"+route.owner, forwardedHeaders(r))
	if err == nil {
		err = answer.Err()
	}
	switch {
	case err == nil:
		s.metrics.forwards.add(ctx, forwardAnswered)
		w.Header().Set(relay.ReadyHeader, "true")
		writeJSON(w, answer.Body)
	case !route.hasChanged():
		s.metrics.forwards.add(ctx, forwardFailed)
		s.Log.Warn("cannot reach the ledger's owner; if this lasts, check that replicas can reach each other", zap.String("owner", route.owner), zap.Error(err))
	}
	return err
}

// forwardedHeaders has the caller's token, for a replica that has none of its own while the owner has.
func forwardedHeaders(r *http.Request) http.Header {
	header := http.Header{forwardedHeader: {"true"}, "Authorization": r.Header["Authorization"], relay.ProbeHeader: r.Header[relay.ProbeHeader]}
	if !isForwarded(r) {
		header.Set(againHeader, "true")
	}
	return header
}

func (s *service) fallBack(ctx context.Context, c *call) {
	s.metrics.forwards.add(ctx, forwardFallback)
	s.Log.Warn("answering without the ledger's owner, so a burst can over-commit; run berth doctor", podField(c.Pod))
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
