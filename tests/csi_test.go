package tests

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

const otherDriver = "local.csi.example.com"

const declared = "BERTH_DRIVERS=local:reserves"

// published is a cluster whose nodes have no annotations, and whose classes publish CSIStorageCapacity.
func published(t *testing.T, driver string, nodes []Node, classes ...string) *Cluster {
	t.Helper()
	c := start(t)
	for _, class := range classes {
		c.AddClass(Class{Name: class, Driver: driver, DeviceClass: "ssd", Published: true})
	}
	for i := range nodes {
		nodes[i].Unannotated = true
	}
	c.AddNodes(nodes...)
	return c
}

// seesEveryPod is the scheduler that drivers other than TopoLVM need: their pods carry no mark.
func seesEveryPod(b *Berth) Scheduler {
	return Scheduler{URL: b.URL, Flags: []string{"--scheduler-name=berth"}}
}

func unmarked(claims ...Claim) Pod {
	return Pod{Claims: claims, Unmarked: true, Edit: bySecondScheduler}
}

func TestBurstOnPublishedCapacity(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"", otherDriver} {
		for _, lag := range []time.Duration{0, 5 * time.Second} {
			t.Run(fmt.Sprintf("%s lag %v", cmp.Or(driver, "topolvm.io"), lag), func(t *testing.T) {
				c := published(t, driver, uneven(), "local")
				c.Schedule(seesEveryPod(c.Berth(declared)))
				c.Provision(Provisioning{Delay: quick.Delay, Lag: lag})
				// The second wave comes when the first is bound, but before the figures show it.
				pods := Pods("app", 100, unmarked(Claim{Class: "local", GiB: 10}), nil)
				c.AddPods(pods[:50]...)
				if lag > 0 {
					c.WaitPlaced("app", 50)
				}
				burst(t, c, pods[50:], 100)
			})
		}
	}
}

func TestBurstOnPublishedCapacityOverCommitsWithoutBerth(t *testing.T) {
	c := published(t, otherDriver, uneven(), "local")
	c.Schedule(Scheduler{})
	c.Provision(quick)
	expectOverCommits(t, c, Pods("app", 100, Pod{Claims: []Claim{{Class: "local", GiB: 10}}, Unmarked: true}, nil))
}

func TestClaimsOnOnePoolAreSummed(t *testing.T) {
	c := published(t, otherDriver, two(100, 300), "ext4", "xfs")
	c.Schedule(seesEveryPod(c.Berth("BERTH_POOLS=ext4:vg,xfs:vg")))
	c.Provision(quick)
	for name, second := range map[string]string{"one-class": "ext4", "two-classes": "xfs"} {
		pod := unmarked(Claim{Class: "ext4", GiB: 60}, Claim{Class: second, GiB: 60})
		pod.Name, pod.Prefers = name, "a"
		c.AddPods(pod)
		c.ExpectOn(name, "b")
	}
	equal(t, "over-commits", c.OverCommits(), 0)

	ask := Run(t, "nodes", "--kubeconfig", c.Kubeconfig, "--pools=ext4:vg,xfs:vg")
	ask.Expect(t, 0, "vg: 2 nodes", "a 100Gi 0 100Gi")
}

func TestOtherStoragePassesUntouched(t *testing.T) {
	c := published(t, otherDriver, two(0, 0), "local")
	c.AddClass(Class{Name: "nfs", Driver: "nfs.example.com"}, Class{Name: "zonal", Driver: "zonal.example.com", Published: true})
	c.Apply(`{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: zone}, storageClassName: zonal, nodeTopology: {}, capacity: 100Gi}`)
	b := c.Berth()
	c.Schedule(seesEveryPod(b))
	c.Provision(quick)
	// Together the zonal claims exceed their capacity. That is not for berth to judge.
	c.AddPods(Pods("app", 6, Pod{}, func(i int, pod *Pod) {
		name := pod.Name
		*pod = []Pod{unmarked(), unmarked(Claim{Class: "nfs", GiB: 500}), unmarked(Claim{Class: "zonal", GiB: 60}, Claim{Class: "zonal", GiB: 60})}[i%3]
		pod.Name = name
	})...)
	c.WaitPlaced("app", 6)
	b.WaitMetric(0, "berth_rejections_total", "space")
	b.WaitMetric(0, "berth_promises")
}
