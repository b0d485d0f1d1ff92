package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/object"
)

// A topology knows which nodes each CSIStorageCapacity selects.
type topology struct {
	reaches map[object.Key]reach
	// local and shared count, per StorageClass, the objects that select one node and several.
	local, shared map[string]int
	// labelled indexes nodes by label key, then value. A key is indexed on first use.
	labelled map[string]map[string][]*node
}

type reach struct {
	capacity *object.Capacity
	selector labels.Selector
	// nodes stops at two: beyond one, only the fact of sharing matters.
	nodes []*node
}

func newTopology() topology {
	return topology{
		reaches:  map[object.Key]reach{},
		local:    map[string]int{},
		shared:   map[string]int{},
		labelled: map[string]map[string][]*node{},
	}
}

// isLocal reports whether a StorageClass publishes its capacity node by node.
func (t *topology) isLocal(storageClass string) bool {
	return t.local[storageClass] > 0 && t.shared[storageClass] == 0
}

func (t *topology) count(r reach, delta int) {
	counts := t.shared
	switch len(r.nodes) {
	case 0:
		return
	case 1:
		counts = t.local
	}
	if counts[r.capacity.Class] += delta; counts[r.capacity.Class] == 0 {
		delete(counts, r.capacity.Class)
	}
}

// attach and detach return the nodes whose figures may have changed.
func (t *nodeTable) attach(capacity *object.Capacity) []*node {
	selector, err := metav1.LabelSelectorAsSelector(capacity.Topology)
	if err != nil {
		selector = labels.Nothing()
	}
	r := reach{capacity: capacity, selector: selector}
	for _, n := range t.candidates(capacity.Topology) {
		if n != nil && n.object != nil && selector.Matches(labels.Set(n.object.Labels)) {
			if r.nodes = append(r.nodes, n); len(r.nodes) == 2 {
				break
			}
		}
	}
	if len(r.nodes) == 1 {
		r.nodes[0].capacities = append(r.nodes[0].capacities, capacity)
	}
	t.reaches[capacity.Key] = r
	t.count(r, +1)
	return r.nodes
}

func (t *nodeTable) detach(key object.Key) []*node {
	r := t.reaches[key]
	if len(r.nodes) == 1 {
		r.nodes[0].capacities = slices.DeleteFunc(r.nodes[0].capacities, func(c *object.Capacity) bool { return c.Key == key })
	}
	delete(t.reaches, key)
	t.count(r, -1)
	return r.nodes
}

// candidates narrows the nodes by a selector's rarest label. It may hold nil.
func (t *nodeTable) candidates(selector *metav1.LabelSelector) []*node {
	if selector == nil {
		return nil
	}
	fewest := t.byID
	for key, value := range selector.MatchLabels {
		if t.labelled[key] == nil {
			t.labelled[key] = map[string][]*node{}
			for _, n := range t.byName {
				if n.object != nil {
					t.labelled[key][n.object.Labels[key]] = append(t.labelled[key][n.object.Labels[key]], n)
				}
			}
		}
		if nodes := t.labelled[key][value]; len(nodes) < len(fewest) {
			fewest = nodes
		}
	}
	return fewest
}

func (e *Engine) capacityChanged(key object.Key) {
	touched := e.nodes.detach(key)
	if capacity := e.known.capacities[key]; capacity != nil {
		touched = append(touched, e.nodes.attach(capacity)...)
	}
	for _, n := range touched {
		e.refresh(n)
	}
}

// relabelled follows a node that came, went or changed its labels.
func (e *Engine) relabelled(versions ...*object.Node) {
	clear(e.nodes.labelled)
	var affected []object.Key
	for key, r := range e.nodes.reaches {
		if slices.ContainsFunc(versions, func(n *object.Node) bool { return n != nil && r.selector.Matches(labels.Set(n.Labels)) }) {
			affected = append(affected, key)
		}
	}
	for _, key := range affected {
		e.capacityChanged(key)
	}
}
