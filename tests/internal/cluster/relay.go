package cluster

import (
	"slices"
	"testing"
)

// A Relay is a running berth relay.
type Relay struct {
	*Process
	// URL is for kube-scheduler.
	URL string
}

// RelayTo runs a relay on a free loopback port, and waits until it answers.
func RelayTo(t testing.TB, upstream string, flags ...string) *Relay {
	t.Helper()
	return relayWith(t, nil, slices.Concat([]string{Binary(t), "relay", "--upstream", upstream}, flags))
}

func relayWith(t testing.TB, env, args []string) *Relay {
	t.Helper()
	address := FreeAddress(t)
	r := &Relay{Spawn(t, env, append(args, "--listen", address)...), "http://" + address}
	WaitOK(t, r.URL+"/health/liveness")
	return r
}

// Metric is as a Berth's.
func (r *Relay) Metric(name string, labels ...string) float64 {
	r.t.Helper()
	sum, err := metricAt(r.URL, name, labels)
	Must(r.t, err)
	return sum
}

// WaitState waits until the relay is relaying, deferring or passing.
func (r *Relay) WaitState(state string) {
	r.t.Helper()
	waitMetricAt(r.t, r.URL, 1, "berth_relay_state", []string{state})
}

// Scheduler is one that shows the relay every pod.
func (r *Relay) Scheduler() Scheduler {
	return Scheduler{URL: r.URL, Flags: []string{"--every-pod", "--relay"}}
}

// AnsweredAlone is how many calls berth has not answered.
func (r *Relay) AnsweredAlone() (calls float64) {
	r.t.Helper()
	for _, outcome := range []string{"deferred", "skipped", "unchecked"} {
		calls += r.Metric("berth_relay_calls_total", outcome)
	}
	return calls
}
