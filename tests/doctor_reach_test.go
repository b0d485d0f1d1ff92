package tests

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func doctorOf(t *testing.T, c *Cluster) func(flags ...string) Outcome {
	return func(flags ...string) Outcome {
		t.Helper()
		return fits(t, Run(t, append([]string{"doctor", "--kubeconfig", c.Kubeconfig}, flags...)...))
	}
}

// eventuallySays is for a change that the API server's admission takes a moment to see.
func eventuallySays(t *testing.T, words string, run func() Outcome) (outcome Outcome) {
	t.Helper()
	Eventually(t, func() error {
		if outcome = run(); !strings.Contains(strings.Join(strings.Fields(outcome.Stdout), " "), words) {
			return errors.New(outcome.String())
		}
		return nil
	})
	return outcome
}

// addMarkingWebhook is a model of TopoLVM's pod webhook. It marks a pod that has an ephemeral volume, and misses a claim that is made later.
func addMarkingWebhook(c *Cluster) *httptest.Server {
	t := c.T
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review reviewv1.AdmissionReview
		var pod corev1.Pod
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		review.Response = &reviewv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
			review.Response.PatchType = new(reviewv1.PatchTypeJSONPatch)
			review.Response.Patch = []byte(`[{"op": "add", "path": "/spec/containers/0/resources", "value": {"limits": {"topolvm.io/capacity": "1"}}}]`)
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	certificate := NewCertificate(t, t.TempDir(), Year)
	pair, err := tls.LoadX509KeyPair(certificate.CertFile, certificate.KeyFile)
	Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	_, err = c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(), &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "marking"},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "marking.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: certificate.PEM},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	}, metav1.CreateOptions{})
	Must(t, err)
	return server
}

