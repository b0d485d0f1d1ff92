package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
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
	Replicas   []*Berth
	Schedulers []*Process
	// URL stands for the extender's Service.
	URL string

	c                 *Cluster
	name, namespace   string
	extender, webhook *service
}

// A workload is a Deployment or a Knative Service.
type workload struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas int
		Template corev1.PodTemplateSpec
	}
}

// RunRelease starts the pods of a release, and waits until pods are routed, if it routes any.
func (c *Cluster) RunRelease(name, namespace string) *Release {
	c.T.Helper()
	r := &Release{c: c, name: name, namespace: namespace, extender: newService(c.T), webhook: newService(c.T)}
	r.URL = "http://" + r.extender.Addr().String()
	r.Roll()
	return r
}

// Roll replaces every pod with one of the spec that the cluster now has. The new replicas are ready before the old ones stop.
func (r *Release) Roll() {
	r.c.T.Helper()
	berths := r.workloads("deployments", "berth")
	if len(berths) == 0 {
		berths = r.workloads("services.serving.knative.dev", "berth")
	}
	old := r.Replicas
	r.startReplicas(berths[0])
	for _, b := range old {
		b.Sidecar.Stop()
		b.Function.Stop()
	}
	for _, scheduler := range r.Schedulers {
		scheduler.Signal(syscall.SIGTERM)
		<-scheduler.done
	}
	r.Schedulers = nil
	for _, scheduler := range r.workloads("deployments", "berth-scheduler") {
		r.startSchedulers(scheduler, fmt.Sprintf("http://%s.%s.svc", berths[0].Metadata.Name, r.namespace))
		r.connectWebhook()
		r.WaitRouting()
	}
}

func (r *Release) selector() string { return "app.kubernetes.io/instance=" + r.name }

func (r *Release) workloads(kind, app string) []workload {
	r.c.T.Helper()
	got := r.c.Kubectl("get", kind, "--namespace", r.namespace, "--selector", r.selector()+",app.kubernetes.io/name="+app, "--output=json")
	var list struct{ Items []workload }
	Must(r.c.T, json.Unmarshal([]byte(got.Expect(r.c.T, 0).Stdout), &list))
	return list.Items
}

func (r *Release) startReplicas(w workload) {
	t, pod := r.c.T, w.Spec.Template.Spec
	t.Helper()
	count := w.Spec.Replicas
	if scale, knative := w.Spec.Template.Annotations["autoscaling.knative.dev/min-scale"]; knative {
		count, _ = strconv.Atoi(scale)
	}
	var extenders, webhooks []string
	r.Replicas = nil
	for range count {
		args, env := r.commandOf(pod, pod.Containers[0], strings.NewReplacer())
		args = append(args, "--metrics-listen", FreeAddress(t))
		if slices.Contains(env, "BERTH_WEBHOOK_LISTEN=:9443") {
			webhooks = append(webhooks, FreeAddress(t))
			args = append(args, "--webhook-listen", webhooks[len(webhooks)-1])
		}
		b := ServeWith(t, env, slices.Concat([]string{Binary(t)}, args))
		args, env = r.commandOf(pod, pod.Containers[1], strings.NewReplacer())
		b.FeedWith(append(env, "KUBECONFIG="+r.kubeconfigOf(pod)), slices.Concat([]string{Binary(t)}, args))
		WaitOK(t, b.URL+pod.Containers[0].ReadinessProbe.HTTPGet.Path)
		WaitOK(t, b.URL+pod.Containers[0].LivenessProbe.HTTPGet.Path)
		r.Replicas, extenders = append(r.Replicas, b), append(extenders, strings.TrimPrefix(b.URL, "http://"))
	}
	r.extender.setBackends(extenders)
	r.webhook.setBackends(webhooks)
}

func (r *Release) startSchedulers(w workload, berthURL string) {
	t, pod := r.c.T, w.Spec.Template.Spec
	t.Helper()
	// Outside a pod, the way to the API server must be in the file.
	kubeconfig := r.kubeconfigOf(pod)
	edit := strings.NewReplacer(berthURL, r.URL, "leaderElection:", fmt.Sprintf("clientConnection: {kubeconfig: %q}\nleaderElection:", kubeconfig))
	for range w.Spec.Replicas {
		args, env := r.commandOf(pod, pod.Containers[0], edit)
		_, port, _ := net.SplitHostPort(FreeAddress(t))
		r.Schedulers = append(r.Schedulers, Spawn(t, env, slices.Concat([]string{Program(t, pod.Containers[0].Command[0])}, args, []string{
			"--bind-address=127.0.0.1", "--secure-port", port, "--authentication-kubeconfig", kubeconfig, "--authorization-kubeconfig", kubeconfig,
		})...))
	}
}

// commandOf is a container's arguments and variables, with its mounts written, after an edit, to temporary folders.
func (r *Release) commandOf(pod corev1.PodSpec, container corev1.Container, edit *strings.Replacer) (args, env []string) {
	t := r.c.T
	t.Helper()
	var moved []string
	for _, mount := range container.VolumeMounts {
		dir := t.TempDir()
		moved = append(moved, mount.MountPath+"/", dir+"/")
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		for name, content := range r.filesOf(volume) {
			Must(t, os.WriteFile(filepath.Join(dir, name), []byte(edit.Replace(content)), 0o600))
		}
	}
	move := strings.NewReplacer(moved...).Replace
	for _, arg := range container.Args {
		args = append(args, move(arg))
	}
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+move(variable.Value))
	}
	return args, env
}

func (r *Release) filesOf(volume corev1.Volume) map[string]string {
	t, core := r.c.T, r.c.Client.CoreV1()
	t.Helper()
	if volume.ConfigMap != nil {
		configMap, err := core.ConfigMaps(r.namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
		Must(t, err)
		return configMap.Data
	}
	secret, err := core.Secrets(r.namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
	Must(t, err)
	files := map[string]string{}
	for name, content := range secret.Data {
		files[name] = string(content)
	}
	return files
}

func (r *Release) kubeconfigOf(pod corev1.PodSpec) string {
	r.c.T.Helper()
	return r.c.KubeconfigOf(r.namespace, pod.ServiceAccountName)
}

// KubeconfigOf writes a kubeconfig for a service account, and returns its path.
func (c *Cluster) KubeconfigOf(namespace, account string) string {
	c.T.Helper()
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(c.T.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Must(c.T, err)
	return c.KubeconfigFor(token.Status.Token)
}

// connectWebhook makes the webhook's Service a name for loopback. The API server still
// checks the certificate against the chart's caBundle and the Service's DNS name.
func (r *Release) connectWebhook() {
	t, configurations := r.c.T, r.c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	t.Helper()
	list, err := configurations.List(t.Context(), metav1.ListOptions{LabelSelector: r.selector()})
	Must(t, err)
	configuration := &list.Items[0]
	for _, webhook := range configuration.Webhooks {
		reference := webhook.ClientConfig.Service
		reference.Port = new(int32(r.webhook.Addr().(*net.TCPAddr).Port))
		_, err = r.c.Client.CoreV1().Services(reference.Namespace).Patch(t.Context(), reference.Name, types.MergePatchType,
			[]byte(`{"spec":{"type":"ExternalName","externalName":"127.0.0.1"}}`), metav1.PatchOptions{})
		Must(t, err)
	}
	_, err = configurations.Update(t.Context(), configuration, metav1.UpdateOptions{})
	Must(t, err)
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
		b.Function.Kill()
		b.Sidecar.Kill()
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
