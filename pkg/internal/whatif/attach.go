package whatif

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// volumeLimits is the state of kube-scheduler's NodeVolumeLimits. A driver's places on a node are one more amount.
type volumeLimits struct {
	// limits is by driver, and then by node id.
	limits map[string]map[int]int64
	// attached counts the pods that use each volume on a node.
	attached map[attachedTo]int
}

// An attachment is a volume of a driver that has a limit. Its handle is empty if every copy of the pod gets one of its own.
type attachment struct{ driver, handle string }

type attachedTo struct {
	attachment
	node int
}

const slotPrefix = corev1.ResourceAttachableVolumesPrefix + "csi-"

// LimitVolumes reads the drivers' limits, and what is attached. Call it before Observe.
func (v *View) LimitVolumes(nodes []*storagev1.CSINode, attachments []*storagev1.VolumeAttachment) {
	s := v.scheduler
	s.limits, s.attached = map[string]map[int]int64{}, map[attachedTo]int{}
	for _, node := range nodes {
		for _, driver := range node.Spec.Drivers {
			if driver.Allocatable == nil || driver.Allocatable.Count == nil {
				continue
			}
			if s.limits[driver.Name] == nil {
				s.limits[driver.Name] = map[int]int64{}
			}
			s.limits[driver.Name][v.Nodes.IDOf(node.Name)] = int64(*driver.Allocatable.Count)
		}
	}
	for _, a := range attachments {
		volume := v.Known.Volumes[state.Named(ptr.Deref(a.Spec.Source.PersistentVolumeName, ""))]
		if volume != nil && volume.Detail != nil {
			v.observeAttached([]attachment{{a.Spec.Attacher, volume.Detail.Handle}}, v.Nodes.IDOf(a.Spec.NodeName))
		}
	}
}

// DriverOf is the CSI driver that has or will have a claim's volume, or empty.
func (v *View) DriverOf(claim *object.Claim) string {
	if volume := v.VolumeOf(claim); volume != nil {
		return ptr.Deref(volume.Detail, object.VolumeDetail{}).Driver
	}
	if class := v.Known.Classes[state.Named(v.Catalog.ClassNameOf(&claim.ClaimSpec))]; class != nil && class.Provisioner != NoProvisioner {
		return class.Provisioner
	}
	return ""
}

func (v *View) attachmentsOf(pod *object.Pod) (attachments []attachment) {
	for _, source := range pod.Volumes {
		claim := v.ClaimOf(pod, source)
		if claim == nil || v.scheduler.limits[v.DriverOf(claim)] == nil {
			continue
		}
		a := attachment{driver: v.DriverOf(claim)}
		if volume := v.VolumeOf(claim); volume != nil {
			a.handle = volume.Detail.Handle
		} else if v.Known.Claims[claim.Key] != nil {
			a.handle = claim.String()
		}
		if a.handle == "" || !slices.Contains(attachments, a) {
			attachments = append(attachments, a)
		}
	}
	return attachments
}

func (v *View) observeAttached(attachments []attachment, id int) {
	if len(attachments) > 0 {
		v.change(id).expected.Add(v.slotsTaken(attachments, id), 1)
		v.scheduler.attach(attachments, id, 1)
	}
}

func (l *volumeLimits) attach(attachments []attachment, id, pods int) {
	for _, a := range attachments {
		if a.handle != "" {
			l.attached[attachedTo{a, id}] += pods
		}
	}
}

func (v *View) slotsTaken(attachments []attachment, id int) (slots amounts.List) {
	for _, a := range attachments {
		if v.scheduler.attached[attachedTo{a, id}] == 0 {
			slots.Add(amounts.List{{Name: corev1.ResourceName(slotPrefix + a.driver), Value: 1}}, 1)
		}
	}
	return slots
}

func (v *View) overLimits(d *Demand, id int) (failures []filters.Failure) {
	for _, slots := range v.slotsTaken(d.attachments, id) {
		driver, assumed := strings.TrimPrefix(string(slots.Name), slotPrefix), v.assumedOn(id)
		limit, limited := v.scheduler.limits[driver][id]
		if free := limit - assumed.expected.Get(slots.Name) - assumed.takes.Get(slots.Name); limited && free < slots.Value {
			failures = append(failures, filters.Failure{Rule: filters.VolumeLimit, Subject: driver, Need: slots.Value, Free: max(0, free)})
		}
	}
	return failures
}
