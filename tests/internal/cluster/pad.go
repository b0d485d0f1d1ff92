package cluster

import (
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pad adds what a kubelet would: labels, conditions and the list of cached images.
func pad(node *corev1.Node) {
	for i := range 12 {
		node.Labels[fmt.Sprint("feature.example.com/flag-", i)] = "true"
	}
	node.Annotations["csi.volume.kubernetes.io/nodeid"] = fmt.Sprintf(`{"topolvm.io":%q}`, node.Name)
	since := metav1.NewTime(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	for _, condition := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: condition, Status: corev1.ConditionFalse, LastHeartbeatTime: since, LastTransitionTime: since,
			Reason: "KubeletHasNo" + string(condition), Message: "kubelet has no " + string(condition),
		})
	}
	for i := range 46 {
		image := fmt.Sprint("images.example.com/platform/service-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%x", image, sha256.Sum256([]byte(image))), image + ":v1.22.333"}, SizeBytes: int64(100_000_000 + i),
		})
	}
}
