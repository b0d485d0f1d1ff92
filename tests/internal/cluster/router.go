package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Router is Berth with its webhook registered for every new pod outside kube-system, in place of an earlier Router's.
func (c *Cluster) Router(env ...string) *Berth {
	c.T.Helper()
	address, certificate := FreeAddress(c.T), NewCertificate(c.T, c.T.TempDir(), Year)
	b := c.Berth(append(env, "BERTH_WEBHOOK_LISTEN="+address, "BERTH_TLS_CERT_FILE="+certificate.CertFile, "BERTH_TLS_KEY_FILE="+certificate.KeyFile)...)
	c.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: router}
webhooks:
- name: route.berth.local
  admissionReviewVersions: [v1]
  clientConfig: {url: "https://%s/mutate", caBundle: %s}
  failurePolicy: Ignore
  sideEffects: None
  namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
`, address, base64.StdEncoding.EncodeToString(certificate.PEM)))
	Eventually(c.T, func() error {
		c.DryRun(Pod{})
		if calls, _ := b.Metric("berth_request_duration_seconds_count", "mutate"); calls == 0 {
			return errors.New("the API server does not call the webhook yet")
		}
		return nil
	})
	return b
}

// DryRun is Admit that stores nothing. The pod needs no name.
func (c *Cluster) DryRun(pod Pod) (admitted *corev1.Pod, warnings []string) {
	c.T.Helper()
	pod.Name = cmp.Or(pod.Name, "dry-run")
	object := pod.Object()
	admitted, err := c.Client.CoreV1().Pods(object.Namespace).Create(context.WithValue(c.T.Context(), warningsKey{}, &warnings), object,
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	Must(c.T, err)
	return admitted, warnings
}
