package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
)

// The types of this file are the recording format. They are kept apart from the live
// ones, so that those can change freely and these only with a new version.

const savedVersion = 2

// Saved is a copy of all that the ledger knows beyond the figures.
type Saved struct {
	// Version is absent in version 1.
	Version  int            `json:"version"`
	Heard    time.Time      `json:"heard"`
	Accounts []savedAccount `json:"accounts,omitempty"`
	Holds    []savedHold    `json:"holds,omitempty"`
	Failures []savedFailure `json:"failures,omitempty"`
	Waiters  []savedWaiter  `json:"waiters,omitempty"`

	WriteDelay     time.Duration `json:"writeDelay,omitempty"`
	WriteDelaySeen time.Time     `json:"writeDelaySeen,omitzero"`
}

type savedPool struct {
	Name    string `json:"class"`
	Generic bool   `json:"generic,omitempty"`
}

// A place names an account.
type place struct {
	node string
	pool savedPool
}

type savedAccount struct {
	Node string `json:"node"`
	savedPool
	Total   uint64        `json:"total"`
	Raises  []savedRaise  `json:"raises,omitempty"`
	History []savedStep   `json:"history,omitempty"`
	Charges []savedCharge `json:"charges,omitempty"`
}

type savedRaise struct {
	At    time.Time `json:"at"`
	Total uint64    `json:"total"`
}

type savedStep struct {
	At      time.Time `json:"at"`
	Claimed int64     `json:"claimed,omitempty"`
	Made    int64     `json:"made,omitempty"`
	Figure  uint64    `json:"figure,omitempty"`
}

