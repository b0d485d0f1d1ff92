package filters

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/object"
)

// A term is one required pod affinity or anti-affinity, with the pods that count for it in each topology domain.
type term struct {
	key     string
	domains map[string]counts[*object.Pod]

	cluster    *Cluster
	pods       labels.Selector
	namespaces []string
	byLabels   labels.Selector
	// unsure is set, and byLabels selects nothing, if that needs labels of namespaces which are not known.
	unsure bool
}

func (c *Cluster) termOf(raw corev1.PodAffinityTerm, namespace string) *term {
	t := &term{key: raw.TopologyKey, cluster: c, pods: SelectorOf(raw.LabelSelector), namespaces: raw.Namespaces}
	t.byLabels = SelectorOf(raw.NamespaceSelector)
	if len(raw.Namespaces) == 0 && raw.NamespaceSelector == nil {
		t.namespaces = []string{namespace}
	}
	requirements, _ := t.byLabels.Requirements()
	if c.Namespaces == nil && slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName }) {
		t.byLabels, t.unsure = labels.Nothing(), true
	}
	return t
}

// SelectorOf selects nothing for a selector that the API server would have refused.
func SelectorOf(raw *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(raw)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func (t *term) selects(pod *object.Pod) bool {
	if !t.pods.Matches(labelsOf(pod)) {
		return false
	}
	return slices.Contains(t.namespaces, pod.Namespace) ||
		t.byLabels.Matches(labels.Merge(t.cluster.Namespaces[pod.Namespace], labels.Set{corev1.LabelMetadataName: pod.Namespace}))
}

func (t *term) add(pod *object.Pod, node *object.Node, copies int) {
	if domain, has := node.Labels[t.key]; has {
		count(&t.domains, domain, pod, copies)
	}
}

func (t *term) beside(node *object.Node) counts[*object.Pod] {
	if domain, has := node.Labels[t.key]; has {
		return t.domains[domain]
	}
	return nil
}

// repulsions are the anti-affinities of a cluster's pods. For these, the pods that count are those that have the term.
type repulsions struct {
	all []*term
	// byText lets replicas share their terms.
	byText map[string]*term
}

func (c *Cluster) repulsionsOf(pod *object.Pod) (terms []*term) {
	for _, raw := range pod.RequiredAntiAffinity() {
		encoded, _ := raw.Marshal() // It cannot fail, and sorts its maps.
		text := pod.Namespace + "/" + string(encoded)
		if c.byText == nil {
			c.byText = map[string]*term{}
		}
		if c.byText[text] == nil {
			c.byText[text] = c.termOf(raw, pod.Namespace)
			c.all = append(c.all, c.byText[text])
		}
		terms = append(terms, c.byText[text])
	}
	return terms
}

// podAffinity is kube-scheduler's InterPodAffinity for one pod.
type podAffinity struct {
	near, apart []*term
	// nearItself is set if the pod would satisfy its own affinity.
	nearItself bool
	// repelledBy has those among the first so many of the cluster's repulsions that select the pod.
	repelledBy []*term
	seen       int
}

func requiredAffinity(pod *object.Pod) []corev1.PodAffinityTerm {
	if pod.Affinity == nil || pod.Affinity.PodAffinity == nil {
		return nil
	}
	return pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func (c *Cluster) affinityOf(pod *object.Pod) (a podAffinity) {
	for _, raw := range requiredAffinity(pod) {
		a.near = append(a.near, c.termOf(raw, pod.Namespace))
	}
	for _, raw := range pod.RequiredAntiAffinity() {
		a.apart = append(a.apart, c.termOf(raw, pod.Namespace))
	}
	a.nearItself = a.attractedBy(pod)
	return a
}

// attractedBy follows kube-scheduler, for which another pod counts only if it matches every term.
func (a *podAffinity) attractedBy(pod *object.Pod) bool {
	return len(a.near) > 0 && !slices.ContainsFunc(a.near, func(t *term) bool { return !t.selects(pod) })
}

func (a *podAffinity) add(pod *object.Pod, node *object.Node, copies int) {
	if a.attractedBy(pod) {
		for _, t := range a.near {
			t.add(pod, node, copies)
		}
	}
	for _, t := range a.apart {
		if t.selects(pod) {
			t.add(pod, node, copies)
		}
	}
}

// mayGoFirst reports whether the pod is the first of a group that keeps together, and so free to start anywhere.
func (a *podAffinity) mayGoFirst() bool {
	return a.nearItself && !slices.ContainsFunc(a.near, func(t *term) bool { return len(t.domains) > 0 })
}

func (n *Newcomer) checkAffinity(node *object.Node, failures []Failure) []Failure {
	a := &n.affinity
	for _, t := range a.near {
		_, labelled := node.Labels[t.key]
		if !labelled || len(t.beside(node)) == 0 && !a.mayGoFirst() && !a.nearIsUnsure() && !n.cluster.Partial {
			failures = append(failures, Failure{Rule: Affinity, Subject: t.key})
			break
		}
	}
	for ; a.seen < len(n.cluster.all); a.seen++ {
		if t := n.cluster.all[a.seen]; t.selects(n.pod) {
			a.repelledBy = append(a.repelledBy, t)
		}
	}
	for _, terms := range [][]*term{a.apart, a.repelledBy} {
		for _, t := range terms {
			if others := t.beside(node); len(others) > 0 {
				return append(failures, Failure{Rule: AntiAffinity, Subject: t.key, Other: firstOf(others)})
			}
		}
	}
	return failures
}

func (a *podAffinity) nearIsUnsure() bool {
	return slices.ContainsFunc(a.near, func(t *term) bool { return t.unsure })
}

// NeedsNamespaces reports whether a term that bears on the pod was left out, because the labels of namespaces are not known.
func (n *Newcomer) NeedsNamespaces() bool {
	return slices.ContainsFunc(slices.Concat(n.affinity.near, n.affinity.apart), func(t *term) bool { return t.unsure }) ||
		slices.ContainsFunc(n.cluster.all, func(t *term) bool { return t.unsure && t.pods.Matches(labelsOf(n.pod)) })
}
