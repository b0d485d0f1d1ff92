package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// goroutinesOf ends a Go process, which then lists its goroutines.
func goroutinesOf(p *Process) int {
	before := len(p.Log())
	p.Signal(syscall.SIGQUIT)
	time.Sleep(time.Second)
	p.Kill()
	return strings.Count(p.Log()[before:], "\ngoroutine ")
}

// BenchmarkSoak churns pods and nodes for ten minutes. The first four also have kills of either
// process. After those, one pair of processes has to last, through API server restarts and reloads.
func BenchmarkSoak(b *testing.B) {
	const duration, killing = 10 * time.Minute, 4 * time.Minute
	c := Start(b)
	c.AddNodes(Nodes(50, Node{Disk: SSD(100)}, nil)...)
	config, recording := WriteFile(b, "berth.yaml", ""), filepath.Join(b.TempDir(), "recording")
	berth := c.Berth("BERTH_CONFIG="+config, "BERTH_LEASE=default/berth", "BERTH_RECORD="+recording, "BERTH_RECORD_MAX_SIZE=4Mi")
	c.Schedule(Scheduler{URL: berth.URL, Flags: []string{"--same-node"}})
	c.Provision(Provisioning{Delay: 200 * time.Millisecond})

	type sample struct{ function, sidecar, goroutines float64 }
	var samples []sample
	var previous []Pod
	random, faults := rand.New(rand.NewPCG(5, 6)), map[string]int{}
	round := 0
	for started := time.Now(); time.Since(started) < duration; round++ {
		prefix := fmt.Sprint("round-", round, "-app")
		pods := Pods(prefix, 60, Pod{}, func(_ int, pod *Pod) { pod.Claims = Claims(1 + random.Int64N(30)) })
		c.AddNodes(Node{Name: prefix, Disk: SSD(0)})
		c.AddPods(pods...)
		c.DeletePods(previous...)
		previous = pods

		choices := []string{"reload", "bad edit", "reload", "none", "none", "API server", "function", "sidecar", "function", "sidecar"}
		if time.Since(started) > killing {
			choices = choices[:6]
		}
		fault := choices[random.IntN(len(choices))]
		switch faults[fault]++; fault {
		case "reload":
			Must(b, os.WriteFile(config, fmt.Appendf(nil, "default-divisor: %d\nscoring: %s", 1+round, []string{"log2", "spread", "binpack"}[round%3]), 0o600))
		case "bad edit":
			Must(b, os.WriteFile(config, []byte("default-divisor: 0"), 0o600))
			time.Sleep(time.Second)
			Must(b, os.WriteFile(config, nil, 0o600))
		case "API server":
			c.APIServer.Restart()
			c.WaitReady()
		case "function":
			berth.Function.Restart()
		case "sidecar":
			berth.Sidecar.Restart()
		}
		c.WaitPlaced(prefix, len(pods))
		Must(b, c.Client.CoreV1().Nodes().Delete(b.Context(), prefix, metav1.DeleteOptions{}))

		if time.Since(started) > killing+time.Minute {
			goroutines, err := berth.Metric("go_goroutines")
			Must(b, err)
			samples = append(samples, sample{berth.Function.Memory("VmRSS"), berth.Sidecar.Memory("VmRSS"), goroutines})
		}
	}
	c.WaitProvisioned()
	c.WaitInStep(berth)
	aged := goroutinesOf(berth.Sidecar)
	berth.Sidecar.Start()
	c.AddNodes(Node{Name: "last", Disk: SSD(1)})
	c.WaitInStep(berth)
	fresh := goroutinesOf(berth.Sidecar)
	berth.Function.Stop()
	Run(b, "replay", recording).Expect(b, 0)

	fmt.Printf("%d rounds of 60 pods; faults %v; %d over-commits\n", round, faults, c.OverCommits())
	if fmt.Printf("  sidecar goroutines   %d when new, %d late\n", fresh, aged); aged > fresh+10 {
		b.Error("the sidecar's goroutines grow")
	}
	for name, of := range map[string]func(sample) float64{
		"function MiB":        func(s sample) float64 { return s.function },
		"sidecar MiB":         func(s sample) float64 { return s.sidecar },
		"function goroutines": func(s sample) float64 { return s.goroutines },
	} {
		var series []float64
		for _, s := range samples {
			series = append(series, of(s))
		}
		first, last := quantile(series[:len(series)/3], 0.5), quantile(series[len(series)*2/3:], 0.5)
		if fmt.Printf("  %-20s %.0f early, %.0f late\n", name, first, last); last > 1.1*first+2 {
			b.Errorf("%s grows", name)
		}
	}
}
