package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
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
	// Refusals counts the claims that a node has turned down. Every class on a node has an entry.
	Refusals map[string]int64
	// Outages has the kinds that the sidecar cannot keep up to date.
	Outages map[object.Kind]bool
}

// Stats takes time in proportion to the number of nodes.
func (e *Engine) Stats() Stats {
	s, r := e.count()
	name := r.catalog.NameOf
	s.Held, s.Reserved = map[string]uint64{}, map[string]uint64{}
	for _, row := range r.Rows {
		class := name(row.Pool)
		// Every class has its series, also at 0.
		s.Held[class] = 0
		s.Reserved[class] += 0
		s.Refusals[class] += 0
		if row.Repeats() {
			continue
		}
		for _, share := range row.Shares {
			s.Reserved[class] = placement.Add(s.Reserved[class], share.Bytes)
		}
		s.Reservations += len(row.Shares)
	}
	for _, h := range r.Holds {
		s.Held[name(h.Pool)] = placement.Add(s.Held[name(h.Pool)], h.Bytes)
		s.Holds++
	}
	return s
}

// count is the part of Stats that needs the lock.
func (e *Engine) count() (Stats, report) {
	e.lock()
	defer e.unlock()
	s := Stats{
		Objects: map[object.Kind]int{
			object.KindNode:            len(e.known.Nodes),
			object.KindPod:             len(e.known.Pending) + len(e.known.Placed),
			object.KindClaim:           len(e.known.Claims),
			object.KindVolume:          len(e.known.Volumes),
			object.KindStorageClass:    len(e.known.Classes),
			object.KindDriver:          len(e.known.Drivers),
			object.KindCapacity:        len(e.known.Capacities),
			object.KindVolumeSnapshot:  len(e.known.VolumeSnapshots),
			object.KindSnapshotContent: len(e.known.SnapshotContents),
			object.KindLogicalVolume:   len(e.known.LogicalVolumes),
		},
		Bindings: e.bindings,
		Refusals: maps.Clone(e.refusals),
		Outages:  map[object.Kind]bool{},
	}
	for key := range e.known.Outages {
		s.Outages[object.Kind(key.Name)] = true
	}
	if e.config.Mode == Live && e.synced {
		s.Age = e.now.Sub(e.ledger.Heard())
	}
	return s, e.reportLocked()
}

// A Room is one class on one node.
type Room struct {
	Node, Class string
	Figure      placement.Figure
	// Promises counts against the figure: claims that it does not show yet, and holds.
	Promises []Promise
	// Total is the size of the disk as berth has learned it.
	Total uint64
	// Scale is the class's scoring and divisor.
	Scale placement.Scale
	// Headroom is the largest among the StorageClasses that share the disk.
	Headroom uint64
	// Maxima has the largest volume by StorageClass, where the driver gives one.
	Maxima map[string]uint64
}

// Left is what new claims can still have, of whichever StorageClass.
func (r Room) Left() uint64 {
	return placement.Sub(r.Figure.Bytes, placement.Add(r.Promised(), r.Headroom))
}

// Largest is the most of that which one volume can have.
func (r Room) Largest() uint64 {
	return slices.Min(slices.AppendSeq([]uint64{r.Left()}, maps.Values(r.Maxima)))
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

// A report is a copy of the ledger, which is read outside the lock.
type report struct {
	ledger.Report
	catalog state.Catalog
	policy  placement.Policy
}

func (e *Engine) report() report {
	e.lock()
	defer e.unlock()
	return e.reportLocked()
}

func (e *Engine) reportLocked() report { return report{e.ledger.Report(), e.catalog, e.config.Policy} }

// Rooms lists every class that a node publishes, by class and then by node.
func (e *Engine) Rooms() []Room {
	r := e.report()
	r.sortHolds()
	// A default device class that the user has named is listed under that name alone.
	r.Rows = slices.DeleteFunc(r.Rows, func(row ledger.Row) bool { return row.Repeats() && r.policy.DefaultDeviceClass != "" })
	rooms, scales := make([]Room, len(r.Rows)), map[state.Pool]placement.Scale{}
	for i, row := range r.Rows {
		if _, ok := scales[row.Pool]; !ok {
			scales[row.Pool] = r.scaleOf(row.Pool)
		}
		rooms[i] = r.roomOf(row)
		rooms[i].Scale = scales[row.Pool]
	}
	slices.SortFunc(rooms, func(a, b Room) int { return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Node, b.Node)) })
	return rooms
}

func compareKeys(a, b object.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// sortHolds spares roomOf most of its sorting.
func (r *report) sortHolds() {
	slices.SortFunc(r.Holds, func(a, b ledger.Hold) int { return compareKeys(a.Claim, b.Claim) })
}

func (r *report) roomOf(row ledger.Row) Room {
	room := Room{Node: row.Node, Class: row.Pool.Name, Figure: row.Figure, Total: row.Total, Headroom: r.headroomOf(row), Maxima: row.Maxima}
	for i := range r.Holds {
		if h := &r.Holds[i]; h.Nodes.Has(row.ID) && (h.Pool == row.Pool || h.Pool == row.SameAs) {
			room.Promises = append(room.Promises, Promise{h.Claim, h.Bytes, true})
		}
	}
	for _, share := range row.Shares {
		room.Promises = append(room.Promises, Promise{Claim: share.Claim, Bytes: share.Bytes})
	}
	slices.SortFunc(room.Promises, func(a, b Promise) int { return compareKeys(a.Claim, b.Claim) })
	return room
}

func (r *report) headroomOf(row ledger.Row) (bytes uint64) {
	for name := range r.policy.Headroom {
		if class, has := r.catalog.Classes[name]; has && (class.Pool == row.Pool || class.Pool == row.SameAs) {
			bytes = max(bytes, class.Headroom.Of(row.Total))
		}
	}
	return bytes
}

// scaleOf is the scale of a claim of the pool's first StorageClass.
func (r *report) scaleOf(p state.Pool) placement.Scale {
	for _, name := range slices.Sorted(maps.Keys(r.catalog.Classes)) {
		if class := r.catalog.Classes[name]; class.Pool == p {
			return r.policy.Scale(r.catalog.ScaleNames(name, class)...)
		}
	}
	return r.policy.Scale(r.catalog.ScaleNames("", state.Class{Pool: p, DeviceClass: p.Name})...)
}

// ClassNames lists every name for disk that some node has: device classes, StorageClasses and pools.
func (e *Engine) ClassNames() []string {
	r := e.report()
	published, names := map[state.Pool]bool{}, map[string]bool{}
	for _, row := range r.Rows {
		published[row.Pool], names[row.Pool.Name] = true, true
	}
	if published[r.catalog.DeviceClass(placement.DefaultClass).Pool] {
		names[placement.DefaultClass] = true
	}
	for name, class := range r.catalog.Classes {
		if published[class.Pool] {
			names[name], names[class.DeviceClass] = true, true
		}
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}
