package tests

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestKarpenterGetsAStablePlan(t *testing.T) {
	BuildKarpenter(t)
	t.Parallel()
	data := map[string]string{"team": "data"}
	k, release := startGrowing(t, []NodePool{
		fullPool("steady", "ssd", 130, 3600),
		{Name: "roomy", Labels: data, First: Node{Disk: Disk{"hdd": 100}}, New: Node{Disk: Disk{"hdd": 100}}, Late: []time.Duration{30 * time.Second, time.Second}},
		{Name: "scant", Labels: data, First: Node{Disk: Disk{"hdd": 20}}, New: Node{Disk: Disk{"hdd": 20}}},
	}, withKarpenter, "--set=replicas=1,settings.placeholder-limit=20")
	k.Beside(t, scenarios{"a steady backlog": placeholdersOutliveAScan, "a small node in another pool": keepsAskingPastASmallNode})
	braked, err := release.Replicas[0].Metric("berth_braked_pods")
	Must(t, err)
	equal(t, "braked pods", braked, 0)
}

// The pool's new nodes never show their disks, so twenty pods wait throughout. No two have the same requests.
func placeholdersOutliveAScan(t *testing.T, k *Karpenter) {
	const backlog, scan = 20, 10 * time.Second
	pods := sixties("steady", "ssd", "app", 2*backlog)
	for i := range pods {
		pods[i].CPU = fmt.Sprint(500+i*7%40, "m")
	}
	k.AddPods(pods[:backlog]...)
	waitAdded(k, "steady", 1)
	for i := range backlog {
		k.AddPods(pods[backlog+i])
		k.DeletePods(pods[i])
		time.Sleep(time.Second)
	}
	for pod, life := range k.PlaceholderLives() {
		if askingFor([]*corev1.Pod{pod}, "steady") > 0 && life < scan {
			t.Errorf("placeholder %s lived for %v, which an autoscaler's scan can miss", pod.Name, life)
		}
	}
	t.Logf("%d placeholders were made, and %d nodes added", askingFor(k.EveryPlaceholder(), "steady"), k.Added("steady"))
}

// The pods could use both pools, but only one has disks that are large enough.
func keepsAskingPastASmallNode(t *testing.T, k *Karpenter) {
	data := Selecting("team", "data")
	k.AddPods(wave("data-fill", "hdd", data, 95)...)
	k.WaitPlaced("data-fill", 1)
	k.AddPods(wave("data-early", "hdd", data, 60)...)
	waitAdded(k, "roomy", 1)
	k.AddPods(Pod{Name: "bystander", CPU: "7500m", Edit: Selecting(PoolLabel, "scant")})
	k.WaitPlaced("bystander", 1)
	k.AddPods(wave("data-later", "hdd", data, 60)...)
	k.WaitPlaced("data", 3)
	equal(t, "nodes added with room", k.Added("roomy"), 2)
	equal(t, "small nodes added", k.Added("scant"), 1)
}
