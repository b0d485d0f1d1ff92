package whatif

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// kube-scheduler knows what is bound to a node, but not the room that runners keep there for their
// jobs. So while some runner asks for that, berth counts requests too. docs/same-node.md has the rules.

// Kept is how a pod stands to the room that runners keep.
type Kept struct {
	// Home is the node of a job pod's runner, if that keeps room. Follows is set if the pod is to go there whenever it can.
	Home    *state.Node
	Follows bool
	// Binds is set if the pod is about to be bound, rather than to preempt.
	Binds bool
	// Self is the pod's own hold.
	Self *ledger.Hold

	// own is the pod's requests, and left what is free for it at Home.
	own, left amounts.List
	// wants has what it asks for itself and for its job.
	wants []want
	// below has the holds of runners with a lower priority, whose jobs do not keep it out.
	below []*ledger.Hold
	// awaited is by node.
	awaited map[int]awaited
}

// awaited is the room for pods that are expected on a node, and whose priority is no lower.
type awaited struct {
	// nominated is for those for which others have been evicted, and pinned for the successors of pods that a volume tied here.
	nominated, pinned amounts.List
}

type want struct {
	object.Amount
	held []ledger.Held
}

// IsAboutKeptRoom is false for a reason about disk.
func IsAboutKeptRoom(reason placement.Reason) bool {
	return slices.Contains([]placement.Reason{placement.NoRoomForJob, placement.KeptForJob, placement.KeptForPinned, placement.ComputePromised, placement.AwayFromRunner}, reason)
}

// KeepsRoom reports whether some runner keeps room or waits to, or a pinned pod may at any moment.
func (v *View) KeepsRoom() bool {
	return v.Nodes.Keeping() > 0 || len(v.Known.PendingRunners) > 0 || v.Policy.KeepPinned > 0
}

// keptFor is nil, and costs nothing, unless room is kept somewhere.
func (v *View) keptFor(d *Demand) *Kept {
	pod := d.Pod
	if pod.JobRequests == "" && !v.KeepsRoom() || v.Stale {
		return nil
	}
	k := &Kept{own: amounts.Requests(pod), Self: v.Ledger.HoldOn(ledger.ComputeKey(pod.Key))}
	runner := object.Key{Namespace: pod.Namespace, Name: pod.Runner}
	if placed := v.Known.Placed[runner]; placed.Keeps() && d.Job == nil {
		k.Home = v.Nodes.Named(placed.Node)
		k.left = k.Home.KeepOf(runner).Left
	}
	for _, amount := range k.own.Plus(d.Job) {
		k.wants = append(k.wants, want{amount, v.Ledger.HeldOf(amount.Name)})
	}
	if k.wants == nil && k.Home == nil {
		return nil
	}
	for h := range v.Ledger.Holds() {
		switch c := h.Compute; {
		case c == nil || h == k.Self:
		case c.Pinned:
			isFor := slices.ContainsFunc(pod.Volumes, func(volume object.PodVolume) bool { return slices.Contains(c.Claims, pod.ClaimOf(volume)) })
			for id := range h.Nodes.All() {
				if !isFor && c.Priority >= pod.Priority {
					k.await(id, awaited{pinned: c.Kept})
				}
			}
		case c.Runner == runner && k.Home != nil:
			k.left = k.left.Beyond(c.Kept)
		case c.Priority < pod.Priority && c.Job != nil:
			k.below = append(k.below, h)
		}
	}
	// kube-scheduler keeps a nominee's room too, but takes kept room for free. So it would give the nominee's away.
	for key, other := range v.Known.Nominated {
		if key != pod.Key && other.Priority >= pod.Priority && v.Ledger.HoldOn(ledger.ComputeKey(key)) == nil {
			k.await(v.Nodes.IDOf(other.NominatedNode), awaited{nominated: amounts.Requests(other).Plus(v.Limits.Apply(key.Namespace, amounts.Job(other)))})
		}
	}
	return k
}

func (k *Kept) await(id int, more awaited) {
	if k.awaited == nil {
		k.awaited = map[int]awaited{}
	}
	k.awaited[id] = awaited{k.awaited[id].nominated.Plus(more.nominated), k.awaited[id].pinned.Plus(more.pinned)}
}

