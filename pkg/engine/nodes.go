package engine

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A node is a name under which figures and promises are kept. It can outlive or
// precede the Node object, so that promises survive a resync or a late event.
type node struct {
	name string
	id   int
	// object is nil while the snapshot has no such Node.
	object *object.Node
	// capacities are the CSIStorageCapacity objects that select this node alone.
	capacities []*object.Capacity
	accounts   []account
}

// An account is one pool on one node.
type account struct {
	pool   pool
	figure placement.Figure
	// held and reserved are the bytes promised in each state. reserved is net of banked.
	held, reserved uint64
	// maximum is the least maximumVolumeSize among the pool's classes.
	maximum uint64
	// annotated is false for a figure that comes from CSIStorageCapacity.
	annotated bool
	// banked is how far the figure has dropped on account of the reservations.
	banked       uint64
	reservations []*reservation
}

// account is nil if the node is, or if it has neither figure nor promise in the pool.
func (n *node) account(p pool) *account {
	if n != nil {
		for i := range n.accounts {
			if n.accounts[i].pool == p {
				return &n.accounts[i]
			}
		}
	}
	return nil
}

// open returns the account, made if need be. The pointer is valid until the next open or tidy.
func (n *node) open(p pool) *account {
	if a := n.account(p); a != nil {
		return a
	}
	n.accounts = append(n.accounts, account{pool: p})
	return &n.accounts[len(n.accounts)-1]
}

// A nodeTable gives each node a small number, so that a hold on thousands of them is a bit set.
type nodeTable struct {
	byName map[string]*node
	byID   []*node
	free   []int
	topology
}

func newNodeTable() nodeTable {
	return nodeTable{byName: map[string]*node{}, topology: newTopology()}
}

func (t *nodeTable) open(name string) *node {
	if n := t.byName[name]; n != nil {
		return n
	}
	n := &node{name: name, id: len(t.byID)}
	if last := len(t.free) - 1; last >= 0 {
		n.id, t.free = t.free[last], t.free[:last]
		t.byID[n.id] = n
	} else {
		t.byID = append(t.byID, n)
	}
	t.byName[name] = n
	return n
}

// tidy forgets empty accounts, and then the node if nothing refers to it.
func (t *nodeTable) tidy(n *node) {
	n.accounts = slices.DeleteFunc(n.accounts, func(a account) bool {
		return a.figure.State == placement.Missing && a.held == 0 && len(a.reservations) == 0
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
	if short := id/64 + 1 - len(*s); short > 0 {
		*s = append(*s, make(nodeSet, short)...)
	}
	(*s)[id/64] |= 1 << (id % 64)
}

func (t *nodeTable) in(set nodeSet) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for i, word := range set {
			for ; word != 0; word &= word - 1 {
				if !yield(t.byID[i*64+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}

func (e *Engine) nodeChanged(name string) {
	n := e.nodes.open(name)
	before, after := n.object, e.known.nodes[named(name)]
	n.object = after
	if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) {
		e.relabelled(before, after)
	}
	e.refresh(n)
}

// rebuildNodes derives every node's figures from a snapshot that has been replaced.
func (e *Engine) rebuildNodes() {
	for _, n := range e.nodes.byName {
		n.object, n.capacities = nil, nil
	}
	for _, o := range e.known.nodes {
		e.nodes.open(o.Name).object = o
	}
	e.nodes.topology = newTopology()
	for _, capacity := range e.known.capacities {
		e.nodes.attach(capacity)
	}
	for _, n := range e.nodes.byName {
		e.refresh(n)
	}
}

// refresh brings a node's accounts in line with its annotations and capacity objects.
func (e *Engine) refresh(n *node) {
	published := e.figuresOf(n)
	for i := range n.accounts {
		if a := &n.accounts[i]; published.account(a.pool) == nil {
			a.figure = placement.Figure{}
		}
	}
	for _, next := range published.accounts {
		a := n.open(next.pool)
		if next.figure.State > a.figure.State || next.figure.Bytes > a.figure.Bytes || next.maximum > a.maximum {
			e.wake = true
		}
		a.maximum, a.annotated = next.maximum, next.annotated
		e.setFigure(a, next.figure)
	}
	e.nodes.tidy(n)
}

// figuresOf returns a node whose accounts hold only what n publishes. A pool
// that goes by several names has the lowest of their figures.
func (e *Engine) figuresOf(n *node) *node {
	published := &node{}
	if n.object == nil {
		return published
	}
	for key, value := range n.object.Capacity {
		if device, ok := e.catalog.deviceClassOf(key); ok {
			a := published.open(e.catalog.devicePool(device))
			a.figure, a.maximum, a.annotated = a.figure.Lower(placement.ParseFigure(value)), math.MaxUint64, true
		}
	}
	for _, capacity := range n.capacities {
		class, ok := e.catalog.classes[capacity.Class]
		if !ok {
			continue
		}
		a := published.open(class.pool)
		if a.annotated {
			continue
		}
		if a.figure.State == placement.Missing {
			a.maximum = math.MaxUint64
		}
		bytes, maximum := n.capacityOf(capacity.Class)
		a.figure = a.figure.Lower(placement.Figure{Bytes: bytes, State: placement.Known})
		a.maximum = min(a.maximum, maximum)
	}
	return published
}

// capacityOf is the best of the node's objects for a StorageClass, as in
// Kubernetes, which passes a node if any one of them has room.
func (n *node) capacityOf(storageClass string) (bytes, maximum uint64) {
	for _, capacity := range n.capacities {
		if capacity.Class == storageClass {
			bytes = max(bytes, capacity.Bytes)
			maximum = max(maximum, *cmp.Or(capacity.Maximum, new(uint64(math.MaxUint64))))
		}
	}
	return bytes, maximum
}
