package state

import (
	"fmt"

	"github.com/berth/berth/pkg/object"
)

// A PlacedPod is a pod that has its node.
type PlacedPod struct {
	Node string
	// Switch is object.Pod's.
	Switch *string
	// Requests is zero once the pod has finished.
	Requests object.Resources
	// Actions is nil unless the pod is a job, or a runner that keeps room.
	Actions *ActionsPod
	// confirmed is the number of the last Resync that has shown the pod unchanged.
	confirmed uint32
}

// An ActionsPod is what makes a placed pod a job or a runner.
type ActionsPod struct {
	// Runner is a job's.
	Runner string
	// Job is what a runner keeps, from all pods whose priority is no higher than its own.
	Job      object.Resources
	Priority int32
}

func placedOf(pod *object.Pod) PlacedPod {
	placed := PlacedPod{Node: pod.NodeName, Switch: pod.Switch}
	if pod.Finished {
		return placed
	}
	job, _ := pod.Job() // A bad value keeps no room.
	if placed.Requests = pod.Requests; job != (object.Resources{}) {
		placed.Actions = &ActionsPod{pod.Runner, job, pod.Priority}
	} else if pod.Runner != "" {
		placed.Actions = &ActionsPod{Runner: pod.Runner}
	}
	return placed
}

// Keeps reports whether the pod is a runner that keeps room for its job.
func (p PlacedPod) Keeps() bool { return p.Actions != nil && p.Actions.Job != object.Resources{} }

func (p PlacedPod) object(key object.Key) *object.Pod {
	pod := &object.Pod{Key: key, NodeName: p.Node, Switch: p.Switch, Requests: p.Requests}
	if p.Actions != nil {
		pod.Runner, pod.Priority = p.Actions.Runner, p.Actions.Priority
	}
	if p.Keeps() {
		pod.JobRequests = fmt.Sprintf("cpu=%dm,memory=%d", p.Actions.Job.MilliCPU, p.Actions.Job.Memory)
	}
	return pod
}
