package state

import (
	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/object"
)

// A PlacedPod is a pod that has its node.
type PlacedPod struct {
	Node, UID string
	// Switch is object.Pod's.
	Switch *string
	// Requests is zero once the pod has Finished. It has CPU and memory, in less memory than a list.
	Requests object.Resources
	// more is nil for most pods.
	more     *More
	Priority int32
	// confirmed is the number of the last Resync that has shown the pod unchanged.
	confirmed uint16
	Finished  bool
}

// More is what only some placed pods have.
type More struct {
	// Others is its requests beyond CPU and memory.
	Others amounts.List
	// Runner is a job's.
	Runner string
	// Job is what a runner keeps, from all pods whose priority is no higher than its own.
	Job amounts.List
	// Claims leaves out ephemeral volumes.
	Claims []string
	Labels object.Labels
}

func placedOf(pod *object.Pod) PlacedPod {
	placed := PlacedPod{Node: pod.NodeName, UID: pod.UID, Switch: pod.Switch, Priority: pod.Priority, Finished: pod.Finished}
	if pod.Finished {
		return placed
	}
	placed.Requests = pod.Requests
	more := More{Others: pod.Details().Other, Runner: pod.Runner, Job: amounts.Job(pod), Claims: ClaimsOf(pod)}
	if labels := pod.Details().Labels; len(labels) > 1 || len(labels) == 1 && pod.Runner == "" {
		more.Labels = labels
	}
	if more.Others != nil || more.Runner != "" || more.Job != nil || more.Claims != nil || more.Labels != nil {
		placed.more = new(more)
	}
	return placed
}

// ClaimsOf names the claims that outlive a pod.
func ClaimsOf(pod *object.Pod) (names []string) {
	for _, volume := range pod.Volumes {
		if volume.Template == nil {
			names = append(names, volume.Claim)
		}
	}
	return names
}

// More is zero for most pods.
func (p PlacedPod) More() More { return ptr.Deref(p.more, More{}) }

// Keeps reports whether the pod is a runner that keeps room for its job.
func (p PlacedPod) Keeps() bool { return p.more != nil && p.more.Job != nil }

// Keeping is the same pod with other room for its job.
func (p PlacedPod) Keeping(job amounts.List) PlacedPod {
	more := p.More()
	more.Job = job
	p.more = &more
	return p
}

// Takes is all that the pod takes of its node.
func (p PlacedPod) Takes() amounts.List {
	if p.Node == "" || p.Finished {
		return nil
	}
	takes := amounts.Of(p.Requests, p.More().Others...)
	takes.Add(amounts.OnePod, 1)
	return takes
}

// Object is the pod as far as it is kept.
func (p PlacedPod) Object(key object.Key) *object.Pod {
	pod := &object.Pod{Key: key, UID: p.UID, NodeName: p.Node, Switch: p.Switch, Requests: p.Requests, Priority: p.Priority, Finished: p.Finished}
	more := p.More()
	pod.Runner, pod.JobRequests = more.Runner, more.Job.Exact()
	if more.Others != nil || more.Labels != nil {
		pod.Detail = &object.PodDetail{Other: more.Others, Labels: more.Labels}
	}
	for _, claim := range more.Claims {
		pod.Volumes = append(pod.Volumes, object.PodVolume{Name: claim, Claim: claim})
	}
	return pod
}
