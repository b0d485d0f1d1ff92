package function

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
)

const (
	maxRequestBytes = 256 << 20
	// answerTime leaves a margin to the 5 s at which kube-scheduler gives up.
	answerTime = 3 * time.Second
	// maxPooledBytes is the largest body whose memory is kept for the next request.
	maxPooledBytes = 64 << 20
)

// A call is the memory of one extender request.
type call struct {
	extender.Request
	body body
}

var calls = sync.Pool{New: func() any { return new(call) }}

// extend answers one of kube-scheduler's verbs.
func (s *service) extend(verb engine.Verb) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		deadline := time.Now().Add(answerTime)
		w.Header().Set(relay.ReadyHeader, strconv.FormatBool(s.informed()))
		s.noteCall(w, r)
		c := calls.Get().(*call)
		defer func() {
			c.Pod = nil
			if s.bodies.release(&c.body); cap(c.body.bytes) <= maxPooledBytes {
				calls.Put(c)
			}
		}()
		if !s.receive(w, r, &c.body, maxRequestBytes, verb) {
			return
		}
		switch err := c.DecodeWithin(verb, c.body.bytes, func(bytes int) bool { return s.bodies.reserve(&c.body, bytes) }); {
		case errors.Is(err, extender.ErrNoMemory):
			s.refuse(w, r, errBusy)
			return
		case err != nil:
			s.refuse(w, r, &refusal{http.StatusBadRequest, err.Error()})
			return
		}
		ctx, cancel := context.WithDeadline(r.Context(), deadline)
		defer cancel()
		if span := trace.SpanFromContext(ctx); span.IsRecording() {
			span.SetAttributes(
				attribute.String("k8s.namespace.name", clip(c.Pod.Namespace)),
				attribute.String("k8s.pod.name", clip(c.Pod.Name)),
				attribute.Int("berth.nodes", len(c.Nodes)))
		}

		if verb == engine.Predicate && c.Pod.UID != "" {
			s.asked.Store(time.Now().Unix())
			s.token.UsedByScheduler(r.Header.Get("Authorization"))
		}
		// A deferral bears only on the preemption that follows it, and not on the pod's next attempt.
		deferred := !verb.Scores() && s.takeDeferral(c)

		switch {
		case s.settings.ShadowOf != "" && verb != engine.SameNode && !isProbe(r):
			s.shadow(ctx, w, c)
		case verb == engine.Preempt && deferred:
			rejectAll(w, c, "the pod may soon fit with no eviction")
		default:
			s.dispatch(ctx, w, r, c)
		}
	}
}

// noteCall keeps a replica that is stopping open for this caller, and has the caller leave one that is not ready.
func (s *service) noteCall(w http.ResponseWriter, r *http.Request) {
	if !isProbe(r) {
		s.called.Mark()
	}
	if !s.ready() {
		closeConnection(w)
	}
}

// receive reads a request's body, or answers with why it cannot.
func (s *service) receive(w http.ResponseWriter, r *http.Request, b *body, limit int, verb engine.Verb) bool {
	// Only a ResponseWriter with no connection behind it fails to take a deadline.
	connection, now := http.NewResponseController(w), time.Now()
	_ = connection.SetReadDeadline(now.Add(answerTime))
	_ = connection.SetWriteDeadline(now.Add(server.ShutdownTimeout))
	refused := s.bodies.read(b, r, limit)
	if refused == nil {
		_ = connection.SetReadDeadline(time.Time{}) // It would cancel the request's context.
		return true
	}
	closeConnection(w)
	if refused.status == http.StatusRequestTimeout && verb == engine.Predicate {
		relay.NotReady(w, verb, "the request did not arrive within the limit of 3 s")
	} else {
		s.refuse(w, r, refused)
	}
	return false
}

// refuse also logs the cause, because kube-scheduler throws away the body of a failure.
func (s *service) refuse(w http.ResponseWriter, r *http.Request, refused *refusal) {
	s.Log.Warn("refused a request; compare the caller's configuration with what berth scheduler-config prints", zap.String("route", r.Pattern), zap.Int("status", refused.status), zap.String("cause", refused.message))
	http.Error(w, refused.message, refused.status)
}

// decide waits for as long as the engine advises. It is false, and nothing is held, if time ran out.
func (s *service) decide(ctx context.Context, req engine.Request) (engine.Decision, bool) {
	started := time.Now()
	for waited := time.Duration(0); ctx.Err() == nil; waited = time.Since(started) {
		decision, wait := s.engine.Try(req, waited)
		if wait == nil {
			if waited > 0 {
				s.metrics.waits.Record(ctx, waited.Seconds())
			}
			return decision, true
		}
		select {
		case <-wait.Changed:
		case <-time.After(wait.Longest):
		case <-ctx.Done():
		}
	}
	return engine.Decision{}, false
}
