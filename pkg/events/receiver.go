package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/berth/berth/pkg/engine"
)

// The ways in which a Sink refuses a batch. It then has applied none of it.
var (
	// ErrOutOfOrder asks for a new stream.
	ErrOutOfOrder = errors.New("out of order")
	ErrInvalid    = errors.New("invalid event")
)

// A Sink takes a batch of events, all or nothing. A batch is safe to repeat.
// wake asks the sender to have kube-scheduler retry its pending pods.
type Sink func(ctx context.Context, batch []event.Event) (wake bool, err error)

// A Batch is the new events of a delivery that was found valid and in order.
type Batch struct {
	Changes []engine.Change
	// Beat is set if the batch has a heartbeat, and Owner if the last one had data.
	Beat  bool
	Owner *Owner
	// News is that of the last heartbeat.
	News News
}

// NewReceiver returns a Sink that follows one stream at a time and passes its
// events on to apply, one batch at a time.
func NewReceiver(apply func(Batch) (wake bool)) Sink {
	var (
		mu sync.Mutex
		at position
	)
	return func(_ context.Context, events []event.Event) (bool, error) {
		messages := make([]message, len(events))
		if err := inParallel(len(events), func(i int) error { return messages[i].read(&events[i]) }); err != nil {
			return false, fmt.Errorf("%w: %w", ErrInvalid, err)
		}

		mu.Lock()
		defer mu.Unlock()
		next, batch := at, Batch{Changes: make([]engine.Change, 0, len(messages))}
		for _, m := range messages {
			fresh, err := next.advance(m)
			if err != nil {
				return false, err
			}
			if !fresh {
				continue
			}
			batch.Changes = append(batch.Changes, m.change)
			if m.change.Op == engine.Heartbeat {
				batch.Beat, batch.Owner, batch.News = true, m.owner, m.news
			}
		}
		at = next
		return apply(batch), nil
	}
}

// inParallel reads a batch's events on several cores, which shortens a large cluster's
// sync. A small batch stays on the caller's goroutine. The error is that of the first bad event.
func inParallel(count int, read func(i int) error) error {
	const share = 128
	errs := make([]error, count/share+1)
	readShare := func(n int) {
		for i := n * share; i < min(count, (n+1)*share) && errs[n] == nil; i++ {
			if err := read(i); err != nil {
				errs[n] = fmt.Errorf("number %d of %d: %w", i+1, count, err)
			}
		}
	}
	var others sync.WaitGroup
	for n := 1; n < len(errs); n++ {
		others.Go(func() { readShare(n) })
	}
	readShare(0)
	others.Wait()
	return cmp.Or(errs...)
}

type message struct {
	source   string
	sequence uint64
	change   engine.Change
	owner    *Owner
	news     News
}

func (m *message) read(e *event.Event) error {
	if e.Context == nil || e.SpecVersion() != event.CloudEventsVersionV1 {
		return errVersion
	}
	if err := e.Validate(); err != nil {
		return err
	}
	sequence, _ := e.Context.GetExtension(sequenceExtension)
	text, err := types.Format(sequence)
	if err == nil {
		m.sequence, err = strconv.ParseUint(text, 10, 64)
	}
	if err != nil || m.sequence == 0 {
		return errors.New("the extension sequence must be a number from 1")
	}
	if m.source = e.Source(); e.Type() == Heartbeat {
		m.news = newsOf(e)
	}
	m.change, m.owner, err = Parse(e.Type(), e.Data())
	return err
}

// A position is how far a stream has got.
type position struct {
	source   string
	sequence uint64
	syncing  bool
}

// advance is false for an event that has been seen.
func (p *position) advance(m message) (bool, error) {
	if m.source != p.source {
		if m.change.Op != engine.Begin || m.sequence != 1 {
			return false, fmt.Errorf("%w: source %.80q is new, and must open with %s at sequence 1", ErrOutOfOrder, m.source, SyncBegin)
		}
		*p = position{source: m.source}
	}
	switch {
	case m.sequence <= p.sequence:
		return false, nil
	case m.sequence != p.sequence+1:
		return false, fmt.Errorf("%w: sequence %d came after %d", ErrOutOfOrder, m.sequence, p.sequence)
	case m.change.Op == engine.End && !p.syncing:
		return false, fmt.Errorf("%w: %s without %s", ErrInvalid, SyncEnd, SyncBegin)
	}
	p.sequence++
	p.syncing = m.change.Op == engine.Begin || p.syncing && m.change.Op != engine.End
	return true, nil
}
