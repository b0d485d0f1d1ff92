// Package function is berth as a Knative function: the routes, and the glue between
// HTTP and the engine. It keeps nothing durable. All it knows arrives as events and requests.
package function

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/berth/berth/pkg/settings"
)

// A Function has the methods that Knative's Go runtime calls. That runtime owns the
// main listener; Start opens any others. The zero value is ready to be started.
type Function struct {
	service atomic.Pointer[service]
}

// Start reads the settings from the environment, with variables laid over it, and starts the feed.
func (f *Function) Start(ctx context.Context, variables map[string]string) error {
	if f.service.Load() != nil {
		return errors.New("the function is already started")
	}
	s, err := start(ctx, Options{Settings: settings.Sources{Variables: variables}}, false)
	if err == nil {
		f.service.Store(s)
	}
	return err
}

// Handle answers a request. The runtime may call it before Start has returned.
func (f *Function) Handle(w http.ResponseWriter, r *http.Request) {
	if s := f.service.Load(); s != nil {
		s.routes.ServeHTTP(w, r)
	} else {
		startingRoutes.ServeHTTP(w, r)
	}
}

// Ready reports whether the function needs no feed, or has a synced and fresh one.
// A replica that shares a Lease must also be hearing from its sidecar.
func (f *Function) Ready(context.Context) (bool, error) {
	s := f.service.Load()
	return s != nil && s.ready(), nil
}

// Alive reports that the engine can still be reached. A lost feed is no reason for a restart.
func (f *Function) Alive(context.Context) (bool, error) {
	if s := f.service.Load(); s != nil {
		s.engine.Ready()
	}
	return true, nil
}

// Stop turns unready, gives up the ledger and finishes what is being answered.
func (f *Function) Stop(ctx context.Context) error {
	if s := f.service.Load(); s != nil {
		return s.stop(ctx)
	}
	return nil
}
