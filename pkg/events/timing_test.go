package events

import (
	"testing"
	"time"
)

func TestFailoverTimings(t *testing.T) {
	retry := LeaseRetryPeriod
	// These count from the last renewal. At worst the holder's last heartbeat leaves just before it stands down.
	lastAnswer := LeaseRetryPeriod + LeaseRenewDeadline + LapseTime
	earliestSuccessor := LeaseDuration + QuietTime
	// A candidate can be half a retry late in seeing the last renewal, and as much in taking the Lease.
	latestSuccessor := retry + LeaseDuration + QuietTime

	for _, rule := range []struct {
		what            string
		shorter, longer time.Duration
	}{
		{"one lost heartbeat does not cost the Lease", 2 * HeartbeatInterval, AckTimeout},
		{"a sidecar stands down before its function's ownership lapses", AckTimeout, LapseTime},
		{"a renewal can be tried twice", retry, LeaseRenewDeadline},
		{"a holder stands down before the Lease runs out", LeaseRetryPeriod + LeaseRenewDeadline, LeaseDuration},
		{"two owners never answer at once", lastAnswer, earliestSuccessor},
		{"nobody falls back while a successor is on its way", AckTimeout + latestSuccessor, FallbackTime},
		{"a successor answers while it still repeats its wakes", QuietTime, LapseTime + EndpointLag},
		{"a killed owner holds storage pods up for less than 10 s", latestSuccessor + HeartbeatInterval, 10 * time.Second},
		{"a dead sidecar holds storage pods up for less than 15 s", max(latestSuccessor, LapseTime+EndpointLag), 15 * time.Second},
	} {
		if rule.shorter >= rule.longer {
			t.Errorf("%s only if %v is less than %v", rule.what, rule.shorter, rule.longer)
		}
	}
}
