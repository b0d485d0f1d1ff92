package events

import (
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection"
)

func TestFailoverTimings(t *testing.T) {
	retry := LeaseRetryPeriod + time.Duration(leaderelection.JitterFactor*float64(LeaseRetryPeriod))
	// These count from the last renewal. At worst the holder's last heartbeat leaves just before it stands down.
	lastAnswer := LeaseRetryPeriod + LeaseRenewDeadline + LapseTime
	earliestSuccessor := LeaseDuration + QuietTime
	// A candidate can be a retry late in seeing the last renewal, and another in taking the Lease.
	latestSuccessor := retry + LeaseDuration + retry + QuietTime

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
		{"a dead sidecar holds storage pods up for less than 15 s", max(latestSuccessor, LapseTime+EndpointLag), 15 * time.Second},
	} {
		if rule.shorter >= rule.longer {
			t.Errorf("%s only if %v is less than %v", rule.what, rule.shorter, rule.longer)
		}
	}
}
