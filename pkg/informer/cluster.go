package informer

import (
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/placement"
)

// A Cluster is a connection to an API server.
type Cluster = kube.Cluster

// A Resource is one kind that the informer lists and watches.
type Resource = kube.Resource

// Connect finds the API server as kubectl does, or else from inside a pod. It sends nothing.
func Connect(kubeconfig string) (*Cluster, error) { return kube.Connect(kubeconfig) }

// Resources lists what is watched.
func Resources(domain placement.Domain) []Resource { return kube.Resources(domain) }
