package tests

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

var drawSeed = flag.Uint64("draw-seed", 1, "the seed of TestNeverWorseThanKubernetesAlone")

// A family is the classes of one driver, and the disks that they may draw on.
type family struct {
	disks   []string
	classes []Class
}

// To Kubernetes, a thin pool of TopoLVM's is a device class like any other.
var families = []family{
	{[]string{"dc1", "pool"}, []Class{
		{Name: "named", DeviceClass: "dc1", Published: true},
		{Name: "default", Published: true},
		{Name: "default-xfs", Published: true, Parameters: map[string]string{FSType: "xfs"}},
		{Name: "thin-pool", DeviceClass: "pool", Published: true},
	}},
	{[]string{"vg1", "vg2"}, []Class{
		openEBS("volgroup", OpenEBSLVM, "volgroup", "vg1"),
		openEBS("one-group", OpenEBSLVM, "vgpattern", "^vg1$"),
		openEBS("vgpattern", OpenEBSLVM, "vgpattern", "vg.*"),
		openEBS("lvm-thin", OpenEBSLVM, "volgroup", "vg1", "thinProvision", "yes"),
	}},
	{[]string{"tank"}, []Class{
		openEBS("zvol", OpenEBSZFS, "poolname", "tank", "fstype", "ext4"),
		openEBS("sparse", OpenEBSZFS, "poolname", "tank", "fstype", "ext4", "thinprovision", "yes"),
		openEBS("dataset", OpenEBSZFS, "poolname", "tank/data", "fstype", "zfs"),
		openEBS("reserved", OpenEBSZFS, "poolname", "tank/data", "fstype", "zfs", "thinprovision", "no"),
	}},
	{[]string{"raw"}, []Class{{Name: "unknown", Driver: otherDriver, DeviceClass: "raw", Published: true}}},
	{[]string{"folder"}, []Class{folders("unknown-folders", "folders.example.com", 0), folders("hostpath", "kubevirt.io.hostpath-provisioner", 100)}},
	{[]string{"disk1", "disk2"}, []Class{twoDisks("longhorn", "driver.longhorn.io"), twoDisks("unknown-disks", "disks.example.com")}},
}

// A draw is one pod and the nodes that it may use.
type draw struct {
	nodes    []Node
	claims   []Claim
	existing []Existing
	// snapshots names the existing volumes that have one.
	snapshots []string
	// story is the draw in words, for a failure.
	story []string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// newDraw gives the same draw for the same seed and index, whatever the group.
func newDraw(g group, index int) draw {
	r := rand.New(rand.NewPCG(*drawSeed, uint64(index)))
	var d draw
	used := []int{r.IntN(len(families))}
	if r.IntN(4) == 0 {
		used = append(used, r.IntN(len(families)))
	}
	for range pick(r, 1, 2, 2, 3) {
		d.nodes = append(d.nodes, drawNode(r, used))
	}
	d.nodes = g.nodes(d.nodes...)
	for _, n := range d.nodes {
		d.tell("%s has %v with the default %q, and %v; refuses: %t", n.Name, n.Disk, n.Default, n.Others, n.Refuses)
	}
	for i := range 1 + r.IntN(3) {
		d.addClaim(r, families[pick(r, used...)], g.name(fmt.Sprint("old-", i)))
	}
	return d
}

func drawNode(r *rand.Rand, used []int) Node {
	node := Node{Disk: Disk{}, Others: Disk{}, Unit: MiB, Refuses: r.IntN(10) == 0}
	for _, f := range used {
		for _, disk := range families[f].disks {
			free := pick[int64](r, 0, 200, 1024, 1500, 2048, 3072, 4096, 4096, 6144, 6144, 10240)
			switch {
			case r.IntN(12) == 0: // The node lacks this disk.
			case families[f].classes[0].Driver != "":
				node.Others[disk] = free
			case node.Default == "" || r.IntN(2) == 0:
				node.Disk[disk], node.Default = free, disk
			default:
				node.Disk[disk] = free
			}
		}
	}
	return node
}

// addClaim may also add an old volume of the given name: the claim's source, or an Available one.
func (d *draw) addClaim(r *rand.Rand, f family, name string) {
	claim := Claim{Class: pick(r, f.classes...).Name, MiB: pick[int64](r, 100, 1024, 1100, 2048, 2048, 3072, 4096)}
	old := Existing{Name: name, Class: claim.Class, Node: pick(r, d.nodes...).Name, GiB: pick[int64](r, 2, 4, 4)}
	kind := pick(r, "", "", "", "", "", "clone", "restore", "populator", "available", "available", "available block", "available read-only", "available in some class")
	switch kind {
	case "clone":
		old.Bound, claim.Source = true, CloneOf(name)
	case "restore":
		old.Bound, claim.Source, d.snapshots = true, RestoreOf(name), append(d.snapshots, name)
	case "populator":
		claim.Source = Populator()
	case "available block":
		old.Edit = func(pv *corev1.PersistentVolume) { pv.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }
	case "available read-only":
		old.Edit = func(pv *corev1.PersistentVolume) {
			pv.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}
		}
	case "available in some class":
		old.Class = pick(r, f.classes...).Name
	}
	d.claims = append(d.claims, claim)
	d.tell("a claim of %d MiB of %s %s", claim.MiB, claim.Class, kind)
	if kind != "" && kind != "populator" {
		d.existing = append(d.existing, old)
		d.tell("  with a volume of %d GiB of %s on %s", old.GiB, old.Class, old.Node)
	}
}

