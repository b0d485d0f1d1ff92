package ledger

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// The types of this file, and the live ones that they contain, are the recording format.
// Their JSON changes only with a new version.

const savedVersion = 2

// Saved is a copy of all that the ledger knows beyond the figures.
type Saved struct {
	// Version is absent in version 1.
	Version  int            `json:"version"`
	Heard    time.Time      `json:"heard"`
	Accounts []savedAccount `json:"accounts,omitempty"`
	Holds    []savedHold    `json:"holds,omitempty"`
	Failures []savedFailure `json:"failures,omitempty"`
	Refusals []savedRefusal `json:"refusals,omitempty"`
	// Kept is for people. It follows from the objects, so Restore does not read it.
	Kept    []savedKeep   `json:"kept,omitempty"`
	Waiters []savedWaiter `json:"waiters,omitempty"`

	SteadyBeats int                  `json:"steadyBeats,omitempty"`
	Outages     [][2]time.Time       `json:"outages,omitempty"`
	CancelledAt map[string]time.Time `json:"cancelledAt,omitempty"`

	WriteDelay     time.Duration `json:"writeDelay,omitempty"`
	WriteDelaySeen time.Time     `json:"writeDelaySeen,omitzero"`
}

type savedPool struct {
	Name    string `json:"class"`
	Generic bool   `json:"generic,omitempty"`
}

// A place names an account.
type place struct {
	Node string `json:"node"`
	savedPool
}

type savedAccount struct {
	place
	// StandsFor and Certain are an alias, which has none of the rest.
	StandsFor savedPool `json:"aliasOf,omitzero"`
	Certain   bool      `json:"certain,omitempty"`

	Total   uint64        `json:"total"`
	Ceiling uint64        `json:"ceiling,omitempty"`
	Unfreed uint64        `json:"unfreed,omitempty"`
	Events  balanceEvents `json:"events,omitzero"`
	Raises  []raise       `json:"raises,omitempty"`
	History history       `json:"history,omitempty"`
	Charges []savedCharge `json:"charges,omitempty"`
}

type savedCharge struct {
	object.Key
	UID    string `json:"uid,omitempty"`
	Volume string `json:"volume,omitempty"`
	// Sizes is wanted, made and provisioned.
	Sizes     [3]uint64 `json:"sizes"`
	Claimed   uint64    `json:"claimed"`
	Made      uint64    `json:"made"`
	MadeAt    time.Time `json:"madeAt,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	Orphaned  bool      `json:"lingers,omitempty"`
	ByDefault bool      `json:"byDefault,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	Unproven  bool      `json:"unproven,omitempty"`
}

// A savedHold has a form of its own for each field that a Hold leaves out of its JSON.
type savedHold struct {
	Hold
	savedPool
	Nodes   []string      `json:"nodes"`
	Compute *savedCompute `json:"compute,omitempty"`
}

type savedResources struct {
	MilliCPU int64                         `json:"milliCPU,omitempty"`
	Memory   int64                         `json:"memory,omitempty"`
	Others   map[corev1.ResourceName]int64 `json:"others,omitempty"`
}

func saveResources(l amounts.List) savedResources {
	s := savedResources{MilliCPU: l.Resources().MilliCPU, Memory: l.Resources().Memory}
	for _, amount := range l.Others() {
		if s.Others == nil {
			s.Others = map[corev1.ResourceName]int64{}
		}
		s.Others[amount.Name] = amount.Value
	}
	return s
}

func (s savedResources) list() amounts.List {
	l := amounts.Of(object.Resources{MilliCPU: s.MilliCPU, Memory: s.Memory})
	for _, name := range slices.Sorted(maps.Keys(s.Others)) {
		l.Add(amounts.List{{Name: name, Value: s.Others[name]}}, 1)
	}
	return l
}

