package engine

import (
	"cmp"
	"slices"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// An Explanation is a pod's predicate and prioritize over all nodes, with the working shown.
type Explanation struct {
	Needs []Need
	// Nodes is in the order of the names.
	Nodes      []NodeVerdict
	Preference Preference
	// LastResort is zero unless the nodes that pass do so only as one.
	LastResort LastResort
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
	return e.ExplainAmong(pod, func(string) bool { return true })
}

// ExplainAmong is Explain for a kube-scheduler that offers only some nodes. Each of the others is judged by itself.
func (e *Engine) ExplainAmong(pod *object.Pod, offered func(node string) bool) Explanation {
	x, d, v := e.judgeAll(pod, offered)
	slices.SortFunc(x.Nodes, func(a, b NodeVerdict) int { return cmp.Compare(a.Node, b.Node) })
	// The pod's own holds never count against it.
	v.Holds = slices.DeleteFunc(v.Holds, func(h ledger.Hold) bool {
		return slices.ContainsFunc(pod.Volumes, func(volume object.PodVolume) bool { return pod.ClaimOf(volume) == h.Claim })
	})
	v.sortHolds()
	for _, need := range d.Needs {
		n := Need{Class: need.Class, Bytes: need.Bytes}
		for _, w := range need.Claims {
			n.Claims = append(n.Claims, WantedClaim{w.Key, w.StorageClass, w.Bytes, w.Ephemeral, w.SourceNode})
		}
		x.Needs = append(x.Needs, n)

		rows := map[string]ledger.Row{}
		for _, row := range v.Rows {
			if row.Pool == need.Pool {
				rows[row.Node] = row
			}
		}
		for i := range x.Nodes {
			verdict := &x.Nodes[i]
			room := Room{Node: verdict.Node}
			if row, has := rows[verdict.Node]; has {
				room = v.roomOf(row)
			}
			room.Class = need.Class
			verdict.Rooms = append(verdict.Rooms, room)
		}
	}
	return x
}

// judgeAll is the part of Explain that needs the lock: what a predicate and a prioritize would do.
func (e *Engine) judgeAll(pod *object.Pod, offered func(node string) bool) (Explanation, *whatif.Demand, report) {
	e.lock()
	defer e.unlock()
	v, x := e.view(), Explanation{Preference: e.prefer(pod), Nodes: make([]NodeVerdict, 0, e.nodes.Count())}
	d := e.demandOf(v.Demand, pod, false)
	if d.Kept != nil {
		d.Kept.Binds = true
	}
	asked, verdicts := Request{Pod: pod}, map[string]*NodeVerdict{}
	for id := range e.nodes.IDs() {
		verdict := NodeVerdict{Node: e.nodes.At(id).Name}
		for _, need := range d.Needs {
			verdict.Demands = append(verdict.Demands, v.BytesOn(d, need, id))
		}
		if offered(verdict.Node) {
			asked.Nodes = append(asked.Nodes, Candidate{Name: []byte(verdict.Node)})
		} else if fault := v.Check(d, &whatif.Node{ID: id}, whatif.WithHolds); fault.Reason != placement.Fits {
			verdict.Rejection = new(rejectionOf(fault, d))
		}
		x.Nodes = append(x.Nodes, verdict)
		verdicts[verdict.Node] = &x.Nodes[len(x.Nodes)-1]
	}
	o := e.lookUp(asked)
	result := filter(v, d, o, whatif.WithHolds)
	if e.reserveNewNodes(v, d, o, &result).IsZero() {
		result = lastResort(v, d, o, whatif.WithHolds, result)
	}
	x.LastResort = result.LastResort
	passing := Request{Pod: pod}
	for i, candidate := range asked.Nodes {
		verdicts[string(candidate.Name)].Rejection = result.RejectionOf(i)
		if result.RejectionOf(i) == nil {
			passing.Nodes = append(passing.Nodes, candidate)
		}
	}
	for i, score := range e.score(passing) {
		verdicts[string(passing.Nodes[i].Name)].Score = score
	}
	return x, d, e.reportLocked()
}
