package growth

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// leastWait lets a burst arrive whole, and kube-scheduler place what it can, before a node is asked for.
const leastWait = 5 * time.Second

// A Planner remembers what came of earlier plans. The zero value has asked for nothing.
type Planner struct {
	// fitting has, by UID, since when each pending pod has seemed to fit on some node.
	fitting map[string]time.Time
	asked   map[shapeKey]*request
	// standing has the last plan's placeholders, the oldest first.
	standing []standing
}

// A round is one plan in the making.
type round struct {
	*Planner
	Options
	now  time.Time
	view *whatif.View
	// nodes has those that exist, by id.
	nodes []*state.Node
	plan  Plan
	// noted has the requests for which this plan has made a placeholder.
	noted map[*request]bool
}

// Plan takes a forecast, whose nodes are in the order of their names, so that every replica comes to the same plan.
func (p *Planner) Plan(now time.Time, view *whatif.View, pods []Pod, options Options) Plan {
	r := &round{Planner: p, Options: options, noted: map[*request]bool{}, now: now, view: view, nodes: slices.Collect(view.Nodes.All())}
	r.plan = Plan{Outlooks: map[object.Key]Outlook{}, BrakedBy: map[object.Key]string{}, Unmet: map[string]Unmet{}}
	shapes, members := r.sort(pods)
	unmet := r.placeOnExisting(members)
	r.brake(shapes)
	r.plan.Brakes = r.brakes()

	var wanted []*member
	for _, m := range unmet {
		outlook := r.outlook(m)
		if r.plan.Outlooks[m.Key] = outlook; outlook == Helps {
			wanted = append(wanted, m)
		} else if outlook.Braked() {
			r.plan.BrakedBy[m.Key] = r.asked[m.shape.key].brakedBy
		}
		if outlook != Tied && outlook != TooLarge {
			r.count(m.Pod)
		}
	}
	r.plan.Nodes = len(r.pack(wanted))
	if r.Limit > 0 {
		r.ask(r.pack(slices.DeleteFunc(wanted, func(m *member) bool {
			return m.verdict() != object.LacksRoom && !m.needsEmptyPool() || now.Sub(m.Backlog.Since) < leastWait
		})))
	}
	return r.plan
}

