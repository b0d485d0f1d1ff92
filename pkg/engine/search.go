package engine

import (
	"math/bits"

	"github.com/berth/berth/pkg/object"
)

const (
	// leastSample is the fewest nodes at which kube-scheduler stops looking for more.
	leastSample = 100
	// searchRounds is how many times a search may cover the cluster. Other pods move
	// kube-scheduler's window too, so each round misses a given node one time in three.
	searchRounds = 5
)

// A search follows a pod that fits on some node, but on none of the sample that kube-scheduler offered.
type search struct {
	// offered and fitting are fingerprints of those two sets of nodes at the last attempt.
	offered, fitting uint64
	attemptsLeft     int
}

// searchOn has a pod retried, on the next sample, for as long as that can help. berth cannot
// see whether another filter bars the fitting nodes, so the attempts are counted.
func (e *Engine) searchOn(pod *object.Pod, d *demand, offer []Candidate) {
	if len(offer) < leastSample || len(offer) >= e.nodes.Count() {
		return
	}
	var next search
	for _, id := range e.lookUp(offer) {
		next.offered += fingerprint(id)
	}
	for id := range e.fitting(d, e.nodes.IDs()).All() {
		next.fitting += fingerprint(id)
	}
	switch last := e.searches[pod.Key]; {
	case next.fitting == 0:
	case next.fitting != last.fitting:
		next.attemptsLeft = searchRounds * e.nodes.Count() / len(offer)
	case next.offered != last.offered: // The same offer twice is no sample, but all that the other filters pass.
		next.attemptsLeft = max(0, last.attemptsLeft-1)
	}
	if e.searches[pod.Key] = next; next.attemptsLeft > 0 {
		e.notice(sampleMissed)
	}
}

// fingerprint spreads an id over 64 bits, so that the sums of two sets of nodes differ.
func fingerprint(id int) uint64 {
	high, low := bits.Mul64(uint64(id)+2, 0x9e3779b97f4a7c15)
	return (high ^ low) * low
}
