package tests

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/berth/berth/tests/internal/cluster"
)

const (
	jobRequests = "berth.local/job-requests"
	// The fleet has room for 40 pairs of a runner and its job, and 15 CPUs or GiB beside them.
	fleetRunners, fleetPairs, fleetSpare = 60, 40, 15
)

// fleet is five nodes each of 4, 6, 9 and 16 CPUs, with as many GiB of memory.
func fleet() []Node {
	return Nodes(20, Node{Disk: SSD(1000)}, func(i int, node *Node) {
		node.CPU = []string{"4", "6", "9", "16"}[i%4]
		node.Memory = node.CPU + "Gi"
	})
}

// A scaleSet plays Actions Runner Controller and its hooks. A runner needs one CPU and its job three.
type scaleSet struct {
	*Cluster
	name string
	// memory has them need GiB instead, and hardly any CPU.
	memory bool
	// pinned is the mode kubernetes: a runner has a work volume, and its job is made with nodeName.
	pinned bool
	// unannotated runners only prefer to have their jobs beside them.
	unannotated bool
	// midBurst happens while the runners are being placed.
	midBurst func()
	// crowded has other pods arrive after the runners, and along with the jobs.
	crowded bool
}

func (s scaleSet) sized(pod Pod, size int) Pod {
	if pod.CPU = fmt.Sprint(size); s.memory {
		pod.CPU, pod.Memory = "10m", pod.CPU+"Gi"
	}
	return pod
}

func (s scaleSet) runners() []Pod {
	runner := Pod{Annotations: map[string]string{jobRequests: "cpu=3"}}
	if s.memory {
		runner.Annotations[jobRequests] = "cpu=10m,memory=3Gi"
	}
	if s.pinned {
		runner.Claims, runner.Unmarked = Claims(1), true
	}
	if s.unannotated {
		runner = Pod{Env: switched("true")}
	}
	return Pods(s.name+"-runner", fleetRunners, s.sized(runner, 1), nil)
}

func (s scaleSet) jobs(runners Placements) (jobs []Pod) {
	for runner, node := range runners {
		job := s.sized(Pod{Name: strings.Replace(runner, "-runner-", "-job-", 1), Runner: runner}, 3)
		if s.pinned {
			job.On = node
		}
		jobs = append(jobs, job)
	}
	return jobs
}

func (s scaleSet) pods() []corev1.Pod {
	list, err := s.Client.CoreV1().Pods(metav1.NamespaceDefault).List(s.T.Context(), metav1.ListOptions{})
	Must(s.T, err)
	return list.Items
}

// settled waits until count pods of a kind are bound, and each of the others has been turned down with the words.
func (s scaleSet) settled(kind string, count int, words string) Placements {
	s.T.Helper()
	prefix := s.name + "-" + kind
	s.WaitPlaced(prefix, count)
	Eventually(s.T, func() error {
		for _, pod := range s.pods() {
			if why := fmt.Sprint(pod.Status.Conditions); strings.HasPrefix(pod.Name, prefix) && pod.Spec.NodeName == "" && !strings.Contains(why, words) {
				return fmt.Errorf("pod %s has %s, want %q", pod.Name, why, words)
			}
		}
		return nil
	})
	return s.Placed(prefix)
}

// expectNoNodeOverfull does the kubelet's check, without which a pod with nodeName always seems to fit.
func (s scaleSet) expectNoNodeOverfull(t *testing.T) {
	t.Helper()
	pods := s.pods()
	for _, node := range fleet() {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			free := node.Object().Status.Allocatable[name]
			for _, pod := range pods {
				if pod.Spec.NodeName == node.Name && pod.Status.Phase != corev1.PodSucceeded {
					free.Sub(pod.Spec.Containers[0].Resources.Requests[name])
				}
			}
			if free.Sign() < 0 {
				t.Errorf("%s has %s %s left", node.Name, &free, name)
			}
		}
	}
}

func (s scaleSet) expectJobsBeside(t *testing.T, runners Placements) {
	t.Helper()
	s.WaitPlaced(s.name+"-job", len(runners))
	placed := s.Placed(s.name + "-job")
	for _, job := range s.jobs(runners) {
		equal(t, "the node of "+job.Name, placed[job.Name], runners[job.Runner])
	}
	s.expectNoNodeOverfull(t)
}

