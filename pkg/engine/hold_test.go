package engine

import (
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

func nominated(p *object.Pod, node string) *object.Pod {
	next := *p
	next.NominatedNode = node
	return &next
}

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
		"the pod is nominated":      {func(s *scenario, p *object.Pod, _ *object.Claim) { s.put(nominated(p, "b")) }, 30, 20},
		"and nominated again":       {func(s *scenario, p *object.Pod, _ *object.Claim) { s.put(nominated(p, "b"), nominated(p, "a")) }, 20, 30},
		"not by an old nomination":  {func(s *scenario, p *object.Pod, _ *object.Claim) { s.put(nominated(p, "small")) }, 20, 20},
		"its volume is seen first":  {func(s *scenario, _ *object.Pod, c *object.Claim) { s.put(volumeOf(c, "b", s.now)) }, 30, 20},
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

func TestHoldIsBriefOnlyForAPodThatKeepsFailing(t *testing.T) {
	for name, tc := range map[string]struct{ between, writeDelay, life time.Duration }{
		"replaced":            {time.Second, 0, time.Second},
		"expired":             {time.Minute, 0, time.Second},
		"writes trail by 4 s": {time.Second, 4 * time.Second, 8 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 10), ssd("b", 10))
			s.observeWrite("b", tc.writeDelay)
			pod, claim := s.pending("stuck")
			for range 2 {
				s.ask(pod, "a", "a")
				s.pass(min(tc.between, 29*time.Second))
				s.room("a", 0)
				s.pass(tc.between - min(tc.between, 29*time.Second))
			}
			s.ask(pod, "a", "a")
			s.pass(tc.life - time.Millisecond)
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

// observeWrite shows the engine how long kube-scheduler's writes take.
func (s *scenario) observeWrite(node string, delay time.Duration) {
	pod, claim := s.pending("earlier")
	s.ask(pod, node, node)
	s.pass(delay)
	s.put(selected(claim, node))
}

func TestDeletedPodKeepsItsHoldWhileItsWriteMayCome(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), ssd("b", 10))
	s.observeWrite("b", time.Second)
	pod, _ := s.pending("app")
	s.ask(pod, "a", "a")
	s.remove(pod)
	s.pass(2*time.Second - time.Millisecond)
	s.room("a", 0)
	s.pass(time.Millisecond)
	s.room("a", 10)
}

func TestFreedRoomGoesToTheHigherPriority(t *testing.T) {
	const promised = "Error: free space is promised to other pods: ssd needs 10Gi"
	for priority, want := range map[int32]string{1: promised, 0: "a"} {
		s := begin(t, defaults(), ssd("a", 10))
		cancelled := selected(claimOf("cancelled", "ssd", 10), "a")
		first := podOf("first", "first")
		first.Priority = priority
		s.put(cancelled, claimOf("first", "ssd", 10), first)
		s.ask(first, promised, "a")
		volume := volumeOf(cancelled, "a", s.now)
		s.remove(cancelled)
		s.put(ssd("a", 0), volume)
		s.ask(first, "a: out of VG free space: ssd needs 10Gi", "a")
		s.put(ssd("a", 10))
		s.remove(volume)

		later, _ := s.pending("later")
		s.waits(request(Predicate, later, "a"), 0, 0)
		s.ask(later, want, "a")
		if priority > 0 {
			s.ask(first, "a", "a")
		}
	}
}

func TestResyncDropsANodeThatAWaitingPodWasOffered(t *testing.T) {
	taken, claim, high := selected(claimOf("taken", "ssd", 10), "a"), claimOf("high", "ssd", 10), podOf("high", "high")
	high.Priority = 1
	s := begin(t, defaults(), ssd("a", 10), nodeWith("diskless", nil), taken, claim, high)
	s.ask(high, "Error: free space is promised to other pods: ssd needs 10Gi", "a", "diskless")

	s.sync(ssd("a", 10), taken, claim, high)
	low, _ := s.pending("low")
	s.ask(low, "Error: free space is promised to other pods: ssd needs 10Gi", "a")
}
