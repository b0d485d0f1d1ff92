package growth

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
)

// ReservedForOthers places the pods on the new nodes of a forecast, as a plan does, and lists the nodes on which
// the first pod would take the room of others. until is when the first of those nodes stops being new.
//
// A pod that takes its own room moves nobody else's, so the pods may ask in any order.
func ReservedForOthers(now time.Time, view *whatif.View, pods []Pod) (nodes []string, until time.Time) {
	r, asking := &round{now: now, view: view, nodes: slices.Collect(view.Nodes.All())}, &pods[0]
	_, members := r.sort(pods)
	reserved, own := map[int]time.Time{}, state.Unknown
	for _, m := range members {
		id, _ := view.Place(m.Demand, r.where(m.shape.usable, func(node *state.Node) bool { return r.isNew(node, m.Patience) }))
		if m.Pod == asking {
			own = id
		} else if id != state.Unknown {
			reserved[id] = r.nodes[id].Object.Created.Add(m.Patience)
		}
	}
	requests := amounts.Requests(asking.Pod)
	for id, ends := range reserved {
		// kube-scheduler can pass a node that does not list all the pod's resources. No other node would be added for that pod.
		if id == own || r.hasRoom(asking, id) || !amounts.Holds(r.nodes[id].Object, requests) {
			continue
		}
		nodes = append(nodes, r.nodes[id].Name)
		until = ledger.Earliest(until, ends)
	}
	return nodes, until
}
