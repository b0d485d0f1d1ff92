package tests

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

const (
	withKarpenter = "--set=autoscaler.name=karpenter"
	// reaction is longer than berth and Karpenter together take to add a node that they should not.
	reaction = 15 * time.Second
)

type scenarios = map[string]func(*testing.T, *Karpenter)

// TestKarpenter mostly waits, so its control planes run side by side in one of the parallel tests' turns.
func TestKarpenter(t *testing.T) {
	BuildKarpenter(t)
	t.Parallel()
	var running sync.WaitGroup
	for name, run := range map[string]func(*testing.T){"grows": growsByJustEnough, "owner killed": growsWithItsOwnerKilled, "holds back": holdsBack, "new shapes": growsInNewShapes} {
		running.Go(func() { t.Run(name, run) })
	}
	running.Wait()
}

// startGrowing installs the chart beside Karpenter. The class ssd is published in annotations, and lvm in CSIStorageCapacity.
func startGrowing(t *testing.T, pools []NodePool, flags ...string) (*Karpenter, *Release) {
	t.Helper()
	c := Start(t)
	c.AddClass(Class{Name: "lvm", Driver: OpenEBSLVM, Parameters: map[string]string{"volgroup": "vg"}, Published: true})
	c.Schedule(Scheduler{})
	c.Provision(quick)
	k := c.StartKarpenter(pools...)
	return k, installChart(c, append(flags, "--set=scheduler.replicas=1,settings.new-node-disks.ssd=130Gi,settings.new-node-disks.lvm=130Gi")...)
}

// fullPool has a full node. Its new nodes have the given GiB of the class, so many seconds late.
func fullPool(name, class string, gib int64, late ...int) NodePool {
	pool := NodePool{Name: name, First: Node{Disk: Disk{class: 10}}, New: Node{Disk: Disk{class: gib}}}
	if class == "lvm" {
		pool.First, pool.New = Node{Others: Disk{"vg": 10}}, Node{Others: Disk{"vg": gib}}
	}
	for _, seconds := range late {
		pool.Late = append(pool.Late, time.Duration(seconds)*time.Second)
	}
	return pool
}

// wave is a pod of half a CPU for each size.
func wave(prefix, class string, edit func(*corev1.Pod), gibs ...int64) []Pod {
	return Pods(prefix, len(gibs), Pod{CPU: "500m", Unmarked: true, Edit: edit}, func(i int, pod *Pod) { pod.Claims = []Claim{{Class: class, GiB: gibs[i]}} })
}

func sixties(pool, class, prefix string, count int) []Pod {
	return wave(pool+"-"+prefix, class, Selecting(PoolLabel, pool), slices.Repeat([]int64{60}, count)...)
}

// askingFor counts the placeholders whose selectors have the value.
func askingFor(placeholders []*corev1.Pod, value string) (count int) {
	for _, pod := range placeholders {
		if required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil &&
			slices.ContainsFunc(required.NodeSelectorTerms[0].MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return slices.Contains(r.Values, value) }) {
			count++
		}
	}
	return count
}

func waitAdded(k *Karpenter, pool string, count int) {
	k.T.Helper()
	Eventually(k.T, func() error {
		if added := k.Added(pool); added < count {
			return fmt.Errorf("pool %s has %d new nodes, want %d", pool, added, count)
		}
		return nil
	})
}

// expectGrown gives Karpenter the time to overshoot first.
func expectGrown(t *testing.T, k *Karpenter, pool string, added int) {
	t.Helper()
	time.Sleep(reaction)
	equal(t, "nodes added", k.Added(pool), added)
	equal(t, "nodes removed", k.Removed(pool), 0)
	equal(t, "placeholders left", askingFor(k.Placeholders(), pool), 0)
}

// twoWaves follows six pods that have been added, and then adds two more.
func twoWaves(pool, class string) func(*testing.T, *Karpenter) {
	return func(t *testing.T, k *Karpenter) {
		waitAdded(k, pool, 3)
		k.WaitPlaced(pool+"-early", 6)
		equal(t, "nodes added for six pods", k.Added(pool), 3)
		k.AddPods(sixties(pool, class, "later", 2)...)
		k.WaitPlaced(pool+"-later", 2)
		expectGrown(t, k, pool, 4)
	}
}

