package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Stats sums up an engine for metrics.
type Stats struct {
	// Age is the time since the last sync or heartbeat. It is 0 unless the snapshot is live.
	Age     time.Duration
	Objects map[object.Kind]int
	// Held and Reserved count each promise once, by class. Every class on a node has an entry.
	Held, Reserved      map[string]uint64
	Holds, Reservations int
	Bindings            Bindings
}

// Stats takes time in proportion to the number of nodes.
func (e *Engine) Stats() Stats {
	e.lock()
	defer e.unlock()
	s := Stats{
		Objects: map[object.Kind]int{
			object.KindNode:           len(e.known.Nodes),
			object.KindPod:            len(e.known.Pending) + len(e.known.Placed),
			object.KindClaim:          len(e.known.Claims),
			object.KindVolume:         len(e.known.Volumes),
			object.KindStorageClass:   len(e.known.Classes),
			object.KindDriver:         len(e.known.Drivers),
			object.KindCapacity:       len(e.known.Capacities),
			object.KindVolumeSnapshot: len(e.known.VolumeSnapshots),
			object.KindLogicalVolume:  len(e.known.LogicalVolumes),
		},
		Held:     map[string]uint64{},
		Reserved: map[string]uint64{},
		Holds:    len(e.ledger.holds),
		Bindings: e.bindings,
	}
	if e.config.Mode == Live && e.synced {
		s.Age = e.now.Sub(e.heard)
	}
	for n := range e.nodes.All() {
		for _, a := range e.accounts[n] {
			if a.Figure.State != placement.Missing {
				s.Reserved[a.column.pool.Name] = placement.Add(s.Reserved[a.column.pool.Name], a.reserved)
				s.Held[a.column.pool.Name] = 0
				s.Reservations += len(a.unreleased())
			}
		}
	}
	for _, h := range e.ledger.holds {
		s.Held[h.Name] = placement.Add(s.Held[h.Name], h.Bytes)
	}
	return s
}

// A Room is one class on one node.
type Room struct {
	Node, Class string
	Figure      placement.Figure
	// Promises counts against the figure: reservations, less what the figure already shows, and holds.
	Promises []Promise
	// Scale is the class's scoring and divisor.
	Scale placement.Scale
}

// Promised is the sum of the promises.
func (r Room) Promised() (bytes uint64) {
	for _, p := range r.Promises {
		bytes = placement.Add(bytes, p.Bytes)
	}
	return bytes
}

// A Promise is the bytes that one claim keeps from others.
type Promise struct {
	Claim object.Key
	Bytes uint64
	// Held is set while the claim's node is not yet known.
	Held bool
}

// Rooms lists every class that a node publishes, by class and then by node.
func (e *Engine) Rooms() []Room {
	e.lock()
	defer e.unlock()
	var rooms []Room
	scales := map[pool]placement.Scale{}
	for n := range e.nodes.All() {
		for _, a := range e.accounts[n] {
			if a.Figure.State == placement.Missing {
				continue
			}
			if _, ok := scales[a.column.pool]; !ok {
				scales[a.column.pool] = e.scaleOf(a.column.pool)
			}
			room := e.roomOf(n, a.column.pool, nil)
			room.Scale = scales[a.column.pool]
			rooms = append(rooms, room)
		}
	}
	slices.SortFunc(rooms, func(a, b Room) int { return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Node, b.Node)) })
	return rooms
}

// scaleOf is the scale of a claim of the pool's first StorageClass.
func (e *Engine) scaleOf(p pool) placement.Scale {
	for _, name := range slices.Sorted(maps.Keys(e.catalog.Classes)) {
		if class := e.catalog.Classes[name]; class.Pool == p {
			return e.config.Scale(e.catalog.ScaleNames(name, class)...)
		}
	}
	return e.config.Scale(e.catalog.ScaleNames("", state.Class{Pool: p, DeviceClass: p.Name})...)
}

// ClassNames lists every name for disk that some node has: device classes, StorageClasses and pools.
func (e *Engine) ClassNames() []string {
	e.lock()
	defer e.unlock()
	published := map[pool]bool{}
	for n := range e.nodes.All() {
		for _, a := range e.accounts[n] {
			published[a.column.pool] = published[a.column.pool] || a.Figure.State != placement.Missing
		}
	}
	names := map[string]bool{}
	for p, has := range published {
		names[p.Name] = names[p.Name] || has
	}
	if published[e.catalog.DeviceClass(placement.DefaultClass).Pool] {
		names[placement.DefaultClass] = true
	}
	for name, class := range e.catalog.Classes {
		if published[class.Pool] {
			names[name], names[class.DeviceClass] = true, true
		}
	}
	maps.DeleteFunc(names, func(name string, has bool) bool { return name == "" || !has })
	return slices.Sorted(maps.Keys(names))
}

func (e *Engine) roomOf(n *state.Node, p pool, own []*hold) Room {
	room := Room{Node: n.Name, Class: p.Name}
	a := e.columns[p].at(n.ID)
	if a == nil {
		return room
	}
	room.Figure, room.Promises = a.Figure, a.unreleased()
	if a.held > 0 {
		for _, h := range e.ledger.holds {
			if h.pool == p && h.nodes.Has(n.ID) && !slices.Contains(own, h) {
				room.Promises = append(room.Promises, Promise{h.Claim, h.Bytes, true})
			}
		}
	}
	slices.SortFunc(room.Promises, func(a, b Promise) int { return cmp.Compare(a.Claim.String(), b.Claim.String()) })
	return room
}

// unreleased shares out the bank, to bound claims first and then oldest first, and returns what is left.
func (a *account) unreleased() []Promise {
	var promises []Promise
	bank := a.banked
	for _, bound := range []bool{true, false} {
		for _, r := range a.reservations {
			if r.Bound != bound {
				continue
			}
			if r.Bytes > bank {
				promises = append(promises, Promise{Claim: r.Claim, Bytes: r.Bytes - bank})
			}
			bank = placement.Sub(bank, r.Bytes)
		}
	}
	return promises
}
