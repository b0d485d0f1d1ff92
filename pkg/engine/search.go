package engine

import (
	"math/bits"

	"github.com/berth/berth/pkg/internal/eligibility"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"

	"github.com/berth/berth/pkg/object"
)

const (
	// leastSample is the fewest nodes at which kube-scheduler stops looking for more.
	leastSample = 100
	// searchRounds is how many times a search may cover the cluster. Other pods move
	// kube-scheduler's window too, so each round misses a given node one time in three.
	searchRounds = 5
	// patientRounds is how many of those go by before pods are evicted for a pod that could start elsewhere.
	patientRounds = 2
)

// A search follows a pod that fits on some node, but on none of the sample that kube-scheduler offered.
type search struct {
	// offered and fitting are fingerprints of those two sets of nodes at the last attempt.
	offered, fitting uint64
	attemptsLeft     int
}

// searchOn has a pod retried, on the next sample, for as long as that can help. berth cannot
// see whether another filter bars the fitting nodes, so the attempts are counted. It is true if preemption is to wait.
func (e *Engine) searchOn(pod *object.Pod, d *demand, offer []Candidate) (promising bool) {
	if len(offer) < leastSample || len(offer) >= e.nodes.Count() {
		return false
	}
	var next search
	for _, id := range e.lookUp(offer) {
		next.offered += fingerprint(id)
	}
	fitting := e.fitting(d, e.nodes.IDs())
	for id := range fitting.All() {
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
	return next.attemptsLeft > (searchRounds-patientRounds)*e.nodes.Count()/len(offer) && e.startsOnAny(pod, fitting)
}

// Scarce reports whether no more nodes have room for a pod than kube-scheduler would sample. Its sample could then miss
// them all, and to score them all costs no more. known is false while the feed may be late with one of the pod's claims.
func (e *Engine) Scarce(pod *object.Pod) (scarce, known bool) {
	e.lock()
	defer e.unlock()
	if e.nodes.Count() <= leastSample || !e.fresh() {
		return false, true
	}
	d := e.demandOf(pod, false)
	if len(d.needs) == 0 || d.obstacle.Reason != placement.Fits {
		return false, d.late == lateObject{}
	}
	fitting := 0
	for range e.fitting(d, e.nodes.IDs()).All() {
		fitting++
	}
	return fitting <= max(leastSample, e.nodes.Count()/10), true
}

// startsOnAny reports whether the pod could start on one of the nodes with no eviction, as far as berth can tell.
func (e *Engine) startsOnAny(pod *object.Pod, nodes state.NodeSet) bool {
	rules := eligibility.Compile(pod)
	for id := range nodes.All() {
		n := e.nodes.At(id)
		if pod.Requests.Beyond(n.Object.Allocatable.Beyond(n.Bound)) == (object.Resources{}) && len(rules.Check(n.Object)) == 0 {
			return true
		}
	}
	return false
}

// fingerprint spreads an id over 64 bits, so that the sums of two sets of nodes differ.
func fingerprint(id int) uint64 {
	high, low := bits.Mul64(uint64(id)+2, 0x9e3779b97f4a7c15)
	return (high ^ low) * low
}