// end removes the runners' jobs, and then has the runners exit. Their pods stay.
func (s scaleSet) end(runners Placements) {
	s.DeletePods(s.jobs(runners)...)
	for runner := range runners {
		_, err := s.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(s.T.Context(), runner, types.MergePatchType,
			[]byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
		Must(s.T, err)
	}
}

// clear deletes every pod, the pending ones first so that none is placed meanwhile.
func (s scaleSet) clear() {
	for _, selector := range []string{"spec.nodeName=", ""} {
		Must(s.T, s.Client.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(s.T.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: selector}))
	}
}

func (s scaleSet) expectKept(replicas []*Berth, runners, idle int) {
	s.T.Helper()
	cpu, memory := float64(3*idle), 0.0
	if s.memory {
		cpu, memory = float64(idle)/100, float64(3*idle*GiB)
	}
	for _, b := range replicas {
		b.WaitMetric(float64(runners), "berth_kept_runners")
		b.WaitMetric(cpu, "berth_kept_cpu_cores")
		b.WaitMetric(memory, "berth_kept_memory_bytes")
	}
}

// expectEveryJobFits takes all the runners through their jobs, as many at a time as there is room for.
func (s scaleSet) expectEveryJobFits(t *testing.T, replicas ...*Berth) {
	t.Helper()
	waitsFor := "no room for the runner and its job: the runner needs cpu=1 and its job cpu=3"
	if s.memory {
		waitsFor = "no room for the runner and its job: the runner needs cpu=10m,memory=1Gi and its job cpu=10m,memory=3Gi"
	}
	runners := s.runners()
	s.AddPods(runners[:fleetRunners/2]...)
	if s.midBurst != nil {
		s.midBurst()
	}
	s.AddPods(runners[fleetRunners/2:]...)
	first := s.settled("runner", fleetPairs, waitsFor)
	if len(first) != fleetPairs {
		t.Fatalf("%s: %d runners have started, want %d: %v", s.name, len(first), fleetPairs, first.PerNode())
	}
	s.expectKept(replicas, fleetPairs, fleetPairs)

	jobs := s.jobs(first)
	if s.crowded {
		others := Pods(s.name+"-other", 2*fleetSpare, s.sized(plainStoragePod(""), 1), nil)
		early, late := others[:fleetSpare+5], others[fleetSpare+5:]
		s.AddPods(early...)
		equal(t, "other pods placed", len(s.settled("other", fleetSpare, "room is kept for a runner's job: the pod needs cpu=1")), fleetSpare)
		for i, pod := range late {
			jobs = slices.Insert(jobs, 4*i, pod)
		}
	}
	s.AddPods(jobs...)
	s.expectJobsBeside(t, first)
	s.expectKept(replicas, fleetPairs, 0)
	if s.crowded {
		// Those that wait would rightly take the room of a runner that ends.
		if placed := s.settled("other", fleetSpare, "nodes are available"); len(placed) != fleetSpare {
			t.Fatalf("%s: %d other pods are placed, want %d: %v", s.name, len(placed), fleetSpare, placed.PerNode())
		}
		for _, pod := range s.pods() {
			if strings.Contains(pod.Name, "-other-") && pod.Spec.NodeName == "" {
				s.DeletePods(Pod{Name: pod.Name})
			}
		}
	}

	ending := Placements{}
	for _, runner := range slices.Sorted(maps.Keys(first))[:fleetRunners-fleetPairs] {
		ending[runner] = first[runner]
	}
	s.end(ending)
	second := s.WaitPlaced(s.name+"-runner", fleetRunners)
	maps.DeleteFunc(second, func(runner, _ string) bool { return first[runner] != "" })
	s.expectKept(replicas, fleetPairs, len(second))
	s.AddPods(s.jobs(second)...)
	s.WaitPlaced(s.name+"-job", fleetPairs)
	s.expectJobsBeside(t, second)

	s.clear()
	s.expectKept(replicas, 0, 0)
}

