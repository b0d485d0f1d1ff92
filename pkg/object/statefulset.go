package object

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A StatefulSet is read only by the operator's commands. Encode keeps nothing but its name.
type StatefulSet struct {
	Key
	Replicas int
	// FirstOrdinal is the number in the name of its first pod.
	FirstOrdinal int
	// Pod is a replica as the API server would store it, without the volumes of Claims.
	Pod *Pod
	// Claims is its volumeClaimTemplates.
	Claims []PodVolume
}

// Kind implements Object.
func (*StatefulSet) Kind() Kind { return KindStatefulSet }

type wireStatefulSet struct {
	header
	Spec struct {
		Replicas *int `json:"replicas"`
		Ordinals struct {
			Start int `json:"start"`
		} `json:"ordinals"`
		Template wirePod     `json:"template"`
		Claims   []wireClaim `json:"volumeClaimTemplates"`
	} `json:"spec"`
	Status struct {
		Revision string `json:"updateRevision"`
	} `json:"status"`
}

func (w wireStatefulSet) object() (_ Object, err error) {
	set := &StatefulSet{Key: w.Metadata.namespaced(), Replicas: ptr.Deref(w.Spec.Replicas, 1)}
	set.FirstOrdinal = w.Spec.Ordinals.Start
	template := w.Spec.Template
	template.Metadata.Key = set.Key
	template.Metadata.Labels = with(template.Metadata.Labels, appsv1.ControllerRevisionHashLabelKey, w.Status.Revision)
	template.defaultRequests()
	template.joinLabelKeys()
	if set.Pod, err = template.pod(true); err != nil {
		return nil, err
	}
	for _, claim := range w.Spec.Claims {
		name := claim.Metadata.Name
		spec, err := claim.Spec.spec(set.Namespace, claim.Metadata.Annotations)
		if err != nil {
			return nil, fmt.Errorf("volumeClaimTemplate %.64q: %w", name, err)
		}
		set.Claims = append(set.Claims, PodVolume{Name: name, Template: &spec})
		set.Pod.Volumes = slices.DeleteFunc(set.Pod.Volumes, func(v PodVolume) bool { return v.Name == name })
	}
	return set, nil
}

// defaultRequests does to a template what the API server does only to pods: a limit stands in for a missing request.
// The pod's own limit does so only if no container asks for the resource, or if that is huge pages.
func (w *wirePod) defaultRequests() {
	asked := map[corev1.ResourceName]bool{}
	for _, containers := range [][]wireContainer{w.Spec.Containers, w.Spec.InitContainers} {
		for i := range containers {
			containers[i].Resources.requestLimits(nil)
			for name := range containers[i].Resources.Requests {
				asked[name] = !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
			}
		}
	}
	if w.Spec.Resources != nil {
		w.Spec.Resources.requestLimits(asked)
	}
}

func (r *wireRequirements) requestLimits(except map[corev1.ResourceName]bool) {
	if r.Requests == nil {
		r.Requests = wireResources{}
	}
	for name, limit := range r.Limits {
		if r.Requests[name] == "" && !except[name] {
			r.Requests[name] = limit
		}
	}
}

// joinLabelKeys adds a pod affinity's label keys to its selector, as the API server does for a pod.
func (w *wirePod) joinLabelKeys() {
	terms := (&Pod{Affinity: w.Spec.Affinity}).RequiredAntiAffinity()
	if w.Spec.Affinity != nil && w.Spec.Affinity.PodAffinity != nil {
		terms = slices.Concat(terms, w.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	join := func(term corev1.PodAffinityTerm, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, has := w.Metadata.Labels[key]; has && term.LabelSelector != nil {
				term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for _, term := range terms {
		join(term, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		join(term, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

func (s *StatefulSet) encode() ([]byte, error) { return json.Marshal(headerOf(s)) }
