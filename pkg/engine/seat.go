package engine

import (
	"cmp"
	"slices"

	"github.com/berth/berth/pkg/engine/internal/growth"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Left to itself, kube-scheduler fills a new node with whichever pods it tries first, and the rest
// then need more nodes than were asked for. So while berth grows the cluster, each waiting pod has a
// seat on a new node. Seats are not stored: they follow from the snapshot whenever a pod asks.

// maxSeatedNodes bounds the time for which a request holds the lock.
const maxSeatedNodes = 100

// keepSeats rejects the passing nodes on which the pod would take the seats of others.
func (e *Engine) keepSeats(pod *object.Pod, d *demand, offer []Candidate, result *filtered) {
	if !e.config.Grows || len(d.needs) == 0 || result.passed.Empty() {
		return
	}
	options := GrowthOptions{Patience: e.config.NewNodeTimeout}
	asking, waits := e.growthDemand(pod, options)
	if !waits || asking.Tied || len(asking.Needs) == 0 {
		return
	}
	nodes := e.newNodes(asking)
	if !slices.ContainsFunc(nodes, func(n *state.Node) bool { return result.passed.Has(n.ID) }) {
		return
	}
	pods := []growth.Pod{asking}
	for _, other := range e.known.Pending {
		if other == pod || other.Finished || other.Backlog == nil || other.Backlog.Verdict != object.LacksRoom {
			continue
		}
		if p, waits := e.growthDemand(other, options); waits && !p.Tied && len(p.Needs) > 0 {
			pods = append(pods, p)
		}
	}
	barred, until := growth.Barred(e.now, withDisks(computeRooms(nodes), e.ledger.RowsOf(nodes)), pods)
	rejection := fault{placement.Promised, d.needs[0]}.rejection(d)
	for i, candidate := range offer {
		if result.verdicts[i] == 0 && slices.Contains(barred, string(candidate.Name)) {
			result.withdraw(i, e.nodes.IDOf(string(candidate.Name)), rejection)
			e.wakeBy(until)
		}
	}
}

// newNodes is the newest of the nodes that may have come for such a pod.
func (e *Engine) newNodes(pod growth.Pod) (nodes []*state.Node) {
	since := e.now.Add(-pod.Patience)
	for id := range e.nodes.IDs() {
		if n := e.nodes.At(id); n.Object.Created.After(since) {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b *state.Node) int {
		return cmp.Or(b.Object.Created.Compare(a.Object.Created), cmp.Compare(a.Name, b.Name))
	})
	return nodes[:min(len(nodes), maxSeatedNodes)]
}
