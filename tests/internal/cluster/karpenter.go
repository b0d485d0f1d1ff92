package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// PoolLabel names a node's NodePool.
const PoolLabel = "karpenter.sh/nodepool"

// karpenterFiles is the paths of the tool of the module tests/karpenter, and of the folders with its CRDs.
type karpenterFiles struct{ program, crds, kwokCRDs string }

var buildKarpenter = sync.OnceValues(func() (karpenterFiles, error) {
	const source = "sigs.k8s.io/karpenter"
	m := buildTools("karpenter")
	files := karpenterFiles{m.tool("karpenter"), m.file(source, "pkg/apis/crds"), m.file(source, "kwok/apis/crds")}
	return files, m.err
})

// BuildKarpenter is for a test to call before it turns parallel, because the build would starve the tests beside it.
func BuildKarpenter(t testing.TB) {
	t.Helper()
	Program(t, "kube-apiserver")
	_, err := buildKarpenter()
	Must(t, err)
}

// A NodePool is one of Karpenter's. Karpenter removes a node as soon as it sees no use for it.
type NodePool struct {
	Name   string
	Labels map[string]string
	// CPUs are the sizes that its nodes can have, if not just 8.
	CPUs []int
	// Empty has it start with no node.
	Empty bool
	// Weight has Karpenter prefer the pool to those with less.
	Weight int
	// First has the disks of the node that the pool starts with, and New those of each later one.
	First, New Node
	// Late is how long after its creation each later node publishes its disks. The last one stands for the rest too.
	Late []time.Duration
}

// A Karpenter is a Cluster whose nodes come from the real Karpenter on its kwok provider. In
// place of a kubelet and a storage driver, it makes each node Ready and gives it its pool's disks.
type Karpenter struct {
	*Cluster
	*fleet
}

// A fleet is what has happened since the pools got their first nodes.
type fleet struct {
	// mu guards the fields below.
	mu sync.Mutex
	// came and went have the names of nodes by pool. came begins with the first node, or with "" for none.
	came, went map[string][]string
	// placeholders has every one that there has been.
	placeholders []*corev1.Pod
	// lives has how long each one lasted that has been deleted.
	lives map[*corev1.Pod]time.Duration
}

// StartKarpenter waits until each pool that is not Empty has a node, on which a pod of 1 CPU runs. Add the classes first.
func (c *Cluster) StartKarpenter(pools ...NodePool) *Karpenter {
	c.T.Helper()
	files, err := buildKarpenter()
	Must(c.T, err)
	c.Kubectl("create", "-f", files.crds, "-f", files.kwokCRDs).Expect(c.T, 0)
	c.WaitEstablished("nodepools,nodeclaims,kwoknodeclasses")
	manifests := "{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}"
	for _, pool := range pools {
		labels, _ := json.Marshal(pool.Labels)
		types := "c-8x-amd64-linux"
		if pool.CPUs != nil {
			types = ""
			for _, cpus := range pool.CPUs {
				types += fmt.Sprintf("c-%dx-amd64-linux, ", cpus)
			}
		}
		manifests += fmt.Sprintf(`
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  weight: %d
  limits: {cpu: 400}
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: 100%%}]}
  template:
    metadata: {labels: %s}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [%s]}]
`, pool.Name, pool.Weight+1, labels, types)
	}
	c.Apply(manifests)

	k := &Karpenter{c, &fleet{came: map[string][]string{}, went: map[string][]string{}, lives: map[*corev1.Pod]time.Duration{}}}
	for _, pool := range pools {
		if pool.Empty {
			k.came[pool.Name] = []string{""}
		}
	}
	k.watch(coreinformers.NewNodeInformer(c.Client, 0, nil), cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			node := object.(*corev1.Node)
			k.boot(node, pools[slices.IndexFunc(pools, func(p NodePool) bool { return p.Name == node.Labels[PoolLabel] })])
		},
		UpdateFunc: func(_, object any) { k.noteLeaving(object.(*corev1.Node)) },
	})
	k.watch(coreinformers.NewPodInformer(c.Client, PlaceholderNamespace, 0, nil), cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.placeholders = append(k.placeholders, object.(*corev1.Pod))
		},
		DeleteFunc: func(object any) {
			k.mu.Lock()
			defer k.mu.Unlock()
			if pod, ok := object.(*corev1.Pod); ok {
				k.lives[pod] = time.Since(pod.CreationTimestamp.Time)
			}
		},
	})
	Spawn(c.T, []string{"KUBECONFIG=" + c.Kubeconfig}, files.program, "--disable-leader-election", "--disable-cluster-state-observability")

	started := slices.DeleteFunc(slices.Clone(pools), func(pool NodePool) bool { return pool.Empty })
	for _, pool := range started {
		c.AddPods(Pod{Name: "first-" + pool.Name, CPU: "1", Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}, Edit: Selecting(PoolLabel, pool.Name)})
	}
	c.WaitPlaced("first-", len(started))
	return k
}

