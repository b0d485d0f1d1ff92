package eligibility

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/object"
)

// An Occupancy is the pods that are on nodes. The zero value is empty.
type Occupancy struct {
	used        map[*object.Node]map[corev1.ResourceName]int64
	byNamespace map[string][]resident
	// repelling has the residents' anti-affinity. Replicas share their terms, so each is parsed once.
	repelling map[string]*repulsion
}

type resident struct {
	pod  *object.Pod
	node *object.Node
}

// Add puts a pod on a node.
func (o *Occupancy) Add(pod *object.Pod, node *object.Node) {
	o.take(node, requestsOf(pod))
	o.byNamespace[pod.Namespace] = append(o.byNamespace[pod.Namespace], resident{pod, node})
	o.repel(pod, node)
}

// Keep takes CPU and memory on a node for a pod that is yet to come.
func (o *Occupancy) Keep(room object.Resources, node *object.Node) {
	o.take(node, []object.Amount{{Name: corev1.ResourceCPU, Value: room.MilliCPU}, {Name: corev1.ResourceMemory, Value: room.Memory}})
}

func (o *Occupancy) take(node *object.Node, amounts []object.Amount) {
	if o.used == nil {
		o.used, o.byNamespace, o.repelling = map[*object.Node]map[corev1.ResourceName]int64{}, map[string][]resident{}, map[string]*repulsion{}
	}
	used := o.used[node]
	if used == nil {
		used = map[corev1.ResourceName]int64{}
		o.used[node] = used
	}
	for _, amount := range amounts {
		used[amount.Name] = min(used[amount.Name]+amount.Value, math.MaxInt64/2)
	}
}

func requestsOf(pod *object.Pod) []object.Amount {
	return append([]object.Amount{
		{Name: corev1.ResourceCPU, Value: pod.Requests.MilliCPU}, {Name: corev1.ResourceMemory, Value: pod.Requests.Memory}, {Name: corev1.ResourcePods, Value: 1},
	}, pod.Details().Other...)
}

// free is false if the node does not say what it has. A kubelet always does.
func (o *Occupancy) free(node *object.Node, name corev1.ResourceName) (_ int64, known bool) {
	var allocatable int64
	switch {
	case name == corev1.ResourceCPU:
		allocatable = node.Allocatable.MilliCPU
	case name == corev1.ResourceMemory:
		allocatable = node.Allocatable.Memory
	case node.Detail == nil:
	case name == corev1.ResourcePods:
		allocatable = node.Detail.Pods
	default:
		for _, amount := range node.Detail.Other {
			if amount.Name == name {
				allocatable = amount.Value
			}
		}
	}
	return max(0, allocatable-o.used[node][name]), allocatable > 0 || node.Detail != nil
}

// A Newcomer is a pod weighed against an Occupancy. It is good until the next Add.
type Newcomer struct {
	occupancy *Occupancy
	requests  []object.Amount
	barred    []domains
	// Apart has the topology keys by which copies of the pod keep away from each other.
	Apart []string
	// Unsure is set if an anti-affinity was left out because it selects namespaces by their labels.
	Unsure bool
}

// Weigh takes time in proportion to the pods in the namespaces that the pod's anti-affinity names.
func (o *Occupancy) Weigh(pod *object.Pod) *Newcomer {
	n := &Newcomer{occupancy: o}
	for _, amount := range requestsOf(pod) {
		if amount.Value > 0 {
			n.requests = append(n.requests, amount)
		}
	}
	n.bar(pod)
	return n
}

// Check is empty if the node has the resources for the pod, and no anti-affinity keeps it off.
func (n *Newcomer) Check(node *object.Node) (failures []Failure) {
	for _, need := range n.requests {
		if free, known := n.occupancy.free(node, need.Name); known && free < need.Value {
			failures = append(failures, Failure{Rule: Resource, Subject: string(need.Name), Need: need.Value, Free: free})
		}
	}
	for _, barred := range n.barred {
		if value, has := node.Labels[barred.key]; has && barred.pods[value] != nil {
			return append(failures, Failure{Rule: AntiAffinity, Subject: barred.key, Other: barred.pods[value].Key})
		}
	}
	return failures
}

// Copies is how many such pods the node has resources for, and the one that runs out first.
// It is math.MaxInt for a node that states none.
func (n *Newcomer) Copies(node *object.Node) (copies int, scarce corev1.ResourceName) {
	copies = math.MaxInt
	for _, need := range n.requests {
		if free, known := n.occupancy.free(node, need.Name); known && free/need.Value < int64(copies) {
			copies, scarce = int(free/need.Value), need.Name
		}
	}
	return copies, scarce
}
