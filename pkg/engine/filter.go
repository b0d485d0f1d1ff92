package engine

import (
	"iter"
	"slices"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// preempt passes the nodes on which evicting pods can help. It leaves holds out: most
// prove idle on any one node, and a pod turned down here is not retried when they end.
func (e *Engine) preempt(req Request) Decision {
	if e.config.Mode == NoSnapshot {
		return Decision{} // The request has no figures, so leave the choice to kube-scheduler.
	}
	return e.filter(req, e.demandOf(req.Pod, false), false).Decision
}

type filtered struct {
	Decision
	passing int
	// passed has the passing nodes if they are the snapshot's.
	passed state.NodeSet
	// contested has the nodes that failed on holds alone.
	contested state.NodeSet
}

// A fault is why a node fails. Its need is nil if the node itself is unknown.
type fault struct {
	reason placement.Reason
	need   *need
}

func (e *Engine) filter(req Request, d *demand, countHolds bool) filtered {
	if d.empty() {
		return filtered{passing: len(req.Nodes)}
	}
	if d.obstacle.Reason != placement.Fits {
		return filtered{Decision: rejectAll(len(req.Nodes), d.obstacle)}
	}

	result := filtered{Decision: Decision{verdicts: make([]uint16, len(req.Nodes))}}
	var faults []fault // in the order of result.Rejections
	ids := e.lookUp(req.Nodes)
	if ids != nil {
		result.passed = make(state.NodeSet, 0, e.nodes.Count()/64+1)
	}
	j := judge{id: state.Unknown, whole: req.Whole, fresh: ids != nil}
	for i := range req.Nodes {
		if j.candidate = &req.Nodes[i]; j.fresh {
			j.id = ids[i]
		}
		f := j.fault(d, countHolds)
		if f.reason == placement.Fits {
			result.passing++
			if j.fresh {
				result.passed.Add(j.id)
			}
			continue
		}
		if f.reason == placement.Promised && j.fault(d, false).reason == placement.Fits {
			result.contested.Add(j.id)
		}
		index := slices.Index(faults, f)
		if index < 0 {
			index, faults = len(faults), append(faults, f)
			result.Rejections = append(result.Rejections, f.rejection())
		}
		result.verdicts[i] = uint16(index + 1)
		result.Rejections[index].Nodes++
	}
	return result
}

// fitting is those among some nodes of the snapshot that have room for the demand.
func (e *Engine) fitting(d *demand, ids iter.Seq[int]) (fitting state.NodeSet) {
	if d.empty() || d.obstacle.Reason != placement.Fits {
		return nil
	}
	j := judge{candidate: &Candidate{}, fresh: true}
	for id := range ids {
		j.id, j.candidate.Name = id, append(j.candidate.Name[:0], e.nodes.At(id).Name...)
		if j.fault(d, true).reason == placement.Fits {
			fitting.Add(id)
		}
	}
	return fitting
}

func (f fault) rejection() Rejection {
	if f.need == nil {
		return reject(f.reason, "", "the node is not known yet")
	}
	class := f.need.pool.Name
	switch f.reason {
	case placement.NotReady:
		return reject(f.reason, class, class+" is not known yet on the node")
	case placement.OutOfSpace, placement.Promised:
		return reject(f.reason, class, class+" needs "+placement.FormatSize(f.need.bytes))
	case placement.OverMaximum:
		return reject(f.reason, class, class+" needs a volume of "+placement.FormatSize(f.need.largest))
	default:
		return reject(f.reason, class, class)
	}
}

// A judge weighs one node: as the request shows it if whole, as the snapshot does if fresh.
type judge struct {
	candidate    *Candidate
	id           int
	whole, fresh bool
}

// fault prefers a lasting fault to a temporary one, which would have the pod retried in vain.
func (j *judge) fault(d *demand, countHolds bool) fault {
	var first fault
	for _, need := range d.needs {
		switch reason := j.fit(need, countHolds); {
		case reason == placement.Fits:
		case !reason.Temporary():
			return fault{reason, need}
		case j.id == state.Unknown:
			first = fault{reason, nil}
		case first.reason == placement.Fits:
			first = fault{reason, need}
		}
	}
	return first
}

func (j *judge) fit(need *need, countHolds bool) placement.Reason {
	bytes := need.on(j.candidate.Name)
	if need.tied {
		if slices.ContainsFunc(need.claims, func(w wanted) bool { return w.source != "" && w.source != string(j.candidate.Name) }) {
			return placement.AwayFromData
		}
		if bytes == 0 && (j.id != state.Unknown || !j.fresh) {
			return placement.Fits
		}
	}
	a := need.column.At(j.id)
	known := a != nil && a.Figure.State != placement.Missing

	var stated placement.Figure
	if j.whole {
		stated = j.candidate.figure(need.annotations)
		// A Node says nothing of what is published as CSIStorageCapacity.
		if stated.State != placement.Missing || !need.pool.Generic && (!known || a.Annotated) {
			if reason := stated.Fit(bytes, 0); reason != placement.Fits || !j.fresh {
				return reason
			}
		}
	}
	switch {
	case j.id == state.Unknown, !known && stated.State == placement.Known:
		return placement.NotReady
	case !known && need.pool.Generic:
		return placement.NoCapacity
	case !known:
		return placement.NoAnnotation
	}
	promised := a.Reserved
	if countHolds {
		promised = placement.Add(promised, need.heldByOthers(j.id, a))
	} else {
		promised = placement.Add(promised, need.landingOfOthers(j.id, a))
	}
	reason := a.Figure.Fit(bytes, promised)
	if a.Maxima != nil && reason != placement.OutOfSpace && j.overMaximum(need, a.Maxima) {
		return placement.OverMaximum
	}
	return reason
}

func (j *judge) overMaximum(need *need, maxima map[string]uint64) bool {
	return slices.ContainsFunc(need.claims, func(w wanted) bool {
		maximum, bounded := maxima[w.storageClass]
		return bounded && w.selected != string(j.candidate.Name) && w.bytes > maximum
	})
}
