package bench

import (
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/berth/berth/tests/internal/cluster"
)

// populate makes 5,000 nodes and 150,000 running pods, a third of them with a bound claim and its volume.
func populate(b *testing.B, c *Cluster) {
	nodes := fleet(5000)
	c.AddNodes(nodes...)
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range 150_000 {
		creating.Go(func() error {
			pod := Pod{Name: fmt.Sprintf("checkout-service-7d9f8b6c54-%06d", i), On: nodes[i%len(nodes)].Name, Env: map[string]string{"MODE": "production"}}
			if i%3 == 0 {
				pod.Claims = []Claim{{Name: "data-" + pod.Name, Class: "ssd", GiB: 10}}
				claim := pod.Claims[0].Object()
				claim.UID = types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", i))
				volume := Volume(claim, pod.On)
				claim.Annotations, claim.Spec.VolumeName = map[string]string{SelectedNode: pod.On}, volume.Name
				_, claimErr := c.Client.CoreV1().PersistentVolumeClaims(corev1.NamespaceDefault).Create(b.Context(), claim, metav1.CreateOptions{})
				_, volumeErr := c.Client.CoreV1().PersistentVolumes().Create(b.Context(), volume, metav1.CreateOptions{})
				if err := errors.Join(claimErr, volumeErr); err != nil {
					return err
				}
			}
			_, err := c.Client.CoreV1().Pods(corev1.NamespaceDefault).Create(b.Context(), pod.Object(), metav1.CreateOptions{})
			return err
		})
	}
	Must(b, creating.Wait())
}

func BenchmarkRatioMemory(b *testing.B) {
	Binary(b)
	c := Start(b)
	populate(b, c)
	fmt.Println("5,000 nodes, 150,000 pods, 50,000 claims and their volumes")
	started := time.Now()
	berth := c.Berth()
	syncs := 0
	report := func(when string) {
		var took [][]string
		Eventually(b, func() error {
			if took = regexp.MustCompile(`"synced".*"took":"([^"]+)"`).FindAllStringSubmatch(berth.Sidecar.Log(), -1); len(took) <= syncs {
				return errors.New("the sidecar has not synced")
			}
			return nil
		})
		berth.WaitMetric(150_000, "berth_snapshot_objects", `"Pod"`)
		berth.WaitMetric(50_000, "berth_snapshot_objects", `"PersistentVolumeClaim"`)
		stream, err := time.ParseDuration(took[syncs][1])
		Must(b, err)
		fmt.Printf("  %-28s ready after %4.1f s, %.1f s after the stream opened; peaks: function %3.0f MiB, sidecar %3.0f MiB\n",
			when, time.Since(started).Seconds(), stream.Seconds(), berth.Function.Memory("VmHWM"), berth.Sidecar.Memory("VmHWM"))
		syncs, started = syncs+1, time.Now()
	}
	report("both start")
	berth.Function.Restart()
	report("the function restarts")
	// The function now holds two snapshots for a while.
	berth.Sidecar.Restart()
	report("the sidecar restarts")
}
