package placeholder

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

func TestEachAutoscalerGetsItsOwnForm(t *testing.T) {
	zone := corev1.NodeSelectorRequirement{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}
	exclude := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"full"}}
	required := func(match ...corev1.NodeSelectorRequirement) *corev1.NodeSelector {
		return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: match}}}
	}
	wanted := []engine.Placeholder{{Match: []corev1.NodeSelectorRequirement{zone}, Exclude: exclude.Values, Requests: object.Resources{MilliCPU: 2000, Memory: 1 << 30}}}
	for autoscaler, want := range map[settings.Autoscaler]*corev1.NodeAffinity{
		settings.ClusterAutoscaler: {RequiredDuringSchedulingIgnoredDuringExecution: required(zone, exclude)},
		settings.Karpenter: {
			RequiredDuringSchedulingIgnoredDuringExecution:  required(zone),
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: required(exclude).NodeSelectorTerms[0]}},
		},
	} {
		pod := Pods(wanted, "own", autoscaler)[0]
		if diff := cmp.Diff(want, pod.Spec.Affinity.NodeAffinity); diff != "" {
			t.Errorf("%s (-want +got):\n%s", autoscaler, diff)
		}
		if requests := pod.Spec.Containers[0].Resources.Requests; requests.Cpu().String() != "2001m" || requests.Memory().String() != "1Gi" || !Is(pod) {
			t.Errorf("%s gets %v", autoscaler, pod)
		}
		// The API server refuses an empty term, and a NotIn with no values.
		if diff := cmp.Diff(&corev1.NodeAffinity{}, Pods([]engine.Placeholder{{}}, "own", autoscaler)[0].Spec.Affinity.NodeAffinity); diff != "" {
			t.Errorf("%s, for any node (-want +got):\n%s", autoscaler, diff)
		}
	}
}

func TestNamesFollowFromContentAlone(t *testing.T) {
	a, b := engine.Placeholder{Exclude: []string{"a"}}, engine.Placeholder{Exclude: []string{"b"}}
	names := func(wanted ...engine.Placeholder) map[string]bool {
		set := map[string]bool{}
		for _, pod := range Pods(wanted, "own", settings.Karpenter) {
			set[pod.Name] = true
		}
		return set
	}
	if first, second := names(a, a, b), names(b, a, a); len(first) != 3 || !cmp.Equal(first, second) {
		t.Errorf("the same three placeholders are named %v and %v", first, second)
	}
}
