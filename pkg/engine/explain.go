package engine

import (
	"cmp"
	"slices"

	"github.com/berth/berth/pkg/internal/ledger"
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
	x, d, v := e.judgeAll(pod)
	slices.SortFunc(x.Nodes, func(a, b NodeVerdict) int { return cmp.Compare(a.Node, b.Node) })
	// The pod's own holds never count against it.
	v.Holds = slices.DeleteFunc(v.Holds, func(h ledger.Hold) bool {
		return slices.ContainsFunc(pod.Volumes, func(volume object.PodVolume) bool { return pod.ClaimOf(volume) == h.Claim })
	})
	v.sortHolds()
	for _, need := range d.needs {
		n := Need{Class: need.name, Bytes: need.bytes}
		for _, w := range need.claims {
			n.Claims = append(n.Claims, WantedClaim{w.Key, w.storageClass, w.bytes, w.ephemeral, w.source})
		}
		x.Needs = append(x.Needs, n)

		rows := map[string]ledger.Row{}
		for _, row := range v.Rows {
			if row.Pool == need.pool {
				rows[row.Node] = row
			}
		}
		for i := range x.Nodes {
			verdict := &x.Nodes[i]
			room := Room{Node: verdict.Node}
			if row, has := rows[verdict.Node]; has {
				room = v.roomOf(row)
			}
			room.Class = need.name
			verdict.Rooms = append(verdict.Rooms, room)
		}
	}
	return x
}

// judgeAll is the part of Explain that needs the lock: what a predicate and a prioritize over all nodes would do.
func (e *Engine) judgeAll(pod *object.Pod) (Explanation, *demand, view) {
	e.lock()
	defer e.unlock()
	count := e.nodes.Count()
	x, d := Explanation{Preference: e.prefer(pod), Nodes: make([]NodeVerdict, 0, count)}, e.filterDemandOf(pod, false)
	if d.compute != nil {
		d.compute.follows = false // Whether the runner's node is on offer is not known here.
	}
	all, passing := Request{Pod: pod, Nodes: make([]Candidate, 0, count)}, Request{Pod: pod, Nodes: make([]Candidate, 0, count)}
	for id := range e.nodes.IDs() {
		name := e.nodes.At(id).Name
		candidate, verdict := Candidate{Name: []byte(name)}, NodeVerdict{Node: name}
		for _, need := range d.needs {
			verdict.Demands = append(verdict.Demands, need.on(candidate.Name, id, true))
		}
		all.Nodes, x.Nodes = append(all.Nodes, candidate), append(x.Nodes, verdict)
	}
	result := e.filter(all, d, true)
	result.resort()
	for i, candidate := range all.Nodes {
		if x.Nodes[i].Rejection = result.RejectionOf(i); x.Nodes[i].Rejection == nil {
			passing.Nodes = append(passing.Nodes, candidate)
		}
	}
	scores := e.score(passing)
	for i := range x.Nodes {
		if x.Nodes[i].Rejection == nil && len(scores) > 0 {
			x.Nodes[i].Score, scores = scores[0], scores[1:]
		}
	}
	return x, d, e.viewLocked()
}
