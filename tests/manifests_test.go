package tests

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

// A manifest has the fields, of all kinds, that the tests read.
type manifest struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Data     map[string]string
	Rules    []rbacv1.PolicyRule
	Spec     struct{ Template corev1.PodTemplateSpec }
	raw      json.RawMessage
}

type manifests []manifest

func manifestsOf(t *testing.T, kustomization string) manifests {
	t.Helper()
	built := Command{Args: []string{Program(t, "kubectl"), "kustomize", kustomization}}.Run(t).Expect(t, 0)
	return parseManifests(t, built.Stdout)
}

// parseManifests reads what kustomize prints.
func parseManifests(t *testing.T, built string) manifests {
	t.Helper()
	var all manifests
	for document := range strings.SplitSeq(built, "\n---\n") {
		raw, err := yaml.YAMLToJSON([]byte(document))
		Must(t, err)
		m := manifest{raw: raw}
		Must(t, json.Unmarshal(raw, &m))
		all = append(all, m)
	}
	return all
}

func (all manifests) find(t *testing.T, matches func(manifest) bool) manifest {
	t.Helper()
	i := slices.IndexFunc(all, matches)
	if i < 0 {
		t.Fatal("a manifest is missing")
	}
	return all[i]
}

// running finds the workload that runs an image.
func (all manifests) running(t *testing.T, image string) manifest {
	t.Helper()
	return all.find(t, func(m manifest) bool {
		containers := m.Spec.Template.Spec.Containers
		return len(containers) > 0 && strings.Split(containers[0].Image, ":")[0] == image
	})
}

func kustomizations(t *testing.T) []string {
	t.Helper()
	overlays, err := filepath.Glob("../config/overlays/*")
	Must(t, err)
	return append(overlays, "../config/base", "../knative")
}

// addOtherProjects stands in for what the manifests expect to be installed.
func addOtherProjects(c *Cluster) {
	c.AddKind("cert-manager.io", "Issuer", "Namespaced")
	c.AddKind("cert-manager.io", "Certificate", "Namespaced")
	c.AddKind("serving.knative.dev", "Service", "Namespaced")
	c.Kubectl("create", "namespace", "topolvm-system").Expect(c.T, 0)
}

func TestManifestsPassAStrictDryRun(t *testing.T) {
	c := start(t)
	addOtherProjects(c)
	c.Kubectl("apply", "-f", "../config/base/namespace.yaml").Expect(t, 0)
	c.Kubectl("label", "namespace/berth-system", "pod-security.kubernetes.io/warn=restricted").Expect(t, 0)
	for _, kustomization := range kustomizations(t) {
		c.Kubectl("apply", "-k", kustomization, "--dry-run=server", "--validate=strict", "--warnings-as-errors").Expect(t, 0, "serviceaccount/berth created")
	}
}

func TestRolesGrantNoSecretsAndNoWritesToWorkloads(t *testing.T) {
	for _, kustomization := range kustomizations(t) {
		for _, role := range manifestsOf(t, kustomization) {
			for _, rule := range role.Rules {
				writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "list" && verb != "watch" })
				for _, resource := range rule.Resources {
					ownObject := resource == "leases" || resource == "csistoragecapacities" && role.Kind == "Role"
					if resource == "secrets" || resource == "*" || writes && !ownObject {
						t.Errorf("%s: %s %s grants %v on %s", kustomization, role.Kind, role.Metadata.Name, rule.Verbs, resource)
					}
				}
			}
		}
	}
}

func TestSecondSchedulerConfigIsThePrintedOne(t *testing.T) {
	shipped, err := os.ReadFile("../config/components/second-scheduler/scheduler.yaml")
	Must(t, err)
	printed := Run(t, "scheduler-config", "--url", "http://berth.berth-system.svc", "--scheduler-name", "berth-scheduler", "--same-node")
	equal(t, "scheduler.yaml", string(shipped), printed.Stdout)
}

// chartSettings is what TopoLVM's chart mounts.
var chartSettings = manifest{
	Metadata: metav1.ObjectMeta{Name: "topolvm-scheduler-options"},
	Data:     map[string]string{"scheduler-options.yaml": "listen: \"localhost:9251\"\ndefault-divisor: 1\n"},
}

// A process is a container's command line and environment, with its mounts in temporary folders.
type process struct{ args, env []string }