// expectJobsFitAfterAMixedBurst has other pods arrive among the runners. How many runners start depends on where those go.
func (s scaleSet) expectJobsFitAfterAMixedBurst(t *testing.T) {
	t.Helper()
	pods := s.runners()
	for i, other := range Pods(s.name+"-other", fleetRunners/2, s.sized(plainStoragePod(""), 1), nil) {
		pods = slices.Insert(pods, 3*i, other)
	}
	s.AddPods(pods...)
	started := s.settled("runner", 1, "no room for the runner and its job")
	s.AddPods(s.jobs(started)...)
	s.expectJobsBeside(t, started)
	s.clear()
}

// expectJobsLeftOut is what kube-scheduler does by itself: it starts every runner, and then has no room for some jobs.
func (s scaleSet) expectJobsLeftOut(t *testing.T) {
	t.Helper()
	s.AddPods(s.runners()...)
	s.AddPods(s.jobs(s.WaitPlaced(s.name+"-runner", fleetRunners))...)
	if placed := len(s.settled("job", 1, "Insufficient cpu")); placed >= fleetPairs {
		t.Errorf("%s: %d jobs are placed, want fewer than %d", s.name, placed, fleetPairs)
	}
	s.expectNoNodeOverfull(t)
	s.clear()
}

// ownerFirst waits until one of two replicas owns the ledger.
func ownerFirst(t *testing.T, replicas []*Berth) (first, second *Berth) {
	t.Helper()
	Eventually(t, func() error {
		for i, b := range replicas {
			if owns, _ := b.Metric("berth_ledger_owner"); owns == 1 {
				first, second = b, replicas[1-i]
				return nil
			}
		}
		return errors.New("there is no owner")
	})
	return first, second
}

// actions/actions-runner-controller#3630, actions/actions-runner-controller#4112, actions/runner-container-hooks#121
func TestChartKeepsRoomForJobs(t *testing.T) {
	c := start(t)
	c.AddNodes(fleet()...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	release := installChart(c)

	_, warnings := c.DryRun(Pod{Annotations: map[string]string{jobRequests: "cpu=lots"}})
	equal(t, "the warnings", warnings, []string{"berth: " + jobRequests + ` is "cpu=lots" and keeps no room: give cpu a Kubernetes quantity, as in cpu=3,memory=2Gi`})

	scaleSet{Cluster: c, name: "scheduled"}.expectEveryJobFits(t, release.Replicas...)
	scaleSet{Cluster: c, name: "crowded", crowded: true, pinned: true}.expectEveryJobFits(t, release.Replicas...)
	scaleSet{Cluster: c, name: "mixed", pinned: true}.expectJobsFitAfterAMixedBurst(t)
	scaleSet{Cluster: c, name: "control", unannotated: true}.expectJobsLeftOut(t)

	first, second := ownerFirst(t, release.Replicas)
	scaleSet{Cluster: c, name: "handed-over", midBurst: func() { release.RemoveReplica(first) }}.expectEveryJobFits(t, second)

	release.KillBerth()
	scaleSet{Cluster: c, name: "down"}.expectJobsLeftOut(t)
}

// There is no webhook and no same-node extender here, so the filter alone brings a job to its runner.
func TestEveryPodKeepsRoomForJobs(t *testing.T) {
	c := start(t)
	c.AddNodes(fleet()...)
	c.Provision(quick)
	recording := filepath.Join(t.TempDir(), "runners.jsonl")
	first := c.Berth(lease)
	first.WaitMetric(1, "berth_ledger_owner")
	second := c.Berth(lease, "BERTH_RECORD="+recording)
	c.Schedule(everyPod(second.URL))

	scaleSet{Cluster: c, name: "taken-over", pinned: true, midBurst: first.Kill}.expectEveryJobFits(t, second)
	scaleSet{Cluster: c, name: "crowded", crowded: true}.expectEveryJobFits(t, second)
	scaleSet{Cluster: c, name: "memory", memory: true}.expectEveryJobFits(t, second)

	if followed, err := second.Metric("berth_same_node_lookups_total", "followed"); followed < 40 {
		t.Errorf("%v jobs are counted as following their runners (%v)", followed, err)
	}
	second.WaitMetric(0, "berth_recording_dropped_total")
	second.Function.Stop()
	t.Log(Run(t, "replay", recording).Expect(t, 0, " 0 differences").Stdout)
	scaleSet{Cluster: c, name: "down"}.expectJobsLeftOut(t)
}
