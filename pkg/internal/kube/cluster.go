// Package kube is the Kubernetes client: it connects, lists and watches, and trims what it reads.
package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

// A Cluster is a connection to an API server.
type Cluster struct {
	Client    kubernetes.Interface
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	host      string
	namespace string
}

func loaderOf(kubeconfig, contextName string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName})
}

// Connect finds the API server as kubectl does, or else from inside a pod. It sends nothing. An empty context is the current one.
func Connect(kubeconfig, contextName string) (*Cluster, error) {
	loader := loaderOf(kubeconfig, contextName)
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
	if c.metadata, err = metadata.NewForConfig(config); err != nil {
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

// Host is the API server's URL.
func (c *Cluster) Host() string { return c.host }

// Watch opens a watch on a resource in all namespaces.
func (c *Cluster) Watch(ctx context.Context, r Resource, options metav1.ListOptions) (watch.Interface, error) {
	if client := c.protobufClient(r); client != nil {
		return cache.NewListWatchFromClient(client, r.Resource, metav1.NamespaceAll, fields.Everything()).WatchWithContext(ctx, options)
	}
	return c.dynamic.Resource(r.GroupVersionResource).Watch(ctx, options)
}

// Lacks is true only if an API server that has finished starting says that it does not serve the resource.
func (c *Cluster) Lacks(ctx context.Context, r Resource) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client := c.Client.Discovery().RESTClient()
	if client.Get().AbsPath("/readyz").Do(ctx).Error() != nil {
		return false
	}

	var served metav1.APIResourceList
	if err := client.Get().AbsPath(r.GroupPath()).Do(ctx).Into(&served); err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(s metav1.APIResource) bool { return s.Name == r.Resource })
}

// protobufClient is nil for a resource that is read as JSON, as custom resources must be.
func (c *Cluster) protobufClient(r Resource) rest.Interface {
	switch r.Group {
	case corev1.GroupName:
		return c.Client.CoreV1().RESTClient()
	case "storage.k8s.io":
		return c.Client.StorageV1().RESTClient()
	}
	return nil
}
