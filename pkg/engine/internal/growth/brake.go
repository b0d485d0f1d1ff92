package growth

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/state"
)

// brakeLife is the least that a brake lasts. It also lasts for as long as any of the pods that it first stopped is pending.
const brakeLife = time.Hour

// A request is what is remembered of a shape for which nodes have been asked.
type request struct {
	since time.Time
	// nodes has the names of the new nodes that are taken to be the answer. answered stays set once there has been one.
	nodes    map[string]bool
	answered bool
	// asks has the placeholders that were last made for it. A node that meets none of them has come for other pods.
	asks []standing

	braked   Outlook
	brakedAt time.Time
	brakedBy string
	// stopped has the UIDs of the pods that were pending then.
	stopped map[string]bool
}

// A Brake stops the asking for all pods of one shape.
type Brake struct {
	Shape string  `json:"shape"`
	Why   Outlook `json:"why"`
	// Node is the new node that did not help.
	Node string `json:"node"`
}

func (p *Planner) brakes() (brakes []Brake) {
	for key, q := range p.asked {
		if q.braked != "" {
			brakes = append(brakes, Brake{string(key), q.braked, q.brakedBy})
		}
	}
	return brakes
}

// Adopt replaces what the planner remembers with the brakes of another.
func (p *Planner) Adopt(now time.Time, brakes []Brake) {
	p.asked = map[shapeKey]*request{}
	for _, b := range brakes {
		if b.Why.Braked() {
			p.asked[shapeKey(b.Shape)] = &request{braked: b.Why, brakedAt: now, brakedBy: b.Node}
		}
	}
}

func (q *request) mayBeAnswered(node *state.Node) bool {
	return slices.ContainsFunc(q.asks, func(s standing) bool { return amounts.Holds(node.Object, s.requests) && meeting(s.Match)(node.Object) })
}

// noteAsked follows a placeholder for the pod, which the given nodes match.
func (r *round) noteAsked(m *member, ask standing, nodes []*state.Node) {
	if r.asked == nil {
		r.asked = map[shapeKey]*request{}
	}
	q := r.asked[m.shape.key]
	if q == nil {
		q = &request{since: r.now, nodes: map[string]bool{}}
		r.asked[m.shape.key] = q
	}
	if !r.noted[q] {
		r.noted[q], q.asks = true, nil
	}
	q.asks = append(q.asks, ask)
	for _, node := range nodes {
		// An earlier owner may have asked for a node that is older than our own request.
		if r.isNew(node, m.Patience) && amounts.Holds(node.Object, ask.requests) && (!r.publishes(node, m) || node.Object.Created.After(q.since)) {
			q.nodes[node.Name], q.answered = true, true
		}
	}
}

func (r *round) unanswered(m *member) bool {
	q := r.asked[m.shape.key]
	return q != nil && !q.answered && r.now.Sub(q.since) >= m.Patience
}

// noteUnused follows a pod that has not gone to a node with room for it.
func (r *round) noteUnused(m *member, node *state.Node) {
	if q := r.asked[m.shape.key]; q != nil && q.nodes[node.Name] {
		r.stop(q, m.shape, node, NodesUnused)
	}
}

func (r *round) stop(q *request, s *shape, by *state.Node, why Outlook) {
	q.braked, q.brakedAt, q.brakedBy, q.stopped = why, r.now, by.Name, map[string]bool{}
	clear(q.nodes)
	for _, m := range s.pods {
		q.stopped[m.UID] = true
	}
}

// brake judges the nodes that have come, and forgets the requests that have ended.
func (r *round) brake(shapes map[shapeKey]*shape) {
	for key, q := range r.asked {
		s := shapes[key]
		switch {
		case q.braked == "" && s != nil:
			r.judge(q, s)
		case q.braked == "", r.now.Sub(q.brakedAt) >= brakeLife && (s == nil || !slices.ContainsFunc(s.pods, func(m *member) bool { return q.stopped[m.UID] })):
			delete(r.asked, key)
		}
	}
}

func (r *round) judge(q *request, s *shape) {
	first, kept := s.pods[0], map[string]bool{}
	for i := range s.matching.All() {
		node := r.nodes[i]
		// A node can come with its disk between two plans.
		if came := q.nodes[node.Name] || node.Object.Created.After(q.since) && s.usable.Has(i) && r.publishes(node, first) && q.mayBeAnswered(node); !came || !r.isNew(node, 3*first.Patience) {
			continue
		}
		switch isNew := r.isNew(node, first.Patience); {
		case !s.usable.Has(i) && isNew:
			kept[node.Name] = true // Its taints may yet go.
		case !s.usable.Has(i):
			r.stop(q, s, node, NodesUnused)
			return
		case !r.publishes(node, first) && !isNew:
			r.stop(q, s, node, NodesSilent)
			return
		case r.publishes(node, first) && !slices.ContainsFunc(s.pods, func(m *member) bool { return r.fitsWhenEmpty(m, template{node: node.Object, like: i}, nil) }):
			r.stop(q, s, node, NodesTooSmall)
			return
		default:
			kept[node.Name] = true
		}
	}
	q.nodes = kept
}
