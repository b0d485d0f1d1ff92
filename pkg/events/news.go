package events

import (
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
)

const (
	wakesExtension       = "wakes"
	schedulerUpExtension = "schedulerup"
	termExtension        = "term"
	predecessorExtension = "predecessor"
)

// News is what a heartbeat says of the sidecar's errands. It travels in extensions,
// because a heartbeat that has data is one from a replica that shares a Lease.
type News struct {
	// Wakes is set if the sidecar acts on a request to wake kube-scheduler.
	Wakes bool
	// SchedulerUp is set while the Lease of the scheduler that pods are routed to is being renewed.
	SchedulerUp bool
	// Term is the Lease's holderIdentity while that is this replica's. Predecessor is the one that it replaced, if known.
	Term, Predecessor string
}

// Attach writes the news on a heartbeat.
func (n News) Attach(e *event.Event) {
	if n.Wakes {
		e.SetExtension(wakesExtension, true)
	}
	if n.SchedulerUp {
		e.SetExtension(schedulerUpExtension, true)
	}
	if n.Term != "" {
		e.SetExtension(termExtension, n.Term)
	}
	if n.Predecessor != "" {
		e.SetExtension(predecessorExtension, n.Predecessor)
	}
}

func newsOf(e *event.Event) News {
	isSet := func(extension string) bool {
		set, err := types.ToBool(e.Extensions()[extension])
		return err == nil && set
	}
	text := func(extension string) string {
		value, _ := types.ToString(e.Extensions()[extension]) // It is empty if absent.
		return value
	}
	return News{isSet(wakesExtension), isSet(schedulerUpExtension), text(termExtension), text(predecessorExtension)}
}
