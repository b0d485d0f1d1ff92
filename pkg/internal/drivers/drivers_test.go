package drivers

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func TestTakes(t *testing.T) {
	const topolvm, lvm, zfs = "topolvm.io", "local.csi.openebs.io", "zfs.csi.openebs.io"
	policy := placement.Policy{
		SizeMinimums: map[string]uint64{"set": 10 * mib}, SizeSteps: map[string]uint64{"set": 3 * mib},
		SizeFactors: map[string]float64{"set": 1.5, "thick": 1},
	}
	for name, tc := range map[string]struct {
		class      object.StorageClass
		block      bool
		size, want uint64
	}{
		"another driver":       {object.StorageClass{Provisioner: "other", Thin: "yes"}, false, 1001, 1001},
		"an extent":            {object.StorageClass{Provisioner: topolvm}, false, gib + 1, gib + 4*mib},
		"xfs":                  {object.StorageClass{Provisioner: topolvm, FSType: "xfs"}, false, 100 * mib, 300 * mib},
		"a block in xfs":       {object.StorageClass{Provisioner: topolvm, FSType: "xfs"}, true, 1, 8 * mib},
		"the legacy name":      {object.StorageClass{Provisioner: "topolvm.cybozu.com", FSType: "ext4"}, false, 1, 32 * mib},
		"LVM up to a GiB":      {object.StorageClass{Provisioner: lvm}, false, 1001 * mib, 1004 * mib},
		"LVM over a GiB":       {object.StorageClass{Provisioner: lvm}, false, 1100 * mib, 2 * gib},
		"thin LVM":             {object.StorageClass{Provisioner: lvm, Thin: "yes"}, false, gib, 0},
		"a zvol":               {object.StorageClass{Provisioner: zfs, FSType: "ext4"}, false, mib + 1, 2 * mib},
		"a sparse zvol":        {object.StorageClass{Provisioner: zfs, Thin: "yes"}, false, gib, 0},
		"a dataset":            {object.StorageClass{Provisioner: zfs, FSType: "zfs"}, false, gib, 0},
		"a reserved dataset":   {object.StorageClass{Provisioner: zfs, FSType: "zfs", Thin: "no"}, false, gib + 1, 2 * gib},
		"set":                  {object.StorageClass{Provisioner: lvm}, false, 1, 18 * mib},
		"thick":                {object.StorageClass{Provisioner: lvm, Thin: "yes"}, false, gib, gib},
		"no size is too large": {object.StorageClass{Provisioner: lvm}, false, math.MaxUint64 - 1, math.MaxUint64},
	} {
		tc.class.Name = name
		if got := Of(&tc.class, policy).Takes(tc.size, tc.block); got != tc.want {
			t.Errorf("%s: %d bytes take %d, want %d", name, tc.size, got, tc.want)
		}
	}
}

// The classes go through an event, so a parameter that the feed drops is missed here too.
func TestTableReadsParameters(t *testing.T) {
	for _, tc := range []struct{ provisioner, parameters, want string }{
		{"zfs.csi.openebs.io", `"poolpattern":"tank.*"`, "factor 1, disk tank.*, several"},
		{"driver.longhorn.io", `"numberOfReplicas":"3"`, "factor 1, disk =, several, guessed, replicated"},
		{"driver.longhorn.io", `"dataLocality":"strict-local","diskSelector":"ssd"`, "factor 1, disk =ssd, several"},
		{linstor, `"storagePool":"p"`, "factor 0, disk =p, guessed, replicated"},
		{linstor, `"linstor.csi.linbit.com/allowRemoteVolumeAccess":"false"`, "factor 1, disk =, guessed"},
		{linstor, `"allowRemoteVolumeAccess":"false","autoPlace":"2"`, "factor 1, disk =, guessed, replicated"},
		{"directpv-min-io", `"directpv.min.io/access-tier":"hot"`, "factor 1, disk =hot, several"},
		{"carina.storage.io", `"carina.storage.io/disk-group-name":"hdd"`, "factor 1, disk =hdd"},
		{"lvm.csi.metal-stack.io", `"type":"mirror"`, "factor 1, disk mirrors"},
		{"rawfile.csi.openebs.io", `"thinProvision":"True"`, "factor 0, disk ="},
		{proxmox, `"storage":"data"`, "factor 1, disk =data, guessed"},
		{"localdisk.csi.acstor.io", `"volumeGroup":"vg"`, "factor 1, disk vg"},
		{"rancher.io/local-path", `"password":"secret"`, "factor 0, disk "},
	} {
		whole, err := object.Decode(fmt.Appendf(nil, `{"kind":"StorageClass","metadata":{"name":"c"},"provisioner":%q,"parameters":{%s}}`, tc.provisioner, tc.parameters))
		if err != nil {
			t.Fatal(err)
		}
		sent := object.Encode(whole)
		class, err := object.Decode(sent)
		if err != nil || strings.Contains(string(sent), "secret") {
			t.Fatalf("%s: %v", sent, err)
		}
		traits := Of(class.(*object.StorageClass), placement.Policy{})
		got := fmt.Sprint("factor ", traits.Factor, ", disk ", traits.Disk) + map[bool]string{true: ", several"}[traits.Several] +
			map[bool]string{true: ", guessed"}[traits.Guessed] + map[bool]string{true: ", replicated"}[traits.Replicated]
		if got != tc.want {
			t.Errorf("%s with %s: %s, want %s", tc.provisioner, tc.parameters, got, tc.want)
		}
	}
}

func TestEveryDriverIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/drivers.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range table {
		if !strings.Contains(string(page), "| "+r.name) {
			t.Errorf("%s has no row", r.name)
		}
	}
}
