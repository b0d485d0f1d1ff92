package filters

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/object"
)

// A spread is one constraint of kube-scheduler's PodTopologySpread.
type spread struct {
	corev1.TopologySpreadConstraint
	selector labels.Selector
	// self is 1 if the pod counts for its own constraint.
	self int
	// eligible has the nodes whose pods count. nodes and pods are their numbers in each domain.
	eligible    map[*object.Node]bool
	nodes, pods counts[string]
	// domains counts the domains by their number of pods, so that the least is found without a pass over all.
	domains counts[int]
}

func requiredSpread(pod *object.Pod) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spread), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.ScheduleAnyway
	})
}

func (n *Newcomer) spreadOf(constraint corev1.TopologySpreadConstraint) *spread {
	s := &spread{TopologySpreadConstraint: constraint, selector: SelectorOf(constraint.LabelSelector)}
	for _, key := range s.MatchLabelKeys {
		if value, has := labelsOf(n.pod).Lookup(key); has {
			requirements, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
			s.selector = s.selector.Add(requirements...)
		}
	}
	if s.selector.Matches(labelsOf(n.pod)) {
		s.self = 1
	}
	s.eligible, s.nodes, s.pods, s.domains = map[*object.Node]bool{}, counts[string]{}, counts[string]{}, counts[int]{}
	for _, node := range n.cluster.Nodes {
		s.addNode(n, node)
	}
	return s
}

func (s *spread) addNode(n *Newcomer, node *object.Node) {
	honoursAffinity := ptr.Deref(s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor
	honoursTaints := ptr.Deref(s.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor
	switch {
	case slices.ContainsFunc(n.pod.Spread, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.ScheduleAnyway && !labels.Set(node.Labels).Has(c.TopologyKey)
	}):
	case honoursAffinity && (!n.selects(node) || !n.nodeAffinity.Has(node)):
	case honoursTaints && (slices.ContainsFunc(node.Taints, n.isKeptOffBy) || n.cluster.Cordoned[node] && n.isKeptOffBy(cordonTaint)):
	default:
		domain := node.Labels[s.TopologyKey]
		s.eligible[node] = true
		if s.nodes[domain]++; s.nodes[domain] == 1 {
			s.domains[0]++
		}
	}
}

// removeNode takes a node that has no pods.
func (s *spread) removeNode(node *object.Node) {
	if !s.eligible[node] {
		return
	}
	domain := node.Labels[s.TopologyKey]
	delete(s.eligible, node)
	s.nodes.add(domain, -1)
	if s.nodes[domain] == 0 {
		s.domains.add(0, -1)
	}
}

// add takes a pod of the same namespace. As in kube-scheduler, an empty selector counts none.
func (s *spread) add(pod *object.Pod, node *object.Node, copies int) {
	if pod.Details().Deleting || s.selector.Empty() || !s.selector.Matches(labelsOf(pod)) || !s.eligible[node] {
		return
	}
	domain := node.Labels[s.TopologyKey]
	s.domains.add(s.pods[domain], -1)
	s.pods.add(domain, copies)
	s.domains[s.pods[domain]]++
}

func (s *spread) check(node *object.Node, failures []Failure) []Failure {
	domain, labelled := node.Labels[s.TopologyKey]
	if !labelled {
		return append(failures, Failure{Rule: Spread, Subject: s.TopologyKey})
	}
	least := s.pods[domain]
	for pods := range s.domains {
		least = min(least, pods)
	}
	if len(s.nodes) < int(ptr.Deref(s.MinDomains, 1)) {
		least = 0
	}
	if skew := s.pods[domain] + s.self - least; skew > int(s.MaxSkew) {
		return append(failures, Failure{Rule: Spread, Subject: s.TopologyKey, Need: int64(skew), Free: int64(s.MaxSkew)})
	}
	return failures
}
