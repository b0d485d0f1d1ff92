package object

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A PodDetail is what only the operator's commands need of a pod. Encode drops
// all but Other, so it reaches neither an event nor a recording.
type PodDetail struct {
	Labels  Labels
	Created time.Time
	// Controller is the kind of the pod's controller, or empty. A mirror pod's is Node.
	Controller Kind
	Deleting   bool
	// HostPorts is set if the pod has Ports, which are those that it opens on its node.
	HostPorts bool
	Ports     []corev1.ContainerPort
	// Pending is its phase. Unready is set if its Ready condition is false or unknown.
	Pending, Unready bool
	// InTree is set if it has a disk of one of Kubernetes' former built-in drivers, with no claim.
	InTree bool
	// DeviceClaims is set if the pod has ResourceClaims.
	DeviceClaims bool
	// NodeFeatures is set if it needs a feature that its node has to declare, from Kubernetes 1.36.
	NodeFeatures bool
	// Other is its requests beyond CPU, memory and TopoLVM's marker resource.
	Other []Amount
	// OutOf is the resource for lack of which the kubelet has failed the pod, or empty.
	OutOf string
	// Waiting is nil if the pod has a node, or has neither gates nor word from a scheduler.
	Waiting *Waiting
}

// Waiting is what a pod without a node says about its wait.
type Waiting struct {
	Gates []string
	// Message is that of the PodScheduled condition.
	Message string
}

// A NodeDetail is the rest of a node's allocatable resources.
type NodeDetail struct {
	Pods  int64
	Other []Amount
}

// A ClaimDetail is what else kube-scheduler's filters read of a claim. Encode drops it.
type ClaimDetail struct {
	// SinglePod is the access mode ReadWriteOncePod. SingleNode is set if the claim has a volume, and ReadWriteOnce is its only mode.
	SinglePod, SingleNode bool
	// Unconfirmed is set if the claim names a volume, but Kubernetes has not bound the two, or has lost the volume.
	Unconfirmed bool
}

// A VolumeDetail is what else kube-scheduler's filters read of a PersistentVolume. Encode drops it.
type VolumeDetail struct {
	// Driver and Handle are those of a CSI volume.
	Driver, Handle string
	InTree         bool
	// Zones has its labels for zone and region.
	Zones Labels
}

// inTree has the disks of Kubernetes' former built-in drivers for which kube-scheduler has rules.
type inTree struct {
	AWS      *struct{} `json:"awsElasticBlockStore,omitempty"`
	Azure    *struct{} `json:"azureDisk,omitempty"`
	Cinder   *struct{} `json:"cinder,omitempty"`
	GCE      *struct{} `json:"gcePersistentDisk,omitempty"`
	ISCSI    *struct{} `json:"iscsi,omitempty"`
	Portworx *struct{} `json:"portworxVolume,omitempty"`
	RBD      *struct{} `json:"rbd,omitempty"`
	VSphere  *struct{} `json:"vsphereVolume,omitempty"`
}

func (w *wireVolume) detail() *VolumeDetail {
	d := &VolumeDetail{Driver: intern(w.Spec.CSI.Driver), Handle: w.Spec.CSI.Handle, InTree: w.Spec.inTree != inTree{}}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion} {
		if value := w.Metadata.Labels[key]; value != "" {
			d.Zones = append(d.Zones, Label{key, value})
		}
	}
	if d.Driver == "" && !d.InTree && d.Zones == nil {
		return nil
	}
	return d
}

// An Amount is so much of one resource.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// Labels is a labels.Labels, in a fraction of a map's memory.
type Labels []Label

// Lookup implements labels.Labels.
func (l Labels) Lookup(key string) (string, bool) {
	for _, label := range l {
		if label.Key == key {
			return label.Value, true
		}
	}
	return "", false
}

// Has implements labels.Labels.
func (l Labels) Has(key string) bool {
	_, has := l.Lookup(key)
	return has
}

// Get implements labels.Labels.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Details is zero for a pod that came without any, as in a request.
func (p *Pod) Details() PodDetail { return ptr.Deref(p.Detail, PodDetail{}) }

// workloads own pods only as their controllers, though a dump that is written by hand may not say so.
var workloads = []Kind{"DaemonSet", "Job", "ReplicaSet", "ReplicationController", KindStatefulSet, KindNode}

