package tests

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// ledgerOn is running with a provisioner of the test's choice.
func ledgerOn(t *testing.T, nodes []Node, how Provisioning, env ...string) (*Cluster, *Berth) {
	t.Helper()
	c := start(t)
	c.AddNodes(nodes...)
	b := c.Berth(env...)
	c.Schedule(Scheduler{URL: b.URL})
	c.Provision(how)
	return c, b
}

// confined is a pod with one claim, name-0, that can run on the given node only.
func confined(name string, gib int64, node string) Pod {
	return Pod{Name: name, Claims: Claims(gib), Edit: func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	}}
}

func important(pod Pod) Pod {
	edit := pod.Edit
	pod.Edit = func(object *corev1.Pod) {
		if object.Spec.PriorityClassName = "high"; edit != nil {
			edit(object)
		}
	}
	return pod
}

// expectInOrder fails the test unless the provisioner's history has the entries, each for the first time, in this order.
func expectInOrder(t *testing.T, c *Cluster, entries ...string) {
	t.Helper()
	history := c.History()
	var places []int
	for _, entry := range entries {
		places = append(places, slices.Index(history, entry))
	}
	if slices.Contains(places, -1) || !slices.IsSorted(places) {
		t.Errorf("want %q in this order, got %q", entries, history)
	}
}

// expectKeptOut fails the test if the pod is bound, or if its claim has ever been sent to a node.
func expectKeptOut(t *testing.T, c *Cluster, pod string) {
	t.Helper()
	c.WaitPending(pod, "")
	if slices.Contains(c.History(), pod+"-0 selected") {
		t.Errorf("the claim of %s was sent to a node", pod)
	}
}

// A figure that never moves looks the same as after a deletion by force, so the third claim is let in only after one lag.
func TestLedgerWhenADeletionHidesANewVolume(t *testing.T) {
	c, b := ledgerOn(t, []Node{{Name: "a", Disk: SSD(100)}}, Provisioning{Delay: quick.Delay, Period: 10 * time.Minute}, "BERTH_CAPACITY_LAG=20s")
	first := confined("first", 50, "a")
	c.AddPods(first)
	c.ExpectOn("first", "a")
	c.Publish()
	c.WaitInStep(b)

	c.DeletePods(first)
	c.AddPods(confined("second", 50, "a"))
	c.ExpectOn("second", "a")
	c.WaitFor("first-0 freed")
	c.Publish()

	started := time.Now()
	c.AddPods(confined("third", 50, "a"))
	c.ExpectOn("third", "a")
	t.Logf("the third claim was bound after %.1f s", time.Since(started).Seconds())

	// The figure still says 50, and the disk is full.
	c.AddPods(confined("fourth", 50, "a"))
	expectKeptOut(t, c, "fourth")
	equal(t, "over-commits", c.OverCommits(), 0)
}

// The cancelled claim's volume takes the figure down by 50 and up again, which says nothing about the slow one.
func TestLedgerWhenAClaimIsCancelledBesideASlowOne(t *testing.T) {
	c, _ := ledgerOn(t, []Node{{Name: "a", Disk: SSD(100)}},
		Provisioning{Delay: quick.Delay, Delays: map[string]time.Duration{"slow-0": 25 * time.Second}, Removal: time.Second})
	cancelled, resume := confined("cancelled", 50, "a"), c.Stall("cancelled-0")
	c.AddPods(confined("slow", 50, "a"))
	c.WaitFor("slow-0 selected")
	c.AddPods(cancelled)
	c.WaitFor("cancelled-0 selected")
	c.DeletePods(cancelled)
	c.WaitFor("cancelled-0 deleted")
	resume()
	c.WaitFor("cancelled-0 freed")

	c.AddPods(confined("whole", 100, "a"))
	c.ExpectOn("slow", "a")
	expectKeptOut(t, c, "whole")
	c.AddPods(confined("half", 50, "a"))
	c.ExpectOn("half", "a")
	equal(t, "over-commits", c.OverCommits(), 0)
}

