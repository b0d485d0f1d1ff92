package kube

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Inspected lists what the commands read.
func Inspected(domain placement.Domain) []Resource {
	return append(Resources(domain), Resource{schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "statefulsets"}, object.KindStatefulSet, true})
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