func (d *draw) tell(format string, args ...any) {
	d.story = append(d.story, fmt.Sprintf(format, args...))
}

// A fate is how a pod has ended. It is empty while that is open.
type fate string

const served fate = "has its volumes"

// fateOf tells by its cause that a pod will never get its volumes. Nothing else happens on its
// nodes, so no room will come, and once each node could have refused each claim, more refusals are repeats.
func fateOf(pod *corev1.Pod, history []string, d draw) fate {
	g := group(pod.Spec.NodeSelector[groupLabel])
	switch {
	case pod.Spec.NodeName != "":
		return served
	case g.count(history, "stuck") > 0:
		return "has a claim that is stuck"
	case g.count(history, "refused") > len(d.nodes)*len(d.claims):
		return "is refused again and again"
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable && !strings.Contains(condition.Message, "is promised") {
			return fate("is unschedulable: " + condition.Message)
		}
	}
	return ""
}

// Each draw runs on two equal groups of nodes, once with berth and once without. Both pods
// prefer their nodes in the same order, so that neither scheduler can be the luckier one.
func TestNeverWorseThanKubernetesAlone(t *testing.T) {
	const (
		draws     = 200
		lag       = 2 * time.Second
		preferred = "plugins: {score: {enabled: [{name: NodeAffinity, weight: 100}]}}"
		backoff   = "\npodMaxBackoffSeconds: 1\n"
	)
	c := start(t)
	for _, f := range families {
		c.AddClass(f.classes...)
	}
	c.AddKind("snapshot.storage.k8s.io", "VolumeSnapshot", "Namespaced")
	var (
		all   draw
		pods  []Pod
		drawn = map[string]draw{}
		// A pod's volumes are made in the order of its claims, since with several disks the order can decide what fits.
		delays = map[string]time.Duration{}
	)
	groupOf := func(scheduler string, i int) group { return group(fmt.Sprint(scheduler, "-", i)) }
	for i := range draws {
		for _, scheduler := range []string{"alone", "berth"} {
			g := groupOf(scheduler, i)
			d := newDraw(g, i)
			pod := g.pod("app", scheduler, "abc", d.claims...)
			all.nodes, all.existing, all.snapshots = append(all.nodes, d.nodes...), append(all.existing, d.existing...), append(all.snapshots, d.snapshots...)
			pods, drawn[pod.Name] = append(pods, pod), d
			for j := range d.claims {
				delays[fmt.Sprint(pod.Name, "-", j)] = time.Duration(j) * 300 * time.Millisecond
			}
		}
	}
	c.AddNodes(all.nodes...)
	c.AddExisting(all.existing...)
	c.AddSnapshots(all.snapshots...)
	// A volume cannot be backdated, and berth takes one that is younger than the lag for unpublished. So the lag is short.
	time.Sleep(lag + time.Second)
	b := c.Berth("BERTH_CAPACITY_LAG=" + lag.String())
	config := Run(t, "scheduler-config", "--url", b.URL, "--scheduler-name=berth").Expect(t, 0).Stdout
	c.Schedule(Scheduler{QPS: 1000, Config: strings.Replace(config, "schedulerName: berth", "schedulerName: berth\n  "+preferred, 1) + backoff})
	c.Schedule(Scheduler{QPS: 1000, Config: "profiles: [{schedulerName: alone, " + preferred + "}]" + backoff})
	c.Provision(Provisioning{Delays: delays})
	c.AddPods(pods...)

	fates := waitForFates(t, c, drawn)
	outcomes := map[[2]bool]int{}
	for i := range draws {
		g := groupOf("berth", i)
		alone, with := fates[groupOf("alone", i).name("app")], fates[g.name("app")]
		if outcomes[[2]bool{alone == served, with == served}]++; alone == served && with != served {
			history := slices.DeleteFunc(c.History(), func(entry string) bool { return !strings.HasPrefix(entry, g.name("")) })
			t.Errorf("draw %d of seed %d works without berth, but with it the pod %s\n%s\n%q", i, *drawSeed, with, strings.Join(drawn[g.name("app")].story, "\n"), history)
		}
	}
	both, neither, better := outcomes[[2]bool{true, true}], outcomes[[2]bool{false, false}], outcomes[[2]bool{false, true}]
	t.Logf("of %d pods, %d get their volumes either way, %d only with berth, and %d neither way", draws, both, better, neither)
	if both < draws/4 || neither < draws/10 || better == 0 {
		t.Error("the draws do not cover every outcome")
	}
}

// waitForFates keeps the first fate of each pod, and then deletes the pod so that it is not tried again.
func waitForFates(t *testing.T, c *Cluster, drawn map[string]draw) map[string]fate {
	t.Helper()
	fates, client := map[string]fate{}, c.Client.CoreV1().Pods(metav1.NamespaceDefault)
	Eventually(t, func() error {
		time.Sleep(250 * time.Millisecond)
		history := c.History()
		list, err := client.List(t.Context(), metav1.ListOptions{})
		Must(t, err)
		var open []string
		for _, pod := range list.Items {
			if fates[pod.Name] = fateOf(&pod, history, drawn[pod.Name]); fates[pod.Name] == "" {
				open = append(open, fmt.Sprint(pod.Name, pod.Status.Conditions, drawn[pod.Name].story))
			} else {
				Must(t, client.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
			}
		}
		if len(open) > 0 {
			return fmt.Errorf("undecided:\n%s", strings.Join(open, "\n"))
		}
		return nil
	})
	return fates
}
