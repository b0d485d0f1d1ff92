package doctor

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/placeholder"
)

const restoreGrowth = "Run helm upgrade with autoscaler.name set, which makes the namespace, the PriorityClass and the admission policy."

// checkPlaceholders leaves the Role to checkRights. Its dry runs are made as doctor's own user.
func (e *examination) checkPlaceholders(ctx context.Context) {
	if e.Settings.Autoscaler == "" {
		return
	}
	if e.Cluster.Connection == nil {
		e.found("placeholders", note, "a snapshot does not show whether placeholders can be made", "")
		return
	}
	namespace := e.Settings.PlaceholderNamespace
	admitted, err := e.tryPlaceholder(ctx, func(*corev1.PodSpec) {})
	switch {
	case apierrors.IsNotFound(err):
		e.found("placeholders", problem, "namespace "+namespace+" does not exist, so no node is asked for", restoreGrowth)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "no PriorityClass"):
		e.found("placeholders", problem, "PriorityClass "+placeholder.Name+" does not exist, so no node is asked for", restoreGrowth)
	case isRefusal(err):
		e.found("placeholders", problem, "a placeholder is refused, so no node is asked for: "+err.Error(), "Exempt namespace "+namespace+" from what refuses it.")
	case err != nil:
		e.found("placeholders", note, "the placeholders' namespace, PriorityClass and admission policy cannot be checked: "+err.Error(),
			"Run doctor as a user who may create pods in "+namespace+".")
	default:
		e.found("placeholders", passed, "namespace "+namespace+" admits a placeholder in a dry run", "")
		e.checkPlaceholderPriority(admitted.Spec)
		e.checkPlaceholderPolicy(ctx)
	}
}

// isRefusal tells admission's answer from a lack of rights, or of any answer.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "cannot create resource")
}

func (e *examination) tryPlaceholder(ctx context.Context, edit func(*corev1.PodSpec)) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	pod := placeholder.Pods([]engine.Placeholder{{}}, e.Settings.PlaceholderNamespace, e.Settings.Autoscaler)[0]
	pod.Name = probeName
	edit(&pod.Spec)
	return e.client().CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (e *examination) checkPlaceholderPriority(admitted corev1.PodSpec) {
	const class, fix = "PriorityClass " + placeholder.Name, "Delete it, and run helm upgrade to make it again."
	switch {
	case admitted.Priority == nil || *admitted.Priority <= 0:
		e.found("placeholders", problem, class+" is not above pods that have none, so the autoscaler may add too many nodes", fix)
	case admitted.PreemptionPolicy == nil || *admitted.PreemptionPolicy != corev1.PreemptNever:
		e.found("placeholders", problem, class+" may preempt, so the autoscaler may wait for that instead of adding a node", fix)
	default:
		e.found("placeholders", passed, fmt.Sprintf("%s has the value %d and never preempts", class, *admitted.Priority), "")
	}
}

func (e *examination) checkPlaceholderPolicy(ctx context.Context) {
	for _, way := range []struct {
		with string
		edit func(*corev1.PodSpec)
	}{
		{"the default scheduler", func(spec *corev1.PodSpec) { spec.SchedulerName = corev1.DefaultSchedulerName }},
		{"a nodeName", func(spec *corev1.PodSpec) { spec.NodeName = probeName }},
	} {
		if _, err := e.tryPlaceholder(ctx, way.edit); err == nil {
			e.found("placeholders", problem, "namespace "+e.Settings.PlaceholderNamespace+" admits a pod with "+way.with+", so berth's service account could start a real pod", restoreGrowth)
			return
		} else if !isRefusal(err) {
			e.found("placeholders", note, "whether a pod with "+way.with+" is refused cannot be checked: "+err.Error(), "")
			return
		}
	}
	e.found("placeholders", passed, "admission refuses your dry runs there of a pod with the default scheduler or with a nodeName", "")
}
