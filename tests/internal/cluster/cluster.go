// Package cluster runs real etcd, kube-apiserver and kube-scheduler on loopback,
// and berth beside them, for tests and benchmarks. There are no kubelets. Volumes come
// from a model provisioner, or from the real TopoLVM.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// A Cluster is a control plane that ends with its test.
type Cluster struct {
	T         testing.TB
	Client    kubernetes.Interface
	APIServer *Process
	Etcd      *Process
	// Kubeconfig is the path of an administrator's.
	Kubeconfig string

	address, certDir, etcdURL string
	provisioner               *provisioner
}

// Start starts etcd and kube-apiserver, with the StorageClasses ssd and hdd of TopoLVM.
func Start(t testing.TB, apiServerArgs ...string) *Cluster {
	t.Helper()
	etcd, peer := "http://"+FreeAddress(t), "http://"+FreeAddress(t)
	c := &Cluster{T: t, address: FreeAddress(t), certDir: t.TempDir(), etcdURL: etcd}
	c.Etcd = Spawn(t, nil, Program(t, "etcd"), "--data-dir", t.TempDir(), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	_, port, _ := net.SplitHostPort(c.address)
	token, serving := rand.Text(), NewCertificate(t, c.certDir, Year)
	c.APIServer = Spawn(t, nil, append([]string{
		Program(t, "kube-apiserver"), "--etcd-servers", etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port, "--endpoint-reconciler-type=none",
		"--tls-cert-file", serving.CertFile, "--tls-private-key-file", serving.KeyFile,
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file", serving.KeyFile,
		"--service-account-signing-key-file", serving.KeyFile, "--service-cluster-ip-range=10.96.0.0/24",
		"--token-auth-file", WriteFile(t, "tokens.csv", token+",admin,admin,system:masters\n"), "--authorization-mode=RBAC",
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
	}, apiServerArgs...)...)

	c.Kubeconfig = c.KubeconfigFor(token)
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	Must(t, err)
	config.QPS, config.ContentType, config.WarningHandlerWithContext = -1, runtime.ContentTypeProtobuf, warningCollector{}
	c.Client = kubernetes.NewForConfigOrDie(config)
	c.WaitReady()
	c.provisioner = newProvisioner(c)
	c.AddClass(Class{Name: "ssd", DeviceClass: "ssd"}, Class{Name: "hdd", DeviceClass: "hdd"})
	return c
}

// WaitReady waits for the API server.
func (c *Cluster) WaitReady() {
	c.T.Helper()
	Eventually(c.T, func() error {
		get := func(path string) error {
			return c.Client.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(c.T.Context()).Error()
		}
		return cmp.Or(get("/readyz"), get("/api/v1/namespaces/default"))
	})
}

// KubeconfigFor writes a kubeconfig that uses the token, and returns its path.
func (c *Cluster) KubeconfigFor(token string) string {
	return WriteFile(c.T, "kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, "https://"+c.address, filepath.Join(c.certDir, "tls.crt"), token))
}

// Kubectl runs kubectl as an administrator.
func (c *Cluster) Kubectl(args ...string) Outcome {
	c.T.Helper()
	return Command{Args: append([]string{Program(c.T, "kubectl"), "--kubeconfig", c.Kubeconfig, "--cache-dir", c.certDir}, args...)}.Run(c.T)
}

// Apply applies manifests.
func (c *Cluster) Apply(manifests string) {
	c.T.Helper()
	c.Kubectl("apply", "-f", WriteFile(c.T, "manifests.yaml", "---\n"+manifests)).Expect(c.T, 0)
}

// AddKind defines a custom resource that takes any fields.
func (c *Cluster) AddKind(group, kind, scope string) {
	c.T.Helper()
	plural := strings.ToLower(kind) + "s"
	c.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: %[2]s
  scope: %[4]s
  names: {kind: %[3]s, plural: %[1]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, plural, group, kind, scope))
	c.WaitEstablished(plural + "." + group)
}

// WaitEstablished waits until a custom resource is served.
func (c *Cluster) WaitEstablished(name string) {
	c.T.Helper()
	Eventually(c.T, func() error {
		if got := c.Kubectl("get", name); got.Status != 0 {
			return errors.New(got.Stderr)
		}
		return nil
	})
}

// StartController runs the named controller of kube-controller-manager.
func (c *Cluster) StartController(name string) {
	c.T.Helper()
	Spawn(c.T, nil, Program(c.T, "kube-controller-manager"), "--kubeconfig", c.Kubeconfig, "--controllers", name, "--secure-port=0", "--leader-elect=false")
}

type warningsKey struct{}

// warningCollector appends the API server's warnings to a list in the request's context.
type warningCollector struct{}

func (warningCollector) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warnings, ok := ctx.Value(warningsKey{}).(*[]string); ok {
		*warnings = append(*warnings, text)
	}
}
