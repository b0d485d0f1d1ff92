package object

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/hooks"
	"github.com/berth/berth/pkg/placement"
)

// A Pod is what bears on a pod's own placement and, if it is a runner, on its jobs'.
type Pod struct {
	Key
	UID           string
	NodeName      string
	SchedulerName string
	// Volumes lists the pod's claims, in its namespace.
	Volumes []PodVolume
	// Capacity is the capacity annotations of either TopoLVM domain.
	Capacity map[string]string
	// Requested lists the TopoLVM domains whose capacity resource a container asks for.
	Requested []placement.Domain
	// Runner is the runner of a job or step pod, as in placement.RunnerLabel. SameNode is its placement.SameNodeAnnotation.
	Runner, SameNode string
	// Switch is a container's literal value of placement.SameNodeVariable, or nil.
	Switch *string
	// JobRequests is the pod's JobRequestsAnnotation.
	JobRequests string
	// Backlog is nil unless the pod is pending, and has claims or JobRequests. It also carries the labels of a placed pod that is to be encoded.
	Backlog *Backlog

	// Requests is what the pod takes of its node, unless it is Finished.
	Requests Resources
	Finished bool

	Priority int32
	// NominatedNode is where kube-scheduler has made room for the pod or, from Kubernetes 1.35, is binding it.
	NominatedNode string
	NodeSelector  map[string]string
	Tolerations   []corev1.Toleration
	Affinity      *corev1.Affinity
	Spread        []corev1.TopologySpreadConstraint

	// Detail may be nil. Details reads it either way.
	Detail *PodDetail
}

// A PodVolume is a volume that is backed by a claim.
type PodVolume struct {
	Name string
	// Claim is empty for a generic ephemeral volume, which has a Template instead.
	Claim    string
	Template *ClaimSpec
}

// Kind implements Object.
func (*Pod) Kind() Kind { return KindPod }

// ClaimOf is the key of the claim behind one of the pod's volumes.
func (p *Pod) ClaimOf(volume PodVolume) Key {
	if volume.Template != nil {
		return Key{p.Namespace, p.Name + "-" + volume.Name}
	}
	return Key{p.Namespace, volume.Claim}
}

// DecodePod reads a pod that may have neither kind nor name, as in a request.
func DecodePod(data []byte) (*Pod, error) {
	var w wirePod
	if err := unmarshal(data, &w); err != nil {
		return nil, err
	}
	return w.pod(false)
}

type wirePod struct {
	header
	Spec struct {
		NodeName       string            `json:"nodeName,omitempty"`
		SchedulerName  string            `json:"schedulerName,omitempty"`
		Volumes        []wirePodVolume   `json:"volumes,omitempty"`
		Containers     []wireContainer   `json:"containers,omitempty"`
		InitContainers []wireContainer   `json:"initContainers,omitempty"`
		Resources      *wireRequirements `json:"resources,omitempty"`
		Overhead       wireResources     `json:"overhead,omitempty"`

		NodeSelector map[string]string                 `json:"nodeSelector,omitempty"`
		Tolerations  []corev1.Toleration               `json:"tolerations,omitempty"`
		Priority     int32                             `json:"priority,omitempty"`
		Affinity     *corev1.Affinity                  `json:"affinity,omitempty"`
		Spread       []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`

		Gates          []corev1.PodSchedulingGate `json:"schedulingGates,omitempty"`
		ResourceClaims []struct{}                 `json:"resourceClaims,omitempty"`
		HostNetwork    bool                       `json:"hostNetwork,omitempty"`
		HostUsers      *bool                      `json:"hostUsers,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		NominatedNode  string                `json:"nominatedNodeName,omitempty"`
		Phase          corev1.PodPhase       `json:"phase,omitempty"`
		Reason         string                `json:"reason,omitempty"`
		Conditions     []wireCondition       `json:"conditions,omitempty"`
		Containers     []wireContainerStatus `json:"containerStatuses,omitempty"`
		InitContainers []wireContainerStatus `json:"initContainerStatuses,omitempty"`
		Allocated      wireResources         `json:"allocatedResources,omitempty"`
		Resources      *wireRequirements     `json:"resources,omitempty"`
	} `json:"status,omitzero"`
}

type wirePodVolume struct {
	inTree
	Name  string `json:"name"`
	Claim struct {
		Name string `json:"claimName"`
	} `json:"persistentVolumeClaim,omitzero"`
	Ephemeral struct {
		Template *wireTemplate `json:"volumeClaimTemplate"`
	} `json:"ephemeral,omitzero"`
}

type wireTemplate struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata,omitzero"`
	Spec wireClaimSpec `json:"spec"`
}

type wireContainer struct {
	Name          string                         `json:"name,omitempty"`
	Env           []wireVariable                 `json:"env,omitempty"`
	Resources     wireRequirements               `json:"resources,omitzero"`
	RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy,omitempty"`
	RestartRules  []corev1.ContainerRestartRule  `json:"restartPolicyRules,omitempty"`
	Ports         []corev1.ContainerPort         `json:"ports,omitempty"`
}

type wireVariable struct {
	Name      string    `json:"name"`
	Value     string    `json:"value"`
	ValueFrom *struct{} `json:"valueFrom,omitempty"`
}

