package informer

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/writer"
)

const (
	// batchBytes keeps each batch's turn at the function's lock short.
	batchBytes = 128 << 10
	// tick is how soon a failed batch is tried again, and anything that is not urgent is sent.
	tick = 100 * time.Millisecond
)

// A feed sends the mirror to the sink. Only its own goroutine touches it.
type feed struct {
	*Informer
	// stream is nil until the next sync.
	stream *events.Stream
	// sync is nil unless the stream's sync has begun and not ended.
	sync          *syncProgress
	lastHeartbeat pace.LastTime
	// announced is what the last heartbeat said of the election.
	announced writer.Standing
	failing   bool
	// wellSince is zero unless the API server answers and the required kinds are current.
	wellSince time.Time
}

type syncProgress struct {
	started time.Time
	events  int
}

func (f *feed) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		changed := f.mirror.changed
		if f.sync != nil {
			changed = nil // Nothing takes effect before the sync's end, so batches may as well be full.
		}
		select {
		case <-ctx.Done():
			f.signOff(ctx)
			return
		case <-ticker.C:
		case <-changed:
		}
		if err := f.step(ctx); err != nil && ctx.Err() == nil {
			if !errors.Is(err, errOverdue) {
				f.telemetry.Log.Warn("starting a new stream; if this repeats, read the function's log", zap.Error(err))
			}
			f.stream, f.sync = nil, nil
			if errors.Is(err, events.ErrInvalid) {
				pace.Sleep(ctx, 5*time.Second)
			}
		}
	}
}

// healthy reports whether the mirror is, to the best of our knowledge and but for its outages, the cluster.
func (f *feed) healthy(now time.Time) bool {
	if !f.reached.Within(probeTimeout) || !f.mirror.requiredCurrent(now) {
		f.wellSince = time.Time{}
		return false
	}
	if f.wellSince.IsZero() {
		f.wellSince = now
	}
	return f.mirror.reviewOptional(now, f.wellSince) && f.scheduler.started()
}

// step sends whatever is due. An error means that the stream is lost.
func (f *feed) step(ctx context.Context) error {
	healthy := f.healthy(time.Now())
	updates, continuous := f.mirror.takeChanges()
	if !continuous {
		f.stream, f.sync = nil, nil
	}
	if f.stream == nil {
		// The function can read the first objects while the rest are being listed.
		if !healthy && !f.mirror.firstListing() {
			return nil
		}
		f.stream, f.sync, updates = events.NewStream("sidecar"), &syncProgress{started: time.Now()}, f.mirror.takeAll()
	}
	synced := healthy && f.sync != nil
	if synced {
		updates = append(updates, update{eventType: events.SyncEnd})
	}
	// A heartbeat vouches for all before it. One ends each sync, so that no function
	// has a snapshot without knowing whether it shares the ledger.
	beat := healthy && (synced || !f.lastHeartbeat.Within(events.HeartbeatInterval-tick/2) || f.election.Standing() != f.announced)
	if beat {
		updates = append(updates, update{eventType: events.Heartbeat})
	}
	if f.sync != nil {
		f.sync.events += len(updates)
	}
	for len(updates) > 0 {
		var batch []event.Event
		batch, updates = f.nextBatch(updates)
		if err := f.deliver(ctx, batch); err != nil {
			return err
		}
	}
	// Only heartbeats keep a function's ownership alive, so only they keep its Lease.
	if beat {
		f.election.Acknowledged()
	}
	if synced {
		f.telemetry.Log.Info("synced", zap.Int("events", f.sync.events), zap.Duration("took", time.Since(f.sync.started)))
		f.sync = nil
	}
	return nil
}

func (f *feed) nextBatch(updates []update) (batch []event.Event, rest []update) {
	for size := 0; len(updates) > 0 && (size < batchBytes || updates[0].data == ""); updates = updates[1:] {
		u := updates[0]
		var data []byte
		if u.data != "" {
			data = []byte(unpacker.Replace(u.data))
		}
		if u.eventType == events.Heartbeat {
			f.lastHeartbeat.Mark()
			batch = append(batch, f.heartbeat(f.election.Standing()))
		} else {
			batch = append(batch, f.stream.Next(u.eventType, data))
		}
		size += len(data)
	}
	return batch, updates
}

func (f *feed) heartbeat(standing writer.Standing) event.Event {
	var data []byte
	if f.announced = standing; f.election != nil {
		data, _ = json.Marshal(standing.Owner) // A string and a bool always marshal.
	}
	beat := f.stream.Next(events.Heartbeat, data)
	news := events.News{Wakes: f.waker != nil, SchedulerUp: f.scheduler.up(), Term: standing.Term, Predecessor: standing.Predecessor}
	news.Attach(&beat)
	return beat
}

// errOverdue ends a stream, because a heartbeat that was kept waiting would vouch for a state that has passed.
var errOverdue = errors.New("the function has taken no events for too long")

// deliver repeats a batch until the sink has taken or refused it, or it is overdue.
func (f *feed) deliver(ctx context.Context, batch []event.Event) error {
	for started := time.Now(); time.Since(started) < events.LapseTime; {
		err := f.send(ctx, batch)
		if err == nil {
			f.failing = false
			return nil
		}
		f.election.Unacknowledged()
		if errors.Is(err, events.ErrOutOfOrder) || errors.Is(err, events.ErrInvalid) || !pace.Sleep(ctx, tick) {
			return err
		}
		if !f.failing {
			f.telemetry.Log.Warn("the function takes no events; trying on, so check sink and the function's log if this lasts", zap.Error(err))
		}
		f.failing = true
	}
	return errOverdue
}

func (f *feed) send(ctx context.Context, batch []event.Event) error {
	ctx, span := f.telemetry.Tracer.Start(ctx, "send events",
		trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(attribute.Int("berth.events", len(batch))))
	defer span.End()
	wake, err := f.sink(ctx, batch)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	if wake {
		f.waker.Wake()
	}
	return err
}

// signOff takes the ledger from the function before the Lease goes to another.
// If it does not get through, the function's ownership lapses by itself.
func (f *feed) signOff(ctx context.Context) {
	if f.stream == nil || !f.announced.Owner.Self {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = f.send(ctx, []event.Event{f.heartbeat(writer.Standing{})})
}
