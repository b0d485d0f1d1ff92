package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
)

// An Entry is one step that the engine took. One of Change, Config, Checkpoint and
// the pair of Request and Decision is set. An engine that is given a Checkpoint and
// every later Entry, each at its time, takes the same decisions.
type Entry struct {
	Time       time.Time
	Change     *Change
	Config     *Config
	Checkpoint *Checkpoint
	// Request's nodes are borrowed: copy what must outlive the call.
	Request  *Request
	Decision *Decision
}

// Journal has write called for every step from now on, starting with a Checkpoint.
// write runs under the engine's lock, and must not block. A sync is journalled as
// the Checkpoint that it results in. Call Journal again for a new Checkpoint.
func (e *Engine) Journal(write func(Entry)) {
	e.lock()
	defer e.unlock()
	e.journal = write
	e.checkpoint()
}

func (e *Engine) record(entry Entry) {
	if e.journal != nil {
		entry.Time = e.now
		e.journal(entry)
	}
}

// A Checkpoint is a copy of all that an engine knows.
type Checkpoint struct {
	Config Config
	// Objects is nil before the first sync.
	Objects iter.Seq[object.Object]
	ledger  savedLedger
}

type savedLedger struct {
	Heard        time.Time          `json:"heard"`
	Holds        []savedHold        `json:"holds,omitempty"`
	Reservations []savedReservation `json:"reservations,omitempty"`
	Banks        []savedBank        `json:"banks,omitempty"`
	Unsettled    []object.Key       `json:"unsettled,omitempty"`
}

type savedHold struct {
	hold
	Nodes []string `json:"nodes"`
}

type savedReservation struct {
	reservation
	// Orphan marks a reservation that is no longer its claim's current one.
	Orphan bool `json:"orphan,omitempty"`
}

type savedBank struct {
	Node string `json:"node"`
	pool
	Bytes uint64 `json:"bytes"`
}

// Ledger is the JSON that Restore reads.
func (c *Checkpoint) Ledger() ([]byte, error) { return json.Marshal(c.ledger) }

func (e *Engine) checkpoint() {
	if e.journal == nil {
		return
	}
	c := &Checkpoint{Config: e.config, ledger: savedLedger{Heard: e.heard, Unsettled: slices.Collect(maps.Keys(e.ledger.unsettled))}}
	if e.synced {
		c.Objects = e.known.Clone().All()
	}
	for _, h := range e.ledger.holds {
		saved := savedHold{hold: hold{promise: h.promise, Pods: slices.Clone(h.Pods)}}
		for id := range h.nodes.All() {
			saved.Nodes = append(saved.Nodes, e.nodes.At(id).Name)
		}
		c.ledger.Holds = append(c.ledger.Holds, saved)
	}
	for n := range e.nodes.All() {
		for _, a := range e.accounts[n] {
			for _, r := range a.reservations {
				c.ledger.Reservations = append(c.ledger.Reservations, savedReservation{*r, e.ledger.current[r.Claim] != r})
			}
			if a.banked > 0 {
				c.ledger.Banks = append(c.ledger.Banks, savedBank{n.Name, a.column.pool, a.banked})
			}
		}
	}
	e.record(Entry{Checkpoint: c})
}

// Restore replaces the ledger with that of a Checkpoint, whose objects have been applied.
func (e *Engine) Restore(ledger []byte) error {
	var saved savedLedger
	if err := json.Unmarshal(ledger, &saved); err != nil {
		return fmt.Errorf("ledger: %w", err)
	}
	if err := saved.validate(); err != nil {
		return fmt.Errorf("ledger: %w", err)
	}
	e.lock()
	defer e.unlock()
	for _, h := range e.ledger.holds {
		e.forgetHold(h)
	}
	for r := range e.ledger.reservations {
		e.release(r, false)
	}
	e.ledger, e.heard = newLedger(), saved.Heard
	for _, pod := range saved.Unsettled {
		e.ledger.unsettled[pod] = struct{}{}
	}
	for _, h := range saved.Holds {
		var nodes state.NodeSet
		for _, name := range h.Nodes {
			e.openAccount(name, h.pool)
			nodes.Add(e.nodes.IDOf(name))
		}
		e.cover(&h.hold, nodes, state.Unknown)
		e.ledger.holds[h.Claim] = &h.hold
		e.ledger.schedule(h.Until)
	}
	for _, r := range saved.Reservations {
		e.book(&r.reservation)
		if !r.Orphan {
			e.ledger.current[r.Claim] = &r.reservation
		}
	}
	for _, bank := range saved.Banks {
		if a := e.account(bank.Node, bank.pool); a != nil {
			a.banked = bank.Bytes
			a.balance()
		}
	}
	return nil
}

// validate checks what the engine relies on: one hold a claim, and sums that do not wrap.
func (s savedLedger) validate() error {
	claims, held := map[object.Key]bool{}, map[savedBank]uint64{}
	for _, h := range s.Holds {
		if claims[h.Claim] || h.Bytes == 0 {
			return fmt.Errorf("the hold of claim %q is empty or repeated", h.Claim)
		}
		claims[h.Claim] = true
		for _, node := range h.Nodes {
			account := savedBank{Node: node, pool: h.pool}
			if held[account] += h.Bytes; held[account] < h.Bytes {
				return errors.New("more is held than a node can have")
			}
		}
	}
	return nil
}
