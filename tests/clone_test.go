package tests

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func addSnapshotKinds(c *Cluster) {
	c.AddKind("snapshot.storage.k8s.io", "VolumeSnapshot", "Namespaced")
	c.AddKind("topolvm.io", "LogicalVolume", "Cluster")
}

func copyOf(name string, source corev1.TypedLocalObjectReference) Pod {
	return Pod{Name: name, Prefers: "b", Claims: []Claim{{Class: "ssd", GiB: 10, Source: &source}}}
}

// hwameistor/hwameistor#1117
func TestClonesAndRestoresLandOnTheirSource(t *testing.T) {
	c, b := running(t, two(100, 4000))
	original := Pod{Name: "original", Prefers: "a", Claims: Claims(10)}
	c.AddPods(original)
	c.ExpectOn("original", "a")
	snapshot := corev1.TypedLocalObjectReference{APIGroup: new("snapshot.storage.k8s.io"), Kind: "VolumeSnapshot", Name: "nightly"}

	c.AddPods(copyOf("clone", corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "original-0"}), copyOf("without-crds", snapshot))
	c.ExpectOn("clone", "a")
	c.ExpectOn("without-crds", "b")

	addSnapshotKinds(c)
	c.Apply("{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: nightly}, spec: {source: {persistentVolumeClaimName: original-0}}}")
	b.WaitMetric(1, "berth_snapshot_objects", "VolumeSnapshot")
	c.AddPods(copyOf("restore", snapshot))
	c.ExpectOn("restore", "a")

	// TopoLVM's own record still knows the node when the original is gone.
	uid := c.Kubectl("get", "volumesnapshot/nightly", "--output=jsonpath={.metadata.uid}").Expect(t, 0).Stdout
	c.Apply(fmt.Sprintf("{apiVersion: topolvm.io/v1, kind: LogicalVolume, metadata: {name: snapshot-%s}, spec: {nodeName: a, source: pvc-1}}", uid))
	c.DeletePods(original)
	b.WaitMetric(1, "berth_snapshot_objects", "LogicalVolume")
	b.WaitMetric(3, "berth_snapshot_objects", `"PersistentVolumeClaim"`)
	tooLarge := copyOf("too-large", snapshot)
	tooLarge.Claims[0].GiB = 500
	c.AddPods(copyOf("late-restore", snapshot), tooLarge)
	c.ExpectOn("late-restore", "a")
	c.WaitPending("too-large", "1 not the node of the source volume: ssd, 1 out of VG free space")

	dump := c.Kubectl("get", "nodes,pods,pvc,sc,pv,volumesnapshots,logicalvolumes", "--all-namespaces", "--output=yaml").Expect(t, 0)
	Run(t, "explain", "too-large", "--snapshot", WriteFile(t, "dump.yaml", dump.Stdout)).Expect(t, 1, "from a source volume on a")
}
