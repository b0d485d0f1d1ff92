package ledger

import (
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
)

// A Handover is what only the ledger's owner knows, in the form in which its successor takes it.
type Handover struct {
	// Now is the owner's clock, from which the times of the holds count.
	Now time.Time `json:"now"`
	// Nodes has the names by id.
	Nodes []string     `json:"nodes"`
	Holds []handedHold `json:"holds"`
	// Totals has only the Total and the Ceiling of each account.
	Totals []savedAccount `json:"totals"`
}

type handedHold struct {
	savedHold
	// On takes the place of the names, which for 200 holds on 5,000 nodes would take seconds to pass.
	On state.NodeSet `json:"on"`
}

// HandOver shares nothing that changes with the ledger.
func (l *Ledger) HandOver() Handover {
	h := Handover{Now: l.now, Nodes: l.namesByID()}
	for n := range l.nodes.All() {
		for _, a := range l.accounts[n] {
			at := place{n.Name, savedPool(a.column.pool)}
			h.Totals = append(h.Totals, savedAccount{place: at, Total: a.proven, Ceiling: a.ceiling})
		}
	}
	for _, hold := range l.holds {
		h.Holds = append(h.Holds, handedHold{saveHold(hold, nil), hold.Nodes})
	}
	// The successor's feed may not have shown these claims' nodes yet. It holds them until it does.
	for a := range l.recent {
		for _, c := range a.open {
			if c.volume != "" || c.orphaned || c.claimed == 0 || l.holds[c.id.Key] != nil {
				continue
			}
			landing := Hold{Claim: c.id.Key, Pool: a.column.pool, Bytes: c.claimed, Since: l.now, Until: l.now.Add(watchSkew), Landing: true}
			landing.Nodes.Add(a.node.ID)
			h.Holds = append(h.Holds, handedHold{saveHold(&landing, nil), landing.Nodes})
		}
	}
	return h
}

func (l *Ledger) namesByID() (names []string) {
	for n := range l.nodes.All() {
		names = append(names, make([]string, n.ID-len(names))...)
		names = append(names, n.Name)
	}
	return names
}

// TakeOver adds the previous owner's holds, but for those that have settled here already. It
// also takes that owner's totals, as far as the figures allow them. After an error nothing has changed.
func (l *Ledger) TakeOver(h Handover, settled func(*Hold) bool) error {
	if err := h.validate(); err != nil {
		return err
	}
	for _, handed := range h.Holds {
		handed.Since, handed.Until = l.now.Add(handed.Since.Sub(h.Now)), l.now.Add(handed.Until.Sub(h.Now))
		for id := range handed.On.All() {
			handed.Nodes = append(handed.Nodes, h.Nodes[id])
		}
		if hold := l.holdOf(handed.savedHold); !settled(hold) {
			l.putHold(hold)
		}
	}
	for _, handed := range h.Totals {
		l.takeTotal(handed.place, handed.Total, handed.Ceiling)
	}
	l.Reconcile()
	return nil
}

// TakeTotals has a new replica learn from the owner's Summary the totals that it could not confirm for a lag.
func (l *Ledger) TakeTotals(s Summary) {
	for _, owners := range s.Accounts {
		a := l.columns[state.Pool(owners.savedPool)].place(l.nodes.IDOf(owners.Node))
		// The owner may be ahead of this replica's feed, or behind it, so the two must count the same claims.
		if a != nil && a.ceiling > 0 && a.claimed == owners.Claimed {
			l.takeTotal(owners.place, owners.Total, owners.Ceiling)
		}
	}
	l.Reconcile()
}

func (l *Ledger) takeTotal(at place, total, ceiling uint64) {
	if a := l.columns[state.Pool(at.savedPool)].place(l.nodes.IDOf(at.Node)); a != nil {
		a.proven, a.ceiling = max(a.proven, total), min(a.ceiling, ceiling)
		l.touch(a)
	}
}

func (h Handover) validate() error {
	unnamed := func(id int) bool { return id >= len(h.Nodes) }
	for _, hold := range h.Holds {
		if hold.Bytes > maxCharge || slices.ContainsFunc(slices.Collect(hold.On.All()), unnamed) {
			return errors.New("a hold has an impossible size or node")
		}
	}
	return nil
}