func TestLedgerWhenAJobIsCancelledAndTheNextArrives(t *testing.T) {
	c, _ := ledgerOn(t, []Node{{Name: "a", Disk: SSD(100)}}, Provisioning{Delay: quick.Delay, Removal: 2 * time.Second})
	cancelled, resume := confined("cancelled", 60, "a"), c.Stall("cancelled-0")
	c.AddPods(cancelled)
	c.WaitFor("cancelled-0 selected")
	c.DeletePods(cancelled)
	c.AddPods(confined("next", 60, "a"))
	// TopoLVM takes about this long for a volume when it is busy.
	time.Sleep(3 * time.Second)
	resume()

	c.WaitFor("cancelled-0 made")
	made := time.Now()
	c.ExpectOn("next", "a")
	t.Logf("the next job was bound %.1f s after a volume that lasts 2 s was made", time.Since(made).Seconds())
	expectInOrder(t, c, "cancelled-0 deleted", "cancelled-0 made", "cancelled-0 freed", "next-0 selected")
	equal(t, "over-commits", c.OverCommits(), 0)
}

// On a, one claim of 20 grows to 70. On b two do, and the disk has room for only one of them.
func TestLedgerWhileClaimsGrowSlowly(t *testing.T) {
	c, b := ledgerOn(t, two(100, 100), Provisioning{Delay: quick.Delay, Expansion: 15 * time.Second})
	c.AddPods(confined("old-alone", 20, "a"), confined("old-winner", 20, "b"), confined("old-loser", 20, "b"))
	c.WaitPlaced("old", 3)
	c.WaitInStep(b)
	c.Expand("old-alone-0", 70)
	c.Expand("old-winner-0", 70)
	time.Sleep(time.Second)
	c.Expand("old-loser-0", 70)
	Eventually(t, func() error {
		if passes(b, Pod{Annotated: SSD(40)}, "a") == nil || passes(b, Pod{Annotated: SSD(10)}, "b") == nil {
			return errors.New("berth does not count the growth")
		}
		return nil
	})

	c.AddPods(confined("too-large", 40, "a"), confined("patient", 10, "b"))
	c.WaitFor("old-alone-0 grown")
	expectKeptOut(t, c, "too-large")
	c.AddPods(confined("the-rest", 30, "a"))
	c.ExpectOn("the-rest", "a")

	c.ExpectOn("patient", "b")
	expectInOrder(t, c, "old-winner-0 grown", "old-loser-0 refused", "patient-0 selected")
	equal(t, "over-commits, of which the loser's own request is one", c.OverCommits(), 1)
}

// The new replicas start while the figures still show the disks as they were before the first wave.
func TestLedgerAcrossARollingUpdate(t *testing.T) {
	c := start(t)
	c.AddNodes(append(Nodes(8, Node{Disk: SSD(50)}, nil), Node{Name: "overflow", Disk: SSD(0)})...)
	env := []string{lease, "BERTH_CAPACITY_LAG=35s"}
	replicas := []*Berth{c.Berth(env...), c.Berth(env...)}
	service := ServiceOf(t, replicas...)
	c.Schedule(Scheduler{URL: service.URL()})
	owner(t, replicas)
	started := time.Now()
	c.Provision(Provisioning{Delay: quick.Delay, Period: 30 * time.Second})
	burst(t, c, tens("early", 32), 32)

	for i, old := range replicas {
		replicas[i] = c.Berth(env...)
		service.Select(replicas...)
		old.Stop()
	}
	t.Logf("the second wave comes %.0f s into the figures' period of 30 s", time.Since(started).Seconds())
	late := tens("late", 40)
	placed := burst(t, c, late, 8)
	for _, pod := range late {
		if placed[pod.Name] == "" {
			expectKeptOut(t, c, pod.Name)
		}
	}
	equal(t, "over-commits", c.OverCommits(), 0)
}

