package tests

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// two is nodes a and b with the given GiB of ssd.
func two(a, b int64) []Node {
	return []Node{{Name: "a", Disk: SSD(a)}, {Name: "b", Disk: SSD(b)}}
}

func TestPodsGoWhereTheirDiskFits(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]func(*Cluster){
		"TopoLVM's entry, no sidecar": func(c *Cluster) {
			c.Schedule(Scheduler{Config: TopoLVMConfig(Serve(c.T, nil).URL)})
		},
		"the printed config, a sidecar": func(c *Cluster) {
			c.Schedule(Scheduler{URL: c.Berth().URL})
		},
		"whole Nodes, the informer in the function": func(c *Cluster) {
			b := Serve(c.T, nil, "--feed=informer", "--kubeconfig", c.Kubeconfig)
			b.WaitReady()
			c.Schedule(Scheduler{URL: b.URL, Flags: []string{"--compat"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.AddNodes(Node{Name: "small", Disk: SSD(10)}, Node{Name: "large", Disk: SSD(500)}, Node{Name: "slow", Disk: Disk{"hdd": 900}})
			install(c)
			c.Provision(quick)
			c.AddPods(
				Pod{Name: "fits-one", Claims: Claims(50)},
				Pod{Name: "fits-two", Claims: Claims(5)},
				Pod{Name: "other-class", Claims: []Claim{{Class: "hdd", GiB: 5}}},
				Pod{Name: "fits-none", Claims: Claims(600)},
			)
			c.ExpectOn("fits-one", "large")
			c.ExpectOn("fits-two", "large")
			c.ExpectOn("other-class", "slow")
			c.WaitPending("fits-none", "1 no capacity annotation: ssd, 2 out of VG free space: ssd needs 600Gi")
		})
	}
}

// After a filter on whole Nodes, kube-scheduler scores every node as empty (kubernetes/kubernetes#141781).
func TestStoragePodsAvoidBusyNodes(t *testing.T) {
	c, _ := running(t, Nodes(10, Node{Disk: SSD(4000)}, nil))
	c.AddPods(Pods("hog", 5, Pod{CPU: "88"}, func(i int, pod *Pod) { pod.On = nodeName(i) })...)
	c.AddPods(Pods("app", 40, Pod{CPU: "1", Claims: Claims(1)}, nil)...)
	perNode := c.WaitPlaced("app", 40).PerNode()
	for i := range 5 {
		equal(t, "storage pods on busy "+nodeName(i), perNode[nodeName(i)], 0)
	}
}

// topolvm/topolvm#97
func TestClaimMadeAfterItsPod(t *testing.T) {
	c, _ := running(t, two(10, 100))
	c.AddPods(Pod{Name: "app", Prefers: "a", Claims: []Claim{{Name: "late", Elsewhere: true}}})
	c.WaitPending("app", `"late" not found`)
	c.AddClaim(Claim{Name: "late", Class: "ssd", GiB: 50})
	c.ExpectOn("app", "b")
	equal(t, "over-commits", c.OverCommits(), 0)
}

// kubernetes/kubernetes#111755
func TestClaimsOfOnePodAreSummed(t *testing.T) {
	c, _ := running(t, []Node{{Name: "a", Disk: SSD(100)}})
	c.AddPods(Pod{Name: "app", Prefers: "a", Claims: Claims(60, 60)})
	c.WaitPending("app", "out of VG free space: ssd needs 120Gi")
	equal(t, "selected nodes", c.ClaimNodes(), map[string]string{"app-0": "", "app-1": ""})
	c.AddNodes(Node{Name: "b", Disk: SSD(200)})
	c.ExpectOn("app", "b")
	equal(t, "over-commits", c.OverCommits(), 0)
}

func TestBoundClaimIsNoDemand(t *testing.T) {
	c, _ := running(t, []Node{{Name: "a", Disk: SSD(100)}})
	c.AddPods(Pod{Name: "first", Claims: []Claim{{Name: "data", Class: "ssd", GiB: 80}}})
	c.ExpectOn("first", "a")
	data := Claim{Name: "data", Elsewhere: true}
	c.AddPods(Pod{Name: "too-large", Claims: append(Claims(30), data)}, Pod{Name: "fits", Claims: append(Claims(20), data)})
	c.ExpectOn("fits", "a")
	c.WaitPending("too-large", "out of VG free space: ssd needs 30Gi")
}

func TestEphemeralVolumeOfTheDefaultClass(t *testing.T) {
	c, _ := running(t, []Node{{Name: "a", Disk: Disk{"00default": 10}}, {Name: "b", Disk: Disk{"00default": 100}}})
	c.AddClass(Class{Name: "standard", Default: true})
	c.StartController("ephemeral-volume-controller")
	c.AddPods(Pod{Name: "app", Prefers: "a", Claims: []Claim{{Ephemeral: true, GiB: 50}}})
	c.ExpectOn("app", "b")
	equal(t, "over-commits", c.OverCommits(), 0)
}

// topolvm/topolvm#1101
func TestFigureNearTheTopOfItsRange(t *testing.T) {
	c, _ := running(t, two(0, 0))
	c.Kubectl("annotate", "node/a", "--overwrite", "capacity.topolvm.io/ssd=18446744073709551000").Expect(t, 0)
	c.AddPods(Pods("app", 3, Pod{Annotated: SSD(1 << 32)}, nil)...)
	equal(t, "pods per node", c.WaitPlaced("app", 3).PerNode(), map[string]int{"a": 3})
	Run(t, "nodes", "--kubeconfig", c.Kubeconfig).Expect(t, 1, "a: 16Ei is an absurd amount")
}

// topolvm/topolvm#1049
func TestBinpackKeepsTheLargeNodeForTheLargePod(t *testing.T) {
	c, _ := running(t, two(20, 100), "BERTH_SCORING=binpack")
	c.AddPods(Pod{Name: "small", Claims: Claims(10)})
	c.ExpectOn("small", "a")
	c.AddPods(Pod{Name: "large", Claims: Claims(100)})
	c.ExpectOn("large", "b")
}

// topolvm/topolvm#57, kubernetes/kubernetes#91489
func TestPodsStartWhileBerthIsDown(t *testing.T) {
	c, b := running(t, two(100, 100))
	b.Function.Kill()
	b.Sidecar.Kill()
	installWebhook(c, FreeAddress(t), nil)
	own := manifestsOf(t, "../config/overlays/deployment").running(t, "berth").Spec.Template.Spec
	c.AddPods(
		Pod{Name: "up-ordinary"},
		Pod{Name: "up-job", Runner: "runner"},
		Pod{Name: "up-berth", Edit: func(pod *corev1.Pod) { pod.Spec = own }},
		Pod{Name: "storage", Claims: Claims(1)},
	)
	c.WaitPlaced("up-", 3)
	c.WaitPending("storage", "connection refused")

	b.Function.Start()
	b.Sidecar.Start()
	c.WaitPlaced("storage", 1)
}

func TestSnapshotFollowsTheCluster(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(5, Node{Disk: SSD(100)}, nil)...)
	b := c.Berth()
	round := 0
	change := func() {
		c.AddNodes(Node{Name: nodeName(10 + round), Disk: SSD(7)})
		c.Grow(nodeName(4), "ssd", 11)
		Must(t, c.Client.CoreV1().Nodes().Delete(t.Context(), nodeName(round), metav1.DeleteOptions{}))
		c.AddPods(Pod{Name: nodeName(round), Claims: Claims(1)})
		round++
	}
	change()
	c.WaitInStep(b)

	b.Function.Kill()
	change()
	b.Function.Start()
	c.WaitInStep(b)

	b.Sidecar.Kill()
	change()
	b.Sidecar.Start()
	c.WaitInStep(b)

	// While the API server is away, a new function must not take the sidecar's old state for the cluster.
	c.APIServer.Kill()
	b.Function.Restart()
	WaitOK(t, b.URL+"/status")
	for range 20 {
		result, err := b.Predicate(Pod{Annotated: SSD(1)}, nodeName(4))
		Must(t, err)
		equal(t, "the answer without an API server", result.Error, "berth is not ready: no snapshot has arrived yet")
		time.Sleep(100 * time.Millisecond)
	}
	c.APIServer.Start()
	c.WaitReady()
	change()
	c.WaitInStep(b)
}
