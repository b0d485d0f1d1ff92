package growth

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// maxShapeBytes keeps a tenant's selectors from making a placeholder too large.
const maxShapeBytes = 8 << 10

// A shapeKey is a digest, which is the same in every process.
type shapeKey string

// A shape is the pods that can use the same nodes and pools, whatever their sizes.
type shape struct {
	key shapeKey
	// selectors must all match a node.
	selectors   []*corev1.NodeSelector
	tolerations []corev1.Toleration
	// pinned is set if the pods name their nodes, or cannot be described to an autoscaler.
	pinned bool
	// matching has the nodes that the selectors allow, and usable those of them whose taints do too.
	matching, usable state.NodeSet
	// zoneKeys has the topology keys by which the pods count others, but for those of single nodes.
	zoneKeys []string
	// others names what the pods request beyond CPU and memory.
	others []corev1.ResourceName
	// templates is nil until needed.
	templates []template
	pods      []*member
}

// A member is a pod in a plan.
type member struct {
	*Pod
	shape    *shape
	milliCPU int64
}

// describe leaves the sets of nodes empty.
func describe(pod *Pod) *shape {
	s := &shape{selectors: slices.Clone(pod.reach)}
	if len(pod.NodeSelector) > 0 {
		var term corev1.NodeSelectorTerm
		for _, key := range slices.Sorted(maps.Keys(pod.NodeSelector)) {
			term.MatchExpressions = append(term.MatchExpressions, oneOf(key, pod.NodeSelector[key]))
		}
		s.selectors = append(s.selectors, selectorOf(term))
	}
	if a := pod.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		s.selectors = append(s.selectors, a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	// Every pod is given these two, and a placeholder will be too.
	s.tolerations = slices.DeleteFunc(slices.Clone(pod.Tolerations), func(t corev1.Toleration) bool {
		return t.Effect == corev1.TaintEffectNoExecute && (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable)
	})
	var pools []state.Pool
	for _, need := range pod.needs {
		pools = append(pools, need.Pool)
	}
	s.zoneKeys = slices.DeleteFunc(filters.TopologyKeys(pod.Pod), filters.NamesANode)
	for _, amount := range pod.requests().Others() {
		s.others = append(s.others, amount.Name)
	}
	slices.Sort(s.others)
	text, _ := json.Marshal(struct { // These types always marshal.
		Selectors   []*corev1.NodeSelector
		Tolerations []corev1.Toleration
		Pools       []state.Pool
		ZoneKeys    []string                         `json:",omitempty"`
		Others      []corev1.ResourceName            `json:",omitempty"`
		NewLabels   []corev1.NodeSelectorRequirement `json:",omitempty"`
	}{s.selectors, s.tolerations, pools, s.zoneKeys, s.others, pod.newLabels})
	digest := sha256.Sum256(text)
	s.key, s.pinned = shapeKey(hex.EncodeToString(digest[:16])), len(text) > maxShapeBytes
	for _, selector := range s.selectors {
		s.pinned = s.pinned || !slices.ContainsFunc(selector.NodeSelectorTerms, admitsNewNodes)
	}
	return s
}

// poolKeys lists the labels of which the pods require some value on a new node.
func (s *shape) poolKeys() (keys []string) {
	for _, r := range s.requirements() {
		if r.Operator == corev1.NodeSelectorOpIn {
			keys = append(keys, r.Key)
		}
	}
	return keys
}

// requirements has the first term of each selector that a new node can meet.
func (s *shape) requirements() (all []corev1.NodeSelectorRequirement) {
	for _, selector := range s.selectors {
		if i := slices.IndexFunc(selector.NodeSelectorTerms, admitsNewNodes); i >= 0 {
			all = append(all, selector.NodeSelectorTerms[i].MatchExpressions...)
		}
	}
	return all
}

// nodeNameSuffixes end the keys of labels that differ on every node. They take in less than filters.NamesANode does,
// because a pod may select its pool by a label such as node=storage, and that pool has to grow.
var nodeNameSuffixes = []string{"/hostname", "/node", "/nodename", "/nodeid"}

// admitsNewNodes is false for a term that names nodes, or that the API server would no longer take.
func admitsNewNodes(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchFields) == 0 && !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		namesNodes := slices.ContainsFunc(nodeNameSuffixes, func(end string) bool { return strings.HasSuffix(r.Key, end) })
		return namesNodes && r.Operator == corev1.NodeSelectorOpIn || len(validation.IsQualifiedName(r.Key)) > 0 ||
			slices.ContainsFunc(r.Values, func(value string) bool { return len(validation.IsValidLabelValue(value)) > 0 })
	})
}

func oneOf(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// meeting takes an empty list to be met by every node.
func meeting(match []corev1.NodeSelectorRequirement) func(*object.Node) bool {
	reach := filters.Selecting(selectorOf(corev1.NodeSelectorTerm{MatchExpressions: match}))
	return func(node *object.Node) bool { return len(match) == 0 || reach.Has(node) }
}

func selectorOf(term corev1.NodeSelectorTerm) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
}

func (s *shape) findNodes(nodes []*state.Node) {
	var reaches []filters.Reach
	for _, selector := range s.selectors {
		reaches = append(reaches, filters.Selecting(selector))
	}
	taints := filters.Compile(&object.Pod{Tolerations: s.tolerations})
	for _, node := range nodes {
		if slices.ContainsFunc(reaches, func(r filters.Reach) bool { return !r.Has(node.Object) }) {
			continue
		}
		s.matching.Add(node.ID)
		if len(taints.Check(node.Object)) == 0 {
			s.usable.Add(node.ID)
		}
	}
}

// matchLike asks for a node like the given one, in one term: of each of the pod's selectors the first term that it meets, and its zone if that matters.
func (m *member) matchLike(node *object.Node) (match []corev1.NodeSelectorRequirement, ok bool) {
	if !meeting(m.newLabels)(node) {
		return nil, false
	}
	for _, selector := range m.shape.selectors {
		i := slices.IndexFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
			return admitsNewNodes(term) && filters.Selecting(selectorOf(term)).Has(node)
		})
		if i < 0 {
			return nil, false
		}
		match = append(match, selector.NodeSelectorTerms[i].MatchExpressions...)
	}
	for _, key := range m.shape.zoneKeys {
		if zone, has := node.Labels[key]; has {
			match = append(match, oneOf(key, zone))
		}
	}
	return append(match, m.newLabels...), true
}
