package bench

import (
	"fmt"
	"testing"

	. "github.com/berth/berth/tests/internal/cluster"
)

// How fast runners that keep room for their jobs are bound, on the largest cluster.
func BenchmarkRatioRunners(b *testing.B) {
	c := Start(b)
	populate(b, c)
	configFor := func(url string) string {
		return Run(b, "scheduler-config", "--url", url, "--every-pod").Expect(b, 0).Stdout
	}
	floor := startFloor(b)
	runner := Pod{CPU: "1", Annotations: map[string]string{"berth.local/job-requests": "cpu=3,memory=2Gi"}}

	fmt.Println("annotated runners bound a second beside 150,000 pods on 5,000 nodes, medians [and each run]")
	for _, r := range []race{
		{name: "default sampling", pod: runner, pods: 1500, runs: 3, running: runningPods, sampled: true},
		{name: "all nodes scored", pod: runner, pods: 300, runs: 3, running: runningPods},
	} {
		var floors, berths []float64
		var function, sidecar float64
		for range r.runs {
			floors = append(floors, r.rate(b, c, configFor(floor), nil))
			berth := c.Berth()
			berths = append(berths, r.rate(b, c, configFor(berth.URL), berth))
			function, sidecar = max(function, berth.Function.Memory("VmHWM")), max(sidecar, berth.Sidecar.Memory("VmHWM"))
			berth.Sidecar.Stop()
			berth.Function.Stop()
		}
		ours, least := quantile(berths, 0.5), quantile(floors, 0.5)
		fmt.Printf("  %-17s berth %5.1f %.0f, floor %5.1f %.0f: %.0f%% of the floor; peaks: function %.0f MiB, sidecar %.0f MiB\n",
			r.name, ours, berths, least, floors, 100*ours/least, function, sidecar)
	}
}
