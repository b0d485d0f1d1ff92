package engine

import (
	"math"
	"slices"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// followPinned keeps the requests of a pod that has just gone, for the next pod that its local volume will tie to the node.
func (e *Engine) followPinned(before state.PlacedPod, pod *object.Pod, present bool) {
	if e.config.KeepPinned == 0 || e.config.Mode != Live {
		return
	}
	claimKey := func(name string) object.Key { return object.Key{Namespace: pod.Namespace, Name: name} }
	if present && pod.NodeName != "" && !pod.Finished {
		for _, name := range state.ClaimsOf(pod) {
			e.ledger.Unpin(claimKey(name))
		}
	}
	node := e.nodes.Named(before.Node)
	if node == nil || node.Object == nil || pod.Finished && len(pod.Volumes) == 0 {
		return
	}
	requests := slices.DeleteFunc(before.Takes().Beyond(amounts.OnePod), func(a object.Amount) bool { return !amounts.IsListed(node.Object, a.Name) })
	kept := ledger.Compute{Priority: before.Priority, Kept: e.limits.Apply(pod.Namespace, requests)}
	for _, name := range before.More().Claims {
		claim := e.known.Claims[claimKey(name)]
		if claim == nil || e.nodes.InUse(claim.Key) {
			continue
		}
		if volume := e.known.Volumes[state.Named(claim.Volume)]; volume != nil && e.nodes.HomeOf(volume) == node.Name {
			kept.Claims = append(kept.Claims, claim.Key)
		}
	}
	// A pod with nodeName may have asked for more than the node had.
	fitted := e.hasRoomFor(&object.Pod{NodeName: node.Name, Priority: math.MaxInt32}, kept.Kept)
	if kept.Claims != nil && kept.Kept != nil && fitted {
		e.ledger.KeepPinned(node.ID, kept, e.config.KeepPinned)
	}
}
