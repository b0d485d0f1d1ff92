package tests

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

var quick = Provisioning{Delay: 300 * time.Millisecond}

func bySecondScheduler(pod *corev1.Pod) { pod.Spec.SchedulerName = "berth" }

func nodeName(i int) string { return "node-" + strconv.Itoa(i) }

// uneven is 20 nodes with room for 100 claims of 10 GiB between them.
func uneven() []Node {
	return Nodes(20, Node{}, func(i int, node *Node) { node.Disk = SSD([]int64{10, 20, 40, 60, 120}[i%5]) })
}

func tens(prefix string, count int) []Pod {
	return Pods(prefix, count, Pod{Claims: Claims(10)}, nil)
}

// burst adds the pods at once, and expects fitting of them to be bound with no over-commit.
func burst(t *testing.T, c *Cluster, pods []Pod, fitting int) Placements {
	t.Helper()
	started := time.Now()
	c.AddPods(pods...)
	prefix, _, _ := strings.Cut(pods[0].Name, "-")
	placed := c.WaitPlaced(prefix, fitting)
	t.Logf("%d pods bound after %.1f s", len(placed), time.Since(started).Seconds())
	c.WaitProvisioned()
	equal(t, "over-commits", c.OverCommits(), 0)
	return placed
}

// expectOverCommits is the control for a burst: without the guard under test, it must go wrong.
func expectOverCommits(t *testing.T, c *Cluster, pods []Pod) {
	t.Helper()
	started := time.Now()
	c.AddPods(pods...)
	Eventually(t, func() error {
		if c.OverCommits() > 0 {
			return nil
		}
		// It is a race, so one burst can get through by luck.
		if len(c.Placed("app")) == len(pods) {
			c.DeletePods(pods...)
			c.WaitProvisioned()
			c.AddPods(pods...)
		}
		return errors.New("no over-commit")
	})
	time.Sleep(3 * time.Second)
	t.Logf("%d over-commits after %.1f s", c.OverCommits(), time.Since(started).Seconds())
}

func TestBurst(t *testing.T) {
	c, b := running(t, uneven())
	burst(t, c, tens("app", 100), 100)
	c.WaitInStep(b)
}

func TestBurstOverCommitsWithoutTheLedger(t *testing.T) {
	c := start(t)
	c.AddNodes(uneven()...)
	c.Schedule(Scheduler{URL: Serve(t, nil, "--feed=none").URL, Flags: []string{"--compat"}})
	c.Provision(quick)
	expectOverCommits(t, c, tens("app", 100))
}

func TestBurstOfMixedSizes(t *testing.T) {
	c, b := running(t, uneven())
	size := func(i int) int64 { return []int64{1, 3, 7, 10, 15, 24}[i%6] }
	c.AddPods(Pods("app", 102, Pod{}, func(i int, pod *Pod) { pod.Claims = Claims(size(i)) })...)
	// Which pods are left over depends on the order, but none of them may fit anywhere.
	Eventually(t, func() error {
		placed, free := c.Placed("app"), map[string]int64{}
		for _, node := range uneven() {
			free[node.Name] = node.Disk["ssd"]
		}
		for i := range 102 {
			free[placed[fmt.Sprint("app-", i)]] -= size(i)
		}
		for i := range 102 {
			for node, room := range free {
				if placed[fmt.Sprint("app-", i)] == "" && size(i) <= room {
					return fmt.Errorf("app-%d is pending, but fits on %s", i, node)
				}
			}
		}
		return nil
	})
	c.WaitInStep(b)
	equal(t, "over-commits", c.OverCommits(), 0)
}

func TestBurstOfTwiceTheRoom(t *testing.T) {
	c, b := running(t, uneven())
	burst(t, c, tens("app", 200), 100)
	c.WaitInStep(b)
	equal(t, "bound pods", len(c.Placed("app")), 100)
	equal(t, "over-commits", c.OverCommits(), 0)
}

// topolvm/topolvm#117
func TestBurstOnOneNode(t *testing.T) {
	c, _ := running(t, []Node{{Name: "a", Disk: SSD(10)}})
	pods := Pods("app", 5, Pod{Claims: Claims(3)}, nil)
	placed := burst(t, c, pods, 3)
	for _, pod := range pods {
		if placed[pod.Name] == "" {
			c.WaitPending(pod.Name, "out of VG free space")
		}
		equal(t, "the selected node of "+pod.Name, c.ClaimNodes()[pod.Name+"-0"], placed[pod.Name])
	}
	equal(t, "over-commits", c.OverCommits(), 0)
}

func TestBurstWithSlowProvisioning(t *testing.T) {
	c := start(t)
	c.AddNodes(uneven()...)
	c.Schedule(Scheduler{URL: c.Berth().URL})
	c.Provision(Provisioning{Delay: 5 * time.Second})
	burst(t, c, tens("app", 100), 100)
}

func TestBurstWhileVolumesAreDeleted(t *testing.T) {
	c, b := running(t, uneven())
	old := tens("old", 60)
	burst(t, c, old, 60)
	c.AddPods(tens("new", 100)...)
	for _, pod := range old {
		c.DeletePods(pod)
		time.Sleep(20 * time.Millisecond)
	}
	c.WaitPlaced("new", 100)
	c.WaitInStep(b)
	equal(t, "over-commits", c.OverCommits(), 0)
}

