package tests

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

// installWebhook registers the shipped webhook, at a loopback address instead of its Service.
func installWebhook(c *Cluster, address string, ca []byte) {
	c.T.Helper()
	shipped, err := os.ReadFile("../config/components/webhook/webhook.yaml")
	Must(c.T, err)
	var config admissionv1.MutatingWebhookConfiguration
	Must(c.T, yaml.UnmarshalStrict([]byte(strings.Split(string(shipped), "---")[0]), &config))
	client := &config.Webhooks[0].ClientConfig
	*client = admissionv1.WebhookClientConfig{URL: new("https://" + address + *client.Service.Path), CABundle: ca}
	_, err = c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(c.T.Context(), &config, metav1.CreateOptions{})
	Must(c.T, err)
}

func berthWithWebhook(c *Cluster, env ...string) *Berth {
	c.T.Helper()
	address, certificate := FreeAddress(c.T), NewCertificate(c.T, c.T.TempDir(), Year)
	b := c.Berth(append(env, "BERTH_WEBHOOK_LISTEN="+address, "BERTH_TLS_CERT_FILE="+certificate.CertFile, "BERTH_TLS_KEY_FILE="+certificate.KeyFile)...)
	installWebhook(c, address, certificate.PEM)
	Eventually(c.T, func() error {
		probe := Pod{Name: "probe", Runner: "none"}
		_, warnings := c.Admit(probe)
		if c.DeletePods(probe); len(warnings) == 0 {
			return errors.New("the API server does not call the webhook yet")
		}
		return nil
	})
	return b
}

func nodeAffinity(required *corev1.NodeSelector, preferred ...corev1.PreferredSchedulingTerm) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: required, PreferredDuringSchedulingIgnoredDuringExecution: preferred,
	}}
}

func anyOf(terms ...corev1.NodeSelectorTerm) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}

