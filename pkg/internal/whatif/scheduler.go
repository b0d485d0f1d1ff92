package whatif

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// NoProvisioner marks a StorageClass whose volumes are all made beforehand.
const NoProvisioner = "kubernetes.io/no-provisioner"

// A scheduler is what kube-scheduler's own filters know.
type scheduler struct {
	*filters.Cluster
	volumeLimits
	// supplies is by StorageClass, and filled on first use.
	supplies map[string]*supply
	// nominees is by node id.
	nominees map[int][]*Demand
	// devices has the extended resources that DRA serves on the nodes that do not list them.
	devices []corev1.ResourceName
}

// A supply is where kube-scheduler would have a volume of one StorageClass made.
type supply struct {
	allowed filters.Reach
	// largest is the largest volume that a CSIStorageCapacity allows on each node. It is nil unless the driver tracks capacity.
	largest map[int]uint64
}

// ApplyFilters has the view apply kube-scheduler's filters too. Call it before Demand, and Observe every pod that is on a node.
func (v *View) ApplyFilters(cluster *filters.Cluster) {
	v.scheduler = &scheduler{Cluster: cluster, supplies: map[string]*supply{}, nominees: map[int][]*Demand{}}
}

// AddDeviceClasses has the filters pass over the extended resources that DRA serves. Its devices are not counted.
func (v *View) AddDeviceClasses(classes []*resourcev1.DeviceClass) {
	for _, class := range classes {
		v.scheduler.devices = append(v.scheduler.devices, corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name))
		if name := class.Spec.ExtendedResourceName; name != nil {
			v.scheduler.devices = append(v.scheduler.devices, corev1.ResourceName(*name))
		}
	}
}

// IsServedByDRA reports whether a DeviceClass stands for the resource on the node.
func (v *View) IsServedByDRA(node *state.Node, name corev1.ResourceName) bool {
	return v.scheduler != nil && slices.Contains(v.scheduler.devices, name) && !amounts.IsListed(node.Object, name)
}

// Observe shows the filters a pod that is on the node, or that kube-scheduler is about to bind there.
func (v *View) Observe(pod *object.Pod, id int) {
	v.scheduler.Add(pod, v.Nodes.At(id).Object, 1)
	v.observeAttached(v.attachmentsOf(pod), id)
	if pod.NodeName == "" {
		v.change(id).expected.Add(amounts.Requests(pod).Plus(amounts.OnePod), 1)
	}
}

// Nominate shows the filters a pod for which kube-scheduler has made room on the node.
func (v *View) Nominate(pod *object.Pod, id int) {
	v.scheduler.nominees[id] = append(v.scheduler.nominees[id], &Demand{Pod: pod, attachments: v.attachmentsOf(pod)})
}

// Evict takes an observed pod off its node. Its volumes stay.
func (v *View) Evict(pod *object.Pod, id int) {
	v.scheduler.Add(pod, v.Nodes.At(id).Object, -1)
	v.change(id).takes.Add(amounts.Requests(pod).Plus(amounts.OnePod), -1)
}

// Filters is the pod as kube-scheduler's filters have read it.
func (v *View) Filters(d *Demand) *filters.Newcomer {
	switch {
	case d.newcomer != nil:
	case v.forecast != nil:
		d.newcomer = v.scheduler.WeighOnce(d.Pod)
	default:
		d.newcomer = v.scheduler.Weigh(d.Pod)
	}
	return d.newcomer
}

// Unsuitable lists kube-scheduler's objections to a node that no other pod can change.
func (v *View) Unsuitable(d *Demand, id int) []filters.Failure {
	node := v.Nodes.At(id).Object
	failures := v.Filters(d).Check(node)
	for _, volume := range d.zonal {
		if !filters.InVolumeZone(volume, node) {
			failures = append(failures, filters.Failure{Rule: filters.VolumeZone, Subject: volume.Name})
		}
	}
	return failures
}

// Failures lists all of kube-scheduler's objections to a node, but for the node affinity of bound volumes.
func (v *View) Failures(d *Demand, id int) []filters.Failure {
	return append(v.Unsuitable(d, id), v.crowdingWithNominees(d, id)...)
}

