package admission

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/object"
)

const (
	routeAnnotation = "berth.local/route"
	// podGroupLabel is that of scheduler-plugins' Coscheduling.
	podGroupLabel = "scheduling.x-k8s.io/pod-group"
	// hooksVariable is what makes an Actions runner start its jobs as pods.
	hooksVariable = "ACTIONS_RUNNER_CONTAINER_HOOKS"
)

// An Arrival is a pod that is being created, and could be routed.
type Arrival struct {
	*object.Pod
	// RunsHooks marks a runner that starts its jobs as pods.
	RunsHooks bool
	// Follows marks a job pod whose same-node preference is on.
	Follows bool
	DryRun  bool
}

func (d *draft) runsHooks() bool {
	for _, container := range d.Spec.Containers {
		for _, variable := range container.Env {
			if variable.Name == hooksVariable {
				return true
			}
		}
	}
	return false
}

// neverRouted is true of a pod that the cluster needs before the second scheduler can start,
// and of a member of a gang, which only a scheduler with its plugin or feature gate keeps together.
func (d *draft) neverRouted() bool {
	for _, owner := range d.Metadata.Owners {
		if owner.Kind == "DaemonSet" {
			return true
		}
	}
	inGang := d.Spec.WorkloadRef != nil || d.Spec.SchedulingGroup != nil || d.Metadata.Labels[podGroupLabel] != ""
	return inGang || strings.HasPrefix(d.Spec.PriorityClass, "system-")
}

func (w Webhook) route(e *edits, pod Arrival, annotation string) (warnings []string) {
	if w.Route == nil || annotation == "off" || pod.SchedulerName != "" && pod.SchedulerName != corev1.DefaultSchedulerName {
		return nil
	}
	e.Spec.SchedulerName = w.Route(pod)
	if annotation != "" {
		return []string{fmt.Sprintf(`%s is %.32q and is ignored: only "off" keeps a pod from being routed`, routeAnnotation, annotation)}
	}
	return nil
}
