package whatif

import (
	"cmp"
	"slices"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Resident is a placed pod with its name.
type Resident struct {
	Key object.Key
	state.PlacedPod
}

// Residents lists, by node, the pods that a pod may preempt. It takes time in proportion to all pods.
func (v *View) Residents(d *Demand, nodes state.NodeSet) map[int][]Resident {
	wanted := map[string]int{}
	for id := range nodes.All() {
		wanted[v.Nodes.At(id).Name] = id
	}
	residents := map[int][]Resident{}
	for key, pod := range v.Known.Placed {
		if pod.Priority >= d.Pod.Priority || pod.Finished || pod.UID == "" {
			continue
		}
		id, isWanted := wanted[pod.Node]
		// What a job frees goes back to the room that its runner keeps.
		runner := v.Known.Placed[object.Key{Namespace: key.Namespace, Name: pod.More().Runner}]
		if isWanted && (!runner.Keeps() || runner.Node != pod.Node || runner.Priority < d.Pod.Priority) {
			residents[id] = append(residents[id], Resident{key, pod})
		}
	}
	return residents
}

// MoreVictims is the UIDs of the pods that have to go as well as the chosen ones, for the pod to fit with
// the room still kept. It is false if evicting all would not do. Like kube-scheduler, it takes all
// off the node, and then puts back as many as it can, the most important first. It leaves the view as it was.
func (v *View) MoreVictims(d *Demand, id int, residents []Resident, chosen []string) (more []string, fits bool) {
	node := v.change(id)
	defer func(takes amounts.List) { node.takes = takes }(slices.Clone(node.takes))
	hasRoom := func() bool { return v.Check(d, &Node{ID: id}, WithoutHolds).Reason == placement.Fits }
	for _, r := range residents {
		node.takes.Add(r.Takes(), -1)
	}
	if !hasRoom() {
		return nil, false
	}
	slices.SortFunc(residents, func(a, b Resident) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Key.String(), b.Key.String()))
	})
	for _, r := range residents {
		if slices.Contains(chosen, r.UID) {
			continue
		}
		node.takes.Add(r.Takes(), 1)
		if !hasRoom() {
			node.takes.Add(r.Takes(), -1)
			more = append(more, r.UID)
		}
	}
	return more, true
}