func (all manifests) processOf(t *testing.T, pod corev1.PodSpec, container corev1.Container) process {
	t.Helper()
	var moved []string
	for _, mount := range container.VolumeMounts {
		dir := t.TempDir()
		moved = append(moved, mount.MountPath+"/", dir+"/")
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Secret != nil {
			NewCertificate(t, dir, Year)
			continue
		}
		source := append(all, chartSettings).find(t, func(m manifest) bool { return m.Data != nil && m.Metadata.Name == volume.ConfigMap.Name })
		for name, content := range source.Data {
			Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
	}
	move := strings.NewReplacer(moved...).Replace
	var p process
	for _, arg := range slices.Concat(container.Command[min(1, len(container.Command)):], container.Args) {
		p.args = append(p.args, move(arg))
	}
	for _, variable := range container.Env {
		p.env = append(p.env, variable.Name+"="+move(variable.Value))
	}
	return p
}

func kubeconfigOf(c *Cluster, workload manifest) string {
	token := c.Kubectl("create", "token", "--namespace", workload.Metadata.Namespace, workload.Spec.Template.Spec.ServiceAccountName).Expect(c.T, 0)
	return c.KubeconfigFor(strings.TrimSpace(token.Stdout))
}

// runShipped runs a kustomization's berth as processes under its service account.
// Only the addresses are changed, to loopback.
func runShipped(t *testing.T, c *Cluster, all manifests) *Berth {
	t.Helper()
	workload := all.running(t, "berth")
	pod := workload.Spec.Template.Spec
	function, sidecar := all.processOf(t, pod, pod.Containers[0]), all.processOf(t, pod, pod.Containers[1])
	function.args = append(function.args, "--metrics-listen", FreeAddress(t))
	if slices.Contains(function.env, "BERTH_WEBHOOK_LISTEN=:9443") {
		function.args = append(function.args, "--webhook-listen", FreeAddress(t))
	}
	b := ServeWith(t, function.env, slices.Concat([]string{Binary(t)}, function.args))
	b.FeedWith(append(sidecar.env, "KUBECONFIG="+kubeconfigOf(c, workload)), slices.Concat([]string{Binary(t)}, sidecar.args))
	for _, probe := range []*corev1.Probe{pod.Containers[0].ReadinessProbe, pod.Containers[0].LivenessProbe} {
		WaitOK(t, b.URL+probe.HTTPGet.Path)
	}
	return b
}

func TestShippedManifestsScheduleAPod(t *testing.T) {
	t.Parallel()
	for _, kustomization := range slices.DeleteFunc(kustomizations(t), func(k string) bool { return k == "../config/base" }) {
		t.Run(filepath.Base(kustomization), func(t *testing.T) {
			c := start(t)
			addOtherProjects(c)
			addSnapshotKinds(c)
			c.Kubectl("apply", "-k", kustomization).Expect(t, 0)
			c.AddNodes(two(5, 5)...)
			all := manifestsOf(t, kustomization)
			b := runShipped(t, c, all)

			pod, scheduler := Pod{Name: "app", Claims: Claims(50)}, Scheduler{URL: b.URL}
			if filepath.Base(kustomization) == "second-scheduler" {
				workload := all.running(t, "kube-scheduler")
				spec := workload.Spec.Template.Spec
				args := all.processOf(t, spec, spec.Containers[0]).args
				config, err := os.ReadFile(strings.TrimPrefix(args[0], "--config="))
				Must(t, err)
				scheduler = Scheduler{
					Config:     strings.ReplaceAll(string(config), "http://berth.berth-system.svc", b.URL),
					Kubeconfig: kubeconfigOf(c, workload), Args: args[1:],
				}
				pod.Edit = func(pod *corev1.Pod) { pod.Spec.SchedulerName = "berth-scheduler" }
			}
			c.Schedule(scheduler)
			c.Provision(quick)
			c.AddPods(pod)
			c.WaitPending("app", "out of VG free space")

			// berth wakes the scheduler only for a pod that has the disk, and this one stays Pending for its CPU.
			greedy := pod
			greedy.Name, greedy.CPU, greedy.Claims = "greedy", "1000", Claims(1)
			c.AddPods(greedy)

			// Each growth has the sidecar touch the wake object: first to create it, then to patch it.
			Eventually(t, func() error {
				c.Grow("a", "ssd", -1)
				time.Sleep(100 * time.Millisecond)
				c.Grow("a", "ssd", 1)
				if got := c.Kubectl("get", "csistoragecapacities", "--all-namespaces", "--output=yaml"); !strings.Contains(got.Stdout, "berth.local/woken") {
					return errors.New("the wake object has not been touched")
				}
				return nil
			})
			c.Grow("b", "ssd", 100)
			c.ExpectOn("app", "b")
			if log := b.Sidecar.Log(); strings.Contains(log, "forbidden") {
				t.Errorf("the sidecar lacks a right:\n%s", log)
			}
		})
	}
}
