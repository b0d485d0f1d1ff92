package tests

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	. "github.com/berth/berth/tests/internal/cluster"
)

// From Kubernetes 1.36, DRA serves extended resources by default. They are then in no node's allocatable.
func TestPodsGetTheDevicesThatDRAServes(t *testing.T) {
	const gate = "--feature-gates=DRAExtendedResource=true"
	c := start(t, gate)
	c.AddNodes(Node{Name: "a", Disk: SSD(100)})
	c.Apply(`
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: ` + gpu + `}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a}
spec: {driver: gpu.example.com, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}, devices: [{name: first}, {name: second}, {name: third}]}`)
	c.Provision(quick)
	needsGPU := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
	}
	c.AddPods(Pod{Name: "trainer", Edit: needsGPU})
	explained, err := inspected(t, c).Explain("trainer", false)
	Must(t, err)
	if !explained.CanStart || !strings.Contains(strings.Join(explained.NotChecked, "\n"), gpu) {
		t.Error(wordsOf(t, explained))
	}

	b := c.Berth("BERTH_KEEP_PINNED=5m")
	scheduler := everyPod(b.URL)
	scheduler.Args = []string{gate}
	c.Schedule(scheduler)
	c.ExpectOn("trainer", "a")

	c.AddPods(Pod{Name: "db", CPU: "1", Claims: Claims(10), Unmarked: true})
	c.ExpectOn("db", "a")
	c.WaitInStep(b)
	c.AddPods(Pod{Name: "plain", CPU: "1", Edit: needsGPU}, keepingFor("cpu=1", Pod{Name: "runner", CPU: "1", Edit: needsGPU}))
	c.ExpectOn("plain", "a")
	c.ExpectOn("runner", "a")
}
