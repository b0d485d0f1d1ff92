package growth

import (
	"cmp"
	"slices"
	"time"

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
}

// A round is one plan in the making.
type round struct {
	*Planner
	Options
	now   time.Time
	nodes []Node
	plan  Plan
}

// Plan takes the nodes in the order of their names, so that every replica comes to the same plan.
func (p *Planner) Plan(now time.Time, nodes []Node, pods []Pod, options Options) Plan {
	r := &round{Planner: p, Options: options, now: now, nodes: nodes, plan: Plan{Outlooks: map[object.Key]Outlook{}, BrakedBy: map[object.Key]string{}, Unmet: map[string]Unmet{}}}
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
			return !m.lacksRoom() || now.Sub(m.Backlog.Since) < leastWait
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
		m := &member{Pod: &pods[i], shape: shapes[s.key]}
		m.shape.pods, members = append(m.shape.pods, m), append(members, m)
	}
	slices.SortFunc(members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(choices[a.shape], choices[b.shape]), cmp.Compare(b.bytes(), a.bytes()),
			cmp.Compare(b.requests().MilliCPU, a.requests().MilliCPU), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return shapes, members
}

// lacksRoom reports whether kube-scheduler has said so.
func (p *Pod) lacksRoom() bool { return p.Backlog != nil && p.Backlog.Verdict == object.LacksRoom }

func (p *Pod) bytes() (bytes uint64) {
	for _, need := range p.Needs {
		bytes = placement.Add(bytes, need.Bytes)
	}
	return bytes
}

// isNew reports whether a node may still be starting, with taints that will go and nothing published yet.
func (r *round) isNew(node *Node, patience time.Duration) bool {
	return r.now.Sub(node.Created) < patience
}

// placeOnExisting gives the room that there is to the pods, and returns those that berth alone then keeps out.
func (r *round) placeOnExisting(members []*member) (unmet []*member) {
	fitting, placed := map[string]time.Time{}, map[*Node][]*member{}
	for _, m := range members {
		since := cmp.Or(r.fitting[m.UID], r.now)
		// Room that a pod leaves unused for long is barred to it by a rule that berth cannot see.
		stuck, hasCPU := r.now.Sub(since) >= m.Patience && m.lacksRoom(), false
		for i := range m.shape.matching.All() {
			node := &r.nodes[i]
			isNew := r.isNew(node, m.Patience)
			if !isNew && !m.shape.usable.Has(i) {
				continue
			}
			// If only a node that is still starting has the CPU, the autoscaler has added it for this pod.
			hasCPU = hasCPU || node.seemsToFit(m.Requests) && (!isNew || node.publishes(m.Pod))
			if !node.fits(m.Pod) || slices.ContainsFunc(placed[node], m.repels) {
				continue
			}
			fitting[m.UID] = since
			if stuck {
				r.noteUnused(m, node)
			}
			if !stuck || isNew {
				node.take(m.Pod)
				node.Expect(m.Requests)
				m.fitsOn, placed[node] = node, append(placed[node], m)
				break
			}
		}
		// If no node has the CPU, the autoscaler sees that itself.
		if m.fitsOn == nil && hasCPU && (m.Backlog == nil || m.Backlog.Verdict != object.LacksOthers) {
			unmet = append(unmet, m)
		}
	}
	r.fitting = fitting
	return unmet
}

// seemsToFit is what an autoscaler thinks.
func (n *Node) seemsToFit(requests object.Resources) bool {
	return requests.Beyond(n.Unbound) == object.Resources{} || n.Allocatable == object.Resources{}
}

// Expect counts the CPU and memory of a pod that is about to be bound to the node, if it has them.
func (n *Node) Expect(requests object.Resources) {
	if n.seemsToFit(requests) {
		n.Unbound = n.Unbound.Beyond(requests)
	}
}

func (n *Node) hasCPU(requests object.Resources) bool {
	return requests.Beyond(n.Free.Beyond(object.Resources{})) == object.Resources{} || n.Allocatable == object.Resources{}
}

func (n *Node) fits(pod *Pod) bool { return n.hasDisk(pod) && n.hasCPU(pod.requests()) }

func (n *Node) hasDisk(pod *Pod) bool {
	for _, need := range pod.Needs {
		disk := n.Disks[need.Pool]
		if disk == nil || disk.Room < need.Bytes {
			return false
		}
		for _, other := range pod.Needs {
			if other.Pool != need.Pool && n.Disks[other.Pool] == disk && disk.Room-need.Bytes < other.Bytes {
				return false
			}
		}
	}
	return true
}

func (n *Node) take(pod *Pod) {
	for _, need := range pod.Needs {
		n.Disks[need.Pool].Room -= need.Bytes
	}
	n.Free = n.Free.Minus(pod.requests())
}

func (n *Node) publishes(pod *Pod) bool {
	return !slices.ContainsFunc(pod.Needs, func(need Need) bool { return n.Disks[need.Pool] == nil })
}

func (r *round) outlook(m *member) Outlook {
	switch {
	case m.Tied || m.shape.pinned:
		return Tied
	case r.templateOf(m) == nil || !r.templateOf(m).emptied(m.Pod).fits(m.Pod):
		return TooLarge
	case r.asked[m.shape.key] != nil && r.asked[m.shape.key].braked != "":
		return r.asked[m.shape.key].braked
	}
	return Helps
}

func (r *round) count(pod *Pod) {
	needs := pod.Needs
	if len(needs) == 0 {
		needs = []Need{{Class: RunnerClass}}
	}
	for _, need := range needs {
		unmet := r.plan.Unmet[need.Class]
		r.plan.Unmet[need.Class] = Unmet{unmet.Pods + 1, placement.Add(unmet.Bytes, need.Bytes)}
	}
}