func (w *wirePod) detail(requests corev1.ResourceList) *PodDetail {
	d := PodDetail{
		Created: timeOf(w.Metadata.CreationTimestamp), Deleting: w.Metadata.DeletionTimestamp != "",
		DeviceClaims: len(w.Spec.ResourceClaims) > 0, NodeFeatures: w.needsNodeFeatures(), Other: OtherAmounts(requests),
	}
	d.Labels = slices.Grow(d.Labels, len(w.Metadata.Labels))
	for key, value := range w.Metadata.Labels {
		d.Labels = append(d.Labels, Label{intern(key), intern(value)})
	}
	slices.SortFunc(d.Labels, func(a, b Label) int { return cmp.Compare(a.Key, b.Key) })
	for _, owner := range w.Metadata.OwnerReferences {
		if owner.Controller || d.Controller == "" && slices.Contains(workloads, owner.Kind) {
			d.Controller = Kind(intern(string(owner.Kind)))
		}
	}
	if _, mirror := w.Metadata.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		d.Controller = KindNode
	}
	d.Ports, d.Pending = w.hostPorts(), w.Status.Phase == corev1.PodPending
	d.HostPorts = len(d.Ports) > 0
	d.InTree = slices.ContainsFunc(w.Spec.Volumes, func(v wirePodVolume) bool { return v.inTree != inTree{} })
	d.Unready = slices.ContainsFunc(w.Status.Conditions, func(c wireCondition) bool {
		return c.Type == string(corev1.PodReady) && c.Status != corev1.ConditionTrue
	})
	if resource, lacks := strings.CutPrefix(w.Status.Reason, "OutOf"); lacks && w.Status.Phase == corev1.PodFailed {
		d.OutOf = resource
	}
	if w.Spec.NodeName == "" {
		d.Waiting = w.waiting()
	}
	if reflect.ValueOf(&d).Elem().IsZero() {
		return nil
	}
	return &d
}

// needsNodeFeatures follows kube-scheduler's NodeDeclaredFeatures.
func (w *wirePod) needsNodeFeatures() bool {
	restartsAll := func(c wireContainer) bool {
		return slices.ContainsFunc(c.RestartRules, func(rule corev1.ContainerRestartRule) bool {
			return rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
		})
	}
	return w.Spec.HostNetwork && !ptr.Deref(w.Spec.HostUsers, true) ||
		slices.ContainsFunc(w.Spec.Containers, restartsAll) || slices.ContainsFunc(w.Spec.InitContainers, restartsAll)
}

// hostPorts leaves out the init containers that end before the pod runs. In a template, hostNetwork has not yet filled in hostPort.
func (w *wirePod) hostPorts() (ports []corev1.ContainerPort) {
	for i, c := range slices.Concat(w.Spec.Containers, w.Spec.InitContainers) {
		for _, port := range c.Ports {
			if w.Spec.HostNetwork {
				port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
			}
			if port.HostPort != 0 && (i < len(w.Spec.Containers) || ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func (w *wirePod) waiting() *Waiting {
	var waiting Waiting
	for _, gate := range w.Spec.Gates {
		waiting.Gates = append(waiting.Gates, gate.Name)
	}
	for _, c := range w.Status.Conditions {
		if c.Type == string(corev1.PodScheduled) && c.Status != corev1.ConditionTrue {
			waiting.Message = cmp.Or(c.Message, c.Reason)
		}
	}
	if waiting.Gates == nil && waiting.Message == "" {
		return nil
	}
	return &waiting
}

// OtherAmounts is a list beyond CPU, memory and pods. It leaves out TopoLVM's resource, which kube-scheduler is told to ignore.
func OtherAmounts(list corev1.ResourceList) (other []Amount) {
	for name, q := range list {
		switch {
		case name == corev1.ResourceCPU, name == corev1.ResourceMemory, name == corev1.ResourcePods, q.Sign() <= 0:
		case string(name) == domains[0].Resource(), string(name) == domains[1].Resource():
		default:
			other = append(other, Amount{corev1.ResourceName(intern(string(name))), amountOf(q, 0)})
		}
	}
	slices.SortFunc(other, func(a, b Amount) int { return cmp.Compare(a.Name, b.Name) })
	return other
}
