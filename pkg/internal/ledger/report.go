package ledger

import (
	"cmp"
	"slices"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Report is a copy of the ledger that is quick to take, and can be read without the engine's lock.
type Report struct {
	// Rows has the accounts that have a figure, in no order.
	Rows []Row
	// Holds has those of claims.
	Holds []Hold
}

// A Row is one account.
type Row struct {
	Node string
	ID   int
	Pool state.Pool
	// SameAs is the other name of an account that has two. The row of state.DefaultPool then repeats the other.
	SameAs state.Pool
	// Certain is that of the alias, in a row that repeats another.
	Certain bool
	state.Publication
	Books
	// Shares adds up to the account's Reserved.
	Shares []Share
}

// Repeats reports whether the row is a second name's.
func (r *Row) Repeats() bool { return r.Pool == state.DefaultPool && r.SameAs != state.Pool{} }

// A Share is the bytes of one claim that the figure is taken not to show yet.
type Share struct {
	Claim object.Key `json:"claim"`
	Bytes uint64     `json:"bytes"`
}

// Report takes time in proportion to the accounts plus the holds.
func (l *Ledger) Report() Report {
	r := Report{Rows: make([]Row, 0, len(l.accounts)), Holds: make([]Hold, 0, len(l.holds))}
	for n := range l.accounts {
		r.Rows = l.appendRows(r.Rows, n)
	}
	for _, h := range l.holds {
		if h.Compute == nil {
			r.Holds = append(r.Holds, *h)
		}
	}
	return r
}

// RowsOf is the Report's rows for some nodes.
func (l *Ledger) RowsOf(nodes []*state.Node) []Row {
	rows := make([]Row, 0, len(nodes))
	for _, n := range nodes {
		rows = l.appendRows(rows, n)
	}
	return rows
}

func (l *Ledger) appendRows(rows []Row, n *state.Node) []Row {
	alias := l.columns[state.DefaultPool].Alias(n.ID).Pool
	for _, place := range l.accounts[n] {
		a, sameAs := place.resolve(), state.Pool{}
		if a != place {
			sameAs = alias
		} else if a.column.pool == alias {
			sameAs = state.DefaultPool
		}
		if a.Figure.State != placement.Missing {
			rows = append(rows, Row{n.Name, n.ID, place.column.pool, sameAs, place.certain, a.Publication, l.BooksOf(a), a.shares()})
		}
	}
	return rows
}

// shares puts names to Reserved, for people: first the bytes that are not made, then the newest
// volumes. It is a guess, on which no decision rests.
func (a *Account) shares() []Share {
	if a.Reserved == 0 {
		return nil
	}
	var shares []Share
	left := a.Reserved
	if a.overlay != nil {
		for _, share := range a.overlay.Reserved {
			if share.Bytes = min(share.Bytes, left); share.Bytes > 0 {
				shares, left = append(shares, share), left-share.Bytes
			}
		}
	}
	newestFirst := append(make([]*charge, 0, 16), a.open...) // Up to 16 charges stay on the stack.
	slices.SortFunc(newestFirst, func(x, y *charge) int {
		return cmp.Or(y.since.Compare(x.since), cmp.Compare(y.id.Name, x.id.Name), cmp.Compare(y.id.Namespace, x.id.Namespace))
	})
	for _, made := range []bool{false, true} {
		for _, c := range newestFirst {
			bytes := c.claimed - c.made
			if made {
				bytes = c.made
			}
			if bytes = min(bytes, left); bytes > 0 {
				shares, left = append(shares, Share{c.id.Key, bytes}), left-bytes
			}
		}
	}
	if left > 0 {
		shares = append(shares, Share{Bytes: left}) // An overlay was taken at another figure.
	}
	return shares
}
