// Package placeholder is the form of the pods that show an autoscaler the need for a node. No
// scheduler serves their schedulerName, so they never run.
package placeholder

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/settings"
)

const (
	// Name is their schedulerName, their PriorityClass and the value of their Label.
	Name = "berth-placeholder"
	// Label is the key of the label by which they are found.
	Label = "app.kubernetes.io/name"
	image = "registry.k8s.io/pause:3.10"
)

// Is reports whether a pod is a placeholder.
func Is(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == Name && pod.Labels[Label] == Name }

// Pods names each after its spec, so that every replica makes the same pods for the same wishes.
func Pods(wanted []engine.Placeholder, namespace string, autoscaler settings.Autoscaler) []*corev1.Pod {
	var pods []*corev1.Pod
	copies := map[[sha256.Size]byte]int{}
	for _, p := range wanted {
		spec := specOf(p, autoscaler)
		text, _ := json.Marshal(spec) // It always marshals.
		hash := sha256.Sum256(text)
		copies[hash]++
		pods = append(pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("%s-%x-%d", Name, hash[:5], copies[hash]), Labels: map[string]string{Label: Name}},
			Spec:       spec,
		})
	}
	return pods
}

// specOf meets the restricted Pod Security standard.
func specOf(p engine.Placeholder, autoscaler settings.Autoscaler) corev1.PodSpec {
	// With a little more CPU than its pods, an autoscaler packs it before them, and so on the new node.
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(p.Requests.MilliCPU+1, resource.DecimalSI)}
	if p.Requests.Memory > 0 {
		requests[corev1.ResourceMemory] = *resource.NewQuantity(p.Requests.Memory, resource.BinarySI)
	}
	maps.Copy(requests, p.Others)
	// Without this, Karpenter would add one large node for them all.
	apart := corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{Label: Name}}, TopologyKey: corev1.LabelHostname}
	return corev1.PodSpec{
		SchedulerName: Name, PriorityClassName: Name, Tolerations: p.Tolerations,
		Affinity: &corev1.Affinity{
			NodeAffinity:    nodeAffinityOf(p, autoscaler),
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: append([]corev1.PodAffinityTerm{apart}, p.AntiAffinity...)},
		},
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(0)),
		SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Containers: []corev1.Container{{
			Name: "placeholder", Image: image, Resources: corev1.ResourceRequirements{Requests: requests, Limits: p.Others},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}},
	}
}

// nodeAffinityOf excludes the existing nodes in the one form that the autoscaler acts on. cluster-autoscaler
// ignores preferences. Karpenter refuses to require a hostname, but adds a node to meet a preference.
func nodeAffinityOf(p engine.Placeholder, autoscaler settings.Autoscaler) *corev1.NodeAffinity {
	affinity, match := &corev1.NodeAffinity{}, p.Match
	exclude := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: p.Exclude}
	switch {
	case len(p.Exclude) == 0:
	case autoscaler == settings.Karpenter:
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{
			{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{exclude}}},
		}
	default:
		match = append(slices.Clone(match), exclude)
	}
	if len(match) > 0 {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: match}}}
	}
	return affinity
}
