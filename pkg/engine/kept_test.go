package engine

import (
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

func cores(n int64) object.Resources { return object.Resources{MilliCPU: 1000 * n} }

func machine(name string, cpus int64) *object.Node {
	n := ssd(name, 100)
	n.Allocatable = object.Resources{MilliCPU: 1000 * cpus, Memory: 8 * gib}
	return n
}

func asking(name string, cpus int64) *object.Pod {
	return &object.Pod{Key: key(name), UID: name, Requests: cores(cpus)}
}

// runnerOf needs 1 CPU, and its job 3.
func runnerOf(name string) *object.Pod {
	pod := asking(name, 1)
	pod.JobRequests = "cpu=3"
	return pod
}

func jobOf(runner, name string, cpus int64) *object.Pod {
	pod := asking(name, cpus)
	pod.Runner = runner
	return pod
}

func withDevice(pod *object.Pod) *object.Pod {
	pod.Detail = &object.PodDetail{Other: []object.Amount{{Name: "example.com/gpu", Value: 1}}}
	return pod
}

func on(pod *object.Pod, node string) *object.Pod {
	next := *pod
	next.NodeName = node
	return &next
}

// try adds a pending pod and asks about it.
func (s *scenario) try(pod *object.Pod, want string, nodes ...string) {
	s.Helper()
	s.put(pod)
	s.ask(pod, want, nodes...)
}

const (
	noRoomForJob = ": no room for the runner and its job: the runner needs cpu=1 and its job cpu=3"
	keptFromTwo  = ": room is kept for a runner's job: the pod needs cpu=2"
	goesHome     = ": the runner's node has kept room for this pod: it goes there"
)

func TestRunnerPassesOnlyWhereItsJobFitsToo(t *testing.T) {
	s := begin(t, defaults(), machine("a", 3), machine("b", 9), on(asking("other", 1), "b"))
	s.try(runnerOf("first"), "a"+noRoomForJob+", b", "a", "b")
	s.try(runnerOf("second"), "b", "b")
	third := runnerOf("third")
	s.put(third)
	s.waits(request(Predicate, third, "b"), 0, 2*time.Second)
	s.ask(third, "Error: CPU or memory is promised to other pods: the runner needs cpu=1 and its job cpu=3", "b")
	s.put(on(runnerOf("first"), "b"), on(runnerOf("second"), "b"))
	s.TakeWake()
	s.ask(third, "b"+noRoomForJob, "b")
	s.expect(request(Preempt, third, "b"), "b"+noRoomForJob)

	if s.put(on(jobOf("first", "job", 3), "b")); s.TakeWake() {
		t.Error("a job that takes its room wakes the scheduler")
	}
	ended := on(runnerOf("second"), "b")
	ended.Finished = true
	if s.put(ended); !s.TakeWake() {
		t.Error("the runner that waits is not woken")
	}
	s.ask(third, "b", "b")
}

// Each case has a runner on a node of 5 CPUs, so 1 is neither used nor kept.
func TestKeptRoom(t *testing.T) {
	urgent, elsewhere, hungry := asking("urgent", 2), jobOf("runner", "job", 2), asking("hungry", 0)
	urgent.Priority, elsewhere.SameNode, hungry.Requests.Memory = 1, "off", 8*gib
	stranger := jobOf("runner", "stranger", 2)
	stranger.Namespace = "other"
	job := jobOf("runner", "job", 2)
	for name, tc := range map[string]struct {
		before func(*scenario)
		pod    *object.Pod
		want   string
	}{
		"from an ordinary pod":         {nil, asking("app", 2), "a" + keptFromTwo + ", b"},
		"not from one that fits":       {nil, asking("app", 1), "a, b"},
		"from two that only fit alone": {func(s *scenario) { s.try(asking("first", 1), "a", "a") }, asking("app", 1), "a: CPU or memory is promised to other pods: the pod needs cpu=1, b"},
		"not from a higher priority":   {nil, urgent, "a, b"},
		"only what is asked for":       {nil, hungry, "a, b"},
		"from another namespace's job": {nil, stranger, "a" + keptFromTwo + ", b"},
		"not from its job":             {nil, job, "a, b" + goesHome},
		"which may ask for more":       {nil, jobOf("runner", "job", 4), "a, b" + goesHome},
		"or go where it likes":         {nil, elsewhere, "a, b"},
		"its job takes it":             {func(s *scenario) { s.put(on(jobOf("runner", "job", 3), "a")) }, asking("app", 1), "a, b"},
		"it returns between steps":     {func(s *scenario) { s.put(on(job, "a")); s.remove(job) }, asking("app", 2), "a" + keptFromTwo + ", b"},
		"a job elsewhere takes none":   {func(s *scenario) { s.put(on(job, "b")) }, asking("app", 2), "a" + keptFromTwo + ", b"},
		"it ends with the runner":      {func(s *scenario) { s.remove(runnerOf("runner")) }, asking("app", 2), "a, b"},
		"it outlasts a resync": {func(s *scenario) {
			s.sync(machine("a", 5), machine("b", 5), on(runnerOf("runner"), "a"), on(jobOf("runner", "job", 1), "a"))
		}, asking("app", 2), "a" + keptFromTwo + ", b"},
		"a job does not take another runner's": {func(s *scenario) {
			s.put(machine("a", 8), on(runnerOf("other"), "a"))
			s.try(jobOf("runner", "step", 2), "a", "a")
		}, job, "a" + keptFromTwo + ", b"},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), machine("a", 5), machine("b", 5), on(runnerOf("runner"), "a"))
			if tc.before != nil {
				tc.before(s)
			}
			s.try(tc.pod, tc.want, "a", "b")
		})
	}
}

