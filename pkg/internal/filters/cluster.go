// Package filters has kube-scheduler's default filters, apart from those about amounts and volumes.
// A Pod needs only the node. A Cluster adds the filters that depend on other pods.
package filters

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/object"
)

// A Cluster is the pods that are on nodes. Set the exported fields before the first Add.
type Cluster struct {
	Nodes []*object.Node
	// Namespaces has the labels of each. It is nil if those are not known.
	Namespaces map[string]labels.Set
	// SinglePod has the claims whose access mode is ReadWriteOncePod.
	SinglePod map[object.Key]bool
	// Partial is set if the pods that are bound already are not known, so that any of them may satisfy an affinity.
	Partial bool
	// Cordoned has the nodes that are taken to have a cordon's taint.
	Cordoned map[*object.Node]bool

	byNamespace map[string]counts[resident]
	hostPorts   map[*object.Node]counts[*object.Pod]
	claimUsers  map[object.Key]counts[*object.Pod]
	repulsions
	// followers are the Newcomers whose rules count other pods.
	followers []*Newcomer
	weighed   map[string]*Newcomer
}

type resident struct {
	pod  *object.Pod
	node *object.Node
}

// counts has no entry of 0.
type counts[K comparable] map[K]int

func (c counts[K]) add(key K, delta int) {
	c[key] += delta
	if c[key] == 0 {
		delete(c, key)
	}
}

func count[Group, K comparable](groups *map[Group]counts[K], group Group, key K, delta int) {
	if *groups == nil {
		*groups = map[Group]counts[K]{}
	}
	if (*groups)[group] == nil {
		(*groups)[group] = counts[K]{}
	}
	members := (*groups)[group]
	members.add(key, delta)
	if len(members) == 0 {
		delete(*groups, group)
	}
}

// firstOf goes by name, so that reports do not depend on the order of the input.
func firstOf(pods counts[*object.Pod]) (first object.Key) {
	for pod := range pods {
		if first == (object.Key{}) || pod.String() < first.String() {
			first = pod.Key
		}
	}
	return first
}

// Add puts so many copies of a pod on a node, or takes them off if that is below zero.
func (c *Cluster) Add(pod *object.Pod, node *object.Node, copies int) {
	count(&c.byNamespace, pod.Namespace, resident{pod, node}, copies)
	if pod.Details().HostPorts {
		count(&c.hostPorts, node, pod, copies)
	}
	for _, claim := range c.singlePodClaims(pod) {
		count(&c.claimUsers, claim, pod, copies)
	}
	for _, repulsion := range c.repulsionsOf(pod) {
		repulsion.add(pod, node, copies)
	}
	for _, n := range c.followers {
		n.add(pod, node, copies)
	}
}

// AddNode adds an empty node, which must be empty again for the undo. Undo the latest first.
func (c *Cluster) AddNode(node *object.Node) (undo func()) {
	c.Nodes = append(c.Nodes, node)
	for _, n := range c.followers {
		for _, s := range n.spread {
			s.addNode(n, node)
		}
	}
	return func() {
		c.Nodes = c.Nodes[:len(c.Nodes)-1]
		for _, n := range c.followers {
			for _, s := range n.spread {
				s.removeNode(node)
			}
		}
	}
}

