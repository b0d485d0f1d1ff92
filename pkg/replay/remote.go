package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/settings"
)

const batchBytes = 1 << 20

// remote plays to a running berth. That has a clock of its own, so the recorded pace is kept.
type remote struct {
	// url is empty if only events are sent.
	url    string
	sink   events.Sink
	bearer *token.File
	warn   func(string)

	stream *events.Stream
	batch  []event.Event
	size   int
	// origin is the first recorded time, and started when it was played.
	origin, started time.Time
}

func newRemote(to string, sources settings.Sources, warn func(string)) (*remote, error) {
	s, err := sources.Load()
	if err != nil {
		return nil, err
	}
	r := &remote{warn: warn, stream: events.NewStream("replay")}
	if r.url, err = settings.ParseURL(to); err != nil {
		return nil, fmt.Errorf("--to: %w", err)
	}
	if strings.HasSuffix(r.url, "/events") {
		s.Sink, r.url = r.url, ""
	}
	if r.bearer, err = token.Open(s.ExtenderTokenFile); err != nil {
		return nil, err
	}
	r.sink, err = events.NewSender(s.Sink, s.EventsTokenFile)
	return r, err
}

func (r *remote) advance(ctx context.Context, to time.Time) error {
	if r.origin.IsZero() {
		r.origin, r.started = to, time.Now()
	}
	due := r.started.Add(to.Sub(r.origin))
	if time.Until(due) <= 0 {
		return nil
	}
	if err := r.finish(ctx); err != nil {
		return err
	}
	pace.Sleep(ctx, time.Until(due))
	return ctx.Err()
}

// restart leaves it to the next sync to replace what a running berth knows.
func (*remote) restart() {}

func (r *remote) configure([]byte) error {
	r.warn("a running berth keeps its own settings, so the recorded ones are passed over")
	return nil
}

func (r *remote) restore(ledger []byte) error {
	var open struct{ Holds []json.RawMessage }
	err := json.Unmarshal(ledger, &open)
	if len(open.Holds) > 0 {
		r.warn("holds that were open at a checkpoint cannot be sent to a running berth")
	}
	return err
}

func (r *remote) feed(ctx context.Context, change engine.Change, data []byte) error {
	if change.Op != engine.Put && change.Op != engine.Delete {
		data = nil
	}
	r.batch = append(r.batch, r.stream.Next(events.TypeOf(change.Op), data))
	if r.size += len(data) + 256; r.size < batchBytes {
		return nil
	}
	return r.finish(ctx)
}

func (r *remote) finish(ctx context.Context) error {
	if len(r.batch) == 0 {
		return nil
	}
	_, err := r.sink(ctx, r.batch)
	r.batch, r.size = r.batch[:0], 0
	if err != nil {
		return fmt.Errorf("sending events, which needs feed: sidecar and its address as --sink: %w", err)
	}
	return nil
}

func (r *remote) ask(ctx context.Context, req *extender.Request, body []byte) (extender.Result, error) {
	if r.url == "" {
		r.warn("--to names the events route, so decisions are passed over")
		return extender.Result{}, errUnanswered
	}
	if err := r.finish(ctx); err != nil {
		return extender.Result{}, err
	}
	result, err := extender.Ask(r.bearer.Attach(ctx), r.url, req.Verb, body)
	if err != nil {
		return result, fmt.Errorf("asking %s: %w", r.url, err)
	}
	return result, nil
}
