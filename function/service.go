package function

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/replay"
	"github.com/berth/berth/pkg/settings"
	"github.com/berth/berth/pkg/telemetry"
)

// Options says what to serve.
type Options struct {
	Settings settings.Sources
	// Snapshot, if not nil, stands in for the settings' feed or snapshot.
	Snapshot []object.Object
}

// Serve runs the function on its own listener until ctx ends.
func Serve(ctx context.Context, options Options) error {
	s, err := start(ctx, options, true)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		s.drain(context.WithoutCancel(ctx))
	case err = <-s.failed:
	}
	return errors.Join(err, s.stop(context.WithoutCancel(ctx)))
}

// A service is a started function.
type service struct {
	*telemetry.Telemetry
	// sized is disk-sizes as last loaded.
	sized map[string]string
	// settings is as at the start. Reloads go to the engine alone.
	settings  *settings.Settings
	engine    *engine.Engine
	metrics   *metrics
	routes    http.Handler
	bodies    bodyBudget
	ownership ownership
	deferrals *cache.LRUExpireCache

	roomKept pace.Broadcast
	// heartbeat is the last one, or nil.
	heartbeat atomic.Pointer[heartbeat]
	// growth is nil while there is no fresh snapshot.
	growth atomic.Pointer[lastPlan]
	// wakeOwed is set for pods that were deferred without the engine's knowledge.
	wakeOwed atomic.Bool
	// hasTotals is set once an owner has given its totals.
	hasTotals atomic.Bool
	// asked is the Unix time of the last predicate for a real pod.
	asked atomic.Int64
	// called is the last call of a scheduler's, a replica's or the API server's.
	called pace.LastTime
	// passingOnFailed is when the owner last failed a call that this replica was too uninformed to answer.
	passingOnFailed pace.LastTime
	// refusedRelay is the last probe that came with the wrong token.
	refusedRelay pace.LastTime
	// token, recorder and certificate are nil while their features are off.
	token       *token.File
	recorder    *replay.Recorder
	certificate *certificate

	ports  server.Group
	failed <-chan error
	// background is the work that ends when cancel is called.
	background        sync.WaitGroup
	cancel            context.CancelFunc
	stopping, stopped atomic.Bool
}

// start leaves nothing running if it fails.
func start(ctx context.Context, options Options, listen bool) (*service, error) {
	loaded, err := options.Settings.Load()
	if err != nil {
		return nil, err
	}
	if options.Snapshot != nil {
		loaded.Feed = settings.FeedNone
	} else if loaded.Snapshot != "" {
		if options.Snapshot, err = object.ReadDumpFile(loaded.Snapshot); err != nil {
			return nil, err
		}
	}
	config := engine.Config{Policy: loaded.Policy, Mode: engine.Live, DryRun: loaded.ShadowOf != ""}
	config.Grows, config.NewNodeTimeout = loaded.Autoscaler != "" && loaded.ShadowOf == "", loaded.NewNodeTimeout
	if options.Snapshot != nil {
		config.Mode = engine.Fixed
	} else if loaded.Feed == settings.FeedNone {
		config.Mode = engine.NoSnapshot
	}

	s := &service{settings: loaded, engine: engine.New(config, steadyClock()), deferrals: cache.NewLRUExpireCache(mostDeferrals)}
	if s.token, err = token.Open(loaded.ExtenderTokenFile); err != nil {
		return nil, err
	}
	if s.Telemetry, err = telemetry.Start(ctx, "berth", loaded.LogLevel); err != nil {
		return nil, err
	}
	s.token.WarnIn(s.Log)
	s.warn(loaded.Warnings)
	if options.Snapshot != nil {
		s.engine.Apply(engine.Sync(options.Snapshot)...)
		s.warn(s.engine.Misnamed())
	}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.open(ctx, listen); err != nil {
		return nil, errors.Join(err, s.stop(context.WithoutCancel(ctx)))
	}
	s.background.Go(func() {
		s.sized = loaded.DiskSizes
		options.Settings.Watch(ctx, loaded, func(next *settings.Settings, err error) { s.reload(ctx, config, next, err) })
	})
	s.Log.Info("started", zap.String("version", telemetry.Version()), zap.String("feed", string(loaded.Feed)))
	return s, nil
}

// open takes every port before it touches the recording, which a second berth
// started by mistake would otherwise rotate away, and serves only once all is in place.
func (s *service) open(ctx context.Context, listen bool) (err error) {
	s.routes = s.newRoutes()
	if listen {
		s.ports.Listen("listen", s.settings.Listen, s.routes)
	}
	s.ports.Listen("metrics-listen", s.settings.MetricsListen, s.metricsRoutes())
	s.ports.Listen("profiling-bind-address", s.settings.ProfilingAddress, profilingRoutes())
	runFeed, feedErr := s.openFeed(ctx)
	if err := errors.Join(feedErr, s.openWebhook(), s.ports.Err()); err != nil {
		return err
	}
	if s.settings.Record != "" {
		if s.recorder, err = replay.Record(s.engine, s.settings.Record, uint64(s.settings.RecordMaxSize), s.Log); err != nil {
			return err
		}
	}
	if s.metrics, err = s.newMetrics(ctx); err != nil {
		return fmt.Errorf("metrics: %w", err)
	}
	s.failed = s.ports.Serve(s.Log)
	s.background.Go(func() { runFeed(ctx) })
	s.background.Go(func() { s.plan(ctx) })
	return nil
}

func (s *service) reload(ctx context.Context, config engine.Config, next *settings.Settings, err error) {
	if err != nil {
		s.metrics.reloads.add(ctx, reloadFailed)
		s.Log.Error("keeping the last good settings; mend the file before the next restart", zap.Error(err))
		return
	}
	for class := range s.sized {
		if next.DiskSizes[class] == "" {
			s.Log.Warn("disk-sizes no longer names a class, so nothing limits its claims: put it back if that is a slip", zap.String("class", clip(class)))
		}
	}
	config.Policy, s.sized = next.Policy, next.DiskSizes
	s.engine.Configure(config)
	s.metrics.reloads.add(ctx, reloadApplied)
	s.warn(next.Warnings)
	s.warn(s.engine.Misnamed())
	s.Log.Info("settings reloaded")
}

func (s *service) warn(warnings []string) {
	for _, warning := range warnings {
		s.Log.Warn(warning)
	}
}

func (s *service) ready() bool { return s.whyUnready() == "" }

func (s *service) whyUnready() string {
	switch {
	case s.stopping.Load():
		return "it is stopping"
	case !s.engine.Ready():
		return "it has no fresh snapshot"
	case s.ownership.cutOff(time.Now()):
		return "it shares a Lease, and its sidecar's heartbeats have stopped"
	}
	return ""
}

// informed reports whether the replica's snapshot is current. One that is stopping can still be.
func (s *service) informed() bool { return s.engine.Ready() && !s.ownership.cutOff(time.Now()) }

// stop closes the ports at once, and finishes what is being answered.
func (s *service) stop(ctx context.Context) error {
	if s.stopped.Swap(true) {
		return nil
	}
	s.stopping.Store(true)
	s.ownership.resign(time.Now())
	s.cancel()
	s.ports.Shutdown(ctx)
	s.background.Wait()
	var err error
	if s.recorder != nil {
		err = s.recorder.Close()
	}
	s.Stop(ctx)
	return err
}

// steadyClock never steps, and its times compare the same after a trip through a recording.
func steadyClock() func() time.Time {
	started := time.Now()
	return func() time.Time { return started.Add(time.Since(started)).Round(0) }
}
