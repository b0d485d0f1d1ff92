package inspect

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/internal/eligibility"
	"github.com/berth/berth/pkg/object"
)

// A site is a cluster indexed for one question, which may change it.
type site struct {
	*Cluster
	// nodes is in the order of the names, as the engine's verdicts are.
	nodes     []*object.Node
	named     map[object.Key]*object.Node
	pods      map[object.Key]*object.Pod
	claims    map[object.Key]*object.Claim
	volumes   map[object.Key]*object.Volume
	classes   map[object.Key]*object.StorageClass
	drivers   map[object.Key]*object.Driver
	occupancy eligibility.Occupancy
	// taken has the Available volumes that imagined pods have used up.
	taken map[*object.Volume]bool

	// These are filled on first use: nodes by label key and value, and supplies by StorageClass.
	labelled map[string]map[string][]*object.Node
	supplies map[string]*supply
}

func (c *Cluster) site() *site {
	s := &site{
		Cluster: c, named: byKey[*object.Node](c), pods: byKey[*object.Pod](c), claims: byKey[*object.Claim](c),
		volumes: byKey[*object.Volume](c), classes: byKey[*object.StorageClass](c), drivers: byKey[*object.Driver](c),
		taken: map[*object.Volume]bool{}, labelled: map[string]map[string][]*object.Node{}, supplies: map[string]*supply{},
	}
	s.nodes = slices.SortedFunc(maps.Values(s.named), func(a, b *object.Node) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

// byKey lets the later of two copies in a dump count.
func byKey[T object.Object](c *Cluster) map[object.Key]T {
	all := All[T](c)
	index := make(map[object.Key]T, len(all))
	for _, o := range all {
		index[o.ID()] = o
	}
	return index
}

func named(name string) object.Key { return object.Key{Name: name} }

// nodeOf is where a pod is, or where kube-scheduler keeps its place while its volumes are made.
func (s *site) nodeOf(pod *object.Pod) string {
	if pod.NodeName != "" {
		return pod.NodeName
	}
	for _, volume := range pod.Volumes {
		if claim := s.claims[pod.ClaimOf(volume)]; claim != nil && claim.Volume == "" && claim.SelectedNode != "" {
			return claim.SelectedNode
		}
	}
	return ""
}

// occupy puts the pods that stay on their nodes. A nominated pod keeps its room from those that are no more important.
func (s *site) occupy(priority int32, stays func(*object.Pod) bool) {
	for _, pod := range s.pods {
		name := s.nodeOf(pod)
		if name == "" && pod.Priority >= priority {
			name = pod.NominatedNode
		}
		if node := s.named[named(name)]; node != nil && !pod.Finished && stays(pod) {
			s.occupancy.Add(pod, node)
		}
	}
}

func (s *site) withLabel(key, value string) []*object.Node {
	if s.labelled[key] == nil {
		s.labelled[key] = map[string][]*object.Node{}
		for _, node := range s.nodes {
			if value, has := node.Labels[key]; has {
				s.labelled[key][value] = append(s.labelled[key][value], node)
			}
		}
	}
	return s.labelled[key][value]
}

// reaching is the nodes from which a volume can be used.
func (s *site) reaching(volume *object.Volume) []*object.Node {
	candidates := s.nodes
	switch {
	case volume.Node != "":
		if node := s.named[named(volume.Node)]; node != nil {
			return []*object.Node{node}
		}
		return nil
	case volume.Label.Key != "":
		return s.withLabel(volume.Label.Key, volume.Label.Value)
	case volume.Affinity == nil:
		return candidates
	}
	for _, label := range requiredLabels(volume) {
		if nodes := s.withLabel(label.Key, label.Value); len(nodes) < len(candidates) {
			candidates = nodes
		}
	}
	reach := eligibility.VolumeReach(volume)
	return slices.DeleteFunc(slices.Clone(candidates), func(node *object.Node) bool { return !reach.Has(node) })
}

// requiredLabels lists labels that every node which reaches the volume has.
func requiredLabels(volume *object.Volume) (required []object.Label) {
	if affinity := volume.NodeAffinity(); affinity != nil && len(affinity.NodeSelectorTerms) == 1 {
		for _, match := range affinity.NodeSelectorTerms[0].MatchExpressions {
			if match.Operator == "In" && len(match.Values) == 1 {
				required = append(required, object.Label{Key: match.Key, Value: match.Values[0]})
			}
		}
	}
	return required
}

// homeOf is what a volume's node affinity calls the node whose disk it lies on. It is
// empty for one that lies in a zone or a pool of nodes, or anywhere.
func homeOf(volume *object.Volume) string {
	for _, label := range requiredLabels(volume) {
		if eligibility.NamesANode(label.Key) {
			return label.Value
		}
	}
	return ""
}

// A supply is what one StorageClass has for new claims, as kube-scheduler's own volume binding sees it.
type supply struct {
	// largest is the largest volume that a CSIStorageCapacity allows on each node that has one.
	largest map[*object.Node]uint64
	// available has the volumes that no claim has taken, smallest first.
	available map[*object.Node][]*object.Volume
}

func (s *site) supplyOf(class string) *supply {
	if known := s.supplies[class]; known != nil {
		return known
	}
	sup := &supply{map[*object.Node]uint64{}, map[*object.Node][]*object.Volume{}}
	s.supplies[class] = sup
	for _, capacity := range byKey[*object.Capacity](s.Cluster) {
		if capacity.Class != class {
			continue
		}
		for _, node := range s.selected(capacity.Topology) {
			sup.largest[node] = max(sup.largest[node], *cmp.Or(capacity.Maximum, &capacity.Bytes))
		}
	}
	var offered []*object.Volume
	for _, volume := range s.volumes {
		if volume.Class == class && volume.Offer != nil {
			offered = append(offered, volume)
		}
	}
	slices.SortFunc(offered, func(a, b *object.Volume) int { return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name)) })
	for _, volume := range offered {
		for _, node := range s.reaching(volume) {
			sup.available[node] = append(sup.available[node], volume)
		}
	}
	return sup
}

func (s *site) selected(topology *metav1.LabelSelector) []*object.Node {
	selector, err := metav1.LabelSelectorAsSelector(topology)
	if err != nil || topology == nil {
		return nil
	}
	candidates := s.nodes
	for key, value := range topology.MatchLabels {
		if nodes := s.withLabel(key, value); len(nodes) < len(candidates) {
			candidates = nodes
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(node *object.Node) bool { return !selector.Matches(labels.Set(node.Labels)) })
}
