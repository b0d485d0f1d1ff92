package tests

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// TestTopoLVM runs berth, with its default settings, beside the real TopoLVM.
func TestTopoLVM(t *testing.T) {
	c := StartTopoLVM(t)
	c.Schedule(Scheduler{URL: c.Berth().URL, Flags: []string{"--every-pod"}})
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *TopoLVM)
	}{
		{"burst", lvmBurst},
		{"default class", lvmDefaultClass},
		{"small xfs claims", lvmSmallClaims},
		{"extents", lvmExtents},
		{"thin pool", lvmThinPool},
		{"clones", lvmClones},
		{"expansions", lvmExpansions},
		{"churn", lvmChurn},
	} {
		c.Scenario(t, scenario.name, func(t *testing.T, c *TopoLVM) {
			defer func() { equal(t, "refusals", c.Refusals(), nil) }()
			scenario.run(t, c)
		})
	}
	c.Scenario(t, "without berth", lvmWithoutBerth)
}

// mibPerGiB turns the GiB of a scenario into the size of a device class.
const mibPerGiB = GiB / MiB

// lvmNodes starts prefix-0, prefix-1 and so on, each with one device class of the given MiB, and
// adds a StorageClass for it that is named as the prefix.
func lvmNodes(c *TopoLVM, prefix string, class DeviceClass, mib ...int64) {
	c.T.Helper()
	nodes := map[string][]DeviceClass{}
	for i := range mib {
		class.Name, class.MiB = "ssd", mib[i]
		nodes[fmt.Sprint(prefix, "-", i)] = []DeviceClass{class}
	}
	c.StartNodes(nodes)
	c.AddStorageClass(prefix, "ssd")
}

func inMiB(gib ...int64) (mib []int64) {
	for _, size := range gib {
		mib = append(mib, size*mibPerGiB)
	}
	return mib
}

// lvmPods are unmarked, because the webhook that would mark them is off.
func lvmPods(prefix string, count int, claim Claim) []Pod {
	return Pods(prefix, count, Pod{Unmarked: true, Claims: []Claim{claim}}, nil)
}

func requires(node string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node} }
}

// fill adds the pods at once. It expects each node to get the given number, and the rest to wait with no selected node.
func fill(t *testing.T, c *TopoLVM, pods []Pod, want map[string]int) {
	t.Helper()
	c.AddPods(pods...)
	prefix, _, _ := strings.Cut(pods[0].Name, "-")
	fitting := 0
	for _, count := range want {
		fitting += count
	}
	placed := c.WaitPlaced(prefix+"-", fitting)
	equal(t, "pods on each node", placed.PerNode(), want)
	for _, pod := range pods {
		if placed[pod.Name] == "" {
			c.WaitPending(pod.Name, "nodes are available")
			equal(t, "the node selected for "+pod.Name, c.ClaimNodes()[pod.Name+"-0"], "")
		}
	}
}

var unevenGiB = []int64{10, 20, 40, 60, 120}

// topolvm/topolvm#353
func lvmBurst(t *testing.T, c *TopoLVM) {
	lvmNodes(c, "burst", DeviceClass{}, inMiB(unevenGiB...)...)
	fill(t, c, lvmPods("burst", 25, Claim{Class: "burst", GiB: 10}),
		map[string]int{"burst-0": 1, "burst-1": 2, "burst-2": 4, "burst-3": 6, "burst-4": 12})
}

// lvmWithoutBerth is the control for lvmBurst. It leaves volumes half made, so it comes last.
func lvmWithoutBerth(t *testing.T, c *TopoLVM) {
	c.Schedule(Scheduler{Config: "profiles: [{schedulerName: alone}]"})
	lvmNodes(c, "alone", DeviceClass{}, inMiB(unevenGiB...)...)
	pods := lvmPods("alone", 25, Claim{Class: "alone", GiB: 10})
	for i := range pods {
		pods[i].Edit = func(pod *corev1.Pod) { pod.Spec.SchedulerName = "alone" }
	}
	c.AddPods(pods...)
	Eventually(t, func() error {
		if len(c.Refusals()) == 0 {
			return errors.New("no refusal")
		}
		return nil
	})
	time.Sleep(3 * time.Second)
	t.Logf("%d creates were refused", len(c.Refusals()))
}

// Two StorageClasses share ssd where it is the default, and draw on two disks where it is not.
func lvmDefaultClass(t *testing.T, c *TopoLVM) {
	c.StartNodes(map[string][]DeviceClass{
		"shared-0": {{Name: "ssd", MiB: 20 * mibPerGiB, Default: true}},
		"shared-1": {{Name: "ssd", MiB: 60 * mibPerGiB, Default: true}, {Name: "hdd", MiB: 500 * mibPerGiB}},
		"apart":    {{Name: "ssd", MiB: 20 * mibPerGiB}, {Name: "hdd", MiB: 30 * mibPerGiB, Default: true}},
	})
	c.AddStorageClass("named", "ssd")
	c.AddStorageClass("unnamed", "")
	// Each name has enough pods to fill its disk on the node apart, whoever gets the shared disks.
	pods := Pods("default", 22, Pod{Unmarked: true}, func(i int, pod *Pod) {
		pod.Claims = []Claim{{Class: []string{"named", "unnamed"}[i%2], GiB: 10}}
	})
	fill(t, c, pods, map[string]int{"shared-0": 2, "shared-1": 6, "apart": 5})
}