func growsByJustEnough(t *testing.T) {
	// The disks of class hdd are not in the settings, so berth learns them from the first nodes.
	mixed := func(name, team string, disk Disk, weight int) NodePool {
		return NodePool{Name: name, Labels: map[string]string{"team": team}, Weight: weight, First: Node{Disk: disk}, New: Node{Disk: disk}, Late: []time.Duration{5 * time.Second, 20 * time.Second}}
	}
	k, _ := startGrowing(t, []NodePool{
		fullPool("annotated", "ssd", 130, 5, 30, 60, 5), fullPool("published", "lvm", 130, 5, 30, 60, 5),
		mixed("small", "web", Disk{"hdd": 100}, 0), mixed("large", "data", Disk{"hdd": 200}, 0),
		mixed("diskless", "data", nil, 50), mixed("scant", "data", Disk{"hdd": 20}, 40),
	}, withKarpenter, "--set=replicas=1,settings.placeholder-limit=20")
	k.AddPods(append(sixties("annotated", "ssd", "early", 6), sixties("published", "lvm", "early", 6)...)...)
	k.Beside(t, scenarios{
		"annotations": twoWaves("annotated", "ssd"), "CSIStorageCapacity": twoWaves("published", "lvm"),
		"mixed sizes": func(t *testing.T, k *Karpenter) {
			web, data := Selecting("team", "web"), Selecting("team", "data")
			k.AddPods(append(wave("fill-web", "hdd", web, 95), wave("fill-data", "hdd", data, 195)...)...)
			k.WaitPlaced("fill", 2)
			// Three nodes of each pool hold these only if each takes a large pod and a small one.
			k.AddPods(append(wave("mixed-web", "hdd", web, 30, 34, 36, 58, 62, 66), wave("mixed-data", "hdd", data, 60, 68, 72, 116, 124, 130)...)...)
			placed := k.WaitPlaced("mixed", 12)
			time.Sleep(reaction)
			if small, large := k.Added("small"), k.Added("large"); small != 3 || large != 3 {
				t.Errorf("%d small and %d large nodes were added, and 3 of each would do: %v", small, large, placed)
			}
			equal(t, "nodes added without a disk", k.Added("diskless"), 0)
			equal(t, "nodes added with too small a disk", k.Added("scant"), 0)
		},
	})
	equal(t, "placeholders left", len(k.Placeholders()), 0)
	equal(t, "over-commits", k.OverCommits(), 0)
}

func growsWithItsOwnerKilled(t *testing.T) {
	k, release := startGrowing(t, []NodePool{fullPool("annotated", "ssd", 130, 5, 30, 60, 5), fullPool("published", "lvm", 130, 5, 30, 60, 5)})
	k.AddPods(append(sixties("annotated", "ssd", "early", 6), sixties("published", "lvm", "early", 6)...)...)
	first, _ := ownerFirst(t, release.Replicas)
	first.WaitMetric(6, "berth_unmet_nodes")
	time.Sleep(reaction)
	equal(t, "nodes added with the feature off", k.Added("annotated")+k.Added("published"), 0)

	k.Helm(chartArgs("upgrade", "--reuse-values", withKarpenter)...).Expect(t, 0)
	release.Roll()
	k.WaitPlaced("annotated", 2)
	first, _ = ownerFirst(t, release.Replicas)
	release.Extender.Favour(first)
	first.Kill()
	if len(k.Placeholders()) == 0 {
		t.Fatal("the cluster had grown before the owner was killed")
	}
	k.Beside(t, scenarios{"annotations": twoWaves("annotated", "ssd"), "CSIStorageCapacity": twoWaves("published", "lvm")})
	equal(t, "over-commits", k.OverCommits(), 0)
}

