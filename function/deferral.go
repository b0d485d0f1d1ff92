package function

import (
	"context"
	"net/http"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

// A pod that is kept out for a temporary cause is deferred, in one of two forms.
//
// The answer Error has kube-scheduler retry by itself and evict nobody. But an ignorable
// entry takes it to mean that every node passes, and a pod in error back-off loses its
// place in the queue. So a replica that can wake kube-scheduler rejects the nodes instead,
// refuses the preemption that follows, and wakes it once the cause may have passed.

// mostDeferrals is how many deferred pods are remembered, by their UIDs. kube-scheduler asks about
// preemption for a pod before it asks anything about the next.
const mostDeferrals = 16

// takeDeferral reports whether the pod has just been deferred, and forgets that.
func (s *service) takeDeferral(c *call) bool {
	_, deferred := s.deferrals.Get(c.Pod.UID)
	s.deferrals.Remove(c.Pod.UID)
	return deferred
}

// wakes reports whether a pod that is rejected now can be woken later.
func (s *service) wakes() bool {
	last := s.heartbeat.Load()
	return s.settings.Feed != settings.FeedNone && s.settings.ShadowOf == "" &&
		(s.settings.WakeObject.Name != "" || last != nil && last.Wakes) && s.engine.Ready()
}

// answer sends the engine's decision.
func (s *service) answer(w http.ResponseWriter, c *call, decision engine.Decision) {
	if decision.Error != "" && s.wakes() {
		decision.Error = ""
		s.noteDeferral(c)
	}
	writeJSON(w, c.Answer(&decision)...)
}

// whySettling is the one cause that is no fault.
const whySettling = "the ledger has a new owner, who waits for earlier holds to settle"

// unready defers a pod for a cause that the engine does not know of, and so would not wake for.
func (s *service) unready(ctx context.Context, w http.ResponseWriter, c *call, why string) {
	level := zap.WarnLevel
	if why == whySettling {
		level = zap.DebugLevel
	}
	s.Log.Log(level, "not ready for a pod; if this lasts, read the sidecar's log", podField(c.Pod), zap.String("verb", string(c.Verb)), zap.String("cause", why))
	if c.Verb == engine.Predicate {
		s.metrics.reject(ctx, engine.Rejection{Reason: placement.NotReady, Nodes: len(c.Nodes)})
	}
	if c.Verb.Scores() || !s.wakes() {
		relay.NotReady(w, c.Verb, why)
		return
	}
	s.noteDeferral(c)
	s.wakeOwed.Store(true)
	rejectAll(w, c, why)
}

func (s *service) noteDeferral(c *call) {
	if c.Verb == engine.Predicate && c.Pod.UID != "" {
		s.deferrals.Add(c.Pod.UID, nil, answerTime)
	}
}

func rejectAll(w http.ResponseWriter, c *call, why string) {
	writeJSON(w, c.Answer(new(engine.Unready(len(c.Nodes), why)))...)
}
