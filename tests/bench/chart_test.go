package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// BenchmarkRatioChart runs the chart's own pods. Only its scheduler is started anew for each run, with the chart's file,
// as it is, with the floor in place of the relay, and with no extenders.
func BenchmarkRatioChart(b *testing.B) {
	c := Start(b)
	c.AddNodes(fleet(5000)...)
	c.Provision(Provisioning{})
	c.Helm("install", "berth", "../../config/chart", "--namespace=berth-system", "--create-namespace", "--set=image.repository=berth").Expect(b, 0)
	release := c.RunRelease("berth", "berth-system")
	countJobsBesideRunners(b, c)
	release.KillSchedulers()

	shipped := c.Kubectl("get", "configmap/berth-scheduler", "--namespace=berth-system", `--output=jsonpath={.data.scheduler\.yaml}`).Expect(b, 0).Stdout
	bare, _, _ := strings.Cut(shipped, "extenders:")
	through := func(url string) string { return strings.ReplaceAll(shipped, "http://127.0.0.1:9254", url) }
	configs := []struct{ name, text string }{{"berth", through(release.Relays[0].URL)}, {"floor", through(startFloor(b))}, {"no extender", bare}}
	watched := map[string][]*Process{"API server": {c.APIServer, c.Etcd}, "relay": {release.Relays[0].Process}}
	for _, replica := range release.Replicas {
		watched["berth"] = append(watched["berth"], replica.Function, replica.Sidecar)
	}

	for _, r := range []race{
		{name: "plain pods", pods: 1000, runs: 7},
		{name: "pods with a claim", pod: Pod{Claims: Claims(1), Unmarked: true}, pods: 300, runs: 5},
	} {
		r.sampled, r.scheduler, r.qps, r.watched = true, "berth-scheduler", 500, watched
		rates, spent := make([][]float64, len(configs)), make([]map[string]time.Duration, len(configs))
		for i := range configs {
			spent[i] = map[string]time.Duration{}
		}
		for range r.runs {
			for i, config := range configs {
				r.spent = spent[i]
				rates[i] = append(rates[i], r.rate(b, c, config.text, release.Replicas[0]))
			}
		}
		fmt.Printf("%s bound a second on 5,000 nodes, medians [and each run], and CPU time a pod\n", r.name)
		for i, config := range configs {
			fmt.Printf("  %-12s %5.1f %.0f: berth has %.0f%% of it;", config.name, quantile(rates[i], 0.5), rates[i], 100*quantile(rates[0], 0.5)/quantile(rates[i], 0.5))
			for _, name := range []string{"kube-scheduler", "API server", "relay", "berth"} {
				fmt.Printf(" %s %.2f ms", name, ms(spent[i][name])/float64(r.pods*r.runs))
			}
			fmt.Println()
		}
	}
}

func countJobsBesideRunners(b *testing.B, c *Cluster) {
	runners := Pods("runner", 100, Pod{CPU: "1", Env: map[string]string{"ACTIONS_RUNNER_SAME_NODE_PREFERENCE": "true"}}, nil)
	jobs := Pods("job", 100, Pod{CPU: "1"}, func(i int, pod *Pod) { pod.Runner = runners[i].Name })
	c.AddPods(runners...)
	homes := c.WaitPlaced("runner", 100)
	c.AddPods(jobs...)
	placed, beside := c.WaitPlaced("job", 100), 0
	for _, job := range jobs {
		if placed[job.Name] == homes[job.Runner] {
			beside++
		}
	}
	if fmt.Println(beside, "of 100 jobs are beside their runners"); beside < 100 {
		b.Fail()
	}
	c.DeletePods(append(runners, jobs...)...)
}
