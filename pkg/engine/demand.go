package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	// defaultClaimSize is what TopoLVM makes for a claim that states no size.
	defaultClaimSize = 1 << 30
	// maxClasses bounds the work per node that one pod can ask for.
	maxClasses = 64
)

func sizeOf(spec *object.ClaimSpec) uint64 {
	if spec.Size == 0 {
		return defaultClaimSize
	}
	return spec.Size
}

// A demand is what a pod still needs made. It is worked out once, before the loop over nodes.
type demand struct {
	// needs is in the alphabetical order of the pools.
	needs []*need
	// byDefault is the need on state.DefaultPool, if any. aliased has what needsWith has worked out.
	byDefault *need
	aliased   map[state.Alias][]*need
	// refused has the nodes that have lately refused one of the claims. A later refusal has a later time.
	refused map[string]time.Time
	// compute is nil unless the verb is a filter and runners keep room.
	compute *computeNeed
	// obstacle rejects every node, if it has a reason.
	obstacle Rejection
	// late is something that the pod names and the feed may just be late with. It is zero if there is none.
	late lateObject
}

func (d *demand) empty() bool {
	return len(d.needs) == 0 && d.compute == nil && d.obstacle.Reason == placement.Fits
}

func (d *demand) notReady(format, name string) {
	d.obstacle = reject(placement.NotReady, "", fmt.Sprintf(format, name))
}

// filterDemandOf is what a filter judges: disk, and CPU and memory.
func (e *Engine) filterDemandOf(pod *object.Pod, whole bool) *demand {
	d := e.demandOf(pod, whole)
	d.compute = e.computeOf(pod)
	return d
}

// demandOf is the pod's demand on disk.
func (e *Engine) demandOf(pod *object.Pod, whole bool) *demand {
	d := &demand{}
	if e.hasSnapshot() && len(pod.Volumes) > 0 {
		d = e.claimDemand(pod)
		// A stale feed learns of no new claim. Whole Nodes can still be judged as topolvm-scheduler does.
		if d.obstacle.Reason == placement.NotReady && !e.fresh() && whole && len(pod.Capacity) > 0 {
			d = e.annotatedDemand(pod)
		}
	} else if len(pod.Capacity) > 0 {
		d = e.annotatedDemand(pod)
	}
	slices.SortFunc(d.needs, func(a, b *need) int { return a.pool.Compare(b.pool) })

	if whole || e.fresh() || d.obstacle.Reason == placement.BadRequest {
		return d
	}
	switch {
	case e.config.Mode == NoSnapshot && !d.empty():
		d.obstacle = reject(placement.NotReady, "", "node names need a snapshot: set feed, or nodeCacheCapable: false")
	case e.config.Mode != NoSnapshot && !e.synced && (!d.empty() || len(pod.Volumes) > 0):
		d.obstacle = reject(placement.NotReady, "", "no snapshot has arrived yet")
	case !d.empty():
		d.obstacle = reject(placement.NotReady, "", "the snapshot is stale")
	}
	return d
}

// need finds or adds the need for a class. It is nil if the pod has too many.
func (e *Engine) need(d *demand, storageClass string, class state.Class) *need {
	if i := slices.IndexFunc(d.needs, func(n *need) bool { return n.pool == class.Pool }); i >= 0 {
		return d.needs[i]
	}
	if len(d.needs) == maxClasses {
		d.obstacle = reject(placement.BadRequest, "", fmt.Sprintf("more than %d classes", maxClasses))
		return nil
	}
	n := &need{
		pool:        class.Pool,
		name:        e.catalog.NameOf(class.Pool),
		column:      e.ledger.Column(class.Pool),
		scale:       e.config.Scale(e.catalog.ScaleNames(storageClass, class)...),
		annotations: e.catalog.AnnotationsOf(class.Pool),
	}
	if d.needs = append(d.needs, n); n.pool == state.DefaultPool {
		d.byDefault = n
	}
	return n
}

