package engine

import (
	"math"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// kube-scheduler knows what is bound to a node, but not the room that runners keep there for their
// jobs. So while some runner asks for that, berth counts CPU and memory too. docs/same-node.md has the rules.

// A computeNeed is a pod's demand on CPU and memory.
type computeNeed struct {
	// own is the pod's requests, and job what it is to keep if it is a runner.
	own, job object.Resources
	priority int32
	// home is the node of a job pod's runner, if that keeps room. There left of it is free for this pod.
	home *state.Node
	left object.Resources
	// follows is set if the pod is to go home whenever it can.
	follows bool
	// binds is set if the pod is about to be bound, rather than to preempt or to be explained.
	binds bool
	// self is the pod's own hold. below has those of runners with a lower priority, whose jobs do not keep it out.
	self  *ledger.Hold
	below []*ledger.Hold
}

// KeepsRoom reports whether a Predicate can turn down a pod that has no claim and asks for nothing of berth.
func (e *Engine) KeepsRoom() bool {
	e.lock()
	defer e.unlock()
	return e.keepsRoom()
}

func (e *Engine) keepsRoom() bool { return e.nodes.Keeping() > 0 || len(e.known.PendingRunners) > 0 }

// computeOf is nil, and costs nothing, unless some runner asks for room.
func (e *Engine) computeOf(pod *object.Pod) *computeNeed {
	if pod.JobRequests == "" && !e.keepsRoom() || !e.fresh() {
		return nil
	}
	job, _ := pod.Job() // A bad value keeps no room.
	n := &computeNeed{own: pod.Requests, job: job, priority: pod.Priority, self: e.ledger.HoldOn(ledger.ComputeKey(pod.Key))}
	runner := object.Key{Namespace: pod.Namespace, Name: pod.Runner}
	if placed := e.known.Placed[runner]; placed.Keeps() && job == (object.Resources{}) {
		n.home, n.follows = e.nodes.Named(placed.Node), e.prefer(pod).Outcome == Followed
		n.left = n.home.KeepOf(runner).Left
	}
	if n.own.Plus(job) == (object.Resources{}) && !n.follows {
		return nil
	}
	for h := range e.ledger.Holds() {
		switch c := h.Compute; {
		case c == nil || h == n.self:
		case c.Runner == runner && n.home != nil:
			n.left = n.left.Beyond(c.Kept)
		case c.Priority < n.priority && c.Job != object.Resources{}:
			n.below = append(n.below, h)
		}
	}
	return n
}

func (n *computeNeed) isRunner() bool { return n.job != object.Resources{} }

// heldOn is what other pods hold on a node against this one.
func (n *computeNeed) heldOn(l *ledger.Ledger, id int) ledger.Held {
	held := l.ComputeOn(id)
	if n.self != nil && n.self.Compute != nil && n.self.Nodes.Has(id) {
		held.Own, held.Job = held.Own.Minus(n.self.Compute.Own), held.Job.Minus(n.self.Compute.Job)
	}
	for _, h := range n.below {
		if h.Nodes.Has(id) {
			held.Job = held.Job.Minus(h.Compute.Job)
		}
	}
	return held
}

// fit judges a runner on every node, and any other pod only on what runners keep: the rest is kube-scheduler's to judge.
func (n *computeNeed) fit(node *state.Node, held ledger.Held) placement.Reason {
	wants, kept := n.own.Plus(n.job), node.KeptFrom(n.priority)
	others := kept
	if node == n.home {
		wants, others = wants.Beyond(n.left), kept.Beyond(n.left)
	} else if n.binds {
		// What jobs have taken is guarded too: kube-scheduler may not have seen one that came with nodeName.
		others = node.AskedFrom(n.priority)
	}
	free := node.Object.Allocatable.Minus(node.Bound).Minus(kept)
	lacks := func(free, guarded object.Resources) bool {
		return wants.MilliCPU > max(0, free.MilliCPU) && (guarded.MilliCPU > 0 || n.isRunner()) ||
			wants.Memory > max(0, free.Memory) && (guarded.Memory > 0 || n.isRunner())
	}
	switch {
	case !lacks(free.Minus(held.Own).Minus(held.Job), others.Plus(held.Job)):
		return placement.Fits
	case !lacks(free, others):
		return placement.ComputePromised
	case n.isRunner():
		return placement.NoRoomForJob
	}
	return placement.KeptForJob
}

func (n *computeNeed) rejection(reason placement.Reason) Rejection {
	switch {
	case reason == placement.AwayFromRunner:
		return reject(reason, "", "it goes there")
	case n.isRunner():
		return reject(reason, "", "the runner needs "+n.own.String()+" and its job "+n.job.String())
	}
	return reject(reason, "", "the pod needs "+n.own.String())
}

// holdCompute holds a pod's CPU and memory on the nodes that passed, until it is seen to be bound.
func (e *Engine) holdCompute(pod *object.Pod, n *computeNeed, passed state.NodeSet, goesHome bool) {
	c := &ledger.Compute{Held: ledger.Held{Own: n.own, Job: n.job}, Priority: n.priority}
	if goesHome {
		c.Own, c.Runner = n.own.Beyond(n.left), object.Key{Namespace: pod.Namespace, Name: pod.Runner}
		c.Kept = n.own.Minus(c.Own)
	}
	for _, volume := range pod.Volumes {
		c.Claims = append(c.Claims, pod.ClaimOf(volume))
	}
	e.ledger.Hold(pod.Key, ledger.Hold{Claim: ledger.ComputeKey(pod.Key), Nodes: passed, Compute: c})
}

// A Keep is the room that one runner keeps for its job.
type Keep struct {
	Runner   object.Key
	Node     string
	Priority int32
	// Job is what the runner has asked for, and Left the part of it that its job and step pods do not use.
	Job, Left object.Resources
	// Taken is how much of all the room that is kept on the node other pods have taken.
	Taken object.Resources
}

// Keeps lists them in no order.
func (e *Engine) Keeps() []Keep {
	e.lock()
	defer e.unlock()
	keeps := make([]Keep, 0, e.nodes.Keeping())
	for n := range e.nodes.All() {
		var taken object.Resources
		if n.Object != nil && len(n.Keeps) > 0 {
			taken = n.KeptFrom(math.MinInt32).Beyond(n.Object.Allocatable.Beyond(n.Bound))
		}
		for _, keep := range n.Keeps {
			keeps = append(keeps, Keep{keep.Runner, n.Name, keep.Priority, keep.Job, keep.Left, taken})
		}
	}
	return keeps
}
