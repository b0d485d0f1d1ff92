package admission

import (
	"time"
)

// StatusAnnotation comes back with a Status as its value, on a pod that is created in a dry run.
// So whoever has a kubeconfig can reach berth, through the API server and no other way in.
const StatusAnnotation = "berth.local/status"

// A Status is the state of the replica that the API server called.
type Status struct {
	Ready bool `json:"ready"`
	// Wakes is set if a pod that is kept out for a moment is rejected and woken, which an ignorable entry needs.
	Wakes   bool   `json:"wakes"`
	RouteTo string `json:"routeTo,omitempty"`
	// Routing is false without RouteTo, and while that scheduler is down.
	Routing bool `json:"routing"`
	// Asked is when a scheduler last asked this replica about a pod. It is zero if none has.
	Asked time.Time `json:"asked,omitzero"`
	// LastResorts has CLASS:DOUBT, apart by spaces, for each kind that this replica has taken in the last day.
	LastResorts string `json:"lastResorts,omitempty"`
	// RefusesRelay is set if a relay's probe has just come with the wrong token.
	RefusesRelay bool `json:"refusesRelay,omitempty"`
}
