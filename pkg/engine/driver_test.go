package engine

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

const lvm = "local.csi.openebs.io"

// beginOpenEBS has the nodes a and b, on each of which the classes publish 100.
func beginOpenEBS(t *testing.T, classes ...object.StorageClass) *scenario {
	objects := []object.Object{nodeWith("a", nil), nodeWith("b", nil), &object.Driver{Key: state.Named(lvm), PublishesCapacity: true}}
	for _, class := range classes {
		class.Provisioner, class.WaitForFirstConsumer = lvm, true
		objects = append(objects, &class, capacityOn(class.Name, "a", 100), capacityOn(class.Name, "b", 100))
	}
	return begin(t, slowFigures(), objects...)
}

func TestOpenEBSClasses(t *testing.T) {
	on := func(name, key, value string) object.StorageClass {
		return object.StorageClass{Key: state.Named(name), Disk: object.Parameter{Key: key, Value: value}}
	}
	thin := on("thin", "volgroup", "vg")
	thin.Thin = "yes"
	s := beginOpenEBS(t, on("ext4", "volgroup", "vg"), on("xfs", "vgpattern", "^vg$"), on("any", "vgpattern", "other.*"), thin)
	for _, class := range []string{"ext4", "xfs", "any", "thin"} {
		s.put(claimOf(class+"-0", class, 60), claimOf(class+"-1", class, 60))
	}
	s.ask(dryRun("thin-0", "thin-1"), "a", "a")
	s.ask(dryRun("any-0", "any-1"), "a", "a")
	s.ask(dryRun("ext4-0", "xfs-0"), "a: out of VG free space: xfs needs 120Gi", "a")

	s.provision(claimOf("made", "ext4", 60))
	s.pass(179 * time.Second)
	s.ask(dryRun("xfs-0"), "a: free space is promised to other pods: xfs needs 60Gi, b", "a", "b")
	s.pass(time.Second)
	s.ask(dryRun("xfs-0"), "a", "a")
}

func available(name, node string, gibs uint64) *object.Volume {
	return &object.Volume{
		Key: state.Named(name), Class: "ssd", Size: gibs * gib, Retained: true, Node: node,
		Offer: &object.Offer{Labels: map[string]string{"tier": "gold"}, Terms: object.Terms{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}}},
	}
}

