package growth

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// maxZones bounds the templates of a shape, whatever label a tenant takes for a zone.
const maxZones = 16

// defaultMaxPods is the kubelet's.
const defaultMaxPods = 110

// A template is what a new node is taken to be like.
type template struct {
	node *object.Node
	// like is the node whose disks it has. It is state.Unknown for a pool with no nodes.
	like int
	// enlarged is set if no node has shown that the pool has any so large.
	enlarged bool
}

// templatesOf has one for each zone that matters to the pod: the usable node with the most disk, and then the most CPU.
// If there is none and the settings give the disks, they are imagined.
func (r *round) templatesOf(m *member) []template {
	s := m.shape
	if s.templates != nil {
		return s.templates
	}
	var oneOfEach amounts.List
	for _, name := range s.others {
		oneOfEach = append(oneOfEach, object.Amount{Name: name, Value: 1})
	}
	var candidates []template
	for id := range s.usable.All() {
		if node := r.nodes[id].Object; amounts.Holds(node, oneOfEach) {
			candidates = append(candidates, template{node: node, like: id})
		}
	}
	if s.templates = r.bestByZone(m, candidates); len(s.templates) == 0 && m.knowsNewDisks() && !r.isKeptOffItsPool(m) {
		s.templates = r.bestByZone(m, r.imagine(m))
	}
	return s.templates
}

// isKeptOffItsPool reports whether the nodes that the pod selects have a taint of their pool's, which a new one would have too.
func (r *round) isKeptOffItsPool(m *member) bool {
	if len(m.shape.selectors)+len(m.newLabels) == 0 {
		return false
	}
	isSelected := meeting(m.newLabels)
	for id := range m.shape.matching.All() {
		node := r.nodes[id].Object
		if !m.shape.usable.Has(id) && isSelected(node) && !r.isNew(r.nodes[id], m.Patience) &&
			slices.ContainsFunc(node.Taints, func(t corev1.Taint) bool { return !strings.HasPrefix(t.Key, "node.kubernetes.io/") }) {
			return true
		}
	}
	return false
}

func (r *round) bestByZone(m *member, candidates []template) []template {
	diskOf := func(t template) (disk uint64) {
		for _, need := range m.needs {
			if size, published := r.view.DiskSize(t.like, need.Pool); published {
				disk = placement.Add(disk, placement.Add(size, 1))
			}
		}
		return disk
	}
	best := []template{}
	for _, t := range candidates {
		i := slices.IndexFunc(best, func(other template) bool { return m.shape.inSameZone(t.node, other.node) })
		if i >= 0 && cmp.Or(cmp.Compare(diskOf(t), diskOf(best[i])), cmp.Compare(t.node.Allocatable.MilliCPU, best[i].node.Allocatable.MilliCPU)) <= 0 {
			continue
		}
		switch _, ok := m.matchLike(t.node); {
		case ok && i >= 0:
			best[i] = t
		case ok && len(best) < maxZones:
			best = append(best, t)
		}
	}
	return best
}

func (s *shape) inSameZone(a, b *object.Node) bool {
	return !slices.ContainsFunc(s.zoneKeys, func(key string) bool { return a.Labels[key] != b.Labels[key] })
}

// imagine gives the labels that the pod asks for to nodes with the zones and the sizes of the cluster's own.
// Once no such node has come, it leaves the size to enlarge, so that each is just large enough for one pod.
func (r *round) imagine(m *member) (candidates []template) {
	wanted, labels := slices.Concat(m.newLabels, m.shape.requirements()), map[string]string{}
	for _, w := range wanted {
		if w.Operator == corev1.NodeSelectorOpExists {
			labels[w.Key] = cmp.Or(labels[w.Key], "any")
		} else if w.Operator == corev1.NodeSelectorOpIn && len(w.Values) > 0 && !slices.Contains(w.Values, labels[w.Key]) {
			labels[w.Key] = w.Values[0]
		}
	}
	models := r.nodes
	if len(models) == 0 {
		models = []*state.Node{{Object: &object.Node{}}}
	}
	for _, model := range models {
		node := &object.Node{Labels: map[string]string{}, Allocatable: model.Object.Allocatable, Detail: &object.NodeDetail{Pods: defaultMaxPods}}
		if r.unanswered(m) {
			node.Allocatable = object.Resources{}
		}
		maps.Copy(node.Labels, labels)
		for _, key := range m.shape.zoneKeys {
			zone, has := model.Object.Labels[key]
			if has && !slices.ContainsFunc(wanted, func(w corev1.NodeSelectorRequirement) bool {
				return w.Key == key && w.Operator == corev1.NodeSelectorOpIn && !slices.Contains(w.Values, zone)
			}) {
				node.Labels[key] = zone
			}
		}
		candidates = append(candidates, template{node: node, like: state.Unknown})
	}
	return candidates
}

// enlargedFor makes the template just large enough for the pod's requests: the autoscaler may have larger nodes than
// any that it has added so far. Nothing is known of their disks, unless the settings say.
func (t template) enlargedFor(m *member) template {
	if !m.knowsNewDisks() {
		return t
	}
	for _, amount := range m.requests() {
		has, known := amounts.Allocatable(t.node, amount.Name)
		if !known || has >= amount.Value {
			continue
		}
		node := *t.node
		switch t.node, t.enlarged = &node, true; amount.Name {
		case corev1.ResourceCPU:
			node.Allocatable.MilliCPU = amount.Value
		case corev1.ResourceMemory:
			node.Allocatable.Memory = amount.Value
		default:
			node.Detail = &object.NodeDetail{Pods: node.Detail.Pods, Other: amounts.List(node.Detail.Other).Plus(amounts.List{{Name: amount.Name, Value: amount.Value - has}})}
		}
	}
	return t
}
