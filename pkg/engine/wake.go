package engine

import (
	"math/bits"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	// leastSample is the fewest nodes at which kube-scheduler stops looking for more.
	leastSample = 100
	// searchRounds is how many times a search may cover the cluster. Other pods move
	// kube-scheduler's window too, so each round misses a given node one time in three.
	searchRounds = 5
)

// TakeWake reports whether kube-scheduler should retry its pending pods because
// of something that happened since the last call.
func (e *Engine) TakeWake() bool {
	e.lock()
	defer e.unlock()
	wake := e.wake
	e.wake = false
	if wake {
		for _, pod := range e.known.Pending {
			if len(pod.Volumes) > 0 || len(pod.Capacity) > 0 {
				return true
			}
		}
	}
	return false
}

// reconsider follows a change that may have ended the temporary cause for which a pod was turned away.
func (e *Engine) reconsider() {
	e.wake, e.turnedAway = e.wake || e.turnedAway, false
}

// A search follows a pod that fits on some node, but on none of the sample that kube-scheduler offered.
type search struct {
	// offered and fitting are fingerprints of those two sets of nodes at the last attempt.
	offered, fitting uint64
	attemptsLeft     int
}

// searchOn has a pod retried, on the next sample, for as long as that can help. berth cannot
// see whether another filter bars the fitting nodes, so the attempts are counted.
func (e *Engine) searchOn(pod *object.Pod, d *demand, offer []Candidate) {
	if len(offer) < leastSample || len(offer) >= e.nodes.Count() || d.obstacle.Reason != placement.Fits {
		return
	}
	var next search
	for _, id := range e.lookUp(offer) {
		next.offered += fingerprint(id)
	}
	j := judge{candidate: &Candidate{}, fresh: true}
	for n := range e.nodes.All() {
		j.id, j.candidate.Name = n.ID, append(j.candidate.Name[:0], n.Name...)
		if n.Object != nil && j.fault(d, true).reason == placement.Fits {
			next.fitting += fingerprint(n.ID)
		}
	}
	switch last := e.searches[pod.Key]; {
	case next.fitting == 0:
	case next.fitting != last.fitting:
		next.attemptsLeft = searchRounds * e.nodes.Count() / len(offer)
	case next.offered != last.offered: // The same offer twice is no sample, but all that the other filters pass.
		next.attemptsLeft = max(0, last.attemptsLeft-1)
	}
	e.searches[pod.Key], e.wake = next, e.wake || next.attemptsLeft > 0
}

// fingerprint spreads an id over 64 bits, so that the sums of two sets of nodes differ.
func fingerprint(id int) uint64 {
	high, low := bits.Mul64(uint64(id)+2, 0x9e3779b97f4a7c15)
	return (high ^ low) * low
}
