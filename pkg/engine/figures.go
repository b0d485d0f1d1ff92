package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A publication is what a node publishes for one pool.
type publication struct {
	figure placement.Figure
	// maximum is the least maximumVolumeSize among the pool's classes.
	maximum uint64
	// annotated is false for a figure that comes from CSIStorageCapacity.
	annotated bool
}

func (e *Engine) nodeChanged(name string) {
	n := e.nodes.open(name)
	before, after := n.object, e.known.nodes[named(name)]
	e.nodes.show(n, after)
	if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) {
		e.relabelled(before, after)
	}
	e.refresh(n)
}

// rebuildNodes derives every node's figures from a snapshot that has been replaced.
func (e *Engine) rebuildNodes() {
	for _, n := range e.nodes.byName {
		e.nodes.show(n, nil)
		n.capacities = nil
	}
	// Ids in the order of the names, which is roughly a request's, have it read memory in order.
	for _, o := range slices.SortedFunc(maps.Values(e.known.nodes), func(a, b *object.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		e.nodes.show(e.nodes.open(o.Name), o)
	}
	e.nodes.topology = newTopology()
	for _, capacity := range e.known.capacities {
		e.nodes.attach(capacity)
	}
	for _, n := range e.nodes.byName {
		e.refresh(n)
	}
}

// refresh brings a node's accounts in line with its annotations and capacity objects.
func (e *Engine) refresh(n *node) {
	e.reconsider()
	published := e.publicationsOf(n)
	for _, a := range n.accounts {
		if _, still := published[a.column.pool]; !still {
			a.publication = publication{}
		}
	}
	for p, next := range published {
		a := e.nodes.openAccount(n, p)
		if next.figure.State > a.figure.State || next.figure.Bytes > a.figure.Bytes || next.maximum > a.maximum {
			e.wake = true
		}
		e.creditDrop(a, next.figure)
		a.publication = next
	}
	e.nodes.tidy(n)
}

// publicationsOf gives a pool that goes by several names the lowest of their figures.
func (e *Engine) publicationsOf(n *node) map[pool]publication {
	if n.object == nil {
		return nil
	}
	published := map[pool]publication{}
	for key, value := range n.object.Capacity {
		if device, ok := e.catalog.deviceClassOf(key); ok {
			p := e.catalog.devicePool(device)
			published[p] = publication{published[p].figure.Lower(placement.ParseFigure(value)), math.MaxUint64, true}
		}
	}
	for _, capacity := range n.capacities {
		class, tracked := e.catalog.classes[capacity.Class]
		earlier, has := published[class.pool]
		if !tracked || earlier.annotated {
			continue
		}
		bytes, maximum := n.capacityOf(capacity.Class)
		if has {
			bytes, maximum = min(bytes, earlier.figure.Bytes), min(maximum, earlier.maximum)
		}
		published[class.pool] = publication{figure: placement.Figure{Bytes: bytes, State: placement.Known}, maximum: maximum}
	}
	return published
}

// capacityOf is the best of the node's objects for a StorageClass, as in
// Kubernetes, which passes a node if any one of them has room.
func (n *node) capacityOf(storageClass string) (bytes, maximum uint64) {
	for _, capacity := range n.capacities {
		if capacity.Class == storageClass {
			bytes = max(bytes, capacity.Bytes)
			maximum = max(maximum, *cmp.Or(capacity.Maximum, new(uint64(math.MaxUint64))))
		}
	}
	return bytes, maximum
}
