package bench

import (
	"fmt"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// roundTrip is between the API server and both kube-scheduler and the sidecar. A hold takes at least that long to settle.
const roundTrip = 100 * time.Millisecond

// A node with room for one claim passes for every pod, so a hold contests it all through the burst.
func BenchmarkRatioDistantBurst(b *testing.B) {
	const roomy, nearlyFull = 10000, 15
	c := Start(b)
	c.AddNodes(Nodes(10, Node{Disk: SSD(roomy)}, nil)...)
	c.Provision(Provisioning{Delay: 300 * time.Millisecond})
	r := race{pod: Pod{Claims: Claims(10)}, pods: 300, runs: 11, sampled: true, kubeconfig: c.Distant(roundTrip)}

	rates := map[int64][]float64{}
	for range r.runs {
		for _, gib := range []int64{roomy, nearlyFull} {
			c.Grow("node-0", "ssd", gib-roomy)
			berth := c.Berth("BERTH_KUBECONFIG=" + r.kubeconfig)
			config := Run(b, "scheduler-config", "--url", berth.URL).Expect(b, 0).Stdout
			rates[gib] = append(rates[gib], r.rate(b, c, config, berth))
			c.WaitInStep(berth)
			c.WaitProvisioned()
			berth.Sidecar.Stop()
			berth.Function.Stop()
			c.Grow("node-0", "ssd", roomy-gib)
		}
	}
	free, contested := quantile(rates[roomy], 0.5), quantile(rates[nearlyFull], 0.5)
	fmt.Printf("pods bound a second on ten nodes with a round trip of %v, medians [and each run]\n", roundTrip)
	fmt.Printf("  roomy disks          %5.1f %.0f\n", free, rates[roomy])
	fmt.Printf("  one node nearly full %5.1f %.0f: %.0f%%\n", contested, rates[nearlyFull], 100*contested/free)
	if count := c.OverCommits(); count > 0 {
		b.Errorf("berth over-committed %d times", count)
	}
}

// The pods fill the nodes exactly, so the last ones find their preferred node contested.
func BenchmarkRatioDistantPreferences(b *testing.B) {
	c := Start(b)
	nodes := Nodes(16, Node{Disk: SSD(100)}, nil)
	c.AddNodes(nodes...)
	kubeconfig := c.Distant(roundTrip)
	c.Schedule(Scheduler{URL: c.Berth("BERTH_KUBECONFIG=" + kubeconfig).URL, QPS: 5000, Kubeconfig: kubeconfig})
	c.Provision(Provisioning{Delay: 300 * time.Millisecond})

	pods := Pods("app", 160, Pod{Claims: Claims(10)}, func(i int, pod *Pod) { pod.Prefers = nodes[i%len(nodes)].Name })
	started := time.Now()
	c.AddPods(pods...)
	placed, preferred := c.WaitPlaced("app", len(pods)), 0
	for _, pod := range pods {
		if placed[pod.Name] == pod.Prefers {
			preferred++
		}
	}
	fmt.Printf("with a round trip of %v, %d of %d pods got their preferred node, in %.1f s\n", roundTrip, preferred, len(pods), time.Since(started).Seconds())
	if count := c.OverCommits(); count > 0 || preferred < len(pods) {
		b.Errorf("%d over-commits, and %d pods on another node than they prefer", count, len(pods)-preferred)
	}
}
