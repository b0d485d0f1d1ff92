package kube

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// The kinds that the commands read as an object.Native.
const (
	KindNamespace   object.Kind = "Namespace"
	KindCSINode     object.Kind = "CSINode"
	KindAttachment  object.Kind = "VolumeAttachment"
	KindBudget      object.Kind = "PodDisruptionBudget"
	KindDeviceClass object.Kind = "DeviceClass"
)

// Inspected lists what the commands read.
func Inspected(domain placement.Domain) []Resource {
	return append(Resources(domain),
		Resource{appsv1.SchemeGroupVersion.WithResource("statefulsets"), object.KindStatefulSet, true},
		Resource{corev1.SchemeGroupVersion.WithResource("namespaces"), KindNamespace, true},
		Resource{storagev1.SchemeGroupVersion.WithResource("csinodes"), KindCSINode, true},
		Resource{storagev1.SchemeGroupVersion.WithResource("volumeattachments"), KindAttachment, true},
		Resource{policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), KindBudget, true},
		Resource{resourcev1.SchemeGroupVersion.WithResource("deviceclasses"), KindDeviceClass, true},
	)
}

// Read yields a resource's objects as a dump has them, without what Trim saves the sidecar.
func (c *Cluster) Read(ctx context.Context, r Resource, yield func(object.Object)) error {
	_, err := c.Visit(ctx, r, func(item runtime.Object) error {
		o, err := decode(r.Kind, item)
		if o != nil {
			yield(o)
		}
		return err
	})
	return err
}

// Names lists a resource's names in one namespace, without fetching the objects.
func (c *Cluster) Names(ctx context.Context, resource schema.GroupVersionResource, namespace string) (names []string, err error) {
	list, err := c.metadata.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}

// Contexts is the names of a kubeconfig's contexts, or none if it cannot be read.
func Contexts(kubeconfig string) []string {
	config, _ := loaderOf(kubeconfig, "").RawConfig()
	return slices.Collect(maps.Keys(config.Contexts))
}
