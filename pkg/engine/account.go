package engine

import (
	"maps"
	"slices"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// An account is one pool on one node.
type account struct {
	// column is nil in a place that is not in use.
	column *column
	state.Publication
	// held and reserved are the bytes promised in each state. reserved is net of banked.
	held, reserved uint64
	// banked is how far the figure has dropped on account of the reservations.
	banked       uint64
	reservations []*reservation
}

// A column is a pool's accounts by node id. Pages keep a pool that few nodes have small.
type column struct {
	pool  pool
	pages []*[64]account
	used  int
}

// at is nil if the column is, or if the node has neither figure nor promise in it.
func (c *column) at(id int) *account {
	if c == nil || id < 0 || id/64 >= len(c.pages) || c.pages[id/64] == nil || c.pages[id/64][id%64].column == nil {
		return nil
	}
	return &c.pages[id/64][id%64]
}

func (e *Engine) account(node string, p pool) *account {
	return e.columns[p].at(e.nodes.IDOf(node))
}

func (e *Engine) openAccount(node string, p pool) *account {
	if a := e.account(node, p); a != nil {
		return a
	}
	n := e.nodes.Pin(node)
	c := e.columns[p]
	if c == nil {
		c = &column{pool: p}
		e.columns[p] = c
	}
	for len(c.pages) <= n.ID/64 {
		c.pages = append(c.pages, nil)
	}
	if c.pages[n.ID/64] == nil {
		c.pages[n.ID/64] = new([64]account)
	}
	a := &c.pages[n.ID/64][n.ID%64]
	if a.column == nil {
		a.column, e.accounts[n] = c, append(e.accounts[n], a)
		c.used++
	}
	return a
}

// tidy forgets empty accounts.
func (e *Engine) tidy(n *state.Node) {
	e.accounts[n] = slices.DeleteFunc(e.accounts[n], func(a *account) bool {
		if a.Figure.State != placement.Missing || a.held > 0 || len(a.reservations) > 0 {
			return false
		}
		if a.column.used--; a.column.used == 0 {
			delete(e.columns, a.column.pool)
		}
		*a = account{}
		e.nodes.Unpin(n)
		return true
	})
	if len(e.accounts[n]) == 0 {
		delete(e.accounts, n)
	}
}

// refresh brings nodes' accounts in line with their annotations and capacity objects.
func (e *Engine) refresh(nodes ...*state.Node) {
	for _, n := range nodes {
		e.reconsider()
		published := e.catalog.Publications(n)
		for _, a := range e.accounts[n] {
			if _, still := published[a.column.pool]; !still {
				a.Publication = state.Publication{}
			}
		}
		for p, next := range published {
			a := e.openAccount(n.Name, p)
			if next.Figure.State > a.Figure.State || next.Figure.Bytes > a.Figure.Bytes || !maps.Equal(next.Maxima, a.Maxima) {
				e.wake = true
			}
			e.creditDrop(a, next.Figure)
			a.Publication = next
		}
		e.tidy(n)
	}
}
