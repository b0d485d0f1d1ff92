package growth

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/state"
)

// maxShapes bounds the selectors on one placeholder.
const maxShapes = 8

// A bin is one new node and the pods that it is for.
type bin struct {
	id int
	template
	pods   []*member
	shapes []*shape
	match  []corev1.NodeSelectorRequirement
}

// pack puts each pod on the first new node that takes it. It leaves the view as it was.
func (r *round) pack(pods []*member) (bins []*bin) {
	var undos []func()
	for _, m := range pods {
		if undo := r.placeSpreading(m); undo != nil {
			undos = append(undos, undo)
			continue
		}
		i := slices.IndexFunc(bins, func(b *bin) bool {
			return r.view.Fits(m.Demand, b.id) && (slices.Contains(b.shapes, m.shape) || r.mayShare(b, m))
		})
		if i < 0 {
			b, remove := r.newBin(m, len(bins))
			if b == nil {
				continue
			}
			i, bins, undos = len(bins), append(bins, b), append(undos, remove)
		}
		b := bins[i]
		if !slices.Contains(b.shapes, m.shape) {
			match, _ := m.matchLike(b.node)
			b.shapes, b.match = append(b.shapes, m.shape), append(b.match, match...)
		}
		b.pods, undos = append(b.pods, m), append(undos, r.view.Assume(m.Demand, b.id, 1))
	}
	for _, undo := range slices.Backward(undos) {
		undo()
	}
	return bins
}

// newBin is nil if other pods keep this one out of every zone that has nodes. The autoscaler sees that itself.
// The zones take turns, since a topology spread does not count those that have none of the pod's nodes yet.
func (r *round) newBin(m *member, turn int) (_ *bin, remove func()) {
	templates := r.templatesOf(m)
	for i := range templates {
		t := templates[(turn+i)%len(templates)].enlargedFor(m)
		id, remove := r.view.AddNode(*t.node, t.like, m.newDisks, m.shape.poolKeys())
		if r.view.Fits(m.Demand, id) {
			return &bin{id: id, template: t}, remove
		}
		remove()
	}
	return nil, nil
}

// mayShare is false once a request has gone unanswered, since the autoscaler may be unable to meet one shape's selectors.
func (r *round) mayShare(b *bin, m *member) bool {
	if len(b.shapes) >= maxShapes || r.unanswered(m) || r.unanswered(b.pods[0]) ||
		!slices.EqualFunc(b.shapes[0].tolerations, m.shape.tolerations, func(a, b corev1.Toleration) bool { return reflect.DeepEqual(a, b) }) {
		return false
	}
	if b.like != state.Unknown && !m.shape.matching.Has(b.like) {
		return false
	}
	_, ok := m.matchLike(b.node)
	return ok
}

func (m *member) namespacesOf(term corev1.PodAffinityTerm) []string {
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		return []string{m.Namespace}
	}
	return term.Namespaces
}