// TopologyKeys lists, sorted, those by which a pod's required rules count other pods.
func TopologyKeys(pod *object.Pod) (keys []string) {
	for _, constraint := range requiredSpread(pod) {
		keys = append(keys, constraint.TopologyKey)
	}
	for _, term := range slices.Concat(pod.RequiredAntiAffinity(), requiredAffinity(pod)) {
		keys = append(keys, term.TopologyKey)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// WeighOnce is Weigh, but gives replicas of one pod the same Newcomer. It is for a Cluster with no SinglePod claims.
func (c *Cluster) WeighOnce(pod *object.Pod) *Newcomer {
	if TopologyKeys(pod) == nil || pod.Details().HostPorts {
		return c.Weigh(pod)
	}
	own := map[string]string{}
	for _, label := range pod.Details().Labels {
		own[label.Key] = label.Value
	}
	if pod.Backlog != nil {
		own = pod.Backlog.Labels
	}
	rules, _ := json.Marshal(corev1.Pod{ // It always marshals.
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: own},
		Spec:       corev1.PodSpec{Affinity: pod.Affinity, TopologySpreadConstraints: pod.Spread, NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations},
	})
	if c.weighed == nil {
		c.weighed = map[string]*Newcomer{}
	}
	if c.weighed[string(rules)] == nil {
		c.weighed[string(rules)] = c.Weigh(pod)
	}
	return c.weighed[string(rules)]
}

func (c *Cluster) singlePodClaims(pod *object.Pod) (claims []object.Key) {
	for _, volume := range pod.Volumes {
		if key := pod.ClaimOf(volume); c.SinglePod[key] {
			claims = append(claims, key)
		}
	}
	return claims
}

// A Newcomer is a pod weighed against a Cluster, like the state of kube-scheduler's PreFilter. It follows every later Add.
type Newcomer struct {
	*Pod
	cluster  *Cluster
	pod      *object.Pod
	claims   []object.Key
	affinity podAffinity
	spread   []*spread
}

// Weigh takes time in proportion to all pods if this one has an affinity to others or spreads, and else next to none.
func (c *Cluster) Weigh(pod *object.Pod) *Newcomer {
	n := &Newcomer{Pod: Compile(pod), cluster: c, pod: pod, claims: c.singlePodClaims(pod), affinity: c.affinityOf(pod)}
	for _, constraint := range requiredSpread(pod) {
		n.spread = append(n.spread, n.spreadOf(constraint))
	}
	if len(n.spread)+len(n.affinity.near)+len(n.affinity.apart) == 0 {
		return n
	}
	c.followers = append(c.followers, n)
	for _, residents := range c.byNamespace {
		for r, copies := range residents {
			n.add(r.pod, r.node, copies)
		}
	}
	return n
}

func (n *Newcomer) add(pod *object.Pod, node *object.Node, copies int) {
	n.affinity.add(pod, node, copies)
	if pod.Namespace == n.pod.Namespace {
		for _, s := range n.spread {
			s.add(pod, node, copies)
		}
	}
}

// CheckOtherPods is empty if no other pod keeps this one off the node, and none is missing there.
func (n *Newcomer) CheckOtherPods(node *object.Node) (failures []Failure) {
	for _, claim := range n.claims {
		if users := n.cluster.claimUsers[claim]; len(users) > 0 {
			failures = append(failures, Failure{Rule: SinglePod, Subject: claim.String(), Other: firstOf(users)})
		}
	}
	for _, port := range n.pod.Details().Ports {
		users := counts[*object.Pod]{}
		for other := range n.cluster.hostPorts[node] {
			if slices.ContainsFunc(other.Detail.Ports, func(used corev1.ContainerPort) bool { return conflict(port, used) }) {
				users[other] = 1
			}
		}
		if len(users) > 0 {
			failures = append(failures, Failure{Rule: HostPort, Subject: string(protocolOf(port)), Need: int64(port.HostPort), Other: firstOf(users)})
			break
		}
	}
	for _, s := range n.spread {
		failures = s.check(node, failures)
	}
	return n.checkAffinity(node, failures)
}

func protocolOf(port corev1.ContainerPort) corev1.Protocol {
	return cmp.Or(port.Protocol, corev1.ProtocolTCP)
}

func conflict(a, b corev1.ContainerPort) bool {
	const everyAddress = "0.0.0.0"
	one, other := cmp.Or(a.HostIP, everyAddress), cmp.Or(b.HostIP, everyAddress)
	return a.HostPort == b.HostPort && protocolOf(a) == protocolOf(b) && (one == other || one == everyAddress || other == everyAddress)
}

// SpreadKeys lists the topology keys over which copies of the pod spread.
func (n *Newcomer) SpreadKeys() (keys []string) {
	for _, s := range n.spread {
		if s.self > 0 {
			keys = append(keys, s.TopologyKey)
		}
	}
	return keys
}

// OrderMatters reports whether the node that one copy of the pod gets can change how many more fit. It
// cannot where copies compete by one topology key alone, beside keeping off each other's nodes.
func (n *Newcomer) OrderMatters() bool {
	keys := n.SpreadKeys()
	for _, t := range n.affinity.apart {
		if t.selects(n.pod) && !slices.Contains(keys, t.key) && n.cluster.groupsNodes(t.key) {
			keys = append(keys, t.key)
		}
	}
	return len(keys) > 1 || n.affinity.mayGoFirst()
}

// groupsNodes reports whether two nodes have the same value of a label.
func (c *Cluster) groupsNodes(key string) bool {
	seen := map[string]bool{}
	for _, node := range c.Nodes {
		if value, has := node.Labels[key]; has {
			if seen[value] {
				return true
			}
			seen[value] = true
		}
	}
	return false
}

func labelsOf(pod *object.Pod) labels.Labels {
	switch {
	case pod.Detail != nil:
		return &pod.Detail.Labels
	case pod.Backlog != nil:
		return labels.Set(pod.Backlog.Labels)
	}
	return labels.Set(nil)
}
