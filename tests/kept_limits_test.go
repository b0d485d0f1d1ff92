package tests

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	. "github.com/berth/berth/tests/internal/cluster"
)

func keepingFor(job string, pod Pod) Pod {
	pod.Annotations = map[string]string{jobRequests: job}
	return pod
}

// oneNode has a berth that is asked about every pod.
func oneNode(t *testing.T, node Node, env ...string) (*Cluster, *Berth) {
	t.Helper()
	c := start(t)
	node.Name, node.Disk = "a", SSD(100)
	c.AddNodes(node)
	c.Provision(quick)
	b := c.Berth(env...)
	c.Schedule(everyPod(b.URL))
	return c, b
}

func TestTenantCannotKeepRoomByAnEdit(t *testing.T) {
	c, b := oneNode(t, Node{CPU: "16"})
	c.AddPods(Pod{Name: "tenant-0", CPU: "50m"}, keepingFor("cpu=1", Pod{Name: "tenant-1", CPU: "50m"}))
	c.WaitPlaced("tenant", 2)
	b.WaitMetric(1, "berth_kept_cpu_cores")
	c.Kubectl("annotate", "pods", "--all", "--overwrite", jobRequests+"=cpu=3000").Expect(t, 0)
	c.AddPods(keepingFor("cpu=3000", Pod{Name: "tenant-2", On: "a"}))
	c.WaitInStep(b)
	c.AddPods(Pods("other", 10, Pod{CPU: "1"}, nil)...)
	c.WaitPlaced("other", 10)
	b.WaitMetric(1, "berth_kept_cpu_cores")
}

func TestPreemptionLeavesKeptRoomKept(t *testing.T) {
	c, _ := oneNode(t, Node{CPU: "10"})
	c.Apply(highPriority)
	high := func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "high" }
	c.AddPods(keepingFor("cpu=3", Pod{Name: "runner", CPU: "1", Edit: high}))
	c.ExpectOn("runner", "a")
	c.AddPods(Pods("batch", 6, Pod{CPU: "1"}, nil)...)
	c.WaitPlaced("batch", 6)

	c.AddPods(Pod{Name: "urgent", CPU: "4", Edit: high})
	c.ExpectOn("urgent", "a")
	equal(t, "batch pods left", len(c.Placed("batch")), 2)
	c.AddPods(Pod{Name: "job", CPU: "3", Runner: "runner"})
	c.ExpectOn("job", "a")
}

func TestRunnersWaitForTheirJobsGPUs(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	c, _ := oneNode(t, Node{Edit: func(node *corev1.Node) {
		node.Status.Capacity[gpu], node.Status.Allocatable[gpu] = resource.MustParse("2"), resource.MustParse("2")
	}})
	needsGPU := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
	}
	c.AddPods(Pods("gpu-runner", 6, keepingFor("cpu=1,"+gpu+"=1", Pod{CPU: "1"}), nil)...)
	runners := scaleSet{Cluster: c, name: "gpu"}.settled("runner", 2, "no room for the runner and its job")
	equal(t, "runners started", len(runners), 2)
	c.AddPods(Pod{Name: "stranger", Edit: needsGPU})
	c.WaitPending("stranger", "room is kept for a runner's job")
	for runner := range runners {
		c.AddPods(Pod{Name: "job-" + runner, CPU: "1", Runner: runner, Edit: needsGPU})
	}
	c.WaitPlaced("job", 2)
}

func TestPinnedPodGetsItsNodeBack(t *testing.T) {
	db, batch := Pod{Name: "db", CPU: "3", Claims: Claims(10), Unmarked: true}, Pod{Name: "batch", CPU: "3"}
	stopped := func(t *testing.T, env ...string) *Cluster {
		c, b := oneNode(t, Node{CPU: "4"}, env...)
		c.AddPods(db)
		c.ExpectOn("db", "a")
		c.AddPods(batch)
		c.WaitPending("batch", "Insufficient cpu")
		c.WaitInStep(b)
		c.DeletePods(Pod{Name: "db"})
		return c
	}
	again := db
	again.Claims = []Claim{{Name: "db-0", Elsewhere: true}}
	const kept = "room is kept for a pod that its volume ties to the node"

	t.Run("ten times", func(t *testing.T) {
		c := stopped(t, "BERTH_KEEP_PINNED=5m")
		for range 10 {
			c.WaitPending("batch", kept)
			c.AddPods(again)
			c.ExpectOn("db", "a")
			c.DeletePods(Pod{Name: "db"})
			c.Kubectl("wait", "--for=delete", "pod/db").Expect(t, 0)
		}
	})
	t.Run("until the time is up", func(t *testing.T) {
		c := stopped(t, "BERTH_KEEP_PINNED=10s")
		c.WaitPending("batch", kept)
		c.ExpectOn("batch", "a")
	})
	t.Run("control", func(t *testing.T) {
		c := stopped(t)
		c.ExpectOn("batch", "a")
		c.AddPods(again)
		c.WaitPending("db", "Insufficient cpu")
	})
}
