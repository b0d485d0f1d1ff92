package tests

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/berth/berth/tests/internal/cluster"
)

// An enclave is a small random cluster, fenced off from the others by a node selector, and one kind of pod for it.
type enclave struct {
	name string
	pod  Pod
	// starts and fits are what explain and fit said before any scheduler ran.
	starts bool
	fits   int
}

func (d *enclave) replica(i int) Pod {
	pod := d.pod
	pod.Name = fmt.Sprintf("%s-%d", d.name, i)
	return pod
}

func apart(app, key string) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}}}
}

func patchNode(c *Cluster, name, patch string) {
	c.T.Helper()
	_, err := c.Client.CoreV1().Nodes().Patch(c.T.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	Must(c.T, err)
}

// newEnclave creates the nodes, the pods that are on them already, a StatefulSet and its first pod.
func newEnclave(c *Cluster, random *rand.Rand, name string) *enclave {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	topology := func() string { return []string{corev1.LabelHostname, "zone"}[random.IntN(2)] }
	for i := range 1 + random.IntN(4) {
		node := Node{Name: fmt.Sprintf("%s-n%d", name, i), CPU: "4", Disk: Disk{"ssd": random.Int64N(130), "hdd": random.Int64N(130)}}
		c.AddNodes(node)
		taints := "null"
		if oneIn(6) {
			taints = `[{"key":"special","effect":"NoSchedule"}]`
		}
		patchNode(c, node.Name, fmt.Sprintf(`{"metadata":{"labels":{"draw":%q,"zone":"%[1]s-%d","rack":"r%d"}},"spec":{"unschedulable":%v,"taints":%s}}`,
			name, random.IntN(2), random.IntN(2), oneIn(5), taints))
		if oneIn(2) {
			c.AddPods(Pod{Name: "on-" + node.Name, On: node.Name, CPU: fmt.Sprint(random.IntN(4)), Edit: func(pod *corev1.Pod) {
				if oneIn(5) {
					pod.Spec.Affinity = apart(name, topology())
				} else if oneIn(4) {
					pod.Labels = map[string]string{"app": name}
				}
			}})
		}
	}

	d := &enclave{name: name, pod: Pod{CPU: fmt.Sprint(500*random.IntN(4), "m")}}
	for range 1 + random.IntN(2) {
		d.pod.Claims = append(d.pod.Claims, Claim{Class: []string{"ssd", "ssd", "hdd", "one-rack"}[random.IntN(4)], GiB: 15 + random.Int64N(35)})
	}
	spec := corev1.PodSpec{NodeSelector: map[string]string{"draw": name}}
	if oneIn(2) {
		spec.Affinity = apart(name, topology())
	}
	if oneIn(3) {
		spec.Tolerations = []corev1.Toleration{{Key: "special", Operator: corev1.TolerationOpExists}}
	}
	labels := map[string]string{"app": name}
	d.pod.Edit = func(pod *corev1.Pod) {
		pod.Labels, pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.Tolerations = labels, spec.NodeSelector, spec.Affinity, spec.Tolerations
	}
	c.AddPods(d.replica(0))

	spec.Containers = d.pod.Object().Spec.Containers
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
	}}
	for i, claim := range d.pod.Claims {
		claim.Name = fmt.Sprint("v", i)
		set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, *claim.Object())
	}
	_, err := c.Client.AppsV1().StatefulSets(metav1.NamespaceDefault).Create(c.T.Context(), set, metav1.CreateOptions{})
	Must(c.T, err)
	return d
}

// settle waits until every pod is bound, or has been turned down for a reason that no volume under way can change.
func settle(c *Cluster) {
	c.T.Helper()
	Eventually(c.T, func() error {
		pods, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(c.T.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		Must(c.T, err)
		selected := c.ClaimNodes()
		for _, pod := range pods.Items {
			if selected[pod.Name+"-0"] != "" || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Reason == corev1.PodReasonUnschedulable && !strings.Contains(c.Message, "promised") && !strings.Contains(c.Message, "not ready")
			}) {
				return fmt.Errorf("pod %s is undecided: %v", pod.Name, pod.Status.Conditions)
			}
		}
		return nil
	})
}

func TestExplainAndFitAgreeWithTheScheduler(t *testing.T) {
	const seed, count = 1, 32
	c := start(t)
	c.AddClass(Class{Name: "one-rack", DeviceClass: "ssd", Only: map[string]string{"rack": "r0"}})
	random, enclaves := rand.New(rand.NewPCG(seed, 0)), make([]*enclave, count)
	for i := range enclaves {
		enclaves[i] = newEnclave(c, random, fmt.Sprintf("d%02d", i))
	}

	ask := func(args ...string) Outcome { return Run(t, append(args, "--kubeconfig", c.Kubeconfig)...) }
	fit := func(d *enclave) (report struct {
		Fits  int
		Nodes []struct{ Limit string }
	}) {
		Must(t, json.Unmarshal([]byte(ask("fit", "statefulset/"+d.name, "-o", "json").Expect(t, 0).Stdout), &report))
		return report
	}
	limits := map[string]bool{}
	for _, d := range enclaves {
		explained, counted := ask("explain", d.replica(0).Name), fit(d)
		if d.starts, d.fits = explained.Status == 0, counted.Fits; !d.starts {
			explained.Expect(t, 1)
		}
		for _, node := range counted.Nodes {
			limits[node.Limit] = true
		}
	}
	for _, limit := range []string{
		"cordoned", "untolerated taint special:NoSchedule", "free space of ssd", "free space of hdd", "allocatable CPU", "outside the allowedTopologies of StorageClass one-rack",
		"pod anti-affinity on zone", "pod anti-affinity on kubernetes.io/hostname",
	} {
		if !limits[limit] {
			t.Errorf("in no enclave was a node limited by this alone: %s", limit)
		}
	}

	c.Schedule(Scheduler{URL: c.Berth().URL, QPS: 500})
	c.Provision(Provisioning{})
	settle(c)
	var more []Pod
	for _, d := range enclaves {
		equal(t, "whether "+d.name+"-0 got a node", len(c.Placed(d.name)) == 1, d.starts)
		for i := range d.fits {
			more = append(more, d.replica(i+1))
		}
	}
	c.AddPods(more...)
	settle(c)
	for _, d := range enclaves {
		placed := c.Placed(d.name)
		equal(t, "pods bound in "+d.name, len(placed), d.fits)
		for i := range d.fits + 1 {
			if name := d.replica(i).Name; placed[name] == "" {
				ask("explain", name).Expect(t, 1)
			}
		}
	}
	equal(t, "over-commits", c.OverCommits(), 0)
	t.Logf("%d pods were bound in %d enclaves", len(more), count)
}
