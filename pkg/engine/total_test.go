package engine

import (
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

// Each case starts with a figure of 100, and a claim of 10 that has just been sent to the node.
func TestRoomWhileAVolumeIsMade(t *testing.T) {
	claim, second := claimOf("data", "ssd", 10), claimOf("second", "ssd", 10)
	remade := claimOf("data", "ssd", 20)
	remade.UID = "another"
	for name, tc := range map[string]struct {
		steps func(*scenario)
		room  uint64
	}{
		"the figure has not dropped":     {func(s *scenario) { s.provision(claim); s.pass(9 * time.Second) }, 90},
		"the drop comes first":           {func(s *scenario) { s.put(ssd("a", 90)); s.provision(claim) }, 90},
		"the binding comes first":        {func(s *scenario) { s.put(bound(claim, "a"), ssd("a", 90)); s.pass(time.Minute) }, 90},
		"a part of the drop":             {func(s *scenario) { s.put(ssd("a", 96)) }, 90},
		"the figure never drops":         {func(s *scenario) { s.put(bound(claim, "a")); s.pass(10 * time.Second) }, 100},
		"the node refuses":               {func(s *scenario) { s.put(claim) }, 100},
		"the claim moves":                {func(s *scenario) { s.put(selected(claim, "b")) }, 100},
		"the claim is deleted":           {func(s *scenario) { s.remove(claim); s.pass(29 * time.Second) }, 90},
		"and no volume comes":            {func(s *scenario) { s.remove(claim); s.pass(30 * time.Second) }, 100},
		"and its volume comes":           {func(s *scenario) { s.remove(claim); s.put(volumeOf(claim, "a", s.now)); s.pass(time.Minute) }, 90},
		"and its volume comes and goes":  {func(s *scenario) { s.remove(claim, volumeOf(claim, "a", s.now)) }, 100},
		"it is remade under its name":    {func(s *scenario) { s.put(selected(remade, "a")) }, 70},
		"a deletion names another node":  {func(s *scenario) { s.remove(selected(second, "a")) }, 80},
		"the node goes and comes":        {func(s *scenario) { s.remove(ssd("a", 0)); s.put(ssd("a", 100)) }, 90},
		"all of it happens in a resync":  {func(s *scenario) { s.sync(ssd("a", 90), bound(claim, "a")) }, 90},
		"an old claim is first seen":     {func(s *scenario) { s.put(bound(claimOf("old", "ssd", 50), "a")) }, 90},
		"a claim larger than the figure": {func(s *scenario) { s.put(selected(claimOf("huge", "ssd", 101), "a")) }, 90},
		"a repeated drop counts once":    {func(s *scenario) { s.put(selected(second, "a"), ssd("a", 90), ssd("a", 90)) }, 80},
		"a drop that no claim shows":     {func(s *scenario) { s.put(ssd("a", 50), selected(second, "a")) }, 40},
		"an absurd figure passes":        {func(s *scenario) { s.put(ssd("a", 1<<33), ssd("a", 100)) }, 90},
		"a later volume is made first":   {func(s *scenario) { s.provision(second); s.put(ssd("a", 90)); s.pass(time.Minute) }, 80},
		"the disk grows":                 {func(s *scenario) { s.put(ssd("a", 200)) }, 190},
		"no heartbeat comes for a while": {func(s *scenario) { s.provision(claim); s.now = s.now.Add(20 * time.Second) }, 90},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 100), claim)
			s.put(selected(claim, "a"))
			tc.steps(s)
			s.room("a", tc.room)
		})
	}
}

