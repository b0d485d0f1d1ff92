package tests

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/settings"
	. "github.com/berth/berth/tests/internal/cluster"
)

var clusters = flag.Int("clusters", 40, "how many clusters TestCommandsMatchTheScheduler draws")

const gpu = "example.com/gpu"

// A drawnCluster is a few nodes that have topology keys of their own, so that many share one control plane.
type drawnCluster struct {
	*rand.Rand
	group
	nodes     []Node
	limits    map[string]int32
	existing  []Existing
	residents []Pod
	// app is the pod to explain, and the template of the StatefulSet to count.
	app Pod
}

func (d *drawnCluster) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d *drawnCluster) key(name string) string { return string(d.group) + ".example/" + name }

func (d *drawnCluster) someNode() string { return pick(d.Rand, d.nodes...).Name }

func drawCluster(index int) *drawnCluster {
	d := &drawnCluster{Rand: rand.New(rand.NewPCG(*drawSeed, uint64(index))), group: group(fmt.Sprint("c", index)), limits: map[string]int32{}}
	for i := range 3 + d.IntN(3) {
		d.drawNode(d.name(fmt.Sprint("node-", i)))
	}
	for i := range d.IntN(6) {
		d.drawVolume(d.name(fmt.Sprint("volume-", i)))
	}
	var shared []Claim
	if d.oneIn(5) {
		mode := pick(d.Rand, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
		d.existing = append(d.existing, Existing{Name: d.name("shared"), Class: pick(d.Rand, "ssd", "network"), Node: d.someNode(), GiB: 1, Bound: true, Mode: mode})
		shared = []Claim{{Name: d.name("shared"), Elsewhere: true}}
	}
	for i := range d.IntN(5) {
		resident := Pod{Name: d.name(fmt.Sprint("old-", i)), On: d.someNode(), CPU: "1", Edit: d.drawRules(pick(d.Rand, "app", "other"), 8)}
		if d.oneIn(3) {
			resident.Namespace = "team"
		} else if d.oneIn(2) {
			resident.Claims = shared
		}
		d.residents = append(d.residents, resident)
	}
	d.app = Pod{Name: d.name("app"), CPU: "1", Claims: shared, Edit: d.drawRules("app", 4)}
	for range d.IntN(3) {
		d.app.Claims = append(d.app.Claims, Claim{Class: pick(d.Rand, "ssd", "ssd", "network", "static"), GiB: pick[int64](d.Rand, 10, 20, 40)})
	}
	return d
}

func (d *drawnCluster) drawNode(name string) {
	labels := map[string]string{groupLabel: string(d.group), d.key("host"): name, d.key("rack"): pick(d.Rand, "1", "2")}
	if !d.oneIn(10) {
		labels[d.key("zone")] = pick(d.Rand, "x", "y", "z")
	}
	tainted, cordoned, gpus := d.oneIn(5), d.oneIn(12), pick(d.Rand, "0", "1", "2")
	d.nodes = append(d.nodes, Node{Name: name, Labels: labels, CPU: pick(d.Rand, "2", "3", "4"), Disk: SSD(pick[int64](d.Rand, 10, 50, 100, 100)), Edit: func(node *corev1.Node) {
		node.Spec.Unschedulable, node.Status.Allocatable[gpu] = cordoned, resource.MustParse(gpus)
		if tainted {
			node.Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
		}
	}})
	if d.oneIn(2) {
		d.limits[name] = 1 + d.Int32N(3)
	}
}

func (d *drawnCluster) drawVolume(name string) {
	place := Match(d.key("host"), d.someNode())
	if d.oneIn(5) {
		place = Match(d.key("zone"), "x")
	}
	d.existing = append(d.existing, Existing{
		Name: name, Class: pick(d.Rand, "static", "static", "ssd"), Node: d.someNode(), GiB: pick[int64](d.Rand, 10, 20, 40, 40),
		Mode:  pick(d.Rand, "", "", "", "", corev1.ReadOnlyMany),
		Phase: pick(d.Rand, "", "", "", "", "", corev1.VolumePending, corev1.VolumeBound, corev1.VolumeReleased, corev1.VolumeFailed),
		Edit: func(pv *corev1.PersistentVolume) {
			if pv.Spec.StorageClassName == "static" {
				pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/disk"}}
				pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{place}}}
			}
		},
	})
}

