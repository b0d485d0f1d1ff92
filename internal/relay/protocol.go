package relay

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
