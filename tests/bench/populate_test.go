package bench

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/berth/berth/tests/internal/cluster"
)

const runningPods = 150_000

// populate makes 5,000 nodes and 150,000 running pods, a third of them with a bound claim and its volume.
// Each pod, claim and volume is a copy of one that the API server has completed in a dry run.
func populate(b *testing.B, c *Cluster) {
	nodes := fleet(5000)
	c.AddNodes(nodes...)
	core, dryRun := c.Client.CoreV1(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	model := Pod{Name: "model", On: nodes[0].Name, Env: map[string]string{"MODE": "production"}, Edit: func(pod *corev1.Pod) {
		requests := pod.Spec.Containers[0].Resources.Requests
		requests[corev1.ResourceCPU], requests[corev1.ResourceMemory] = resource.MustParse("250m"), resource.MustParse("512Mi")
	}}
	plainPod, err := core.Pods(corev1.NamespaceDefault).Create(b.Context(), model.Object(), dryRun)
	Must(b, err)
	model.Claims = []Claim{{Name: "model", Class: "ssd", GiB: 10}}
	storagePod, err := core.Pods(corev1.NamespaceDefault).Create(b.Context(), model.Object(), dryRun)
	Must(b, err)
	claim := model.Claims[0].Object()
	claim.UID, claim.Annotations, claim.Spec.VolumeName = "model", map[string]string{SelectedNode: model.On}, "model"
	volume, err := core.PersistentVolumes().Create(b.Context(), Volume(claim, model.On), dryRun)
	Must(b, err)
	claim, err = core.PersistentVolumeClaims(corev1.NamespaceDefault).Create(b.Context(), claim, dryRun)
	Must(b, err)

	c.Restore(func(yield func(Stored) bool) {
		for i := range runningPods {
			uid := func(kind int) types.UID { return types.UID(fmt.Sprintf("%08d-0000-4000-8000-%012d", kind, i)) }
			pod, name, node := plainPod, fmt.Sprintf("checkout-service-7d9f8b6c54-%06d", i), nodes[i%len(nodes)].Name
			if i%3 == 0 {
				claim.Name, claim.UID, claim.Annotations[SelectedNode] = "data-"+name, uid(0), node
				own := Volume(claim, node)
				volume.Name, volume.UID, claim.Spec.VolumeName = own.Name, uid(1), own.Name
				volume.Spec.ClaimRef, volume.Spec.CSI, volume.Spec.NodeAffinity = own.Spec.ClaimRef, own.Spec.CSI, own.Spec.NodeAffinity
				pod, storagePod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName = storagePod, claim.Name
				if !yield(claim) || !yield(volume) {
					return
				}
			}
			if pod.Name, pod.UID, pod.Spec.NodeName = name, uid(2), node; !yield(pod) {
				return
			}
		}
	})
}
