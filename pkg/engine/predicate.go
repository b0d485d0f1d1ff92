package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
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
	v := e.view()
	d := e.demandOf(v.Demand, pod, req.Whole)
	if d.Empty() {
		return Decision{}, 0
	}
	if d.Kept != nil {
		d.Kept.Binds = true
	}
	// A pod that only states its demand in annotations has nothing to hold it by.
	hasClaims := len(d.Needs) > 0 && len(pod.Volumes) > 0
	holds = holds && (len(pod.Volumes) > 0 || d.Kept != nil)
	if mayHold && !holds && d.Obstacle.Reason == placement.Fits && (hasClaims || d.Kept != nil) {
		d.Unseen = true
		// Any other pod is rather judged without a hold than kept waiting for the sake of runners.
		if hasClaims || d.Job != nil {
			d.NotReady("pod " + pod.String() + " is not known yet")
		}
	}
	if wait := e.awaitObject(lateOf(d), waited); wait > 0 {
		return Decision{}, wait
	}

	yielded := holds && e.holdAhead(v, pod)
	o := e.lookUp(req)
	result := filter(v, d, o, whatif.WithHolds)
	var reservedUntil time.Time
	if holds {
		reservedUntil = e.reserveNewNodes(v, d, o, &result)
		e.reservedUntil = ledger.Earliest(e.reservedUntil, reservedUntil)
		// A recording has only a request's last attempt, so one that has changed the ledger must be the last.
		if wait := e.awaitHolds(d, &result, waited); wait > 0 && !yielded {
			return Decision{}, wait
		}
	}
	// A node that kube-scheduler has yet to offer comes before a last resort.
	searches := holds && result.passing == 0 && result.refused == nil && e.searchOn(v, d, o)
	if !searches && reservedUntil.IsZero() {
		result = lastResort(v, d, o, whatif.WithHolds, result)
	}
	if result.LastResort != (LastResort{}) && pod.UID != "" {
		e.resorts[result.LastResort] = e.now
	}
	if holds {
		e.ledger.Withdraw(pod)
		e.hold(v, d, result.passed, false)
		if d.Kept != nil {
			e.ledger.Hold(pod.Key, whatif.ComputeHoldFor(d, result.passed, result.goesHome))
		}
	}
	if result.passing == 0 {
		e.turnAway(pod, &result.Decision)
		e.lacksCompute = e.lacksCompute || d.Kept != nil && pod.UID != ""
	} else if holds {
		e.turnedDown[pod.Key] = false
	}
	if d.Kept != nil && d.Kept.Follows {
		result.Preference = e.preferenceAt(pod, req.Nodes, &result.Decision)
	}
	if holds {
		e.queue(pod, o, &result)
		if searches && result.Error == "" {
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
	if e.known.Pending[pod.Key] != nil && pod.UID != "" {
		e.turnedDown[pod.Key] = true
	}
	e.turnedAway = e.turnedAway || decision.Error != "" && pod.UID != ""
}

// hold holds each of a pod's claims on the nodes that passed.
func (e *Engine) hold(v *whatif.View, d *whatif.Demand, passed state.NodeSet, ahead bool) {
	for _, need := range d.Needs {
		for _, claim := range need.Claims {
			h := v.HoldFor(d, need, claim, passed)
			h.Ahead = ahead
			e.ledger.Hold(d.Pod.Key, h)
		}
	}
	e.ledger.Reconcile()
}

// queue keeps the place of a pod that promises keep out, also while those then turn into volumes.
func (e *Engine) queue(pod *object.Pod, o offer, result *filtered) {
	waited := e.ledger.StopWaiting(pod.Key)
	if result.passing > 0 || !waited && !slices.ContainsFunc(result.Rejections, func(r Rejection) bool { return r.Reason == placement.Promised }) {
		return
	}
	waiter := ledger.Waiter{Pod: pod.Key, Priority: pod.Priority}
	for _, id := range o.ids {
		if id != state.Unknown {
			waiter.Nodes.Add(id)
		}
	}
	e.ledger.Wait(waiter)
}

// holdAhead holds room for the waiting pods of a higher priority that now fit, and reports whether there were any.
func (e *Engine) holdAhead(v *whatif.View, asking *object.Pod) (held bool) {
	for _, waiter := range e.ledger.WaitersAbove(int64(asking.Priority)) {
		pod := e.known.Pending[waiter.Pod]
		if pod == nil {
			continue
		}
		d := v.DiskDemand(pod)
		if nodes := fitting(v, d, waiter.Nodes.All()); !nodes.Empty() {
			e.ledger.StopWaiting(pod.Key)
			e.hold(v, d, nodes, true)
			e.notice(roomHeldAhead)
			held = true
		}
	}
	return held
}
