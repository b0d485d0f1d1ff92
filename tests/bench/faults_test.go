package bench

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// A trickle is pods that arrive at a steady pace, with the times at which each was made and bound.
type trickle struct{ made, bound map[string]time.Time }

// runTrickle strikes after a tenth of the pods, and waits until all are bound.
func runTrickle(b *testing.B, c *Cluster, pods []Pod, interval time.Duration, strike func()) trickle {
	t := trickle{made: map[string]time.Time{}}
	bindings := watchBindings(b, c, len(pods))
	var running sync.WaitGroup
	for i, pod := range pods {
		if i == len(pods)/10 {
			running.Go(strike)
		}
		t.made[pod.Name] = time.Now()
		pod.Edit = markRacing
		c.AddPods(pod)
		time.Sleep(interval)
	}
	running.Wait()
	t.bound = bindings()
	c.DeletePods(pods...)
	c.WaitProvisioned()
	return t
}

func (t trickle) waits() (waits []time.Duration) {
	for name, bound := range t.bound {
		waits = append(waits, bound.Sub(t.made[name]))
	}
	return waits
}

// pause is the longest time between two bindings.
func (t trickle) pause() (longest time.Duration) {
	times := slices.SortedFunc(maps.Values(t.bound), time.Time.Compare)
	for i := 1; i < len(times); i++ {
		longest = max(longest, times[i].Sub(times[i-1]))
	}
	return longest
}

// BenchmarkFaults has the relay connected to the replica that fails, and the Service choose that one for as long as it can.
func BenchmarkFaults(b *testing.B) {
	c := Start(b)
	c.AddNodes(fleet(5000)...)
	c.Provision(Provisioning{})
	const lease = "BERTH_LEASE=default/berth"
	owner := c.Berth(lease)
	owner.WaitMetric(1, "berth_ledger_owner")
	follower := c.Berth(lease)
	service := ServiceOf(b, owner, follower)
	scheduler := c.Schedule(RelayTo(b, service.URL()).Scheduler())
	storage := func(count int) []Pod { return Pods("app", count, Pod{Claims: Claims(1), Unmarked: true}, nil) }

	for _, fault := range []struct {
		name   string
		strike func(*Berth)
	}{
		{"is stopped", func(b *Berth) { service.Select(follower); b.Stop() }},
		{"is killed", (*Berth).Kill},
		{"hangs", func(b *Berth) { b.Signal(syscall.SIGSTOP) }},
	} {
		var pauses, longest []float64
		for range 3 {
			service.Favour(owner)
			t := runTrickle(b, c, storage(100), 150*time.Millisecond, func() { fault.strike(owner) })
			pauses, longest = append(pauses, t.pause().Seconds()), append(longest, slices.Max(t.waits()).Seconds())
			owner.Recover()
			owner, follower = follower, owner
			service.Select(owner, follower)
		}
		fmt.Printf("the owner %s: storage pods pause for %.1f s, and the unluckiest waits %.1f s\n", fault.name, pauses, longest)
	}

	waits := runTrickle(b, c, Pods("plain", 100, Pod{}, nil), 150*time.Millisecond, func() {
		owner.Signal(syscall.SIGSTOP)
		follower.Signal(syscall.SIGSTOP)
	}).waits()
	fmt.Printf("every replica hangs: plain pods wait %.2f s at the median, and %.2f s at worst\n", quantile(waits, 0.5).Seconds(), slices.Max(waits).Seconds())
	owner.Recover()
	follower.Recover()

	c.SlowWrites(2500 * time.Millisecond)
	with := runTrickle(b, c, storage(20), time.Second, func() {}).waits()
	scheduler.Kill()
	c.Schedule(Scheduler{})
	without := runTrickle(b, c, storage(20), time.Second, func() {}).waits()
	fmt.Printf("writes take 2.5 s: storage pods wait at most %.1f s, and %.1f s without berth\n", slices.Max(with).Seconds(), slices.Max(without).Seconds())
}
