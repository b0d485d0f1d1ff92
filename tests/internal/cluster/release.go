package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Helm runs Helm with no cluster, and with none of the user's own files.
func Helm(t testing.TB, args ...string) Outcome {
	t.Helper()
	return Command{Args: append([]string{Program(t, "helm")}, args...), Env: []string{"HOME=" + t.TempDir()}}.Run(t)
}

// Helm runs Helm as an administrator.
func (c *Cluster) Helm(args ...string) Outcome {
	c.T.Helper()
	return Helm(c.T, slices.Concat(args, []string{"--kubeconfig", c.Kubeconfig})...)
}

// A Release is the pods of an installed chart, run as processes in place of kubelets. Their command
// lines, variables, files and service accounts are read from the cluster. Only addresses are changed.
type Release struct {
	Replicas []*Berth
	// Each scheduler has the relay of the same index in its pod.
	Schedulers []*Process
	Relays     []*Relay
	// Extender stands for berth's Service.
	Extender *Service
	// PreStop is how long a deleted replica goes on before it is stopped. Knative allows no such hook.
	PreStop time.Duration

	c               *Cluster
	name, namespace string
	webhook         *Service
	// routes is set while the release has a webhook.
	routes bool
}

// A workload is a Deployment or a Knative Service.
type workload struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas int
		Template corev1.PodTemplateSpec
	}
}

// RunRelease starts the pods of a release, and waits until pods are routed, if it routes any.
func (c *Cluster) RunRelease(name, namespace string) *Release {
	c.T.Helper()
	r := &Release{c: c, name: name, namespace: namespace, Extender: newService(c.T), webhook: newService(c.T)}
	r.Roll()
	return r
}

// Roll replaces every pod with one of the spec that the cluster now has.
func (r *Release) Roll() {
	r.c.T.Helper()
	r.ConnectWebhook()
	r.RollReplicas()
	r.RollSchedulers()
}

// RollReplicas replaces berth's pods one by one. Each new one is ready before an old one is stopped.
func (r *Release) RollReplicas() {
	r.c.T.Helper()
	old := slices.Clone(r.Replicas)
	for i := range max(len(old), r.berths().replicas()) {
		if i < r.berths().replicas() {
			r.AddReplica()
		}
		if i < len(old) {
			r.RemoveReplica(old[i])
		}
	}
}

// RollSchedulers starts the second scheduler's new pods, stops the old ones, and waits until a new one leads.
func (r *Release) RollSchedulers() {
	r.c.T.Helper()
	old := slices.Clone(r.Schedulers)
	for _, relay := range r.Relays {
		old = append(old, relay.Process)
	}
	r.Schedulers, r.Relays = nil, nil
	var lease string
	for _, w := range r.workloads("deployments", "berth-scheduler") {
		for range w.replicas() {
			r.addScheduler(w.Spec.Template.Spec)
		}
		lease = w.Metadata.Name
	}
	terminate(old...)
	if !r.routes {
		return
	}
	if len(old) > 0 {
		r.waitRenewal(lease)
	}
	r.WaitRouting()
}

// waitRenewal waits until the Lease has a holder that has had it for a while.
// Replicas of 0.2.0 stop routing a moment after the Lease is released, so to ask them earlier proves nothing.
func (r *Release) waitRenewal(name string) {
	r.c.T.Helper()
	Eventually(r.c.T, func() error {
		lease, err := r.c.Client.CoordinationV1().Leases(r.namespace).Get(r.c.T.Context(), name, metav1.GetOptions{})
		if err == nil && (*cmp.Or(lease.Spec.HolderIdentity, new("")) == "" || lease.Spec.RenewTime.Sub(lease.Spec.AcquireTime.Time) < time.Second) {
			err = errors.New("no new scheduler has renewed the Lease")
		}
		return err
	})
}

func (r *Release) berths() workload {
	r.c.T.Helper()
	if deployments := r.workloads("deployments", "berth"); len(deployments) > 0 {
		return deployments[0]
	}
	return r.workloads("services.serving.knative.dev", "berth")[0]
}

func (w workload) replicas() int {
	if scale, err := strconv.Atoi(w.Spec.Template.Annotations["autoscaling.knative.dev/min-scale"]); err == nil {
		return scale
	}
	return w.Spec.Replicas
}

func (r *Release) selector() string { return "app.kubernetes.io/instance=" + r.name }

func (r *Release) workloads(kind, app string) []workload {
	r.c.T.Helper()
	got := r.c.Kubectl("get", kind, "--namespace", r.namespace, "--selector", r.selector()+",app.kubernetes.io/name="+app, "--output=json")
	var list struct{ Items []workload }
	Must(r.c.T, json.Unmarshal([]byte(got.Expect(r.c.T, 0).Stdout), &list))
	return list.Items
}

// AddReplica starts one more of berth's pods, and has the Services select it once it is ready.
func (r *Release) AddReplica() *Berth {
	t, w := r.c.T, r.berths()
	t.Helper()
	pod := w.Spec.Template.Spec
	args, env := r.commandOf(pod, pod.Containers[0], strings.NewReplacer())
	args = append(args, "--metrics-listen", FreeAddress(t))
	webhook := FreeAddress(t)
	if valueOf(env, "BERTH_WEBHOOK_LISTEN") != "" {
		args = append(args, "--webhook-listen", webhook)
	}
	b := ServeWith(t, env, args)
	b.webhookAddress = webhook

	args, env = r.commandOf(pod, pod.Containers[1], strings.NewReplacer())
	if w.Kind == "Service" {
		env = append(env, fmt.Sprintf("K_REVISION=%s-%05d", w.Metadata.Name, w.Metadata.Generation))
	}
	b.FeedWith(append(env, "KUBECONFIG="+r.kubeconfigOf(pod)), args)
	WaitOK(t, b.URL+pod.Containers[0].ReadinessProbe.HTTPGet.Path)
	WaitOK(t, b.URL+pod.Containers[0].LivenessProbe.HTTPGet.Path)
	r.setReplicas(append(r.Replicas, b))
	return b
}

