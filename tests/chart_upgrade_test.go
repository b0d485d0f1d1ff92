package tests

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

func chartToken(c *Cluster) string {
	c.T.Helper()
	return c.Kubectl("get", "secret", "berth-token", "--namespace=berth-system", "--output=go-template={{.data.token | base64decode}}").Expect(c.T, 0).Stdout
}

func TestChartUpgradesFromTheLastRelease(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	c.Helm("install", "berth", Earlier(t, "config/chart"), "--namespace=berth-system", "--create-namespace", chartImage).Expect(t, 0)
	release := c.RunRelease("berth", "berth-system")
	oldOwner, oldFollower := ownerFirst(t, release.Replicas)

	// The new relay meets old replicas, a new follower an old owner, and an old follower a new owner.
	c.Helm(chartArgs("upgrade", "--reuse-values")...).Expect(t, 0, "berth does not ask its callers for a token", "it shares nodes with the default scheduler")
	token := chartToken(c)
	release.ConnectWebhook()
	release.RollSchedulers()
	addSplitPods(c, "ssd", 6)
	stir(c)
	added := release.AddReplica()
	release.Extender.Favour(added)
	expectStoragePodPlaced(t, c, time.Now())
	oldFollower.Kill()
	release.RemoveReplica(oldOwner)
	added.WaitMetric(1, "berth_ledger_owner")
	oldFollower.Recover()
	release.Extender.Favour(oldFollower)
	expectStoragePodPlaced(t, c, time.Now())
	release.RollReplicas()

	// Now that the scheduler sends the token, the next upgrade has berth ask for it.
	c.Helm(chartArgs("upgrade", "--reuse-values")...).Expect(t, 0)
	equal(t, "the token is kept", chartToken(c), token)
	release.Roll()
	if _, err := Fetch(release.Extender.URL()+"/ledger", nil); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("a call without the token gives %v", err)
	}
	expectStoragePodPlaced(t, c, time.Now())
	expectNoSplitVolume(t, c)

	c.Helm("uninstall", "berth", "--namespace=berth-system").Expect(t, 0)
	expectNothingLeft(c)
}

// A real Service keeps its address through an upgrade. The model's is set again after one, so no pod is made just then.
func TestChartUpgradeStrandsNoArrivingPod(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(8, Node{Disk: SSD(100)}, nil)...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	c.Helm("install", "berth", Earlier(t, "config/chart"), "--namespace=berth-system", "--create-namespace", chartImage).Expect(t, 0)
	release := c.RunRelease("berth", "berth-system")
	addSplitPods(c, "ssd", 3)
	c.AddPods(Pod{Name: "runner", On: "node-0", Env: switched("true")})

	var paused sync.Mutex
	var arriving sync.WaitGroup
	rolled, made := make(chan struct{}), 0
	arriving.Go(func() {
		for ; made < 160; made++ {
			paused.Lock()
			c.AddPods(Pod{Name: fmt.Sprint("app-storage-", made), Claims: Claims(3, 2), Unmarked: true},
				Pod{Name: fmt.Sprint("app-plain-", made)}, Pod{Name: fmt.Sprint("app-job-", made), Runner: "runner"})
			paused.Unlock()
			select {
			case <-rolled: // The rest come at once, and fill the disks exactly.
			case <-time.After(300 * time.Millisecond):
			}
		}
	})
	c.WaitPlaced("app-storage", 3)
	// As docs/install.md says: 0.2.0 can drop a call as it stops, so its replicas stay until the scheduler has a relay.
	c.Kubectl("rollout", "pause", "deployment/berth", "--namespace=berth-system").Expect(t, 0)
	paused.Lock()
	c.Helm(chartArgs("upgrade", "--reset-then-reuse-values")...).Expect(t, 0, "Up to 0.2.0 the default was routing.pods=needed")
	release.ConnectWebhook()
	release.WaitRouting()
	paused.Unlock()
	release.RollSchedulers()
	c.Kubectl("rollout", "resume", "deployment/berth", "--namespace=berth-system").Expect(t, 0, "resumed")
	release.PreStop = 5 * time.Second
	release.RollReplicas()
	close(rolled)
	arriving.Wait()
	c.WaitPlaced("app", 3*made)
	c.WaitProvisioned()
	expectNoSplitVolume(t, c)
}