// drawRules gives a pod each rule one time in so many.
func (d *drawnCluster) drawRules(role string, rarity int) func(*corev1.Pod) {
	selecting := func() *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{d.key("role"): pick(d.Rand, "app", "app", "other")}}
	}
	terms := func(rarity int) []corev1.PodAffinityTerm {
		if !d.oneIn(rarity) {
			return nil
		}
		namespaces := pick(d.Rand, nil, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"team": "yes"}})
		return []corev1.PodAffinityTerm{{TopologyKey: d.key(pick(d.Rand, "host", "host", "zone", "rack")), LabelSelector: selecting(), NamespaceSelector: namespaces}}
	}
	spec := corev1.PodSpec{Affinity: &corev1.Affinity{
		PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms(2 * rarity)},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms(rarity)},
	}}
	if d.oneIn(rarity) {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{Match(d.key("rack"), "1")}},
		}
	}
	if d.oneIn(rarity) {
		spec.Tolerations = []corev1.Toleration{{Key: "special", Operator: corev1.TolerationOpExists}}
	}
	for _, key := range []string{"zone", "host"} {
		if d.oneIn(rarity) {
			policy := func() *corev1.NodeInclusionPolicy {
				return pick(d.Rand, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
			}
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
				TopologyKey: d.key(key), MaxSkew: 1 + d.Int32N(2), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting(),
				MinDomains: pick(d.Rand, nil, nil, new(int32(3))), NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
			})
		}
	}
	var ports []corev1.ContainerPort
	if d.oneIn(4) {
		ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80, HostIP: pick(d.Rand, "", "127.0.0.1", "127.0.0.2"), Protocol: pick(d.Rand, "", "", corev1.ProtocolUDP)}}
	}
	wantsGPU := d.oneIn(rarity)
	return func(pod *corev1.Pod) {
		pod.Labels, pod.Spec.NodeSelector = map[string]string{d.key("role"): role}, map[string]string{groupLabel: string(d.group)}
		pod.Spec.Affinity, pod.Spec.Tolerations, pod.Spec.TopologySpreadConstraints = spec.Affinity, spec.Tolerations, spec.TopologySpreadConstraints
		pod.Spec.Containers[0].Ports = ports
		if wantsGPU {
			pod.Spec.Containers[0].Resources.Limits[gpu] = resource.MustParse("1")
		}
	}
}

func (d *drawnCluster) create(t *testing.T, c *Cluster) {
	c.AddNodes(d.nodes...)
	c.AddExisting(d.existing...)
	for node, limit := range d.limits {
		csi := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}}
		for _, driver := range []string{"topolvm.io", otherDriver} {
			csi.Spec.Drivers = append(csi.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, NodeID: node, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}})
		}
		_, err := c.Client.StorageV1().CSINodes().Create(t.Context(), csi, metav1.CreateOptions{})
		Must(t, err)
	}
	c.AddPods(append(d.residents, d.app)...)

	pod := d.app.Object()
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: string(d.group)}, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}
	for i, claim := range d.app.Claims {
		if claim.Name = pod.Spec.Volumes[i].Name; !claim.Elsewhere {
			set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, *claim.Object())
		}
	}
	_, err := c.Client.AppsV1().StatefulSets(metav1.NamespaceDefault).Create(t.Context(), set, metav1.CreateOptions{})
	Must(t, err)
}

// waitUntilQuiet waits until kube-scheduler has bound or turned down every pod, and has then bound no more through two back-offs.
func waitUntilQuiet(t *testing.T, c *Cluster) (bound Placements) {
	quietSince := time.Now()
	Eventually(t, func() error {
		time.Sleep(500 * time.Millisecond)
		pending, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		Must(t, err)
		before := len(bound)
		bound = c.Placed("")
		if len(bound) != before || slices.ContainsFunc(pending.Items, func(pod corev1.Pod) bool { return len(pod.Status.Conditions) == 0 }) {
			quietSince = time.Now()
		}
		if time.Since(quietSince) < 4*time.Second {
			return errors.New("kube-scheduler is still at work")
		}
		return nil
	})
	return bound
}

