package engine

import (
	"math/bits"

	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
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
func (e *Engine) searchOn(v *whatif.View, d *whatif.Demand, o offer) (promising bool) {
	if len(o.ids) < leastSample || len(o.ids) >= e.nodes.Count() {
		return false
	}
	var next search
	for _, id := range o.ids {
		next.offered += fingerprint(id)
	}
	nodes := fitting(v, d, e.nodes.IDs())
	for id := range nodes.All() {
		next.fitting += fingerprint(id)
	}
	switch last := e.searches[d.Pod.Key]; {
	case next.fitting == 0:
	case next.fitting != last.fitting:
		next.attemptsLeft = searchRounds * e.nodes.Count() / len(o.ids)
	case next.offered != last.offered: // The same offer twice is no sample, but all that the other filters pass.
		next.attemptsLeft = max(0, last.attemptsLeft-1)
	}
	if e.searches[d.Pod.Key] = next; next.attemptsLeft > 0 {
		e.notice(sampleMissed)
	}
	return next.attemptsLeft > (searchRounds-patientRounds)*e.nodes.Count()/len(o.ids) && startsOnAny(v, d, nodes)
}

// Scarce reports whether no more nodes have room for a pod than kube-scheduler would sample. Its sample could then miss
// them all, and to score them all costs no more. known is false while the feed may be late with one of the pod's claims.
func (e *Engine) Scarce(pod *object.Pod) (scarce, known bool) {
	e.lock()
	defer e.unlock()
	if e.nodes.Count() <= leastSample || !e.fresh() {
		return false, true
	}
	v := e.view()
	d := v.DiskDemand(pod)
	if len(d.Needs) == 0 || d.Obstacle.Reason != placement.Fits {
		return false, lateOf(d) == lateObject{}
	}
	return fitting(v, d, e.nodes.IDs()).Count() <= max(leastSample, e.nodes.Count()/10), true
}

// startsOnAny reports whether the pod could start on one of the nodes with no eviction, as far as berth can tell.
func startsOnAny(v *whatif.View, d *whatif.Demand, nodes state.NodeSet) bool {
	rules := filters.Compile(d.Pod)
	for id := range nodes.All() {
		if v.HasResources(d, id) && len(rules.Check(v.Nodes.At(id).Object)) == 0 {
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
