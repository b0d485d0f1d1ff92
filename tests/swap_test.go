package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

const (
	standInChart = "testdata/topolvm-stand-in"
	swapOverlay  = "../config/overlays/topolvm-daemonset"
	swapRenderer = "../config/topolvm-swap/post-render"
)

// A topolvmRelease is a release of the stand-in for TopoLVM's chart.
type topolvmRelease struct {
	*Cluster
	name, namespace, prefix string
}

// withKubectl runs a command that finds the tests' kubectl on its PATH.
func withKubectl(t *testing.T, stdin string, args ...string) Outcome {
	t.Helper()
	path := filepath.Dir(Program(t, "kubectl")) + string(filepath.ListSeparator) + os.Getenv("PATH")
	return Command{Args: args, Env: []string{"PATH=" + path, "HOME=" + t.TempDir()}, Stdin: strings.NewReader(stdin)}.Run(t)
}

func (r topolvmRelease) upgrade(t *testing.T, flags ...string) {
	t.Helper()
	withKubectl(t, "", append([]string{
		Program(t, "helm"), "upgrade", "--install", r.name, standInChart, "--reuse-values",
		"--namespace", r.namespace, "--create-namespace", "--kubeconfig", r.Kubeconfig,
	}, flags...)...).Expect(t, 0)
}

func (r topolvmRelease) daemonSet(t *testing.T, component string) *appsv1.DaemonSet {
	t.Helper()
	set, err := r.Client.AppsV1().DaemonSets(r.namespace).Get(t.Context(), r.prefix+"-"+component, metav1.GetOptions{})
	Must(t, err)
	return set
}

// expectRunsOn asks the DaemonSet controller how many nodes the scheduler's DaemonSet selects.
func (r topolvmRelease) expectRunsOn(t *testing.T, nodes int32) {
	t.Helper()
	var set *appsv1.DaemonSet
	Eventually(t, func() error {
		if set = r.daemonSet(t, "scheduler"); set.Status.ObservedGeneration != set.Generation {
			return fmt.Errorf("the controller has not seen generation %d", set.Generation)
		}
		return nil
	})
	equal(t, "nodes selected", set.Status.DesiredNumberScheduled, nodes)
}

// expectNoBerth looks at everything that a swap makes or edits, with the annotations.
func (r topolvmRelease) expectNoBerth(t *testing.T) {
	t.Helper()
	left := r.Kubectl("get", "daemonsets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings", "--all-namespaces", "--output=yaml").Expect(t, 0)
	for line := range strings.Lines(left.Stdout) {
		if strings.Contains(strings.ToLower(line), "berth") {
			t.Errorf("left behind: %s", line)
		}
	}
}

func addTaintedNode(c *Cluster, name, role, value string) {
	c.T.Helper()
	node := Node{Name: name}.Object()
	node.Labels[role], node.Spec.Taints = value, []corev1.Taint{{Key: role, Effect: corev1.TaintEffectNoSchedule}}
	_, err := c.Client.CoreV1().Nodes().Create(c.T.Context(), node, metav1.CreateOptions{})
	Must(c.T, err)
}

func TestOverlaySwapsOnKubeadmAndK3sAndGoesBackForGood(t *testing.T) {
	r := topolvmRelease{start(t), "topolvm", "topolvm-system", "topolvm"}
	addTaintedNode(r.Cluster, "kubeadm", "node-role.kubernetes.io/control-plane", "")
	addTaintedNode(r.Cluster, "k3s", "node-role.kubernetes.io/control-plane", "true")
	r.AddNodes(Node{Name: "worker"})
	r.StartController("daemonset")
	r.upgrade(t)
	original := r.daemonSet(t, "scheduler").Spec

	r.Kubectl("apply", "-k", swapOverlay).Expect(t, 0)
	equal(t, "the command", r.daemonSet(t, "scheduler").Spec.Template.Spec.Containers[0].Command, []string{"/berth"})
	r.expectRunsOn(t, 2)

	r.Kubectl("delete", "-k", swapOverlay).Expect(t, 0)
	r.Helm("rollback", r.name, "1", "--namespace", r.namespace).Expect(t, 0)
	equal(t, "the DaemonSet after the way back", r.daemonSet(t, "scheduler").Spec, original)
	r.upgrade(t, "--set=version=2")
	original.Template.Spec.Containers[0].Image = "stand-in:2"
	equal(t, "the DaemonSet after an upgrade", r.daemonSet(t, "scheduler").Spec, original)
	r.expectNoBerth(t)
}

func TestOverlaySharesNoObjectWithAnotherBerth(t *testing.T) {
	base := manifestsOf(t, "../config/base")
	for _, swap := range manifestsOf(t, swapOverlay) {
		if slices.ContainsFunc(base, func(m manifest) bool {
			return m.Kind == swap.Kind && m.Metadata.Name == swap.Metadata.Name && m.Metadata.Namespace == swap.Metadata.Namespace
		}) {
			t.Errorf("applying or deleting the overlay would change the base's %s %s", swap.Kind, swap.Metadata.Name)
		}
	}
}

