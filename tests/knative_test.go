package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

// Knative's webhook, not its CRD, enforces these rules, and no Knative runs here.
func TestKnativeServiceKeepsKnativesRules(t *testing.T) {
	all := manifestsOf(t, "../knative")
	service := all.running(t, "berth")
	template := service.Spec.Template
	equal(t, "visibility", service.Metadata.Labels["networking.knative.dev/visibility"], "cluster-local")
	equal(t, "annotations outside the template", len(service.Metadata.Annotations), 0)
	equal(t, "target-burst-capacity", template.Annotations["autoscaling.knative.dev/target-burst-capacity"], "0")
	least, _ := strconv.Atoi(template.Annotations["autoscaling.knative.dev/min-scale"])
	most, _ := strconv.Atoi(template.Annotations["autoscaling.knative.dev/max-scale"])
	if least < 2 || most <= least {
		t.Errorf("the scale is from %d to %d, want a warm pair and room to grow", least, most)
	}

	// Any field beyond these needs a feature flag, or is never allowed.
	var raw struct {
		Spec struct {
			Template struct{ Spec map[string]json.RawMessage }
		}
	}
	Must(t, json.Unmarshal(service.raw, &raw))
	equal(t, "the pod's fields", slices.Sorted(maps.Keys(raw.Spec.Template.Spec)),
		[]string{"containers", "enableServiceLinks", "serviceAccountName", "timeoutSeconds", "volumes"})
	var containers []map[string]json.RawMessage
	Must(t, json.Unmarshal(raw.Spec.Template.Spec["containers"], &containers))
	equal(t, "the function's fields", slices.Sorted(maps.Keys(containers[0])),
		[]string{"args", "env", "image", "livenessProbe", "name", "ports", "readinessProbe", "resources", "securityContext", "volumeMounts"})
	equal(t, "the sidecar's fields", slices.Sorted(maps.Keys(containers[1])),
		[]string{"args", "env", "image", "name", "resources", "securityContext", "volumeMounts"})
	for _, container := range template.Spec.Containers {
		equal(t, container.Name+" has a valueFrom", slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil }), false)
	}

	function := template.Spec.Containers[0]
	equal(t, "declared ports", len(function.Ports), 1)
	equal(t, "the readiness probe has a timeout", function.ReadinessProbe.TimeoutSeconds > 0 && function.ReadinessProbe.PeriodSeconds > 0, true)
	config := all.processOf(t, template.Spec, function).args[1]
	settings := Run(t, "config", "check", config).Expect(t, 0, fmt.Sprint("listen default :", function.Ports[0].ContainerPort))
	for _, taken := range []string{"8008", "8012", "8013", "8022", "8112", "9090", "9091"} {
		equal(t, "uses queue-proxy's port "+taken, strings.Contains(settings.Stdout, ":"+taken), false)
	}
}

func TestKnativeServiceMatchesKnativesCRD(t *testing.T) {
	crd := KnativeServiceCRD(t)
	c := start(t)
	c.Kubectl("create", "-f", crd, "-f", "../config/base/namespace.yaml").Expect(t, 0)
	c.WaitEstablished("services.serving.knative.dev")
	c.Kubectl("apply", "-k", "../knative", "--dry-run=server", "--validate=strict").Expect(t, 0, "service.serving.knative.dev/berth created")

	service := string(manifestsOf(t, "../knative").running(t, "berth").raw)
	planted := WriteFile(t, "planted.json", strings.Replace(service, `"args"`, `"lifecycle":{},"args"`, 1))
	c.Kubectl("apply", "-f", planted, "--dry-run=server", "--validate=strict").Expect(t, 1, "unknown field")
}

func readFuncYAML(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile("../func.yaml")
	Must(t, err)
	content, err = yaml.YAMLToJSONStrict(content)
	Must(t, err)
	return content
}

// funcDeploy is the part of func.yaml that shapes the Knative Service.
type funcDeploy struct {
	Annotations map[string]string
	Labels      []struct{ Key, Value string }
	Options     struct {
		Scale struct{ Target, Utilization float64 }
	}
}

func readFuncDeploy(t *testing.T) funcDeploy {
	t.Helper()
	var config struct{ Deploy funcDeploy }
	Must(t, json.Unmarshal(readFuncYAML(t), &config))
	return config.Deploy
}

// func copies deploy.annotations onto the Service as well as its template.
func TestFuncYAMLHasNoAnnotationThatKnativeRefusesOnAService(t *testing.T) {
	for key := range readFuncDeploy(t).Annotations {
		if strings.HasPrefix(key, "autoscaling.knative.dev") {
			t.Errorf("Knative takes %s only on the template", key)
		}
	}
}

// Knative puts its activator in the path while the ready replicas' targets, less the
// requests in flight, add up to less than the burst capacity.
func TestFuncYAMLKeepsTheActivatorOutWithOneReplicaReady(t *testing.T) {
	const defaultBurstCapacity, defaultUtilization = 211, 70
	scale := readFuncDeploy(t).Options.Scale
	growsAt := scale.Target * scale.Utilization / 100
	if scale.Target-growsAt < defaultBurstCapacity {
		t.Errorf("a target of %v leaves no room for a burst of %d", scale.Target, defaultBurstCapacity)
	}
	target, err := strconv.ParseFloat(manifestsOf(t, "../knative").running(t, "berth").Spec.Template.Annotations["autoscaling.knative.dev/target"], 64)
	Must(t, err)
	equal(t, "the requests in flight at which it grows, beside knative/", growsAt, target*defaultUtilization/100)
}

