package admission

import (
	"cmp"
	"encoding/json"
	"sort"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
)

const weight = 100

// edits is what the webhook sets in a pod.
type edits struct {
	Metadata struct {
		// Annotations is for a pod that has some annotation already.
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		SchedulerName string           `json:"schedulerName,omitempty"`
		Affinity      *corev1.Affinity `json:"affinity,omitempty"`
	} `json:"spec"`
}

func newEdits() (e edits) {
	e.Metadata.Annotations = map[string]string{}
	return e
}

// patch is nil if there is no edit. It only ever adds, so it loses no field that this build's types do not know.
func (e edits) patch(current *corev1.Affinity) ([]byte, error) {
	none := newEdits()
	if e.Spec.Affinity != nil {
		none.Spec.Affinity = current
	}
	before, _ := json.Marshal(none) // These types always marshal.
	after, _ := json.Marshal(e)
	operations, err := jsonpatch.CreatePatch(before, after)
	if len(operations) == 0 {
		return nil, err
	}
	sort.Sort(jsonpatch.ByPath(operations))
	return json.Marshal(operations)
}

// beside is a job's affinity with its runner's node added.
func beside(current *corev1.Affinity, preference engine.Preference) *corev1.Affinity {
	affinity, node := cmp.Or(current.DeepCopy(), &corev1.Affinity{}), termFor(preference)
	nodes := cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{})
	affinity.NodeAffinity = nodes
	lists.Include(&nodes.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{Weight: weight, Preference: node})
	switch required := nodes.RequiredDuringSchedulingIgnoredDuringExecution; {
	case preference.Affinity != placement.Required:
	case required == nil:
		nodes.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{node}}
	default:
		// The terms are alternatives, so each is narrowed. An empty one matches no node, and adding to it would widen it.
		for i := range required.NodeSelectorTerms {
			if term := &required.NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
				lists.Include(&term.MatchExpressions, node.MatchExpressions...)
				lists.Include(&term.MatchFields, node.MatchFields...)
			}
		}
	}
	return affinity
}

// termFor uses the node's own hostname label, which need not equal its name.
func termFor(preference engine.Preference) corev1.NodeSelectorTerm {
	is := func(key, value string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
	}
	if preference.Hostname == "" {
		return corev1.NodeSelectorTerm{MatchFields: is(metav1.ObjectNameField, preference.Node)}
	}
	return corev1.NodeSelectorTerm{MatchExpressions: is(corev1.LabelHostname, preference.Hostname)}
}
