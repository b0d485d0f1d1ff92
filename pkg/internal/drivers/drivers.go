// Package drivers is what berth knows of each local driver, and what the settings add to that.
package drivers

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Traits is how the volumes of one StorageClass take disk.
type Traits struct {
	// Minimum is the smallest volume with a file system, and BlockMinimum the smallest without.
	Minimum, BlockMinimum uint64
	// Step is the unit of allocation, and LargeStep that of a volume over 1 GiB. Either may be 0.
	Step, LargeStep uint64
	// Factor is the bytes taken for each byte claimed. It is 0 for a class that berth leaves to Kubernetes.
	Factor float64
	// Guessed is set if nothing says that a volume reserves its size. Factor then steers, but rules nothing out.
	Guessed bool
	// Overstates is set if a PersistentVolume may state more than it takes, such as the whole disk.
	Overstates bool
	// Disk is the same for the classes that draw on one disk. It is empty if that cannot be told.
	Disk string
	// Several is set if a node may have several disks for the class, and a volume must fit on one.
	Several bool
	// Replicated is set if a volume takes disk on other nodes than its pod's.
	Replicated bool
	Clones     Clones
	// Heals is set if a node that has no room gives the claim back, so that another is tried.
	Heals bool
	// Driver is the row's name in the table. It is empty for a driver that is not there.
	Driver string
	// Local is set for a class whose volumes are known to lie on their pod's node.
	Local bool
	// Size is each node's disk, if the settings give it. Headroom is the part of a disk that new claims leave free.
	Size, Headroom Share
}

// Clones says where a clone or a restore can be made.
type Clones uint8

// With ClonesUnknown, the source's node comes first.
const (
	ClonesUnknown Clones = iota
	ClonesStay
	ClonesAnywhere
)

// Of lays the settings over what is known of a class's driver.
func Of(class *object.StorageClass, policy placement.Policy) Traits {
	t := Traits{Factor: 1, Guessed: true, Overstates: true}
	if i := slices.IndexFunc(table, func(r row) bool { return slices.Contains(r.provisioners, class.Provisioner) }); i >= 0 {
		t = table[i].traitsOf(class)
	}
	// A setting that names the class declares that its volumes reserve what they claim.
	if minimum, set := policy.SizeMinimums[class.Name]; set {
		t.Minimum, t.BlockMinimum, t.Guessed = minimum, minimum, false
	}
	if step, set := policy.SizeSteps[class.Name]; set {
		t.Step, t.LargeStep, t.Guessed = step, 0, false
	}
	if policy.Pools[class.Name] != "" {
		t.Several, t.Guessed = false, false
	}
	if t.Size = sizeOf(class.Name, policy); t.Size != (Share{}) {
		t.Factor, t.Guessed, t.Several, t.Local = max(t.Factor, 1), false, false, true
	}
	for word := range strings.FieldsSeq(cmp.Or(policy.Drivers[class.Name], policy.Drivers[class.Provisioner])) {
		if apply := words[word]; apply != nil {
			apply(&t)
		}
	}
	if factor, set := policy.SizeFactors[class.Name]; set {
		t.Factor, t.Guessed = factor, false
	}
	t.Headroom, _ = ParseShare(policy.Headroom[class.Name]) // The settings have been checked.
	return t
}

// sizeOf gives a class that has no size of its own that of another in its pool.
func sizeOf(class string, policy placement.Policy) Share {
	text := policy.DiskSizes[class]
	for _, other := range slices.Sorted(maps.Keys(policy.DiskSizes)) {
		if pool := policy.Pools[class]; pool != "" && pool == cmp.Or(policy.Pools[other], other) {
			text = cmp.Or(text, policy.DiskSizes[other])
		}
	}
	size, _ := ParseShare(text) // The settings have been checked.
	return size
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
