package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

func TestDiskThatGrowsIsUsedAtOnce(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 0))
	for i := range 8 {
		s.put(ssd("a", 20))
		s.room("a", 20)
		s.provision(claimOf(fmt.Sprint("data-", i), "ssd", 20))
		s.room("a", 0)
		s.put(ssd("a", 0))
		s.pass(time.Second)
	}
}

// Each case starts with five volumes of 10 that were just made on 100, and that a slow figure shows already.
func TestTotalOutlastsAFigureThatBlinks(t *testing.T) {
	figure := func(gibs uint64) *object.Capacity { return capacityOn("ssd", "a", gibs) }
	fill := func(s *scenario, prefix string) {
		for i := range 5 {
			s.provision(claimOf(fmt.Sprint(prefix, i), "ssd", 10))
		}
	}
	for name, blink := range map[string]func(*scenario){
		"it vanishes": func(s *scenario) { s.remove(figure(50)) },
		"it reads 0":  func(s *scenario) { s.put(figure(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, slowFigures(), nodeWith("a", nil), figure(100))
			fill(s, "first-")
			s.put(figure(50))
			for _, room := range []uint64{50, 0} {
				blink(s)
				s.pass(2 * time.Second)
				s.put(figure(50))
				s.room("a", room)
				fill(s, "second-")
			}
		})
	}
}

func TestLagDoesNotPassWhileTheFeedIsDown(t *testing.T) {
	claim := claimOf("data", "ssd", 60)
	for name, seen := range map[string]bool{"the volume was seen before": true, "it shows only afterwards": false} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 100))
			s.pass(time.Minute)
			volume := volumeOf(claim, "a", s.now)
			if seen {
				s.provision(claim)
			}
			s.now = s.now.Add(15 * time.Second)
			s.sync(ssd("a", 100), bound(claim, "a"), volume)
			s.pass(8 * time.Second)
			s.room("a", 40)
		})
	}
}

// Each case starts with a disk of 100 that has an old volume of 80, and ends with a new volume of 10 that no figure shows.
func TestDeletionFreesOnlyWhatAFigureShows(t *testing.T) {
	claim := bound(claimOf("old", "ssd", 80), "a")
	volume := volumeOf(claim, "a", time.Unix(1e8, 0))
	for name, tc := range map[string]struct {
		steps func(*scenario)
		room  uint64
	}{
		"the volume is deleted by force": {func(s *scenario) { s.remove(claim, volume) }, 10},
		"the figure follows it":          {func(s *scenario) { s.remove(claim, volume); s.put(ssd("a", 100)) }, 90},
		"the figure comes first":         {func(s *scenario) { s.put(ssd("a", 100)); s.remove(claim, volume) }, 90},
		"the disk is emptied": {func(s *scenario) {
			s.put(ssd("a", 100))
			s.pass(time.Minute)
			s.remove(claim, volume)
		}, 90},
		"the node is remade, and its figure moves later": {func(s *scenario) {
			remade := func(gibs uint64) *object.Node {
				n := ssd("a", gibs)
				n.Created = time.Unix(1e9, 0)
				return n
			}
			s.put(remade(100))
			s.pass(time.Minute)
			s.remove(claim, volume)
			s.put(remade(99), remade(100))
		}, 90},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 20), claim, volume)
			s.pass(time.Minute)
			tc.steps(s)
			s.provision(claimOf("new", "ssd", 10))
			s.room("a", tc.room)
		})
	}
}

func TestClaimKeepsItsRoomThroughAStall(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10))
	_, claim := s.pending("slow")
	s.put(selected(claim, "a"))
	s.pass(time.Hour)
	next, _ := s.pending("next")
	s.ask(next, "Error: free space is promised to other pods: ssd needs 10Gi", "a")
}
