package informer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// pageSize bounds how many whole objects are in memory during a list.
const pageSize = 250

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
		{core.WithResource("persistentvolumes"), object.KindVolume, true},
		{core.WithResource("persistentvolumeclaims"), object.KindClaim, false},
		{core.WithResource("pods"), object.KindPod, false},
		{core.WithResource("nodes"), object.KindNode, false},
		{storage.WithResource("csistoragecapacities"), object.KindCapacity, true},
	}
}

// absent reports an error by which an optional resource counts as having no objects.
func (r Resource) absent(err error) bool {
	return r.Optional && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
}

// A Cluster is a connection to an API server.
type Cluster struct {
	Client    kubernetes.Interface
	dynamic   dynamic.Interface
	host      string
	namespace string
}

// Connect finds the API server as kubectl does, or else from inside a pod. It sends nothing.
func Connect(kubeconfig string) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: set --kubeconfig or KUBECONFIG, or run in a pod")
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	// Each resource has one request under way at a time, so a rate limit would only slow the first list.
	config.QPS, config.UserAgent, config.WarningHandler = -1, "berth", rest.NoWarnings{}
	c := &Cluster{host: config.Host}
	if c.namespace, _, err = loader.Namespace(); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.ContentType = runtime.ContentTypeProtobuf
	if c.Client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return c, nil
}

// Namespace is the kubeconfig's current namespace.
func (c *Cluster) Namespace() string { return c.namespace }

// List reads once what the informer would send.
func (c *Cluster) List(ctx context.Context, domain placement.Domain) (objects []object.Object, warnings []string, err error) {
	for _, r := range Resources(domain) {
		_, err := c.list(ctx, r, func(item runtime.Object) error {
			o, err := trim(r.Kind, item)
			if o != nil {
				objects = append(objects, o)
			}
			return err
		})
		switch {
		case r.absent(err) && apierrors.IsForbidden(err):
			warnings = append(warnings, "no right to list "+r.Resource+", so they are left out")
		case err != nil && !r.absent(err):
			return nil, nil, fmt.Errorf("listing %s: %w", r.Resource, err)
		}
	}
	return objects, warnings, nil
}

func (c *Cluster) listWatch(r Resource) *cache.ListWatch {
	switch r.Group {
	case corev1.GroupName:
		return cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), r.Resource, metav1.NamespaceAll, fields.Everything())
	case "storage.k8s.io":
		return cache.NewListWatchFromClient(c.Client.StorageV1().RESTClient(), r.Resource, metav1.NamespaceAll, fields.Everything())
	}
	custom := c.dynamic.Resource(r.GroupVersionResource)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return custom.List(ctx, options)
		},
		WatchFuncWithContext: custom.Watch,
	}
}

// list visits every object, a page at a time, and returns the version to watch from.
func (c *Cluster) list(ctx context.Context, r Resource, visit func(runtime.Object) error) (string, error) {
	source, options := c.listWatch(r), metav1.ListOptions{Limit: pageSize}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, time.Minute)
		page, err := source.ListWithContext(pageCtx, options)
		cancel()
		if err != nil {
			return "", err
		}
		list, err := meta.ListAccessor(page)
		if err == nil {
			err = meta.EachListItem(page, visit)
		}
		if err != nil {
			return "", err
		}
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return list.GetResourceVersion(), nil
		}
	}
}

// trim is nil for an object that cannot bear on any decision. It may change item.
func trim(kind object.Kind, item runtime.Object) (object.Object, error) {
	switch typed := item.(type) {
	case *corev1.Pod:
		if typed.Spec.NodeName != "" {
			return trimPlaced(typed)
		}
	case *corev1.Node:
		typed.Spec, typed.Status = corev1.NodeSpec{}, corev1.NodeStatus{}
	}
	o, err := decode(kind, item)
	switch o := o.(type) {
	case *object.Volume:
		if o.Node == "" {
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
		accessor.SetManagedFields(nil)
	}
	data, err := json.Marshal(item)
	if err != nil {
		return nil, err
	}
	return object.DecodeKind(kind, data)
}

// trimPlaced is a short cut for the most numerous and most often changed of objects.
// A pod that has a node matters only as a runner, or as a job that has been bound.
func trimPlaced(pod *corev1.Pod) (object.Object, error) {
	placed := &object.Pod{
		Key:      object.Key{Namespace: pod.Namespace, Name: pod.Name},
		NodeName: pod.Spec.NodeName,
		Runner:   pod.Labels[placement.RunnerLabel],
		SameNode: pod.Annotations[placement.SameNodeAnnotation],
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
