package tests

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func growsInNewShapes(t *testing.T) {
	k, _ := startGrowing(t, []NodePool{
		{Name: "ci", Empty: true, CPUs: []int{2, 8, 16}}, {Name: "lone", Empty: true, CPUs: []int{2, 8}},
		{Name: "zero", Empty: true, New: Node{Others: Disk{"vg": 130}}, Late: []time.Duration{5 * time.Second}},
		fullPool("zonal", "ssd", 130, 3), fullPool("apart", "ssd", 130, 20),
	}, withKarpenter, "--set=replicas=1,settings.placeholder-limit=30")
	k.Beside(t, scenarios{
		"twenty runners": runnersFromNothing("ci", 20),
		// actions/actions-runner-controller#3232
		"one runner": runnersFromNothing("lone", 1),
		"an empty pool with disks": func(t *testing.T, k *Karpenter) {
			k.AddPods(sixties("zero", "lvm", "app", 6)...)
			k.WaitPlaced("zero", 6)
			expectGrown(t, k, "zero", 3)
		},
		"topology spread": func(t *testing.T, k *Karpenter) {
			zoneOf := func(pod string) string {
				node, err := k.Client.CoreV1().Nodes().Get(t.Context(), k.WaitPlaced(pod, 1)[pod], metav1.GetOptions{})
				Must(t, err)
				return node.Labels[corev1.LabelTopologyZone]
			}
			full, roomy := zoneOf("first-zonal"), "test-zone-a"
			if full == roomy {
				roomy = "test-zone-b"
			}
			k.AddPods(replicas("zonal-early", "zonal", 1, func(pod *corev1.Pod) { pod.Spec.NodeSelector[corev1.LabelTopologyZone] = roomy })...)
			equal(t, "the first replica's zone", zoneOf("zonal-early-0"), roomy)
			k.AddPods(replicas("zonal-late", "zonal", 1, func(pod *corev1.Pod) {
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
						{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{full, roomy}},
					}}},
				}}}
				pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
					MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
				}}
			})...)
			equal(t, "the second replica's zone", zoneOf("zonal-late-0"), full)
			expectGrown(t, k, "zonal", 2)
		},
		"anti-affinity": func(t *testing.T, k *Karpenter) {
			alone := func(pod *corev1.Pod) { pod.Spec.Affinity = apart("apart", corev1.LabelHostname) }
			k.AddPods(replicas("apart-early", "apart", 1, alone)...)
			k.WaitPlaced("apart-early", 1)
			k.AddPods(replicas("apart-late", "apart", 3, alone)...)
			waitAdded(k, "apart", 4)
			equal(t, "replicas placed before all their nodes were added", len(k.Placed("apart-late")), 0)
			k.WaitPlaced("apart-late", 3)
			expectGrown(t, k, "apart", 4)
		},
	})
}

// replicas are pods of 60 GiB that have their pool's name as the label app.
func replicas(prefix, pool string, count int, edit func(*corev1.Pod)) []Pod {
	return wave(prefix, "ssd", func(pod *corev1.Pod) {
		pod.Labels = map[string]string{"app": pool}
		Selecting(PoolLabel, pool)(pod)
		edit(pod)
	}, slices.Repeat([]int64{60}, count)...)
}

// runnersFromNothing has runners of half a CPU, whose jobs need six.
func runnersFromNothing(pool string, count int) func(*testing.T, *Karpenter) {
	return func(t *testing.T, k *Karpenter) {
		pods := Pods(pool+"-runner", count, keepingFor("cpu=6", Pod{CPU: "500m", Edit: Selecting(PoolLabel, pool)}), nil)
		k.AddPods(pods...)
		runners := k.WaitPlaced(pool+"-runner", count)
		added := k.Added(pool)

		// To Karpenter, the nodes are nearly idle.
		time.Sleep(2 * reaction)
		equal(t, "the runners after a while", k.Placed(pool+"-runner"), runners)
		for runner, node := range runners {
			job := Pod{Name: "job-" + runner, CPU: "6", Runner: runner, Edit: Selecting(PoolLabel, pool)}
			k.AddPods(job)
			k.ExpectOn(job.Name, node)
			pods = append(pods, job)
		}
		k.DeletePods(pods...)
		Eventually(t, func() error {
			if left := k.Added(pool) - k.Removed(pool); left > 0 {
				return fmt.Errorf("pool %s still has %d nodes", pool, left)
			}
			return nil
		})
		// The one is the node that Karpenter makes for the runners alone.
		if used := len(runners.PerNode()); k.Added(pool) != added || added > used+1 {
			t.Errorf("%d nodes were added until the runners started, and %d in all. They ran on %d.", added, k.Added(pool), used)
		}
		t.Logf("%d nodes were added for %d runners", added, count)
	}
}
