package engine

import (
	"maps"
	"slices"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// Kept room is a promise to one tenant at the cost of the others. This file keeps it to what was checked when the runner was placed.

// limitJob is a placed pod with the room that it may keep, in place of what it asks for. A pod that is known keeps no more
// than it did. A new one keeps nothing unless all of it fits, which can be told only if it has just come, and not in a resync.
func (e *Engine) limitJob(pod *object.Pod, present, justCame bool) *object.Pod {
	if pod.JobRequests == "" && len(e.cut) == 0 {
		return pod
	}
	delete(e.cut, pod.Key)
	asked := amounts.Job(pod)
	if !present || pod.NodeName == "" || pod.Finished || asked == nil {
		return pod
	}
	job := e.limits.Apply(pod.Namespace, asked)
	if last, known := e.known.Placed[pod.Key]; known && last.UID == pod.UID {
		job = job.Within(last.More().Job)
	} else if justCame && !e.hasRoomFor(pod, job) {
		job = job.Within(e.passedWith(pod))
	}
	if slices.Equal(job, asked) {
		return pod
	}
	e.cut[pod.Key] = job
	limited := *pod
	limited.JobRequests = job.Exact()
	return &limited
}

// passedWith is the room with which berth has passed the runner's node. Another pod may have taken some of that since.
func (e *Engine) passedWith(runner *object.Pod) amounts.List {
	h, id := e.ledger.HoldOn(ledger.ComputeKey(runner.Key)), e.nodes.IDOf(runner.NodeName)
	if h == nil || h.Compute == nil || id == state.Unknown || !h.Nodes.Has(id) {
		return nil
	}
	return h.Compute.Job
}

func (e *Engine) hasRoomFor(runner *object.Pod, job amounts.List) bool {
	node := e.nodes.Named(runner.NodeName)
	if node == nil || node.Object == nil {
		return false
	}
	own := amounts.Requests(runner)
	return !slices.ContainsFunc(job.Beyond(e.nodes.JobsOf(runner.Key, node.Name)), func(amount object.Amount) bool {
		allocatable, _ := amounts.Allocatable(node.Object, amount.Name)
		kept, _ := node.KeptFrom(runner.Priority, amount.Name)
		return amount.Value > allocatable-node.Bound.Get(amount.Name)-own.Get(amount.Name)-kept
	})
}

// dropImpossibleKeeps follows a resync. It ends the room of the runners whose jobs could not have fitted even an empty node.
func (e *Engine) dropImpossibleKeeps() {
	maps.DeleteFunc(e.cut, func(key object.Key, _ amounts.List) bool { return e.known.Placed[key].Node == "" })
	for n := range e.nodes.All() {
		for _, keep := range slices.Clone(n.Keeps) {
			own := e.known.Placed[keep.Runner].Takes()
			if n.Object == nil || slices.ContainsFunc(keep.Job, func(amount object.Amount) bool {
				allocatable, _ := amounts.Allocatable(n.Object, amount.Name)
				return amount.Value > allocatable-own.Get(amount.Name)
			}) {
				e.cutTo(keep.Runner, nil)
			}
		}
	}
}

func (e *Engine) cutTo(runner object.Key, job amounts.List) {
	before := e.known.Placed[runner]
	if job = before.More().Job.Within(job); !slices.Equal(job, before.More().Job) {
		e.known.Placed[runner], e.cut[runner] = before.Keeping(job), job
		e.nodes.MovePod(runner, before, e.known.Placed[runner])
		e.notice(computeFreed)
	}
}

// A cutRunner tells another replica of a limit that it cannot work out, not having seen the runner placed.
type cutRunner struct {
	object.Key
	UID string `json:"uid,omitempty"`
	// Keeps is written like the annotation, and empty for nothing.
	Keeps string `json:"keeps,omitempty"`
}

func (e *Engine) cutRunners() (runners []cutRunner) {
	for key, job := range e.cut {
		runners = append(runners, cutRunner{key, e.known.Placed[key].UID, job.Exact()})
	}
	return runners
}

func (e *Engine) takeCuts(runners []cutRunner) {
	for _, r := range runners {
		if e.known.Placed[r.Key].UID == r.UID {
			e.cutTo(r.Key, amounts.Job(&object.Pod{JobRequests: r.Keeps}))
		}
	}
}
