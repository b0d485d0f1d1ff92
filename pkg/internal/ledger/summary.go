package ledger

import (
	"errors"
	"slices"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// A Summary is a Report as a running berth serves it to the commands. docs/protocol.md has its JSON.
type Summary struct {
	Accounts []summaryAccount `json:"accounts"`
	Holds    []summaryHold    `json:"holds"`
	Pending
}

// Pending is what else keeps a pod off a node: the holds of pods' requests, and refusals.
type Pending struct {
	// Nodes has the names by id.
	Nodes    []string       `json:"nodes,omitempty"`
	Requests []handedHold   `json:"requests,omitempty"`
	Refusals []savedRefusal `json:"refusals,omitempty"`
}

// Pending shares nothing that changes with the ledger.
func (l *Ledger) Pending() Pending {
	p := Pending{Refusals: slices.DeleteFunc(l.saveRefusals(), func(r savedRefusal) bool { return !l.now.Before(r.Until) })}
	for _, h := range l.holds {
		if h.Compute != nil {
			p.Requests = append(p.Requests, handedHold{saveHold(h, nil), h.Nodes})
		}
	}
	if p.Requests != nil {
		p.Nodes = l.namesByID()
	}
	return p
}

type summaryAccount struct {
	place
	Books
	Reserved []Share `json:"reserved,omitempty"`
}

type summaryHold struct {
	Share
	savedPool
	// Accounts are indices, which keeps 200 holds on 5,000 nodes to a few megabytes.
	Accounts []int    `json:"accounts"`
	Volumes  []string `json:"volumes,omitempty"`
}

// Summary needs no lock.
func (r Report) Summary() Summary {
	s := Summary{Accounts: make([]summaryAccount, len(r.Rows)), Holds: make([]summaryHold, len(r.Holds))}
	for i, row := range r.Rows {
		s.Accounts[i] = summaryAccount{place: place{row.Node, savedPool(row.Pool)}, Books: row.Books, Reserved: row.Shares}
	}
	for i, h := range r.Holds {
		s.Holds[i] = summaryHold{Share{h.Claim, h.Bytes}, savedPool(h.Pool), []int{}, h.Volumes}
		for index := range r.Rows {
			if row := &r.Rows[index]; h.Nodes.Has(row.ID) && row.Pool == h.Pool {
				s.Holds[i].Accounts = append(s.Holds[i].Accounts, index)
			}
		}
	}
	return s
}

// Overlay gives a ledger in which time stands still the room and the holds of a running one.
// It passes over the accounts that it has no figure for, and returns how many those are.
func (l *Ledger) Overlay(s Summary) (unknown int, err error) {
	for _, h := range s.Holds {
		for _, index := range h.Accounts {
			if index < 0 || index >= len(s.Accounts) || h.Bytes > maxCharge {
				return 0, errors.New("a hold has an impossible size or account")
			}
		}
	}
	requests := Handover{Nodes: s.Nodes, Holds: s.Requests}
	if err := l.TakeOver(requests, func(h *Hold) bool { return h.Compute == nil }); err != nil {
		return 0, err
	}
	l.restoreRefusals(s.Refusals)
	ids := make([]int, len(s.Accounts))
	for i, live := range s.Accounts {
		ids[i] = l.nodes.IDOf(live.Node)
		a := l.columns[state.Pool(live.savedPool)].At(ids[i])
		if a == nil || a.Figure.State == placement.Missing {
			ids[i], unknown = state.Unknown, unknown+1
			continue
		}
		a.overlay, l.hasUnproven = &live, l.hasUnproven || live.Unproven != nil
		l.touch(a)
	}
	for _, live := range s.Holds {
		h := &Hold{Claim: live.Claim, Pool: state.Pool(live.savedPool), Bytes: live.Bytes, Volumes: live.Volumes}
		for _, index := range live.Accounts {
			if ids[index] != state.Unknown {
				h.Nodes.Add(ids[index])
			}
		}
		l.putHold(h)
	}
	l.Reconcile()
	return unknown, nil
}
