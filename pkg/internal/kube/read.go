package kube

import (
	"context"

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
