package tests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// Split pods have two claims of 60 on nodes of 100, so each wrong "yes" leaves one with half of its volumes.
func splitPods(class string, count int) []Pod {
	return Pods("split", count, Pod{Claims: []Claim{{Class: class, GiB: 60}, {Class: class, GiB: 60}}, Unmarked: true}, nil)
}

func splitNodes() []Node {
	return append(Nodes(6, Node{Disk: SSD(100)}, nil), Node{Name: "overflow", Disk: SSD(0)})
}

// addSplitPods waits until berth has turned each of them down.
func addSplitPods(c *Cluster, class string, count int) {
	c.T.Helper()
	pods := splitPods(class, count)
	c.AddPods(pods...)
	for _, pod := range pods {
		c.WaitPending(pod.Name, "free space")
	}
}

func splitVolumes(c *Cluster) (asked []string) {
	for claim, node := range c.ClaimNodes() {
		if strings.HasPrefix(claim, "split") && node != "" {
			asked = append(asked, claim)
		}
	}
	return asked
}

func expectNoSplitVolume(t *testing.T, c *Cluster) {
	t.Helper()
	equal(t, "split pods' claims with a node", splitVolumes(c), nil)
	equal(t, "over-commits", c.OverCommits(), 0)
}

// stir has ordinary pods come and go until the test ends. Each has kube-scheduler try the waiting pods again.
func stir(c *Cluster) {
	var running sync.WaitGroup
	c.T.Cleanup(running.Wait)
	running.Go(func() {
		pods, ctx := c.Client.CoreV1().Pods(metav1.NamespaceDefault), c.T.Context()
		for i := 0; ctx.Err() == nil; i++ {
			// A failure only makes for one event less.
			_, _ = pods.Create(ctx, Pod{Name: fmt.Sprint("passing-", i)}.Object(), metav1.CreateOptions{})
			time.Sleep(200 * time.Millisecond)
			_ = pods.Delete(ctx, fmt.Sprint("passing-", i), metav1.DeleteOptions{})
		}
	})
}

// pair is two replicas behind a Service, the ledger's owner first.
func pair(t *testing.T, c *Cluster) (first, second *Berth, service *Service) {
	t.Helper()
	first = c.Berth(lease)
	owner(t, []*Berth{first})
	second = c.Berth(lease)
	return first, second, ServiceOf(t, first, second)
}

var probesPlaced atomic.Int32

// expectStoragePodPlaced shows that kube-scheduler has berth's answers again.
func expectStoragePodPlaced(t *testing.T, c *Cluster, since time.Time) {
	t.Helper()
	name := fmt.Sprint("small-", probesPlaced.Add(1), "-pod")
	c.AddPods(plainStoragePod(name))
	c.WaitPlaced(name, 1)
	t.Logf("a storage pod was bound %.1f s after the fault", time.Since(since).Seconds())
}

func hang(b *Berth) { b.Signal(syscall.SIGSTOP) }

func TestRelayKeepsSplitPodsOutWhileTheConnectedReplicaFails(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Provision(quick)
	first, second, service := pair(t, c)
	relay := RelayTo(t, service.URL())
	c.Schedule(relay.Scheduler())
	addSplitPods(c, "ssd", 6)
	stir(c)
	for _, fail := range []func(*Berth){(*Berth).Kill, hang} {
		for _, connected := range []*Berth{second, first} { // A follower, and then the owner.
			service.Favour(connected)
			expectStoragePodPlaced(t, c, time.Now())
			fail(connected)
			expectStoragePodPlaced(t, c, time.Now())
			connected.Recover()
			service.Select(first, second)
			expectNoSplitVolume(t, c)
		}
		first, second = second, first
	}
	equal(t, "pods passed without berth", relay.Metric("berth_relay_calls_total", "unchecked"), 0)
}

func TestSplitPodsGetStuckWithoutARelay(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Provision(quick)
	first, _, service := pair(t, c)
	service.Favour(first)
	c.Schedule(everyPod(service.URL()))
	addSplitPods(c, "ssd", 6)
	stir(c)
	first.Kill()
	Eventually(t, func() error {
		if c.OverCommits() == 0 {
			return errors.New("no over-commit")
		}
		return nil
	})
}

func TestGracefulStopsDropNoCall(t *testing.T) {
	t.Parallel()
	for _, relayed := range []bool{true, false} {
		t.Run(fmt.Sprint("relay=", relayed), func(t *testing.T) {
			c := start(t)
			c.AddNodes(splitNodes()...)
			c.Provision(quick)
			first, second, service := pair(t, c)
			config := everyPod(service.URL())
			var relay *Relay
			if relayed {
				relay = RelayTo(t, service.URL())
				config = relay.Scheduler()
			}
			scheduler := c.Schedule(config)
			addSplitPods(c, "ssd", 30)
			stir(c)
			for range 6 {
				third := c.Berth(lease)
				service.Select(second, third)
				first.Stop()
				first, second = second, third
			}
			expectStoragePodPlaced(t, c, time.Now())
			expectNoSplitVolume(t, c)
			equal(t, "calls that kube-scheduler skipped", strings.Count(scheduler.Log(), "Skipping extender"), 0)
			if relayed {
				equal(t, "calls that the relay answered itself", relay.AnsweredAlone(), 0)
			}
		})
	}
}

