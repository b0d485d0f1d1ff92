package admission

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
)

const (
	weight = 100

	affinityPath  = "/spec/affinity"
	nodePath      = affinityPath + "/nodeAffinity"
	preferredPath = nodePath + "/preferredDuringSchedulingIgnoredDuringExecution"
	requiredPath  = nodePath + "/requiredDuringSchedulingIgnoredDuringExecution"
)

// A patch only ever adds, so it loses no field that this build's types do not know.
type patch []operation

type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

func (p *patch) add(path, value string) {
	*p = append(*p, operation{"add", path, json.RawMessage(value)})
}

func (p *patch) addText(path, text string) {
	value, _ := json.Marshal(text) // A string always marshals.
	p.add(path, string(value))
}

type element interface {
	corev1.PreferredSchedulingTerm | corev1.NodeSelectorTerm | corev1.NodeSelectorRequirement
}

// include appends an element to the list at path, unless the list has it.
func include[E element](p *patch, path string, list []E, element E) {
	if slices.ContainsFunc(list, func(e E) bool { return reflect.DeepEqual(e, element) }) {
		return
	}
	value, err := json.Marshal(element)
	if err != nil {
		panic(err) // Strings and integers always marshal.
	}
	if len(list) == 0 {
		p.add(path, "[]")
	}
	p.add(path+"/-", string(value))
}

func patchFor(affinity *corev1.Affinity, preference engine.Preference) patch {
	var p patch
	if affinity == nil {
		affinity = &corev1.Affinity{}
		p.add(affinityPath, "{}")
	}
	current := affinity.NodeAffinity
	if current == nil {
		current = &corev1.NodeAffinity{}
		p.add(nodePath, "{}")
	}
	node := termFor(preference)
	include(&p, preferredPath, current.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{Weight: weight, Preference: node})
	if preference.Affinity == placement.Required {
		p.narrow(current.RequiredDuringSchedulingIgnoredDuringExecution, node)
	}
	return p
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

// narrow adds the node to every required term, because the terms are alternatives.
func (p *patch) narrow(required *corev1.NodeSelector, node corev1.NodeSelectorTerm) {
	if required == nil {
		p.add(requiredPath, "{}")
		include(p, requiredPath+"/nodeSelectorTerms", nil, node)
		return
	}
	for i, term := range required.NodeSelectorTerms {
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue // An empty term matches no node, so adding to it would widen it.
		}
		path := fmt.Sprintf("%s/nodeSelectorTerms/%d", requiredPath, i)
		for _, requirement := range node.MatchExpressions {
			include(p, path+"/matchExpressions", term.MatchExpressions, requirement)
		}
		for _, requirement := range node.MatchFields {
			include(p, path+"/matchFields", term.MatchFields, requirement)
		}
	}
}