// No Knative controller runs here. The test does its part: it keeps an old revision's pods, and makes a Service that its Route owns.
func TestChartUpgradesOnKnativeAndLeavesIt(t *testing.T) {
	c := start(t)
	c.AddKind("serving.knative.dev", "Service", "Namespaced")
	c.AddNodes(splitNodes()...)
	c.Provision(quick)
	c.StartController("garbage-collector-controller")
	release := installChart(c, "--set=knative.enabled=true")
	addKnativesService := func() {
		uid := c.Kubectl("get", "services.serving.knative.dev/berth", "--namespace=berth-system", "--output=jsonpath={.metadata.uid}").Expect(t, 0).Stdout
		c.Kubectl("create", "-f", WriteFile(t, "service.yaml", fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata:
  name: berth
  namespace: berth-system
  ownerReferences: [{apiVersion: serving.knative.dev/v1, kind: Service, name: berth, uid: %s, controller: true}]
spec: {type: ExternalName, externalName: gateway.example.com}`, uid))).Expect(t, 0)
	}
	addKnativesService()
	upgrade := func(values string) {
		c.Helm(chartArgs("upgrade", "--reuse-values", "--set", values)...).Expect(t, 0)
	}

	upgrade("settings.capacity-lag=20s")
	old := slices.Clone(release.Replicas)
	added := release.AddReplica()
	added.WaitMetric(1, "berth_ledger_owner")
	equal(t, "the owner", owner(t, release.Replicas).URL, added.URL)
	equal(t, "it has the old owner's holds", strings.Contains(added.Function.Log(), "took over the previous owner's holds"), true)
	release.RemoveReplica(old[0])

	upgrade("knative.enabled=false")
	expectServices(c, "berth-extender berth-webhook")
	release.Roll()
	expectStoragePodPlaced(t, c, time.Now())
	upgrade("knative.enabled=false")
	expectServices(c, "berth berth-extender berth-webhook")

	upgrade("knative.enabled=true")
	addKnativesService()
	release.Roll()
	expectServices(c, "berth berth-webhook")
	expectStoragePodPlaced(t, c, time.Now())
}

func expectServices(c *Cluster, want string) {
	c.T.Helper()
	Eventually(c.T, func() error {
		if got := c.Kubectl("get", "services", "--namespace=berth-system", "--output=jsonpath={.items[*].metadata.name}").Stdout; got != want {
			return fmt.Errorf("the Services are %q, want %q", got, want)
		}
		return nil
	})
}

// The pods of the first release outlive it, and can make their Leases again.
func TestChartInstallsStraightAfterAnUninstall(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Provision(quick)
	release := installChart(c)
	c.Helm("uninstall", "berth", "--namespace=berth-system").Expect(t, 0)
	for _, name := range []string{"berth", chartScheduler} {
		c.Apply(fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: berth-system, name: %s}}`, name))
	}
	c.Helm(chartArgs("install")...).Expect(t, 0)
	release.Roll()
	expectStoragePodPlaced(t, c, time.Now())
}

func TestChartKeepsItsTokenWhenSecretsAreNamed(t *testing.T) {
	c := start(t)
	c.Helm(chartArgs("install", "--create-namespace")...).Expect(t, 0)
	token := chartToken(c)
	for _, values := range []string{"token.secretName=berth-token", "webhook.secretName=own,webhook.annotations.inject=ca"} {
		c.Helm(chartArgs("upgrade", "--set", values)...).Expect(t, 0)
		equal(t, "the token with "+values, chartToken(c), token)
		c.Kubectl("get", "deployment/berth", "--namespace=berth-system", "--output=yaml").Expect(t, 0, "BERTH_EXTENDER_TOKEN_FILE")
	}
}
