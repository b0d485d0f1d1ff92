// Package whatif answers "would this pod fit here, and what is left afterwards?" for
// the extender, the commands and growth. A View is asked, changed and changed back.
package whatif

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// A View is the cluster with some pods assumed on it. It never changes the state that it
// is given, and that must not change while it is in use. Nodes are named by their ids.
type View struct {
	Known   *state.Objects
	Catalog state.Catalog
	Policy  placement.Policy
	Limits  KeepLimits
	Nodes   *state.Nodes
	Ledger  *ledger.Ledger
	// Stale is set if only what a request says of its nodes can be trusted.
	Stale bool

	assumed map[int]*assumption
	// taken has the names of the existing volumes that assumed pods have used up.
	taken map[string]bool
	// scheduler is nil unless kube-scheduler's own filters are applied too.
	scheduler *scheduler
	// forecast is nil unless the view is one.
	forecast *forecast
}

// An assumption is what a view has added to one node.
type assumption struct {
	// takes is what assumed pods take, and keeps what the runners among them keep for their jobs.
	takes, keeps amounts.List
	// expected is what only kube-scheduler counts: pods that it is about to bind, and attached volumes.
	expected amounts.List
}

var nothingAssumed assumption

func (v *View) assumedOn(id int) *assumption { return cmp.Or(v.assumed[id], &nothingAssumed) }

func (v *View) change(id int) *assumption {
	if v.assumed == nil {
		v.assumed, v.taken = map[int]*assumption{}, map[string]bool{}
	}
	if v.assumed[id] == nil {
		v.assumed[id] = &assumption{}
	}
	return v.assumed[id]
}

// A Node is one to be judged.
type Node struct {
	// ID is state.Unknown for a node of a request that the view lacks, or cannot be trusted with.
	ID int
	// Name is set for a node of a request, and Stated if that carries the whole Node.
	Name   []byte
	Stated Stated
}

// Stated is the free space that a Node in a request publishes.
type Stated interface {
	// Lowest is of the annotations with any of the keys.
	Lowest(keys []string) placement.Figure
	All() map[string]placement.Figure
}

func (v *View) isNamed(n *Node, name string) bool {
	if n.Name == nil && n.ID != state.Unknown {
		return v.Nodes.At(n.ID).Name == name
	}
	return string(n.Name) == name
}

// Holds says whether the room counts as taken that is held for pods whose node is not known yet.
type Holds bool

// The two ways to count.
const (
	WithHolds    Holds = true
	WithoutHolds Holds = false
)

// A Fault is why berth turns a pod away from a node. It is zero if berth does not.
// It says nothing of the node itself, because kube-scheduler counts equal messages.
type Fault struct {
	Reason placement.Reason
	// Class is empty if the reason concerns no one class. Bytes is the size that does not fit, if one does not.
	Class string
	Bytes uint64
	// Detail is set for a fault of the pod's own.
	Detail string
	// Nominated is set for kept room on the node where kube-scheduler has evicted pods for this one.
	Nominated bool
}

// Check applies berth's own rules, and allocates nothing. It prefers a lasting
// fault to a temporary one, which would have the pod retried in vain.
func (v *View) Check(d *Demand, n *Node, holds Holds) (fault Fault) {
	if d.Obstacle.Reason != placement.Fits {
		return d.Obstacle
	}
	v.checkDisks(d, n, holds, &fault)
	if d.Kept != nil && (fault.Reason == placement.Fits || fault.Reason.Temporary()) {
		reason := v.checkKept(d, n.ID, holds)
		if reason != placement.Fits && (fault.Reason == placement.Fits || !reason.Temporary()) {
			return Fault{Reason: reason, Nominated: d.Pod.NominatedNode != "" && v.isNamed(n, d.Pod.NominatedNode)}
		}
	}
	if len(d.refused) > 0 && fault.Reason == placement.Fits && holds == WithHolds && !v.RefusedAt(d, n).IsZero() {
		return Fault{Reason: placement.Refused, Class: d.Needs[0].Class}
	}
	return fault
}

// RefusedAt is zero unless the node has lately refused one of the pod's claims. A later refusal has a later time.
func (v *View) RefusedAt(d *Demand, n *Node) time.Time {
	if n.Name == nil && n.ID != state.Unknown {
		return d.refused[v.Nodes.At(n.ID).Name]
	}
	return d.refused[string(n.Name)]
}

// Fits reports whether the node has room for the pod beside the others. The conditions
// that no other pod can change, such as taints, are left to the caller's choice of nodes.
func (v *View) Fits(d *Demand, id int) bool {
	if v.Check(d, &Node{ID: id}, v.forecast == nil).Reason != placement.Fits {
		return false
	}
	// HasResources only spares a full node the other filters, and the list of its failures.
	return v.scheduler == nil || v.HasResources(d, id) && len(v.crowdingWithNominees(d, id)) == 0
}

// takes is all that one such pod would take of the node: its requests, disk, and places among attached volumes.
func (v *View) takes(d *Demand, id int) amounts.List {
	v.matchExisting(d, id)
	return slices.Concat(d.requests(), v.disksTaken(d, id), v.slotsTaken(d.attachments, id))
}

// Assume puts so many copies of the pod on a node. Only the first copy takes existing volumes. Undo the latest first.
func (v *View) Assume(d *Demand, id, copies int) (undo func()) {
	takes, volumes, node := v.takes(d, id), d.matchedVolumes(), v.change(id)
	apply := func(times int) {
		node.takes.Add(takes, int64(times))
		node.keeps.Add(d.Job, int64(times))
		for _, name := range volumes {
			if v.taken[name] = true; times < 0 {
				delete(v.taken, name)
			}
		}
		if v.scheduler != nil {
			v.scheduler.Add(d.Pod, v.Nodes.At(id).Object, times)
			v.scheduler.attach(d.attachments, id, times)
		}
	}
	apply(copies)
	return func() { apply(-copies) }
}
