package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func setOf(cpu, spec string, sizes ...int) string {
	var claims []string
	for i, gib := range sizes {
		claims = append(claims, fmt.Sprintf("{metadata: {name: v%d}, spec: %s}", i, claimSpec("ssd", gib)))
	}
	return fmt.Sprintf(`{kind: StatefulSet, metadata: {name: db}, spec: {volumeClaimTemplates: [%s],
  template: {metadata: {labels: {app: db}}, spec: {containers: [{resources: {limits: {cpu: %q}}}], %s}}}}`, fields(claims), cpu, spec)
}

func TestFit(t *testing.T) {
	nodes := scene{ssdClass, nodeWith("a1", 100), nodeWith("a2", 70), nodeWith("b1", 39)}
	for name, c := range map[string]struct {
		scene scene
		fits  int
		limit string
	}{
		"fragments":          {scene{setOf("0", "", 40)}, 3, "free space of ssd"},
		"two claims":         {scene{setOf("0", "", 20, 15)}, 5, "free space of ssd"},
		"a claim under way":  {scene{setOf("0", "", 40), claimOf("c", "ssd", 30, sentTo("a1"))}, 2, "free space of ssd"},
		"a cordon":           {scene{setOf("0", "", 40), nodeWith("a1", 100, "unschedulable: true")}, 1, "free space of ssd"},
		"CPU":                {scene{setOf("1500m", "", 1), podOf{on: "a1", cpu: "2"}.String()}, 5, "allocatable CPU"},
		"pods":               {scene{setOf("0", "", 1), podOf{on: "a1"}.String()}, 29, "allocatable pods"},
		"one for each node":  {scene{setOf("0", apartFrom("db", "host"), 1), podOf{on: "a1"}.String()}, 2, "pod anti-affinity on host"},
		"one for each zone":  {scene{setOf("0", apartFrom("db", "zone"), 1)}, 2, "pod anti-affinity on zone"},
		"a zone's full node": {scene{setOf("0", apartFrom("db", "zone"), 30), nodeWith("a1", 0)}, 2, "pod anti-affinity on zone"},
		"spread by zone": {
			scene{setOf("0", spreadOver("zone"), 40), nodeWith("a1", 500), nodeWith("b1", 500), nodeWith("c1", 10)}, 2, "topology spread over zone",
		},
		"a host port": {scene{strings.Replace(setOf("0", "", 1), "containers: [{", "containers: [{ports: [{hostPort: 80}], ", 1)}, 3, "host port 80/TCP is in use"},
		"none":        {scene{setOf("0", "", 400)}, 0, "free space of ssd"},
		"static volumes": {
			scene{setOf("0", "", 10), ssdOf("kubernetes.io/no-provisioner"), volumeOn("x", "ssd", 10, "host", "a1"), volumeOn("w", "ssd", 20, "host", "a1"), volumeOn("z", "ssd", 5, "host", "b1")},
			2, "no Available volume of StorageClass ssd matches",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := slices.Concat(nodes, c.scene).open(t, Options{}).FitLike("sts/db", false)
			if err != nil {
				t.Fatal(err)
			}
			if words := expectWords(t, r, c.limit); r.Fits != c.fits || r.Limit != c.limit || !r.OK() {
				t.Errorf("want %d, limited by %s: %s", c.fits, c.limit, words)
			}
		})
	}

	c := append(nodes, lvmClass, lvmDriver(true), boundOn("data", "ssd", "host", "a1"), dbPod(podOf{on: "a1"})).open(t, Options{})
	if r, err := c.FitLike("pod/db", false); err != nil || r.Fits != 9+7+3 {
		t.Errorf("copies of a pod, each with a new claim: %+v, %v", r, err)
	}
	if r, err := c.FitClaims([]uint64{50 << 30}, "ssd", false); err != nil || r.Fits != 3 {
		t.Errorf("by size: %+v, %v", r, err)
	}
	if r, err := c.FitClaims([]uint64{1}, "lvm", false); err != nil || r.Fits != 0 || r.OK() {
		t.Errorf("a class without CSIStorageCapacity: %+v, %v", r, err)
	}
	for class, want := range map[string]string{"sdd": `no storageclass "sdd"`, "": "no default StorageClass"} {
		if _, err := c.FitClaims([]uint64{1}, class, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCopiesOfAPodThatIsBeingDeletedStillSpread(t *testing.T) {
	leaving := podOf{on: "a1", ephemeral: 40, metadata: deleted, spec: spreadOver("zone")}.String()
	r, err := scene{ssdClass, nodeWith("a1", 500), nodeWith("b1", 10), claimOf("db-tmp", "ssd", 40), leaving}.open(t, Options{}).FitLike("pod/db", false)
	if err != nil || r.Fits != 1 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestFitGivesARangeWhereTheOrderMatters(t *testing.T) {
	r, err := scene{ssdClass, nodeWith("a1", 100), nodeWith("a2", 70), nodeWith("b1", 39), setOf("0", near("db", "zone"), 30)}.open(t, Options{}).FitLike("sts/db", false)
	if err != nil || r.Fits != 1 || r.FitsAtMost != 5 {
		t.Fatalf("got %+v, %v", r, err)
	}
	expectWords(t, r, "room for 1 to 5 more pods", "which nodes kube-scheduler picks first")
}

// A pod on a1 keeps the next off b1, which has the same host, and so off a2, which has the same zone.
func TestFitGivesARangeWhereNodesShareAHost(t *testing.T) {
	besideA1 := strings.Replace(nodeWith("b1", 100), "host: b1", "host: a1", 1)
	set := setOf("0", apartFrom("db", "host")+", "+spreadOver("zone"), 30)
	r, err := scene{ssdClass, nodeWith("a1", 100), nodeWith("a2", 100), besideA1, set}.open(t, Options{}).FitLike("sts/db", false)
	if err != nil || r.Fits != 1 || r.FitsAtMost != 2 {
		t.Errorf("got %+v, %v", r, err)
	}
}

// Such a claim gets its volume as soon as it is created, and then its pod is scheduled.
func TestNewClaimOfNetworkStorageMayBindAtOnce(t *testing.T) {
	counted, drained := scene{
		`{kind: StorageClass, metadata: {name: ssd}, provisioner: rbd.csi.ceph.com, volumeBindingMode: Immediate}`,
		`{kind: CSIDriver, metadata: {name: rbd.csi.ceph.com}, spec: {storageCapacity: true}}`,
		nodeWith("a", 0), nodeWith("b", 0), setOf("2", "", 10), podOf{name: "web", on: "a", ephemeral: 1}.String(),
	}.fitAndDrain(t, "sts/db")
	expectWords(t, counted, "room for 4 more pods", "binds at once")
	expectWords(t, drained, "default/web b", "binds at once")
}

func TestFitCountsNoReplicasThatSkipTheScheduler(t *testing.T) {
	_, err := scene{ssdClass, nodeWith("a", 100), setOf("1", "nodeName: a")}.open(t, Options{}).FitLike("sts/db", false)
	if err == nil || !strings.Contains(err.Error(), "nodeName") {
		t.Error("got", err)
	}
}
