package bench

import (
	"fmt"
	"testing"

	. "github.com/berth/berth/tests/internal/cluster"
)

func printedFor(b *testing.B, url string, flags ...string) string {
	return Run(b, append([]string{"scheduler-config", "--url", url}, flags...)...).Expect(b, 0).Stdout
}

func memoryOf(b *testing.B, relay *Relay) string {
	if relay.Memory("RssAnon") > 30 {
		b.Error("the relay has over 30 MiB of its own")
	}
	return fmt.Sprintf("%.0f MiB of its own, and %.0f MiB at its peak with the %.0f MiB of the binary that it maps",
		relay.Memory("RssAnon"), relay.Memory("VmHWM"), relay.Memory("RssFile"))
}

func BenchmarkRatioRelay(b *testing.B) {
	c := Start(b)
	c.AddNodes(fleet(5000)...)
	c.Provision(Provisioning{})
	berth := c.Berth()
	relay := RelayTo(b, berth.URL)
	configs := []string{printedFor(b, berth.URL, "--every-pod"), printedFor(b, relay.URL, "--every-pod", "--relay")}

	fmt.Println("pods bound a second by kube-scheduler on 5,000 nodes, medians [and each run]")
	for _, r := range []race{
		{name: "default sampling", pod: Pod{Annotated: SSD(10)}, pods: 1000, runs: 7, sampled: true},
		{name: "all nodes scored", pod: Pod{Annotated: SSD(10)}, pods: 150, runs: 3},
		{name: "sampled, with claims and holds", pod: Pod{Claims: Claims(1)}, pods: 400, runs: 3, sampled: true},
	} {
		var direct, relayed []float64
		for range r.runs {
			direct, relayed = append(direct, r.rate(b, c, configs[0], berth)), append(relayed, r.rate(b, c, configs[1], berth))
		}
		with, without := quantile(relayed, 0.5), quantile(direct, 0.5)
		fmt.Printf("  %-31s relay %5.1f %.0f, none %5.1f %.0f: %.0f%%\n", r.name, with, relayed, without, direct, 100*with/without)
	}
	fmt.Println("the relay has", memoryOf(b, relay))
}

func BenchmarkRelayWithWholeNodes(b *testing.B) {
	berth := Serve(b, nil)
	relay, request := RelayTo(b, berth.URL), WholeRequest(Pod{}, fleet(5000))
	for _, state := range []string{"answers", "is down"} {
		for range 20 {
			answer, err := Fetch(relay.URL+"/predicate", request)
			if Must(b, err); len(answer) < len(request)*9/10 {
				b.Fatalf("the answer is %.200s", answer)
			}
		}
		fmt.Printf("after 20 requests of %d MB while berth %s, the relay has %s\n", len(request)/1e6, state, memoryOf(b, relay))
		berth.Function.Kill()
	}
}