func TestPostRendererSwapsAnyReleaseAndGoesBackForGood(t *testing.T) {
	r := topolvmRelease{start(t), "disks", "storage", "disks-topolvm"}
	addSnapshotKinds(r.Cluster)
	addTaintedNode(r.Cluster, "boss", "example.com/boss", "yes")
	r.AddNodes(two(10, 100)...)
	r.StartController("daemonset")
	r.upgrade(t, "--set=port=9300,role=example.com/boss")
	original, other := r.daemonSet(t, "scheduler").Spec, r.daemonSet(t, "node").Spec

	r.upgrade(t, "--post-renderer", swapRenderer, "--post-renderer-args", "berth:1")
	r.upgrade(t, "--post-renderer", swapRenderer, "--post-renderer-args", "berth:2", "--set=version=2")
	r.expectRunsOn(t, 1)
	equal(t, "the other DaemonSet", r.daemonSet(t, "node").Spec, other)
	containers := r.daemonSet(t, "scheduler").Spec.Template.Spec.Containers
	equal(t, "the images", []string{containers[0].Image, containers[1].Image}, []string{"berth:2", "berth:2"})
	equal(t, "the probes' ports", []int{containers[0].ReadinessProbe.HTTPGet.Port.IntValue(), containers[0].LivenessProbe.HTTPGet.Port.IntValue()}, []int{9300, 9300})

	var installed struct{ Items manifests }
	Must(t, json.Unmarshal([]byte(r.Kubectl("get", "daemonsets,configmaps", "--namespace", r.namespace, "--output=json").Expect(t, 0).Stdout), &installed))
	b := runShipped(t, r.Cluster, installed.Items)
	r.Schedule(Scheduler{Config: TopoLVMConfig(b.URL)})
	r.Provision(quick)
	r.AddPods(Pod{Name: "app", Prefers: "a", Claims: Claims(50)})
	r.ExpectOn("app", "b")

	r.upgrade(t, "--set=version=1")
	equal(t, "the DaemonSet after the way back", r.daemonSet(t, "scheduler").Spec, original)
	r.expectNoBerth(t)
}

func TestPostRendererGivesTheSidecarTheReleasesNames(t *testing.T) {
	t.Parallel()
	chart := Helm(t, "template", "disks", standInChart, "--namespace=storage", "--set=legacy=true").Expect(t, 0)
	swapped := parseManifests(t, withKubectl(t, chart.Stdout, swapRenderer, "berth:1").Expect(t, 0).Stdout)
	sidecar := swapped.running(t, "berth").Spec.Template.Spec.Containers[1]
	for _, want := range []corev1.EnvVar{{Name: "BERTH_WAKE_OBJECT", Value: "storage/berth-wake"}, {Name: "USE_LEGACY", Value: "true"}} {
		equal(t, "the sidecar has "+want.Name+"="+want.Value, slices.Contains(sidecar.Env, want), true)
	}
}

// A post-renderer that passed the chart on unchanged would leave topolvm-scheduler in place, and say nothing.
func TestPostRendererNamesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	for _, mistake := range []struct {
		name, value string
		args        []string
		want        string
	}{
		{"no image", "version=1", nil, "name berth's image"},
		{"a bad image", "version=1", []string{`berth", command: [x]`}, "is not the name of an image"},
		{"no DaemonSet", "kind=Deployment", []string{"berth"}, "scheduler.type=daemonset"},
		{"a container in the way", "secondContainer=sidecar", []string{"berth"}, "already has a container named sidecar"},
	} {
		t.Run(mistake.name, func(t *testing.T) {
			chart := Helm(t, "template", "topolvm", standInChart, "--set", mistake.value).Expect(t, 0)
			got := withKubectl(t, chart.Stdout, append([]string{swapRenderer}, mistake.args...)...).Expect(t, 1, mistake.want)
			equal(t, "manifests printed", got.Stdout, "")
		})
	}
}

// Some tools that run Helm take a kustomize patch, not a program.
func TestOverlaysDaemonSetIsAPatchForTheChart(t *testing.T) {
	t.Parallel()
	patch, err := os.ReadFile(filepath.Join(swapOverlay, "daemonset.yaml"))
	Must(t, err)
	chart := Helm(t, "template", "topolvm", standInChart, "--namespace=topolvm-system").Expect(t, 0)
	dir := filepath.Dir(WriteFile(t, "kustomization.yaml", "resources: [chart.yaml]\npatches: [{path: daemonset.yaml}]\n"))
	Must(t, os.WriteFile(filepath.Join(dir, "chart.yaml"), []byte(chart.Stdout), 0o600))
	Must(t, os.WriteFile(filepath.Join(dir, "daemonset.yaml"), patch, 0o600))

	got, want := manifestsOf(t, dir).running(t, "berth").Spec.Template, manifestsOf(t, swapOverlay).running(t, "berth").Spec.Template
	want.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(10000))}
	equal(t, "the pod", got, want)
}