// topolvm/topolvm#851: each claim takes 300 MiB.
func lvmSmallClaims(t *testing.T, c *TopoLVM) {
	lvmNodes(c, "small", DeviceClass{}, 200, 800, 1500)
	fill(t, c, lvmPods("small", 10, Claim{Class: "small", MiB: 100}), map[string]int{"small-1": 2, "small-2": 5})
}

// Each claim takes 304 MiB.
func lvmExtents(t *testing.T, c *TopoLVM) {
	lvmNodes(c, "extents", DeviceClass{}, 904, 912)
	fill(t, c, lvmPods("extents", 6, Claim{Class: "extents", MiB: 301}), map[string]int{"extents-0": 2, "extents-1": 3})
}

func lvmThinPool(t *testing.T, c *TopoLVM) {
	lvmNodes(c, "thin", DeviceClass{Overprovision: 5}, inMiB(2, 6, 12)...)
	fill(t, c, lvmPods("thin", 12, Claim{Class: "thin", GiB: 10}), map[string]int{"thin-0": 1, "thin-1": 3, "thin-2": 6})
}

// The clones fill their sources' nodes, although a third node has far more room.
func lvmClones(t *testing.T, c *TopoLVM) {
	lvmNodes(c, "clones", DeviceClass{Overprovision: 5}, inMiB(6, 10, 200)...)
	sources := lvmPods("source", 2, Claim{Class: "clones", GiB: 10})
	sources[0].Edit, sources[1].Edit = requires("clones-0"), requires("clones-1")
	fill(t, c, sources, map[string]int{"clones-0": 1, "clones-1": 1})

	clones := Pods("clone", 10, Pod{Unmarked: true}, func(i int, pod *Pod) {
		pod.Claims = []Claim{{Class: "clones", GiB: 10, Source: &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: sources[i%2].Name + "-0"}}}
	})
	fill(t, c, clones, map[string]int{"clones-0": 2, "clones-1": 4})
}

// Twelve volumes on each node grow from 1 to 5 GiB, while a burst asks for more than they will leave.
func lvmExpansions(t *testing.T, c *TopoLVM) {
	lvmNodes(c, "grow", DeviceClass{}, inMiB(70, 90, 120)...)
	growing := lvmPods("growing", 36, Claim{Class: "grow", GiB: 1})
	for i := range growing {
		growing[i].Edit = requires(fmt.Sprint("grow-", i%3))
	}
	fill(t, c, growing, map[string]int{"grow-0": 12, "grow-1": 12, "grow-2": 12})

	for _, pod := range growing {
		c.Expand(pod.Name+"-0", 5)
	}
	unexpanded := func() (count int) {
		volumes, err := c.Client.CoreV1().PersistentVolumes().List(t.Context(), metav1.ListOptions{})
		Must(t, err)
		for _, volume := range volumes.Items {
			if strings.HasPrefix(volume.Spec.ClaimRef.Name, "growing-") && volume.Spec.Capacity.Storage().Value() != 5*GiB {
				count++
			}
		}
		return count
	}
	if unexpanded() == 0 {
		t.Fatal("the expansions ended before the burst began")
	}
	fill(t, c, lvmPods("during", 16, Claim{Class: "grow", GiB: 10}), map[string]int{"grow-0": 1, "grow-1": 3, "grow-2": 6})
	Eventually(t, func() error {
		if count := unexpanded(); count > 0 {
			return fmt.Errorf("%d volumes have not grown", count)
		}
		return nil
	})
}

// For a minute there are always more jobs than fit. Every third is cancelled as soon as its claim has a
// node, and the others end a moment after they are bound.
func lvmChurn(t *testing.T, c *TopoLVM) {
	const atOnce, runTime = 15, 2 * time.Second
	lvmNodes(c, "churn", DeviceClass{}, inMiB(20, 40, 60)...)
	type job struct {
		Pod
		cancel bool
		bound  time.Time
	}
	jobs, started, cancelled := map[string]*job{}, 0, 0
	end := func(j *job) {
		c.DeletePods(j.Pod)
		delete(jobs, j.Name)
	}
	advance := func() {
		time.Sleep(200 * time.Millisecond)
		placed, claims := c.Placed("job-"), c.Claims()
		for name, j := range jobs {
			switch claim := claims[name+"-0"]; {
			case j.cancel && claim.Annotations[SelectedNode] != "":
				if claim.Spec.VolumeName == "" {
					cancelled++
				}
				end(j)
			case placed[name] == "":
			case j.bound.IsZero():
				j.bound = time.Now()
			case time.Since(j.bound) > runTime:
				end(j)
			}
		}
	}
	for began := time.Now(); time.Since(began) < time.Minute; advance() {
		for ; len(jobs) < atOnce; started++ {
			pod := Pod{Name: fmt.Sprint("job-", started), Unmarked: true, Claims: []Claim{{Class: "churn", GiB: 10}}}
			jobs[pod.Name] = &job{Pod: pod, cancel: started%3 == 0}
			c.AddPods(pod)
		}
	}
	Eventually(t, func() error {
		if advance(); len(jobs) > 0 {
			return fmt.Errorf("these jobs have not run: %v", slices.Sorted(maps.Keys(jobs)))
		}
		return nil
	})
	t.Logf("%d jobs, of which %d were cancelled while their volumes were made", started, cancelled)
	if cancelled == 0 {
		t.Error("no job was cancelled while its volume was made")
	}

	// No room has been lost, to a volume left behind or to a promise.
	fill(t, c, lvmPods("after", 12, Claim{Class: "churn", GiB: 10}), map[string]int{"churn-0": 2, "churn-1": 4, "churn-2": 6})
}
