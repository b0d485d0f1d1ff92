package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/settings"
	"github.com/berth/berth/pkg/telemetry"
)

// Run serves until ctx ends, and then finishes the calls that are under way.
func Run(ctx context.Context, s *settings.Settings, t *telemetry.Telemetry) error {
	r, err := newRelay(ctx, s, t)
	if err != nil {
		return err
	}
	var ports server.Group
	defer ports.Shutdown(context.WithoutCancel(ctx))
	ports.Listen("listen", s.Listen, r.routes(t.Metrics))
	ports.Listen("metrics-listen", s.MetricsListen, r.openRoutes(t.Metrics))
	if err := ports.Err(); err != nil {
		return err
	}
	failed := ports.Serve(t.Log)
	t.Log.Info("started", zap.String("version", telemetry.Version()), zap.String("upstream", s.Upstream))

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() { r.watch(ctx) })
	watching.Go(func() { r.watchIdle(ctx, newUpstream(s.Upstream, r.upstream.token)) })
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func newRelay(ctx context.Context, s *settings.Settings, t *telemetry.Telemetry) (*relay, error) {
	if s.Upstream == "" {
		return nil, errors.New("upstream is not set: pass --upstream with berth's URL")
	}
	if s.ExtenderTokenFile != "" && !server.IsLoopback(s.Listen) {
		return nil, fmt.Errorf("listen: %q is not loopback, so the relay would lend its token to anyone: use %s, and metrics-listen for probes",
			s.Listen, DefaultListen)
	}
	trial, err := temporaryFile()
	if err != nil {
		return nil, fmt.Errorf("large requests are kept in temporary files, so set TMPDIR to a folder that can be written: %w", err)
	}
	trial.Close()
	bearer, err := token.Open(s.ExtenderTokenFile)
	if err != nil {
		return nil, err
	}
	bearer.WarnIn(t.Log)
	r := &relay{upstream: newUpstream(s.Upstream, bearer), outage: &outage{grace: s.OutageGrace}, log: t.Log, failed: make(chan struct{}, 1)}
	return r, r.startMetrics(ctx, t.Meter)
}

// routes does not have the ledger, which kube-scheduler has no use for.
func (r *relay) routes(metrics http.Handler) http.Handler {
	mux := r.openRoutes(metrics)
	for _, verb := range []engine.Verb{engine.Predicate, engine.Prioritize, engine.Preempt, engine.SameNode} {
		mux.Handle("POST /"+string(verb), r.handle(verb))
	}
	mux.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this is a relay, which has no ledger: use berth's own URL", http.StatusNotFound)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get(RelayedHeader) != "" {
			http.Error(w, "this is a relay: upstream must be berth's own URL", http.StatusLoopDetected)
			return
		}
		mux.ServeHTTP(w, req)
	})
}

// openRoutes has health that does not depend on berth, whose outage is when the relay is needed.
func (r *relay) openRoutes(metrics http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	for _, route := range []string{"/status", "/health/liveness", "/health/readiness"} {
		mux.HandleFunc("GET "+route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	}
	mux.HandleFunc("GET "+StatusRoute, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(r.outage.status(time.Now())) // The client has gone.
	})
	return mux
}
