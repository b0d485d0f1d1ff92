package engine

import (
	"iter"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/placement"
)

type filtered struct {
	Decision
	passing int
	// passed has the passing nodes if they are the snapshot's.
	passed state.NodeSet
	// contested has the nodes that failed on holds alone.
	contested state.NodeSet
	// goesHome is set if only the node on which the pod's runner keeps room for it has passed.
	goesHome bool
	// refused is, of the nodes that fail only for having refused a claim, the one that did so longest ago.
	refused *refusedNode
}

type refusedNode struct {
	index, id int
	at        time.Time
}

// retryRefused passes a node that has refused a claim if no other passes. The pod thus tries all such nodes in turn.
func (f *filtered) retryRefused() {
	if f.passing > 0 || f.refused == nil {
		return
	}
	f.admit(f.refused.index, f.refused.id)
}

// admit passes a node that was rejected.
func (f *filtered) admit(index, id int) {
	f.Rejections[f.verdicts[index]-1].Nodes--
	f.verdicts[index] = 0
	f.passing++
	if id != state.Unknown {
		f.passed.Add(id)
	}
}

// withdraw rejects a node that had passed.
func (f *filtered) withdraw(index, id int, rejection Rejection) {
	i := slices.IndexFunc(f.Rejections, func(r Rejection) bool { return r.Message == rejection.Message })
	if i < 0 {
		i, f.Rejections = len(f.Rejections), append(f.Rejections, rejection)
	}
	f.verdicts[index] = uint16(i + 1)
	f.Rejections[i].Nodes++
	f.passed.Remove(id)
	f.passing--
}

// filter checks each node of an offer.
func filter(v *whatif.View, d *whatif.Demand, o offer, holds whatif.Holds) filtered {
	if d.Empty() {
		return filtered{passing: len(o.Nodes)}
	}
	if d.Obstacle.Reason != placement.Fits {
		return filtered{Decision: rejectAll(len(o.Nodes), rejectionOf(d.Obstacle, d))}
	}
	result := filtered{Decision: Decision{verdicts: make([]uint16, len(o.Nodes))}, passed: make(state.NodeSet, 0, v.Nodes.Count()/64+1)}
	result.goesHome = holds == whatif.WithHolds && canGoHome(v, d, o)
	var faults []whatif.Fault // in the order of result.Rejections
	for i := range o.Nodes {
		node := o.node(i)
		fault := whatif.Fault{Reason: placement.AwayFromRunner}
		if !result.goesHome || node.ID == d.Kept.Home.ID {
			fault = v.Check(d, node, holds)
		}
		switch fault.Reason {
		case placement.Fits:
			result.passing++
			if node.ID != state.Unknown {
				result.passed.Add(node.ID)
			}
			continue
		case placement.Refused:
			if at := v.RefusedAt(d, node); result.refused == nil || at.Before(result.refused.at) {
				result.refused = &refusedNode{i, node.ID, at}
			}
		case placement.Promised, placement.ComputePromised:
			if v.Check(d, node, whatif.WithoutHolds).Reason == placement.Fits {
				result.contested.Add(node.ID)
			}
		default:
		}
		index := slices.Index(faults, fault)
		if index < 0 {
			index, faults = len(faults), append(faults, fault)
			result.Rejections = append(result.Rejections, rejectionOf(fault, d))
		}
		result.verdicts[i] = uint16(index + 1)
		result.Rejections[index].Nodes++
	}
	return result
}

// fitting is those among some nodes of the snapshot that have room for the demand, even if they have refused a claim.
func fitting(v *whatif.View, d *whatif.Demand, ids iter.Seq[int]) (fitting state.NodeSet) {
	if d.Empty() {
		return nil
	}
	for id := range ids {
		if reason := v.Check(d, &whatif.Node{ID: id}, whatif.WithHolds).Reason; reason == placement.Fits || reason == placement.Refused {
			fitting.Add(id)
		}
	}
	return fitting
}

// canGoHome reports whether a job can take the room that is kept for it: its runner's node is on offer, and passes.
func canGoHome(v *whatif.View, d *whatif.Demand, o offer) bool {
	if d.Kept == nil || !d.Kept.Follows {
		return false
	}
	i := slices.Index(o.ids, d.Kept.Home.ID)
	return i >= 0 && v.Check(d, o.node(i), whatif.WithHolds).Reason == placement.Fits
}
