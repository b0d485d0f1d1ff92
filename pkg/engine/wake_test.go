package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

func TestPodThatWasTurnedAwayIsWoken(t *testing.T) {
	for name, tc := range map[string]struct {
		then func(s *scenario, holder *object.Pod, claim *object.Claim)
		wake bool
	}{
		"nothing happens":         {func(s *scenario, _ *object.Pod, _ *object.Claim) { s.pass(time.Second) }, false},
		"another pod is bound":    {func(s *scenario, _ *object.Pod, _ *object.Claim) { s.put(&object.Pod{Key: key("x"), NodeName: "a"}) }, false},
		"the wake object changes": {func(s *scenario, _ *object.Pod, _ *object.Claim) { s.put(&object.Capacity{Key: key("wake")}) }, false},
		"the hold runs out":       {func(s *scenario, _ *object.Pod, _ *object.Claim) { s.pass(30 * time.Second) }, true},
		"its pod is deleted":      {func(s *scenario, p *object.Pod, _ *object.Claim) { s.remove(p) }, true},
		"it settles elsewhere":    {func(s *scenario, _ *object.Pod, c *object.Claim) { s.put(selected(c, "b")) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 10), ssd("b", 10))
			holder, claim := s.pending("holder")
			late, _ := s.pending("late")
			s.ask(holder, "a, b", "a", "b")
			s.ask(late, "Error: free space is promised to other pods: ssd needs 10Gi", "a")
			s.TakeWake()
			if tc.then(s, holder, claim); s.TakeWake() != tc.wake {
				t.Errorf("wake is %v", !tc.wake)
			}
		})
	}
}

func TestSearchThroughSamplesIsBounded(t *testing.T) {
	var names []string
	var nodes []object.Object
	for i := range 400 {
		names, nodes = append(names, fmt.Sprint("n", i)), append(nodes, ssd(fmt.Sprint("n", i), 1))
	}
	for name, tc := range map[string]struct {
		room         uint64
		sample, step int
		attempts     int
	}{
		"no node has room":                     {1, 100, 1, 1},
		"too few nodes to be a sample":         {10, 99, 1, 1},
		"the same nodes again":                 {10, 100, 0, 2},
		"the node with room is never on offer": {10, 100, 1, 21},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), append(nodes, ssd("hidden", tc.room))...)
			pod, _ := s.pending("app")
			attempts := 0
			for ; s.TakeWake() && attempts < 100; attempts++ {
				s.Decide(request(Predicate, pod, names[attempts*tc.step:][:tc.sample]...))
			}
			if attempts != tc.attempts {
				t.Errorf("%d attempts, want %d", attempts, tc.attempts)
			}
			if s.remove(pod); len(s.searches) > 0 {
				t.Error("the search outlives its pod")
			}
		})
	}
}

func TestPreemptionWaitsWhileAnUnsampledNodeHasRoom(t *testing.T) {
	var names []string
	var nodes []object.Object
	for i := range 400 {
		names, nodes = append(names, fmt.Sprint("n", i)), append(nodes, ssd(fmt.Sprint("n", i), 1))
	}
	for cordoned, want := range map[bool]int{false: 8, true: 0} {
		hidden := ssd("hidden", 10)
		hidden.Unschedulable = cordoned
		s := begin(t, defaults(), append(nodes, hidden)...)
		pod, _ := s.pending("app")
		if scarce, known := s.Scarce(pod); !scarce || !known {
			t.Errorf("room on one node is scarce: %v, known: %v", scarce, known)
		}
		deferred := 0
		for attempt := range 30 {
			if s.Decide(request(Predicate, pod, names[attempt:][:100]...)).Error != "" {
				deferred++
			}
		}
		if deferred != want {
			t.Errorf("with cordoned %v, the pod is deferred %d times, want %d", cordoned, deferred, want)
		}
	}
}

func TestWakeNeedsRoomForAPodThatWasTurnedDown(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), podOf("plain"))
	step := func(what string, want bool, objects ...object.Object) {
		t.Helper()
		if s.put(objects...); s.TakeWake() != want {
			t.Errorf("%s: wake is %v", what, !want)
		}
	}
	step("nobody waits", false, ssd("a", 20))
	step("a pod arrives", false, claimOf("data", "ssd", 30), podOf("app", "data"))
	step("room comes before it is tried", false, ssd("a", 30), ssd("a", 20))
	s.ask(podOf("app", "data"), "a: out of VG free space: ssd needs 30Gi", "a")
	step("the figure drops", false, ssd("a", 15))
	step("it rises too little", false, ssd("a", 29))
	step("it rises enough", true, ssd("a", 30))
	step("nothing changes", false, ssd("a", 30))
	step("a small node arrives", false, ssd("b", 1))
	cordoned := ssd("c", 50)
	cordoned.Unschedulable = true
	step("one that the pod cannot use", false, cordoned)
	step("a large one", true, ssd("d", 50))
	step("a claim gets a node", false, selected(claimOf("other", "ssd", 1), "a"))
	step("it loses the node", true, claimOf("other", "ssd", 1))
	s.now = s.now.Add(time.Minute)
	s.pass(0)
	step("the feed was stale", true)
}
