// Package amounts has the one list in which berth adds up what pods take of a node:
// CPU in thousandths, memory and disk in bytes, and any other resource by its count.
package amounts

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A List has no name twice, and no amount of 0. Only Add changes one in place.
type List []object.Amount

// OnePod is the place that every pod takes among a node's pods.
var OnePod = List{{Name: corev1.ResourcePods, Value: 1}}

// Of lists CPU, memory and the others.
func Of(r object.Resources, others ...object.Amount) (l List) {
	l.Add(List{{Name: corev1.ResourceCPU, Value: r.MilliCPU}, {Name: corev1.ResourceMemory, Value: r.Memory}}, 1)
	l.Add(others, 1)
	return l
}

// Requests is what a pod takes of its node while it runs, without OnePod.
func Requests(pod *object.Pod) List { return Of(pod.Requests, pod.Details().Other...) }

// Job is what a runner keeps for its job. A bad annotation keeps nothing.
func Job(pod *object.Pod) List {
	job, _ := pod.JobAmounts()
	return Of(object.Resources{}, job...)
}

// Allocatable is not known if the node does not say what it has. A kubelet always does.
func Allocatable(node *object.Node, name corev1.ResourceName) (amount int64, known bool) {
	switch {
	case name == corev1.ResourceCPU:
		amount = node.Allocatable.MilliCPU
	case name == corev1.ResourceMemory:
		amount = node.Allocatable.Memory
	case node.Detail == nil:
	case name == corev1.ResourcePods:
		amount = node.Detail.Pods
	default:
		amount = List(node.Detail.Other).Get(name)
	}
	return amount, amount > 0 || node.Detail != nil
}

// Holds reports whether a node, when it is empty, has so much of each resource, as far as it says.
func Holds(node *object.Node, requests List) bool {
	return !slices.ContainsFunc(requests, func(amount object.Amount) bool {
		has, known := Allocatable(node, amount.Name)
		return known && has < amount.Value
	})
}

// IsListed is false for a resource of which the node states none. A pod may get it there all the same, from DRA or another extender.
func IsListed(node *object.Node, name corev1.ResourceName) bool {
	amount, _ := Allocatable(node, name)
	return amount > 0
}

// Get is 0 for a name that the list lacks.
func (l List) Get(name corev1.ResourceName) int64 {
	for i := range l {
		if l[i].Name == name {
			return l[i].Value
		}
	}
	return 0
}

// Add adds another list so many times, which may be below zero.
func (l *List) Add(other List, times int64) {
	for _, amount := range other {
		amount.Value *= times
		i := slices.IndexFunc(*l, func(own object.Amount) bool { return own.Name == amount.Name })
		switch {
		case amount.Value == 0:
		case i < 0:
			*l = append(*l, amount)
		case (*l)[i].Value == -amount.Value:
			*l = slices.Delete(*l, i, i+1)
		default:
			(*l)[i].Value += amount.Value
		}
	}
}

// Plus is the sum of each resource.
func (l List) Plus(other List) List {
	sum := slices.Clone(l)
	sum.Add(other, 1)
	return sum
}

// Beyond is by how much each resource exceeds the other's, where it does.
func (l List) Beyond(other List) (excess List) {
	for _, amount := range l {
		if amount.Value > other.Get(amount.Name) {
			excess = append(excess, object.Amount{Name: amount.Name, Value: amount.Value - other.Get(amount.Name)})
		}
	}
	return excess
}

// Within is the lesser of the two for each resource.
func (l List) Within(limit List) List { return l.Beyond(l.Beyond(limit)) }

// Resources picks CPU and memory.
func (l List) Resources() object.Resources {
	return object.Resources{MilliCPU: l.Get(corev1.ResourceCPU), Memory: l.Get(corev1.ResourceMemory)}
}

// Others is all but CPU and memory.
func (l List) Others() List { return l.Beyond(Of(l.Resources())) }

// String is like cpu=1500m,memory=2Gi.
func (l List) String() string {
	if len(l) == 0 {
		return "cpu=0"
	}
	items := make([]string, len(l))
	for i, amount := range l {
		items[i] = string(amount.Name) + "=" + Format(amount.Name, amount.Value)
	}
	return strings.Join(items, ",")
}

// Exact is String with nothing rounded, and empty for an empty list.
func (l List) Exact() string {
	items := make([]string, len(l))
	for i, amount := range l {
		items[i] = string(amount.Name) + "=" + strconv.FormatInt(amount.Value, 10)
		if amount.Name == corev1.ResourceCPU {
			items[i] += "m"
		}
	}
	return strings.Join(items, ",")
}

// Format writes an amount as a manifest would.
func Format(name corev1.ResourceName, value int64) string {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI).String()
	case strings.Contains(string(name), "/"):
		return strconv.FormatInt(value, 10)
	}
	return placement.FormatSize(uint64(max(0, value)))
}
