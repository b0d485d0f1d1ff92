package kube

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/internal/hooks"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Extras is what placed pods carry only for features that need it, since those pods are most of a cluster's objects.
type Extras struct {
	// Claims is for keep-pinned, and Labels for growth.
	Claims, Labels bool
}

// Trim is nil for an object that cannot bear on any decision. It may change item.
func Trim(kind object.Kind, item runtime.Object, extras Extras) (object.Object, error) {
	switch typed := item.(type) {
	case *corev1.Pod:
		if typed.Spec.NodeName != "" {
			return trimPlaced(typed, extras)
		}
	case *corev1.Node:
		typed.Status = corev1.NodeStatus{Allocatable: typed.Status.Allocatable}
	}
	o, err := decode(kind, item)
	switch o := o.(type) {
	case *object.Volume:
		// A volume that every node can reach takes no node's disk, and matters only while a claim can take it.
		if o.NodeAffinity() == nil && o.Offer == nil {
			return nil, nil
		}
	case *object.LogicalVolume:
		if !strings.HasPrefix(o.Name, object.SnapshotPrefix) {
			return nil, nil
		}
	}
	return o, err
}

// decode goes through JSON, so that a watched object is read by the same code as a dumped one.
func decode(kind object.Kind, item runtime.Object) (object.Object, error) {
	if accessor, err := meta.Accessor(item); err == nil {
		// Of these, only the time at which a volume was expanded is used.
		accessor.SetManagedFields(slices.DeleteFunc(accessor.GetManagedFields(), func(write metav1.ManagedFieldsEntry) bool {
			return kind != object.KindVolume || write.Time.Equal(new(accessor.GetCreationTimestamp()))
		}))
	}
	data, err := json.Marshal(item)
	if err != nil {
		return nil, err
	}
	return object.DecodeKind(kind, data)
}

// trimPlaced is a short cut for the most numerous and most often changed of objects.
// A pod that has a node matters only for what it takes of that node, as a victim, as a runner, or as a job that has been bound.
func trimPlaced(pod *corev1.Pod, extras Extras) (object.Object, error) {
	placed := &object.Pod{
		Key:         object.Key{Namespace: pod.Namespace, Name: pod.Name},
		UID:         string(pod.UID),
		NodeName:    pod.Spec.NodeName,
		Priority:    ptr.Deref(pod.Spec.Priority, 0),
		JobRequests: object.ClipJobRequests(pod.Annotations[object.JobRequestsAnnotation]),
		Runner:      hooks.Runner(pod.Labels, workClaim(pod)),
		SameNode:    pod.Annotations[placement.SameNodeAnnotation],
		Finished:    pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
	}
	if !placed.Finished {
		requests := object.RequestsOf(pod)
		placed.Requests = object.ResourcesOf(requests)
		if others := object.OtherAmounts(requests); others != nil {
			placed.Detail = &object.PodDetail{Other: others}
		}
	}
	// A pod that has done its work has no successor to keep room for.
	if extras.Claims && (pod.Status.Phase != corev1.PodSucceeded || pod.DeletionTimestamp != nil) {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				placed.Volumes = append(placed.Volumes, object.PodVolume{Name: volume.Name, Claim: volume.PersistentVolumeClaim.ClaimName})
			}
		}
	}
	if extras.Labels && !placed.Finished && pod.DeletionTimestamp == nil {
		placed.Backlog = &object.Backlog{Labels: countedLabels(pod)}
	}
	hasSwitch := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == placement.SameNodeVariable })
	}
	if slices.ContainsFunc(pod.Spec.Containers, hasSwitch) || slices.ContainsFunc(pod.Spec.InitContainers, hasSwitch) {
		whole, err := decode(object.KindPod, pod)
		if err != nil {
			return nil, err
		}
		placed.Switch = whole.(*object.Pod).Switch
	}
	return placed, nil
}

func workClaim(pod *corev1.Pod) string {
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Name == hooks.WorkVolume && volume.PersistentVolumeClaim != nil {
			return volume.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

// countedLabels is those by which the rules of a pending pod are likely to count this one: all of a pod
// with claims, and of any other those that its own rules look at.
func countedLabels(pod *corev1.Pod) map[string]string {
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }) {
		return pod.Labels
	}
	apart := (&object.Pod{Affinity: pod.Spec.Affinity}).RequiredAntiAffinity()
	return object.SelectedLabels(apart, pod.Spec.TopologySpreadConstraints, pod.Labels)
}