func TestWebhookGivesJobsAnAffinity(t *testing.T) {
	c := start(t)
	c.AddNodes(Node{Name: "a.internal", Hostname: "a"}, Node{Name: "bare", Hostname: "-"})
	c.Kubectl("create", "namespace", "other").Expect(t, 0)
	c.AddPods(
		Pod{Name: "on", On: "a.internal", Env: switched("true")},
		Pod{Name: "on-bare", On: "bare", Env: switched("true")},
		Pod{Name: "unset", On: "a.internal"},
		Pod{Name: "empty", On: "a.internal", Env: switched("")},
		Pod{Name: "false", On: "a.internal", Env: switched("false")},
		Pod{Name: "upper", On: "a.internal", Env: switched("TRUE")},
		Pod{Name: "one", On: "a.internal", Env: switched("1")},
		Pod{Name: "waiting", Env: switched("true")},
		Pod{Name: "foreign", Namespace: "other", On: "a.internal", Env: switched("true")},
	)
	b := berthWithWebhook(c)

	onA := Match(corev1.LabelHostname, "a")
	beside := corev1.PreferredSchedulingTerm{Weight: 100, Preference: onA}
	byName := corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchFields: Match("metadata.name", "bare").MatchExpressions}}
	spot := corev1.PreferredSchedulingTerm{Weight: 7, Preference: Match("capacity", "spot")}
	linux, arm := Match("os", "linux"), Match("arch", "arm64")
	narrowed := func(term corev1.NodeSelectorTerm) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: append(term.MatchExpressions, onA.MatchExpressions...)}
	}
	cases := []struct {
		name, runner, annotation, on string
		before, after                *corev1.Affinity
		warning                      string
	}{
		{name: "made from nothing", runner: "on", after: nodeAffinity(nil, beside)},
		{name: "appended to a template's", runner: "on", before: nodeAffinity(anyOf(linux), spot), after: nodeAffinity(anyOf(linux), spot, beside)},
		{name: "a second pass", runner: "on", before: nodeAffinity(nil, spot, beside)},
		{name: "a node without a hostname", runner: "on-bare", after: nodeAffinity(nil, byName)},
		{name: "a pod with its node", runner: "on", on: "bare"},
		{name: "unset", runner: "unset"},
		{name: "empty", runner: "empty"},
		{name: "false", runner: "false"},
		{name: "TRUE", runner: "upper", warning: `is "TRUE", which leaves it off`},
		{name: "1", runner: "one", warning: `is "1", which leaves it off`},
		{name: "annotated preferred", runner: "false", annotation: "preferred", after: nodeAffinity(nil, beside)},
		{name: "annotated off", runner: "on", annotation: "off"},
		{name: "required", runner: "unset", annotation: "required", after: nodeAffinity(anyOf(onA), beside)},
		{
			name: "required narrows each term", runner: "on", annotation: "required",
			before: nodeAffinity(anyOf(linux, arm)), after: nodeAffinity(anyOf(narrowed(linux), narrowed(arm)), beside),
		},
		{name: "required a second time", runner: "on", annotation: "required", before: nodeAffinity(anyOf(narrowed(linux)), beside)},
		{name: "runner missing", runner: "gone", warning: `runner pod "default/gone" was not found`},
		{name: "runner unscheduled", runner: "waiting", annotation: "required", warning: `"default/waiting" is not scheduled yet`},
		{name: "runner in another namespace", runner: "foreign", warning: `"default/foreign" was not found`},
	}
	for i, tc := range cases {
		for _, kind := range []string{"workflow", "step-1a2b3c"} {
			job := Pod{Name: fmt.Sprint("runner-", i, "-", kind), Runner: tc.runner, On: tc.on, Edit: func(pod *corev1.Pod) { pod.Spec.Affinity = tc.before }}
			if tc.annotation != "" {
				job.Annotations = annotated(tc.annotation)
			}
			stored, warnings := c.Admit(job)
			equal(t, tc.name, stored.Spec.Affinity, cmp.Or(tc.after, tc.before))
			if got := strings.Join(warnings, "\n"); !strings.Contains(got, tc.warning) || tc.warning == "" && got != "" {
				t.Errorf("%s: the warnings are %q, want %q", tc.name, got, tc.warning)
			}
		}
	}
	b.WaitMetric(2, "berth_same_node_lookups_total", "runner_unscheduled")
	if log := b.Function.Log(); !strings.Contains(log, `default/gone`) {
		t.Errorf("the log does not name the missing runner:\n%s", log)
	}
}

func TestBerthsOwnSwitchDecidesForSilentRunners(t *testing.T) {
	c := start(t)
	c.AddNodes(two(1, 1)...)
	c.AddPods(Pod{Name: "silent", On: "a", CPU: "70"}, Pod{Name: "opposed", On: "a", Env: switched("false")})
	berthWithWebhook(c, sameNodeVariable+"=true")
	c.Schedule(Scheduler{})
	c.AddPods(Pod{Name: "follows", Runner: "silent", CPU: "1"}, Pod{Name: "strays", Runner: "opposed", CPU: "1"})
	c.ExpectOn("follows", "a")
	c.ExpectOn("strays", "b")
}

func TestWebhookReloadsItsCertificate(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), FreeAddress(t)
	first := NewCertificate(t, dir, Year)
	b := Serve(t, nil, "--webhook-listen", address, "--tls-cert-file", first.CertFile, "--tls-key-file", first.KeyFile)
	serves := func(certificate Certificate) {
		t.Helper()
		b.WaitMetric(float64(certificate.NotAfter.Unix()), "berth_certificate_expiry_timestamp_seconds")
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certificate.PEM)
		conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots})
		Must(t, err)
		Must(t, conn.Close())
	}
	serves(first)
	second := NewCertificate(t, dir, 2*Year)
	serves(second)

	Must(t, os.WriteFile(second.KeyFile, []byte("half written"), 0o600))
	Eventually(t, func() error {
		if serves(second); !strings.Contains(b.Function.Log(), "keeping the last good certificate") {
			return errors.New("the bad key has not been noticed")
		}
		return nil
	})
}
