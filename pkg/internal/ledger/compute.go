package ledger

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// bindingLife is how long kube-scheduler waits for a pod's volumes before it gives up the pod's node.
const bindingLife = 10 * time.Minute

// Compute is the requests of a pod that has passed nodes, but is not bound yet. It is never changed.
type Compute struct {
	// Own is what the pod takes itself, and Job what it is to keep if it is a runner.
	Own, Job amounts.List
	Priority int32
	// Claims are the pod's. The first of them to get a node tells where the pod is going.
	Claims []object.Key
	// Runner is set for a job that goes to its runner's node. Kept is what it takes of the room kept there, which Own leaves out.
	Runner object.Key
	Kept   amounts.List
	// Pinned is set for the room that a deleted pod leaves to the next one with its Claims. Only Kept and Priority go with it.
	Pinned bool
}

// Held is the sum of the holds' Own and Job for one resource.
type Held struct{ Own, Job int64 }

// ComputeKey stands in a Hold's Claim for a pod's CPU and memory. No claim can have that name.
func ComputeKey(pod object.Key) object.Key {
	return object.Key{Namespace: pod.Namespace, Name: "pod/" + pod.Name}
}

// HeldOf is the holds of a resource by node id. It may be shorter than the nodes, and is good until the next hold.
func (l *Ledger) HeldOf(name corev1.ResourceName) []Held { return l.compute[name] }

func (l *Ledger) addCompute(nodes state.NodeSet, c *Compute, sign int64) {
	for _, amount := range c.Own.Plus(c.Job) {
		own, job, held := sign*c.Own.Get(amount.Name), sign*c.Job.Get(amount.Name), l.compute[amount.Name]
		held = append(held, make([]Held, max(0, 64*len(nodes)-len(held)))...)
		for id := range nodes.All() {
			held[id] = Held{held[id].Own + own, held[id].Job + job}
		}
		l.compute[amount.Name] = held
	}
}

// KeepPinned keeps the requests of a pod that has gone, for the next one that uses the claims.
func (l *Ledger) KeepPinned(node int, c Compute, life time.Duration) {
	c.Pinned = true
	h := &Hold{Claim: object.Key{Namespace: c.Claims[0].Namespace, Name: "pinned/" + c.Claims[0].Name}, Compute: &c, Landing: true}
	h.Since, h.Until = l.now, l.now.Add(life)
	h.Nodes.Add(node)
	l.putHold(h)
}

// Unpin ends the room that is kept for a claim, because it has a pod again or is gone.
func (l *Ledger) Unpin(claim object.Key) {
	for _, h := range l.holds {
		if h.Compute != nil && h.Compute.Pinned && slices.Contains(h.Compute.Claims, claim) {
			l.DropHold(h.Claim)
		}
	}
}

// ClaimGoesTo narrows the CPU and memory of a claim's pods to the claim's node, for as long as their volumes may take.
func (l *Ledger) ClaimGoesTo(claim object.Key, node string) {
	for _, h := range l.holds {
		if h.Compute != nil && !h.Landing && slices.Contains(h.Compute.Claims, claim) {
			landing := *h
			landing.Until = l.now.Add(bindingLife)
			l.land(landing, node)
		}
	}
}

// forgetNode frees a deleted node's id of what does not pin it.
func (l *Ledger) forgetNode(id int) {
	for _, w := range l.waiters {
		w.Nodes.Remove(id)
	}
	for _, held := range l.compute {
		if id < len(held) {
			held[id] = Held{}
		}
	}
	for _, h := range l.holds {
		if h.Compute != nil && h.Nodes.Has(id) {
			h.Nodes = slices.Clone(h.Nodes)
			h.Nodes.Remove(id)
		}
	}
}
