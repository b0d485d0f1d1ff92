package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/pkg/engine/internal/ledger"
	"github.com/berth/berth/pkg/engine/internal/state"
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
	// obstacle rejects every node, if it has a reason.
	obstacle Rejection
	// late is something that the pod names and the feed may just be late with. It is zero if there is none.
	late lateObject
}

// A need is the demand on one pool.
type need struct {
	pool   state.Pool
	column *ledger.Column
	bytes  uint64
	// claims is empty for a need that comes from the pod's annotations.
	claims []wanted
	// largest is the size of the largest claim.
	largest uint64
	// tied is set if some claim has a selected or a source node.
	tied bool
	// own has the holds on the claims, which never count against the pod itself.
	own   []*ledger.Hold
	scale placement.Scale
	// annotations are the keys under which a Node in a request may publish the pool.
	annotations []string
}

// wanted is a claim whose volume is still to be made.
type wanted struct {
	key          object.Key
	storageClass string
	bytes        uint64
	selected     string
	// source is the only node on which a clone or restore can be made.
	source    string
	ephemeral bool
}

func (d *demand) empty() bool { return len(d.needs) == 0 && d.obstacle.Reason == placement.Fits }

func (d *demand) notReady(format, name string) {
	d.obstacle = reject(placement.NotReady, "", fmt.Sprintf(format, name))
}

// on leaves out the claims that are selected onto the node: they count as reserved there.
func (n *need) on(node []byte) uint64 {
	if !n.tied {
		return n.bytes
	}
	var bytes uint64
	for _, claim := range n.claims {
		if claim.selected == "" || claim.selected != string(node) {
			bytes = placement.Add(bytes, claim.bytes)
		}
	}
	return bytes
}

// heldByOthers is what other pods hold in an account of the given node.
func (n *need) heldByOthers(id int, a *ledger.Account) uint64 {
	held := a.Held
	for _, h := range n.own {
		if h.Nodes.Has(id) {
			held -= h.Bytes
		}
	}
	return held
}

// landingOfOthers is the part of heldByOthers that is known to come to the node.
func (n *need) landingOfOthers(id int, a *ledger.Account) uint64 {
	landing := a.Landing
	for _, h := range n.own {
		if h.Landing && h.Nodes.Has(id) {
			landing -= h.Bytes
		}
	}
	return landing
}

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
		column:      e.ledger.Column(class.Pool),
		scale:       e.config.Scale(e.catalog.ScaleNames(storageClass, class)...),
		annotations: e.catalog.AnnotationsOf(class.Pool),
	}
	d.needs = append(d.needs, n)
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
	d := &demand{}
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
	class, tracked := e.catalog.Classes[name]
	if !tracked || class.DeviceClass == "" && !e.nodes.IsLocal(name) {
		return
	}
	n := e.need(d, name, class)
	if n == nil {
		return
	}
	w := wanted{key: claim.Key, storageClass: name, bytes: sizeOf(&claim.ClaimSpec), selected: claim.SelectedNode, ephemeral: ephemeral}
	if claim.Source != nil && class.DeviceClass != "" {
		var found bool
		w.source, found = e.known.NodeOf(*claim.Source)
		switch {
		case found:
		case claim.Source.Kind == object.KindClaim:
			d.notReady("the source claim %s has no volume yet", claim.Source.String())
		default:
			// An unknown VolumeSnapshot is no obstacle: its CRD may not be installed, or not be watched.
			d.late = cmp.Or(d.late, lateObject{Key: claim.Source.Key})
		}
	}
	n.claims = append(n.claims, w)
	n.bytes, n.largest = placement.Add(n.bytes, w.bytes), max(n.largest, w.bytes)
	n.tied = n.tied || w.selected != "" || w.source != ""
	if h := e.ledger.HoldOn(claim.Key); h != nil && h.Pool == n.pool {
		n.own = append(n.own, h)
	}
}
