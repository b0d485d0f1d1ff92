package engine

import (
	"iter"
	"maps"
	"reflect"

	"github.com/berth/berth/pkg/object"
)

// A snapshot is the cluster as the feed last showed it, and nothing derived from that.
type snapshot struct {
	nodes          table[*object.Node]
	pending        table[*object.Pod]
	claims         table[*object.Claim]
	volumes        table[*object.Volume]
	classes        table[*object.StorageClass]
	drivers        table[*object.Driver]
	capacities     table[*object.Capacity]
	snapshots      table[*object.VolumeSnapshot]
	logicalVolumes table[*object.LogicalVolume]
	// placed is most of a cluster's objects, so it keeps only what a runner's jobs need.
	placed map[object.Key]placedPod
}

type placedPod struct {
	node     string
	sameNode *string
}

type table[T object.Object] map[object.Key]T

func (t table[T]) set(o T, present bool) {
	if present {
		t[o.ID()] = o
	} else {
		delete(t, o.ID())
	}
}

func (t table[T]) each(yield func(object.Object) bool) bool {
	for _, o := range t {
		if !yield(o) {
			return false
		}
	}
	return true
}

func named(name string) object.Key { return object.Key{Name: name} }

func newSnapshot() *snapshot {
	return &snapshot{
		nodes:          table[*object.Node]{},
		pending:        table[*object.Pod]{},
		claims:         table[*object.Claim]{},
		volumes:        table[*object.Volume]{},
		classes:        table[*object.StorageClass]{},
		drivers:        table[*object.Driver]{},
		capacities:     table[*object.Capacity]{},
		snapshots:      table[*object.VolumeSnapshot]{},
		logicalVolumes: table[*object.LogicalVolume]{},
		placed:         map[object.Key]placedPod{},
	}
}

func (s *snapshot) clone() *snapshot {
	return &snapshot{
		nodes:          maps.Clone(s.nodes),
		pending:        maps.Clone(s.pending),
		claims:         maps.Clone(s.claims),
		volumes:        maps.Clone(s.volumes),
		classes:        maps.Clone(s.classes),
		drivers:        maps.Clone(s.drivers),
		capacities:     maps.Clone(s.capacities),
		snapshots:      maps.Clone(s.snapshots),
		logicalVolumes: maps.Clone(s.logicalVolumes),
		placed:         maps.Clone(s.placed),
	}
}

// set puts or deletes an object. Either is safe to repeat.
func (s *snapshot) set(o object.Object, present bool) {
	switch o := o.(type) {
	case *object.Node:
		s.nodes.set(o, present)
	case *object.Pod:
		s.pending.set(o, present && o.NodeName == "")
		if present && o.NodeName != "" {
			s.placed[o.Key] = placedPod{o.NodeName, o.Switch}
		} else {
			delete(s.placed, o.Key)
		}
	case *object.Claim:
		s.claims.set(o, present)
	case *object.Volume:
		s.volumes.set(o, present && o.Node != "")
	case *object.StorageClass:
		s.classes.set(o, present)
	case *object.Driver:
		s.drivers.set(o, present)
	case *object.Capacity:
		s.capacities.set(o, present)
	case *object.VolumeSnapshot:
		s.snapshots.set(o, present)
	case *object.LogicalVolume:
		s.logicalVolumes.set(o, present)
	}
}

// reuse returns the snapshot's own copy of an unchanged object, so that a second
// snapshot takes little memory beside the first. It bothers only with the numerous kinds.
func (s *snapshot) reuse(o object.Object) object.Object {
	var own object.Object
	switch o.(type) {
	case *object.Node:
		own = s.nodes[o.ID()]
	case *object.Claim:
		own = s.claims[o.ID()]
	case *object.Volume:
		own = s.volumes[o.ID()]
	}
	if reflect.DeepEqual(own, o) {
		return own
	}
	return o
}

func (s *snapshot) all() iter.Seq[object.Object] {
	return func(yield func(object.Object) bool) {
		for _, each := range []func(func(object.Object) bool) bool{
			s.drivers.each, s.classes.each, s.nodes.each, s.capacities.each, s.claims.each,
			s.volumes.each, s.snapshots.each, s.logicalVolumes.each, s.pending.each,
		} {
			if !each(yield) {
				return
			}
		}
		for key, pod := range s.placed {
			if !yield(&object.Pod{Key: key, NodeName: pod.node, Switch: pod.sameNode}) {
				return
			}
		}
	}
}

// nodeOf is the node that holds a source's data. It is empty if that cannot be
// told, and found is false if the source itself is unknown.
func (s *snapshot) nodeOf(source object.Source) (node string, found bool) {
	if source.Kind == object.KindVolumeSnapshot {
		taken := s.snapshots[source.Key]
		if taken == nil {
			return "", false
		}
		if volume := s.logicalVolumes[named(object.SnapshotPrefix+taken.UID)]; volume != nil {
			return volume.Node, true
		}
		node, _ = s.nodeOf(object.Source{Kind: object.KindClaim, Key: object.Key{Namespace: source.Namespace, Name: taken.Claim}})
		return node, true
	}
	claim := s.claims[source.Key]
	if claim == nil {
		return "", false
	}
	if volume := s.volumes[named(claim.Volume)]; volume != nil {
		return volume.Node, true
	}
	return claim.SelectedNode, claim.SelectedNode != "" || claim.Volume != ""
}
