package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A forecast is what a view needs to add nodes.
type forecast struct {
	// rows has each node's disks.
	rows map[int][]ledger.Row
	// originals is the number of nodes that exist, and added of those that have been added since.
	originals, added int
}

// Forecast copies some nodes as they will be once things are quiet: with no holds, and with the room that is freed
// but not yet published. The function that it returns needs no lock. In its view, ids follow the nodes' names from 0.
// That view judges the demands of this one, with kube-scheduler's filters as far as they can do with the pods that it is shown.
func (v *View) Forecast(nodes []*state.Node) func() *View {
	copies, rows := make([]state.Node, len(nodes)), v.Ledger.RowsOf(nodes)
	for i, n := range nodes {
		copies[i] = state.Node{Name: n.Name, Object: n.Object, Bound: slices.Clone(n.Bound), Keeps: slices.Clone(n.Keeps)}
	}
	return func() *View {
		f := &View{Known: state.NewObjects(), Catalog: v.Catalog, Policy: v.Policy, Nodes: state.NewNodes(), forecast: &forecast{rows: map[int][]ledger.Row{}, originals: len(copies)}}
		f.Ledger = ledger.New(f.Nodes)
		f.ApplyFilters(&filters.Cluster{Partial: true})
		slices.SortFunc(copies, func(a, b state.Node) int { return cmp.Compare(a.Name, b.Name) })
		for _, original := range copies {
			n := f.Nodes.Set(original.Name, original.Object)[0]
			n.Bound, n.Keeps = original.Bound, original.Keeps
			f.scheduler.Nodes = append(f.scheduler.Nodes, n.Object)
		}
		for _, row := range rows {
			if id := f.Nodes.IDOf(row.Node); row.Figure.State == placement.Known {
				f.forecast.rows[id] = append(f.forecast.rows[id], row)
			}
		}
		for id := range f.forecast.rows {
			f.publish(f.Nodes.At(id), id, func(row ledger.Row) uint64 { return placement.Sub(row.Total, row.Claimed) }, nil)
		}
		return f
	}
}

// publish gives a node the disks of another, or its own, each with some free space. Disks of the given sizes take their place.
func (v *View) publish(n *state.Node, like int, free func(ledger.Row) uint64, sizes map[state.Pool]uint64) {
	published, alias := map[state.Pool]state.Publication{}, state.Alias{}
	for _, row := range v.forecast.rows[like] {
		if row.Repeats() {
			alias = state.Alias{Pool: row.SameAs, Certain: row.Certain}
		}
		// Many drivers give their free space as the largest volume, which then is no limit of its own.
		maxima := maps.Clone(row.Maxima)
		maps.DeleteFunc(maxima, func(_ string, maximum uint64) bool { return maximum >= row.Figure.Bytes })
		published[row.Pool] = state.Publication{Figure: placement.Figure{Bytes: free(row), State: placement.Known}, Size: row.Total, Maxima: maxima}
	}
	for pool, size := range sizes {
		if pool == state.DefaultPool {
			pool = cmp.Or(alias.Pool, pool)
		}
		published[pool] = state.Publication{Figure: placement.Figure{Bytes: size, State: placement.Known}, Size: size, Maxima: published[pool].Maxima}
	}
	v.Ledger.Publish(n, published, alias)
	v.Ledger.Reconcile()
}

// AddNode adds to a forecast an empty copy of a node. It has the disks of the one whose id is like, if any, and those of the given sizes.
// Its own name goes into the labels that name a node, unless they are among poolKeys.
func (v *View) AddNode(node object.Node, like int, sizes map[state.Pool]uint64, poolKeys []string) (id int, undo func()) {
	v.forecast.added++
	node.Name = fmt.Sprintf("(new node %d)", v.forecast.added)
	node.Labels = labels.Merge(node.Labels, labels.Set{corev1.LabelHostname: node.Name})
	for key := range node.Labels {
		if filters.NamesANode(key) && !slices.Contains(poolKeys, key) {
			node.Labels[key] = node.Name
		}
	}
	n := v.Nodes.Set(node.Name, &node)[0]
	v.publish(n, like, func(row ledger.Row) uint64 { return row.Total }, sizes)
	forget := v.scheduler.AddNode(n.Object)
	return n.ID, func() {
		forget()
		v.Nodes.Set(node.Name, nil)
		v.Ledger.Publish(n, nil, state.Alias{})
		v.Ledger.Reconcile()
	}
}

// DiskSize is the whole of a pool on one of a forecast's original nodes. It is false if the node does not publish it.
func (v *View) DiskSize(id int, pool state.Pool) (bytes uint64, published bool) {
	for _, row := range v.forecast.rows[id] {
		if row.Pool == pool {
			return row.Total, true
		}
	}
	return 0, false
}