// Something that no claim shows takes space, so the disks are smaller than berth had learned.
func TestBurstAfterAnUnrelatedDrop(t *testing.T) {
	c, b := running(t, Nodes(20, Node{Disk: SSD(60)}, nil))
	burst(t, c, tens("early", 20), 20)
	for i := range 20 {
		c.Grow(nodeName(i), "ssd", -20)
	}
	c.WaitInStep(b)
	burst(t, c, tens("app", 100), 60)
	c.WaitInStep(b)
	equal(t, "over-commits", c.OverCommits(), 0)
}

func TestBurstOfTwoClassesAPod(t *testing.T) {
	c, _ := running(t, Nodes(10, Node{}, func(i int, node *Node) {
		node.Disk = []Disk{{"ssd": 40, "hdd": 1000}, {"ssd": 500, "hdd": 120}}[i%2]
	}))
	burst(t, c, Pods("app", 50, Pod{Claims: []Claim{{Class: "ssd", GiB: 10}, {Class: "hdd", GiB: 20}}}, nil), 50)
}

func TestBurstOfTwoNamesForOneDeviceClass(t *testing.T) {
	c, _ := running(t, []Node{{Name: "a", Disk: Disk{"ssd": 100, "00default": 100}}}, "BERTH_DEFAULT_DEVICE_CLASS=ssd")
	c.AddClass(Class{Name: "standard"})
	c.AddPods(Pod{Name: "app", Claims: []Claim{{Class: "ssd", GiB: 60}, {Class: "standard", GiB: 60}}})
	c.WaitPending("app", "out of VG free space: ssd needs 120Gi")
}

// A restart loses the holds. With a Lease, the function lets them settle before it answers again.
func TestBurstAcrossARestart(t *testing.T) {
	c, b := running(t, uneven(), lease)
	c.AddPods(tens("app", 100)...)
	c.WaitPlaced("app", 1)
	b.Function.Restart()
	t.Logf("restarted with %d pods bound", len(c.Placed("app")))
	c.WaitPlaced("app", 100)
	c.WaitInStep(b)
	equal(t, "over-commits", c.OverCommits(), 0)
}

func TestBurstKeepsPreferredNodes(t *testing.T) {
	c, _ := running(t, Nodes(16, Node{Disk: SSD(100)}, nil))
	pods := Pods("app", 160, Pod{Claims: Claims(10)}, func(i int, pod *Pod) { pod.Prefers = nodeName(i % 16) })
	placed := burst(t, c, pods, 160)
	for _, pod := range pods {
		equal(t, "the node of "+pod.Name, placed[pod.Name], pod.Prefers)
	}
}

func TestBurstUnderBinpack(t *testing.T) {
	c, _ := running(t, Nodes(10, Node{Disk: SSD(100)}, nil), "BERTH_SCORINGS=ssd:binpack")
	equal(t, "nodes used for three nodes' worth", len(burst(t, c, tens("app", 30), 30).PerNode()), 3)
}

func TestPodThatALaterExtenderRejects(t *testing.T) {
	later := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderArgs
		body, _ := io.ReadAll(r.Body)
		if json.Unmarshal(body, &args) != nil || args.Pod.Name == "stuck" {
			args.NodeNames = &[]string{}
		}
		_ = json.NewEncoder(w).Encode(extenderv1.ExtenderFilterResult{NodeNames: args.NodeNames})
	}))
	t.Cleanup(later.Close)
	c := start(t)
	c.AddNodes(two(40, 40)...)
	b := c.Berth()
	c.Schedule(Scheduler{URL: b.URL, Edit: func(entries []configv1.Extender) []configv1.Extender {
		return append(entries, configv1.Extender{URLPrefix: later.URL, FilterVerb: "filter", NodeCacheCapable: true})
	}})
	c.Provision(quick)
	c.AddPods(Pod{Name: "stuck", Claims: Claims(40)})
	c.WaitPending("stuck", "")

	burst(t, c, tens("app", 8), 8)
}

func TestNobodyWaitsForProvisioning(t *testing.T) {
	c := start(t)
	c.AddNodes(two(10, 10)...)
	b := c.Berth()
	c.Schedule(Scheduler{URL: b.URL, Flags: []string{"--scheduler-name=berth"}})
	// There is no provisioner, so both nodes stay promised.
	c.AddPods(Pods("app", 2, Pod{Claims: Claims(10), Edit: bySecondScheduler}, nil)...)
	b.WaitMetric(2, "berth_promises", "reserved")
	c.AddPods(Pod{Name: "third", Claims: Claims(10), Edit: bySecondScheduler})
	c.WaitPending("third", "free space is promised to other pods: ssd needs 10Gi")

	waits, err := b.Metric("berth_wait_duration_seconds_count")
	Must(t, err)
	c.AddPods(Pods("plain", 20, Pod{Edit: bySecondScheduler}, nil)...)
	c.WaitPlaced("plain", 20)
	b.WaitMetric(waits, "berth_wait_duration_seconds_count")
}
