package engine

import (
	"slices"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/object"
)

// KeepsRoom reports whether a Predicate can turn down a pod that has no claim and asks for nothing of berth.
func (e *Engine) KeepsRoom() bool {
	e.lock()
	defer e.unlock()
	return e.view().KeepsRoom()
}

// A Keep is the room that one runner keeps for its job.
type Keep struct {
	Runner   object.Key
	Node     string
	Priority int32
	// Job is what the runner may keep, and Left the part of it that neither its job and step pods nor any others use.
	Job, Left object.Resources
	// Others is the rest of Left, as in nvidia.com/gpu=1, or empty.
	Others string
	// Taken is how much of all the room that is kept on the node other pods have taken.
	Taken object.Resources
}

// Keeps lists them in no order.
func (e *Engine) Keeps() []Keep {
	e.lock()
	defer e.unlock()
	keeps := make([]Keep, 0, e.nodes.Keeping())
	for n := range e.nodes.All() {
		var taken amounts.List
		for _, keep := range n.Keeps {
			taken.Add(keep.Left, 1)
		}
		var free amounts.List
		for _, amount := range taken {
			if n.Object != nil {
				allocatable, _ := amounts.Allocatable(n.Object, amount.Name)
				free.Add(amounts.List{{Name: amount.Name, Value: max(0, allocatable-n.Bound.Get(amount.Name))}}, 1)
			}
		}
		taken = taken.Beyond(free)
		for _, keep := range n.Keeps {
			left := keep.Left.Within(free)
			free = free.Beyond(left)
			k := Keep{Runner: keep.Runner, Node: n.Name, Priority: keep.Priority, Job: keep.Job.Resources(), Left: left.Resources(), Taken: taken.Resources()}
			if others := left.Others(); others != nil {
				k.Others = others.String()
			}
			keeps = append(keeps, k)
		}
	}
	return keeps
}

// WhyCut is empty unless a pod keeps, or would keep, less than its annotation asks for.
func (e *Engine) WhyCut(pod *object.Pod) string {
	e.lock()
	defer e.unlock()
	asked := amounts.Job(pod)
	allowed := e.limits.Apply(pod.Namespace, asked)
	kept, isCut := e.cut[pod.Key]
	keeps := func(room amounts.List) string {
		if len(room) == 0 {
			return object.JobRequestsAnnotation + " keeps nothing"
		}
		return object.JobRequestsAnnotation + " keeps only " + room.String()
	}
	switch {
	case isCut && pod.NodeName != "" && !slices.Equal(kept, allowed):
		return keeps(kept) + ": the rest did not fit when the pod was placed, or was added later"
	case !slices.Equal(allowed, asked):
		return keeps(allowed) + ", because of berth's settings keep-max and keep-namespaces"
	}
	return ""
}