func (w wirePod) object() (Object, error) { return w.pod(true) }

func (w wirePod) pod(detailed bool) (*Pod, error) {
	requests := w.requests()
	pod := &Pod{
		Key:           w.Metadata.namespaced(),
		UID:           w.Metadata.UID,
		NodeName:      intern(w.Spec.NodeName),
		SchedulerName: w.Spec.SchedulerName,
		Capacity:      capacityAnnotations(w.Metadata.Annotations),
		SameNode:      w.Metadata.Annotations[placement.SameNodeAnnotation],
		JobRequests:   ClipJobRequests(w.Metadata.Annotations[JobRequestsAnnotation]),
		Priority:      w.Spec.Priority,
		NominatedNode: w.Status.NominatedNode,
		Affinity:      w.Spec.Affinity,
		Spread:        w.Spec.Spread,
		NodeSelector:  w.Spec.NodeSelector,
		Tolerations:   w.Spec.Tolerations,
		Requests:      ResourcesOf(requests),
		Finished:      w.Status.Phase == corev1.PodSucceeded || w.Status.Phase == corev1.PodFailed,
	}
	var workClaim string
	for _, volume := range w.Spec.Volumes {
		if volume.Name == hooks.WorkVolume {
			workClaim = volume.Claim.Name
		}
		if template := volume.Ephemeral.Template; template != nil {
			spec, err := template.Spec.spec(pod.Namespace, template.Metadata.Annotations)
			if err != nil {
				return nil, fmt.Errorf("volume %.64q: %w", volume.Name, err)
			}
			pod.Volumes = append(pod.Volumes, PodVolume{Name: volume.Name, Template: &spec})
		} else if volume.Claim.Name != "" {
			pod.Volumes = append(pod.Volumes, PodVolume{Name: volume.Name, Claim: volume.Claim.Name})
		}
	}
	pod.Runner = hooks.Runner(w.Metadata.Labels, workClaim)
	for _, container := range slices.Concat(w.Spec.Containers, w.Spec.InitContainers) {
		if pod.Switch == nil {
			pod.Switch = container.sameNodeSwitch()
		}
		for _, domain := range domains {
			if container.asksFor(corev1.ResourceName(domain.Resource())) && !slices.Contains(pod.Requested, domain) {
				pod.Requested = append(pod.Requested, domain)
			}
		}
	}
	slices.Sort(pod.Requested)
	if detailed {
		pod.Detail = w.detail(requests)
		pod.Backlog = w.backlog(pod)
	} else if others := OtherAmounts(requests); others != nil {
		pod.Detail = &PodDetail{Other: others}
	}
	return pod, nil
}

// sameNodeSwitch reads backwards because the kubelet lets the last of two entries win.
func (c wireContainer) sameNodeSwitch() *string {
	for _, variable := range slices.Backward(c.Env) {
		if variable.Name == placement.SameNodeVariable {
			if variable.ValueFrom != nil {
				return nil
			}
			return new(variable.Value)
		}
	}
	return nil
}

func (c wireContainer) asksFor(resource corev1.ResourceName) bool {
	return c.Resources.Requests[resource] != "" || c.Resources.Limits[resource] != ""
}

func (p *Pod) encode() ([]byte, error) {
	w := wirePod{header: headerOf(p)}
	w.Metadata.UID = p.UID
	w.Metadata.Labels = with(nil, placement.RunnerLabel, p.Runner)
	w.Metadata.Annotations = with(maps.Clone(p.Capacity), placement.SameNodeAnnotation, p.SameNode)
	w.Metadata.Annotations = with(w.Metadata.Annotations, JobRequestsAnnotation, p.JobRequests)
	w.Spec.NodeName, w.Spec.SchedulerName = p.NodeName, p.SchedulerName
	w.Spec.Priority, w.Spec.Affinity, w.Spec.Spread, w.Status.NominatedNode = p.Priority, p.Affinity, p.Spread, p.NominatedNode
	if w.Spec.NodeSelector, w.Spec.Tolerations = p.NodeSelector, p.Tolerations; p.Finished {
		w.Status.Phase = corev1.PodSucceeded
	}
	if p.Backlog != nil {
		p.Backlog.encode(&w)
	}
	for _, volume := range p.Volumes {
		out := wirePodVolume{Name: volume.Name}
		out.Claim.Name = volume.Claim
		if volume.Template != nil {
			out.Ephemeral.Template = &wireTemplate{Spec: volume.Template.wire()}
		}
		w.Spec.Volumes = append(w.Spec.Volumes, out)
	}
	asks := len(p.Requested) > 0 || p.Requests != (Resources{}) || p.Details().Other != nil
	if p.Switch != nil || asks {
		var container wireContainer
		if p.Switch != nil {
			container.Env = []wireVariable{{Name: placement.SameNodeVariable, Value: *p.Switch}}
		}
		if asks {
			container.Resources.Requests = p.Requests.wire()
			container.Resources.Requests.add(p.Details().Other)
		}
		for _, domain := range p.Requested {
			container.Resources.Requests[corev1.ResourceName(domain.Resource())] = "1"
		}
		w.Spec.Containers = []wireContainer{container}
	}
	return json.Marshal(w)
}
