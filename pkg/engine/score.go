package engine

import (
	"math"
	"slices"

	"github.com/berth/berth/pkg/placement"
)

// score gives each node the lowest score among the pod's classes that it has.
func (e *Engine) score(req Request) []uint8 {
	v := e.view()
	d := e.demandOf(v.DiskDemand, req.Pod, req.Whole)
	if d.Empty() {
		return nil
	}
	if d.Obstacle.Reason != placement.Fits {
		return make([]uint8, len(req.Nodes))
	}
	const unscored = math.MaxUint8
	scores := slices.Repeat([]uint8{unscored}, len(req.Nodes))
	o := e.lookUp(req)
	for _, need := range d.Needs {
		scale := need.Scale
		if scale.Scoring == placement.Spread || scale.Scoring == placement.Binpack {
			scale.Least = math.MaxUint64
			for i := range req.Nodes {
				if room := v.Room(d, need, o.node(i)); room.State == placement.Known {
					scale.Least, scale.Most = min(scale.Least, room.Bytes), max(scale.Most, room.Bytes)
				}
			}
		}
		for i := range req.Nodes {
			switch room := v.Room(d, need, o.node(i)); room.State {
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
