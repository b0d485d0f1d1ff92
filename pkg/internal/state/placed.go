package state

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/internal/amounts"

	"github.com/berth/berth/pkg/object"
)

// A PlacedPod is a pod that has its node.
type PlacedPod struct {
	Node string
	// Switch is object.Pod's.
	Switch *string
	// Requests is zero once the pod has Finished. It has CPU and memory, in less memory than a list, and Others the rest.
	Requests object.Resources
	Others   *amounts.List
	// Actions is nil unless the pod is a job, or a runner that keeps room.
	Actions *ActionsPod
	// confirmed is the number of the last Resync that has shown the pod unchanged.
	confirmed uint32
	Finished  bool
}

// An ActionsPod is what makes a placed pod a job or a runner.
type ActionsPod struct {
	// Runner is a job's.
	Runner string
	// Job is what a runner keeps, from all pods whose priority is no higher than its own.
	Job      amounts.List
	Priority int32
}

func placedOf(pod *object.Pod) PlacedPod {
	placed := PlacedPod{Node: pod.NodeName, Switch: pod.Switch, Finished: pod.Finished}
	if pod.Finished {
		return placed
	}
	placed.Requests = pod.Requests
	if others := pod.Details().Other; others != nil {
		placed.Others = new(amounts.List(others))
	}
	if job := amounts.Job(pod); job != nil {
		placed.Actions = &ActionsPod{pod.Runner, job, pod.Priority}
	} else if pod.Runner != "" {
		placed.Actions = &ActionsPod{Runner: pod.Runner}
	}
	return placed
}

// Keeps reports whether the pod is a runner that keeps room for its job.
func (p PlacedPod) Keeps() bool { return p.Actions != nil && p.Actions.Job != nil }

// Takes is all that the pod takes of its node.
func (p PlacedPod) Takes() amounts.List {
	if p.Node == "" || p.Finished {
		return nil
	}
	takes := amounts.Of(p.Requests, ptr.Deref(p.Others, nil)...)
	takes.Add(amounts.OnePod, 1)
	return takes
}

func (p PlacedPod) object(key object.Key) *object.Pod {
	pod := &object.Pod{Key: key, NodeName: p.Node, Switch: p.Switch, Requests: p.Requests, Finished: p.Finished}
	if p.Actions != nil {
		pod.Runner, pod.Priority = p.Actions.Runner, p.Actions.Priority
	}
	if p.Keeps() {
		job := p.Actions.Job.Resources()
		pod.JobRequests = fmt.Sprintf("cpu=%dm,memory=%d", job.MilliCPU, job.Memory)
	}
	return pod
}