// Selecting is the Edit of a Pod that needs a node with the label.
func Selecting(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
}

func (k *Karpenter) watch(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) {
	k.T.Helper()
	_, err := informer.AddEventHandler(handler)
	Must(k.T, err)
	k.provisioner.work.Go(func() { informer.RunWithContext(k.T.Context()) })
}

func (k *Karpenter) boot(node *corev1.Node, pool NodePool) {
	k.mu.Lock()
	p, disks, late := k.provisioner, pool.First, time.Duration(0)
	if earlier := len(k.came[pool.Name]); earlier > 0 {
		if disks = pool.New; len(pool.Late) > 0 {
			late = pool.Late[min(earlier, len(pool.Late))-1]
		}
	}
	k.came[pool.Name] = append(k.came[pool.Name], node.Name)
	k.mu.Unlock()

	patch := func(content []byte, subresources ...string) {
		p.retry(func(ctx context.Context) error {
			_, err := k.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, content, metav1.PatchOptions{}, subresources...)
			return err
		})
	}
	disks.Name, disks.Hostname = node.Name, "-"
	p.work.Go(func() {
		patch([]byte(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`), "status")
		if !p.sleep(late) {
			return
		}
		p.retry(func(context.Context) error {
			return p.addDisks(disks, func(object *corev1.Node) error {
				content, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": object.ObjectMeta})
				patch(content)
				return err
			})
		})
	})
}

// noteLeaving sees every removal, because Karpenter keeps a finalizer on its nodes.
func (k *Karpenter) noteLeaving(node *corev1.Node) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if pool := node.Labels[PoolLabel]; node.DeletionTimestamp != nil && !slices.Contains(k.went[pool], node.Name) {
		k.went[pool] = append(k.went[pool], node.Name)
	}
}

// Added is how many nodes the pool has been given after its first, whether or not they are still there.
func (k *Karpenter) Added(pool string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.came[pool]) - 1
}

// Removed is how many of the pool's nodes Karpenter has deleted.
func (k *Karpenter) Removed(pool string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.went[pool])
}

// EveryPlaceholder includes those that have been deleted.
func (k *Karpenter) EveryPlaceholder() []*corev1.Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.placeholders)
}

// PlaceholderLives is how long each deleted placeholder lasted.
func (k *Karpenter) PlaceholderLives() map[*corev1.Pod]time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.lives)
}

// Beside runs subtests all at once, whatever -parallel allows. They must keep to pools and pod names of their own.
func (k *Karpenter) Beside(t *testing.T, scenarios map[string]func(*testing.T, *Karpenter)) {
	var running sync.WaitGroup
	for name, run := range scenarios {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				cluster := *k.Cluster
				cluster.T = t
				run(t, &Karpenter{&cluster, k.fleet})
			})
		})
	}
	running.Wait()
}

// PlaceholderNamespace is the chart's.
const PlaceholderNamespace = "berth-placeholders"

// Placeholders is the pods in PlaceholderNamespace.
func (c *Cluster) Placeholders() []*corev1.Pod {
	c.T.Helper()
	var pods []*corev1.Pod
	for _, pod := range c.pods() {
		if pod.Namespace == PlaceholderNamespace {
			pods = append(pods, &pod)
		}
	}
	return pods
}