// crowdingWithNominees is as in kube-scheduler: a node must pass both with its nominees of no lower priority, and without them.
func (v *View) crowdingWithNominees(d *Demand, id int) []filters.Failure {
	without, hasNominees := v.crowding(d, id), false
	for _, nominee := range v.scheduler.nominees[id] {
		if nominee.Pod.Priority >= d.Pod.Priority {
			hasNominees = true
			defer v.Assume(nominee, id, 1)()
		}
	}
	if len(without) > 0 || !hasNominees {
		return without
	}
	return v.crowding(d, id)
}

func (v *View) free(id int, name corev1.ResourceName) (free int64, known bool) {
	node := v.Nodes.At(id)
	if v.IsServedByDRA(node, name) {
		return 0, false
	}
	free, known = v.unrequested(node, name)
	return free - v.assumedOn(id).expected.Get(name), known
}

// HasResources is kube-scheduler's NodeResourcesFit, as far as the node says what it has.
func (v *View) HasResources(d *Demand, id int) bool {
	return !slices.ContainsFunc(d.requests(), func(amount object.Amount) bool {
		free, known := v.free(id, amount.Name)
		return known && free < amount.Value
	})
}

// crowding is the objections that come from other pods and their volumes.
func (v *View) crowding(d *Demand, id int) (failures []filters.Failure) {
	for _, amount := range d.requests() {
		if free, known := v.free(id, amount.Name); known && free < amount.Value {
			failures = append(failures, filters.Failure{Rule: filters.Resource, Subject: string(amount.Name), Need: amount.Value, Free: max(0, free)})
		}
	}
	failures = slices.Concat(failures, v.Filters(d).CheckOtherPods(v.Nodes.At(id).Object), v.overLimits(d, id))
	if v.forecast != nil {
		return failures // What is published now says nothing of then.
	}
	v.matchExisting(d, id)
	for _, c := range d.unplaced {
		if failure := v.checkProvisioning(c, id); c.match == nil && failure.Rule != "" && !slices.Contains(failures, failure) {
			failures = append(failures, failure)
		}
	}
	return failures
}

// checkProvisioning is the part of kube-scheduler's VolumeBinding that judges a claim for which no volume exists.
func (v *View) checkProvisioning(c *Claim, id int) filters.Failure {
	class := v.Known.Classes[state.Named(c.StorageClass)]
	supply, failure := v.supplyOf(class), filters.Failure{Subject: class.Name}
	switch largest, published := supply.largest[id]; {
	case class.Provisioner == NoProvisioner:
		failure.Rule = filters.NoVolume
	case !supply.allowed.Has(v.Nodes.At(id).Object):
		failure.Rule = filters.Topology
	case supply.largest == nil:
	case !published:
		failure.Rule = filters.NoCapacity
	case largest < c.Size:
		failure.Rule, failure.Need = filters.Capacity, int64(min(c.Size, math.MaxInt64))
	}
	return failure
}

func (v *View) supplyOf(class *object.StorageClass) *supply {
	s := v.scheduler.supplies[class.Name]
	if s != nil {
		return s
	}
	s = &supply{allowed: filters.Selecting(class.Topologies.Selector())}
	v.scheduler.supplies[class.Name] = s
	if !v.Known.TracksCapacity(class) || !class.WaitForFirstConsumer {
		return s
	}
	s.largest = map[int]uint64{}
	for _, capacity := range v.Known.Capacities {
		if capacity.Class == class.Name {
			for n := range v.Nodes.Selected(capacity.Topology) {
				s.largest[n.ID] = max(s.largest[n.ID], *cmp.Or(capacity.Maximum, &capacity.Bytes))
			}
		}
	}
	return s
}

// LacksCapacity reports whether the class's driver tracks capacity, but has none for any node.
func (v *View) LacksCapacity(class *object.StorageClass) bool {
	largest := v.supplyOf(class).largest
	return largest != nil && len(largest) == 0
}

// VolumeOf is nil for a claim that is nil or unbound, or whose volume is not known.
func (v *View) VolumeOf(claim *object.Claim) *object.Volume {
	if claim == nil {
		return nil
	}
	return v.Known.Volumes[state.Named(claim.Volume)]
}

func (v *View) zonalVolumes(pod *object.Pod) (zonal []*object.Volume) {
	for _, source := range pod.Volumes {
		if volume := v.VolumeOf(v.ClaimOf(pod, source)); volume != nil && volume.Detail != nil && volume.Detail.Zones != nil {
			zonal = append(zonal, volume)
		}
	}
	return zonal
}
