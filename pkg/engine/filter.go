package engine

import (
	"iter"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// preempt passes the nodes on which evicting pods can help. It leaves holds out: most
// prove idle on any one node, and a pod turned down here is not retried when they end. The
// victims' CPU and memory do not count either, as kube-scheduler evicts nobody for kept room or for a job.
func (e *Engine) preempt(req Request) Decision {
	if e.config.Mode == NoSnapshot {
		return Decision{} // The request has no figures, so leave the choice to kube-scheduler.
	}
	return e.filter(req, e.filterDemandOf(req.Pod, false), false).Decision
}

type filtered struct {
	Decision
	passing int
	// passed has the passing nodes if they are the snapshot's.
	passed state.NodeSet
	// contested has the nodes that failed on holds alone.
	contested state.NodeSet
	// goesHome is set if only the node on which the pod's runner keeps room for it has passed.
	goesHome bool
	// lastResort is, of the nodes that fail only for having refused a claim, the one that did so longest ago.
	lastResort *lastResort
}

type lastResort struct {
	index, id int
	refused   time.Time
}

// resort passes a node that has refused a claim if no other passes. The pod thus tries all such nodes in turn.
func (f *filtered) resort() {
	if f.passing > 0 || f.lastResort == nil {
		return
	}
	verdict := &f.verdicts[f.lastResort.index]
	f.Rejections[*verdict-1].Nodes--
	if *verdict, f.passing = 0, 1; f.lastResort.id != state.Unknown {
		f.passed.Add(f.lastResort.id)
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

// A fault is why a node fails. Its need is nil if the node itself is unknown, or the cause is not disk.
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
	j := judge{Engine: e, id: state.Unknown, whole: req.Whole, fresh: ids != nil}
	result.goesHome = countHolds && j.goesHome(req, d, ids)
	for i := range req.Nodes {
		if j.candidate = &req.Nodes[i]; j.fresh {
			j.id = ids[i]
		}
		f := j.fault(d, countHolds)
		if result.goesHome && j.id != d.compute.home.ID {
			f = fault{reason: placement.AwayFromRunner}
		}
		if f.reason == placement.Fits && len(d.refused) > 0 && countHolds && !result.goesHome {
			if at, refused := d.refused[string(j.candidate.Name)]; refused {
				if f = (fault{placement.Refused, d.needs[0]}); result.lastResort == nil || at.Before(result.lastResort.refused) {
					result.lastResort = &lastResort{i, j.id, at}
				}
			}
		}
		if f.reason == placement.Fits {
			result.passing++
			if j.id != state.Unknown {
				result.passed.Add(j.id)
			}
			continue
		}
		if f.reason.Temporary() && f.reason != placement.NotReady && j.fault(d, false).reason == placement.Fits {
			result.contested.Add(j.id)
		}
		index := slices.Index(faults, f)
		if index < 0 {
			index, faults = len(faults), append(faults, f)
			result.Rejections = append(result.Rejections, f.rejection(d))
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
	j := judge{Engine: e, candidate: &Candidate{}, fresh: true}
	for id := range ids {
		j.id, j.candidate.Name = id, append(j.candidate.Name[:0], e.nodes.At(id).Name...)
		if j.fault(d, true).reason == placement.Fits {
			fitting.Add(id)
		}
	}
	return fitting
}

// goesHome reports whether a job can take the room that is kept for it: its runner's node is on offer, and passes.
func (j *judge) goesHome(req Request, d *demand, ids []int) bool {
	if d.compute == nil || !d.compute.follows {
		return false
	}
	i := slices.Index(ids, d.compute.home.ID)
	if i < 0 {
		return false
	}
	j.candidate, j.id = &req.Nodes[i], ids[i]
	_, refused := d.refused[d.compute.home.Name]
	return !refused && j.fault(d, true).reason == placement.Fits
}

func (f fault) rejection(d *demand) Rejection {
	if f.need == nil && f.reason != placement.NotReady {
		return d.compute.rejection(f.reason)
	}
	if f.need == nil {
		return reject(f.reason, "", "the node is not known yet")
	}
	class := f.need.name
	switch f.reason {
	case placement.NotReady:
		return reject(f.reason, class, class+" is not known yet on the node")
	case placement.OutOfSpace, placement.Promised:
		return reject(f.reason, class, class+" needs "+placement.FormatSize(f.need.bytes))
	case placement.OverMaximum:
		size, _ := f.need.largest()
		return reject(f.reason, class, class+" needs a volume of "+placement.FormatSize(size))
	default:
		return reject(f.reason, class, class)
	}
}
