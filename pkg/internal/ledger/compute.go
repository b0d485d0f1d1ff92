package ledger

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// bindingLife is how long kube-scheduler waits for a pod's volumes before it gives up the pod's node.
const bindingLife = 10 * time.Minute

// Compute is the CPU and memory of a pod that has passed nodes, but is not bound yet. It is never changed.
type Compute struct {
	Held
	Priority int32
	// Claims are the pod's. The first of them to get a node tells where the pod is going.
	Claims []object.Key
	// Runner is set for a job that goes to its runner's node. Kept is what it takes of the room kept there, which Own leaves out.
	Runner object.Key
	Kept   object.Resources
}

// Held is what pods take themselves, and what runners among them are to keep for their jobs.
type Held struct{ Own, Job object.Resources }

// ComputeKey stands in a Hold's Claim for a pod's CPU and memory. No claim can have that name.
func ComputeKey(pod object.Key) object.Key {
	return object.Key{Namespace: pod.Namespace, Name: "pod/" + pod.Name}
}

// ComputeOn is the sum of the holds on a node.
func (l *Ledger) ComputeOn(id int) Held {
	if id < len(l.compute) {
		return l.compute[id]
	}
	return Held{}
}

func (l *Ledger) addCompute(nodes state.NodeSet, own, job object.Resources) {
	if missing := 64*len(nodes) - len(l.compute); missing > 0 {
		l.compute = append(l.compute, make([]Held, missing)...)
	}
	for id := range nodes.All() {
		held := &l.compute[id]
		held.Own, held.Job = held.Own.Plus(own), held.Job.Plus(job)
	}
}

func (l *Ledger) removeCompute(nodes state.NodeSet, held Held) {
	l.addCompute(nodes, object.Resources{}.Minus(held.Own), object.Resources{}.Minus(held.Job))
}

// ClaimGoesTo narrows the CPU and memory of a claim's pods to the claim's node, for as long as their volumes may take.
func (l *Ledger) ClaimGoesTo(claim object.Key, node string) {
	var landing []Hold
	for _, h := range l.holds {
		if h.Compute != nil && !h.Landing && slices.Contains(h.Compute.Claims, claim) {
			landing = append(landing, *h)
		}
	}
	for _, h := range landing {
		h.Until = l.now.Add(bindingLife)
		l.land(h, node)
	}
}

// forgetNode frees a deleted node's id of what does not pin it.
func (l *Ledger) forgetNode(id int) {
	for _, w := range l.waiters {
		w.Nodes.Remove(id)
	}
	if l.ComputeOn(id) != (Held{}) {
		l.compute[id] = Held{}
	}
	for _, h := range l.holds {
		if h.Compute != nil && h.Nodes.Has(id) {
			h.Nodes = slices.Clone(h.Nodes)
			h.Nodes.Remove(id)
		}
	}
}