// admitsNamespace reports whether a policy lets all of a namespace reach every port of a pod.
func (all manifests) admitsNamespace(t *testing.T, namespace string, pod labels.Set) bool {
	t.Helper()
	selects := func(selector *metav1.LabelSelector, set labels.Set) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		Must(t, err)
		return parsed.Matches(set)
	}
	for _, m := range all {
		if m.Kind != "NetworkPolicy" {
			continue
		}
		var policy networkingv1.NetworkPolicy
		Must(t, json.Unmarshal(m.raw, &policy))
		for _, rule := range policy.Spec.Ingress {
			if selects(&policy.Spec.PodSelector, pod) && len(rule.Ports) == 0 && slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
				return peer.PodSelector == nil && selects(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: namespace})
			}) {
				return true
			}
		}
	}
	return false
}

// No network plugin runs here, so the test reads the policies itself.
func TestKnativesGatewaysReachOnlyKnativesPods(t *testing.T) {
	// Knative adds this label to every pod of a Service.
	byKnative := labels.Set{"serving.knative.dev/service": "berth"}
	byFunc := labels.Set{}
	for _, label := range readFuncDeploy(t).Labels {
		byFunc[label.Key] = label.Value
	}
	base, knative, deployment := manifestsOf(t, "../config/base"), manifestsOf(t, "../knative"), manifestsOf(t, "../config/overlays/deployment")
	for namespace, want := range map[string]bool{"knative-serving": true, "kourier-system": true, "istio-system": true, "contour-internal": true, "default": false} {
		equal(t, namespace+" reaches func's pod", base.admitsNamespace(t, namespace, labels.Merge(byFunc, byKnative)), want)
		equal(t, namespace+" reaches the Service's pod", knative.admitsNamespace(t, namespace, labels.Merge(knative.running(t, "berth").Spec.Template.Labels, byKnative)), want)
		equal(t, namespace+" reaches the Deployment's pod", deployment.admitsNamespace(t, namespace, deployment.running(t, "berth").Spec.Template.Labels), false)
	}
}

// generatedMain does what Knative's Go runtime does: it finds the methods by their
// signatures, and serves before Start has returned.
const generatedMain = `package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	f "github.com/berth/berth"
)

func main() {
	var instance interface {
		Handle(http.ResponseWriter, *http.Request)
		Start(context.Context, map[string]string) error
		Stop(context.Context) error
		Ready(context.Context) (bool, error)
		Alive(context.Context) (bool, error)
	} = f.New()
	for path, probe := range map[string]func(context.Context) (bool, error){"/health/readiness": instance.Ready, "/health/liveness": instance.Alive} {
		http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if ok, _ := probe(r.Context()); !ok {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	http.HandleFunc("/", instance.Handle)
	go func() { log.Fatal(http.ListenAndServe(os.Getenv("LISTEN_ADDRESS"), nil)) }()
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	if err := instance.Start(ctx, nil); err != nil {
		log.Fatal(err)
	}
	<-ctx.Done()
	if err := instance.Stop(context.Background()); err != nil {
		log.Fatal(err)
	}
}
`

func TestGeneratedMainServesWithFuncYAMLsSettings(t *testing.T) {
	c := start(t)
	binary := filepath.Join(t.TempDir(), "function")
	Command{Args: []string{"go", "build", "-o", binary, WriteFile(t, "main.go", generatedMain)}, Env: os.Environ()}.Run(t).Expect(t, 0)

	var config struct {
		Namespace string
		Run       struct{ Envs []corev1.EnvVar }
		Deploy    struct {
			ServiceAccountName string
			HealthEndpoints    struct{ Liveness, Readiness string }
		}
	}
	Must(t, json.Unmarshal(readFuncYAML(t), &config))
	c.Kubectl("apply", "-k", "../config/base").Expect(t, 0)
	var workload manifest
	workload.Metadata.Namespace, workload.Spec.Template.Spec.ServiceAccountName = config.Namespace, config.Deploy.ServiceAccountName
	var env []string
	for _, variable := range config.Run.Envs {
		env = append(env, variable.Name+"="+variable.Value)
	}
	address := FreeAddress(t)
	function := Spawn(t, append(env, "LISTEN_ADDRESS="+address, "BERTH_METRICS_LISTEN="+FreeAddress(t), "KUBECONFIG="+kubeconfigOf(c, workload)), binary)
	WaitOK(t, "http://"+address+config.Deploy.HealthEndpoints.Liveness)
	WaitOK(t, "http://"+address+config.Deploy.HealthEndpoints.Readiness)

	c.AddNodes(two(10, 100)...)
	c.Schedule(Scheduler{URL: "http://" + address})
	c.Provision(quick)
	c.AddPods(Pod{Name: "app", Prefers: "a", Claims: Claims(50)})
	c.ExpectOn("app", "b")
	function.Stop()
	holder := c.Kubectl("get", "lease/berth", "--namespace=berth-system", "--output=jsonpath={.spec.holderIdentity}").Expect(t, 0)
	equal(t, "the Lease's holder after Stop", holder.Stdout, "")
}
