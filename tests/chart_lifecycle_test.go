package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// expectNothingLeft also looks for what the release's pods could have made.
func expectNothingLeft(c *Cluster) {
	c.T.Helper()
	kinds := "deployments,services,configmaps,secrets,serviceaccounts,roles,rolebindings,leases,csistoragecapacities,networkpolicies,poddisruptionbudgets"
	c.Kubectl("get", kinds, "--namespace=berth-system").Expect(c.T, 0, "No resources found")
	names := c.Kubectl("get", "clusterroles,clusterrolebindings,mutatingwebhookconfigurations,priorityclasses", "--output=name").Expect(c.T, 0).Stdout
	if strings.Contains(names, "berth") {
		c.T.Errorf("some of these are berth's:\n%s", names)
	}
}

func podAnnotations(c *Cluster) map[string]string {
	c.T.Helper()
	deployment, err := c.Client.AppsV1().Deployments("berth-system").Get(c.T.Context(), "berth", metav1.GetOptions{})
	Must(c.T, err)
	return deployment.Spec.Template.Annotations
}

func TestChartUpgradeRollbackAndUninstall(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 1000)...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	release := installChart(c)
	installed := podAnnotations(c)
	place := func(name, node string) {
		c.AddPods(plainStoragePod(name))
		c.ExpectOn(name, node)
	}
	place("installed", "b")

	// The running pods are not replaced, so they must still be trusted, and keep their Leases.
	holders := func() string {
		return c.Kubectl("get", "leases", "--namespace=berth-system", "--output=jsonpath={.items[*].spec.holderIdentity}").Expect(t, 0, "127.0.0.1").Stdout
	}
	before := holders()
	c.Helm(chartArgs("upgrade")...).Expect(t, 0)
	equal(t, "the pods' checksums after an upgrade that changes nothing", podAnnotations(c), installed)
	equal(t, "the Leases' holders", holders(), before)
	release.WaitRouting()

	c.Helm(chartArgs("upgrade", "--set=settings.scoring=binpack,settings.capacity-lag=20s")...).Expect(t, 0)
	equal(t, "the upgrade rolls the pods", podAnnotations(c)["checksum/settings"] != installed["checksum/settings"], true)
	release.Roll()
	place("upgraded", "a")

	c.Helm("rollback", "berth", "1", "--namespace=berth-system").Expect(t, 0)
	equal(t, "the pods' checksums after the rollback", podAnnotations(c), installed)
	release.Roll()
	place("rolled-back", "b")

	// The pods outlive the uninstall by their grace period, and must not make their Leases again.
	c.Helm("uninstall", "berth", "--namespace=berth-system").Expect(t, 0)
	expectSchedulers(c, corev1.DefaultSchedulerName, plainStoragePod("probe"))
	c.AddPods(plainStoragePod("uninstalled"))
	c.WaitPlaced("uninstalled", 1)
	expectNothingLeft(c)
}

func TestChartRenderedAndAppliedTwice(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	c.Provision(quick)
	c.Kubectl("create", "namespace", "berth-system").Expect(t, 0)
	apply := func(file string) {
		c.Kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", file).Expect(t, 0)
	}
	render := func(flags ...string) string {
		return WriteFile(t, "berth.yaml", Helm(t, chartArgs("template", flags...)...).Expect(t, 0).Stdout)
	}
	first := render()
	apply(first)
	release := c.RunRelease("berth", "berth-system")
	applied := podAnnotations(c)
	apply(first)
	equal(t, "the pods' checksums after the same file", podAnnotations(c), applied)
	release.WaitRouting()

	apply(render())
	equal(t, "a new certificate rolls the pods", podAnnotations(c)["checksum/certificate"] != applied["checksum/certificate"], true)
	release.Roll()
	// No default scheduler runs, so only a routed pod can be placed.
	c.AddPods(plainStoragePod("app"))
	c.WaitPlaced("app", 1)

	// A Secret of the user's own makes every rendering the same. The one that Helm made stands in for it.
	secret, err := c.Client.CoreV1().Secrets("berth-system").Get(t.Context(), "berth-webhook", metav1.GetOptions{})
	Must(t, err)
	Must(t, c.Client.CoreV1().Secrets("berth-system").Delete(t.Context(), secret.Name, metav1.DeleteOptions{}))
	secret.ObjectMeta = metav1.ObjectMeta{Name: "own"}
	_, err = c.Client.CoreV1().Secrets("berth-system").Create(t.Context(), secret, metav1.CreateOptions{})
	Must(t, err)
	var renderings [2]string
	for i := range renderings {
		file := render("--set=webhook.secretName=own", "--set-file=webhook.caBundle="+WriteFile(t, "ca.crt", string(secret.Data["ca.crt"])))
		content, err := os.ReadFile(file)
		Must(t, err)
		renderings[i] = string(content)
		apply(file)
	}
	equal(t, "two renderings", renderings[0], renderings[1])
	release.Roll()

	c.Kubectl("delete", "-f", WriteFile(t, "berth.yaml", renderings[1])).Expect(t, 0)
	c.Kubectl("delete", "secret", "own", "berth-token", "--namespace=berth-system").Expect(t, 0)
	expectNothingLeft(c)
}

// Helm refuses an object that another release owns, so this also shows that no two of them share a name.
func TestChartInstallsUnderAnyName(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	c.Provision(quick)
	c.AddKind("monitoring.coreos.com", "PodMonitor", "Namespaced")
	c.AddKind("monitoring.coreos.com", "PrometheusRule", "Namespaced")
	longName, longNamespace := "1."+strings.Repeat("a", 50), strings.Repeat("n", 63)
	releases := [][2]string{
		{"berth", "123"}, {"berth", "true"}, {"true", "true"}, {"123", "123"}, {"a.b", "123"}, {"a-b", "123"},
		{strings.Repeat("a", 40), longNamespace}, {longName + "b", longNamespace}, {longName + "c", longNamespace},
	}
	for _, namespace := range []string{"123", "true", longNamespace} {
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %q, labels: {pod-security.kubernetes.io/warn: restricted}}}`, namespace))
	}
	for _, r := range releases {
		installed := c.Helm("install", r[0], chartDir, "--namespace", r[1], chartImage, "--set=monitoring.podMonitor=true,monitoring.alerts=true,monitoring.dashboard=true",
			"--set=tolerations[0].operator=Exists,nodeSelector.disk=ssd,image.pullSecrets={registry}", "--set=waitForBerth=true,routing.pods=all").Expect(t, 0)
		equal(t, "the warnings for "+r[0], installed.Stderr, "")
	}

	last := releases[len(releases)-1]
	c.Kubectl("delete", "mutatingwebhookconfigurations", "--selector=app.kubernetes.io/instance!="+last[0]).Expect(t, 0)
	c.RunRelease(last[0], last[1])
	c.AddPods(plainStoragePod("app"))
	c.WaitPlaced("app", 1)
}

func TestChartMatchesKnativesCRD(t *testing.T) {
	crd := KnativeServiceCRD(t)
	c := start(t)
	c.Kubectl("create", "-f", crd, "-f", "../config/base/namespace.yaml").Expect(t, 0)
	c.WaitEstablished("services.serving.knative.dev")
	service := renderChart(t, "--set=knative.enabled=true,image.pullSecrets={registry}").object(t, "Service", "berth")
	c.Kubectl("apply", "-f", WriteFile(t, "service.json", string(service.raw)), "--dry-run=server", "--validate=strict").Expect(t, 0, "service.serving.knative.dev/berth created")
}
