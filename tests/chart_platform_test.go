package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// The policy is a model of OpenShift's restricted-v2, which takes only a user from the namespace's own range.
func TestChartOnAModelOfOpenShift(t *testing.T) {
	c := start(t)
	c.AddKind("security.openshift.io", "SecurityContextConstraint", "Cluster")
	c.Kubectl("create", "namespace", "openshift-dns").Expect(t, 0)
	c.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: restricted-v2}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations:
  - expression: "!object.spec.?securityContext.?runAsUser.hasValue() && object.spec.containers.all(c, !c.?securityContext.?runAsUser.hasValue())"
  - expression: "object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: restricted-v2}
spec: {policyName: restricted-v2, validationActions: [Deny]}`)
	installChart(c)
	admit := func(spec corev1.PodSpec) error {
		_, err := c.SchedulerFor(Pod{Name: "trial", Edit: func(pod *corev1.Pod) { pod.Spec = spec }})
		return err
	}
	deployments, err := c.Client.AppsV1().Deployments("berth-system").List(t.Context(), metav1.ListOptions{})
	Must(t, err)
	for _, deployment := range deployments.Items {
		Must(t, admit(deployment.Spec.Template.Spec))
	}
	elsewhere := renderChart(t).object(t, "Deployment", chartScheduler).Spec.Template.Spec
	if err := admit(elsewhere); err == nil || !strings.Contains(err.Error(), "restricted-v2") {
		t.Errorf("the pod that other clusters get gives %v", err)
	}
	expectSchedulers(c, corev1.DefaultSchedulerName, Pod{Name: "dns", Namespace: "openshift-dns"})
}

func TestChartLeavesResourceClaimsAloneBefore134(t *testing.T) {
	c := start(t)
	c.Kubectl("create", "namespace", "berth-system").Expect(t, 0)
	claiming := Pod{Name: "gpu", Edit: func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	}}
	var release *Release
	for _, step := range [][2]string{{"1.33.5", corev1.DefaultSchedulerName}, {"1.34.3", chartScheduler}} {
		c.Apply(Helm(t, chartArgs("template", "--kube-version", step[0], "--set=replicas=1,scheduler.replicas=1")...).Expect(t, 0).Stdout)
		if release == nil {
			release = c.RunRelease("berth", "berth-system")
		} else {
			release.Roll()
		}
		expectSchedulers(c, step[1], claiming)
	}
}

func TestChartsWebhookSuitsManagedClusters(t *testing.T) {
	t.Parallel()
	const fargate, gke = "0500-amazon-eks-fargate-mutation.amazonaws.com", "mutate-scheduler-profile.config.common-webhooks.networking.gke.io"
	for _, release := range []string{"berth", "storage", "0"} {
		rendered := Helm(t, "template", release, chartDir, chartImage, "--show-only=templates/webhook.yaml").Expect(t, 0).Stdout
		documents := strings.Split(rendered, "\n---\n")
		configuration := readYAML[admissionv1.MutatingWebhookConfiguration](t, WriteFile(t, "webhook.yaml", documents[len(documents)-1]))
		equal(t, configuration.Name+" runs between EKS's and GKE's", slices.IsSorted([]string{fargate, configuration.Name, gke}), true)
		equal(t, "AKS leaves it alone", configuration.Annotations["admissions.enforcer/disabled"], "true")
	}
}

func TestChartTakesTheUsualValues(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"knative.enabled=false", "knative.enabled=true"} {
		all := renderChart(t, "--set", mode, "--set=podLabels.team=7,podAnnotations.note=a: b,scheduler.extraArgs={--v=4}")
		scheduler := all.object(t, "Deployment", chartScheduler).Spec.Template
		for _, pod := range []corev1.PodTemplateSpec{all.berthPod(t), scheduler} {
			equal(t, "a label and an annotation", []string{pod.Labels["team"], pod.Annotations["note"]}, []string{"7", "a: b"})
		}
		equal(t, "the scheduler has the flag", slices.Contains(scheduler.Spec.Containers[0].Args, "--v=4"), true)
	}

	parent := filepath.Dir(WriteFile(t, "Chart.yaml", "{apiVersion: v2, name: parent, version: 1.0.0, dependencies: [{name: berth, version: '*', condition: berth.enabled}]}"))
	Must(t, os.CopyFS(parent+"/charts/berth", os.DirFS(chartDir)))
	for _, enabled := range []bool{true, false} {
		rendered := Helm(t, "template", parent, "--set=berth.image.repository=berth", fmt.Sprint("--set=berth.enabled=", enabled)).Expect(t, 0).Stdout
		equal(t, "the parent has berth", strings.Contains(rendered, "kind: Deployment"), enabled)
	}
}

// Helm 4 applies on the server, which refuses a field that another manager has set.
func TestChartWithHelm4(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	helm4 := func(args ...string) Outcome {
		args = append([]string{Program(t, "helm4"), "--kubeconfig", c.Kubeconfig}, args...)
		return Command{Args: args, Env: []string{"HOME=" + t.TempDir()}}.Run(t)
	}
	helm4("version").Expect(t, 0, `Version:"v4.`)
	helm4(chartArgs("install", "--create-namespace", "--set=routing.pod=all")...).Expect(t, 1, "'pod' not allowed")
	helm4(chartArgs("install", "--create-namespace", "--set=routing.pods=none")...).Expect(t, 0)
	c.Kubectl("patch", "secret/berth-token", "--namespace=berth-system", `--patch={"stringData":{"token":"rotated"}}`).Expect(t, 0)
	helm4(chartArgs("upgrade", "--reset-values")...).Expect(t, 0)
	helm4(chartArgs("upgrade", "--set=scheduler.packing=true")...).Expect(t, 0)
	equal(t, "the token", chartToken(c), "rotated")
	helm4("rollback", "berth", "--namespace=berth-system").Expect(t, 0)
	c.RunRelease("berth", "berth-system")
	c.AddPods(Pod{Name: "app"})
	c.WaitPlaced("app", 1)

	var history []struct{ Status string }
	Must(t, json.Unmarshal([]byte(helm4("history", "berth", "--namespace=berth-system", "--output=json").Expect(t, 0).Stdout), &history))
	equal(t, "the last revision", history[len(history)-1].Status, "deployed")
	helm4("uninstall", "berth", "--namespace=berth-system").Expect(t, 0)
	expectNothingLeft(c)
}

