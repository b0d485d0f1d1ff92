package object

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"github.com/berth/berth/pkg/placement"
)

// Resources is CPU in thousandths of a core, and memory in bytes.
type Resources struct{ MilliCPU, Memory int64 }

// mostOfAResource is beyond any node, and keeps sums from wrapping around.
const mostOfAResource = 1 << 50

// Plus is the sum of each resource.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.MilliCPU + other.MilliCPU, r.Memory + other.Memory}
}

// Minus can be below zero.
func (r Resources) Minus(other Resources) Resources {
	return Resources{r.MilliCPU - other.MilliCPU, r.Memory - other.Memory}
}

// Beyond is by how much each resource exceeds the other's, or zero.
func (r Resources) Beyond(other Resources) Resources {
	return Resources{max(0, r.MilliCPU-other.MilliCPU), max(0, r.Memory-other.Memory)}
}

// String is like cpu=1500m,memory=2Gi. It leaves out what is zero, unless both are.
func (r Resources) String() string {
	cpu, memory := "cpu="+resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI).String(), "memory="+placement.FormatSize(uint64(max(0, r.Memory)))
	switch {
	case r.Memory == 0:
		return cpu
	case r.MilliCPU == 0:
		return memory
	}
	return cpu + "," + memory
}

// ResourcesOf picks CPU and memory from a list.
func ResourcesOf(list corev1.ResourceList) Resources {
	return Resources{amountOf(list[corev1.ResourceCPU], resource.Milli), amountOf(list[corev1.ResourceMemory], 0)}
}

func amountOf(q resource.Quantity, scale resource.Scale) int64 {
	if q.AsApproximateFloat64()*math.Pow10(-int(scale)) > mostOfAResource {
		return mostOfAResource
	}
	return max(0, q.ScaledValue(scale))
}

// RequestsOf is all that a pod takes of a node, as kube-scheduler computes it: with
// init and sidecar containers, pod-level resources, overhead and a resize in progress.
func RequestsOf(pod *corev1.Pod) corev1.ResourceList {
	return helpers.PodRequests(pod, helpers.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
}

// wireResources is a ResourceList whose quantities are still text.
type wireResources map[corev1.ResourceName]quantity

// parsable keeps out the exponents on which resource.ParseQuantity spends minutes.
var parsable = regexp.MustCompile(`^[^eE]{1,64}(Ei?|[eE][+-]?\d{1,2})?$`)

// list leaves out what is not a quantity, which the API server would have refused.
func (w wireResources) list() corev1.ResourceList {
	if len(w) == 0 {
		return nil
	}
	list := make(corev1.ResourceList, len(w))
	for name, text := range w {
		if short := len(text) <= 64 && !strings.ContainsAny(string(text), "eE"); !short && !parsable.MatchString(string(text)) {
			if positive.MatchString(string(text)) {
				list[name] = *resource.NewQuantity(mostOfAResource, resource.DecimalSI)
			}
		} else if q, err := resource.ParseQuantity(string(text)); err == nil {
			list[name] = q
		}
	}
	return list
}

func (r Resources) wire() wireResources {
	w := wireResources{}
	if r.MilliCPU > 0 {
		w[corev1.ResourceCPU] = quantity(strconv.FormatInt(r.MilliCPU, 10) + "m")
	}
	if r.Memory > 0 {
		w[corev1.ResourceMemory] = quantityOf(uint64(r.Memory))
	}
	return w
}

func (w wireResources) add(amounts []Amount) {
	for _, amount := range amounts {
		w[amount.Name] = quantity(strconv.FormatInt(amount.Value, 10))
	}
}

type wireRequirements struct {
	Requests wireResources `json:"requests,omitempty"`
	Limits   wireResources `json:"limits,omitempty"`
}

type wireContainerStatus struct {
	Name      string            `json:"name"`
	Allocated wireResources     `json:"allocatedResources"`
	Resources *wireRequirements `json:"resources"`
}

// requests hands RequestsOf the little that it reads. A container that asks for nothing changes no sum, nor does the status of one that has what it asks for.
func (w *wirePod) requests() corev1.ResourceList {
	containers := func(all []wireContainer) (asking []corev1.Container) {
		for _, c := range all {
			if len(c.Resources.Requests) > 0 {
				asking = append(asking, corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests.list()}})
			}
		}
		return asking
	}
	statuses := func(all []wireContainerStatus) (running []corev1.ContainerStatus) {
		for _, s := range all {
			isAsAsked := func(c wireContainer) bool {
				return c.Name == s.Name && maps.Equal(c.Resources.Requests, s.Resources.Requests) && maps.Equal(c.Resources.Requests, s.Allocated)
			}
			if s.Resources != nil && len(s.Resources.Requests) > 0 && !slices.ContainsFunc(w.Spec.Containers, isAsAsked) {
				running = append(running, corev1.ContainerStatus{
					Name: s.Name, AllocatedResources: s.Allocated.list(), Resources: &corev1.ResourceRequirements{Requests: s.Resources.Requests.list()},
				})
			}
		}
		return running
	}
	spec := corev1.PodSpec{Containers: containers(w.Spec.Containers), InitContainers: containers(w.Spec.InitContainers), Overhead: w.Spec.Overhead.list()}
	switch {
	case w.Spec.Resources != nil:
		spec.Resources = &corev1.ResourceRequirements{Requests: w.Spec.Resources.Requests.list()}
	case len(spec.Containers) == 1 && spec.InitContainers == nil && spec.Overhead == nil && w.Status.Containers == nil:
		return spec.Containers[0].Resources.Requests // As in every pod that the sidecar sends.
	case spec.Containers == nil && spec.InitContainers == nil:
		return spec.Overhead
	}
	status := corev1.PodStatus{ContainerStatuses: statuses(w.Status.Containers), InitContainerStatuses: statuses(w.Status.InitContainers)}
	if spec.Resources != nil && w.Status.Resources != nil {
		status.AllocatedResources = w.Status.Allocated.list()
		status.Resources = &corev1.ResourceRequirements{Requests: w.Status.Resources.Requests.list()}
	}
	for _, c := range w.Status.Conditions {
		if c.Type == string(corev1.PodResizePending) && status.Conditions == nil {
			status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: c.Reason}}
		}
	}
	return RequestsOf(&corev1.Pod{Spec: spec, Status: status})
}
