package state

import (
	"slices"

	"github.com/berth/berth/pkg/object"
)

// A Keep is the room that one runner keeps on its node. It follows from the pods alone, so every replica knows it.
type Keep struct {
	Runner   object.Key
	Priority int32
	// Job is what the runner has asked for, and Left the part of it that its job and step pods do not use.
	Job, Left object.Resources
}

type jobsOn struct {
	runner object.Key
	node   string
}

// Keeping is the number of runners that keep room.
func (t *Nodes) Keeping() int { return t.keeping }

// KeptFrom is the room on the node that a pod of the given priority may not take.
func (n *Node) KeptFrom(priority int32) (kept object.Resources) {
	for i := range n.Keeps {
		if n.Keeps[i].Priority >= priority {
			kept = kept.Plus(n.Keeps[i].Left)
		}
	}
	return kept
}

// AskedFrom is KeptFrom with the part that jobs already use.
func (n *Node) AskedFrom(priority int32) (asked object.Resources) {
	for i := range n.Keeps {
		if n.Keeps[i].Priority >= priority {
			asked = asked.Plus(n.Keeps[i].Job)
		}
	}
	return asked
}

// KeepOf is nil if the runner keeps nothing here.
func (n *Node) KeepOf(runner object.Key) *Keep {
	if i := slices.IndexFunc(n.Keeps, func(k Keep) bool { return k.Runner == runner }); i >= 0 {
		return &n.Keeps[i]
	}
	return nil
}

// MovePod follows a change to a placed pod. Either state may be the zero PlacedPod. It reports whether room may have appeared.
func (t *Nodes) MovePod(key object.Key, before, after PlacedPod) (freed bool) {
	t.load(key, after)
	if before.Node == "" {
		return false
	}
	n := t.open(before.Node)
	n.Bound = n.Bound.Minus(before.Requests)
	if before.Keeps() {
		// The older entry is the first.
		i := slices.IndexFunc(n.Keeps, func(k Keep) bool { return k.Runner == key })
		n.Keeps = slices.Delete(n.Keeps, i, i+1)
		t.keeping--
	}
	t.countJob(n, key, before, object.Resources{}.Minus(before.Requests))
	t.tidy(n)
	return before.Node != after.Node || before.Requests != after.Requests || before.Keeps() && (!after.Keeps() || *before.Actions != *after.Actions)
}

func (t *Nodes) load(key object.Key, pod PlacedPod) {
	if pod.Requests == (object.Resources{}) && !pod.Keeps() {
		return
	}
	n := t.open(pod.Node)
	n.Bound = n.Bound.Plus(pod.Requests)
	if pod.Keeps() {
		n.Keeps = append(n.Keeps, Keep{key, pod.Actions.Priority, pod.Actions.Job, pod.Actions.Job.Beyond(t.jobs[jobsOn{key, n.Name}])})
		t.keeping++
	}
	t.countJob(n, key, pod, pod.Requests)
}

func (t *Nodes) countJob(n *Node, key object.Key, pod PlacedPod, change object.Resources) {
	if pod.Actions == nil || pod.Actions.Runner == "" {
		return
	}
	jobs := jobsOn{object.Key{Namespace: key.Namespace, Name: pod.Actions.Runner}, n.Name}
	used := t.jobs[jobs].Plus(change)
	if t.jobs[jobs] = used; used == (object.Resources{}) {
		delete(t.jobs, jobs)
	}
	for i := range n.Keeps {
		if keep := &n.Keeps[i]; keep.Runner == jobs.runner {
			keep.Left = keep.Job.Beyond(used)
		}
	}
}
