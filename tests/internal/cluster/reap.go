package cluster

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReapPods does a kubelet's part in a graceful deletion: it removes a pod between half a second and a second after that began.
func (c *Cluster) ReapPods() {
	var running sync.WaitGroup
	c.T.Cleanup(running.Wait)
	running.Go(func() {
		ctx, pods, seen := c.T.Context(), c.Client.CoreV1().Pods(metav1.NamespaceDefault), map[string]bool{}
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			list, err := pods.List(ctx, metav1.ListOptions{})
			if err != nil {
				continue
			}
			for _, pod := range list.Items {
				if seen[string(pod.UID)] {
					_ = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)) // The next round tries again.
				}
				seen[string(pod.UID)] = pod.DeletionTimestamp != nil
			}
		}
	})
}
