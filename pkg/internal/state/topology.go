package state

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/internal/filters"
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
	s := selection{capacity: capacity, selector: filters.SelectorOf(capacity.Topology)}
	for n := range t.Selected(capacity.Topology) {
		if s.nodes = append(s.nodes, n); len(s.nodes) == 2 {
			break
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

// Selected yields the nodes of a CSIStorageCapacity's topology.
func (t *Nodes) Selected(topology *metav1.LabelSelector) iter.Seq[*Node] {
	if topology == nil {
		return slices.Values([]*Node{})
	}
	selector := filters.SelectorOf(topology)
	return t.matching(topology.MatchLabels, func(n *object.Node) bool { return selector.Matches(labels.Set(n.Labels)) })
}

// matching tries only the nodes with the rarest of some labels, which every node that matches has.
func (t *Nodes) matching(required map[string]string, matches func(*object.Node) bool) iter.Seq[*Node] {
	fewest := t.byID
	for key, value := range required {
		if nodes := t.withLabel(key, value); len(nodes) < len(fewest) {
			fewest = nodes
		}
	}
	return lists.Where(slices.Values(fewest), func(n *Node) bool { return n != nil && n.Object != nil && matches(n.Object) })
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

// requiredLabels has labels that every node has which can reach the volume.
func requiredLabels(v *object.Volume) map[string]string {
	required := map[string]string{}
	if affinity := v.NodeAffinity(); affinity != nil && len(affinity.NodeSelectorTerms) == 1 {
		for _, match := range affinity.NodeSelectorTerms[0].MatchExpressions {
			if match.Operator == corev1.NodeSelectorOpIn && len(match.Values) == 1 {
				required[match.Key] = match.Values[0]
			}
		}
	}
	return required
}

// NodeOf is the one node that can reach a volume. It is empty if none or several can.
func (t *Nodes) NodeOf(v *object.Volume) string {
	if v.Node != "" {
		return v.Node
	}
	// A driver with several topology keys has the node's own among them.
	required := requiredLabels(v)
	for _, key := range slices.Sorted(maps.Keys(required)) {
		if nodes := t.withLabel(key, required[key]); len(nodes) == 1 {
			return nodes[0].Name
		}
	}
	return ""
}

// HomeOf is the node whose own disk has a volume. It may be gone, and is then named as in the volume's
// node affinity. It is empty for a volume that lies in a zone or a pool of nodes, or anywhere.
func (t *Nodes) HomeOf(v *object.Volume) string {
	affinity := v.NodeAffinity()
	if v.Node != "" || affinity == nil || len(affinity.NodeSelectorTerms) != 1 {
		return v.Node
	}
	term := affinity.NodeSelectorTerms[0]
	for _, match := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		if match.Operator != corev1.NodeSelectorOpIn || len(match.Values) != 1 || !filters.NamesANode(match.Key) {
			continue
		}
		if nodes := t.withLabel(match.Key, match.Values[0]); len(nodes) > 0 {
			return nodes[0].Name
		}
		return match.Values[0]
	}
	return ""
}

// Reaching yields each node that can reach a volume.
func (t *Nodes) Reaching(v *object.Volume) iter.Seq[*Node] {
	if v.Node == "" {
		return t.matching(requiredLabels(v), filters.Selecting(v.NodeAffinity()).Has)
	}
	return func(yield func(*Node) bool) {
		if n := t.byName[v.Node]; n != nil && n.Object != nil {
			yield(n)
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
