package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/object"
)

// Unknown is the id of a node that the cluster lacks.
const Unknown = -1

// A Node is a name under which figures and promises are kept. It can outlive or
// precede the Node object, so that promises survive a resync or a late event.
type Node struct {
	Name string
	ID   int
	// Object is nil while the cluster has no such Node.
	Object *object.Node
	// Bound is what the pods on the node request.
	Bound amounts.List
	// Keeps has an entry for each runner here that keeps room.
	Keeps []Keep
	// ClaimsInUse counts the claims of the pods here, as far as the feed shows them.
	ClaimsInUse int
	// capacities are the CSIStorageCapacity objects that select this node alone.
	capacities []*object.Capacity
	// pins counts the calls of Pin that Unpin has not yet undone.
	pins int
}

// Nodes gives each node a small id. A request then costs at most one map look-up a
// name, accounts can lie side by side, and a hold on thousands of nodes is a bit set.
type Nodes struct {
	byName map[string]*Node
	byID   []*Node
	free   []int
	// ids has only the nodes that have an Object.
	ids map[string]int
	// hints is by id.
	hints []lookupHint
	topology
	// keeping counts the Keeps of all nodes, and jobs has what the jobs of each runner request on each node.
	keeping    int
	jobs       map[jobsOn]amounts.List
	claimUsers map[object.Key]int
}

// A lookupHint is a name in ids, and the id that came after it in the last request.
type lookupHint struct {
	name string
	next int
}

// NewNodes has no node.
func NewNodes() *Nodes {
	return &Nodes{
		byName: map[string]*Node{}, ids: map[string]int{}, topology: newTopology(),
		jobs: map[jobsOn]amounts.List{}, claimUsers: map[object.Key]int{},
	}
}

// Count is the number of nodes in the cluster.
func (t *Nodes) Count() int { return len(t.ids) }

// Named is nil for a name that has neither an Object nor a pin.
func (t *Nodes) Named(name string) *Node { return t.byName[name] }

// At is nil for an id that is not in use.
func (t *Nodes) At(id int) *Node { return t.byID[id] }

// IDOf is the id of any entry, whether the cluster has the node or not.
func (t *Nodes) IDOf(name string) int {
	if n := t.byName[name]; n != nil {
		return n.ID
	}
	return Unknown
}

// All yields every entry, in the order of the ids.
func (t *Nodes) All() iter.Seq[*Node] {
	return lists.Where(slices.Values(t.byID), func(n *Node) bool { return n != nil })
}

// IDs yields the id of each node in the cluster.
func (t *Nodes) IDs() iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range t.All() {
			if n.Object != nil && !yield(n.ID) {
				return
			}
		}
	}
}

// Find is the id of a node of the cluster that a request names after previous.
// kube-scheduler walks its nodes in a steady order, so it first tries what came next
// last time. On thousands of nodes that spares most of the map's cache misses.
func (t *Nodes) Find(name []byte, previous int) int {
	if previous != Unknown && len(name) > 0 {
		if next := t.hints[previous].next; t.hints[next].name == string(name) {
			return next
		}
	}
	id, known := t.ids[string(name)]
	if !known {
		return Unknown
	}
	if previous != Unknown {
		t.hints[previous].next = id
	}
	return id
}

// Pin keeps a name's id in use until Unpin, whatever becomes of the Node object.
func (t *Nodes) Pin(name string) *Node {
	n := t.open(name)
	n.pins++
	return n
}

// Unpin undoes one Pin.
func (t *Nodes) Unpin(n *Node) {
	n.pins--
	t.tidy(n)
}

// Set puts a node, or deletes it if o is nil. It returns the nodes whose figures may have changed.
func (t *Nodes) Set(name string, o *object.Node) []*Node {
	n := t.open(name)
	before, touched := n.Object, []*Node{n}
	t.show(n, o)
	if before == nil || o == nil || !maps.Equal(before.Labels, o.Labels) {
		touched = append(touched, t.relabelled(before, o)...)
	}
	t.tidy(n)
	return touched
}

// Replace follows a resync. The nodes that stay keep their ids. Like Set, it returns the nodes whose
// figures may have changed, with those that are gone: others must let go of their ids before these are used again.
func (t *Nodes) Replace(known *Objects) []*Node {
	for n := range t.All() {
		t.show(n, nil)
		n.capacities, n.Bound, n.Keeps, n.ClaimsInUse = nil, nil, nil, 0
	}
	// Ids in the order of the names, which is roughly a request's, have it read memory in order.
	for _, o := range slices.SortedFunc(maps.Values(known.Nodes), func(a, b *object.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		t.show(t.open(o.Name), o)
	}
	t.keeping, t.jobs, t.claimUsers = 0, map[jobsOn]amounts.List{}, map[object.Key]int{}
	for key, pod := range known.Placed {
		t.load(key, pod, +1)
	}
	touched := slices.Collect(t.All())
	for _, n := range touched {
		t.tidy(n)
	}
	t.topology = newTopology()
	for _, capacity := range known.Capacities {
		t.attach(capacity)
	}
	return touched
}

func (t *Nodes) open(name string) *Node {
	if n := t.byName[name]; n != nil {
		return n
	}
	n := &Node{Name: strings.Clone(name), ID: len(t.byID)}
	if last := len(t.free) - 1; last >= 0 {
		n.ID, t.free = t.free[last], t.free[:last]
		t.byID[n.ID] = n
	} else {
		t.byID, t.hints = append(t.byID, n), append(t.hints, lookupHint{})
	}
	t.byName[n.Name] = n
	return n
}

func (t *Nodes) show(n *Node, o *object.Node) {
	if n.Object = o; o != nil {
		t.ids[n.Name], t.hints[n.ID].name = n.ID, n.Name
	} else {
		delete(t.ids, n.Name)
		t.hints[n.ID].name = ""
	}
}

func (t *Nodes) tidy(n *Node) {
	if n.Object == nil && n.pins == 0 && len(n.Bound) == 0 && t.byName[n.Name] == n {
		delete(t.byName, n.Name)
		t.byID[n.ID] = nil
		t.free = append(t.free, n.ID)
	}
}
