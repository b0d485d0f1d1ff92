package engine

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

func (s *scenario) resorts(pod *object.Pod, doubt string, nodes ...string) {
	s.Helper()
	if d := s.Decide(request(Predicate, pod, nodes...)); d.LastResort.Doubt != doubt {
		s.Errorf("%s gets %q as the last resort %q, want %q", pod, answer(request(Predicate, pod, nodes...), d), d.LastResort.Doubt, doubt)
	}
}

func beginUnknown(t *testing.T) *scenario {
	return begin(t, slowFigures(), nodeWith("a", nil), nodeWith("b", nil), &object.Driver{Key: state.Named("lvm"), PublishesCapacity: true},
		generic("local"), capacityOn("local", "a", 100), capacityOn("local", "b", 200))
}

func TestUnknownDriverSteersButStrandsNobody(t *testing.T) {
	s := beginUnknown(t)
	s.put(claimOf("x", "local", 60), claimOf("y", "local", 60), claimOf("huge", "local", 101))
	s.ask(dryRun("x", "y"), "a: out of VG free space: local needs 120Gi, b", "a", "b")
	s.resorts(dryRun("x", "y"), "driver", "a")
	s.ask(dryRun("huge"), "a: out of VG free space: local needs 101Gi", "a")

	// A volume that is on its way is worth waiting for. One that is made may have reserved nothing.
	made := claimOf("made", "local", 60)
	s.put(selected(made, "a"))
	s.ask(dryRun("x"), "Error: free space is promised to other pods: local needs 60Gi", "a")
	s.provision(made)
	s.resorts(dryRun("x"), "driver", "a")
}

func TestVolumeThatStatesTheWholeDiskCountsAsItsClaim(t *testing.T) {
	s, first := beginUnknown(t), claimOf("first", "local", 4)
	volume, claim := volumeOf(first, "a", s.now), bound(first, "a")
	volume.Size, claim.Capacity = 100*gib, 100*gib
	s.put(selected(first, "a"), volume, claim, claimOf("second", "local", 4))
	s.ask(dryRun("second"), "a, b", "a", "b")
}

func TestCloneOfAnUnknownDriverLeavesItsSourceLast(t *testing.T) {
	s, clone := beginUnknown(t), claimOf("clone", "local", 10)
	clone.Source = &object.Source{Kind: object.KindClaim, Key: key("source")}
	s.provision(claimOf("source", "local", 10))
	s.put(clone)
	s.ask(dryRun("clone"), "a, b: not the node of the source volume: local", "a", "b")
	s.resorts(dryRun("clone"), "clone", "b")
}

func TestUnconfirmedTotalAllowsOneTryAtATime(t *testing.T) {
	objects := []object.Object{nodeWith("a", nil), capacityOn("ssd", "a", 50)}
	for i := range 5 {
		claim := bound(claimOf(fmt.Sprint("old-", i), "ssd", 10), "a")
		objects = append(objects, claim, volumeOf(claim, "a", time.Unix(1e9-5, 0)))
	}
	const deferred = "Error: free space is promised to other pods: ssd needs 10Gi"
	s := begin(t, slowFigures(), objects...)
	s.put(claimOf("x", "ssd", 5), claimOf("y", "ssd", 5))
	s.ask(dryRun("x", "y"), deferred, "a")
	next, _ := s.pending("next")
	for i := range 5 {
		pod, claim := s.pending(fmt.Sprint("new-", i))
		s.resorts(pod, "total", "a")
		s.ask(next, deferred, "a")
		s.put(selected(claim, "a"))
		s.ask(next, deferred, "a")
		s.provision(claim)
	}
	s.ask(next, deferred, "a")

	// A replica that has the owner's totals needs no last resort.
	owner := begin(t, slowFigures(), nodeWith("a", nil), capacityOn("ssd", "a", 100))
	for _, o := range objects[2:] {
		if claim, is := o.(*object.Claim); is {
			owner.provision(claimOf(claim.Name, "ssd", 10))
		}
	}
	owner.put(objects[1])
	shared, err := owner.Share()
	follower := begin(t, slowFigures(), objects...)
	if err := errors.Join(err, follower.TakeTotals(shared)); err != nil {
		t.Fatal(err)
	}
	follower.room("a", 50)
}

func TestOneNamespaceCannotKeepOthersOutWithJunk(t *testing.T) {
	junk := func(i int) *object.Claim {
		claim := selected(claimOf(fmt.Sprint("junk-", i), "ssd", 100), "a")
		claim.Namespace = "tenant"
		return claim
	}
	for name, tc := range map[string]struct {
		period time.Duration
		claims int
	}{"two a second": {time.Second / 2, 6}, "one in ten seconds": {10 * time.Second, 5}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 100))
			pod, _ := s.pending("app")
			for i := range tc.claims {
				s.remove(junk(i))
				s.pass(tc.period)
				if i == 0 {
					s.ask(pod, "Error: free space is promised to other pods: ssd needs 10Gi", "a")
				}
			}
			s.resorts(pod, "claims", "a")
			own := claimOf("own", "ssd", 10)
			own.Namespace = "tenant"
			s.put(own)
			s.ask(&object.Pod{Key: own.Key, Volumes: podOf("", "own").Volumes}, "Error: free space is promised to other pods: ssd needs 10Gi", "a")
		})
	}
}

func TestHeadroom(t *testing.T) {
	config := defaults()
	config.Headroom = map[string]string{"ssd": "20%"}
	old := bound(claimOf("old", "ssd", 50), "a")
	s := begin(t, config, ssd("a", 50), old, volumeOf(old, "a", time.Time{}), claimOf("fits", "ssd", 30), claimOf("over", "ssd", 31))
	s.ask(dryRun("fits"), "a", "a")
	s.ask(dryRun("over"), "a: the rest of the disk is headroom: ssd needs 31Gi", "a")
	s.put(resized(old, 95))
	s.room("a", 5)
}

func TestDiskSizes(t *testing.T) {
	config := defaults()
	config.DiskSizes, config.Pools = map[string]string{"path": "80%"}, map[string]string{"other": "path"}
	node := func(name, annotation string, ephemeral int64) *object.Node {
		n := nodeWith(name, nil)
		n.DiskSizes, n.Detail = annotation, &object.NodeDetail{Other: []object.Amount{{Name: "ephemeral-storage", Value: ephemeral * gib}}}
		return n
	}
	s := begin(t, config, generic("path"), generic("other"), node("a", "", 100), node("own", "path: 200Gi", 100), node("bad", "path:lots", 50), node("silent", "", 0))
	free := func() (figures string) {
		for _, room := range s.Rooms() {
			figures += fmt.Sprintf("%s=%d ", room.Node, (room.Figure.Bytes-room.Promised())/gib)
		}
		return figures
	}
	claim, volume := s.provision(claimOf("data", "other", 30))
	s.remove(claim)
	if s.pass(time.Hour); free() != "a=50 bad=40 own=200 " {
		t.Errorf("the room is %s", free())
	}
	s.remove(volume)
	config.DiskSizes = map[string]string{"path": "10Gi"}
	if s.Configure(config); free() != "a=10 bad=10 own=200 silent=10 " {
		t.Errorf("after a reload the room is %s", free())
	}
}
