package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/ledger"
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

// SizeOf is the size of the volume that is made for a claim.
func SizeOf(spec *object.ClaimSpec) uint64 { return cmp.Or(spec.Size, defaultClaimSize) }

// A Demand is a pod, read once before the loop over nodes.
type Demand struct {
	Pod *object.Pod
	// Needs is the disk that is still to be taken, in the alphabetical order of the pools.
	Needs []*Need
	// Job is the room that the pod is to keep, if it is a runner.
	Job amounts.List
	// Kept is nil unless the pod has to mind the room that runners keep.
	Kept *Kept
	// Obstacle rejects every node, if it has a reason.
	Obstacle Fault
	// Unseen is set if the pod names a claim or a class that the feed may just be late with.
	// UnseenSnapshot is such a VolumeSnapshot, which is no obstacle: its CRD may not be installed, or not be watched.
	Unseen         bool
	UnseenSnapshot object.Key

	// waived is the last of the doubts that Check does without.
	waived Doubt
	// requested is what requests has worked out.
	requested amounts.List
	// unplaced has the claims that have no node yet, the smallest first. matchable is set if an existing volume serves one.
	unplaced  []*Claim
	matchable bool
	// byDefault is the need on state.DefaultPool, if any. aliased has what needsWith has worked out.
	byDefault *Need
	aliased   map[state.Alias][]*Need
	// refused has the nodes that have lately refused one of the claims.
	refused map[string]time.Time
	// These are for kube-scheduler's filters.
	newcomer    *filters.Newcomer
	attachments []attachment
	zonal       []*object.Volume
}

// A Need is the demand on one pool.
type Need struct {
	Pool state.Pool
	// Class is what messages call the pool.
	Class string
	Bytes uint64
	// Claims is empty for a need that comes from the pod's annotations.
	Claims []*Claim
	Scale  placement.Scale
	// Own has the holds on the claims, which never count against the pod itself.
	Own []*ledger.Hold

	resource corev1.ResourceName
	// annotations are the keys under which a Node in a request may publish the pool.
	annotations []string
	// varies is set if the need is not the same on every node.
	varies bool
	// These are from the traits of the claims' classes.
	several, guessed, heals bool
	headroom                []drivers.Share
	// column is the pool's in the ledger of the view that last asked.
	column *ledger.Column
	view   *View
}

// A Claim is one that has no volume yet.
type Claim struct {
	*object.Claim
	StorageClass string
	// Bytes is the disk that a new volume would take.
	Bytes uint64
	// SourceNode is the only node on which a clone or restore can be made.
	SourceNode string
	Ephemeral  bool

	// mayLeaveSource is set if it is only a guess that the volume must be made on SourceNode.
	mayLeaveSource bool
	offers
	// match is the existing volume that it would take on the node that was last judged, or nil.
	match *offer
}

// Empty reports whether berth has nothing to say about the pod.
func (d *Demand) Empty() bool {
	return len(d.Needs) == 0 && d.Kept == nil && d.Obstacle.Reason == placement.Fits
}

// requests has the pod's place among the node's pods too.
func (d *Demand) requests() amounts.List {
	if d.requested == nil {
		d.requested = amounts.Requests(d.Pod).Plus(amounts.OnePod)
	}
	return d.requested
}

// NotReady makes it an obstacle that berth cannot judge the pod for now.
func (d *Demand) NotReady(why string) { d.Obstacle = Fault{Reason: placement.NotReady, Detail: why} }

// Demand reads all that a pod needs.
func (v *View) Demand(pod *object.Pod) *Demand {
	d := v.DiskDemand(pod)
	d.Job = v.Limits.Apply(pod.Namespace, amounts.Job(pod))
	d.Kept = v.keptFor(d)
	if v.scheduler != nil {
		d.attachments, d.zonal = v.attachmentsOf(pod), v.zonalVolumes(pod)
	}
	return d
}

// DiskDemand reads only the pod's claims or, if it has none, its annotations.
func (v *View) DiskDemand(pod *object.Pod) *Demand {
	d := &Demand{Pod: pod}
	if len(pod.Volumes) > 0 {
		v.readClaims(d)
	} else if len(pod.Capacity) > 0 {
		v.readAnnotations(d)
	}
	slices.SortFunc(d.Needs, func(a, b *Need) int { return a.Pool.Compare(b.Pool) })
	return d
}

// need finds or adds the need for a class. It is nil if the pod has too many.
func (v *View) need(d *Demand, storageClass string, class state.Class) *Need {
	if i := slices.IndexFunc(d.Needs, func(n *Need) bool { return n.Pool == class.Pool }); i >= 0 {
		return d.Needs[i]
	}
	if len(d.Needs) == maxClasses {
		d.Obstacle = Fault{Reason: placement.BadRequest, Detail: fmt.Sprintf("more than %d classes", maxClasses)}
		return nil
	}
	n := &Need{
		Pool:        class.Pool,
		Class:       v.Catalog.NameOf(class.Pool),
		Scale:       v.Policy.Scale(v.Catalog.ScaleNames(storageClass, class)...),
		resource:    diskResource(class.Pool),
		annotations: v.Catalog.AnnotationsOf(class.Pool),
	}
	d.Needs = append(d.Needs, n)
	if n.Pool == state.DefaultPool {
		d.byDefault = n
	}
	return n
}

func (v *View) readAnnotations(d *Demand) {
	for _, key := range slices.Sorted(maps.Keys(d.Pod.Capacity)) {
		device, ok := v.Catalog.DeviceClassOf(key)
		if !ok {
			continue
		}
		bytes, err := placement.ParseSize(d.Pod.Capacity[key])
		if err != nil {
			detail := fmt.Sprintf("%s is %.40q: %v", device, d.Pod.Capacity[key], err)
			d.Obstacle = Fault{Reason: placement.BadRequest, Class: device, Detail: detail}
			return
		}
		n := v.need(d, "", v.Catalog.DeviceClass(device))
		if n == nil {
			return
		}
		n.Bytes = placement.Add(n.Bytes, bytes)
	}
}

