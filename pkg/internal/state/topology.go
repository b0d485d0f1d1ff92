package state

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth/berth/pkg/object"
)

// A topology knows which nodes each CSIStorageCapacity selects.
type topology struct {
	selections map[object.Key]selection
	// local and shared count, per StorageClass, the objects that select one node and several.
	local, shared map[string]int
	// labelled indexes nodes by label key, then value. A key is indexed on first use.
	labelled map[string]map[string][]*Node
}

// A selection is the nodes that one CSIStorageCapacity selects.
type selection struct {
	capacity *object.Capacity
	selector labels.Selector
	// nodes stops at two: beyond one, only the fact of sharing matters.
	nodes []*Node
}

func newTopology() topology {
	return topology{
		selections: map[object.Key]selection{},
		local:      map[string]int{},
		shared:     map[string]int{},
		labelled:   map[string]map[string][]*Node{},
	}
}

// IsLocal reports whether a StorageClass publishes its capacity node by node.
func (t *topology) IsLocal(storageClass string) bool {
	return t.local[storageClass] > 0 && !t.IsShared(storageClass)
}

// IsShared reports whether a StorageClass publishes some capacity for several nodes together.
func (t *topology) IsShared(storageClass string) bool { return t.shared[storageClass] > 0 }

func (t *topology) count(s selection, delta int) {
	counts := t.shared
	switch len(s.nodes) {
	case 0:
		return
	case 1:
		counts = t.local
	}
	if counts[s.capacity.Class] += delta; counts[s.capacity.Class] == 0 {
		delete(counts, s.capacity.Class)
	}
}

// SetCapacity puts a CSIStorageCapacity, or deletes it if that is nil. It returns the nodes whose figures may have changed.
func (t *Nodes) SetCapacity(key object.Key, capacity *object.Capacity) []*Node {
	touched := t.detach(key)
	if capacity != nil {
		touched = append(touched, t.attach(capacity)...)
	}
	return touched
}

func (t *Nodes) attach(capacity *object.Capacity) []*Node {
	selector, err := metav1.LabelSelectorAsSelector(capacity.Topology)
	if err != nil {
		selector = labels.Nothing()
	}
	s := selection{capacity: capacity, selector: selector}
	for _, n := range t.candidates(capacity.Topology) {
		if n != nil && n.Object != nil && selector.Matches(labels.Set(n.Object.Labels)) {
			if s.nodes = append(s.nodes, n); len(s.nodes) == 2 {
				break
			}
		}
	}
	if len(s.nodes) == 1 {
		s.nodes[0].capacities = append(s.nodes[0].capacities, capacity)
	}
	t.selections[capacity.Key] = s
	t.count(s, +1)
	return s.nodes
}

func (t *Nodes) detach(key object.Key) []*Node {
	s := t.selections[key]
	if len(s.nodes) == 1 {
		s.nodes[0].capacities = slices.DeleteFunc(s.nodes[0].capacities, func(c *object.Capacity) bool { return c.Key == key })
	}
	delete(t.selections, key)
	t.count(s, -1)
	return s.nodes
}

// candidates narrows the nodes by a selector's rarest label. It may hold nil.
func (t *Nodes) candidates(selector *metav1.LabelSelector) []*Node {
	if selector == nil {
		return nil
	}
	fewest := t.byID
	for key, value := range selector.MatchLabels {
		if nodes := t.withLabel(key, value); len(nodes) < len(fewest) {
			fewest = nodes
		}
	}
	return fewest
}

func (t *Nodes) withLabel(key, value string) []*Node {
	if t.labelled[key] == nil {
		t.labelled[key] = map[string][]*Node{}
		for n := range t.All() {
			if n.Object != nil {
				t.labelled[key][n.Object.Labels[key]] = append(t.labelled[key][n.Object.Labels[key]], n)
			}
		}
	}
	return t.labelled[key][value]
}

// NodeOf is the one node that can reach a volume. It is empty if none or several can.
func (t *Nodes) NodeOf(v *object.Volume) string {
	var nodes []*Node
	switch {
	case v.Node != "":
		return v.Node
	case v.Label.Value != "":
		nodes = t.withLabel(v.Label.Key, v.Label.Value)
	case v.Affinity != nil && len(v.Affinity.NodeSelectorTerms) == 1:
		// A driver with several topology keys has the node's own among them.
		for _, match := range v.Affinity.NodeSelectorTerms[0].MatchExpressions {
			if match.Operator == corev1.NodeSelectorOpIn && len(match.Values) == 1 && len(nodes) != 1 {
				nodes = t.withLabel(match.Key, match.Values[0])
			}
		}
	}
	if len(nodes) != 1 {
		return ""
	}
	return nodes[0].Name
}

// Reaching yields the id of each node that can reach a volume.
func (t *Nodes) Reaching(v *object.Volume) iter.Seq[int] {
	return func(yield func(int) bool) {
		candidates := t.byID
		if v.Node != "" {
			if n := t.byName[v.Node]; n != nil {
				yield(n.ID)
			}
			return
		} else if name := t.NodeOf(v); name != "" {
			candidates = []*Node{t.byName[name]}
		}
		var selector *nodeaffinity.LazyErrorNodeSelector
		if affinity := v.NodeAffinity(); affinity != nil {
			selector = nodeaffinity.NewLazyErrorNodeSelector(affinity)
		}
		node := &corev1.Node{}
		for _, n := range candidates {
			if n == nil || n.Object == nil {
				continue
			}
			reaches := selector == nil
			if node.Name, node.Labels = n.Name, n.Object.Labels; !reaches {
				reaches, _ = selector.Match(node) // A term that cannot be parsed matches nothing.
			}
			if reaches && !yield(n.ID) {
				return
			}
		}
	}
}

// relabelled follows a node that came, went or changed its labels.
func (t *Nodes) relabelled(versions ...*object.Node) (touched []*Node) {
	clear(t.labelled)
	var affected []*object.Capacity
	for _, s := range t.selections {
		if slices.ContainsFunc(versions, func(n *object.Node) bool { return n != nil && s.selector.Matches(labels.Set(n.Labels)) }) {
			affected = append(affected, s.capacity)
		}
	}
	for _, capacity := range affected {
		touched = append(touched, t.SetCapacity(capacity.Key, capacity)...)
	}
	return touched
}
