package growth

import (
	"cmp"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// leastLife is a little longer than an autoscaler takes from one scan to the next.
const leastLife = 12 * time.Second

// A standing placeholder is one that is being asked for.
type standing struct {
	Placeholder
	requests amounts.List
	since    time.Time
}

// ask describes the first new nodes: those for the pods of the highest priority, and last those that the autoscaler has failed to add.
func (r *round) ask(bins []*bin) {
	priority := func(b *bin) int64 {
		if r.unanswered(b.pods[0]) {
			return math.MinInt32 - 1
		}
		return int64(slices.MaxFunc(b.pods, func(x, y *member) int { return cmp.Compare(x.Priority, y.Priority) }).Priority)
	}
	slices.SortStableFunc(bins, func(a, b *bin) int { return cmp.Compare(priority(b), priority(a)) })
	bins = bins[:min(len(bins), r.Limit)]
	wanted := make([]standing, len(bins))
	for i, b := range bins {
		wanted[i] = r.placeholderFor(b)
	}
	r.standing = r.keepStanding(bins, wanted)
	for i, s := range r.standing {
		r.plan.Placeholders = append(r.plan.Placeholders, s.Placeholder)
		if i < len(bins) {
			nodes := r.matching(s.Match)
			for _, shape := range bins[i].shapes {
				r.noteAsked(shape.pods[0], s, nodes)
			}
		}
	}
}

// keepStanding lets the placeholders that exist stand for the wanted ones wherever they would bring a node of use, since
// an autoscaler cannot act on one that changes with every pod. After those it lists the surplus that is too young to go.
func (r *round) keepStanding(bins []*bin, wanted []standing) []standing {
	slices.SortStableFunc(r.standing, func(a, b standing) int { return a.since.Compare(b.since) })
	var surplus []standing
	served := make([]bool, len(bins))
	for _, old := range r.standing {
		best, isCurrent := -1, false
		for i, b := range bins {
			if !old.asksLike(wanted[i].Placeholder) {
				continue
			}
			isCurrent = true
			serves := amounts.Holds(b.node, old.requests) && slices.ContainsFunc(b.pods, func(m *member) bool { return m.requests().Beyond(old.requests) == nil })
			if serves && !served[i] && (best < 0 || old.Requests == wanted[i].Requests) {
				best = i
			}
		}
		if best >= 0 {
			wanted[best], served[best] = old, true
		} else if isCurrent && r.now.Sub(old.since) < leastLife {
			surplus = append(surplus, old)
		}
	}
	return append(wanted, surplus[:min(len(surplus), r.Limit-len(wanted))]...)
}

// asksLike reports whether two placeholders differ at most in their requests.
func (p Placeholder) asksLike(other Placeholder) bool {
	return slices.Equal(p.Exclude, other.Exclude) && reflect.DeepEqual(p.Match, other.Match) &&
		reflect.DeepEqual(p.Tolerations, other.Tolerations) && reflect.DeepEqual(p.AntiAffinity, other.AntiAffinity)
}

func (r *round) placeholderFor(b *bin) standing {
	p := standing{Placeholder: Placeholder{Tolerations: b.shapes[0].tolerations}, since: r.now}
	lists.Include(&p.Match, b.match...)
	for _, m := range b.pods {
		p.requests.Add(m.requests(), 1)
		for _, term := range m.RequiredAntiAffinity() {
			// A new node has no pods, but its zone may have.
			term = corev1.PodAffinityTerm{LabelSelector: term.LabelSelector, Namespaces: m.namespacesOf(term), NamespaceSelector: term.NamespaceSelector, TopologyKey: term.TopologyKey}
			text, _ := json.Marshal(term) // It always marshals.
			if _, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil && term.TopologyKey != corev1.LabelHostname && len(text) < maxShapeBytes && len(p.AntiAffinity) < maxShapes {
				lists.Include(&p.AntiAffinity, term)
			}
		}
	}
	p.Requests = p.requests.Resources()
	for _, amount := range p.requests.Others() {
		if p.Others == nil {
			p.Others = corev1.ResourceList{}
		}
		p.Others[amount.Name] = *resource.NewQuantity(amount.Value, resource.DecimalSI)
	}
	lists.Include(&p.Match, r.kindsWithDisk(b, r.matching(p.Match))...)
	for _, node := range r.matching(p.Match) {
		// The autoscaler must go on seeing a use for a new node until that shows its disk, or it removes the node again.
		awaited := slices.ContainsFunc(b.pods, func(m *member) bool { return r.isNew(node, m.Patience) && !r.publishes(node, m) })
		if hostname := node.Object.Labels[corev1.LabelHostname]; !awaited && hostname != "" {
			p.Exclude = append(p.Exclude, hostname)
		}
	}
	return p
}

func (r *round) matching(match []corev1.NodeSelectorRequirement) (nodes []*state.Node) {
	meets := meeting(match)
	for _, node := range r.nodes {
		if meets(node.Object) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// kindsWithDisk keeps the autoscaler to the groups and instance types that have shown enough disk, or it would choose cheaper ones.
// It leaves that to the settings if those select the nodes.
func (r *round) kindsWithDisk(b *bin, nodes []*state.Node) (kinds []corev1.NodeSelectorRequirement) {
	needed := map[state.Pool]uint64{}
	for _, m := range b.pods {
		for _, need := range m.needs {
			if m.newLabels == nil {
				needed[need.Pool] = placement.Add(needed[need.Pool], need.Bytes)
			}
		}
	}
	if len(needed) == 0 {
		return nil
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
		if kinds = valuesOf(label, with); kinds != nil {
			break
		}
	}
	if b.enlarged || !slices.ContainsFunc(with, func(node *state.Node) bool { return node.ID == b.like }) {
		return kinds
	}
	return append(kinds, valuesOf(corev1.LabelInstanceTypeStable, with)...)
}

// valuesOf requires one of the values that the nodes have for a label. It is nil if any lacks the label.
func valuesOf(label string, nodes []*state.Node) []corev1.NodeSelectorRequirement {
	var values []string
	for _, node := range nodes {
		values = append(values, node.Object.Labels[label])
	}
	slices.Sort(values)
	if len(values) == 0 || values[0] == "" {
		return nil
	}
	return []corev1.NodeSelectorRequirement{oneOf(label, slices.Compact(values)...)}
}
