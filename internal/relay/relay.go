// Package relay stands between kube-scheduler and berth, on kube-scheduler's own loopback.
//
// kube-scheduler decides call by call what a failure means: either every node passes, or no pod is placed.
// The relay knows how long berth has been out of reach, so it can pass plain pods at once and have
// the pods that need berth wait for a while. docs/failures.md has the rules.
package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	// DefaultListen is on loopback, because the relay lends its token to whoever calls it.
	DefaultListen = "127.0.0.1:9254"
	// SchedulerTimeout is the httpTimeout that leaves the relay time for both its attempts.
	SchedulerTimeout = 10 * time.Second

	maxBodyBytes = 256 << 20
)

type relay struct {
	upstream *upstream
	outage   *outage
	log      *zap.Logger
	calls    metric.Int64Counter
	// answered is when berth last took the token, for a call or a probe.
	answered pace.LastTime
	// failed has the prober look at once.
	failed chan struct{}
	// idle is set while berth says that no room is kept. sawRunner is the last pod that asked for some.
	idle      atomic.Bool
	sawRunner pace.LastTime
}

// An outcome is what became of a call.
type outcome string

const (
	answered outcome = "answered"
	// idle is for a call about which berth would have nothing to say.
	idle outcome = "idle"
	// deferred is for a pod that has to wait for berth.
	deferred outcome = "deferred"
	// skipped is for a call that can do without berth, and unchecked for one that has to.
	skipped   outcome = "skipped"
	unchecked outcome = "unchecked"
)

func (r *relay) handle(verb engine.Verb) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		request, err := readSpool(http.MaxBytesReader(w, req.Body, maxBodyBytes), req.ContentLength)
		defer request.close()
		if err != nil {
			r.refuse(w, fmt.Errorf("the body cannot be read or kept: %w", err))
			return
		}
		pod, unreadable := podOf(request)
		skip := unreadable == nil && r.canSkip(verb, pod)
		if !skip && r.outage.status(time.Now()).State == Relaying && r.relay(req.Context(), w, verb, request) {
			return
		}
		result, err := idle, unreadable
		if skip {
			err = pass(w, verb, request)
		} else if err == nil {
			result, err = answerAlone(w, verb, pod, request, r.outage.status(time.Now()))
		}
		if err != nil {
			r.refuse(w, fmt.Errorf("the request cannot be read: %w", err))
			return
		}
		r.calls.Add(req.Context(), 1, callLabels(verb, result))
	}
}

// relay is false if berth has failed, and the call is still to be answered.
func (r *relay) relay(ctx context.Context, w http.ResponseWriter, verb engine.Verb, request spool) bool {
	answer, err := r.upstream.call(ctx, "/"+string(verb), request)
	if err != nil && ctx.Err() != nil {
		return true // kube-scheduler has gone, which says nothing of berth.
	}
	r.outage.called(time.Now(), err)
	if err != nil {
		pace.Signal(r.failed)
		return false
	}
	defer answer.body.close()
	r.answered.Mark()
	r.calls.Add(ctx, 1, callLabels(verb, answered))
	send(w, answer.status, answer.header.Get("Content-Type"), answer.body.reader())
	return true
}

// answerAlone writes nothing if it fails. A pod that needs berth waits in any state but Passing.
func answerAlone(w http.ResponseWriter, verb engine.Verb, pod *object.Pod, request spool, status Status) (outcome, error) {
	switch {
	case !needsBerth(pod) || verb.Scores():
		return skipped, pass(w, verb, request)
	case status.State == Passing:
		return unchecked, pass(w, verb, request)
	}
	why := OutOfReach
	if status.Cause != "" {
		why += ": " + status.Cause
	}
	NotReady(w, verb, why)
	return deferred, nil
}

// pass gives the answer that leaves everything to kube-scheduler, or else writes nothing.
func pass(w http.ResponseWriter, verb engine.Verb, request spool) (err error) {
	var answer []piece
	switch verb {
	case engine.Predicate:
		answer, err = passNodes(request)
	case engine.Preempt:
		answer, err = passVictims(request)
	default:
		answer = []piece{strings.NewReader("[]")}
	}
	if err == nil {
		send(w, http.StatusOK, "application/json", answer...)
	}
	return err
}

// NotReady has kube-scheduler evict nobody, and try the pod again. Only the answer to a predicate has a place for the cause.
func NotReady(w http.ResponseWriter, verb engine.Verb, why string) {
	message := string(placement.NotReady) + ": " + why
	if verb == engine.Predicate {
		send(w, http.StatusOK, "application/json", bytes.NewReader(extender.ErrorAnswer(message)))
	} else {
		http.Error(w, message, http.StatusServiceUnavailable)
	}
}

func send(w http.ResponseWriter, status int, contentType string, body ...piece) {
	var size int64
	for _, part := range body {
		size += part.Size()
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	w.WriteHeader(status)
	for _, part := range body {
		_, _ = io.Copy(w, part) // kube-scheduler has gone.
	}
}

// refuse also logs the cause, because kube-scheduler throws away the body of a failure.
func (r *relay) refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status = http.StatusRequestEntityTooLarge
	}
	r.log.Warn("refused a request; compare kube-scheduler's configuration with what berth scheduler-config --relay prints", zap.Error(err))
	http.Error(w, err.Error(), status)
}