// heldOn is what other pods hold of a resource on a node, against this one.
func (k *Kept) heldOn(w *want, id int) ledger.Held {
	if id >= len(w.held) {
		return ledger.Held{}
	}
	held := w.held[id]
	if k.Self != nil && k.Self.Compute != nil && k.Self.Nodes.Has(id) {
		held.Own -= k.Self.Compute.Own.Get(w.Name)
		held.Job -= k.Self.Compute.Job.Get(w.Name)
	}
	for _, h := range k.below {
		if h.Nodes.Has(id) {
			held.Job -= h.Compute.Job.Get(w.Name)
		}
	}
	return held
}

// unrequested is what a node has of a resource beyond the pods that are bound or assumed.
func (v *View) unrequested(node *state.Node, name corev1.ResourceName) (free int64, known bool) {
	allocatable, known := amounts.Allocatable(node.Object, name)
	return allocatable - node.Bound.Get(name) - v.assumedOn(node.ID).takes.Get(name), known
}

// checkKept judges a runner on every resource that its node lists or its job needs, and
// any other pod only on those that runners keep: the rest is kube-scheduler's to judge.
func (v *View) checkKept(d *Demand, id int, holds Holds) (reason placement.Reason) {
	k, isRunner := d.Kept, d.Job != nil
	if id == state.Unknown {
		if isRunner {
			return placement.NotReady
		}
		return placement.Fits
	}
	node, assumed := v.Nodes.At(id), v.assumedOn(id)
	var expected awaited
	if k.awaited != nil {
		expected = k.awaited[id]
	}
	// kube-scheduler may see a pinned pod go before berth does.
	mayBePinned := k.Binds && node.ClaimsInUse > 0 && v.Policy.KeepPinned > 0
	for i := range k.wants {
		w := &k.wants[i]
		if !amounts.IsListed(node.Object, w.Name) && d.Job.Get(w.Name) == 0 {
			continue
		}
		kept, asked := node.KeptFrom(d.Pod.Priority, w.Name)
		wanted, guarded := w.Value, kept
		if node == k.Home {
			left := k.left.Get(w.Name)
			kept, guarded = kept-left, kept-left
		} else if k.Binds {
			// What jobs have taken is guarded too: kube-scheduler may not have seen one that came with nodeName.
			guarded = asked
		}
		free, _ := v.unrequested(node, w.Name)
		pinned := expected.pinned.Get(w.Name)
		free -= kept + assumed.keeps.Get(w.Name) + pinned + expected.nominated.Get(w.Name)
		guarded += assumed.keeps.Get(w.Name)
		if node == k.Home && wanted+assumed.takes.Get(w.Name) <= k.left.Get(w.Name) {
			continue // Its own room is the job's, even if others have taken the node's.
		}
		var held ledger.Held
		if holds == WithHolds {
			held = k.heldOn(w, id)
		}
		switch {
		case wanted > free && isRunner:
			return placement.NoRoomForJob
		case wanted > free && guarded > 0:
			return placement.KeptForJob
		case wanted > free && (pinned > 0 || mayBePinned):
			return placement.KeptForPinned
		case wanted > free-held.Own-held.Job && (isRunner || mayBePinned || guarded+pinned+held.Job > 0):
			reason = placement.ComputePromised
		}
	}
	return reason
}

// ComputeHoldFor is the hold of a pod's requests on the nodes that passed, which lasts until it is seen to be bound.
func ComputeHoldFor(d *Demand, passed state.NodeSet, goesHome bool) ledger.Hold {
	c := &ledger.Compute{Own: d.Kept.own, Job: d.Job, Priority: d.Pod.Priority}
	if goesHome {
		c.Own, c.Runner = c.Own.Beyond(d.Kept.left), object.Key{Namespace: d.Pod.Namespace, Name: d.Pod.Runner}
		c.Kept = d.Kept.own.Beyond(c.Own)
	}
	for _, volume := range d.Pod.Volumes {
		c.Claims = append(c.Claims, d.Pod.ClaimOf(volume))
	}
	return ledger.Hold{Claim: ledger.ComputeKey(d.Pod.Key), Nodes: passed, Compute: c}
}
