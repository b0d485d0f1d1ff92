package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/object"
)

// A nodeIndex finds nodes by name and by label, so that no check takes time in proportion to nodes times volumes.
type nodeIndex struct {
	all    []*object.Node
	byName map[string]*object.Node
	// byLabel has a label's key from its first use, and then its values.
	byLabel map[string]map[string][]*object.Node
}

func indexNodes(nodes []*object.Node) *nodeIndex {
	x := &nodeIndex{all: nodes, byName: map[string]*object.Node{}, byLabel: map[string]map[string][]*object.Node{}}
	for _, node := range nodes {
		x.byName[node.Name] = node
	}
	return x
}

func (x *nodeIndex) labelled(key, value string) []*object.Node {
	if x.byLabel[key] == nil {
		x.byLabel[key] = map[string][]*object.Node{}
		for _, node := range x.all {
			if value, has := node.Labels[key]; has {
				x.byLabel[key][value] = append(x.byLabel[key][value], node)
			}
		}
	}
	return x.byLabel[key][value]
}

func (x *nodeIndex) selectedBy(topology *metav1.LabelSelector) (nodes []*object.Node) {
	selector, err := metav1.LabelSelectorAsSelector(topology)
	if err != nil || topology == nil {
		return nil
	}
	candidates := x.all
	for key, value := range topology.MatchLabels {
		if fewer := x.labelled(key, value); len(fewer) < len(candidates) {
			candidates = fewer
		}
	}
	for _, node := range candidates {
		if selector.Matches(labels.Set(node.Labels)) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// homeOf is the node whose disk has the volume, which may be gone. It is empty for a volume that is not tied to one node.
func (x *nodeIndex) homeOf(v *object.Volume) string {
	affinity := v.NodeAffinity()
	if v.Node != "" || affinity == nil || len(affinity.NodeSelectorTerms) != 1 {
		return v.Node
	}
	term := affinity.NodeSelectorTerms[0]
	for _, match := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		if match.Operator != corev1.NodeSelectorOpIn || len(match.Values) != 1 || !filters.NamesANode(match.Key) {
			continue
		}
		if nodes := x.labelled(match.Key, match.Values[0]); len(nodes) > 0 {
			return nodes[0].Name
		}
		return match.Values[0]
	}
	return ""
}
