// Package state is what the engine knows of the cluster: its objects, which disk each
// class draws on, an id for each node, and the free space that each node publishes.
// It promises nothing and reads no clock. The engine's lock guards all of it.
package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/pkg/object"
)

// Objects is the cluster as the feed last showed it, and nothing derived from that.
type Objects struct {
	Nodes            table[*object.Node]
	Pending          table[*object.Pod]
	Claims           table[*object.Claim]
	Volumes          table[*object.Volume]
	Classes          table[*object.StorageClass]
	Drivers          table[*object.Driver]
	Capacities       table[*object.Capacity]
	VolumeSnapshots  table[*object.VolumeSnapshot]
	LogicalVolumes   table[*object.LogicalVolume]
	Outages          table[*object.Outage]
	SnapshotContents table[*object.SnapshotContent]
	// Offered has those of the Volumes that a claim can still take.
	Offered table[*object.Volume]
	// PendingRunners has those of Pending that ask for room for a job.
	PendingRunners table[*object.Pod]
	// Nominated has those of Pending for which kube-scheduler has made room on a node.
	Nominated table[*object.Pod]
	// Placed is most of a cluster's objects, so it keeps little of each.
	Placed map[object.Key]PlacedPod
	// resyncs numbers them.
	resyncs uint16
}

type table[T object.Object] map[object.Key]T

func (t *table[T]) set(o T, present bool) {
	switch {
	case !present:
		delete(*t, o.ID())
	case *t == nil:
		*t = table[T]{o.ID(): o}
	default:
		(*t)[o.ID()] = o
	}
}

func (t table[T]) list() []object.Object {
	objects := make([]object.Object, 0, len(t))
	for _, o := range t {
		objects = append(objects, o)
	}
	return objects
}

// Named is the key of an object that has no namespace.
func Named(name string) object.Key { return object.Key{Name: name} }

// NewObjects is an empty cluster.
func NewObjects() *Objects { return &Objects{Placed: map[object.Key]PlacedPod{}} }

// Set puts or deletes an object. Either is safe to repeat.
func (s *Objects) Set(o object.Object, present bool) {
	switch o := o.(type) {
	case *object.Node:
		s.Nodes.set(o, present)
	case *object.Pod:
		s.Pending.set(o, present && o.NodeName == "")
		s.PendingRunners.set(o, present && o.NodeName == "" && o.JobRequests != "")
		s.Nominated.set(o, present && o.NodeName == "" && o.NominatedNode != "")
		if present && o.NodeName != "" {
			s.Placed[o.Key] = placedOf(o)
		} else {
			delete(s.Placed, o.Key)
		}
	case *object.Claim:
		s.Claims.set(o, present)
	case *object.Volume:
		s.Volumes.set(o, present)
		s.Offered.set(o, present && o.Offer != nil)
	case *object.StorageClass:
		s.Classes.set(o, present)
	case *object.Driver:
		s.Drivers.set(o, present)
	case *object.Capacity:
		s.Capacities.set(o, present)
	case *object.VolumeSnapshot:
		s.VolumeSnapshots.set(o, present)
	case *object.LogicalVolume:
		s.LogicalVolumes.set(o, present)
	case *object.SnapshotContent:
		s.SnapshotContents.set(o, present)
	case *object.Outage:
		s.Outages.set(o, present)
	}
}

// All yields every object that there is now, each after those that it refers to. Later changes do not affect it.
func (s *Objects) All() iter.Seq[object.Object] {
	placed := maps.Clone(s.Placed)
	others := slices.Concat(
		s.Outages.list(), s.Drivers.list(), s.Classes.list(), s.Nodes.list(), s.Capacities.list(), s.Claims.list(),
		s.Volumes.list(), s.SnapshotContents.list(), s.VolumeSnapshots.list(), s.LogicalVolumes.list(), s.Pending.list(),
	)
	return func(yield func(object.Object) bool) {
		for _, o := range others {
			if !yield(o) {
				return
			}
		}
		for key, pod := range placed {
			if !yield(pod.Object(key)) {
				return
			}
		}
	}
}

// Failing reports whether the objects of a kind may be out of date.
func (s *Objects) Failing(kind object.Kind) bool { return s.Outages[Named(string(kind))] != nil }

// TracksCapacity reports whether kube-scheduler demands a CSIStorageCapacity for the class.
func (s *Objects) TracksCapacity(class *object.StorageClass) bool {
	driver := s.Drivers[Named(class.Provisioner)]
	return driver != nil && driver.PublishesCapacity
}
