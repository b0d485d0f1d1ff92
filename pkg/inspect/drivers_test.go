package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// publishing is the class lvm of some driver, and the nodes a, b and so on, each with a figure.
func publishing(provisioner, parameters string, gibs ...int) scene {
	s := scene{
		fmt.Sprintf(`{kind: StorageClass, metadata: {name: lvm}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer, parameters: {%s}}`, provisioner, parameters),
		fmt.Sprintf(`{kind: CSIDriver, metadata: {name: %s}, spec: {storageCapacity: true}}`, provisioner),
	}
	for i, gib := range gibs {
		name := string(rune('a' + i))
		s = append(s, nodeWith(name, 0), lvmCapacity(name, gib))
	}
	return s
}

func explained(t *testing.T, c *Cluster, starts bool, phrases ...string) {
	t.Helper()
	report, err := c.Explain("db", false)
	if err != nil {
		t.Fatal(err)
	}
	if expectWords(t, report, phrases...); report.OK() != starts {
		t.Errorf("the pod can start: %v", report.OK())
	}
}

func TestExplainNamesALastResortAndItsCure(t *testing.T) {
	pod := scene{claimOf("x", "lvm", 60), claimOf("w", "lvm", 60), podOf{claims: []string{"x", "w"}}.String()}
	unknown := append(publishing("folders.example.com", "", 100), pod...)
	explained(t, unknown.open(t, Options{}), true, "only as a last resort", "drivers: {lvm: reserves}")
	explained(t, unknown.openWith(t, Options{}, map[string]string{"BERTH_DRIVERS": "lvm:reserves"}), false, "lvm needs 120Gi")

	twoDisks := publishing("disks.example.com", "", 200)
	twoDisks[3] = strings.Replace(twoDisks[3], "capacity:", "maximumVolumeSize: 100Gi, capacity:", 1)
	three := slices.Concat(twoDisks, []string{claimOf("x", "lvm", 60), claimOf("w", "lvm", 60), claimOf("z", "lvm", 60), podOf{claims: []string{"x", "w", "z"}}.String()})
	explained(t, three.open(t, Options{}), true, "Not checked", "several disks")
}

func TestFitGivesNoCountThatItCannotKnow(t *testing.T) {
	folder := `{kind: StorageClass, metadata: {name: lvm}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}`
	for name, tc := range map[string]struct {
		scene scene
		why   string
	}{
		"LINSTOR":    {publishing("linstor.csi.linbit.com", `placementCount: "2"`, 300, 300, 300), "take disk on other nodes"},
		"local-path": {scene{fmt.Sprintf(folder, "rancher.io/local-path"), nodeWith("a", 0)}, "disk-sizes: {lvm: SIZE}"},
		"Carina":     {scene{fmt.Sprintf(folder, "carina.storage.io"), lvmDriver(false), nodeWith("a", 0)}, "disk-sizes: {lvm: SIZE}"},
		"one that only its volumes show to be local": {
			scene{fmt.Sprintf(folder, "example.com/folders"), nodeWith("a", 0), boundOn("old", "lvm", "kubernetes.io/hostname", "a")}, "disk-sizes: {lvm: SIZE}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := append(tc.scene, claimOf("data", "lvm", 50), podOf{claims: []string{"data"}}.String()).open(t, Options{})
			report, err := c.FitClaims([]uint64{50 << 30}, "lvm", false)
			if err != nil {
				t.Fatal(err)
			}
			if expectWords(t, report, "cannot count", tc.why); report.Fits > 0 || report.OK() {
				t.Errorf("%d fit, and the report is OK: %v", report.Fits, report.OK())
			}
			explained(t, c, true, "Not checked", tc.why)
		})
	}
}

func TestDrainCheckNamesALocalVolumeWithNoAffinity(t *testing.T) {
	objects := scene{
		`{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: lvm, volumeName: pv, resources: {requests: {storage: 80Gi}}}}`,
		`{kind: PersistentVolume, metadata: {name: pv}, spec: {storageClassName: lvm, capacity: {storage: 80Gi}, claimRef: {name: data, uid: u}}}`,
		podOf{on: "a", claims: []string{"data"}}.String(),
	}
	for other, stuck := range map[int]int{5: 1, 100: 0} {
		report, err := append(publishing("localdisk.csi.acstor.io", "", 20, other), objects...).open(t, Options{}).DrainCheck("a", false)
		if err != nil {
			t.Fatal(err)
		}
		if expectWords(t, report, "default/db", "made anew, empty"); len(report.Stuck) != stuck {
			t.Errorf("with %d on the other node, %d pods are stuck", other, len(report.Stuck))
		}
	}
}

func TestFitExpansion(t *testing.T) {
	expandable := strings.Replace(ssdClass, "provisioner:", "allowVolumeExpansion: true, provisioner:", 1)
	for name, tc := range map[string]struct {
		class string
		gib   uint64
		want  string
	}{
		"into the headroom": {expandable, 40, "can grow to 40Gi: that takes 30Gi more, and node a has 30Gi"},
		"beyond the disk":   {expandable, 41, "cannot grow to 41Gi: that takes 31Gi more"},
		"smaller":           {expandable, 9, "cannot shrink"},
		"not allowed":       {ssdClass, 11, "lacks allowVolumeExpansion"},
		"not counted":       {strings.Replace(expandable, "topolvm.io,", "nfs.example.com,", 1), 11, "cannot tell"},
	} {
		t.Run(name, func(t *testing.T) {
			c := scene{tc.class, nodeWith("a", 30), boundOn("data", "ssd", "host", "a")}.openWith(t, Options{}, map[string]string{"BERTH_HEADROOM": "ssd:50%"})
			report, err := c.FitExpansion("pvc/data", tc.gib<<30)
			if err != nil {
				t.Fatal(err)
			}
			if expectWords(t, report, tc.want); report.OK() != strings.HasPrefix(tc.want, "can grow") {
				t.Errorf("the report is OK: %v", report.OK())
			}
		})
	}
}

func TestClassThatDoesNotExistIsNamed(t *testing.T) {
	c := scene{ssdClass, nodeWith("a", 1)}.openWith(t, Options{}, map[string]string{
		"BERTH_HEADROOM": "sdd:20%,ssd:1Gi", "BERTH_DISK_SIZES": "local-pth:1Gi", "BERTH_DRIVERS": "topolvm.io:heals",
	})
	if want := []string{"disk-sizes: there is no StorageClass local-pth", "headroom: there is no StorageClass sdd"}; !slices.Equal(c.Warnings, want) {
		t.Errorf("the warnings are %q", c.Warnings)
	}
}

func TestRoomIsWhatNewClaimsOfEveryClassCanHave(t *testing.T) {
	s := publishing("local.csi.openebs.io", "volgroup: vg", 100, 100)
	s[3] = strings.Replace(s[3], "capacity:", "maximumVolumeSize: 30Gi, capacity:", 1)
	s = append(s, strings.Replace(s[0], "name: lvm", "name: lenient", 1), claimOf("data", "lvm", 90), dbPod(podOf{}))
	c := s.openWith(t, Options{}, map[string]string{"BERTH_HEADROOM": "lvm:20%"})
	expectWords(t, c.Nodes(false), "160Gi of room, 0 set aside, 40Gi of headroom", "a 100Gi 0 80Gi", "On 1 node, the driver limits one volume to less than the room, such as 30Gi on a.")
	explained(t, c, false, "b lvm 90Gi 100Gi 0 10Gi", "Split the claim")
}