func TestChartNamesWhatItCannotTake(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"routing.pods=null":                              "pods",
		"scheduler.extraArgs={--leader_elect=false}":     "scheduler.extraArgs has",
		"scheduler.enabled=false,scheduler.packing=true": "scheduler.packing needs",
	} {
		equal(t, "a template's trace", strings.Contains(Helm(t, chartArgs("template", "--set", values)...).Expect(t, 1, want).Stderr, "executing"), false)
	}
	Helm(t, chartArgs("template", "--kube-version=1.34")...).Expect(t, 0, "kube-scheduler:v1.34.0")
}

// These are the steps of docs/install.md.
func TestRoutingWidensStepByStep(t *testing.T) {
	c := start(t)
	c.Helm(chartArgs("install", "--create-namespace", "--set=routing.namespaces={databases}")...).Expect(t, 0, "only in the namespaces databases")
	for _, step := range [][2]string{
		{"routing.namespaces=null,routing.namespaceSelector.matchLabels.berth=enabled", "databases"}, {"routing.namespaceSelector=null", "enabled"},
	} {
		c.Helm(chartArgs("upgrade", "--reset-then-reuse-values", "--set", step[0])...).Expect(t, 0)
		selectors := c.Kubectl("get", "mutatingwebhookconfigurations", "-o=jsonpath={..namespaceSelector}").Expect(t, 0, "kube-system").Stdout
		equal(t, "the webhook still asks for "+step[1], strings.Contains(selectors, step[1]), false)
	}
}
