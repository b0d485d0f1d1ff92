package state

import (
	"maps"
	"reflect"

	"github.com/berth/berth/pkg/object"
)

// A Resync gathers the objects that are to replace the known ones. Most are
// unchanged, and those of the numerous kinds then take no memory twice.
type Resync struct{ known, next *Objects }

// BeginResync abandons any earlier Resync of these objects. They must not change until it ends.
func (s *Objects) BeginResync() *Resync {
	s.resyncs = max(s.resyncs+1, 1)
	return &Resync{s, NewObjects()}
}

// Set puts or deletes an object.
func (r *Resync) Set(o object.Object, present bool) {
	var own object.Object
	switch o := o.(type) {
	case *object.Node:
		own = r.known.Nodes[o.Key]
	case *object.Claim:
		own = r.known.Claims[o.Key]
	case *object.Volume:
		own = r.known.Volumes[o.Key]
	case *object.Pod:
		if placed, was := r.known.Placed[o.Key]; was {
			if placed.confirmed = 0; present && reflect.DeepEqual(placed, placedOf(o)) {
				placed.confirmed, present = r.known.resyncs, false
			}
			r.known.Placed[o.Key] = placed
		}
	}
	if reflect.DeepEqual(own, o) {
		o = own
	}
	r.next.Set(o, present)
}

// End returns the new objects. They have taken over the old ones' Placed.
func (r *Resync) End() *Objects {
	if placed := r.known.Placed; len(placed) > 0 {
		maps.DeleteFunc(placed, func(_ object.Key, pod PlacedPod) bool { return pod.confirmed != r.known.resyncs })
		maps.Copy(placed, r.next.Placed)
		r.next.Placed = placed
	}
	r.next.resyncs = r.known.resyncs
	return r.next
}
