package engine

import (
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func TestHoldCountsOnEveryPassingNodeUntilItEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		end  func(*scenario, *object.Pod, *object.Claim)
		a, b uint64
	}{
		"the claim gets a node":     {func(s *scenario, _ *object.Pod, c *object.Claim) { s.put(selected(c, "a")) }, 20, 30},
		"it takes an existing PV":   {func(s *scenario, _ *object.Pod, c *object.Claim) { s.put(bound(c, "")) }, 30, 30},
		"the claim is deleted":      {func(s *scenario, _ *object.Pod, c *object.Claim) { s.remove(c) }, 30, 30},
		"the pod is bound first":    {func(s *scenario, p *object.Pod, _ *object.Claim) { s.put(&object.Pod{Key: p.Key, NodeName: "b"}) }, 30, 20},
		"the pod is deleted":        {func(s *scenario, p *object.Pod, _ *object.Claim) { s.remove(p) }, 30, 30},
		"the pod is made anew":      {func(s *scenario, p *object.Pod, _ *object.Claim) { s.put(&object.Pod{Key: p.Key, UID: "new"}) }, 30, 30},
		"it is asked about again":   {func(s *scenario, p *object.Pod, _ *object.Claim) { s.ask(p, "b", "b") }, 30, 20},
		"30 s pass":                 {func(s *scenario, _ *object.Pod, _ *object.Claim) { s.pass(30 * time.Second) }, 30, 30},
		"not before":                {func(s *scenario, _ *object.Pod, _ *object.Claim) { s.pass(29 * time.Second) }, 20, 20},
		"not on PodScheduled=False": {func(s *scenario, p *object.Pod, c *object.Claim) { s.put(new(*p), new(*c)) }, 20, 20},
		"not on a resync":           {func(s *scenario, p *object.Pod, c *object.Claim) { s.sync(ssd("a", 30), ssd("b", 30), p, c) }, 20, 20},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 30), ssd("b", 30), ssd("small", 5))
			pod, claim := s.pending("app")
			s.ask(pod, "a, b, small: out of VG free space: ssd needs 10Gi", "a", "b", "small")
			s.room("a", 20)
			s.room("small", 5)
			tc.end(s, pod, claim)
			s.room("a", tc.a)
			s.room("b", tc.b)
		})
	}
}

func TestOnlyAPendingPodOfTheSnapshotHolds(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 30))
	pod, _ := s.pending("app")
	dry, forged, stranger := *pod, *pod, podOf("stranger", "app")
	dry.UID, forged.UID = "", "forged"
	attack := func() {
		s.ask(&dry, "a", "a")
		s.ask(&forged, "Error: berth is not ready: pod default/app is not known yet", "a")
		s.ask(stranger, "Error: berth is not ready: pod default/stranger is not known yet", "a")
	}
	attack()
	s.room("a", 30)

	s.ask(pod, "a", "a")
	attack()
	s.ask(&object.Pod{Key: pod.Key, UID: pod.UID}, "a", "a")
	s.room("a", 20)

	// What is held is what the snapshot's pod needs, whatever the request says.
	inflated := *pod
	inflated.Volumes = []object.PodVolume{{Name: "big", Template: &object.ClaimSpec{Class: new("ssd"), Size: 30 * gib}}}
	s.ask(&inflated, "a", "a")
	s.room("a", 20)
}

func TestFixedAndShadowEnginesPromiseNothing(t *testing.T) {
	for _, config := range []Config{{Policy: defaults().Policy, Mode: Fixed}, {Policy: defaults().Policy, Mode: Live, DryRun: true}} {
		s := begin(t, config, ssd("a", 30), selected(claimOf("made", "ssd", 5), "a"))
		pod, _ := s.pending("app")
		s.ask(pod, "a", "a")
		s.room("a", 25)
	}
}

func TestPodsThatShareAClaimCountItOnce(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), ssd("b", 10))
	first, claim := s.pending("first")
	second := podOf("second", "first", "first")
	s.put(second)
	s.ask(first, "a", "a")
	s.ask(second, "a, b", "a", "b")
	s.remove(second)
	s.room("a", 0)
	s.put(selected(claim, "a"))
	s.ask(first, "a", "a")
	s.room("a", 0)
	s.room("b", 10)
}

