package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine/internal/growth"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Left to itself, kube-scheduler fills a new node with whichever pods it tries first, and the rest then need
// more nodes than were asked for. So while berth grows the cluster, room on new nodes is reserved for each
// waiting pod. That is not stored: it follows from the snapshot whenever a pod asks.

// maxReservedNodes bounds the time for which a request holds the lock.
const maxReservedNodes = 100

// reserveNewNodes rejects the passing nodes on which the pod would take the room of others. until is when the first of them is free again.
func (e *Engine) reserveNewNodes(v *whatif.View, d *whatif.Demand, o offer, result *filtered) (until time.Time) {
	if !e.config.Grows || len(d.Needs) == 0 || result.passed.Empty() || result.goesHome {
		return until
	}
	read := func(pod *object.Pod) (growth.Pod, bool) {
		p, waits := growth.Read(v, pod, growth.Options{Patience: e.config.NewNodeTimeout})
		return p, waits && !p.Tied && p.NeedsDisk()
	}
	asking, waits := read(d.Pod)
	if !waits {
		return until
	}
	nodes := e.newNodes(asking)
	if !slices.ContainsFunc(nodes, func(n *state.Node) bool { return result.passed.Has(n.ID) }) {
		return until
	}
	pods := []growth.Pod{asking}
	for _, other := range e.known.Pending {
		if other.Key == d.Pod.Key || other.Finished || other.Backlog == nil || other.Backlog.Verdict != object.LacksRoom {
			continue
		}
		// The pods that are bound are not looked at here, so there is no telling whether one that minds them can use the node.
		if p, waits := read(other); waits && filters.TopologyKeys(other) == nil {
			pods = append(pods, p)
		}
	}
	reserved, ends := growth.ReservedForOthers(e.now, v.Forecast(nodes)(), pods)
	rejection := rejectionOf(whatif.Fault{Reason: placement.Promised, Class: d.Needs[0].Class, Bytes: d.Needs[0].Bytes}, d)
	for i, candidate := range o.Nodes {
		if result.verdicts[i] == 0 && slices.Contains(reserved, string(candidate.Name)) {
			result.withdraw(i, o.ids[i], rejection)
			until = ends
		}
	}
	return until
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
	return nodes[:min(len(nodes), maxReservedNodes)]
}