// BenchmarkFaults has the times.
func TestRelayPassesPlainPodsAtOnceAndStoragePodsAfterTheGrace(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Provision(quick)
	first, second, service := pair(t, c)
	relay := RelayTo(t, service.URL(), "--outage-grace=20s")
	c.Schedule(relay.Scheduler())
	hang(first)
	hang(second)
	c.AddPods(append(Pods("plain", 20, Pod{}, nil), plainStoragePod("storage"))...)
	c.WaitPlaced("plain", 20)
	c.WaitPending("storage", "the relay cannot reach it")
	c.WaitPlaced("storage", 1)
	relay.WaitState("passing")

	first.Recover()
	relay.WaitState("relaying")
	addSplitPods(c, "ssd", 1)
}

func TestLeaseStaysWhileWritesAreSlow(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Provision(quick)
	first, _, service := pair(t, c)
	c.Schedule(RelayTo(t, service.URL()).Scheduler())
	before := leaseHolder(c)
	c.SlowWrites(2500 * time.Millisecond)
	for _, prefix := range []string{"early", "late", "last"} {
		burst(t, c, tens(prefix, 5), 5)
	}
	equal(t, "the Lease's holder", leaseHolder(c), before)
	first.WaitMetric(1, "berth_ledger_owner")
}

func leaseHolder(c *Cluster) string {
	c.T.Helper()
	return c.Kubectl("get", "lease/berth", "--output=jsonpath={.spec.holderIdentity}").Expect(c.T, 0).Stdout
}

// queue-proxy drops Connection: close, so kube-scheduler never leaves the replica.
func TestReplicaBehindQueueProxyPassesCallsOnWithoutItsSidecar(t *testing.T) {
	BuildQueueProxy(t)
	t.Parallel()
	if !Isolated(t) {
		return
	}
	c := Start(t)
	c.AddNodes(contested()...)
	c.Provision(quick)
	first, second, service := pair(t, c)
	first.AddQueueProxy()
	service.Favour(first)
	c.Schedule(everyPod(service.URL()))
	first.Sidecar.Signal(syscall.SIGSTOP)
	stopped := time.Now()
	c.AddPods(rivals()...)
	c.WaitPlaced("app", 1)
	t.Logf("pods were bound again after %.1f s", time.Since(stopped).Seconds())
	c.WaitPlaced("app", len(rivals()))
	second.WaitMetric(1, "berth_ledger_owner")

	// Long after its snapshot has gone stale, the first replica still gets every call.
	first.WaitMetric(0, "berth_ready")
	before, err := first.Metric("berth_ledger_forwards_total", "answered")
	Must(t, err)
	addSplitPods(c, "ssd", 6)
	after, err := first.Metric("berth_ledger_forwards_total", "answered")
	Must(t, err)
	equal(t, "the split pods' calls were passed on", after >= before+6, true)
	expectNoSplitVolume(t, c)
}

// Nobody takes such a replica out of the Service until its node is declared lost, which takes longer than this test.
func TestLedgerSurvivesAnOwnerThatIsCutOff(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"everything", "the API server"} {
		t.Run("from "+from, func(t *testing.T) {
			c := start(t)
			c.AddNodes(contested()...)
			c.Provision(quick)
			link, kubeconfig := c.Link()
			first := c.Berth(lease, "BERTH_KUBECONFIG="+kubeconfig)
			owner(t, []*Berth{first})
			service := ServiceOf(t, first, c.Berth(lease))
			service.Favour(first)
			scheduler := RelayTo(t, service.URL()).Scheduler()
			scheduler.QPS = 15
			c.Schedule(scheduler)
			c.AddPods(rivals()...)
			c.WaitFor("app-0-0 selected")

			service.StopProbing()
			link.Cut()
			if from == "everything" {
				hang(first)
			}
			c.WaitPlaced("app", len(rivals()))
			c.WaitProvisioned()
			equal(t, "over-commits", c.OverCommits(), 0)
		})
	}
}

func TestFormerOwnerLeavesTheLeaseAlone(t *testing.T) {
	c := start(t)
	c.AddNodes(contested()...)
	first, second, _ := pair(t, c)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hang(first)
	owner(t, []*Berth{second})
	holder := leaseHolder(c)
	watch, err := c.Client.CoordinationV1().Leases(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{})
	Must(t, err)

	first.Recover()
	equal(t, "the owner", owner(t, []*Berth{first, second}).URL, second.URL)
	first.Stop()
	cancel()
	var holders []string
	for event := range watch.ResultChan() {
		if lease, ok := event.Object.(*coordinationv1.Lease); ok {
			holders = append(holders, *lease.Spec.HolderIdentity)
		}
	}
	equal(t, "the Lease's holders since", slices.Compact(holders), []string{holder})
}
