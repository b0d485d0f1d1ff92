package placement

import "time"

// DefaultClass is TopoLVM's name for the device class of a claim that names none.
const DefaultClass = "00default"

// A Domain is the DNS name under which TopoLVM is installed. It is also its provisioner's name.
type Domain string

// TopoLVM's two domains.
const (
	CurrentDomain Domain = "topolvm.io"
	LegacyDomain  Domain = "topolvm.cybozu.com"
)

// CapacityPrefix stands before the device class in the annotations of nodes and pods.
func (d Domain) CapacityPrefix() string { return "capacity." + string(d) + "/" }

// Resource is what TopoLVM's webhook adds to a pod so that the extender is asked about it.
func (d Domain) Resource() string { return string(d) + "/capacity" }

// Policy is every setting that bears on a decision. Its maps are never changed in place.
type Policy struct {
	DefaultDivisor float64
	// Divisors and Scorings are keyed by StorageClass, device class or pool.
	Divisors map[string]float64
	Scoring  Scoring
	Scorings map[string]Scoring
	// DefaultDeviceClass is the class that DefaultClass stands for, where a node's annotations leave that open.
	DefaultDeviceClass string
	// Pools maps a StorageClass to the name of the disk that it shares with others.
	Pools map[string]string
	// CapacityLag is the longest time by which a figure trails the disk.
	CapacityLag time.Duration
	// PolledCapacityLag, unless it is 0, takes its place for a figure from a CSIStorageCapacity.
	PolledCapacityLag time.Duration
	// SizeMinimums, SizeSteps and SizeFactors override, by StorageClass, what berth knows of the disk that a claim takes.
	SizeMinimums, SizeSteps map[string]uint64
	SizeFactors             map[string]float64
	// DiskSizes, Headroom and Drivers are by StorageClass, and have the values of those settings in their plain spelling.
	DiskSizes, Headroom, Drivers map[string]string
	// KeepPinned is how long room is kept for the next pod that uses a local volume, or 0.
	KeepPinned time.Duration
	// KeepMax, unless it is empty, caps the room that is kept for one pod. KeepNamespaces, unless it is empty, lists those in which any is.
	KeepMax        string
	KeepNamespaces []string
	// Legacy selects LegacyDomain.
	Legacy bool
	// SameNode is the preference of runners that state none.
	SameNode bool
}

// Domain is the TopoLVM domain in force.
func (p Policy) Domain() Domain {
	if p.Legacy {
		return LegacyDomain
	}
	return CurrentDomain
}

// Scale is the scoring and divisor of a class that goes by several names, most specific first.
func (p Policy) Scale(names ...string) Scale {
	return Scale{
		Scoring: firstOf(p.Scorings, names, p.Scoring),
		Divisor: firstOf(p.Divisors, names, p.DefaultDivisor),
	}
}

func firstOf[V Scoring | float64](values map[string]V, names []string, fallback V) V {
	for _, name := range names {
		if value, ok := values[name]; ok {
			return value
		}
	}
	return fallback
}
