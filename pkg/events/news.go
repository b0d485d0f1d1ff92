package events

import (
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
)

const (
	wakesExtension       = "wakes"
	schedulerUpExtension = "schedulerup"
)

// News is what a heartbeat says of the sidecar's errands. It travels in extensions,
// because a heartbeat that has data is one from a replica that shares a Lease.
type News struct {
	// Wakes is set if the sidecar acts on a request to wake kube-scheduler.
	Wakes bool
	// SchedulerUp is set while the Lease of the scheduler that pods are routed to is being renewed.
	SchedulerUp bool
}

// Attach writes the news on a heartbeat.
func (n News) Attach(e *event.Event) {
	if n.Wakes {
		e.SetExtension(wakesExtension, true)
	}
	if n.SchedulerUp {
		e.SetExtension(schedulerUpExtension, true)
	}
}

func newsOf(e *event.Event) News {
	isSet := func(extension string) bool {
		set, err := types.ToBool(e.Extensions()[extension])
		return err == nil && set
	}
	return News{Wakes: isSet(wakesExtension), SchedulerUp: isSet(schedulerUpExtension)}
}
