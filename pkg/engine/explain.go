package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/pkg/object"
)

// An Explanation is a pod's predicate and prioritize over all nodes, with the working shown.
type Explanation struct {
	Needs []Need
	// Nodes is in the order of the names.
	Nodes      []NodeVerdict
	Preference Preference
}

// A Need is a pod's demand on one class.
type Need struct {
	Class string
	Bytes uint64
	// Claims is empty if the demand comes from the pod's annotations.
	Claims []WantedClaim
}

// A WantedClaim is a claim whose volume is still to be made.
type WantedClaim struct {
	Claim        object.Key
	StorageClass string
	Bytes        uint64
	Ephemeral    bool
	// Source is the node that a clone or restore is tied to.
	Source string
}

// A NodeVerdict is what berth answers for one node.
type NodeVerdict struct {
	Node string
	// Rejection is nil, and Score set, if the node passes.
	Rejection *Rejection
	Score     uint8
	// Rooms and Demands follow the order of the Needs.
	Rooms   []Room
	Demands []uint64
}

// Explain promises nothing.
func (e *Engine) Explain(pod *object.Pod) Explanation {
	e.lock()
	defer e.unlock()
	x := Explanation{Preference: e.prefer(pod)}
	d := e.demandOf(pod, false)
	for _, need := range d.needs {
		n := Need{Class: need.pool.Name, Bytes: need.bytes}
		for _, w := range need.claims {
			n.Claims = append(n.Claims, WantedClaim{w.key, w.storageClass, w.bytes, w.ephemeral, w.source})
		}
		x.Needs = append(x.Needs, n)
	}

	byName := func(a, b object.Key) int { return cmp.Compare(a.Name, b.Name) }
	all, passing := Request{Pod: pod}, Request{Pod: pod}
	for _, key := range slices.SortedFunc(maps.Keys(e.known.Nodes), byName) {
		all.Nodes = append(all.Nodes, Candidate{Name: []byte(key.Name)})
	}
	result := e.filter(all, d, true)
	for i, candidate := range all.Nodes {
		verdict := NodeVerdict{Node: string(candidate.Name), Rejection: result.RejectionOf(i)}
		for _, need := range d.needs {
			verdict.Rooms = append(verdict.Rooms, e.roomOf(e.nodes.Named(verdict.Node), need.pool, need.own))
			verdict.Demands = append(verdict.Demands, need.on(candidate.Name))
		}
		if verdict.Rejection == nil {
			passing.Nodes = append(passing.Nodes, candidate)
		}
		x.Nodes = append(x.Nodes, verdict)
	}
	scores := e.score(passing)
	for i := range x.Nodes {
		if x.Nodes[i].Rejection == nil && len(scores) > 0 {
			x.Nodes[i].Score, scores = scores[0], scores[1:]
		}
	}
	return x
}
