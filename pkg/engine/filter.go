package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// arrivalTime is how long a request waits for the feed to show a pod or what it names.
const arrivalTime = 100 * time.Millisecond

// predicate checks and holds in one step, or returns how long to wait before trying again.
func (e *Engine) predicate(req Request, waited time.Duration) (Decision, time.Duration) {
	// A pod without a UID is a dry run. Any other can hold only as the snapshot
	// shows it, so a made-up request promises nothing and cancels nothing.
	mayHold := e.config.Mode == Live && !e.config.DryRun && e.fresh() && req.Pod.UID != "" && len(req.Pod.Volumes) > 0
	pod, pending := req.Pod, e.known.Pending[req.Pod.Key]
	genuine := mayHold && pending != nil && pending.UID == pod.UID
	if genuine {
		pod = pending
	}
	d := e.demandOf(pod, req.Whole)
	if d.empty() {
		return Decision{}, 0
	}
	if mayHold && !genuine && d.obstacle.Reason == placement.Fits {
		d.notReady("pod %s is not known yet", pod.String())
	}
	if d.doubtful && e.config.Mode == Live && e.fresh() && waited < arrivalTime {
		return Decision{}, arrivalTime - waited
	}

	result := e.filter(req, d, true)
	if genuine {
		var wait time.Duration
		for _, need := range d.needs {
			// Binpack scores on where the bytes really go, so it waits even where they all fit.
			if result.contested || need.scale.Scoring == placement.Binpack && len(result.passed) > 0 {
				wait = max(wait, e.settling(need))
			}
		}
		if wait > 0 && waited < settleTime {
			return Decision{}, min(wait, settleTime-waited)
		}
		e.withdraw(pod)
		e.holdDemand(pod, d, result.passed)
		// Old holds belong to pods that were turned down after berth. A retry shortens them.
		e.wake = e.wake || result.contested && wait == 0
	}
	if result.passing == 0 {
		for _, reason := range []placement.Reason{placement.NotReady, placement.Promised} {
			if i := slices.IndexFunc(result.Rejections, func(r Rejection) bool { return r.Reason == reason }); i >= 0 {
				result.Error = result.Rejections[i].Message
			}
		}
		e.turnedAway = e.turnedAway || result.Error != "" && req.Pod.UID != ""
		if genuine {
			e.searchOn(pod, d, req.Nodes)
		}
	}
	return result.Decision, 0
}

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
	// contested is set if some node failed on holds alone.
	contested bool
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
		if f.reason == placement.Promised && !result.contested {
			result.contested = j.fault(d, false).reason == placement.Fits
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
	a := need.column.at(j.id)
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
	promised := a.reserved
	if countHolds {
		promised = placement.Add(promised, need.heldByOthers(j.id, a))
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
