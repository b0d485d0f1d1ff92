package tests

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

const (
	chartDir   = "../config/chart"
	chartImage = "--set=image.repository=registry.example.com/berth"
)

// chartArgs is a Helm command line for the release that the docs install. Later flags beat its own.
func chartArgs(command string, flags ...string) []string {
	return append([]string{command, "berth", chartDir, "--namespace=berth-system", chartImage}, flags...)
}

func renderChart(t *testing.T, flags ...string) manifests {
	t.Helper()
	var all manifests
	for document := range strings.SplitSeq(Helm(t, chartArgs("template", flags...)...).Expect(t, 0).Stdout, "\n---\n") {
		raw, err := yaml.YAMLToJSONStrict([]byte(document))
		Must(t, err)
		m := manifest{raw: raw}
		Must(t, json.Unmarshal(raw, &m))
		all = append(all, m)
	}
	return all
}

func (all manifests) object(t *testing.T, kind, name string) manifest {
	t.Helper()
	return all.find(t, func(m manifest) bool { return m.Kind == kind && m.Metadata.Name == name })
}

func (all manifests) berthPod(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	return all.find(t, func(m manifest) bool {
		return slices.ContainsFunc(m.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == "sidecar" })
	}).Spec.Template
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, words := range map[string]string{
		"image.repository=":                              "image.repository is not set",
		"image.repository=example.com/berth:1":           "/image/repository",
		"replica=3":                                      "'replica' not allowed",
		"routing.pods=some":                              "/routing/pods",
		"settings.scorng=binpack":                        "'scorng' not allowed",
		"settings.new-node-disks.ssd=130GB":              "/settings/new-node-disks/ssd",
		"settings.new-node-disks.ssd=130":                "/settings/new-node-disks/ssd",
		"settings.divisors.ssd=0":                        "/settings/divisors/ssd",
		"settings.route-pods=all":                        "use the value routing.pods",
		"settings.listen=:80":                            "settings.listen is the chart's to set",
		"env[0].name=USE_LEGACY":                         "use the value useLegacy",
		"scheduler.enabled=false,waitForBerth=true":      "waitForBerth needs scheduler.enabled",
		"scheduler.enabled=false,routing.namespaces={a}": "routing needs scheduler.enabled",
		"routing.namespaceSelector.matchLabel.a=b":       "'matchLabel' not allowed",
		"scheduler.packing=yes":                          "/scheduler/packing",
		"scheduler.extraArgs={--config=own.yaml}":        "scheduler.extraArgs has --config",
		`podLabels.app\.kubernetes\.io/name=own`:         "podLabels has app.kubernetes.io/name",
		"token.secretName=Bad_Name":                      "/token/secretName",
		"scheduler.name=default-scheduler":               "scheduler.name cannot be default-scheduler",
		"scheduler.name=berth":                           "scheduler.name cannot be berth",
		"scheduler.name=berth-placeholder":               "would start the placeholder pods",
		"autoscaler.name=keda":                           "/autoscaler/name",
		"settings.autoscaler=karpenter":                  "use the value autoscaler.name",
		"settings.placeholder-namespace=default":         "settings.placeholder-namespace is the chart's to set",
		"routing.namespaces={kube-system}":               "never routed",
		"webhook.secretName=own":                         "needs webhook.caBundle",
		"webhook.secretName=own,webhook.caBundle=LS0t":   "is not PEM",
		"knative.enabled=true,replicas=6":                "more than knative.maxReplicas",
	} {
		Helm(t, chartArgs("template", "--set", values)...).Expect(t, 1, words)
	}
}

func TestChartImages(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	for _, want := range []struct{ flag, berth, scheduler string }{
		{"--kube-version=v1.33.5-eks-3025e55", "0.3.0", "v1.33.5"},
		{"--kube-version=v1.30.100", "0.3.0", "v1.30.14"},
		{"--kube-version=v1.32.4+k3s1", "0.3.0", "v1.32.4"},
		{"--kube-version=v1.31.9-gke.1044000", "0.3.0", "v1.31.9"},
		{"--values=" + WriteFile(t, "values.yaml", "{image: {tag: 20260101}, scheduler: {image: {tag: v1.30.1}}}"), "20260101", "v1.30.1"},
		{"--set=image.digest=" + digest, "0.3.0@" + digest, "v1.34.3"},
	} {
		all := renderChart(t, "--kube-version=v1.34.3", want.flag)
		for _, container := range all.berthPod(t).Spec.Containers {
			equal(t, want.flag, container.Image, "registry.example.com/berth:"+want.berth)
		}
		equal(t, want.flag, all.object(t, "Deployment", "berth-scheduler").Spec.Template.Spec.Containers[0].Image, "registry.k8s.io/kube-scheduler:"+want.scheduler)
	}
}

