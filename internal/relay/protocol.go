package relay

import "time"

// berth and its relay tell each other these things beside the extender's JSON.
const (
	// ReadyHeader is on berth's answers. It is "false" if the replica has no current snapshot, and knows no other that has.
	ReadyHeader = "Berth-Ready"
	// ProbeHeader marks a predicate by which the relay finds out whether berth answers. It is about no pod.
	ProbeHeader = "Berth-Probe"
	// RelayedHeader is on all that a relay sends.
	RelayedHeader = "Berth-Relayed"
)

// ProbeBody is a predicate for a plain pod, which holds nothing.
const ProbeBody = `{"Pod":{"metadata":{"name":"berth-relay"}},"NodeNames":["berth-relay"]}`

// OutOfReach is in the message of a pod that the relay has deferred.
const OutOfReach = "the relay cannot reach it"

const (
	// IdleRoute is berth's. It answers 204 once no room has been kept anywhere for IdleTime, and otherwise 409 at once.
	IdleRoute = "/idle"
	// IdleTime is how long that request is held.
	IdleTime = time.Second
)