func holdsBack(t *testing.T) {
	silent := fullPool("silent", "ssd", 0)
	silent.New = Node{}
	k, release := startGrowing(t, []NodePool{
		fullPool("stunted", "ssd", 50, 5), silent, fullPool("huge", "ssd", 130), fullPool("busy", "ssd", 130, 12), fullPool("tenant", "ssd", 130, 5),
	}, withKarpenter, "--set=replicas=1,settings.new-node-timeout=25s")
	b := release.Replicas[0]
	braked := func(pool, reason, words string) func(*testing.T, *Karpenter) {
		return func(t *testing.T, k *Karpenter) {
			k.AddPods(sixties(pool, "ssd", "app", 4)...)
			Eventually(t, func() error {
				if pods, err := b.Metric("berth_braked_pods", reason); pods != 4 {
					return fmt.Errorf("%v pods are braked (%w)", pods, err)
				}
				return nil
			})
			Run(t, "explain", pool+"-app-0", "--kubeconfig", k.Kubeconfig, "--url", b.URL, "--extender-token-file", b.TokenFile).Expect(t, 1, "berth has stopped asking", words)
			if !strings.Contains(b.Function.Log(), reason) {
				t.Error("the brake is not in the log")
			}
			// The brake must outlast the nodes that set it.
			Eventually(t, func() error {
				if k.Removed(pool) == 0 {
					return fmt.Errorf("the useless nodes of pool %s are still there", pool)
				}
				return nil
			})
			time.Sleep(reaction)
			equal(t, "nodes added", k.Added(pool), 2)
			equal(t, "placeholders left", askingFor(k.Placeholders(), pool), 0)
		}
	}
	k.Beside(t, scenarios{
		"too little disk":   braked("stunted", "nodes_too_small", "Correct new-node-disks"),
		"nothing published": braked("silent", "nodes_silent", "Check the driver"),
		"a pod that no node could hold": func(t *testing.T, k *Karpenter) {
			k.AddPods(wave("huge", "ssd", Selecting(PoolLabel, "huge"), 131)...)
			k.WaitPending("huge-0", "free space")
			expectGrown(t, k, "huge", 0)
			equal(t, "placeholders made", askingFor(k.EveryPlaceholder(), "huge"), 0)
		},
		"short of CPU as well": func(t *testing.T, k *Karpenter) {
			k.AddPods(Pods("busy", 2, Pod{CPU: "7500m", Claims: Claims(60), Unmarked: true, Edit: Selecting(PoolLabel, "busy")}, nil)...)
			k.WaitPlaced("busy", 2)
			expectGrown(t, k, "busy", 2)
			equal(t, "placeholders made", askingFor(k.EveryPlaceholder(), "busy"), 0)
		},
		"a tenant's words": func(t *testing.T, k *Karpenter) {
			const word = "zebra"
			name := strings.Repeat(word+".", 38) + word
			k.AddPods(wave(name, "ssd", func(pod *corev1.Pod) { dressUp(pod, word) }, 60)...)
			k.WaitPending(name+"-0", "free space")
			waitAdded(k, "tenant", 1)
			page, err := Fetch(b.URL+"/metrics", nil)
			if Must(t, err); strings.Contains(string(page), word) {
				t.Errorf("the metrics have the tenant's words:\n%s", page)
			}
			k.WaitPlaced(name, 1)
			expectGrown(t, k, "tenant", 1)
		},
	})
}

// dressUp gives a pod of the pool tenant a placeholder's label, and selectors that are valid but odd.
func dressUp(pod *corev1.Pod, word string) {
	long := word + strings.Repeat("x", 63-len(word))
	pod.Labels = map[string]string{"app.kubernetes.io/name": "berth-placeholder", word: long}
	pod.Spec.NodeSelector = map[string]string{PoolLabel: "tenant"}
	pod.Spec.Tolerations = []corev1.Toleration{{Key: word, Value: long}, {Key: word + ".example.com/" + long, Operator: corev1.TolerationOpExists}}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: word + ".example.com/" + long, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"", "null", long}},
			{Key: word, Operator: corev1.NodeSelectorOpDoesNotExist},
		}}},
	}}}
}
