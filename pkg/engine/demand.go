package engine

import (
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// View is for the commands, whose engine is in mode Fixed and takes no more changes.
func (e *Engine) View() *whatif.View {
	e.lock()
	defer e.unlock()
	return e.view()
}

// view is good for as long as the lock is held.
func (e *Engine) view() *whatif.View {
	return &whatif.View{Known: e.known, Catalog: e.catalog, Policy: e.config.Policy, Limits: e.limits, Nodes: e.nodes, Ledger: e.ledger, Stale: !e.fresh()}
}

// demandOf reads a pod with one of a view's methods, as far as the snapshot can be trusted.
// whole is set if the request carries Node objects.
func (e *Engine) demandOf(read func(*object.Pod) *whatif.Demand, pod *object.Pod, whole bool) *whatif.Demand {
	var d *whatif.Demand
	if e.hasSnapshot() {
		d = read(pod)
	}
	// A stale feed learns of no new claim. Whole Nodes can still be judged as topolvm-scheduler does.
	if d == nil || d.Obstacle.Reason == placement.NotReady && !e.fresh() && whole && len(pod.Capacity) > 0 {
		bare := *pod
		bare.Volumes = nil
		d = read(&bare)
	}
	switch {
	case whole || e.fresh() || d.Obstacle.Reason == placement.BadRequest:
	case e.config.Mode == NoSnapshot && !d.Empty():
		d.NotReady("node names need a snapshot: set feed, or nodeCacheCapable: false")
	case e.config.Mode != NoSnapshot && !e.synced && (!d.Empty() || len(pod.Volumes) > 0):
		d.NotReady("no snapshot has arrived yet")
	case !d.Empty():
		d.NotReady("the snapshot is stale")
	}
	if d.Kept != nil && d.Kept.Home != nil {
		d.Kept.Follows = e.prefer(pod).Outcome == Followed
	}
	return d
}

// A Disk is how the engine sees one claim.
type Disk struct {
	// StorageClass is the claim's own or the default one. It is empty if there is neither.
	StorageClass string
	// Counted is set if the claim is weighed against each node's free space.
	Counted bool
	// Bytes is the disk that its volume takes if it is Counted, and else its size.
	Bytes uint64
}

// DiskOf does not look at whether the claim is bound.
func (e *Engine) DiskOf(spec *object.ClaimSpec) Disk {
	e.lock()
	defer e.unlock()
	name := e.catalog.ClassNameOf(spec)
	if class, _ := e.view().ClassOf(name); class.Factor > 0 {
		return Disk{name, true, class.Takes(whatif.SizeOf(spec), spec.Block)}
	}
	return Disk{StorageClass: name, Bytes: spec.Size}
}