func TestDoctorFailsBeforePodsPassBerthBy(t *testing.T) {
	c := start(t)
	c.AddClass(Class{Name: "lvm", Driver: "lvm.example.com", DeviceClass: "ssd", Published: true}, Class{Name: "remote", Driver: "nfs.example.com"})
	c.AddNodes(two(10, 10)...)
	doctor, b := doctorOf(t, c), c.Berth()
	doctor().Expect(t, 1, "[problem] install", "Fix: Install the chart")
	c.Kubectl("apply", "-k", "../config/base").Expect(t, 0)
	file := func(content string) string { return "--scheduler-config=" + WriteFile(t, "scheduler.yaml", content) }
	managed, everyPod := file(printedConfig(t, b.URL)), file(printedConfig(t, b.URL, "--every-pod"))
	topolvms := file("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n" + TopoLVMConfig(b.URL))

	// topolvm/topolvm#353: by default its chart has no pod webhook.
	const all = "in namespace default, a new pod with a claim of StorageClass hdd, lvm, ssd or one made before its claim "
	doctor(managed).Expect(t, 1, "[problem] bypass: "+all+"would pass berth by")
	doctor(topolvms, "--allow-bypass").Expect(t, 0, "[note] bypass: "+all+"would pass berth by", "[ok] config", "[ok] entry")
	doctor(everyPod).Expect(t, 0, "[ok] bypass: "+all+"goes to default-scheduler", "[ok] ignorable")

	c.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: strict, name: quota}, spec: {hard: {limits.cpu: "1", pods: "1"}}}`)
	quota := func(pods string) {
		c.Kubectl("patch", "-n", "strict", "quota/quota", "--subresource=status", "--type=merge",
			`--patch={"status": {"hard": {"limits.cpu": "1", "pods": "1"}, "used": {"limits.cpu": "0", "pods": "`+pods+`"}}}`).Expect(t, 0)
	}
	inStrict := func() Outcome { return doctor(everyPod, "-n", "strict") }
	quota("1")
	if refused := eventuallySays(t, "exceeded quota", inStrict).Expect(t, 0, "[note] bypass: whether new pods reach berth was not checked"); strings.Contains(refused.Stdout, "[ok] bypass") {
		t.Errorf("a refused dry run is said to be ok: %v", refused)
	}
	quota("0")
	eventuallySays(t, "[ok] bypass: in namespace strict", inStrict)
	doctor(everyPod, "-n", "nowhere").Expect(t, 2, `--namespace: namespaces "nowhere" not found`)

	// topolvm/topolvm#97
	webhook := addMarkingWebhook(c)
	eventuallySays(t, "[ok] bypass", func() Outcome { return doctor(managed) }).
		Expect(t, 1, "[problem] bypass: in namespace default, a new pod made before its claim would pass berth by")
	doctor(everyPod).Expect(t, 0)
	doctor(file(strings.ReplaceAll(printedConfig(t, b.URL, "--every-pod"), "topolvm.io/capacity", "example.com/other"))).Expect(t, 1, "finds none on nodes")
	webhook.Close()
	doctor(everyPod).Expect(t, 1, "a pod with a claim cannot be created", "marking.example.com")
	equal(t, "what the dry runs stored", c.Kubectl("get", "pods,pvc", "-A", "-o", "name").Expect(t, 0).Stdout, "")
}

func TestDoctorNeedsOnlyAKubeconfigForTheChart(t *testing.T) {
	c := start(t)
	c.AddNodes(two(10, 10)...)
	c.Kubectl("create", "namespace", "shop").Expect(t, 0)
	c.Helm("install", "disks", "../config/chart", "-n", "storage", "--create-namespace", "--set", "image.repository=berth,replicas=1,scheduler.replicas=1").Expect(t, 0)
	release, doctor := c.RunRelease("disks", "storage"), doctorOf(t, c)
	doctor().Expect(t, 0, "[ok] settings", "[ok] config", "[ok] version", "[ok] service", "[ok] scheduler", "[ok] ready",
		"[ok] rbac: service account storage/", "[ok] bypass: in namespace default", "[note] asked")
	equal(t, "what the dry runs stored", c.Kubectl("get", "pods,pvc", "-A", "-o", "name").Expect(t, 0).Stdout, "")

	c.AddPods(Pod{Name: "huge", Claims: Claims(99), Unmarked: true})
	c.WaitPending("huge", "free space")
	if sound := doctor("--url", release.Relays[0].URL).Expect(t, 0, "[ok] asked", "[ok] url", "[ok] relay"); strings.Contains(sound.Stdout, "[note]") {
		t.Errorf("a sound installation has notes: %v", sound)
	}

	release.KillBerth()
	doctor().Expect(t, 1, "would pass berth by: berth's webhook did not answer")
	release.RestartBerth()

	c.Helm("upgrade", "disks", chartDir, "-n", "storage", "--reuse-values", "--set=routing.namespaces={shop}").Expect(t, 0)
	release.ConnectWebhook()
	eventuallySays(t, "[ok] bypass: in namespace shop", func() Outcome { return doctor() }).Expect(t, 0, "pods are not routed in default")

	edit := func(app, kind, patch string) {
		name := c.Kubectl("get", kind, "-n", "storage", "-l", "app.kubernetes.io/name="+app, "-o", "name").Expect(t, 0).Stdout
		c.Kubectl("patch", "-n", "storage", strings.Fields(name)[0], "--type=json", patch).Expect(t, 0)
	}
	edit("berth-scheduler", "deployments", `--patch=[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "kube-scheduler:v1.31.0"}]`)
	edit("berth", "services", `--patch=[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]`)
	edit("berth", "configmaps", `--patch=[{"op": "replace", "path": "/data/berth.yaml", "value": "scoring: best"}]`)
	release.Schedulers[0].Kill()
	doctor().Expect(t, 1, "[problem] version", "Fix: Run helm upgrade disks", "does not have the extender on port 80", "scoring (ConfigMap storage/",
		"is not being renewed", "which is not running: default/huge")
}

func TestDoctorFindsTheKustomizedSecondScheduler(t *testing.T) {
	c := start(t)
	c.Kubectl("apply", "-k", "../config/overlays/second-scheduler").Expect(t, 0)
	doctorOf(t, c)().Expect(t, 1, "[ok] settings: read from ConfigMap berth-system/berth", "[ok] config", "[ok] service", "[ok] rbac", "berth-scheduler is not running")
}
