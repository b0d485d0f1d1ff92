package object

import (
	"encoding/json"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/placement"
)

const diskSizesAnnotation = "berth.local/disk-sizes"

// A Node is a node's name, labels, published free space, and what else decides which pods it takes.
type Node struct {
	Key
	// Labels are all kept: a CSIStorageCapacity may select on any of them.
	Labels map[string]string
	// Capacity is the capacity annotations of either TopoLVM domain.
	Capacity map[string]string
	// DiskSizes is its annotation berth.local/disk-sizes.
	DiskSizes   string
	Created     time.Time
	Allocatable Resources
	Taints      []corev1.Taint
	// Unschedulable is set while the node is cordoned.
	Unschedulable bool
	// Detail is nil if the node does not say how many pods it takes.
	Detail *NodeDetail
}

// Kind implements Object.
func (*Node) Kind() Kind { return KindNode }

type wireNode struct {
	header
	Spec struct {
		Taints        []corev1.Taint `json:"taints,omitempty"`
		Unschedulable bool           `json:"unschedulable,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Allocatable wireResources `json:"allocatable,omitempty"`
	} `json:"status,omitzero"`
}

func (w wireNode) object() (Object, error) {
	node := &Node{Key: w.Metadata.clusterWide(), Capacity: capacityAnnotations(w.Metadata.Annotations), Created: timeOf(w.Metadata.CreationTimestamp)}
	node.DiskSizes = w.Metadata.Annotations[diskSizesAnnotation]
	allocatable := w.Status.Allocatable.list()
	node.Allocatable, node.Taints, node.Unschedulable = ResourcesOf(allocatable), w.Spec.Taints, w.Spec.Unschedulable
	if pods, stated := allocatable[corev1.ResourcePods]; stated {
		node.Detail = &NodeDetail{Pods: amountOf(pods, 0), Other: OtherAmounts(allocatable)}
	}
	if len(w.Metadata.Labels) > 0 {
		node.Labels = make(map[string]string, len(w.Metadata.Labels))
	}
	for key, value := range w.Metadata.Labels {
		node.Labels[intern(key)] = intern(value)
	}
	return node, nil
}

func (n *Node) encode() ([]byte, error) {
	w := wireNode{header: headerOf(n)}
	w.Spec.Taints, w.Spec.Unschedulable = n.Taints, n.Unschedulable
	if n.Allocatable != (Resources{}) || n.Detail != nil {
		w.Status.Allocatable = n.Allocatable.wire()
	}
	if n.Detail != nil {
		w.Status.Allocatable.add(n.Detail.Other)
		w.Status.Allocatable.add([]Amount{{corev1.ResourcePods, n.Detail.Pods}})
	}
	w.Metadata.Labels, w.Metadata.Annotations = n.Labels, with(maps.Clone(n.Capacity), diskSizesAnnotation, n.DiskSizes)
	w.Metadata.CreationTimestamp = stampOf(n.Created)
	return json.Marshal(w)
}

var (
	domains       = []placement.Domain{placement.CurrentDomain, placement.LegacyDomain}
	currentPrefix = placement.CurrentDomain.CapacityPrefix()
	legacyPrefix  = placement.LegacyDomain.CapacityPrefix()
)

func capacityAnnotations(annotations map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range annotations {
		if strings.HasPrefix(key, currentPrefix) || strings.HasPrefix(key, legacyPrefix) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[intern(key)] = value
		}
	}
	return kept
}