// inspected is the cluster as the commands read it.
func inspected(t *testing.T, c *Cluster) *inspect.Cluster {
	t.Helper()
	s, err := settings.Sources{}.Load()
	Must(t, err)
	s.Kubeconfig = c.Kubeconfig
	cluster, err := inspect.Load(t.Context(), s)
	Must(t, err)
	return cluster
}

func wordsOf(t *testing.T, report interface{ Print(io.Writer) error }) string {
	t.Helper()
	var out strings.Builder
	Must(t, report.Print(&out))
	return out.String()
}

func TestCommandsMatchTheScheduler(t *testing.T) {
	c := start(t)
	c.AddClass(Class{Name: "network", Driver: otherDriver}, Class{Name: "static", Driver: "kubernetes.io/no-provisioner"})
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {team: 'yes'}}}")
	// The volumes that the draws start with would otherwise pass for unpublished.
	const lag = "1s"
	b := c.Berth("BERTH_CAPACITY_LAG=" + lag)
	var drawn []*drawnCluster
	for i := range *clusters {
		drawn = append(drawn, drawCluster(i))
		drawn[i].create(t, c)
	}
	before := inspected(t, c)
	c.Schedule(Scheduler{QPS: 1000, Config: Run(t, "scheduler-config", "--url", b.URL).Expect(t, 0).Stdout + "\npodMaxBackoffSeconds: 1\n"})
	c.Provision(Provisioning{})
	bound, after, tally := waitUntilQuiet(t, c), inspected(t, c), map[string]int{}
	// berth leaves network storage to Kubernetes, no count covers quotas, and attaching comes after binding. None is a rule of kube-scheduler's.
	isUnchecked := func(what string) bool {
		return !strings.Contains(what, "leaves to Kubernetes") && !strings.Contains(what, "ResourceQuotas") && !strings.Contains(what, "can be attached")
	}
	counts := map[group]*inspect.FitReport{}
	var replicas []Pod
	for _, d := range drawn {
		explained, err := before.Explain(d.app.Name, false)
		Must(t, err)
		if explained.CanStart != (bound[d.app.Name] != "") {
			t.Errorf("%s of seed %d is bound to %q, but:\n%s", d.app.Name, *drawSeed, bound[d.app.Name], wordsOf(t, explained))
		}
		counted, err := after.FitLike("sts/"+string(d.group), false)
		Must(t, err)
		counts[d.group] = counted
		for what, is := range map[string]bool{
			"bound": explained.CanStart, "with room for more": counted.Fits > 0, "ranges": counted.Fits < counted.FitsAtMost,
			"not checked": slices.ContainsFunc(slices.Concat(explained.NotChecked, counted.NotChecked), isUnchecked),
		} {
			if is {
				tally[what]++
			}
		}
		replicas = append(replicas, Pods(d.name("set"), counted.FitsAtMost+1, d.app, nil)...)
	}
	c.AddPods(replicas...)
	bound = waitUntilQuiet(t, c)
	for _, d := range drawn {
		got := 0
		for pod := range bound {
			if strings.HasPrefix(pod, d.name("set")) {
				got++
			}
		}
		if counted := counts[d.group]; got < counted.Fits || got > counted.FitsAtMost {
			t.Errorf("%d pods of %s of seed %d are bound, but:\n%s", got, d.name("set"), *drawSeed, wordsOf(t, counted))
		}
	}
	t.Logf("of %d clusters: %v", len(drawn), tally)
	if tally["bound"] < len(drawn)/4 || tally["bound"] > len(drawn)*9/10 || tally["not checked"]*20 >= len(drawn) {
		t.Error("the draws do not cover both verdicts, or too many are not checked")
	}
}
