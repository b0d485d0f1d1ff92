package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	. "github.com/berth/berth/tests/internal/cluster"
)

// A race is one way of scheduling, run for the floor and for berth in turn.
type race struct {
	name string
	pod  Pod
	// There are runs runs of pods pods each.
	pods, runs int
	// running is how many pods the cluster has already.
	running int
	// sampled leaves kube-scheduler's default sampling on, which shows 500 of the 5,000 nodes.
	sampled bool
	// kubeconfig, if set, is how the scheduler reaches the API server.
	kubeconfig string
	// scheduler is the pods' schedulerName, and qps its client's rate if that is not to be out of the way.
	scheduler string
	qps       int
	// spent, unless it is nil, gathers the CPU time of kube-scheduler and of what is watched, while pods are bound.
	spent   map[string]time.Duration
	watched map[string][]*Process
}

func (r race) countCPU(scheduler *Process, sign time.Duration) {
	if r.spent == nil {
		return
	}
	r.spent["kube-scheduler"] += sign * scheduler.CPU()
	for name, processes := range r.watched {
		for _, process := range processes {
			r.spent[name] += sign * process.CPU()
		}
	}
}

func markRacing(pod *corev1.Pod) { metav1.SetMetaDataLabel(&pod.ObjectMeta, "racing", "true") }

// watchBindings returns a function that waits until count pods with markRacing's label are bound, and tells when each was.
func watchBindings(b *testing.B, c *Cluster, count int) func() map[string]time.Time {
	// The API server ends a watch that falls behind, and an informer carries on from there.
	watching, stop := context.WithTimeout(b.Context(), 10*time.Minute)
	placed := coreinformers.NewFilteredPodInformer(c.Client, metav1.NamespaceDefault, 0, nil, func(o *metav1.ListOptions) {
		o.FieldSelector, o.LabelSelector = "spec.nodeName!=", "racing"
	})
	bound, all := map[string]time.Time{}, make(chan struct{})
	_, err := placed.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(pod any) {
		if bound[pod.(*corev1.Pod).Name] = time.Now(); len(bound) == count {
			close(all)
		}
	}})
	Must(b, err)
	go placed.RunWithContext(watching)
	cache.WaitForCacheSync(watching.Done(), placed.HasSynced)
	return func() map[string]time.Time {
		defer stop()
		select {
		case <-all:
		case <-watching.Done():
			b.Fatalf("%d of %d pods were bound", len(placed.GetStore().ListKeys()), count)
		}
		return bound
	}
}

// rate is the pods bound a second, once the first tenth are.
func (r race) rate(b *testing.B, c *Cluster, config string, berth *Berth) float64 {
	if !r.sampled {
		config += "\npercentageOfNodesToScore: 100"
	}
	scheduler := c.Schedule(Scheduler{Config: config, QPS: cmp.Or(r.qps, 5000), Kubeconfig: r.kubeconfig, Args: []string{"--leader-elect=false"}})
	defer scheduler.Kill()
	// The scheduler is held still while the pods are made, so that making them is not measured.
	scheduler.Signal(syscall.SIGSTOP)
	pods := Pods("app", r.pods, r.pod, func(_ int, pod *Pod) {
		pod.Edit = func(pod *corev1.Pod) {
			markRacing(pod)
			pod.Spec.SchedulerName = r.scheduler
		}
	})
	c.AddPods(pods...)
	if berth != nil {
		berth.WaitMetric(float64(r.running+r.pods), "berth_snapshot_objects", `"Pod"`)
	}
	bindings := watchBindings(b, c, r.pods)
	r.countCPU(scheduler, -1)
	scheduler.Signal(syscall.SIGCONT)
	bound := slices.SortedFunc(maps.Values(bindings()), time.Time.Compare)
	r.countCPU(scheduler, 1)
	c.DeletePods(pods...)
	c.WaitProvisioned()
	bound = bound[r.pods/10:]
	return float64(len(bound)-1) / bound[len(bound)-1].Sub(bound[0]).Seconds()
}

func BenchmarkRatioScheduler(b *testing.B) {
	c := Start(b)
	c.AddNodes(fleet(5000)...)
	c.Provision(Provisioning{})
	floor, peer := startFloor(b), startPeer(b)

	fmt.Println("pods bound a second by kube-scheduler on 5,000 nodes, medians [and each run]")
	for i, r := range []race{
		{name: "default sampling", pod: Pod{Annotated: SSD(10)}, pods: 1500, runs: 5, sampled: true},
		{name: "all nodes scored", pod: Pod{Annotated: SSD(10)}, pods: 200, runs: 3},
		{name: "sampled, with claims and holds", pod: Pod{Claims: Claims(1)}, pods: 500, runs: 3, sampled: true},
	} {
		var floors, berths, peers []float64
		for range r.runs {
			floors = append(floors, r.rate(b, c, printedFor(b, floor), nil))
			berth := c.Berth()
			berths = append(berths, r.rate(b, c, printedFor(b, berth.URL), berth))
			berth.Sidecar.Stop()
			berth.Function.Stop()
			if i == 0 && peer != "" && len(peers) < 3 {
				peers = append(peers, race{pod: r.pod, pods: 30, sampled: true}.rate(b, c, TopoLVMConfig(peer), nil))
			}
		}
		ours := quantile(berths, 0.5)
		fmt.Printf("  %-31s berth %5.1f %.0f, floor %5.1f %.0f: %.0f%% of the floor\n", r.name, ours, berths, quantile(floors, 0.5), floors, 100*ours/quantile(floors, 0.5))
		if peers != nil {
			fmt.Printf("  %-31s peer %.1f: berth is %.0f times as fast\n", "", quantile(peers, 0.5), ours/quantile(peers, 0.5))
		}
	}
}
