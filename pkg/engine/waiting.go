package engine

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/object"
)

// A Waiter is one pending pod's need for one class of local disk.
type Waiter struct {
	Class string
	// Reason is one of WaitReasons.
	Reason string
	// Since is when the pod was created, or zero.
	Since time.Time
}

const (
	waitsForRoom   = "room"
	waitsForVolume = "provisioning"
	waitsForOthers = "other"
	waitsUntried   = "untried"
)

// WaitReasons lists why a pod may wait.
func WaitReasons() []string {
	return []string{waitsForRoom, waitsForVolume, waitsForOthers, waitsUntried}
}

// Waits goes by kube-scheduler's last word on each pod. It leaves out those that are gated or being deleted.
func (e *Engine) Waits() (waits []Waiter) {
	pending, _, _ := e.backlog()
	for chunk := range slices.Chunk(pending, podsPerLock) {
		waits = e.appendWaits(waits, chunk)
	}
	return waits
}

func (e *Engine) appendWaits(waits []Waiter, pods []*object.Pod) []Waiter {
	e.lock()
	defer e.unlock()
	view := e.view()
	for _, pod := range pods {
		backlog, reason := ptr.Deref(pod.Backlog, object.Backlog{}), waitsUntried
		switch {
		case backlog.Verdict == object.Gated:
			continue
		case view.SelectedNode(pod) != "":
			reason = waitsForVolume
		case backlog.Verdict == object.LacksRoom:
			reason = waitsForRoom
		case backlog.Verdict == object.LacksOthers:
			reason = waitsForOthers
		}
		for _, need := range view.DiskDemand(pod).Needs {
			waits = append(waits, Waiter{need.Pool.Name, reason, backlog.Since})
		}
	}
	return waits
}