func (e *Engine) annotatedDemand(pod *object.Pod) *demand {
	d := &demand{}
	for _, key := range slices.Sorted(maps.Keys(pod.Capacity)) {
		device, ok := e.catalog.DeviceClassOf(key)
		if !ok {
			continue
		}
		bytes, err := placement.ParseSize(pod.Capacity[key])
		if err != nil {
			d.obstacle = reject(placement.BadRequest, device, fmt.Sprintf("%s is %.40q: %v", device, pod.Capacity[key], err))
			break
		}
		n := e.need(d, "", e.catalog.DeviceClass(device))
		if n == nil {
			break
		}
		n.bytes = placement.Add(n.bytes, bytes)
	}
	return d
}

func (e *Engine) claimDemand(pod *object.Pod) *demand {
	d := &demand{refused: map[string]time.Time{}}
	seen := map[object.Key]bool{}
	for _, volume := range pod.Volumes {
		key := pod.ClaimOf(volume)
		if seen[key] {
			continue
		}
		seen[key] = true
		claim := e.known.Claims[key]
		if claim == nil && volume.Template != nil {
			claim = &object.Claim{Key: key, ClaimSpec: *volume.Template}
		}
		// An ephemeral claim with another owner is left over from an earlier pod of the same name.
		if claim == nil || volume.Template != nil && claim.OwnerUID != "" && pod.UID != "" && claim.OwnerUID != pod.UID {
			d.notReady("claim %s is not known yet", key.String())
			d.late = lateFor(pod)
		} else if claim.Volume == "" {
			e.want(d, pod, claim, volume.Template != nil)
		}
	}
	for _, n := range d.needs {
		e.matchExisting(n)
	}
	return d
}

// want adds an unbound claim to the demand, if its volume takes a node's own disk.
func (e *Engine) want(d *demand, pod *object.Pod, claim *object.Claim, ephemeral bool) {
	name := e.catalog.ClassNameOf(&claim.ClaimSpec)
	if name != "" && e.known.Classes[state.Named(name)] == nil {
		d.notReady("StorageClass %s is not known yet", name)
		d.late = lateFor(pod)
		return
	}
	class, steered := e.catalog.Classes[name]
	// Until a class has published for single nodes, nothing says that it has a node's disk to count.
	if class.DeviceClass == "" && !e.nodes.IsLocal(name) {
		class.Factor, steered = 0, steered && class.Local
	}
	if !steered {
		return
	}
	w := wanted{Claim: claim, storageClass: name, bytes: class.Takes(sizeOf(&claim.ClaimSpec), claim.Block), ephemeral: ephemeral}
	if claim.Source != nil {
		w.source = e.sourceNode(d, pod, *claim.Source, class.Local)
	}
	if w.bytes == 0 && w.source == "" {
		return
	}
	n := e.need(d, name, class)
	if n == nil {
		return
	}
	n.claims, n.bytes = append(n.claims, w), placement.Add(n.bytes, w.bytes)
	n.varies, n.several = n.varies || claim.SelectedNode != "" || w.source != "", n.several || class.Several
	if h := e.ledger.HoldOn(claim.Key); h != nil && h.Pool == n.pool {
		n.own = append(n.own, h)
	}
	e.ledger.RefusedBy(claimID(claim), d.refused)
}

// sourceNode is the node that a clone or restore is tied to, if any.
func (e *Engine) sourceNode(d *demand, pod *object.Pod, source object.Source, local bool) string {
	node, found := e.nodes.SourceNode(e.known, source, local)
	switch {
	case found:
	case source.Kind == object.KindVolumeSnapshot:
		// An unknown VolumeSnapshot is no obstacle: its CRD may not be installed, or not be watched.
		d.late = cmp.Or(d.late, lateObject{Key: source.Key})
	case !slices.ContainsFunc(pod.Volumes, func(v object.PodVolume) bool { return pod.ClaimOf(v) == source.Key }):
		// A source of the pod's own is made on the node that the pod gets.
		d.notReady("the source claim %s has no volume yet", source.String())
	}
	return node
}