func TestOwnReservationCountsOnceBesideAnotherClaim(t *testing.T) {
	pod := podOf("app", "made", "next")
	s := begin(t, defaults(), ssd("a", 100), selected(claimOf("made", "ssd", 60), "a"), claimOf("next", "ssd", 60), pod)
	s.ask(pod, "Error: free space is promised to other pods: ssd needs 120Gi", "a")
	s.put(claimOf("next", "ssd", 40))
	s.ask(pod, "a", "a")
}

func TestReservation(t *testing.T) {
	claim := claimOf("data", "ssd", 10)
	for name, tc := range map[string]struct {
		steps func(*scenario)
		room  uint64
	}{
		"counts until the figure drops":  {func(s *scenario) { s.put(bound(claim, "a")); s.pass(9 * time.Second) }, 90},
		"the drop comes first":           {func(s *scenario) { s.put(ssd("a", 90), bound(claim, "a")) }, 90},
		"the binding comes first":        {func(s *scenario) { s.put(bound(claim, "a"), ssd("a", 90)); s.pass(time.Minute) }, 90},
		"a part of the drop":             {func(s *scenario) { s.put(ssd("a", 96)) }, 90},
		"a deletion hides the drop":      {func(s *scenario) { s.put(bound(claim, "a")); s.pass(10 * time.Second) }, 100},
		"the selected node is cleared":   {func(s *scenario) { s.put(claim) }, 100},
		"the claim moves":                {func(s *scenario) { s.put(selected(claim, "b")) }, 100},
		"the claim is deleted":           {func(s *scenario) { s.remove(claim) }, 100},
		"nothing is made for 9 minutes":  {func(s *scenario) { s.pass(9 * time.Minute) }, 90},
		"nothing is made for 10 minutes": {func(s *scenario) { s.pass(10 * time.Minute); s.put(selected(claim, "a")) }, 100},
		"the node goes and comes":        {func(s *scenario) { s.remove(ssd("a", 0)); s.put(ssd("a", 100)) }, 90},
		"all of it happens in a resync":  {func(s *scenario) { s.sync(ssd("a", 90), bound(claim, "a")) }, 90},
		"a claim first seen bound":       {func(s *scenario) { s.put(bound(claimOf("old", "ssd", 50), "a")) }, 90},
		"a claim larger than the figure": {func(s *scenario) { s.put(selected(claimOf("huge", "ssd", 101), "a")) }, 90},
		"each dropped byte counts once":  {func(s *scenario) { s.put(selected(claimOf("second", "ssd", 10), "a"), ssd("a", 90), ssd("a", 90)) }, 80},
		"no more is banked than reserved": {func(s *scenario) {
			s.put(ssd("a", 50), selected(claimOf("second", "ssd", 10), "a"))
		}, 40},
		"a later volume is made first": {func(s *scenario) {
			s.put(selected(claimOf("second", "ssd", 10), "a"), ssd("a", 90), bound(claimOf("second", "ssd", 10), "a"))
			s.pass(time.Minute)
		}, 80},
		"a drop overtakes its claim": {func(s *scenario) { s.put(ssd("a", 30), selected(claimOf("second", "ssd", 70), "a")) }, 20},
		"a resize's drop is its own": {func(s *scenario) {
			s.put(bound(claimOf("old", "ssd", 50), "a"), bound(claimOf("old", "ssd", 70), "a"), ssd("a", 80))
			s.pass(time.Minute)
		}, 70},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 100), claim)
			s.put(selected(claim, "a"))
			tc.steps(s)
			s.room("a", tc.room)
		})
	}
}

func TestNewReplicaKnowsReservations(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 100), selected(claimOf("made", "ssd", 10), "a"), selected(claimOf("huge", "ssd", 500), "a"))
	s.room("a", 90)
	s.put(selected(claimOf("early", "late", 20), "a"), topolvmClass("late", "ssd"))
	s.room("a", 70)
}

func TestCapacityLagIsASetting(t *testing.T) {
	config := defaults()
	config.CapacityLag = time.Minute
	claim := claimOf("data", "ssd", 10)
	s := begin(t, config, ssd("a", 100), claim)
	s.put(bound(claim, "a"))
	s.pass(59 * time.Second)
	s.room("a", 90)
	s.pass(time.Second)
	s.room("a", 100)
}

