package engine

import (
	"slices"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
)

// Op is a kind of Change.
type Op uint8

// The kinds of Change.
const (
	// Heartbeat says that the feed is alive and up to date.
	Heartbeat Op = iota
	// Begin and End enclose objects that replace the snapshot, all at once, at End.
	Begin
	End
	Put
	Delete
)

// A Change is one step of the feed. A Put or Delete without an Object does nothing.
type Change struct {
	Op     Op
	Object object.Object
}

// Sync is the changes that replace a snapshot with the given objects.
func Sync(objects []object.Object) []Change {
	changes := append(make([]Change, 0, len(objects)+2), Change{Op: Begin})
	for _, o := range objects {
		changes = append(changes, Change{Put, o})
	}
	return append(changes, Change{Op: End})
}

// Apply takes the changes as one step: no request sees only some of them.
func (e *Engine) Apply(changes ...Change) {
	e.lock()
	defer e.unlock()
	for _, change := range changes {
		e.apply(change)
	}
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

func (e *Engine) apply(change Change) {
	switch {
	case change.Op == Begin:
		e.staged = state.NewObjects()
	case change.Op == End && e.staged != nil:
		e.replace()
		e.checkpoint()
	case change.Op == Heartbeat && e.staged == nil:
		e.heard, e.wake = e.now, e.wake || !e.fresh()
		e.record(Entry{Change: &change})
	case change.Object == nil:
	case e.staged != nil:
		e.staged.Set(e.known.Reuse(change.Object), change.Op == Put)
	default:
		e.update(change.Object, change.Op == Put)
		e.record(Entry{Change: &change})
	}
}

// update changes one object, and whatever is derived from it.
func (e *Engine) update(o object.Object, present bool) {
	key := o.ID()
	switch o := o.(type) {
	case *object.Node:
		e.known.Set(o, present)
		e.refresh(e.nodes.Set(key.Name, e.known.Nodes[key])...)
	case *object.Pod:
		before := e.known.Pending[key]
		_, wasPlaced := e.known.Placed[key]
		e.known.Set(o, present)
		e.podChanged(before)
		if present && len(o.Volumes) > 0 {
			e.reconsider()
		}
		if present && o.NodeName != "" && !wasPlaced {
			e.countBinding(o)
		}
	case *object.Claim:
		before := e.known.Claims[key]
		e.known.Set(o, present)
		e.claimChanged(key, before, e.known.Claims[key])
		e.reconsider()
	case *object.Capacity:
		e.known.Set(o, present)
		e.refresh(e.nodes.SetCapacity(key, e.known.Capacities[key])...)
	case *object.StorageClass, *object.Driver:
		e.known.Set(o, present)
		e.reclassify()
		e.wake = true
	default:
		e.known.Set(o, present)
	}
}

// replace swaps in the staged snapshot. The ledger outlives it and takes the
// differences in the order in which they happen: claims, pods, then figures.
func (e *Engine) replace() {
	before := e.known
	e.known, e.staged = e.staged, nil
	e.synced, e.heard, e.wake = true, e.now, true

	tracked := e.catalog.Classes
	e.catalog = state.NewCatalog(e.config.Policy, e.known)
	for key, claim := range before.Claims {
		e.claimChanged(key, claim, e.known.Claims[key])
	}
	for key, claim := range e.known.Claims {
		if before.Claims[key] == nil {
			e.claimChanged(key, nil, claim)
		}
	}
	e.reserveNewClasses(tracked)
	for _, pod := range before.Pending {
		e.podChanged(pod)
	}
	e.nodes.Replace(e.known)
	e.refresh(slices.Collect(e.nodes.All())...)
}

// reclassify follows a change to StorageClasses, drivers or the policy.
func (e *Engine) reclassify() {
	tracked := e.catalog.Classes
	e.catalog = state.NewCatalog(e.config.Policy, e.known)
	e.reserveNewClasses(tracked)
	e.refresh(slices.Collect(e.nodes.All())...)
}