type savedCharge struct {
	object.Key
	UID    string `json:"uid,omitempty"`
	Volume string `json:"volume,omitempty"`
	// Sizes is wanted, made and vouched.
	Sizes   [3]uint64 `json:"sizes"`
	Claimed uint64    `json:"claimed"`
	Made    uint64    `json:"made"`
	MadeAt  time.Time `json:"madeAt,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Lingers bool      `json:"lingers,omitempty"`
}

type savedPromise struct {
	Claim object.Key `json:"claim"`
	savedPool
	Bytes uint64    `json:"bytes"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

type savedHold struct {
	savedPromise
	Pods    []object.Key `json:"pods"`
	Nodes   []string     `json:"nodes"`
	Landing bool         `json:"landing,omitempty"`
	Ahead   bool         `json:"ahead,omitempty"`
}

type savedFailure struct {
	Pod   object.Key `json:"pod"`
	Count int        `json:"count"`
}

type savedWaiter struct {
	Pod      object.Key `json:"pod"`
	Priority int32      `json:"priority"`
	Nodes    []string   `json:"nodes"`
}

// Save shares nothing that changes with the ledger.
func (l *Ledger) Save() Saved {
	s := Saved{Version: savedVersion, Heard: l.heard, WriteDelay: l.writes.longest, WriteDelaySeen: l.writes.seen}
	charges := map[*Account][]savedCharge{}
	for _, c := range l.charges {
		charges[c.account] = append(charges[c.account], savedCharge{
			c.id.Key, c.id.UID, c.volume, [3]uint64{c.sizes.Wanted, c.sizes.Made, c.sizes.Vouched}, c.claimed, c.made, c.madeAt, c.until, c.lingers,
		})
	}
	for n, accounts := range l.accounts {
		for _, a := range accounts {
			saved := savedAccount{Node: n.Name, savedPool: savedPool(a.column.pool), Total: a.proven, Charges: charges[a]}
			for _, r := range a.raises {
				saved.Raises = append(saved.Raises, savedRaise{r.at, r.total})
			}
			for _, step := range a.history {
				saved.History = append(saved.History, savedStep{step.at, step.claimed, step.made, step.figure})
			}
			s.Accounts = append(s.Accounts, saved)
		}
	}
	for _, h := range l.holds {
		s.Holds = append(s.Holds, savedHold{savedPromise{h.Claim, savedPool(h.Pool), h.Bytes, h.Since, h.Until}, h.Pods, l.namesOf(h.Nodes), h.Landing, h.Ahead})
	}
	for pod, count := range l.failures {
		s.Failures = append(s.Failures, savedFailure{pod, count})
	}
	for _, w := range l.waiters {
		s.Waiters = append(s.Waiters, savedWaiter{w.Pod, w.Priority, l.namesOf(w.Nodes)})
	}
	return s
}

func (l *Ledger) namesOf(nodes state.NodeSet) (names []string) {
	for id := range nodes.All() {
		names = append(names, l.nodes.At(id).Name)
	}
	return names
}

// Restore takes the JSON of a Saved of any released version, once the objects that it
// was saved with have been applied. After an error the ledger is as it was.
func (l *Ledger) Restore(data []byte) error {
	var s struct {
		Saved
		version1
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	if s.Version > savedVersion {
		return fmt.Errorf("its version is %d, and this berth reads up to %d", s.Version, savedVersion)
	}
	if s.Version < savedVersion {
		s.migrate(&s.Saved, l)
	}
	if err := s.validate(); err != nil {
		return err
	}
	l.clear()
	l.heard, l.writes = s.Heard, writeDelay{s.WriteDelay, s.WriteDelaySeen}
	for _, saved := range s.Accounts {
		l.restoreAccount(saved)
	}
	for _, h := range s.Holds {
		restored := &Hold{Claim: h.Claim, Pool: state.Pool(h.savedPool), Bytes: h.Bytes, Since: h.Since, Until: h.Until, Pods: h.Pods, Landing: h.Landing, Ahead: h.Ahead}
		for _, name := range h.Nodes {
			restored.Nodes.Add(l.open(name, restored.Pool).node.ID)
		}
		l.putHold(restored)
	}
	for _, f := range s.Failures {
		l.failures[f.Pod] = f.Count
	}
	for _, saved := range s.Waiters {
		w := Waiter{Pod: saved.Pod, Priority: saved.Priority}
		for _, name := range saved.Nodes {
			if n := l.nodes.Named(name); n != nil && n.Object != nil {
				w.Nodes.Add(n.ID)
			}
		}
		l.Wait(w)
	}
	l.Reckon()
	return nil
}

// clear keeps only the figures.
func (l *Ledger) clear() {
	clear(l.charges)
	clear(l.holds)
	clear(l.failures)
	l.waiters = nil
	for _, accounts := range l.accounts {
		for _, a := range accounts {
			a.Held, a.Landing, a.books = 0, 0, &books{node: a.node, column: a.column, published: a.published}
			l.touch(a)
		}
	}
}

func (l *Ledger) restoreAccount(saved savedAccount) {
	a := l.open(saved.Node, state.Pool(saved.savedPool))
	a.proven = saved.Total
	for _, r := range saved.Raises {
		a.raises = append(a.raises, raise{r.At, r.Total})
	}
	for _, s := range saved.History {
		a.history.add(step{s.At, s.Claimed, s.Made, s.Figure})
	}
	for _, s := range saved.Charges {
		c := &charge{
			id: ID{s.Key, s.UID}, account: a, volume: s.Volume, sizes: Sizes{s.Sizes[0], s.Sizes[1], s.Sizes[2]},
			claimed: s.Claimed, made: s.Made, madeAt: s.MadeAt, until: s.Until, lingers: s.Lingers,
		}
		l.charges[c.id] = c
		a.charges, a.claimed, a.made = a.charges+1, a.claimed+c.claimed, a.made+c.made
		l.keepOpen(c)
	}
}

// validate checks what the ledger relies on: one hold and one charge a claim, and sums that do not wrap.
func (s *Saved) validate() error {
	claims, held, charged := map[object.Key]bool{}, map[place]uint64{}, map[ID]bool{}
	for _, h := range s.Holds {
		if claims[h.Claim] || h.Bytes == 0 {
			return fmt.Errorf("the hold of claim %q is empty or repeated", h.Claim)
		}
		claims[h.Claim] = true
		for _, node := range h.Nodes {
			account := place{node, h.savedPool}
			if held[account] += h.Bytes; held[account] < h.Bytes {
				return errors.New("more is held than a node can have")
			}
		}
	}
	for _, a := range s.Accounts {
		for _, c := range a.Charges {
			if charged[ID{c.Key, c.UID}] || c.Made > c.Claimed || max(c.Claimed, slices.Max(c.Sizes[:])) > maxCharge {
				return fmt.Errorf("the charge of claim %q is repeated, or its sizes are impossible", c.Key)
			}
			charged[ID{c.Key, c.UID}] = true
		}
	}
	return nil
}