// A job with nodeName can reach berth first, and then kube-scheduler offers a node that is full.
func TestRoomThatAJobHasJustTakenIsNotGivenAway(t *testing.T) {
	s := begin(t, defaults(), machine("a", 5), machine("b", 5), on(runnerOf("runner"), "a"), on(jobOf("runner", "job", 3), "a"))
	app := asking("app", 2)
	s.try(app, "a"+keptFromTwo+", b", "a", "b")

	// Nothing is left to keep, so victims are kube-scheduler's to choose.
	s.expect(request(Preempt, app, "a"), "a")

	// The runner's next pod can come before berth has seen the last one go.
	s.try(jobOf("runner", "step", 3), "a, b"+goesHome, "a", "b")
}

func TestStoragePodHoldsItsCPUWhileItsVolumeIsMade(t *testing.T) {
	s := begin(t, defaults(), machine("a", 5), machine("b", 5), runnerOf("runner"))
	pod, claim := s.pending("app")
	pod.Requests = cores(2)
	s.ask(pod, "a, b", "a", "b")
	s.put(selected(claim, "a"))
	s.pass(5 * time.Minute)
	s.ask(runnerOf("runner"), "a: CPU or memory is promised to other pods: the runner needs cpu=1 and its job cpu=3, b", "a", "b")
}

func TestWithoutRunnersCPUIsNotLookedAt(t *testing.T) {
	bad := runnerOf("bad")
	bad.JobRequests = "cpu=lots"
	s := begin(t, defaults(), machine("a", 1), on(bad, "a"))
	pod := asking("app", 9)
	req := request(Predicate, pod, "a")
	if allocations := testing.AllocsPerRun(10, func() { s.Decide(req) }); s.UsesLedger(pod) || allocations > 4 {
		t.Errorf("the pod uses the ledger, or costs %v allocations", allocations)
	}

	// Nor is it with a stale snapshot, so that runners are then placed as without berth.
	s.now = s.now.Add(time.Minute)
	s.ask(runnerOf("runner"), "a", "a")
}

func TestResyncDropsANodeOnWhichCPUIsHeld(t *testing.T) {
	diskless := func(name string) *object.Node {
		n := machine(name, 4)
		n.Capacity = nil
		return n
	}
	s := begin(t, defaults(), diskless("gone"))
	s.try(runnerOf("first"), "gone", "gone")

	s.sync(runnerOf("first"))
	s.Journal(func(Entry) {}) // A checkpoint names the nodes of every hold.
	s.put(diskless("new"))
	s.try(runnerOf("second"), "new", "new")
}

// DRA, or another extender, can serve an extended resource that is in no node's allocatable.
func TestResourceThatTheNodeDoesNotListIsLeftToTheScheduler(t *testing.T) {
	config, claim := defaults(), claimOf("data", "ssd", 10)
	config.KeepPinned = time.Minute
	db := withDevice(on(asking("db", 3), "a"))
	db.Volumes = podOf("db", "data").Volumes
	withDB := func(t *testing.T) *scenario {
		return begin(t, config, machine("a", 8), bound(claim, "a"), volumeOf(claim, "a", time.Time{}), db)
	}

	t.Run("a runner's own", func(t *testing.T) {
		withDB(t).try(withDevice(runnerOf("runner")), "a", "a")
	})
	t.Run("beside a pinned pod", func(t *testing.T) {
		withDB(t).try(withDevice(asking("app", 1)), "a", "a")
	})
	t.Run("a pinned pod's other requests are kept", func(t *testing.T) {
		s := withDB(t)
		s.remove(db)
		s.try(asking("large", 6), "a: room is kept for a pod that its volume ties to the node: the pod needs cpu=6", "a")
		s.try(withDevice(asking("small", 5)), "a", "a")
	})
	t.Run("but a job's must be listed", func(t *testing.T) {
		withDB(t).try(keeping("runner", "example.com/gpu=1"), "a: no room for the runner and its job: the runner needs cpu=1 and its job example.com/gpu=1", "a")
	})
}
