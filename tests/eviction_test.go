package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/berth/berth/tests/internal/cluster"
)

// A guardedApp has a budget. Its first pod is on a node of the app's name, and any others are on a node that stays.
type guardedApp struct {
	name, budget string
	// owner is the kind of the pods' controller. Only a ReplicaSet tells a budget how many pods there should be.
	owner string
	ready []corev1.ConditionStatus
}

func guardedApps() (apps []guardedApp) {
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	for _, amount := range []string{"minAvailable: 0", "minAvailable: 1", "minAvailable: 50%", "maxUnavailable: 1", "maxUnavailable: 3"} {
		for _, policy := range []string{"IfHealthyBudget", "AlwaysAllow"} {
			for _, owner := range []string{"ReplicaSet", "Operator"} {
				for _, ready := range [][]corev1.ConditionStatus{{yes}, {no}, {yes, yes}, {no, yes}, {yes, no}, {no, no}} {
					apps = append(apps, guardedApp{fmt.Sprint("app-", len(apps)), amount + ", unhealthyPodEvictionPolicy: " + policy, owner, ready})
				}
			}
		}
	}
	return apps
}

func (app guardedApp) createPods(t *testing.T, c *Cluster) {
	labels := map[string]string{"app": app.name}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: app.owner, Name: app.name, UID: "none", Controller: new(true)}
	if app.owner == "ReplicaSet" {
		set, err := c.Client.AppsV1().ReplicaSets(metav1.NamespaceDefault).Create(t.Context(), &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: app.name},
			Spec: appsv1.ReplicaSetSpec{
				Replicas: new(int32(len(app.ready))),
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: Pod{}.Object().Spec},
			},
		}, metav1.CreateOptions{})
		Must(t, err)
		owner.UID = set.UID
	}
	c.AddNodes(Node{Name: app.name})
	for i, ready := range app.ready {
		name := fmt.Sprint(app.name, "-", i)
		c.AddPods(Pod{Name: name, On: []string{app.name, "stays"}[i], Edit: func(pod *corev1.Pod) {
			pod.Labels, pod.OwnerReferences = labels, []metav1.OwnerReference{owner}
		}})
		status := fmt.Appendf(nil, `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q}]}}`, ready)
		_, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(t.Context(), name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
		Must(t, err)
	}
}

func TestDrainCheckMatchesTheEvictionAPI(t *testing.T) {
	c, apps := start(t), guardedApps()
	c.AddNodes(Node{Name: "stays"})
	var budgets strings.Builder
	for _, app := range apps {
		app.createPods(t, c)
		fmt.Fprintf(&budgets, "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, %s}}\n---\n",
			app.name, app.budget)
	}
	c.Apply(budgets.String())
	c.StartController("disruption-controller")
	Eventually(t, func() error {
		list, err := c.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
		Must(t, err)
		if i := slices.IndexFunc(list.Items, func(b policyv1.PodDisruptionBudget) bool { return b.Status.Conditions == nil }); i >= 0 {
			return fmt.Errorf("budget %s has no status", list.Items[i].Name)
		}
		return nil
	})

	cluster, refusals := inspected(t, c), 0
	for _, app := range apps {
		report, err := cluster.DrainCheck(app.name, false)
		Must(t, err)
		// client-go would retry a refusal.
		err = c.Client.CoreV1().RESTClient().Post().Namespace(metav1.NamespaceDefault).Resource("pods").Name(app.name + "-0").SubResource("eviction").
			MaxRetries(0).Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Name: app.name + "-0"},
			DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
		}).Do(t.Context()).Error()
		if apierrors.IsTooManyRequests(err) {
			refusals++
		} else {
			Must(t, err)
		}
		if report.OK() != (err == nil) {
			t.Errorf("%+v: the eviction's error is %v, but:\n%s", app, err, wordsOf(t, report))
		}
	}
	if t.Logf("%d of %d evictions are refused", refusals, len(apps)); refusals == 0 || refusals == len(apps) {
		t.Error("the cases do not cover both verdicts")
	}
}
