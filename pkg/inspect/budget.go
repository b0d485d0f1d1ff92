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
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
)

// A blockingBudget is a PodDisruptionBudget for which evictions would be refused without end.
type blockingBudget struct {
	Budget string   `json:"budget"`
	Reason string   `json:"reason"`
	Pods   []string `json:"pods"`

	remedy string
}

// checkBudgets follows the eviction API. kubectl retries a refused eviction, so a budget only
// slows a drain for as long as it allows one disruption, and each evicted pod comes back.
func (d *drain) checkBudgets(evicted []*object.Pod, stuck map[object.Key]bool) {
	if d.lacks(kube.KindBudget) {
		d.report.NotChecked = append(d.report.NotChecked, d.unread("PodDisruptionBudgets", kube.KindBudget))
	}
	budgets := natives[policyv1.PodDisruptionBudget](d.Cluster)
	slices.SortFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(evicted, func(a, b *object.Pod) int { return cmp.Compare(a.Name, b.Name) })
	guarded, budgetsOf := map[*policyv1.PodDisruptionBudget][]*object.Pod{}, map[*object.Pod]int{}
	for _, budget := range budgets {
		for _, pod := range covered(budget, slices.Values(evicted)) {
			if detail := pod.Details(); pod.NodeName != "" && !detail.Pending && !detail.Deleting {
				guarded[budget] = append(guarded[budget], pod)
				budgetsOf[pod]++
			}
		}
	}
	for _, budget := range budgets {
		if len(guarded[budget]) > 0 {
			d.checkBudget(budget, guarded[budget], budgetsOf, stuck)
		}
	}
}

func (d *drain) checkBudget(budget *policyv1.PodDisruptionBudget, pods []*object.Pod, budgetsOf map[*object.Pod]int, stuck map[object.Key]bool) {
	name, status := namespaceOf(budget)+"/"+budget.Name, d.statusOf(budget)
	// Kubernetes does not count a budget as met that wants no healthy pod, such as maxUnavailable: 1 for one replica.
	isMet := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	unhealthyMayGo := isMet || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	var counting, overlapping, gone []string
	healthy := 0
	for _, pod := range pods {
		switch {
		case budgetsOf[pod] > 1:
			overlapping = append(overlapping, pod.String())
		case !pod.Details().Unready:
			counting, healthy = append(counting, pod.String()), healthy+1
			if stuck[pod.Key] || pod.Details().Controller == "" {
				gone = append(gone, pod.String())
			}
		case !unhealthyMayGo:
			counting = append(counting, pod.String())
		}
	}
	block := func(pods []string, reason, remedy string) {
		d.report.Blocked = append(d.report.Blocked, blockingBudget{name, reason, pods, remedy})
	}
	condition := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	// Any other budget is worked out from the number of replicas that the pods' controllers want.
	isFixed := budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.Type == intstr.Int
	loosen, makeFixed := "Loosen "+name+".", "Give "+name+" a whole number as minAvailable, in place of maxUnavailable or a percentage."
	if least := budget.Spec.MinAvailable; least != nil && least.StrVal != "100%" {
		loosen = "Loosen " + name + ", or add replicas."
	}
	switch allowed := int(status.DisruptionsAllowed); {
	case overlapping != nil:
		block(overlapping, "shares pods with another budget, and Kubernetes evicts no such pod until only one selects it",
			"Narrow the selector of "+name+", or that of the other budget.")
	case counting == nil:
	case condition != nil && condition.Reason == policyv1.SyncFailedReason:
		block(counting, "allows no disruption, as Kubernetes cannot work out its status ("+condition.Message+")", makeFixed)
	case status.ObservedGeneration > 0 && status.ObservedGeneration < budget.Generation:
		block(counting, "allows no disruption until its status shows its last edit", "Ask again once the status of "+name+" has caught up.")
	case len(counting) <= allowed || len(gone) < allowed:
	case healthy == 0:
		block(counting, "allows no disruption, even of pods that are not ready",
			"Wait until the pods of "+name+" are ready, or set its unhealthyPodEvictionPolicy to AlwaysAllow.")
	case allowed == 0 && !isFixed && status.ExpectedPods == 0 && pods[0].Details().Controller == "":
		block(counting, "allows no disruption, as its pods have no controller", makeFixed)
	case allowed == 0 && status.CurrentHealthy < status.ExpectedPods:
		block(counting, "allows no disruption", loosen+" Or wait until more of its pods are healthy.")
	case allowed == 0:
		block(counting, "allows no disruption", loosen)
	default:
		block(counting, fmt.Sprintf("allows %s, which pods that would not come back (%s) could use up", text.Count(allowed, "disruption"), text.Some(gone)),
			loosen)
	}
}

func namespaceOf(budget *policyv1.PodDisruptionBudget) string {
	return cmp.Or(budget.Namespace, corev1.NamespaceDefault)
}

func covered(budget *policyv1.PodDisruptionBudget, pods iter.Seq[*object.Pod]) (selected []*object.Pod) {
	selector := filters.SelectorOf(budget.Spec.Selector)
	for pod := range pods {
		if pod.Namespace == namespaceOf(budget) && !pod.Finished && selector.Matches(pod.Details().Labels) {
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
	status.ExpectedPods = int32(len(pods))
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