func TestChartSchedulerConfigIsThePrintedOne(t *testing.T) {
	t.Parallel()
	for _, variant := range []struct {
		values     string
		flags, env []string
	}{
		{"useLegacy=false", nil, nil},
		{"useLegacy=true", nil, []string{"USE_LEGACY=true"}},
		{"scheduler.packing=true", []string{"--packing"}, nil},
	} {
		printing := []string{Binary(t), "scheduler-config", "--url=http://127.0.0.1:9254", "--relay", "--scheduler-name=berth-scheduler", "--same-node"}
		var printed, shipped configv1.KubeSchedulerConfiguration
		Must(t, yaml.UnmarshalStrict([]byte(Command{Args: append(printing, variant.flags...), Env: variant.env}.Run(t).Expect(t, 0).Stdout), &printed))
		printed.LeaderElection.ResourceNamespace = "berth-system"
		Must(t, yaml.UnmarshalStrict([]byte(renderChart(t, "--set", variant.values).object(t, "ConfigMap", "berth-scheduler").Data["scheduler.yaml"]), &shipped))
		equal(t, variant.values, shipped, printed)
	}
}

// A containerCore is what all ways of running one of berth's containers have in common.
type containerCore struct {
	Args                []string
	Env                 []corev1.EnvVar
	Readiness, Liveness string
	LivenessTimeout     int32
	Resources           corev1.ResourceRequirements
	SecurityContext     *corev1.SecurityContext
}

func coresOf(pod corev1.PodSpec) (cores []containerCore) {
	for _, c := range pod.Containers {
		core := containerCore{Args: c.Args, Env: c.Env, Resources: c.Resources, SecurityContext: c.SecurityContext}
		if c.ReadinessProbe != nil {
			core.Readiness, core.Liveness, core.LivenessTimeout = c.ReadinessProbe.HTTPGet.Path, c.LivenessProbe.HTTPGet.Path, c.LivenessProbe.TimeoutSeconds
		}
		cores = append(cores, core)
	}
	return cores
}

// unbranded leaves out what an install is free to choose: the image, the priority and the labels.
func unbranded(pod corev1.PodSpec) corev1.PodSpec {
	pod = *pod.DeepCopy()
	pod.PriorityClassName = ""
	for i := range pod.Containers {
		pod.Containers[i].Image, pod.Containers[i].ImagePullPolicy = "", ""
	}
	for i := range pod.TopologySpreadConstraints {
		pod.TopologySpreadConstraints[i].LabelSelector = nil
	}
	return pod
}

func TestChartAndKustomizationsRunTheSamePod(t *testing.T) {
	t.Parallel()
	deployment := renderChart(t, "--set=scheduler.enabled=false").berthPod(t).Spec
	equal(t, "config/overlays/deployment", unbranded(manifestsOf(t, "../config/overlays/deployment").berthPod(t).Spec), unbranded(deployment))

	knative, shipped := renderChart(t, "--set=scheduler.enabled=false,knative.enabled=true").berthPod(t), manifestsOf(t, "../knative").berthPod(t)
	equal(t, "knative", unbranded(shipped.Spec), unbranded(knative.Spec))
	delete(knative.Annotations, "checksum/settings")
	equal(t, "knative's autoscaling", shipped.Annotations, knative.Annotations)
	equal(t, "the chart's Knative Service and its Deployment", coresOf(knative.Spec), coresOf(deployment))

	// The DaemonSet reads TopoLVM's settings file, so it has other arguments, and berth's own settings in variables.
	daemons, want := coresOf(manifestsOf(t, "../config/overlays/topolvm-daemonset").berthPod(t).Spec), coresOf(deployment)
	for i := range daemons {
		daemons[i].Args = want[i].Args
		daemons[i].Env = slices.DeleteFunc(daemons[i].Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, "BERTH_") })
	}
	equal(t, "config/overlays/topolvm-daemonset", daemons, want)
}

func TestChartGrantsWhatTheKustomizationsDo(t *testing.T) {
	t.Parallel()
	base, selfRun, routing := manifestsOf(t, "../config/base"), renderChart(t, "--set=scheduler.enabled=false"), renderChart(t)
	for _, all := range []manifests{selfRun, routing} {
		equal(t, "the ClusterRole", all.object(t, "ClusterRole", "berth.berth-system").Rules, base.object(t, "ClusterRole", "berth").Rules)
	}
	rules := base.object(t, "Role", "berth").Rules
	equal(t, "the Role", selfRun.object(t, "Role", "berth").Rules, rules)
	equal(t, "the Role with routing", routing.object(t, "Role", "berth").Rules, append(rules, rbacv1.PolicyRule{
		APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: []string{"berth-scheduler"}, Verbs: []string{"get"},
	}))
}

func TestChartAlertsAreTheShippedOnes(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("../config/alerts.yaml")
	Must(t, err)
	want, err := yaml.YAMLToJSON(file)
	Must(t, err)
	rule := renderChart(t, "--set=monitoring.alerts=true,monitoring.labels.release=prometheus").object(t, "PrometheusRule", "berth")
	var got struct{ Spec json.RawMessage }
	Must(t, json.Unmarshal(rule.raw, &got))
	equal(t, "the rules (copy config/alerts.yaml into config/chart)", string(got.Spec), string(want))
	equal(t, "the label that selects them", rule.Metadata.Labels["release"], "prometheus")
}