// ClaimOf is the claim behind one of a pod's volumes, or what an ephemeral volume's will be. It is nil if there is none.
func (v *View) ClaimOf(pod *object.Pod, volume object.PodVolume) *object.Claim {
	key := pod.ClaimOf(volume)
	if claim := v.Known.Claims[key]; claim != nil || volume.Template == nil {
		return claim
	}
	return &object.Claim{Key: key, ClaimSpec: *volume.Template}
}

// IsLeftOver reports whether an ephemeral volume's claim was made for an earlier pod of the same name.
func IsLeftOver(pod *object.Pod, volume object.PodVolume, claim *object.Claim) bool {
	return volume.Template != nil && claim.OwnerUID != "" && pod.UID != "" && claim.OwnerUID != pod.UID
}

// SelectedNode is where kube-scheduler keeps a pending pod's place while its volumes are made, or empty.
func (v *View) SelectedNode(pod *object.Pod) string {
	for _, volume := range pod.Volumes {
		if claim := v.Known.Claims[pod.ClaimOf(volume)]; claim != nil && claim.Volume == "" && claim.SelectedNode != "" {
			return claim.SelectedNode
		}
	}
	return ""
}

func (v *View) readClaims(d *Demand) {
	d.refused = map[string]time.Time{}
	seen := map[object.Key]bool{}
	for _, volume := range d.Pod.Volumes {
		key, claim := d.Pod.ClaimOf(volume), v.ClaimOf(d.Pod, volume)
		switch {
		case seen[key]:
		case claim == nil || IsLeftOver(d.Pod, volume, claim):
			d.NotReady("claim " + key.String() + " is not known yet")
			d.Unseen = true
		case claim.Volume == "":
			v.readUnbound(d, &Claim{Claim: claim, StorageClass: v.Catalog.ClassNameOf(&claim.ClaimSpec), Ephemeral: volume.Template != nil})
		}
		seen[key] = true
	}
	v.findOffers(d)
}

// ClassOf is false for a StorageClass whose claims berth has no say in.
// Until a class has published for single nodes, nothing says that it has a node's disk to count.
func (v *View) ClassOf(storageClass string) (class state.Class, steered bool) {
	class, steered = v.Catalog.Classes[storageClass]
	if class.DeviceClass == "" && !class.IsSized() && !v.Nodes.IsLocal(storageClass) {
		class.Factor, steered = 0, steered && class.Local
	}
	return class, steered
}

func (v *View) readUnbound(d *Demand, c *Claim) {
	if c.StorageClass != "" && v.Known.Classes[state.Named(c.StorageClass)] == nil {
		d.NotReady("StorageClass " + c.StorageClass + " is not known yet")
		d.Unseen = true
		return
	}
	class, steered := v.ClassOf(c.StorageClass)
	if steered {
		c.Bytes = class.Takes(SizeOf(&c.ClaimSpec), c.Block)
	}
	if steered && class.Clones != drivers.ClonesAnywhere {
		c.SourceNode = v.sourceNode(d, c.Source, class.Local)
		c.mayLeaveSource = c.SourceNode != "" && class.Clones == drivers.ClonesUnknown
	}
	counts := c.Bytes > 0 || c.SourceNode != ""
	if c.SelectedNode == "" && (counts || v.scheduler != nil && c.StorageClass != "") {
		d.unplaced = append(d.unplaced, c)
	}
	if !counts {
		return
	}
	n := v.need(d, c.StorageClass, class)
	if n == nil {
		return
	}
	n.Claims, n.Bytes = append(n.Claims, c), placement.Add(n.Bytes, c.Bytes)
	n.varies = n.varies || c.SelectedNode != "" || c.SourceNode != ""
	n.several, n.guessed, n.heals = n.several || class.Several, n.guessed || class.Guessed, class.Heals
	if class.Headroom != (drivers.Share{}) && !slices.Contains(n.headroom, class.Headroom) {
		n.headroom = append(n.headroom, class.Headroom)
	}
	if h := v.Ledger.HoldOn(c.Key); h != nil && h.Pool == n.Pool {
		n.Own = append(n.Own, h)
	}
	v.Ledger.RefusedBy(ledger.ID{Key: c.Key, UID: c.UID}, d.refused)
}

// sourceNode is the node that a clone or restore is tied to, if any.
func (v *View) sourceNode(d *Demand, source *object.Source, local bool) string {
	if source == nil {
		return ""
	}
	node, found := v.Nodes.SourceNode(v.Known, *source, local)
	switch {
	case found:
	case source.Kind == object.KindVolumeSnapshot:
		d.UnseenSnapshot = cmp.Or(d.UnseenSnapshot, source.Key)
	case !slices.ContainsFunc(d.Pod.Volumes, func(own object.PodVolume) bool { return d.Pod.ClaimOf(own) == source.Key }):
		// A source of the pod's own is made on the node that the pod gets.
		d.NotReady("the source claim " + source.String() + " has no volume yet")
	}
	return node
}

// IsLocal reports whether a class's driver, or one of its volumes, shows that they lie on their pods' nodes.
func (v *View) IsLocal(class *object.StorageClass) bool {
	for _, volume := range v.Known.Volumes {
		if volume.Class == class.Name && v.Nodes.HomeOf(volume) != "" {
			return true
		}
	}
	return drivers.Of(class, v.Policy).Local
}
