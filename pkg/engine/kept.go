package engine

import (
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
	// Job is what the runner has asked for, and Left the part of it that its job and step pods do not use.
	Job, Left object.Resources
	// Taken is how much of all the room that is kept on the node other pods have taken.
	Taken object.Resources
}

// Keeps lists them in no order.
func (e *Engine) Keeps() []Keep {
	e.lock()
	defer e.unlock()
	keeps := make([]Keep, 0, e.nodes.Keeping())
	for n := range e.nodes.All() {
		var kept amounts.List
		for _, keep := range n.Keeps {
			kept.Add(keep.Left, 1)
		}
		var taken object.Resources
		if n.Object != nil {
			taken = kept.Resources().Beyond(n.Object.Allocatable.Beyond(n.Bound.Resources()))
		}
		for _, keep := range n.Keeps {
			keeps = append(keeps, Keep{keep.Runner, n.Name, keep.Priority, keep.Job.Resources(), keep.Left.Resources(), taken})
		}
	}
	return keeps
}
