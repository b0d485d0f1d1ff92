package engine

import (
	"time"

	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A cause is a reason to have kube-scheduler retry its pending pods. This is the whole list.
type cause uint8

const (
	// These wake it whenever a storage pod is pending.

	roomGrew         cause = iota // A node has more room, and a pod that was turned down now fits there.
	volumeOffered                 // An existing volume can be taken.
	classesChanged                // A StorageClass or a driver came, went or changed.
	feedRecovered                 // There is a fresh snapshot again.
	holdsAreOld                   // Holds that will not settle keep a pod out. A retry of their pods shortens them.
	roomHeldAhead                 // Room is held for a pod that has yet to ask again.
	reservationEnded              // A new node has aged, on which room for a waiting pod kept another pod out.
	sampleMissed                  // A pod fits on a node that kube-scheduler has not offered.

	// These wake it only if a pod has been turned away for a temporary cause since the last wake.

	holdEnded
	objectArrived // A node, its capacity, a claim or a storage pod came or changed.

	// This wakes it only if a pod has been turned away while runners keep room.

	computeFreed // A pod has ended or shrunk, a node has changed, or room is kept no more.
)

// A waker remembers whether kube-scheduler is to be woken.
type waker struct {
	wake bool
	// turnedAway is set from when a pod is kept out for a temporary cause until the next wake.
	turnedAway bool
	// lacksCompute is set in the same way for a pod whose CPU and memory were judged.
	lacksCompute bool
	// turnedDown is set for the pending pods that no node passed at their last attempt.
	turnedDown map[object.Key]bool
	searches   map[object.Key]search
	// reservedUntil is when the first reservation of a new node ends that has kept a pod out, or zero.
	reservedUntil time.Time
}

func (w *waker) notice(c cause) {
	if c < holdEnded || c < computeFreed && w.turnedAway || c == computeFreed && w.lacksCompute {
		w.wake, w.turnedAway = true, false
	}
}

func (e *Engine) noticeLedger() {
	news := e.ledger.TakeNews()
	if !news.Grew.Empty() && !e.wake && e.letsIn(news.Grew) {
		e.notice(roomGrew)
	}
	if news.Unpinned {
		e.notice(computeFreed)
	}
	if news.HoldEnded {
		e.notice(holdEnded)
	}
}

// mostWakeChecks bounds the time for which letsIn holds the lock. Beyond it, the pods are woken unchecked.
const mostWakeChecks = 100_000

// letsIn reports whether one of the nodes now has the disk for a pod that was turned down.
// A wake has kube-scheduler try every such pod again, which for hundreds of them takes seconds.
func (e *Engine) letsIn(nodes state.NodeSet) bool {
	v, checks := e.view(), 0
	for key, pod := range e.known.Pending {
		turnedDown, asked := e.turnedDown[key]
		if !asked {
			// Another replica may have turned it down. Nothing is remembered of a pod that has only annotations.
			turnedDown = pod.Backlog != nil && pod.Backlog.Verdict != object.Untried || len(pod.Volumes) == 0 && len(pod.Capacity) > 0
		}
		if !turnedDown {
			continue
		}
		if checks += nodes.Count(); checks > mostWakeChecks || mayFit(v, v.DiskDemand(pod), nodes) {
			return true
		}
	}
	return false
}

// mayFit leaves out holds, which may end at any moment.
func mayFit(v *whatif.View, d *whatif.Demand, nodes state.NodeSet) bool {
	fits := func() bool {
		for id := range nodes.All() {
			n := v.Nodes.At(id)
			if n != nil && n.Object != nil && v.Check(d, &whatif.Node{ID: id}, whatif.WithoutHolds).Reason == placement.Fits &&
				len(filters.Compile(d.Pod).Check(n.Object)) == 0 {
				return true
			}
		}
		return false
	}
	if len(d.Needs) == 0 {
		return false
	}
	for range v.Doubts(d) {
		if fits() {
			return true
		}
	}
	return fits()
}

// TakeWake reports whether kube-scheduler should retry its pending pods because
// of something that happened since the last call.
func (e *Engine) TakeWake() bool {
	e.lock()
	defer e.unlock()
	e.noticeLedger()
	if !e.reservedUntil.IsZero() && !e.now.Before(e.reservedUntil) {
		e.reservedUntil = time.Time{}
		e.notice(reservationEnded)
	}
	wake := e.wake
	e.wake = false
	if wake && e.lacksCompute {
		e.lacksCompute = false // The pod sets it again if it still does not fit.
		return true
	}
	if wake {
		for _, pod := range e.known.Pending {
			if len(pod.Volumes) > 0 || len(pod.Capacity) > 0 || e.view().KeepsRoom() {
				return true
			}
		}
	}
	return false
}
