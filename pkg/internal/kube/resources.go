package kube

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Resource is one kind that the informer lists and watches.
type Resource struct {
	schema.GroupVersionResource
	Kind object.Kind
	// Optional is set if berth works without it, short of one feature.
	Optional bool
}

// Resources lists what is watched, in the order in which changes that arrive together
// are sent: a claim's selected node goes before the drop in that node's figure.
func Resources(domain placement.Domain) []Resource {
	core, storage := corev1.SchemeGroupVersion, schema.GroupVersion{Group: "storage.k8s.io", Version: "v1"}
	return []Resource{
		{storage.WithResource("csidrivers"), object.KindDriver, true},
		{storage.WithResource("storageclasses"), object.KindStorageClass, false},
		{schema.GroupVersionResource{Group: string(domain), Version: "v1", Resource: "logicalvolumes"}, object.KindLogicalVolume, true},
		{schema.GroupVersionResource{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: "volumesnapshots"}, object.KindVolumeSnapshot, true},
		{schema.GroupVersionResource{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: "volumesnapshotcontents"}, object.KindSnapshotContent, true},
		{core.WithResource("persistentvolumes"), object.KindVolume, true},
		{core.WithResource("persistentvolumeclaims"), object.KindClaim, false},
		{core.WithResource("pods"), object.KindPod, false},
		{core.WithResource("nodes"), object.KindNode, false},
		{storage.WithResource("csistoragecapacities"), object.KindCapacity, true},
	}
}

// Absent reports an error by which an optional resource counts as having no objects.
func (r Resource) Absent(err error) bool {
	return r.Optional && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
}

// GroupPath is where the API server has the resource's group and version.
func (r Resource) GroupPath() string {
	if r.Group == corev1.GroupName {
		return "/api/" + r.Version
	}
	return "/apis/" + r.GroupVersion().String()
}
