package growth

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/placement"
)

// ask describes the first new nodes, those for the pods of the highest priority before the others.
func (r *round) ask(bins []*bin) {
	priority := func(b *bin) int32 {
		return slices.MaxFunc(b.pods, func(x, y *member) int { return cmp.Compare(x.Priority, y.Priority) }).Priority
	}
	slices.SortStableFunc(bins, func(a, b *bin) int { return cmp.Compare(priority(b), priority(a)) })
	for _, b := range bins[:min(len(bins), r.Limit)] {
		r.plan.Placeholders = append(r.plan.Placeholders, r.placeholderFor(b))
	}
}

func (r *round) placeholderFor(b *bin) Placeholder {
	p := Placeholder{Tolerations: b.shapes[0].tolerations}
	for _, requirement := range b.match {
		p.Match = appendNew(p.Match, requirement)
	}
	for _, m := range b.pods {
		p.Requests = p.Requests.Plus(m.requests())
		for _, term := range m.RequiredAntiAffinity() {
			// A new node has no pods, but its zone may have.
			term = corev1.PodAffinityTerm{LabelSelector: term.LabelSelector, Namespaces: m.namespacesOf(term), NamespaceSelector: term.NamespaceSelector, TopologyKey: term.TopologyKey}
			text, _ := json.Marshal(term) // It always marshals.
			if _, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil && term.TopologyKey != corev1.LabelHostname && len(text) < maxShapeBytes && len(p.AntiAffinity) < maxShapes {
				p.AntiAffinity = appendNew(p.AntiAffinity, term)
			}
		}
	}
	if pools, narrows := r.poolsWithDisk(b, r.matching(p.Match)); narrows {
		p.Match = appendNew(p.Match, pools)
	}
	for _, node := range r.matching(p.Match) {
		// The autoscaler must go on seeing a use for a new node until that shows its disk, or it removes the node again.
		awaited := slices.ContainsFunc(b.pods, func(m *member) bool { return r.isNew(node, m.Patience) && !r.publishes(node, m) })
		if hostname := node.Object.Labels[corev1.LabelHostname]; !awaited && hostname != "" {
			p.Exclude = append(p.Exclude, hostname)
		}
		for _, m := range b.pods {
			r.noteAsked(m, node)
		}
	}
	return p
}

func appendNew[T corev1.NodeSelectorRequirement | corev1.PodAffinityTerm](list []T, item T) []T {
	if slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(item, other) }) {
		return list
	}
	return append(list, item)
}

func (r *round) matching(match []corev1.NodeSelectorRequirement) (nodes []*state.Node) {
	reach := filters.Selecting(selectorOf(corev1.NodeSelectorTerm{MatchExpressions: match}))
	for _, node := range r.nodes {
		if len(match) == 0 || reach.Has(node.Object) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// poolsWithDisk keeps the autoscaler from choosing a cheaper group of nodes that has too little disk, which
// may be one with no nodes yet. It narrows nothing if some node with the disk is in no group.
func (r *round) poolsWithDisk(b *bin, nodes []*state.Node) (pools corev1.NodeSelectorRequirement, narrows bool) {
	needed := map[state.Pool]uint64{}
	for _, m := range b.pods {
		for _, need := range m.needs {
			needed[need.Pool] = placement.Add(needed[need.Pool], need.Bytes)
		}
	}
	if len(needed) == 0 {
		return pools, false
	}
	with := slices.DeleteFunc(nodes, func(node *state.Node) bool {
		for pool, bytes := range needed {
			size, published := r.view.DiskSize(node.ID, pool)
			if !published || cmp.Or(b.pods[0].newDisks[pool], size) < bytes {
				return true
			}
		}
		return false
	})
	for _, label := range r.PoolLabels {
		pools = corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpIn}
		for _, node := range with {
			pools.Values = append(pools.Values, node.Object.Labels[label])
		}
		slices.Sort(pools.Values)
		if pools.Values = slices.Compact(pools.Values); len(with) > 0 && pools.Values[0] != "" {
			return pools, true
		}
	}
	return pools, false
}
