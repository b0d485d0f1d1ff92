package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/object"
)

// Hooks 0.7 label a container action's Job with its runner, but not the Job's pod.
func TestAnUnlabelledStepPodFindsItsRunner(t *testing.T) {
	const long = "a-scale-set-whose-name-is-rather-long-indeed-x7k2p-runner-9qz4d"
	for name, tc := range map[string]struct{ job, volume, claim, runner string }{
		"a step":                 {"runner-step-0a1b2c3d", "work", "runner-work", "runner"},
		"a name that is cut":     {long[:49] + "-step-0a1b2c3d", "work", long + "-work", long},
		"another Job":            {"runner-backup", "work", "runner-work", ""},
		"another runner's claim": {"runner-step-0a1b2c3d", "work", "runner-2-work", ""},
		"another volume":         {"runner-step-0a1b2c3d", "data", "runner-work", ""},
	} {
		for _, node := range []string{"", "a"} {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "step", Labels: map[string]string{"job-name": tc.job}},
				Spec: corev1.PodSpec{NodeName: node, Volumes: []corev1.Volume{{Name: tc.volume, VolumeSource: corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: tc.claim},
				}}}},
			}
			trimmed, err := Trim(object.KindPod, pod, Extras{})
			if err != nil {
				t.Fatal(err)
			}
			if got := trimmed.(*object.Pod).Runner; got != tc.runner {
				t.Errorf("%s, on node %q: its runner is %q, want %q", name, node, got, tc.runner)
			}
		}
	}
}