// RemoveReplica deletes one of berth's pods.
func (r *Release) RemoveReplica(b *Berth) {
	r.setReplicas(slices.DeleteFunc(slices.Clone(r.Replicas), func(other *Berth) bool { return other == b }))
	time.Sleep(r.PreStop)
	terminate(b.Function, b.Sidecar)
	b.RemoveQueueProxy()
}

func (r *Release) setReplicas(replicas []*Berth) {
	r.Replicas = replicas
	r.Extender.Select(replicas...)
	r.webhook.selectBy(replicas, func(b *Berth) string { return b.webhookAddress })
}

// ownAddresses has the URL of each of the release's Services, which a model stands in for.
func (r *Release) ownAddresses() (replacements []string) {
	r.c.T.Helper()
	names := r.c.Kubectl("get", "services", "--namespace", r.namespace, "--selector", r.selector(), "--output=jsonpath={.items[*].metadata.name}")
	for _, name := range append(strings.Fields(names.Expect(r.c.T, 0).Stdout), r.berths().Metadata.Name) {
		replacements = append(replacements, fmt.Sprintf("http://%s.%s.svc", name, r.namespace), r.Extender.URL())
	}
	return replacements
}

func (r *Release) addScheduler(pod corev1.PodSpec) {
	t, edits := r.c.T, r.ownAddresses()
	t.Helper()
	for _, container := range pod.Containers[1:] {
		args, env := r.commandOf(pod, container, strings.NewReplacer(edits...))
		relay := relayWith(t, env, append(args, "--metrics-listen", FreeAddress(t)))
		r.Relays, edits = append(r.Relays, relay), []string{"http://127.0.0.1:9254", relay.URL}
	}
	// Outside a pod, the way to the API server must be in the file.
	kubeconfig := r.kubeconfigOf(pod)
	if strings.Contains(r.filesOf(pod.Volumes[0])["scheduler.yaml"], "clientConnection: {") {
		edits = append(edits, "clientConnection: {", fmt.Sprintf("clientConnection: {kubeconfig: %q, ", kubeconfig))
	} else {
		edits = append(edits, "leaderElection:", fmt.Sprintf("clientConnection: {kubeconfig: %q}\nleaderElection:", kubeconfig))
	}
	args, env := r.commandOf(pod, pod.Containers[0], strings.NewReplacer(edits...))
	_, port, _ := net.SplitHostPort(FreeAddress(t))
	r.Schedulers = append(r.Schedulers, Spawn(t, env, append(args,
		"--bind-address=127.0.0.1", "--secure-port", port, "--authentication-kubeconfig", kubeconfig, "--authorization-kubeconfig", kubeconfig,
	)...))
}

// ConnectWebhook makes the webhook's Service a name for loopback. The API server still
// checks the certificate against the chart's caBundle and the Service's DNS name.
func (r *Release) ConnectWebhook() {
	t, configurations := r.c.T, r.c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	t.Helper()
	list, err := configurations.List(t.Context(), metav1.ListOptions{LabelSelector: r.selector()})
	Must(t, err)
	r.routes = len(list.Items) > 0
	_, port, _ := net.SplitHostPort(r.webhook.Address)
	number, _ := strconv.Atoi(port)
	for _, configuration := range list.Items {
		for _, webhook := range configuration.Webhooks {
			reference := webhook.ClientConfig.Service
			reference.Port = new(int32(number))
			_, err = r.c.Client.CoreV1().Services(reference.Namespace).Patch(t.Context(), reference.Name, types.MergePatchType,
				[]byte(`{"spec":{"type":"ExternalName","externalName":"127.0.0.1"}}`), metav1.PatchOptions{})
			Must(t, err)
		}
		_, err = configurations.Update(t.Context(), &configuration, metav1.UpdateOptions{})
		Must(t, err)
	}
}

// WaitRouting waits until every replica routes, and the API server has a storage pod routed.
func (r *Release) WaitRouting() {
	r.c.T.Helper()
	for _, b := range r.Replicas {
		b.WaitMetric(0, "berth_routing_paused")
	}
	Eventually(r.c.T, func() error {
		scheduler, err := r.c.SchedulerFor(Pod{Name: "probe", Claims: Claims(1), Unmarked: true})
		if err == nil && scheduler == corev1.DefaultSchedulerName {
			err = errors.New("a storage pod is not routed")
		}
		return err
	})
}

// KillBerth ends both containers of every replica at once.
func (r *Release) KillBerth() {
	for _, b := range r.Replicas {
		b.Kill()
	}
}

// KillSchedulers ends every second scheduler at once, so that none releases the Lease.
func (r *Release) KillSchedulers() {
	for _, scheduler := range r.Schedulers {
		scheduler.Kill()
	}
}

// RestartBerth undoes KillBerth.
func (r *Release) RestartBerth() {
	r.c.T.Helper()
	for _, b := range r.Replicas {
		b.Function.Start()
		b.Sidecar.Start()
	}
	r.WaitRouting()
	for _, relay := range r.Relays {
		relay.WaitState("relaying")
	}
}

// SchedulerFor is the schedulerName that a pod would have if it were created now.
func (c *Cluster) SchedulerFor(pod Pod) (string, error) {
	object := pod.Object()
	admitted, err := c.Client.CoreV1().Pods(object.Namespace).Create(c.T.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return "", err
	}
	return admitted.Spec.SchedulerName, nil
}