// sort groups the pods by shape. Within each priority, it puts first those with the fewest nodes to choose from, and of those the largest.
func (r *round) sort(pods []Pod) (map[shapeKey]*shape, []*member) {
	shapes, choices := map[shapeKey]*shape{}, map[*shape]int{}
	var members []*member
	for i := range pods {
		s := describe(&pods[i])
		if shapes[s.key] == nil {
			shapes[s.key] = s
			s.findNodes(r.nodes)
			choices[s] = s.matching.Count()
		}
		m := &member{Pod: &pods[i], shape: shapes[s.key], milliCPU: pods[i].requests().Resources().MilliCPU}
		m.shape.pods, members = append(m.shape.pods, m), append(members, m)
	}
	slices.SortFunc(members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(choices[a.shape], choices[b.shape]), cmp.Compare(b.bytes(), a.bytes()),
			cmp.Compare(b.milliCPU, a.milliCPU), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return shapes, members
}

// isNew reports whether a node may still be starting, with taints that will go and nothing published yet.
func (r *round) isNew(node *state.Node, patience time.Duration) bool {
	return r.now.Sub(node.Object.Created) < patience
}

// publishes reports whether a node has shown every disk that the pod needs.
func (r *round) publishes(node *state.Node, m *member) bool {
	return !slices.ContainsFunc(m.needs, func(need *whatif.Need) bool {
		_, published := r.view.DiskSize(node.ID, need.Pool)
		return !published
	})
}

// where yields those of a set of nodes that meet a condition.
func (r *round) where(nodes state.NodeSet, is func(*state.Node) bool) iter.Seq[int] {
	return lists.Where(nodes.All(), func(id int) bool { return is(r.nodes[id]) })
}

// placeOnExisting gives the room that there is to the pods, and returns those that berth alone then keeps out.
func (r *round) placeOnExisting(members []*member) (unmet []*member) {
	fitting := map[string]time.Time{}
	for _, m := range members {
		isNew := func(node *state.Node) bool { return r.isNew(node, m.Patience) }
		open := r.where(m.shape.matching, func(node *state.Node) bool { return m.shape.usable.Has(node.ID) || isNew(node) })
		since, candidates := cmp.Or(r.fitting[m.UID], r.now), open
		// Room that a pod leaves unused for long is closed to it by a rule that berth cannot see.
		if r.now.Sub(since) >= m.Patience && m.verdict() == object.LacksRoom {
			for id := range r.view.Fitting(m.Demand, open) {
				fitting[m.UID] = since
				r.noteUnused(m, r.nodes[id])
			}
			candidates = r.where(m.shape.matching, isNew)
		}
		if id, _ := r.view.Place(m.Demand, candidates); id != state.Unknown {
			fitting[m.UID] = since
		} else if m.needsEmptyPool() || (m.verdict() == object.Untried || m.verdict() == object.LacksRoom) && r.seemsToFit(m, open) {
			unmet = append(unmet, m)
		}
	}
	r.fitting = fitting
	// A replica in one zone can open the nodes of another to one that came before it.
	for before := len(members); len(unmet) < before; {
		before = len(unmet)
		unmet = slices.DeleteFunc(unmet, func(m *member) bool { return r.placeSpreading(m) != nil })
	}
	return unmet
}

// placeSpreading tries a pod with a topology spread once more on the nodes that exist. undo is nil unless it fits now.
func (r *round) placeSpreading(m *member) (undo func()) {
	if _, leavesRoomUnused := r.fitting[m.UID]; len(m.Spread) > 0 && !leavesRoomUnused {
		_, undo = r.view.Place(m.Demand, m.shape.usable.All())
	}
	return undo
}

// needsEmptyPool reports whether the pod selects only nodes that do not exist yet, and whose disks the settings give.
func (m *member) needsEmptyPool() bool {
	return m.shape.matching.Empty() && !m.shape.pinned && m.NeedsDisk() && m.knowsNewDisks() && (m.verdict() == object.LacksOthers || m.verdict() == object.LacksRoom)
}

// seemsToFit is what an autoscaler thinks. If no node has the CPU, it sees that itself.
// If only a node that is still starting has it, it has added that one for this pod.
func (r *round) seemsToFit(m *member, nodes iter.Seq[int]) bool {
	for id := range nodes {
		if r.view.HasResources(m.Demand, id) && (!r.isNew(r.nodes[id], m.Patience) || r.publishes(r.nodes[id], m)) {
			return true
		}
	}
	return false
}

// fitsWhenEmpty reports whether a new node like the given one has room for the pod.
func (r *round) fitsWhenEmpty(m *member, t template, disks map[state.Pool]uint64) bool {
	id, remove := r.view.AddNode(*t.node, t.like, disks, m.shape.poolKeys())
	defer remove()
	return r.hasRoom(m.Pod, id)
}

// hasRoom leaves out the rules by which pods keep away from each other.
func (r *round) hasRoom(pod *Pod, id int) bool {
	return r.view.Check(pod.Demand, &whatif.Node{ID: id}, whatif.WithoutHolds).Reason == placement.Fits && r.view.HasResources(pod.Demand, id)
}

func (r *round) outlook(m *member) Outlook {
	switch {
	case m.Tied || m.shape.pinned:
		return Tied
	case !slices.ContainsFunc(r.templatesOf(m), func(t template) bool { return r.fitsWhenEmpty(m, t.enlargedFor(m), m.newDisks) }):
		return TooLarge
	case r.asked[m.shape.key] != nil && r.asked[m.shape.key].braked != "":
		return r.asked[m.shape.key].braked
	}
	return Helps
}

func (r *round) count(pod *Pod) {
	needs := pod.needs
	if len(needs) == 0 {
		needs = []*whatif.Need{{Class: RunnerClass}}
	}
	for _, need := range needs {
		unmet := r.plan.Unmet[need.Class]
		r.plan.Unmet[need.Class] = Unmet{unmet.Pods + 1, placement.Add(unmet.Bytes, need.Bytes)}
	}
}
