package growth

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// maxShapes bounds the selectors on one placeholder.
const maxShapes = 8

// A bin is one new node and the pods that it is for.
type bin struct {
	id     int
	like   *state.Node
	pods   []*member
	shapes []*shape
	match  []corev1.NodeSelectorRequirement
}

// templateOf is the usable node with the most disk for the pod's shape, and then the most CPU.
func (r *round) templateOf(m *member) *state.Node {
	s := m.shape
	if s.template != nil {
		return s.template
	}
	var mostDisk uint64
	var mostCPU int64
	for id := range s.usable.All() {
		node, disk := r.nodes[id], uint64(0)
		for _, need := range m.needs {
			if size, published := r.view.DiskSize(id, need.Pool); published {
				disk = placement.Add(disk, placement.Add(size, 1))
			}
		}
		if s.template != nil && cmp.Or(cmp.Compare(disk, mostDisk), cmp.Compare(node.Object.Allocatable.MilliCPU, mostCPU)) <= 0 {
			continue
		}
		if _, ok := s.matchLike(node.Object); ok {
			s.template, mostDisk, mostCPU = node, disk, node.Object.Allocatable.MilliCPU
		}
	}
	return s.template
}

// pack puts each pod on the first new node that takes it. It leaves the view as it was.
func (r *round) pack(pods []*member) (bins []*bin) {
	for _, m := range pods {
		i := slices.IndexFunc(bins, func(b *bin) bool {
			return r.view.Fits(m.Demand, b.id) && (slices.Contains(b.shapes, m.shape) || r.mayShare(b, m))
		})
		if i < 0 {
			id, remove := r.view.AddNode(r.templateOf(m).ID, m.newDisks)
			defer remove()
			// It keeps away from a pod in the template's zone. The next plan knows which zone that pod has got.
			if !r.view.Fits(m.Demand, id) {
				continue
			}
			i, bins = len(bins), append(bins, &bin{id: id, like: r.templateOf(m)})
		}
		b := bins[i]
		if !slices.Contains(b.shapes, m.shape) {
			match, _ := m.shape.matchLike(b.like.Object)
			b.shapes, b.match = append(b.shapes, m.shape), append(b.match, match...)
		}
		b.pods = append(b.pods, m)
		defer r.view.Assume(m.Demand, b.id, 1)()
	}
	return bins
}

// mayShare is false once a request has gone unanswered, since the autoscaler may be unable to meet one shape's selectors.
func (r *round) mayShare(b *bin, m *member) bool {
	return len(b.shapes) < maxShapes && m.shape.matching.Has(b.like.ID) && m.shape.canAskFor(b.like.Object) &&
		!r.unanswered(m) && !r.unanswered(b.pods[0]) &&
		slices.EqualFunc(b.shapes[0].tolerations, m.shape.tolerations, func(a, b corev1.Toleration) bool { return reflect.DeepEqual(a, b) })
}

func (s *shape) canAskFor(like *object.Node) bool {
	_, ok := s.matchLike(like)
	return ok
}

func (m *member) namespacesOf(term corev1.PodAffinityTerm) []string {
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		return []string{m.Namespace}
	}
	return term.Namespaces
}
