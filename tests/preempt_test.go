package tests

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

const highPriority = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}"

// crowded is five nodes whose CPU is taken by low-priority pods. Only node-3 has 100 GiB.
func crowded(t *testing.T) (*Cluster, *Berth) {
	t.Helper()
	c := start(t)
	c.Apply(highPriority)
	c.AddNodes(Nodes(5, Node{CPU: "4", Disk: SSD(10)}, nil)...)
	c.Grow("node-3", "ssd", 90)
	c.AddPods(Pods("low", 5, Pod{CPU: "4"}, func(i int, pod *Pod) { pod.On = nodeName(i) })...)
	c.Provision(quick)
	return c, c.Berth()
}

func urgent(name string, gib int64) Pod {
	return Pod{Name: name, CPU: "2", Claims: Claims(gib), Edit: func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "high" }}
}

// topolvm/topolvm#544
func TestPreemptionEvictsOnlyWhereTheDiskFits(t *testing.T) {
	c, b := crowded(t)
	c.Schedule(Scheduler{URL: b.URL})
	c.AddPods(urgent("fits-nowhere", 500))
	c.WaitPending("fits-nowhere", "Insufficient cpu")
	c.AddPods(urgent("fits-one", 50))
	c.ExpectOn("fits-one", "node-3")
	c.WaitPending("fits-nowhere", "")
	equal(t, "the survivors", c.Placed("low").PerNode(), map[string]int{"node-0": 1, "node-1": 1, "node-2": 1, "node-4": 1})
}

func TestPreemptionEvictsInVainWithoutTheVerb(t *testing.T) {
	c, b := crowded(t)
	c.Schedule(Scheduler{URL: b.URL, Edit: func(entries []configv1.Extender) []configv1.Extender {
		entries[0].PreemptVerb = ""
		return entries
	}})
	c.AddPods(urgent("fits-nowhere", 500))
	Eventually(t, func() error {
		if len(c.Placed("low")) == 5 {
			return errors.New("nobody has been evicted")
		}
		return nil
	})
}

// By default kube-scheduler would show berth 100 of the 290 candidates.
func TestPreemptionFindsTheOneNodeWithDisk(t *testing.T) {
	c := start(t)
	c.Apply(highPriority)
	c.AddNodes(Nodes(290, Node{CPU: "4", Disk: SSD(10)}, nil)...)
	c.AddPods(Pods("low", 290, Pod{CPU: "4"}, func(i int, pod *Pod) { pod.On = nodeName(i) })...)
	b := c.Berth()
	c.Schedule(everyPod(b.URL))
	c.Provision(Provisioning{})
	for i := range 10 {
		pod, node := urgent(fmt.Sprint("high-", i), 50), nodeName(29*i)
		pod.CPU = "4"
		c.Grow(node, "ssd", 40)
		Eventually(t, func() error { return passes(b, Pod{Annotated: SSD(50)}, node) })
		c.AddPods(pod)
		c.ExpectOn(pod.Name, node)
	}
	equal(t, "the survivors", len(c.Placed("low")), 280)
}

// kube-scheduler remembers only that CPU was short, so no change to storage has it try
// the pod again. The flag that the shipped schedulers set does, at a sweep every 30 s.
func TestPodThatOnlyPreemptRefusedIsTriedAgain(t *testing.T) {
	c, b := crowded(t)
	c.Schedule(Scheduler{URL: b.URL, Args: []string{"--pod-max-in-unschedulable-pods-duration=1s"}})
	c.AddPods(urgent("high", 500))
	c.WaitPending("high", "Insufficient cpu")
	c.Grow("node-1", "ssd", 500)
	c.ExpectOn("high", "node-1")
}
