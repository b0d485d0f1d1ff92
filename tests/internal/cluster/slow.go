package cluster

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SlowWrites has every write of a Lease, a binding or a pod's status take the given time, by a webhook that sleeps.
func (c *Cluster) SlowWrites(delay time.Duration) {
	t := c.T
	t.Helper()
	var called atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		called.Store(true)
		time.Sleep(delay)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review)
	}))
	certificate := NewCertificate(t, t.TempDir(), Year)
	pair, err := tls.LoadX509KeyPair(certificate.CertFile, certificate.KeyFile)
	Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	c.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: slow}
webhooks:
- name: slow.example.com
  admissionReviewVersions: [v1]
  clientConfig: {url: %q, caBundle: %s}
  sideEffects: None
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, pods/status], operations: [CREATE, UPDATE]}
  - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE]}
`, server.URL, base64.StdEncoding.EncodeToString(certificate.PEM)))
	Eventually(t, func() error {
		trial := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "trial"}}
		_, err := c.Client.CoordinationV1().Leases(metav1.NamespaceDefault).Create(t.Context(), trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && !called.Load() {
			err = errors.New("the API server does not call the webhook yet")
		}
		return err
	})
}
