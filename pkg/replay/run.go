package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
)

// A difference is a decision that came out differently.
type difference struct {
	Line int         `json:"line"`
	Verb engine.Verb `json:"verb"`
	Pod  string      `json:"pod"`
	// Changes reads "node: recorded -> replayed".
	Changes []string `json:"changes"`
}

// A summary counts what was run.
type summary struct {
	Events      int `json:"events"`
	Decisions   int `json:"decisions"`
	Differences int `json:"differences"`
	// CutAt is the number of the last line if that is incomplete, or else 0.
	CutAt    int      `json:"cutAt,omitempty"`
	Outcomes outcomes `json:"outcomes"`
}

// A player is the berth that a recording is played to.
type player interface {
	// advance moves on to an event's time.
	advance(ctx context.Context, to time.Time) error
	// restart forgets all, as the recorded berth may have done before it began a file.
	restart()
	configure(data []byte) error
	feed(ctx context.Context, change engine.Change, data []byte) error
	restore(ledger []byte) error
	ask(ctx context.Context, req *extender.Request, body []byte) (extender.Result, error)
	finish(ctx context.Context) error
}

// errUnanswered is from a player that takes events only.
var errUnanswered = errors.New("no answer")

// play runs a recording. Its memory follows the size of the cluster, not of the file.
// It calls warn for what is passed over, and differ for each decision that comes out differently.
func (c Command) play(ctx context.Context, recording io.Reader, warn func(string), differ func(difference)) (summary, error) {
	r := run{differ: differ, warn: warn, tally: newTally()}
	var err error
	if c.To == "" {
		r.player, err = newLocal(c.Settings, warn)
	} else {
		r.player, err = newRemote(c.To, c.Settings, warn)
	}
	if err != nil {
		return summary{}, err
	}
	for lines := newReader(recording); ; {
		l, err := lines.next()
		if errors.Is(err, errCut) {
			r.CutAt, err = l.number, io.EOF
		}
		if errors.Is(err, io.EOF) && r.Events == 0 {
			return r.summary, errors.New("the recording has no events")
		} else if errors.Is(err, io.EOF) {
			r.Outcomes = r.tally.total()
			return r.summary, r.player.finish(ctx)
		}
		if err == nil {
			err = cmp.Or(ctx.Err(), r.step(ctx, l))
		}
		if err != nil {
			return r.summary, fmt.Errorf("line %d: %w", l.number, err)
		}
	}
}

type run struct {
	summary
	player player
	differ func(difference)
	warn   func(string)
	// begun is set once a sync has begun, syncing until it ends.
	begun, syncing bool
	// beats is set once the recording has had a heartbeat of its own. last is the time of its latest event.
	beats   bool
	last    time.Time
	request extender.Request
	tally   *tally
	// file is the source of the last settings event. Each recorded file has its own.
	file string
}

func (r *run) step(ctx context.Context, l line) error {
	r.Events++
	if !l.time.IsZero() {
		if err := r.beatUpTo(ctx, l); err != nil {
			return err
		}
		if err := r.player.advance(ctx, l.time); err != nil {
			return err
		}
	}
	switch l.Type {
	case typeSettings:
		if r.file != "" && l.Source != r.file && l.Version != "" {
			r.player.restart()
		}
		r.file = l.Source
		return r.player.configure(l.Data)
	case typeLedger:
		return r.player.restore(l.Data)
	case typeDecision:
		if err := r.standIn(ctx, l); err != nil {
			return err
		}
		return r.decide(ctx, l)
	}
	change, _, err := events.Parse(l.Type, l.Data)
	switch {
	case err != nil:
	case change.Op == engine.End && !r.syncing:
		err = fmt.Errorf("%s without %s", events.SyncEnd, events.SyncBegin)
	case change.Op == engine.Heartbeat:
		r.beats = true
		err = r.standIn(ctx, l)
	case change.Op == engine.Begin || change.Op == engine.End:
		r.begun, r.syncing = true, change.Op == engine.Begin
	case change.Object == nil:
		r.warn(fmt.Sprintf("line %d: berth has no use for an object of this kind", l.number))
	default:
		err = r.standIn(ctx, l)
	}
	if err != nil {
		return err
	}
	return r.player.feed(ctx, change, l.Data)
}

// beatUpTo keeps the feed of a hand-written recording alive between its events, as a pause would be taken for an outage.
func (r *run) beatUpTo(ctx context.Context, l line) error {
	const longestLag = 10 * time.Minute
	at := slices.MaxFunc([]time.Time{r.last, l.time.Add(-2 * longestLag)}, time.Time.Compare)
	standsIn := l.Source == "" && r.begun && !r.beats && !r.syncing && !r.last.IsZero()
	r.last = l.time
	for at = at.Add(events.HeartbeatInterval); standsIn && at.Before(l.time); at = at.Add(events.HeartbeatInterval) {
		if err := cmp.Or(r.player.advance(ctx, at), r.player.feed(ctx, engine.Change{Op: engine.Heartbeat}, nil)); err != nil {
			return err
		}
	}
	return nil
}

// standIn plays the sidecar's part around a hand-written event, which is one
// without a source: an empty sync before the first, and a heartbeat before each decision.
func (r *run) standIn(ctx context.Context, l line) error {
	var ops []engine.Op
	switch {
	case l.Source != "":
	case l.Type != typeDecision && !r.begun:
		r.begun, ops = true, []engine.Op{engine.Begin, engine.End}
	case l.Type == typeDecision && r.begun:
		ops = []engine.Op{engine.Heartbeat}
	}
	for _, op := range ops {
		if err := r.player.feed(ctx, engine.Change{Op: op}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) decide(ctx context.Context, l line) error {
	var d decision
	if json.Unmarshal(l.Data, &d) != nil || d.Request == nil || d.Answer == nil {
		return errors.New("a decision's data must have a verb, a request and an answer")
	}
	if !slices.Contains([]engine.Verb{engine.Predicate, engine.Prioritize, engine.Preempt, engine.SameNode}, d.Verb) {
		return fmt.Errorf("verb %.40q is not one of predicate, prioritize, preempt, same-node/prioritize", d.Verb)
	}
	if err := r.request.Decode(d.Verb, d.Request); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	want, err := extender.ParseResult(d.Verb, d.Answer)
	if err != nil {
		return fmt.Errorf("answer: %w", err)
	}
	got, err := r.player.ask(ctx, &r.request, d.Request)
	if errors.Is(err, errUnanswered) {
		return nil
	} else if err != nil {
		return err
	}
	r.Decisions++
	if changes := extender.Diff(want, got); len(changes) > 0 {
		r.Differences++
		r.differ(difference{l.number, d.Verb, r.request.Pod.String(), changes})
	} else {
		want = got // A hand-written answer may state only a part.
	}
	r.tally.add(&r.request.Request, want, got)
	return nil
}