func TestChartSchemaKnowsEverySetting(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile(chartDir + "/values.schema.json")
	Must(t, err)
	var schema struct {
		Properties struct {
			Settings struct{ Properties, PatternProperties map[string]json.RawMessage }
		}
	}
	Must(t, json.Unmarshal(file, &schema))
	known := slices.Collect(maps.Keys(schema.Properties.Settings.Properties))
	for pattern := range schema.Properties.Settings.PatternProperties {
		known = append(known, strings.Split(strings.Trim(pattern, "^()$"), "|")...)
	}
	var keys []string
	for _, match := range regexp.MustCompile(`(?m)^(\S+) +default\b`).FindAllStringSubmatch(Run(t, "config", "check").Expect(t, 0).Stdout, -1) {
		// These two are variables, which the values useLegacy and sameNode set.
		if key := match[1]; key != "use-legacy" && key != "same-node-preference" {
			keys = append(keys, key)
		}
	}
	equal(t, "the settings in values.schema.json", slices.Sorted(slices.Values(known)), slices.Sorted(slices.Values(keys)))
}

func TestChartSettingsReachBerth(t *testing.T) {
	t.Parallel()
	values := WriteFile(t, "values.yaml", `settings: {scoring: binpack, divisors: {ssd: 2.5, "007": 4}, record: off, record-max-size: 100000000, pools: {xfs: "no"}}`)
	file := renderChart(t, "--values", values).object(t, "ConfigMap", "berth").Data["berth.yaml"]
	Run(t, "config", "check", "--config", WriteFile(t, "berth.yaml", file)).Expect(t, 0, "scoring file binpack", "007:4,ssd:2.5", "xfs:no", "route-to file berth-scheduler")
}

func TestChartRollsThePodsOnlyForSettingsThatAreNotReloaded(t *testing.T) {
	t.Parallel()
	checksum := func(values string) string {
		return renderChart(t, "--set=scheduler.enabled=false", "--set", values).berthPod(t).Annotations["checksum/settings"]
	}
	before := checksum("replicas=2")
	equal(t, "new scores roll the pods", checksum("settings.scoring=spread,settings.scorings.a=binpack,settings.default-divisor=2,settings.divisors.a=3") != before, false)
	equal(t, "a new capacity-lag rolls the pods", checksum("settings.capacity-lag=1m") != before, true)
}

func TestChartNetworkPolicyGuardsTheExtender(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		"scheduler.enabled=true": {"berth", "berth-scheduler"},
		"scheduler.enabled=false,networkPolicy.schedulerCIDRs={192.0.2.0/24}": {"berth", "192.0.2.0/24"},
		"scheduler.enabled=false,knative.enabled=true":                        {"berth"},
		"scheduler.enabled=false":                                             nil,
	} {
		var policy networkingv1.NetworkPolicy
		Must(t, json.Unmarshal(renderChart(t, "--set", values).object(t, "NetworkPolicy", "berth").raw, &policy))
		var callers []string
		for _, rule := range policy.Spec.Ingress {
			equal(t, values+": a rule opens every port", len(rule.Ports) == 0, false)
			if !slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntVal == 8000 }) {
				continue
			}
			equal(t, values+": the extender is open", rule.From == nil, want == nil)
			for _, peer := range rule.From {
				if peer.IPBlock != nil {
					callers = append(callers, peer.IPBlock.CIDR)
				} else {
					callers = append(callers, cmp.Or(peer.PodSelector.MatchLabels["app.kubernetes.io/name"], "any pod"))
				}
			}
		}
		equal(t, values, callers, want)
	}
}

func TestChartNetworkPolicyCoversTheSchedulersPorts(t *testing.T) {
	t.Parallel()
	all := renderChart(t)
	var policy networkingv1.NetworkPolicy
	Must(t, json.Unmarshal(all.object(t, "NetworkPolicy", chartScheduler).raw, &policy))
	pod := all.object(t, "Deployment", chartScheduler).Spec.Template
	equal(t, "the pods that it selects", policy.Spec.PodSelector.MatchLabels, pod.Labels)
	var open []int32
	for _, rule := range policy.Spec.Ingress {
		for _, port := range rule.Ports {
			open = append(open, port.Port.IntVal)
		}
	}
	scheduler, relay := pod.Spec.Containers[0], pod.Spec.Containers[1]
	equal(t, "the open ports", open, []int32{relay.Ports[0].ContainerPort, scheduler.ReadinessProbe.HTTPGet.Port.IntVal})
	equal(t, "the port that keeps the scheduler alive", scheduler.LivenessProbe.HTTPGet.Port.IntVal, relay.Ports[0].ContainerPort)
}