// Each node has room for one of its two pods. Both schedulers choose the first ten, and their
// writes queue behind the bindings of the ordinary pods: the old one's for good, the new one's for about 4 s.
func TestLedgerAcrossASchedulerFailover(t *testing.T) {
	c := start(t)
	c.Apply(highPriority + "\n---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: highest}, value: 2000}")
	c.AddNodes(Nodes(10, Node{Disk: SSD(10)}, nil)...)
	b := c.Berth()
	c.Provision(quick)
	// The successor is set up beforehand. Turning down Schedule's trial pod would make it wait for its own writes.
	successor := c.Schedule(Scheduler{URL: b.URL, QPS: 40})
	successor.Kill()
	old := c.Schedule(Scheduler{URL: b.URL, QPS: 5})
	c.AddPods(Pods("plain", 200, Pod{Edit: func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "highest" }}, nil)...)
	c.AddPods(Pods("first", 10, Pod{}, func(i int, pod *Pod) { *pod = important(confined(pod.Name, 10, nodeName(i))) })...)
	b.WaitMetric(10, "berth_promises", "held")
	old.Kill()
	t.Logf("the scheduler failed with %d ordinary pods bound", len(c.Placed("plain")))

	rivals := Pods("rival", 10, Pod{}, func(i int, pod *Pod) { *pod = confined(pod.Name, 10, nodeName(i)) })
	c.AddPods(rivals...)
	equal(t, "claims that the old scheduler wrote", len(c.History()), 0)
	successor.Start()
	c.WaitPlaced("plain", 200)
	c.WaitPlaced("", 210)
	for _, pod := range rivals {
		expectKeptOut(t, c, pod.Name)
	}
	equal(t, "over-commits", c.OverCommits(), 0)
}

// berth can hold kube-scheduler up only by waiting, so its own account of that stands for the other pod's delay.
func TestLedgerWhileClonesWaitForTheirSource(t *testing.T) {
	c := start(t)
	c.AddNodes(two(1000, 4000)...)
	b := c.Berth()
	scheduler := c.Schedule(Scheduler{URL: b.URL, QPS: 1000})
	c.Provision(quick)

	// The scheduler is held still until berth knows every object, and the other pod is last in its queue.
	scheduler.Signal(syscall.SIGSTOP)
	c.AddClaim(Claim{Name: "source", Class: "ssd", GiB: 1})
	source := &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "source"}
	c.AddPods(Pods("clone", 200, Pod{Claims: []Claim{{Class: "ssd", GiB: 1, Source: source}}}, nil)...)
	c.AddPods(confined("other", 10, "b"))
	b.WaitMetric(201, "berth_snapshot_objects", `"Pod"`)
	b.WaitMetric(202, "berth_snapshot_objects", `"PersistentVolumeClaim"`)
	started := time.Now()
	scheduler.Signal(syscall.SIGCONT)
	c.ExpectOn("other", "b")
	waits, err := b.Metric("berth_wait_duration_seconds_count")
	Must(t, err)
	t.Logf("the other pod was bound after %.1f s, and berth waited %v times", time.Since(started).Seconds(), waits)
	if waits >= 10 {
		t.Error("the clones held the scheduler up")
	}
	equal(t, "clones bound before their source", len(c.Placed("clone")), 0)

	original := confined("original", 0, "a")
	original.Claims = []Claim{{Name: "source", Elsewhere: true}}
	c.AddPods(original)
	equal(t, "the clones' nodes", c.WaitPlaced("clone", 200).PerNode(), map[string]int{"a": 200})
	equal(t, "over-commits", c.OverCommits(), 0)
}

// On a, the cancelled claim's volume has come and gone when the low-priority pod arrives. On b it is still being made.
func TestLedgerGivesFreedRoomToTheHigherPriority(t *testing.T) {
	c, _ := ledgerOn(t, two(100, 100), quick)
	c.Apply(highPriority)
	for _, node := range []string{"a", "b"} {
		cancelled, high, low := confined("cancelled-"+node, 60, node), important(confined("high-"+node, 60, node)), confined("low-"+node, 60, node)
		resume := c.Stall(cancelled.Name + "-0")
		c.AddPods(cancelled)
		c.WaitFor(cancelled.Name + "-0 selected")
		c.AddPods(high)
		c.WaitPending(high.Name, "promised to other pods")

		c.DeletePods(cancelled)
		if node == "a" {
			resume()
			c.WaitFor(cancelled.Name + "-0 freed")
		}
		time.Sleep(2 * time.Second)
		c.AddPods(low)
		expectKeptOut(t, c, low.Name)
		if node == "b" {
			resume()
		}
		c.WaitPlaced(high.Name, 1)
		expectKeptOut(t, c, low.Name)
		c.DeletePods(low)
	}
	equal(t, "over-commits", c.OverCommits(), 0)
}
