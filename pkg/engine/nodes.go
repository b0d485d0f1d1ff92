package engine

import (
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A nodeTable gives each node a small id. A request then costs at most one map look-up a
// name, its accounts lie side by side, and a hold on thousands of nodes is a bit set.
type nodeTable struct {
	byName map[string]*node
	byID   []*node
	free   []int
	// ids has only the nodes that the snapshot has.
	ids map[string]int
	// trail is by id.
	trail   []footstep
	columns map[pool]*column
	topology
}

// A footstep is a name in ids, and the id that came after it in the last request.
type footstep struct {
	name string
	next int
}

// unknown is the id of a node that the snapshot lacks.
const unknown = -1

// A node is a name under which figures and promises are kept. It can outlive or
// precede the Node object, so that promises survive a resync or a late event.
type node struct {
	name string
	id   int
	// object is nil while the snapshot has no such Node.
	object *object.Node
	// capacities are the CSIStorageCapacity objects that select this node alone.
	capacities []*object.Capacity
	accounts   []*account
}

// An account is one pool on one node.
type account struct {
	// column is nil in a place that is not in use.
	column *column
	publication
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

func newNodeTable() nodeTable {
	return nodeTable{byName: map[string]*node{}, ids: map[string]int{}, columns: map[pool]*column{}, topology: newTopology()}
}

func (t *nodeTable) open(name string) *node {
	if n := t.byName[name]; n != nil {
		return n
	}
	n := &node{name: strings.Clone(name), id: len(t.byID)}
	if last := len(t.free) - 1; last >= 0 {
		n.id, t.free = t.free[last], t.free[:last]
		t.byID[n.id] = n
	} else {
		t.byID, t.trail = append(t.byID, n), append(t.trail, footstep{})
	}
	t.byName[n.name] = n
	return n
}

// show sets the node's object, which may be nil.
func (t *nodeTable) show(n *node, o *object.Node) {
	if n.object = o; o != nil {
		t.ids[n.name], t.trail[n.id].name = n.id, n.name
	} else {
		delete(t.ids, n.name)
		t.trail[n.id].name = ""
	}
}

// find is the id of a node of the snapshot that a request names after previous.
// kube-scheduler walks its nodes in a steady order, so it first tries what came next
// last time. On thousands of nodes that spares most of the map's cache misses.
func (t *nodeTable) find(name []byte, previous int) int {
	if previous != unknown && len(name) > 0 {
		if next := t.trail[previous].next; t.trail[next].name == string(name) {
			return next
		}
	}
	id, known := t.ids[string(name)]
	if !known {
		return unknown
	}
	if previous != unknown {
		t.trail[previous].next = id
	}
	return id
}

// idOf is the id of any entry, whether the snapshot has the node or not.
func (t *nodeTable) idOf(name string) int {
	if n := t.byName[name]; n != nil {
		return n.id
	}
	return unknown
}

func (t *nodeTable) account(node string, p pool) *account {
	return t.columns[p].at(t.idOf(node))
}

func (t *nodeTable) openAccount(n *node, p pool) *account {
	c := t.columns[p]
	if c == nil {
		c = &column{pool: p}
		t.columns[p] = c
	}
	for len(c.pages) <= n.id/64 {
		c.pages = append(c.pages, nil)
	}
	if c.pages[n.id/64] == nil {
		c.pages[n.id/64] = new([64]account)
	}
	a := &c.pages[n.id/64][n.id%64]
	if a.column == nil {
		a.column, n.accounts = c, append(n.accounts, a)
		c.used++
	}
	return a
}

// tidy forgets empty accounts, and then the node if nothing refers to it.
func (t *nodeTable) tidy(n *node) {
	n.accounts = slices.DeleteFunc(n.accounts, func(a *account) bool {
		if a.figure.State != placement.Missing || a.held > 0 || len(a.reservations) > 0 {
			return false
		}
		if a.column.used--; a.column.used == 0 {
			delete(t.columns, a.column.pool)
		}
		*a = account{}
		return true
	})
	if n.object == nil && len(n.accounts) == 0 && t.byName[n.name] == n {
		delete(t.byName, n.name)
		t.byID[n.id] = nil
		t.free = append(t.free, n.id)
	}
}

// A nodeSet is a set of node ids.
type nodeSet []uint64

func (s nodeSet) has(id int) bool { return id/64 < len(s) && s[id/64]&(1<<(id%64)) != 0 }

func (s *nodeSet) add(id int) {
	for len(*s) <= id/64 {
		*s = append(*s, 0)
	}
	(*s)[id/64] |= 1 << (id % 64)
}

func (s nodeSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
