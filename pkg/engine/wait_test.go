package engine

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func preferring(host string) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
		Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "host", Operator: corev1.NodeSelectorOpIn, Values: []string{host}}}},
	}}}}
}

func TestOnlyAPodWithAStakeWaitsForHolds(t *testing.T) {
	for name, tc := range map[string]struct {
		pod   object.Pod
		offer []string
		waits bool
	}{
		"another node passes":          {offer: []string{"a", "b"}},
		"nothing else passes":          {offer: []string{"a"}, waits: true},
		"it prefers the node":          {object.Pod{Affinity: preferring("a")}, []string{"a", "b"}, true},
		"it prefers another":           {object.Pod{Affinity: preferring("b")}, []string{"a", "b"}, false},
		"its runner is on the node":    {object.Pod{Runner: "on-a", SameNode: "preferred"}, []string{"a", "b"}, true},
		"its runner is on another":     {object.Pod{Runner: "on-b", SameNode: "preferred"}, []string{"a", "b"}, false},
		"it would rather spread":       {object.Pod{Spread: []corev1.TopologySpreadConstraint{{WhenUnsatisfiable: corev1.ScheduleAnyway}}}, []string{"a", "b"}, true},
		"it would rather avoid others": {object.Pod{Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: make([]corev1.WeightedPodAffinityTerm, 1)}}}, []string{"a", "b"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 10), ssd("b", 100), &object.Pod{Key: key("on-a"), NodeName: "a"}, &object.Pod{Key: key("on-b"), NodeName: "b"})
			first, _ := s.pending("first")
			s.ask(first, "a, b", "a", "b")
			second, _ := s.pending("second")
			tc.pod.Key, tc.pod.UID, tc.pod.Volumes = second.Key, second.UID, second.Volumes
			s.put(&tc.pod)
			s.waits(request(Predicate, second, tc.offer...), 0, map[bool]time.Duration{true: 2 * time.Second}[tc.waits])
		})
	}
}

func TestWaitingForHolds(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), ssd("b", 100))
	first, claim := s.pending("first")
	second, _ := s.pending("second")
	second.Affinity = preferring("a")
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

func TestWaitingForTheFeed(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10))
	pod := podOf("app", "data")
	req := request(Predicate, pod, "a", "new")
	s.waits(req, 0, 100*time.Millisecond)
	s.put(claimOf("data", "ssd", 1))
	s.waits(req, 60*time.Millisecond, 40*time.Millisecond)
	s.expect(req, "Error: berth is not ready: pod default/app is not known yet")
	s.waits(req, 0, 0) // The next attempt does not wait again.
	s.put(pod)
	s.expect(req, "a, new: berth is not ready: the node is not known yet")
	s.ask(pod, "Error: berth is not ready: the node is not known yet", "new")
}

func TestNobodyWaitsLongForASource(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 99), claimOf("source", "ssd", 1))
	from := func(name string, kind object.Kind) Request {
		pod, claim := s.pending(name)
		claim.Source = &object.Source{Kind: kind, Key: key("source")}
		return request(Predicate, pod, "a")
	}
	s.waits(from("clone", object.KindClaim), 0, 0)
	restore := from("restore", object.KindVolumeSnapshot)
	s.waits(restore, 0, 100*time.Millisecond)
	s.expect(restore, "a")
	s.waits(from("another", object.KindVolumeSnapshot), 0, 0)
}
