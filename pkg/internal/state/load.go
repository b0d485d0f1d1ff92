package state

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/object"
)

// A Keep is the room that one runner keeps on its node. Every replica works it out from the pods.
type Keep struct {
	Runner   object.Key
	Priority int32
	// Job is what the runner has asked for, and Left the part of it that its job and step pods do not use.
	Job, Left amounts.List
}

type jobsOn struct {
	runner object.Key
	node   string
}

// Keeping is the number of runners that keep room.
func (t *Nodes) Keeping() int { return t.keeping }

// KeptFrom is how much of a resource runners on the node have asked for, against a pod of the given priority.
// kept is the part that their jobs do not use yet.
func (n *Node) KeptFrom(priority int32, name corev1.ResourceName) (kept, asked int64) {
	for i := range n.Keeps {
		if keep := &n.Keeps[i]; keep.Priority >= priority {
			kept, asked = kept+keep.Left.Get(name), asked+keep.Job.Get(name)
		}
	}
	return kept, asked
}

// KeepOf is nil if the runner keeps nothing here.
func (n *Node) KeepOf(runner object.Key) *Keep {
	if i := slices.IndexFunc(n.Keeps, func(k Keep) bool { return k.Runner == runner }); i >= 0 {
		return &n.Keeps[i]
	}
	return nil
}

// InUse reports whether a placed pod is known to use the claim.
func (t *Nodes) InUse(claim object.Key) bool { return t.claimUsers[claim] > 0 }

// JobsOf is what a runner's job and step pods request on a node.
func (t *Nodes) JobsOf(runner object.Key, node string) amounts.List {
	return t.jobs[jobsOn{runner, node}]
}

// MovePod follows a change to a placed pod. Either state may be the zero PlacedPod. It reports whether room may have appeared.
func (t *Nodes) MovePod(key object.Key, before, after PlacedPod) (freed bool) {
	t.load(key, after, +1)
	t.load(key, before, -1)
	return before.Node != "" && (before.Node != after.Node || !slices.Equal(before.Takes(), after.Takes()) ||
		!slices.Equal(before.More().Job, after.More().Job))
}

// load puts a pod on its node, or takes it off if sign is -1.
func (t *Nodes) load(key object.Key, pod PlacedPod, sign int64) {
	takes := pod.Takes()
	if takes == nil {
		return
	}
	n, more := t.open(pod.Node), pod.More()
	for _, name := range more.Claims {
		claim := object.Key{Namespace: key.Namespace, Name: name}
		n.ClaimsInUse += int(sign)
		t.claimUsers[claim] += int(sign)
		if t.claimUsers[claim] == 0 {
			delete(t.claimUsers, claim)
		}
	}
	n.Bound.Add(takes, sign)
	switch {
	case !pod.Keeps():
	case sign > 0:
		n.Keeps = append(n.Keeps, Keep{key, pod.Priority, more.Job, more.Job.Beyond(t.jobs[jobsOn{key, n.Name}])})
		t.keeping++
	default:
		// The older entry is the first.
		i := slices.IndexFunc(n.Keeps, func(k Keep) bool { return k.Runner == key })
		n.Keeps = slices.Delete(n.Keeps, i, i+1)
		t.keeping--
	}
	if more.Runner != "" {
		t.countJob(n, object.Key{Namespace: key.Namespace, Name: more.Runner}, takes, sign)
	}
	t.tidy(n)
}

func (t *Nodes) countJob(n *Node, runner object.Key, takes amounts.List, sign int64) {
	jobs := jobsOn{runner, n.Name}
	used := t.jobs[jobs]
	used.Add(takes, sign)
	t.jobs[jobs] = used
	if len(used) == 0 {
		delete(t.jobs, jobs)
	}
	for i := range n.Keeps {
		if keep := &n.Keeps[i]; keep.Runner == runner {
			keep.Left = keep.Job.Beyond(used)
		}
	}
}
