// Package drivers is what berth knows of each local CSI driver. docs/drivers.md
// has the same table for people, with the versions whose source it was read from.
package drivers

import (
	"cmp"
	"math"
	"regexp"
	"strings"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	mib = 1 << 20
	gib = 1 << 30
	// extent is LVM's default unit of allocation.
	extent = 4 * mib
)

// Traits is how the volumes of one StorageClass take disk.
type Traits struct {
	// Minimum is the smallest volume with a file system, and BlockMinimum the smallest without.
	Minimum, BlockMinimum uint64
	// Step is the unit of allocation, and LargeStep that of a volume over 1 GiB. Either may be 0.
	Step, LargeStep uint64
	// Factor is the bytes taken for each byte claimed. It is 0 for a class that berth leaves to Kubernetes.
	Factor float64
	// Disk is the same for the classes that draw on one disk. It is empty if that cannot be told.
	Disk string
	// Several is set if a node may have several disks for the class, and publishes only the roomiest.
	Several bool
	// Local is set for a driver whose volumes are known to lie on one node, where their clones must be made too.
	Local bool
}

var known = map[string]func(*object.StorageClass) Traits{
	string(placement.CurrentDomain): topolvm,
	string(placement.LegacyDomain):  topolvm,
	"local.csi.openebs.io":          openEBSLVM,
	"zfs.csi.openebs.io":            openEBSZFS,
}

// A thin pool of TopoLVM's publishes its over-provisioned room, so its volumes count in full.
func topolvm(class *object.StorageClass) Traits {
	minimum := map[string]uint64{"ext4": 32 * mib, "xfs": 300 * mib, "btrfs": 200 * mib}[class.FSType]
	return Traits{Minimum: minimum, BlockMinimum: 8 * mib, Step: extent, Factor: 1, Local: true}
}

var oneName = regexp.MustCompile(`^\^[\w-]+\$$`)

func openEBSLVM(class *object.StorageClass) Traits {
	t := Traits{Step: extent, LargeStep: gib, Factor: 1, Disk: class.Disk.Value, Local: true}
	if class.Disk.Key == object.VolumeGroupPattern {
		if t.Several = !oneName.MatchString(t.Disk); !t.Several {
			t.Disk = strings.Trim(t.Disk, "^$")
		}
	}
	if strings.TrimSpace(class.Thin) == "yes" {
		t.Factor = 0
	}
	return t
}

// A zvol reserves its size unless it is thin. A dataset reserves it only if it is expressly not.
func openEBSZFS(class *object.StorageClass) Traits {
	pool, _, _ := strings.Cut(class.Disk.Value, "/")
	t := Traits{Step: mib, LargeStep: gib, Factor: 1, Disk: pool, Local: true}
	if class.Thin == "yes" || class.FSType == "zfs" && class.Thin != "no" {
		t.Factor = 0
	}
	return t
}

// Of lays the settings over what is known of a class's driver. Any other driver's volumes take what is claimed.
func Of(class *object.StorageClass, policy placement.Policy) Traits {
	t := Traits{Factor: 1}
	if driver := known[class.Provisioner]; driver != nil {
		t = driver(class)
	}
	if minimum, set := policy.SizeMinimums[class.Name]; set {
		t.Minimum, t.BlockMinimum = minimum, minimum
	}
	if step, set := policy.SizeSteps[class.Name]; set {
		t.Step, t.LargeStep = step, 0
	}
	if factor, set := policy.SizeFactors[class.Name]; set {
		t.Factor = factor
	}
	// The user's pool says that there is one disk.
	t.Several = t.Several && policy.Pools[class.Name] == ""
	return t
}

// Takes is the disk that a volume of the given size takes: raised to the minimum, rounded up to the step, times the factor.
func (t Traits) Takes(size uint64, block bool) uint64 {
	minimum, step := t.Minimum, t.Step
	if block {
		minimum = t.BlockMinimum
	}
	if size == 0 {
		return 0
	}
	if size = max(size, minimum); size > gib {
		step = cmp.Or(t.LargeStep, step)
	}
	if step > 0 && size%step > 0 {
		size = placement.Add(size, step-size%step)
	}
	if t.Factor == 1 {
		return size // A float would lose the last bits of a large size.
	}
	if bytes := math.Ceil(float64(size) * t.Factor); bytes < math.MaxUint64 {
		return uint64(bytes)
	}
	return math.MaxUint64
}
