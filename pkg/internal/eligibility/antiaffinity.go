package eligibility

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/object"
)

// A term is one required anti-affinity, parsed.
type term struct {
	pods       labels.Selector
	namespaces []string
	// byName selects further namespaces. It is nothing if opaque is set.
	byName labels.Selector
	// opaque is set if namespaces are selected by labels other than their names, which berth does not read.
	opaque bool
}

// domains has, for the values of one topology key, a pod that is there.
type domains struct {
	key  string
	pods map[string]*object.Pod
}

// A repulsion is a term and where the pods that have it are.
type repulsion struct {
	term
	domains
}

func antiAffinityOf(pod *object.Pod) []corev1.PodAffinityTerm {
	if pod.Affinity == nil || pod.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func parse(raw *corev1.PodAffinityTerm, namespace string) term {
	t := term{pods: selectorOf(raw.LabelSelector), namespaces: raw.Namespaces, byName: selectorOf(raw.NamespaceSelector)}
	if len(raw.Namespaces) == 0 && raw.NamespaceSelector == nil {
		t.namespaces = []string{namespace}
	}
	requirements, _ := t.byName.Requirements()
	if slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName }) {
		t.byName, t.opaque = labels.Nothing(), true
	}
	return t
}

// selectorOf selects nothing for a selector that the API server would have refused.
func selectorOf(raw *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(raw)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func (t term) covers(namespace string) bool {
	return slices.Contains(t.namespaces, namespace) || t.byName.Matches(&object.Labels{{Key: corev1.LabelMetadataName, Value: namespace}})
}

func (t term) selects(pod *object.Pod) bool {
	if pod.Detail == nil {
		return t.pods.Matches(object.Labels(nil))
	}
	return t.pods.Matches(&pod.Detail.Labels)
}

// mark keeps the first pod by name, so that reports do not depend on the order of the input.
func (d domains) mark(pod *object.Pod, node *object.Node) {
	if value, has := node.Labels[d.key]; has && (d.pods[value] == nil || comparePods(pod, d.pods[value]) < 0) {
		d.pods[value] = pod
	}
}

func comparePods(a, b *object.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (o *Occupancy) repel(pod *object.Pod, node *object.Node) {
	terms := antiAffinityOf(pod)
	for i := range terms {
		encoded, _ := terms[i].Marshal() // It cannot fail, and sorts its maps.
		id := pod.Namespace + "/" + string(encoded)
		r := o.repelling[id]
		if r == nil {
			r = &repulsion{parse(&terms[i], pod.Namespace), domains{terms[i].TopologyKey, map[string]*object.Pod{}}}
			o.repelling[id] = r
		}
		r.mark(pod, node)
	}
}

// bar finds where the pod's own terms, and those of the residents, keep it from going.
func (n *Newcomer) bar(pod *object.Pod) {
	barred := func(key string) domains {
		i := slices.IndexFunc(n.barred, func(d domains) bool { return d.key == key })
		if i < 0 {
			i, n.barred = len(n.barred), append(n.barred, domains{key, map[string]*object.Pod{}})
		}
		return n.barred[i]
	}
	for _, raw := range antiAffinityOf(pod) {
		t, near := parse(&raw, pod.Namespace), barred(raw.TopologyKey)
		n.Unsure = n.Unsure || t.opaque
		if t.covers(pod.Namespace) && t.selects(pod) && !slices.Contains(n.Apart, raw.TopologyKey) {
			n.Apart = append(n.Apart, raw.TopologyKey)
		}
		for namespace, residents := range n.occupancy.byNamespace {
			if !t.covers(namespace) {
				continue
			}
			for _, r := range residents {
				if t.selects(r.pod) {
					near.mark(r.pod, r.node)
				}
			}
		}
	}
	for _, r := range n.occupancy.repelling {
		switch {
		case !r.selects(pod):
		case r.covers(pod.Namespace):
			near := barred(r.key)
			for value, other := range r.domains.pods {
				if near.pods[value] == nil || comparePods(other, near.pods[value]) < 0 {
					near.pods[value] = other
				}
			}
		case r.opaque:
			n.Unsure = true
		}
	}
	slices.SortFunc(n.barred, func(a, b domains) int { return cmp.Compare(a.key, b.key) })
}
