package engine

import (
	"math"
	"slices"

	"github.com/berth/berth/pkg/placement"
)

// score gives each node the lowest score among the pod's classes that it has.
func (e *Engine) score(req Request) []uint8 {
	d := e.demandOf(req.Pod, req.Whole)
	if d.empty() {
		return nil
	}
	scores := make([]uint8, len(req.Nodes))
	if d.obstacle.Reason != placement.Fits {
		return scores
	}
	const unscored = math.MaxUint8
	for i := range scores {
		scores[i] = unscored
	}
	ids := e.lookUp(req.Nodes)
	for _, need := range d.needs {
		scale := need.scale
		if scale.Scoring == placement.Spread || scale.Scoring == placement.Binpack {
			scale.Least = math.MaxUint64
			for i := range req.Nodes {
				if room := e.roomFor(d, need, &req, ids, i); room.State == placement.Known {
					scale.Least, scale.Most = min(scale.Least, room.Bytes), max(scale.Most, room.Bytes)
				}
			}
		}
		for i := range req.Nodes {
			switch room := e.roomFor(d, need, &req, ids, i); room.State {
			case placement.Known:
				scores[i] = min(scores[i], scale.Score(room.Bytes))
			case placement.Unreadable:
				scores[i] = 0
			case placement.Missing:
			}
		}
	}
	for i, score := range scores {
		if score == unscored {
			scores[i] = 0
		}
	}
	return scores
}

// roomFor is the i-th node's figure less what is reserved. Holds on several nodes are left out:
// they lower every passing node alike, and all but one of them wrongly.
func (e *Engine) roomFor(d *demand, n *need, req *Request, ids []int, i int) placement.Figure {
	var room placement.Figure
	if ids != nil {
		if a := n.column.At(ids[i]); a != nil {
			room = placement.Figure{Bytes: placement.Sub(a.Figure.Bytes-a.Reserved, n.landingOfOthers(ids[i], a)), State: a.Figure.State}
		}
	}
	if !req.Whole {
		return room
	}
	if n == d.byDefault {
		j := judge{Engine: e, candidate: &req.Nodes[i], fresh: ids != nil}
		if j.fresh {
			j.id = ids[i]
		}
		needs := j.needs(d)
		own := slices.IndexFunc(needs, func(other *need) bool { return other.pool == n.pool })
		if own < 0 {
			return room // It is one with another need, which is scored too.
		}
		n = needs[own]
	}
	return room.Lower(req.Nodes[i].figure(n.annotations))
}