type savedCompute struct {
	Own      savedResources `json:"own"`
	Job      savedResources `json:"job,omitzero"`
	Priority int32          `json:"priority,omitempty"`
	Claims   []object.Key   `json:"claims,omitempty"`
	Runner   object.Key     `json:"runner,omitzero"`
	Kept     savedResources `json:"kept,omitzero"`
	Pinned   bool           `json:"pinned,omitempty"`
}

type savedKeep struct {
	Runner object.Key `json:"runner"`
	Node   string     `json:"node"`
	savedResources
}

type savedFailure struct {
	Pod   object.Key `json:"pod"`
	Count int        `json:"count"`
}

type savedRefusal struct {
	Claim object.Key `json:"claim"`
	UID   string     `json:"uid,omitempty"`
	Node  string     `json:"node"`
	Until time.Time  `json:"until"`
}

type savedWaiter struct {
	Pod      object.Key `json:"pod"`
	Priority int32      `json:"priority"`
	Nodes    []string   `json:"nodes"`
}

// Save shares nothing that changes with the ledger.
func (l *Ledger) Save() Saved {
	s := Saved{Version: savedVersion, Heard: l.heard, WriteDelay: l.writes.longest, WriteDelaySeen: l.writes.seen}
	s.SteadyBeats, s.CancelledAt = l.steady, maps.Clone(l.cancelledAt)
	for _, o := range l.outages {
		s.Outages = append(s.Outages, [2]time.Time{o.from, o.to})
	}
	charges := map[*Account][]savedCharge{}
	for _, c := range l.charges {
		charges[c.account] = append(charges[c.account], savedCharge{
			c.id.Key, c.id.UID, c.volume, [3]uint64{c.sizes.Wanted, c.sizes.Made, c.sizes.Provisioned},
			c.claimed, c.made, c.madeAt, c.until, c.orphaned, c.byDefault, c.since, c.deletedAt, c.unproven,
		})
	}
	for n, accounts := range l.accounts {
		for _, a := range accounts {
			saved := savedAccount{place: place{n.Name, savedPool(a.column.pool)}, Total: a.proven, Charges: charges[a]}
			saved.Ceiling, saved.Unfreed, saved.Events = a.ceiling, a.unfreed, a.events
			alias := a.column.Alias(n.ID)
			saved.StandsFor, saved.Certain = savedPool(alias.Pool), alias.Certain
			saved.Raises = slices.Clone(a.raises)
			saved.History = slices.Clone(a.history)
			s.Accounts = append(s.Accounts, saved)
		}
	}
	for _, h := range l.holds {
		s.Holds = append(s.Holds, saveHold(h, l.namesOf(h.Nodes)))
	}
	for n := range l.nodes.All() {
		for _, keep := range n.Keeps {
			s.Kept = append(s.Kept, savedKeep{keep.Runner, n.Name, saveResources(keep.Left)})
		}
	}
	for pod, count := range l.failures {
		s.Failures = append(s.Failures, savedFailure{pod, count})
	}
	s.Refusals = l.saveRefusals()
	for _, w := range l.waiters {
		s.Waiters = append(s.Waiters, savedWaiter{w.Pod, w.Priority, l.namesOf(w.Nodes)})
	}
	return s
}

func (l *Ledger) saveRefusals() (saved []savedRefusal) {
	for id, refusals := range l.refusals {
		for _, r := range refusals {
			saved = append(saved, savedRefusal{id.Key, id.UID, r.node, r.until})
		}
	}
	return saved
}

func saveHold(h *Hold, nodes []string) savedHold {
	saved := savedHold{Hold: *h, savedPool: savedPool(h.Pool), Nodes: nodes}
	if c := h.Compute; c != nil {
		saved.Compute = &savedCompute{saveResources(c.Own), saveResources(c.Job), c.Priority, c.Claims, c.Runner, saveResources(c.Kept), c.Pinned}
	}
	return saved
}

func (l *Ledger) namesOf(nodes state.NodeSet) (names []string) {
	for id := range nodes.All() {
		names = append(names, l.nodes.At(id).Name)
	}
	return names
}
