package drivers

import (
	"math"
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
