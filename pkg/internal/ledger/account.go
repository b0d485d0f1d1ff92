package ledger

import (
	"maps"
	"slices"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// An Account is one pool on one node. Its room is the figure, less Reserved, less Held.
// It has only what a request reads, so that those of thousands of nodes fit the processor's cache.
type Account struct {
	state.Publication
	// Reserved is how much of the figure is claimed already.
	Reserved uint64
	// Held is the holds that count here. Landing is those among them that count nowhere else.
	Held, Landing uint64
	// totalCountsHolds is set while only the holds explain why the figure is as low as it is.
	totalCountsHolds bool
	// aliasOf is set in a place of state.DefaultPool on a node whose default device class is known.
	aliasOf *Account
	// balance is nil in a place that is not in use.
	*balance
}

// A Column is a pool's accounts by node id. Pages keep a pool that few nodes have small.
type Column struct {
	pool  state.Pool
	pages []*[64]Account
	used  int
}

// Column is nil for a pool in which no node has a figure or a promise.
func (l *Ledger) Column(pool state.Pool) *Column { return l.columns[pool] }

// At is nil if the column is, or if the node has neither figure nor promise in it.
func (c *Column) At(id int) *Account { return c.place(id).resolve() }

func (a *Account) resolve() *Account {
	if a != nil && a.aliasOf != nil {
		return a.aliasOf
	}
	return a
}

func (c *Column) place(id int) *Account {
	if c == nil || id < 0 || id/64 >= len(c.pages) || c.pages[id/64] == nil || c.pages[id/64][id%64].balance == nil {
		return nil
	}
	return &c.pages[id/64][id%64]
}

// Publish replaces a node's figures, and its alias.
func (l *Ledger) Publish(n *state.Node, published map[state.Pool]state.Publication, alias state.Alias) {
	if alias != (state.Alias{}) {
		delete(published, state.DefaultPool)
	}
	for _, a := range l.accounts[n] {
		if _, still := published[a.column.pool]; !still {
			l.publish(a, state.Publication{})
		}
	}
	for pool, next := range published {
		l.publish(l.openPlace(n.Name, pool), next)
	}
	l.setAlias(n, alias)
	if n.Object == nil {
		l.forgetNode(n.ID)
	}
	for _, a := range l.accounts[n] {
		a.followNode(n.Object)
	}
}

func (l *Ledger) publish(a *Account, next state.Publication) {
	last := a.published
	if !maps.Equal(next.Maxima, a.Maxima) || next.Figure.State > last.State {
		l.news.Grew.Add(a.node.ID)
	}
	resized := next.Size != a.Size || next.Unmeasured != a.Unmeasured
	if resized || last.Absurd() && next.Figure != last {
		a.forgetTotal()
	}
	a.Maxima, a.Annotated, a.Size, a.Unmeasured = next.Maxima, next.Annotated, next.Size, next.Unmeasured
	if next.Figure == last && !resized {
		return
	}
	l.followFigure(a, next.Figure)
	for _, c := range a.open {
		l.apply(c, l.now, false) // It may have been too large for the last figure.
	}
	l.touch(a)
}

func (l *Ledger) open(node string, pool state.Pool) *Account {
	return l.openPlace(node, pool).resolve()
}

func (l *Ledger) openPlace(node string, pool state.Pool) *Account {
	c := l.columns[pool]
	if a := c.place(l.nodes.IDOf(node)); a != nil {
		return a
	}
	if c == nil {
		c = &Column{pool: pool}
		l.columns[pool] = c
	}
	n := l.nodes.Pin(node)
	for len(c.pages) <= n.ID/64 {
		c.pages = append(c.pages, nil)
	}
	if c.pages[n.ID/64] == nil {
		c.pages[n.ID/64] = new([64]Account)
	}
	a := &c.pages[n.ID/64][n.ID%64]
	a.balance, l.accounts[n] = &balance{node: n, column: c, ceiling: noCeiling}, append(l.accounts[n], a)
	c.used++
	l.touch(a)
	return a
}

func (l *Ledger) touch(a *Account) { l.changed[a] = struct{}{} }

func (l *Ledger) closeIfEmpty(a *Account) {
	if a.published.State != placement.Missing || a.Held > 0 || a.charges > 0 || a.aliasOf != nil {
		return
	}
	n, c := a.node, a.column
	if c.used--; c.used == 0 {
		delete(l.columns, c.pool)
	}
	if l.accounts[n] = slices.DeleteFunc(l.accounts[n], func(other *Account) bool { return other == a }); len(l.accounts[n]) == 0 {
		delete(l.accounts, n)
	}
	delete(l.recent, a)
	*a = Account{}
	l.nodes.Unpin(n)
}
