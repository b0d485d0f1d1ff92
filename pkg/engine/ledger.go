package engine

import (
	"time"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
)

// The ledger counts the bytes that are promised but not yet missing from a
// node's figure. A claim's bytes are first held against every node that passed,
// then reserved on the one that won, and at last released. docs/ledger.md has the rules.
type ledger struct {
	// holds and current are keyed by claim.
	holds   map[object.Key]*hold
	current map[object.Key]*reservation
	// reservations also has the earlier ones of claims that have since grown or been deleted.
	reservations map[*reservation]struct{}
	// unsettled has the pending pods whose last hold came to nothing.
	unsettled map[object.Key]struct{}
	// due is no later than the next promise's end. It is zero if none is open.
	due time.Time
}

func newLedger() ledger {
	return ledger{
		holds:        map[object.Key]*hold{},
		current:      map[object.Key]*reservation{},
		reservations: map[*reservation]struct{}{},
		unsettled:    map[object.Key]struct{}{},
	}
}

// schedule makes sure that expire looks at the ledger again by the given time.
func (l *ledger) schedule(until time.Time) time.Time {
	if l.due.IsZero() || until.Before(l.due) {
		l.due = until
	}
	return until
}

func (e *Engine) expire() {
	if e.ledger.due.IsZero() || e.now.Before(e.ledger.due) {
		return
	}
	e.ledger.due = time.Time{}
	for _, h := range e.ledger.holds {
		if e.now.Before(h.Until) {
			e.ledger.schedule(h.Until)
			continue
		}
		for _, pod := range h.Pods {
			e.ledger.unsettled[pod] = struct{}{}
		}
		e.forgetHold(h)
	}
	for r := range e.ledger.reservations {
		if e.now.Before(r.Until) {
			e.ledger.schedule(r.Until)
		} else {
			e.release(r, r.Bound)
		}
	}
}

// claimChanged moves a claim's bytes along. It acts on transitions, so a repeated
// event neither revives a promise that has ended nor ends one made since.
func (e *Engine) claimChanged(key object.Key, before, after *object.Claim) {
	if before != nil && (after == nil || after.UID != before.UID) {
		e.claimDeleted(key)
		before = nil
	}
	if after == nil {
		return
	}
	var wasOn, wasBoundTo string
	if before != nil {
		wasOn, wasBoundTo = before.SelectedNode, before.Volume
	}
	moved, bound := after.SelectedNode != wasOn, after.Volume != "" && wasBoundTo == ""
	if wasBoundTo != "" {
		e.reserveGrowth(before, after)
		return
	}
	if !moved && !bound {
		return
	}

	h, r := e.ledger.holds[key], e.ledger.current[key]
	// A claim first seen bound is taken to be in its node's figure already.
	expected := before != nil || h != nil || r != nil || !bound
	if h != nil && (bound || after.SelectedNode != "") {
		e.settle(h)
	}
	if r != nil && r.Node != after.SelectedNode && (bound || !r.Inferred || after.SelectedNode != "") {
		e.release(r, false)
		r = nil
	}
	if r == nil && moved && expected {
		r = e.reserve(after)
	}
	switch {
	case r != nil && bound:
		r.Bound, r.Inferred, r.Until = true, false, e.ledger.schedule(e.now.Add(e.config.CapacityLag))
	case r != nil && r.Inferred && r.Node == after.SelectedNode:
		r.Inferred, r.Until = false, e.ledger.schedule(e.now.Add(reservationLife))
	}
}

func (e *Engine) claimDeleted(key object.Key) {
	if h := e.ledger.holds[key]; h != nil {
		e.forgetHold(h)
	}
	// A bound claim's volume exists, and its drop may still be on the way. Were the
	// reservation to end now, that drop would be credited to a volume not yet made.
	if r := e.ledger.current[key]; r != nil && !r.Bound {
		e.release(r, true)
	}
	delete(e.ledger.current, key)
}

// podChanged ends the holds of a pod that was pending and may no longer be.
func (e *Engine) podChanged(before *object.Pod) {
	if before == nil {
		return
	}
	if after := e.known.Pending[before.Key]; after != nil && after.UID == before.UID {
		return
	}
	// Claims and pods lag each on their own, so a binding can be the first news of the winner.
	if placed, ok := e.known.Placed[before.Key]; ok {
		for _, h := range e.holdsOf(before) {
			e.settle(h)
			e.infer(h, placed.Node)
		}
	}
	e.withdraw(before)
	delete(e.ledger.unsettled, before.Key)
	delete(e.searches, before.Key)
}

// pool is embedded in the ledger's types under this name.
type pool = state.Pool
