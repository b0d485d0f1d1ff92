package informer

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// This file is the part of the Kubernetes client that other programs may import.

// A Cluster is a connection to an API server. Its field Client is a kubernetes.Interface.
type Cluster kube.Cluster

// Connect finds the API server as kubectl does, or else from inside a pod. It sends nothing.
func Connect(kubeconfig string) (*Cluster, error) {
	c, err := kube.Connect(kubeconfig, "")
	return (*Cluster)(c), err
}

// Namespace is the kubeconfig's current namespace.
func (c *Cluster) Namespace() string { return (*kube.Cluster)(c).Namespace() }

// List reads once what the informer would send.
func (c *Cluster) List(ctx context.Context, domain placement.Domain) (objects []object.Object, warnings []string, err error) {
	for _, r := range kube.Resources(domain) {
		_, err := (*kube.Cluster)(c).Visit(ctx, r, func(item runtime.Object) error {
			o, err := kube.Trim(r.Kind, item, kube.Extras{})
			if o != nil {
				objects = append(objects, o)
			}
			return err
		})
		switch {
		case r.Absent(err) && apierrors.IsForbidden(err):
			warnings = append(warnings, "no right to list "+r.Resource+", so they are left out")
		case err != nil && !r.Absent(err):
			return nil, nil, fmt.Errorf("listing %s: %w", r.Resource, err)
		}
	}
	return objects, warnings, nil
}

// A Resource is one kind that the informer lists and watches: a schema.GroupVersionResource with
// its Kind. Its field Optional is set if berth works without it, short of one feature.
type Resource kube.Resource

// Resources lists what is watched.
func Resources(domain placement.Domain) (resources []Resource) {
	for _, r := range kube.Resources(domain) {
		resources = append(resources, Resource(r))
	}
	return resources
}
