package bench

import (
	"fmt"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// What berth costs the pods that have no use for it.
func BenchmarkRatioBystanders(b *testing.B) {
	c := Start(b)
	c.AddNodes(fleet(5000)...)
	berth := c.Berth()
	printed := func(flags ...string) string {
		return Run(b, append([]string{"scheduler-config", "--url", berth.URL}, flags...)...).Expect(b, 0).Stdout
	}
	configs := []struct{ name, config string }{{"no extender", ""}, {"the printed config", printed()}, {"--every-pod", printed("--every-pod")}}
	rates := make([][]float64, len(configs))
	for range 3 {
		for i, with := range configs {
			rates[i] = append(rates[i], race{pods: 1200, sampled: true}.rate(b, c, with.config, berth))
		}
	}
	fmt.Println("pods without storage bound a second on 5,000 nodes, medians [and each run]")
	for i, with := range configs {
		fmt.Printf("  %-19s %5.1f %.0f: %.0f%%\n", with.name, quantile(rates[i], 0.5), rates[i], 100*quantile(rates[i], 0.5)/quantile(rates[0], 0.5))
	}
}

// The creations are dry runs, so that etcd's time does not drown the webhook's. Those that
// the webhook is shown alternate with those that it is not, so both meet the same machine.
func BenchmarkRatioRouting(b *testing.B) {
	c := Start(b)
	c.AddNodes(Nodes(5000, Node{Disk: SSD(100)}, nil)...)
	c.AddClaim(Claim{Name: "data", Class: "ssd", GiB: 1})
	c.Router("BERTH_ROUTE_TO=second")
	times := map[string][]time.Duration{}
	for range 3000 {
		for namespace, scheduler := range map[string]string{"default": "second", "kube-system": "default-scheduler"} {
			started := time.Now()
			admitted, _ := c.DryRun(Pod{Namespace: namespace, Claims: []Claim{{Name: "data", Elsewhere: true}}, Unmarked: true})
			if times[namespace] = append(times[namespace], time.Since(started)); admitted.Spec.SchedulerName != scheduler {
				b.Fatalf("the pod goes to %s, want %s", admitted.Spec.SchedulerName, scheduler)
			}
		}
	}
	for _, q := range []float64{0.5, 0.99} {
		without, with := ms(quantile(times["kube-system"], q)), ms(quantile(times["default"], q))
		fmt.Printf("creating a pod, quantile %v: %.2f ms, and %.2f ms with routing, which adds %.2f ms\n", q, without, with, with-without)
	}
}
