package growth

import (
	"slices"
	"time"
)

// Barred gives the pods their seats on the new nodes, as a plan does, and lists the nodes on which the
// first pod would take the seats of others. until is when the first of those nodes stops being new.
//
// A pod that takes its seat moves nobody else's, so the pods may ask in any order.
func Barred(now time.Time, nodes []Node, pods []Pod) (barred []string, until time.Time) {
	r, asking := &round{now: now, nodes: nodes}, &pods[0]
	_, members := r.sort(pods)
	seated, taken := map[*Node][]*member{}, map[*Node]time.Time{}
	for _, m := range members {
		for i := range m.shape.usable.All() {
			node := &nodes[i]
			if !r.isNew(node, m.Patience) || !node.fits(m.Pod) || slices.ContainsFunc(seated[node], m.repels) {
				continue
			}
			node.take(m.Pod)
			seated[node], taken[node] = append(seated[node], m), node.Created.Add(m.Patience)
			break
		}
	}
	for i := range nodes {
		node := &nodes[i]
		if len(seated[node]) == 0 || node.fits(asking) || slices.ContainsFunc(seated[node], func(m *member) bool { return m.Pod == asking }) {
			continue
		}
		if barred = append(barred, node.Name); until.IsZero() || taken[node].Before(until) {
			until = taken[node]
		}
	}
	return barred, until
}