func TestWaitingForHolds(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), ssd("b", 100))
	first, claim := s.pending("first")
	second, _ := s.pending("second")
	s.waits(request(Predicate, first, "a", "b"), 0, 0)

	both := request(Predicate, second, "a", "b")
	s.waits(both, 0, 2*time.Second)
	s.waits(both, 1500*time.Millisecond, 500*time.Millisecond)
	s.pass(1200 * time.Millisecond)
	s.waits(both, 0, 800*time.Millisecond)
	s.waits(request(Predicate, podOf("plain"), "a", "b"), 0, 0)
	s.room("b", 90)

	_, wait := s.Try(both, 0)
	s.put(selected(claim, "a"))
	select {
	case <-wait.Changed:
	default:
		t.Error("the waiter was not told of the change")
	}
	// What is left is provisioning, which nobody waits for.
	s.waits(both, 0, 0)
}

func TestNoWaitForOldHoldsOrWhereAllFit(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 20), ssd("b", 100))
	for _, name := range []string{"first", "second"} {
		pod, _ := s.pending(name)
		s.waits(request(Predicate, pod, "a", "b"), 0, 0)
	}
	s.pass(2 * time.Second)
	s.TakeWake()
	third, _ := s.pending("third")
	s.waits(request(Predicate, third, "a", "b"), 0, 0)
	s.ask(third, "a: free space is promised to other pods: ssd needs 10Gi, b", "a", "b")
	if !s.TakeWake() {
		t.Error("the pods with old holds are not retried")
	}
}

func TestBinpackWaitsForAllHolds(t *testing.T) {
	config := defaults()
	config.Scorings = map[string]placement.Scoring{"ssd": placement.Binpack}
	s := begin(t, config, ssd("a", 100), ssd("b", 100))
	first, claim := s.pending("first")
	second, _ := s.pending("second")
	s.ask(first, "a, b", "a", "b")
	s.waits(request(Predicate, second, "a", "b"), 0, 2*time.Second)
	s.expect(request(Prioritize, second, "a", "b"), "a=10, b=10")
	s.put(selected(claim, "b"))
	s.expect(request(Prioritize, second, "a", "b"), "a=0, b=10")
}

func TestHoldAfterAnUnsettledOneIsBrief(t *testing.T) {
	for name, between := range map[string]time.Duration{"replaced": time.Second, "expired": time.Minute} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 10))
			pod, claim := s.pending("stuck")
			s.ask(pod, "a", "a")
			s.pass(between)
			s.ask(pod, "a", "a")
			s.pass(199 * time.Millisecond)
			s.room("a", 0)
			s.pass(time.Millisecond)
			s.room("a", 10)

			// Once a hold has settled, the next is a full one again.
			s.ask(pod, "a", "a")
			s.put(selected(claim, "a"), claim)
			s.ask(pod, "a", "a")
			s.pass(20 * time.Second)
			s.room("a", 0)
		})
	}
}

func TestWaitingForTheFeed(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10))
	pod := podOf("app", "data")
	req := request(Predicate, pod, "a", "new")
	s.waits(req, 0, 100*time.Millisecond)
	s.expect(req, "Error: berth is not ready: claim default/data is not known yet")
	s.put(claimOf("data", "ssd", 1))
	s.waits(req, 60*time.Millisecond, 40*time.Millisecond)
	s.put(pod)
	s.expect(req, "a, new: berth is not ready: the node is not known yet")
	s.ask(pod, "Error: berth is not ready: the node is not known yet", "new")
}

func TestWakeNeedsRoomAndAPendingStoragePod(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), podOf("plain"))
	step := func(what string, want bool, objects ...object.Object) {
		t.Helper()
		if s.put(objects...); s.TakeWake() != want {
			t.Errorf("%s: wake is %v", what, !want)
		}
	}
	step("nobody waits", false, ssd("a", 20))
	step("a pod arrives", false, podOf("app", "data"))
	step("the figure drops", false, ssd("a", 15))
	step("the figure rises", true, ssd("a", 16))
	step("nothing changes", false, ssd("a", 16))
	step("a node arrives", true, ssd("b", 1))
	step("a claim gets a node", false, selected(claimOf("other", "ssd", 1), "a"))
	step("it loses the node", true, claimOf("other", "ssd", 1))
	s.pass(time.Minute)
	step("the feed was stale", true)
}
