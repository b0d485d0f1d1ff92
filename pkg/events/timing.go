package events

import "time"

// Failover rests on these timings, which the sidecar and the function share. They are short
// because storage pods wait while they run out. TestFailoverTimings says how they must relate.
const (
	// HeartbeatInterval is how often a healthy sidecar vouches for the snapshot.
	HeartbeatInterval = time.Second
	// AckTimeout is how long the function may take no heartbeat before its sidecar leaves the election.
	AckTimeout = 2500 * time.Millisecond

	// LeaseDuration is how long the Lease must go unrenewed before another sidecar takes it.
	// Its holder asks for longer while writes are slow.
	LeaseDuration = 4 * time.Second
	// LeaseRenewDeadline is how long a renewal may be overdue before the holder stops deciding. It goes on trying.
	LeaseRenewDeadline = 2 * time.Second
	// LeaseRetryPeriod is the pause between renewals. The others read the Lease twice as often.
	LeaseRetryPeriod = 500 * time.Millisecond

	// LapseTime is how long ownership lasts without a heartbeat that confirms it.
	LapseTime = 3 * time.Second
	// QuietTime is how long a new owner that is not given the previous owner's holds waits for them to settle into claims.
	QuietTime = 3 * time.Second
	// FallbackTime is how long storage pods are kept waiting for an owner.
	FallbackTime = 15 * time.Second
	// EndpointLag is how long a Service may go on choosing a replica that has turned unready.
	// It covers three failed probes, 2 s apart, and the update of the endpoints.
	EndpointLag = 10 * time.Second
)
