package inspect

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
)

// A blockingBudget is a PodDisruptionBudget for which evictions would be refused without end.
type blockingBudget struct {
	Budget string   `json:"budget"`
	Reason string   `json:"reason"`
	Pods   []string `json:"pods"`
}

// checkBudgets follows the eviction API. kubectl retries a refused eviction, so a budget only
// slows a drain for as long as it allows one disruption, and each evicted pod comes back.
func (d *drain) checkBudgets(leaving []*object.Pod, stuck map[object.Key]bool) {
	if d.lacks(kube.KindBudget) {
		d.report.NotChecked = append(d.report.NotChecked, d.unread("PodDisruptionBudgets", kube.KindBudget))
	}
	budgets := natives[policyv1.PodDisruptionBudget](d.Cluster)
	slices.SortFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	guarded, budgetsOf := map[*policyv1.PodDisruptionBudget][]*object.Pod{}, map[*object.Pod]int{}
	for _, budget := range budgets {
		for _, pod := range covered(budget, slices.Values(leaving)) {
			if detail := pod.Details(); pod.NodeName != "" && !detail.Pending && !detail.Deleting {
				guarded[budget] = append(guarded[budget], pod)
				budgetsOf[pod]++
			}
		}
	}
	for _, budget := range budgets {
		if len(guarded[budget]) == 0 {
			continue
		}
		status := d.statusOf(budget)
		if status.ObservedGeneration > 0 && status.ObservedGeneration < budget.Generation {
			d.report.NotChecked = append(d.report.NotChecked, "the last edit of PodDisruptionBudget "+budget.Name+", which its status does not show yet")
		}
		// Kubernetes does not count a budget as met that wants no healthy pod, such as maxUnavailable: 1 for one replica.
		isMet := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
		unhealthyMayGo := isMet || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
		var counting, overlapping []string
		var gone int32
		for _, pod := range guarded[budget] {
			switch {
			case budgetsOf[pod] > 1:
				overlapping = append(overlapping, pod.String())
			case !pod.Details().Unready || !unhealthyMayGo:
				counting = append(counting, pod.String())
				if stuck[pod.Key] || pod.Details().Controller == "" {
					gone++
				}
			}
		}
		block := func(pods []string, reason string) {
			slices.Sort(pods)
			d.report.Blocked = append(d.report.Blocked, blockingBudget{namespaceOf(budget) + "/" + budget.Name, reason, pods})
		}
		condition := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
		switch allowed := status.DisruptionsAllowed; {
		case overlapping != nil:
			block(overlapping, "shares pods with another budget, and Kubernetes evicts no such pod until only one selects it")
		case int32(len(counting)) <= allowed || gone < allowed:
		case condition != nil && condition.Reason == policyv1.SyncFailedReason:
			block(counting, "allows no disruption, as Kubernetes cannot work out its status ("+condition.Message+")")
		case allowed == 0:
			block(counting, "allows no disruption")
		default:
			block(counting, fmt.Sprintf("allows %s, but %d of these pods would not come back", text.Count(int(allowed), "disruption"), gone))
		}
	}
}

func namespaceOf(budget *policyv1.PodDisruptionBudget) string {
	return cmp.Or(budget.Namespace, corev1.NamespaceDefault)
}

func covered(budget *policyv1.PodDisruptionBudget, pods iter.Seq[*object.Pod]) (selected []*object.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	for pod := range pods {
		if err == nil && pod.Namespace == namespaceOf(budget) && !pod.Finished && selector.Matches(pod.Details().Labels) {
			selected = append(selected, pod)
		}
	}
	return selected
}

// statusOf works the status out for a budget that has none yet, as in a manifest.
func (d *drain) statusOf(budget *policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudgetStatus {
	status := budget.Status
	if !equality.Semantic.DeepEqual(status, policyv1.PodDisruptionBudgetStatus{}) {
		return status
	}
	pods := covered(budget, maps.Values(d.pods))
	for _, pod := range pods {
		if detail := pod.Details(); pod.NodeName != "" && !detail.Pending && !detail.Unready && !detail.Deleting {
			status.CurrentHealthy++
		}
	}
	// A value that is absent or bad counts as 0.
	desired, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, len(pods), true)
	if budget.Spec.MaxUnavailable != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, len(pods), true)
		desired = max(0, len(pods)-unavailable)
	}
	status.DesiredHealthy, status.DisruptionsAllowed = int32(desired), max(0, status.CurrentHealthy-int32(desired))
	return status
}
