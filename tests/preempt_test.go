package tests

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// crowded is five nodes whose CPU is taken by low-priority pods. Only node-3 has 100 GiB.
func crowded(t *testing.T) (*Cluster, *Berth) {
	t.Helper()
	c := start(t)
	c.Apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}")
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
