package relay

import (
	"errors"
	"sync"
	"time"
)

const (
	// settleTime is how long probes must go well to end an outage that no call has ended.
	// It outlasts kube-scheduler's longest back-off and longestRest together.
	settleTime = 30 * time.Second
	// longestRest bounds how long calls stay away from a berth that answers probes but not them.
	longestRest = 10 * time.Second
)

// An outage follows how long berth has been out of reach, which is all that the relay knows.
type outage struct {
	grace time.Duration

	mu sync.Mutex
	// cause is the last failure. It is nil while calls go to berth.
	cause error
	// since is the first failure. It outlives cause, so that a berth which fails every call cannot have the grace start anew.
	since, lastFailure time.Time
	// restUntil is the earliest time at which a probe can clear cause.
	restUntil time.Time
}

// A State is what the relay does with calls.
type State string

// The states.
const (
	// Relaying has berth answer.
	Relaying State = "relaying"
	// Deferring passes plain pods, and has the others wait.
	Deferring State = "deferring"
	// Passing passes every pod, because the grace is over.
	Passing State = "passing"
)

// A Status is what StatusRoute serves.
type Status struct {
	State State `json:"state"`
	// Cause and OutageSeconds are empty while the relay is Relaying.
	Cause         string  `json:"cause,omitempty"`
	OutageSeconds float64 `json:"outageSeconds,omitempty"`
	TokenRefused  bool    `json:"tokenRefused,omitempty"`
}

// StatusRoute is served on both of the relay's ports.
const StatusRoute = "/relay"

func (o *outage) status(now time.Time) Status {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cause == nil {
		return Status{State: Relaying}
	}
	status := Status{Deferring, o.cause.Error(), now.Sub(o.since).Seconds(), errors.Is(o.cause, errToken)}
	if now.Sub(o.since) >= o.grace {
		status.State = Passing
	}
	return status
}

// probed notes a probe's outcome. One that began before the last failure proves nothing.
func (o *outage) probed(began, now time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err != nil:
		o.fail(now, err)
	case began.Before(o.lastFailure) || now.Before(o.restUntil):
	default:
		o.cause = nil
	}
}

// called notes a call's outcome. The longer calls have been failing, the longer they rest after each failure.
func (o *outage) called(now time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		o.cause, o.since = nil, time.Time{}
		return
	}
	o.fail(now, err)
	o.restUntil = now.Add(min(now.Sub(o.since)/2, longestRest))
}

func (o *outage) fail(now time.Time, err error) {
	if o.since.IsZero() || o.cause == nil && now.Sub(o.lastFailure) > settleTime {
		o.since = now
	}
	o.cause, o.lastFailure = err, now
}
