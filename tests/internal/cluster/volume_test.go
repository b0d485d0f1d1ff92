package cluster

import "testing"

func TestSizes(t *testing.T) {
	for name, c := range map[string]struct {
		sizes                Sizes
		request, size, taken int64
	}{
		"whole extents":  {Sizes{}, 9 * MiB, 12 * MiB, 12 * MiB},
		"a minimum":      {Sizes{Minimum: 300 * MiB}, 100 * MiB, 300 * MiB, 300 * MiB},
		"whole GiB":      {Sizes{Step: GiB}, 1100 * MiB, 2 * GiB, 2 * GiB},
		"OpenEBS, small": {Class{Driver: OpenEBSLVM}.sizes(), 1001 * MiB, 1004 * MiB, 1004 * MiB},
		"OpenEBS, large": {Class{Driver: OpenEBSLVM}.sizes(), 1100 * MiB, 2 * GiB, 2 * GiB},
		"a ZFS dataset":  {Class{Driver: OpenEBSZFS, Parameters: map[string]string{"fstype": "zfs"}}.sizes(), 9 * MiB, 9 * MiB, 0},
		"xfs on TopoLVM": {Class{Parameters: map[string]string{FSType: "xfs"}}.sizes(), MiB, 300 * MiB, 300 * MiB},
		"mirrored":       {Sizes{Factor: new(2.0)}, 120 * GiB, 120 * GiB, 240 * GiB},
		"thin":           {Sizes{Factor: new(0.0)}, 60 * GiB, 60 * GiB, 0},
	} {
		size := c.sizes.of(c.request)
		if taken := c.sizes.taken(size); size != c.size || taken != c.taken {
			t.Errorf("%s: a volume of %d takes %d, want one of %d that takes %d", name, size, taken, c.size, c.taken)
		}
	}
}