// Each case starts with a disk of 100 that has an old volume of 50.
func TestRoomBesideAnOldVolume(t *testing.T) {
	claim, next := bound(claimOf("old", "ssd", 50), "a"), claimOf("next", "ssd", 50)
	volume := volumeOf(claim, "a", time.Time{})
	retained, grown, failed := *volume, *volume, resized(claim, 80)
	retained.Retained, grown.Size, failed.GrowthFailed = true, 80*gib, true
	outage := func(kind object.Kind) *object.Outage { return &object.Outage{Key: object.Key{Name: string(kind)}} }
	for name, tc := range map[string]struct {
		steps func(*scenario)
		room  uint64
	}{
		"it is swapped within one figure": {func(s *scenario) { s.remove(claim, volume); s.provision(next) }, 0},
		"and a lag has passed":            {func(s *scenario) { s.remove(claim, volume); s.provision(next); s.pass(10 * time.Second) }, 50},
		"its claim goes, and it stays":    {func(s *scenario) { s.remove(claim); s.provision(next) }, 0},
		"the figure rises first": {func(s *scenario) {
			s.put(ssd("a", 100))
			s.pass(4 * time.Second)
			s.remove(claim, volume)
			s.put(selected(next, "a"))
		}, 50},
		"its deletion is seen late": {func(s *scenario) {
			s.provision(next)
			s.pass(4 * time.Second)
			s.remove(claim, volume)
			s.put(ssd("a", 100)) // Measured between the one's going and the other's coming.
		}, 50},
		"it is retained":             {func(s *scenario) { s.put(&retained); s.remove(claim); s.pass(time.Hour); s.put(selected(next, "a")) }, 0},
		"a retained one is disowned": {func(s *scenario) { s.put(&retained); s.remove(claim, &retained); s.put(selected(next, "a")) }, 0},
		"it is freed, but not deleted": {func(s *scenario) {
			s.remove(claim)
			s.put(ssd("a", 100))
			s.pass(10 * time.Minute)
		}, 100},
		"volumes are not watched": {func(s *scenario) {
			s.put(outage(object.KindVolume))
			s.remove(claim)
			s.put(ssd("a", 100))
			s.pass(30 * time.Second)
		}, 100},
		"it is to grow":         {func(s *scenario) { s.put(resized(claim, 80)); s.pass(time.Minute) }, 20},
		"it has grown":          {func(s *scenario) { s.put(resized(claim, 80), ssd("a", 20), &grown); s.pass(time.Minute) }, 20},
		"its growth fails":      {func(s *scenario) { s.put(resized(claim, 80), failed) }, 50},
		"it cannot grow so far": {func(s *scenario) { s.put(resized(claim, 101)) }, 50},
		"a refusal shows the total to be wrong": {func(s *scenario) {
			s.provision(claimOf("small", "ssd", 10))
			s.put(selected(resized(next, 30), "a"), ssd("a", 20)) // Something else has taken 20.
			s.put(resized(next, 30))
			s.put(selected(claimOf("third", "ssd", 5), "a"))
		}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, defaults(), ssd("a", 50), claim, volume)
			s.pass(time.Minute)
			tc.steps(s)
			s.room("a", tc.room)
		})
	}
}

func TestNewReplicaDatesVolumes(t *testing.T) {
	now := time.Unix(1e9, 0)
	old, young := bound(claimOf("old", "ssd", 30), "a"), bound(claimOf("young", "ssd", 20), "a")
	s := begin(t, defaults(), ssd("a", 100), old, volumeOf(old, "a", now.Add(-time.Minute)), young, volumeOf(young, "a", now.Add(-5*time.Second)),
		selected(claimOf("unmade", "ssd", 10), "a"), selected(claimOf("huge", "ssd", 500), "a"))
	s.room("a", 70)
	s.put(selected(claimOf("early", "late", 20), "a"), topolvmClass("late", "ssd"))
	s.room("a", 50)
	s.pass(6 * time.Second)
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

func TestRoomFollowsTheTotalWhileCapacityIsNotWatched(t *testing.T) {
	old := bound(claimOf("old", "ssd", 50), "a")
	volume := volumeOf(old, "", time.Time{})
	volume.Label = object.Label{Key: "host", Value: "a"}
	old.SelectedNode = ""
	s := begin(t, defaults(), nodeWith("a", nil), capacityOn("ssd", "a", 50), old, volume)
	s.pass(time.Minute)
	s.put(&object.Outage{Key: object.Key{Name: string(object.KindCapacity)}})
	s.provision(claimOf("new", "ssd", 20))
	s.pass(5 * time.Minute)
	s.room("a", 30)
	s.remove(old, volume)
	s.room("a", 80)
}
