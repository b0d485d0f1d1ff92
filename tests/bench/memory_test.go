package bench

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// With EARLIER naming another berth binary, the two take turns on the same cluster.
func BenchmarkRatioMemory(b *testing.B) {
	ours, earlier := Binary(b), os.Getenv("EARLIER")
	c := Start(b)
	populate(b, c)
	fmt.Println("5,000 nodes, 150,000 pods, 50,000 claims and their volumes")
	var oursReady, earlierReady []float64
	for range 3 {
		oursReady = append(oursReady, startUp(b, c, "berth", ours)...)
		if earlier == "" {
			return
		}
		earlierReady = append(earlierReady, startUp(b, c, "the earlier berth", earlier)...)
	}
	now, before := quantile(oursReady, 0.5), quantile(earlierReady, 0.5)
	fmt.Printf("a new sidecar is ready after a median of %.1f s, which is %.0f%% of the earlier %.1f s\n", now, 100*now/before, before)
}

// startUp starts a replica and restarts each of its processes. It returns the seconds that each new sidecar took.
func startUp(b *testing.B, c *Cluster, name, binary string) []float64 {
	fmt.Println(name)
	env := []string{"BERTH_KUBECONFIG=" + c.Kubeconfig, "BERTH_FEED=sidecar", "BERTH_WAKE_OBJECT=default/berth-wake"}
	berth, syncs := ServeWith(b, env, []string{binary, "serve"}), 0
	var sidecarBefore, functionBefore time.Duration
	measure := func(when string, start func()) float64 {
		started, serverBefore, etcdBefore := time.Now(), c.APIServer.CPU(), c.Etcd.CPU()
		start()
		Eventually(b, func() error {
			if strings.Count(berth.Sidecar.Log(), `"synced"`) <= syncs {
				return errors.New("the sidecar has not synced")
			}
			return nil
		})
		ready := time.Since(started).Seconds()
		berth.WaitMetric(runningPods, "berth_snapshot_objects", `"Pod"`)
		berth.WaitMetric(50_000, "berth_snapshot_objects", `"PersistentVolumeClaim"`)
		fmt.Printf("  %-22s ready after %4.1f s; peaks: function %3.0f MiB, sidecar %3.0f MiB\n",
			when, ready, berth.Function.Memory("VmHWM"), berth.Sidecar.Memory("VmHWM"))
		fmt.Printf("  %-22s CPU seconds: sidecar %.1f, function %.1f, API server %.1f, etcd %.1f\n", "",
			(berth.Sidecar.CPU() - sidecarBefore).Seconds(), (berth.Function.CPU() - functionBefore).Seconds(),
			(c.APIServer.CPU() - serverBefore).Seconds(), (c.Etcd.CPU() - etcdBefore).Seconds())
		syncs++
		return ready
	}
	first := measure("both start", func() { berth.FeedWith(env, []string{binary, "sidecar"}) })
	sidecarBefore = berth.Sidecar.CPU()
	measure("the function restarts", berth.Function.Restart)
	// The function now holds two snapshots for a while.
	sidecarBefore, functionBefore = 0, berth.Function.CPU()
	second := measure("the sidecar restarts", berth.Sidecar.Restart)
	berth.Sidecar.Stop()
	berth.Function.Stop()
	return []float64{first, second}
}
