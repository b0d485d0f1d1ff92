package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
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
	e.changed.Send()
}

func (e *Engine) apply(change Change) {
	switch {
	case change.Op == Begin:
		e.staged = e.known.BeginResync()
	case change.Op == End && e.staged != nil:
		e.replace()
		e.checkpoint()
	case change.Op == Heartbeat && e.staged == nil:
		if !e.fresh() {
			e.notice(feedRecovered)
		}
		e.ledger.Heartbeat()
		e.ledger.Reconcile()
		e.reviewClaims()
		e.record(Entry{Change: &change})
	case change.Object == nil:
	case e.staged != nil:
		if pod, isPod := change.Object.(*object.Pod); isPod {
			change.Object = e.limitJob(pod, change.Op == Put, false)
		}
		e.staged.Set(change.Object, change.Op == Put)
	default:
		e.update(change.Object, change.Op == Put)
		e.ledger.Reconcile()
		e.record(Entry{Change: &change})
	}
}

// update changes one object, and whatever is derived from it.
func (e *Engine) update(o object.Object, present bool) {
	key := o.ID()
	switch o := o.(type) {
	case *object.Node:
		e.known.Set(o, present)
		e.publish(e.nodes.Set(key.Name, e.known.Nodes[key])...)
		e.notice(computeFreed)
	case *object.Pod:
		before := e.known.Pending[key]
		placed, wasPlaced := e.known.Placed[key]
		e.known.Set(e.limitJob(o, present, true), present)
		if e.nodes.MovePod(key, placed, e.known.Placed[key]) {
			e.notice(computeFreed)
		}
		e.podChanged(before)
		e.followPinned(placed, o, present)
		if present && (len(o.Volumes) > 0 || o.JobRequests != "") {
			e.notice(objectArrived)
		}
		if present && o.NodeName != "" && !wasPlaced {
			e.countBinding(o)
		}
	case *object.Claim:
		if last := e.known.Claims[key]; !present && o.SelectedNode != "" && e.volumeOf(o) == nil &&
			(last == nil || last.SelectedNode == "" || o.UID != "" && o.UID != last.UID) {
			// The deletion is the first news of its node, so no figure can be taken to show its volume.
			unseen := *o
			unseen.Created = e.now
			e.update(&unseen, true)
		}
		before := e.known.Claims[key]
		e.known.Set(o, present)
		e.claimChanged(before, e.known.Claims[key])
		e.notice(objectArrived)
	case *object.Volume:
		before := e.known.Volumes[key]
		if !present && before == nil {
			before = o // It has come and gone unseen.
		}
		e.known.Set(o, present)
		e.volumeChanged(before, e.known.Volumes[key])
		if present && o.Offer != nil {
			e.notice(volumeOffered)
		}
	case *object.Capacity:
		e.known.Set(o, present)
		e.publish(e.nodes.SetCapacity(key, e.known.Capacities[key])...)
	case *object.StorageClass, *object.Driver:
		e.known.Set(o, present)
		e.reclassify()
		e.notice(classesChanged)
	default:
		e.known.Set(o, present)
		e.ledger.SetCapacityUnwatched(e.known.Failing(object.KindCapacity))
	}
}

// podChanged follows a pod that was pending, and may no longer be.
func (e *Engine) podChanged(before *object.Pod) {
	if before == nil {
		return
	}
	after := e.known.Pending[before.Key]
	switch {
	case after == nil || after.UID != before.UID:
		e.ledger.Leave(before, e.known.Placed[before.Key].Node)
		delete(e.searches, before.Key)
		delete(e.turnedDown, before.Key)
	case after.NominatedNode != before.NominatedNode && after.NominatedNode != "":
		e.ledger.Nominate(after, after.NominatedNode)
	}
}

// publish hands the nodes' figures to the ledger.
func (e *Engine) publish(nodes ...*state.Node) {
	for _, n := range nodes {
		published := e.catalog.Publications(n)
		e.ledger.Publish(n, published, e.catalog.AliasOf(published, e.ledger.Column(state.DefaultPool).Alias(n.ID)))
		e.notice(objectArrived)
	}
}

// replace swaps in the staged objects. The ledger outlives them, and takes the differences as one step.
func (e *Engine) replace() {
	before := e.known
	e.known, e.staged = e.staged.End(), nil
	e.ledger.SetCapacityUnwatched(e.known.Failing(object.KindCapacity))
	e.ledger.Heartbeat()
	touched := e.nodes.Replace(e.known)
	counted := e.catalog.Classes
	e.catalog = state.NewCatalog(e.config.Policy, e.known)
	e.publish(touched...)
	e.dropImpossibleKeeps()

	differences(before.Volumes, e.known.Volumes, e.volumeChanged)
	differences(before.Claims, e.known.Claims, e.claimChanged)
	if e.synced && !maps.Equal(counted, e.catalog.Classes) {
		e.chargeAll()
	}
	for _, pod := range before.Pending {
		e.podChanged(pod)
	}
	e.ledger.Reconcile()
	e.synced = true
	e.notice(feedRecovered)
}

// differences calls changed for every key of either map, with nil for what is missing.
func differences[T object.Claim | object.Volume](before, after map[object.Key]*T, changed func(before, after *T)) {
	for key, o := range before {
		changed(o, after[key])
	}
	for key, o := range after {
		if before[key] == nil {
			changed(nil, o)
		}
	}
}

// reclassify follows a change to StorageClasses, drivers or the policy.
func (e *Engine) reclassify() {
	counted := e.catalog.Classes
	e.catalog = state.NewCatalog(e.config.Policy, e.known)
	e.limits = whatif.LimitsOf(e.config.Policy)
	e.ledger.Lags = ledger.Lags{Annotated: e.config.CapacityLag, Published: cmp.Or(e.config.PolledCapacityLag, e.config.CapacityLag)}
	e.publish(slices.Collect(e.nodes.All())...)
	if !maps.Equal(counted, e.catalog.Classes) {
		e.chargeAll()
	}
	e.ledger.Reconcile()
}