func TestClaimTakesAnExistingVolumeOnlyIfItMatches(t *testing.T) {
	selecting := func(tier string) *object.Terms {
		return &object.Terms{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": tier}}}
	}
	for name, tc := range map[string]struct {
		edit    func(*object.Claim, *object.Volume)
		matches bool
	}{
		"as it is":          {func(*object.Claim, *object.Volume) {}, true},
		"by its labels":     {func(c *object.Claim, _ *object.Volume) { c.Terms = selecting("gold") }, true},
		"set aside for it":  {func(c *object.Claim, v *object.Volume) { v.Claim = c.Key }, true},
		"on every node":     {func(_ *object.Claim, v *object.Volume) { v.Node = "" }, true},
		"by a node's label": {func(_ *object.Claim, v *object.Volume) { v.Node, v.Label = "", object.Label{Key: "host", Value: "a"} }, true},
		"for another":       {func(_ *object.Claim, v *object.Volume) { v.Claim = key("other") }, false},
		"other labels":      {func(c *object.Claim, _ *object.Volume) { c.Terms = selecting("tin") }, false},
		"too small":         {func(_ *object.Claim, v *object.Volume) { v.Size-- }, false},
		"another class":     {func(_ *object.Claim, v *object.Volume) { v.Class = "hdd" }, false},
		"a block":           {func(_ *object.Claim, v *object.Volume) { v.Block = true }, false},
		"released":          {func(_ *object.Claim, v *object.Volume) { v.Offer = nil }, false},
		"on another node":   {func(_ *object.Claim, v *object.Volume) { v.Node = "b" }, false},
		"other access": {func(c *object.Claim, _ *object.Volume) {
			c.Terms = &object.Terms{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			claim, volume := claimOf("data", "ssd", 80), available("kept", "a", 80)
			tc.edit(claim, volume)
			s := begin(t, defaults(), ssd("a", 20), ssd("b", 20), claim, volume)
			s.ask(dryRun("data"), map[bool]string{true: "a", false: "a: out of VG free space: ssd needs 80Gi"}[tc.matches], "a")
		})
	}
}

func TestExistingVolumeServesOneClaim(t *testing.T) {
	first, second := podOf("first", "first"), podOf("second", "second")
	volume := available("kept", "a", 80)
	s := begin(t, defaults(), ssd("a", 20), volume, first, second, claimOf("first", "ssd", 80), claimOf("second", "ssd", 80))
	s.ask(dryRun("first", "second"), "a: out of VG free space: ssd needs 160Gi", "a")
	s.ask(first, "a", "a")
	s.room("a", 20)
	s.ask(second, "Error: free space is promised to other pods: ssd needs 80Gi", "a")

	taken := *volume
	taken.Offer, taken.Claim, taken.ClaimUID = nil, key("first"), "first"
	s.put(&taken)
	s.ask(second, "a: out of VG free space: ssd needs 80Gi", "a")
	s.room("a", 20)
}

func TestNewPersistentVolumeForAnOldDiskTakesNoRoom(t *testing.T) {
	s, volume := begin(t, defaults(), ssd("a", 20)), available("kept", "a", 80)
	volume.Sized = s.now
	s.put(volume)
	s.room("a", 20)
}

func TestPopulatedClaimCountsOnce(t *testing.T) {
	claim, twin, pod := claimOf("data", "ssd", 40), claimOf("prime", "ssd", 40), podOf("app", "data")
	claim.Populated = true
	s := begin(t, defaults(), ssd("a", 100), ssd("b", 100), claim, pod)
	s.ask(pod, "a, b", "a", "b")
	s.put(selected(claim, "a"))
	s.room("a", 60)
	s.room("b", 100)
	boundTwin, volume := s.provision(twin)
	s.room("a", 60)
	s.put(ssd("a", 60))
	s.pass(time.Minute)
	s.room("a", 60)

	rebound, final := *volume, selected(claim, "a")
	rebound.Claim, rebound.ClaimUID, final.Volume = claim.Key, claim.UID, volume.Name
	s.put(&rebound, final)
	s.remove(boundTwin)
	s.room("a", 60)
	s.put(selected(claimOf("next", "ssd", 30), "a"))
	s.room("a", 30)
}

func TestNodeThatRefusedIsAvoidedUnlessItIsTheOnlyOne(t *testing.T) {
	const refused = ": the node has refused the claim: ssd"
	s := begin(t, defaults(), ssd("a", 900), ssd("b", 100))
	pod, claim := s.pending("app")
	s.put(selected(claim, "a"), claim)
	s.ask(pod, "a"+refused+", b", "a", "b")
	s.ask(pod, "a", "a")
	s.pass(time.Second)
	s.put(selected(claim, "b"), claim)
	s.ask(pod, "a, b"+refused, "a", "b")
	s.put(claimOf("other", "ssd", 1))
	s.ask(dryRun("other"), "a, b", "a", "b")
	s.pass(5 * time.Minute)
	s.ask(pod, "a, b", "a", "b")
	if got := s.Stats().Refusals["ssd"]; got != 2 {
		t.Errorf("%d refusals are counted", got)
	}
}

func TestSourceIsFoundHoweverItIsNamed(t *testing.T) {
	source, at := bound(claimOf("source", "thin", 1), ""), time.Unix(1e9, 0)
	volume := &object.Volume{Key: state.Named(source.Volume), Label: object.Label{Key: "host", Value: "a"}}
	namesake := bound(claimOf("source", "thin", 1), "b")
	namesake.Volume, namesake.Created = "other", at.Add(time.Hour)
	snapshot := &object.VolumeSnapshot{Key: key("source"), Claim: "source", Content: "content", Created: at}
	content := func(handle, volumeHandle string) *object.SnapshotContent {
		return &object.SnapshotContent{Key: state.Named("content"), Handle: handle, VolumeHandle: volumeHandle}
	}
	const tied = "a, b: not the node of the source volume: thin"
	for name, tc := range map[string]struct {
		kind    object.Kind
		objects []object.Object
		want    string
	}{
		"a claim":               {object.KindClaim, []object.Object{source, volume}, tied},
		"a snapshot of a claim": {object.KindVolumeSnapshot, []object.Object{snapshot, source, volume}, tied},
		"whose claim is gone":   {object.KindVolumeSnapshot, []object.Object{snapshot, content("", volume.Name), volume}, tied},
		"whose claim is remade": {object.KindVolumeSnapshot, []object.Object{snapshot, namesake}, "a, b"},
		"imported from OpenEBS": {object.KindVolumeSnapshot, []object.Object{snapshot, content(volume.Name+"@s", ""), volume}, tied},
		"imported from TopoLVM": {object.KindVolumeSnapshot, []object.Object{snapshot, content("h", ""), &object.LogicalVolume{Key: state.Named("s"), Node: "a", Handle: "h"}}, tied},
	} {
		t.Run(name, func(t *testing.T) {
			s := beginOpenEBS(t, object.StorageClass{Key: state.Named("thin"), Thin: "yes"})
			clone := claimOf("clone", "thin", 500)
			clone.Source = &object.Source{Kind: tc.kind, Key: key("source")}
			s.put(append(tc.objects, clone)...)
			s.ask(dryRun("clone"), tc.want, "a", "b")
		})
	}
}

func TestCloneOfThePodsOwnClaimDoesNotWaitForIt(t *testing.T) {
	clone := claimOf("clone", "ssd", 1)
	clone.Source = &object.Source{Kind: object.KindClaim, Key: key("source")}
	begin(t, defaults(), ssd("a", 10), clone, claimOf("source", "ssd", 1)).ask(dryRun("clone", "source"), "a", "a")
}
