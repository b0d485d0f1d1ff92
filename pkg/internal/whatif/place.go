package whatif

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/internal/state"
)

const (
	// Unlimited is the count of pods on a node that nothing limits.
	Unlimited = math.MaxInt32
	// mostTaken keeps the amounts of assumed pods from wrapping around.
	mostTaken = 1 << 61
	// mostChecks bounds both the search among orders of placement, and the rounds of a count.
	mostChecks = 2_000_000
)

// Fitting yields those of the nodes on which the pod Fits.
func (v *View) Fitting(d *Demand, nodes iter.Seq[int]) iter.Seq[int] {
	return lists.Where(nodes, func(id int) bool { return v.Fits(d, id) })
}

// Place assumes the pod on the first of the nodes on which it Fits. If there is none, it returns state.Unknown and nil.
func (v *View) Place(d *Demand, nodes iter.Seq[int]) (id int, undo func()) {
	for id := range v.Fitting(d, nodes) {
		return id, v.Assume(d, id, 1)
	}
	return state.Unknown, nil
}

// TightestFirst orders nodes by roughly how many such pods each has room for, so that Place leaves the roomy ones for others.
func (v *View) TightestFirst(d *Demand, nodes []int) iter.Seq[int] {
	copies := make(map[int]int64, len(nodes))
	for _, id := range nodes {
		copies[id] = math.MaxInt64
		for _, amount := range d.requests().Plus(d.Job) {
			if free, known := v.free(id, amount.Name); known {
				copies[id] = min(copies[id], free/amount.Value)
			}
		}
		for _, need := range d.Needs {
			copies[id] = min(copies[id], int64(min(v.Room(d, need, &Node{ID: id}).Bytes/max(1, need.Bytes), Unlimited)))
		}
	}
	return slices.Values(slices.SortedStableFunc(slices.Values(nodes), func(a, b int) int { return cmp.Compare(copies[a], copies[b]) }))
}

// Fill assumes copies of the pod on a node for as long as they fit, and returns how many did. A
// copy leaves less room for the next, so if the last of many fits then all do, and the steps can double.
func (v *View) Fill(d *Demand, id int) (count int) {
	for step := 1; count < Unlimited && v.Fits(d, id); {
		most := Unlimited
		for _, amount := range v.takes(d, id) {
			most = min(most, int(mostTaken/amount.Value))
		}
		if count >= most {
			return Unlimited
		}
		step = min(step, most-count)
		if d.matchedVolumes() != nil {
			step = 1
		}
		for step > 1 && !v.fitsAfter(d, id, step-1) {
			step /= 2
		}
		v.Assume(d, id, step)
		count, step = count+step, 2*step
	}
	return count
}

func (v *View) fitsAfter(d *Demand, id, copies int) bool {
	defer v.Assume(d, id, copies)()
	return v.Fits(d, id)
}

// A Count is how many copies of a pod fit.
type Count struct {
	// ByNode adds up to the fewest that any order of placement leaves room for. Most is for the best order.
	ByNode map[int]int
	Most   int
	// OneOrder is set if the order matters, but there are too many to try. Both counts are then for one of them.
	OneOrder bool
}

// Count fills the nodes with copies of the pod, which stay assumed. It needs kube-scheduler's filters.
func (v *View) Count(d *Demand, nodes []int) Count {
	count := Count{ByNode: map[int]int{}}
	if v.Filters(d).OrderMatters() || slices.ContainsFunc(d.unplaced, func(c *Claim) bool { return c.shared }) {
		orders := orderSearch{View: v, demand: d, nodes: nodes, seen: map[string]bool{}}
		orders.explore(nil)
		count.OneOrder = orders.checks > mostChecks
		if !count.OneOrder {
			count.Most = orders.most
			for _, id := range orders.worst {
				v.Assume(d, id, 1)
				count.ByNode[id]++
			}
			return count
		}
	}
	// A pod in one zone can make room for another in the next, so it takes rounds.
	nodes = v.acrossDomains(d, nodes)
	for before, checks := -1, 0; count.Most > before && count.Most < Unlimited; checks += len(nodes) {
		if checks > mostChecks {
			count.OneOrder = true
			break
		}
		before = count.Most
		for _, id := range nodes {
			placed := v.Fill(d, id)
			count.ByNode[id] += placed
			count.Most += placed
		}
	}
	return count
}

// acrossDomains takes a node from each domain in turn, as kube-scheduler does with zones.
func (v *View) acrossDomains(d *Demand, nodes []int) []int {
	turn := map[int]int{}
	for _, key := range v.Filters(d).SpreadKeys() {
		seen := map[string]int{}
		for _, id := range nodes {
			domain := v.Nodes.At(id).Object.Labels[key]
			turn[id] = max(turn[id], seen[domain])
			seen[domain]++
		}
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b int) int { return cmp.Compare(turn[a], turn[b]) })
}

// An orderSearch tries every order in which kube-scheduler could place copies of a pod.
type orderSearch struct {
	*View
	demand *Demand
	nodes  []int
	seen   map[string]bool
	checks int
	// worst is the nodes of the shortest order after which no more fit, and most the length of the longest.
	worst []int
	most  int
}

func (s *orderSearch) explore(order []int) {
	outcome := fmt.Sprint(slices.Sorted(slices.Values(order)), s.taken)
	s.checks += len(order)
	if s.seen[outcome] || s.checks > mostChecks {
		return
	}
	s.seen[outcome] = true
	s.checks += len(s.nodes)
	fitting := slices.Collect(s.Fitting(s.demand, slices.Values(s.nodes)))
	if len(fitting) == 0 && (s.worst == nil || len(order) < len(s.worst)) {
		s.worst = slices.Clone(order)
	}
	s.most = max(s.most, len(order))
	for _, id := range fitting {
		if s.checks > mostChecks {
			return
		}
		undo := s.Assume(s.demand, id, 1)
		s.explore(append(order, id))
		undo()
	}
}
