package engine

import (
	"time"

	"github.com/berth/berth/pkg/object"
)

// A cause is a reason to have kube-scheduler retry its pending pods. This is the whole list.
type cause uint8

const (
	// These wake it whenever a storage pod is pending.

	roomGrew         cause = iota // A node has more room, a first figure, another maximum volume size, or a volume on offer.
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

	computeFreed // A pod has ended or shrunk, or a node has changed.
)

// A waker remembers whether kube-scheduler is to be woken.
type waker struct {
	wake bool
	// turnedAway is set from when a pod is kept out for a temporary cause until the next wake.
	turnedAway bool
	// lacksCompute is set in the same way for a pod whose CPU and memory were judged.
	lacksCompute bool
	searches     map[object.Key]search
	// reservedUntil is when the first reservation of a new node ends that has kept a pod out, or zero.
	reservedUntil time.Time
}

func (w *waker) wakeBy(reservedUntil time.Time) {
	if reservedUntil.IsZero() {
		return
	}
	if w.reservedUntil.IsZero() || reservedUntil.Before(w.reservedUntil) {
		w.reservedUntil = reservedUntil
	}
}

func (w *waker) notice(c cause) {
	if c < holdEnded || c < computeFreed && w.turnedAway || c == computeFreed && w.lacksCompute {
		w.wake, w.turnedAway = true, false
	}
}

func (e *Engine) noticeLedger() {
	news := e.ledger.TakeNews()
	if !news.Grew.Empty() {
		e.notice(roomGrew)
	}
	if news.HoldEnded {
		e.notice(holdEnded)
	}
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
