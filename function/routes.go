package function

import (
	"io"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/pkg/engine"
)

// newRoutes is what the public port serves. The route for events is never among them.
func (s *service) newRoutes() http.Handler {
	mux := s.metricsRoutes()
	for _, verb := range []engine.Verb{engine.Predicate, engine.Prioritize, engine.Preempt, engine.SameNode} {
		mux.Handle("POST /"+string(verb), s.observe(string(verb), s.authorize(s.extend(verb))))
	}
	mux.Handle("GET /ledger", s.authorize(s.shareLedger()))
	mux.Handle("POST /"+handOverRoute, s.authorize(http.HandlerFunc(s.handOver)))
	mux.Handle("GET "+relay.IdleRoute, s.authorize(http.HandlerFunc(s.awaitKeptRoom)))
	mux.HandleFunc("GET /status", ok)
	mux.HandleFunc("GET /health/liveness", func(w http.ResponseWriter, r *http.Request) {
		s.engine.Ready() // Hangs, and so fails the probe, if the engine's lock is stuck.
		ok(w, r)
	})
	mux.HandleFunc("GET /health/readiness", func(w http.ResponseWriter, r *http.Request) {
		if why := s.whyUnready(); why != "" {
			http.Error(w, "berth is not ready: "+why, http.StatusServiceUnavailable)
		} else {
			ok(w, r)
		}
	})
	return mux
}

var errNoToken = &refusal{http.StatusUnauthorized, "the token is missing or wrong: give the caller berth's with --extender-token-file"}

// authorize turns a caller without the token away before any of its body is read.
func (s *service) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.token.Accepts(r.Header.Get("Authorization"), isForwarded(r) || r.Header.Get(relay.RelayedHeader) != "") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		if !isProbe(r) && r.URL.Path != relay.IdleRoute {
			s.refuse(w, r, errNoToken)
			return
		}
		s.refusedRelay.Mark() // The relay logs this itself, and only once.
		http.Error(w, errNoToken.message, errNoToken.status)
	})
}

func (s *service) metricsRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.Metrics)
	return mux
}

// startingRoutes answers until the settings have been read.
var startingRoutes = func() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", ok)
	mux.HandleFunc("GET /health/liveness", ok)
	mux.HandleFunc("POST /predicate", func(w http.ResponseWriter, _ *http.Request) {
		closeConnection(w)
		w.Header().Set(relay.ReadyHeader, "false")
		relay.NotReady(w, engine.Predicate, "it is starting")
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "berth is not ready: it is starting", http.StatusServiceUnavailable)
	})
	return mux
}()

func profilingRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

// closeConnection takes effect after the answer. A client otherwise keeps its connection, even to a
// replica that has left the Service. Nothing may rely on it: Knative's queue-proxy drops the header.
func closeConnection(w http.ResponseWriter) { w.Header().Set("Connection", "close") }

func ok(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok")
}

// observe gives each request a span and a sample of its duration. No text that the
// client sends becomes a label, which is why this is not otelhttp.
func (s *service) observe(verb string, next http.Handler) http.Handler {
	kind := trace.WithSpanKind(trace.SpanKindServer)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		started, verb := time.Now(), verb
		if isProbe(r) {
			verb = "probe"
		}
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := s.Tracer.Start(ctx, "POST /"+verb, kind)
		defer span.End()

		recorded := &statusWriter{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(recorded, r.WithContext(ctx))

		span.SetAttributes(attribute.Int("http.response.status_code", recorded.status))
		if recorded.status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, http.StatusText(recorded.status))
		}
		s.metrics.duration.Record(ctx, time.Since(started).Seconds(),
			metric.WithAttributes(attribute.String("verb", verb), attribute.String("code", strconv.Itoa(recorded.status))))
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// writeJSON sends an answer that comes in pieces.
func writeJSON(w http.ResponseWriter, pieces ...[]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	for _, piece := range pieces {
		if _, err := w.Write(piece); err != nil {
			return // The client has gone.
		}
	}
}
