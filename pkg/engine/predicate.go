package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// predicate checks and holds in one step, or changes nothing and returns how long to wait before trying again.
func (e *Engine) predicate(req Request, waited time.Duration) (Decision, time.Duration) {
	// A pod without a UID is a dry run. Any other can hold only as the snapshot
	// shows it, so a made-up request promises nothing and cancels nothing.
	mayHold := e.config.Mode == Live && !e.config.DryRun && e.fresh() && req.Pod.UID != ""
	pod, pending := req.Pod, e.known.Pending[req.Pod.Key]
	holds := mayHold && pending != nil && pending.UID == pod.UID
	if holds {
		pod = pending
	}
	d := e.filterDemandOf(pod, req.Whole)
	if d.empty() {
		return Decision{}, 0
	}
	if d.compute != nil {
		d.compute.binds = true
	}
	// A pod that only states its demand in annotations has nothing to hold it by.
	hasClaims := len(d.needs) > 0 && len(pod.Volumes) > 0
	if holds = holds && (len(pod.Volumes) > 0 || d.compute != nil); mayHold && !holds && d.obstacle.Reason == placement.Fits && (hasClaims || d.compute != nil) {
		// Any other pod is rather judged without a hold than kept waiting for the sake of runners.
		if d.late = lateFor(pod); hasClaims || d.compute.isRunner() {
			d.notReady("pod %s is not known yet", pod.String())
		}
	}
	if wait := e.awaitObject(d.late, waited); wait > 0 {
		return Decision{}, wait
	}

	yielded := holds && e.holdAhead(pod)
	result := e.filter(req, d, true)
	if holds {
		if !result.goesHome {
			e.keepSeats(pod, d, req.Nodes, &result)
		}
		// A recording has only a request's last attempt, so one that has changed the ledger must be the last.
		if wait := e.awaitHolds(pod, d, &result, waited); wait > 0 && !yielded {
			return Decision{}, wait
		}
	}
	if result.resort(); holds {
		e.ledger.Withdraw(pod)
		e.hold(pod, d, result.passed, false)
		if d.compute != nil {
			e.holdCompute(pod, d.compute, result.passed, result.goesHome)
		}
	}
	if result.passing == 0 {
		e.turnAway(pod, &result.Decision)
		e.lacksCompute = e.lacksCompute || d.compute != nil && pod.UID != ""
	}
	if d.compute != nil && d.compute.follows {
		result.Preference = e.preferenceAt(pod, req.Nodes, &result.Decision)
	}
	if holds {
		e.queue(pod, req.Nodes, &result)
		if result.passing == 0 && e.searchOn(pod, d, req.Nodes) && result.Error == "" {
			result.Error = "a node that kube-scheduler has not sampled has room"
		}
	}
	return result.Decision, 0
}

// turnAway sets Error if the cause may soon pass.
func (e *Engine) turnAway(pod *object.Pod, decision *Decision) {
	for _, reason := range []placement.Reason{placement.NotReady, placement.ComputePromised, placement.Promised} {
		if i := slices.IndexFunc(decision.Rejections, func(r Rejection) bool { return r.Reason == reason }); i >= 0 {
			decision.Error = decision.Rejections[i].Message
		}
	}
	e.noticeLedger() // What has happened so far is no news to this pod.
	e.turnedAway = e.turnedAway || decision.Error != "" && pod.UID != ""
}

// hold holds each of a pod's claims on the nodes that passed.
func (e *Engine) hold(pod *object.Pod, d *demand, passed state.NodeSet, ahead bool) {
	for _, need := range d.needs {
		for _, claim := range need.claims {
			h := ledger.Hold{Claim: claim.Key, Pool: need.pool, Bytes: claim.bytes, Nodes: passed, Ahead: ahead}
			if need.varies {
				h.Nodes = slices.Clone(passed)
				h.Nodes.Remove(e.nodes.IDOf(claim.SelectedNode)) // There the claim is charged already.
			}
			for id, volume := range claim.existing {
				if passed.Has(id) && !volume.held {
					h.Nodes.Remove(id)
					h.Volumes = append(h.Volumes, volume.name)
				}
			}
			e.ledger.Hold(pod.Key, h)
		}
	}
	e.ledger.Reconcile()
}

// queue keeps the place of a pod that promises keep out, also while those then turn into volumes.
func (e *Engine) queue(pod *object.Pod, offer []Candidate, result *filtered) {
	waited := e.ledger.StopWaiting(pod.Key)
	if result.passing > 0 || !waited && !slices.ContainsFunc(result.Rejections, func(r Rejection) bool { return r.Reason == placement.Promised }) {
		return
	}
	waiter := ledger.Waiter{Pod: pod.Key, Priority: pod.Priority}
	for _, id := range e.lookUp(offer) {
		if id != state.Unknown {
			waiter.Nodes.Add(id)
		}
	}
	e.ledger.Wait(waiter)
}

// holdAhead holds room for the waiting pods of a higher priority that now fit, and reports whether there were any.
func (e *Engine) holdAhead(asking *object.Pod) (held bool) {
	for _, waiter := range e.ledger.WaitersAbove(int64(asking.Priority)) {
		pod := e.known.Pending[waiter.Pod]
		if pod == nil {
			continue
		}
		d := e.demandOf(pod, false)
		if fitting := e.fitting(d, waiter.Nodes.All()); !fitting.Empty() {
			e.ledger.StopWaiting(pod.Key)
			e.hold(pod, d, fitting, true)
			e.notice(roomHeldAhead)
			held = true
		}
	}
	return held
}
