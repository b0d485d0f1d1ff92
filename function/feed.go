package function

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/informer"
	"github.com/berth/berth/pkg/settings"
)

var errStopping = errors.New("the function is stopping")

// openFeed connects the engine to its events, and returns what has to run for them to arrive.
func (s *service) openFeed(running context.Context) (run func(context.Context), err error) {
	receive := events.NewReceiver(func(batch events.Batch) bool { return s.apply(running, batch) })
	sink := func(ctx context.Context, batch []event.Event) (bool, error) {
		// At this refusal the sidecar gives up the Lease. Without one, the replica decides to the last.
		if s.stopping.Load() && s.ownership.role(time.Now()) != roleAlone {
			return false, errStopping
		}
		return receive(ctx, batch)
	}
	switch s.settings.Feed {
	case settings.FeedInformer:
		in, err := informer.New(s.settings, sink, s.Telemetry)
		if err != nil {
			return nil, err
		}
		in.PullFrom(s.wanted)
		return in.Run, nil
	case settings.FeedSidecar:
		handler, err := events.Handler(sink, s.settings.EventsTokenFile)
		if err != nil {
			return nil, err
		}
		mux := http.NewServeMux()
		mux.Handle("POST /events", s.observe("events", handler))
		mux.HandleFunc("GET /events/listen", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, s.settings.Listen) })
		mux.Handle("GET /events/placeholders", events.WantedHandler(s.wanted, s.settings.EventsTokenFile))
		s.ports.Listen("events-listen", s.settings.EventsListen, mux)
	case settings.FeedNone:
	}
	return func(context.Context) {}, nil
}

// newsLife is how long a heartbeat's news is believed. A replica that has lost its sidecar goes on routing until it has left the Service.
const newsLife = events.LapseTime + events.EndpointLag

// A heartbeat is the sidecar's news, and when it came.
type heartbeat struct {
	events.News
	at time.Time
}

// apply notes the owner first, so that no request finds a snapshot but takes the ledger to be unshared.
func (s *service) apply(ctx context.Context, batch events.Batch) (wake bool) {
	now, changed, takeOver := time.Now(), false, false
	if batch.Beat {
		s.heartbeat.Store(&heartbeat{batch.News, now})
		changed, takeOver = s.ownership.heartbeat(now, batch.Owner, batch.News)
	}
	if changed {
		s.logOwner(batch.Owner)
	}
	s.engine.Apply(batch.Changes...)
	if s.engine.KeepsRoom() {
		s.roomKept.Send()
	}
	if takeOver {
		s.background.Go(func() { s.takeOver(ctx, *batch.Owner, batch.News) })
	}
	if changed && batch.Owner != nil && !batch.Owner.Self && batch.Owner.Address != "" && !s.hasTotals.Load() {
		s.background.Go(func() { s.takeTotals(ctx, batch.Owner.Address) })
	}
	if slices.ContainsFunc(batch.Changes, func(c engine.Change) bool { return c.Op == engine.End }) {
		s.warn(s.engine.Misnamed())
	}

	switch s.ownership.role(now) {
	case roleAlone, roleOwner, roleFallback:
		owed := s.wakeOwed.Swap(false) || batch.Beat && s.ownership.inHandOver(now)
		return s.engine.TakeWake() || owed
	case roleNewOwner:
		// The last owner may have deferred pods. Waking them is of no use until we answer.
		s.wakeOwed.Store(true)
		return false
	default:
		// One replica's waking for room is enough. The others keep theirs for when they take over.
		return s.wakeOwed.Swap(false)
	}
}
