package ledger

import (
	"slices"

	"github.com/berth/berth/pkg/internal/state"
)

// Alias is what the column's pool stands for on a node.
func (c *Column) Alias(id int) state.Alias {
	if a := c.place(id); a != nil && a.aliasOf != nil {
		return state.Alias{Pool: a.aliasOf.column.pool, Certain: a.certain}
	}
	return state.Alias{}
}

// setAlias moves what is promised in state.DefaultPool on a node to the account that it now stands for.
func (l *Ledger) setAlias(n *state.Node, alias state.Alias) {
	if l.columns[state.DefaultPool].Alias(n.ID) == alias {
		return
	}
	place := l.openPlace(n.Name, state.DefaultPool)
	from := place.resolve()
	if place.aliasOf, place.certain = nil, alias.Certain; alias != (state.Alias{}) {
		place.aliasOf = l.openPlace(n.Name, alias.Pool)
	}
	to := place.resolve()
	if from == to {
		return
	}
	l.touch(place)
	l.touch(from)
	l.touch(to)
	for _, h := range l.holds {
		if h.Pool == state.DefaultPool && h.Nodes.Has(n.ID) {
			if from.Held, to.Held = from.Held-h.Bytes, to.Held+h.Bytes; h.Landing {
				from.Landing, to.Landing = from.Landing-h.Bytes, to.Landing+h.Bytes
			}
		}
	}
	if from.charges == 0 {
		return
	}
	for _, c := range l.charges {
		if c.account == from && c.byDefault {
			l.move(c, to)
		}
	}
}

func (l *Ledger) move(c *charge, to *Account) {
	from, claimed, made, madeAt := c.account, c.claimed, c.made, c.madeAt
	from.writeOff(made)
	l.count(c, 0, 0, l.now)
	from.open = slices.DeleteFunc(from.open, func(other *charge) bool { return other == c })
	from.charges, to.charges, c.account, c.open = from.charges-1, to.charges+1, to, false
	if !madeAt.After(l.shownBy(to)) {
		l.adopt(c, made)
	}
	l.count(c, claimed, made, madeAt)
	l.keepOpen(c)
	l.apply(c, l.now, false)
}
