package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

const chartJobs = chartScheduler + "-jobs"

func preempting(pod *corev1.Pod) { pod.Spec.PriorityClassName = "high" }

func graceful(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = nil }

// expectEvictions waits for the events, which can trail the bindings.
func expectEvictions(t *testing.T, c *Cluster, want int) {
	t.Helper()
	Eventually(t, func() error {
		events, err := c.Client.CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Preempted"})
		Must(t, err)
		victims := map[string]bool{}
		for _, event := range events.Items {
			victims[event.InvolvedObject.Name] = true
		}
		if len(victims) != want {
			return fmt.Errorf("%v were evicted, want %d", victims, want)
		}
		return nil
	})
}

func TestChartPreemptsAsKubernetesAloneDoes(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(4, Node{CPU: "4", Disk: SSD(100)}, nil)...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	c.StartController("replicaset-controller")
	c.ReapPods()
	installChart(c)
	c.Apply(highPriority + `
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: batch}
spec:
  replicas: 4
  selector: {matchLabels: {app: batch}}
  template:
    metadata: {labels: {app: batch}}
    spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 4}}}]}`)
	c.WaitPlaced("batch", 4)
	c.AddPods(Pods("db", 2, Pod{CPU: "4", Claims: Claims(10), Unmarked: true, Edit: preempting}, nil)...)
	c.WaitPlaced("db", 2)
	expectEvictions(t, c, 2)
}

// The last two pods name the profile that samples, as a pod has that was admitted while there was more room.
func TestChartFindsTheOneNodeWithRoom(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(5000, Node{CPU: "4", Disk: SSD(5)}, func(i int, node *Node) {
		if i%1200 == 1100 {
			node.Disk = Disk{"ssd": 5, fmt.Sprint("class-", i): 50}
		}
	})...)
	c.Provision(quick)
	c.Apply(highPriority)
	c.ReapPods()
	installChart(c, "--set=replicas=1,scheduler.replicas=1")
	for _, tc := range []struct {
		node              int
		profile           string
		preempts, sampled bool
	}{{1100, chartJobs, false, false}, {2300, chartJobs, true, false}, {3500, chartScheduler, false, true}, {4700, chartScheduler, true, true}} {
		name, class := fmt.Sprint("app-", tc.node), fmt.Sprint("class-", tc.node)
		c.AddClass(Class{Name: class, DeviceClass: class})
		if tc.preempts {
			c.AddPods(Pod{Name: "victim-" + name, CPU: "4", On: nodeName(tc.node), Edit: graceful})
		}
		started := time.Now()
		c.AddPods(Pod{Name: name, CPU: "1", Claims: []Claim{{Class: class, GiB: 50}}, Unmarked: true, Edit: func(pod *corev1.Pod) {
			if preempting(pod); tc.sampled {
				pod.Spec.SchedulerName = chartScheduler
			}
		}})
		c.ExpectOn(name, nodeName(tc.node))
		t.Logf("%+v: bound after %.1f s", tc, time.Since(started).Seconds())
		c.Kubectl("get", "pod", name, "--output=jsonpath=<{.spec.schedulerName}>").Expect(t, 0, "<"+tc.profile+">")
	}
	c.AddClaim(Claim{Name: "common", Class: "ssd", GiB: 1})
	expectSchedulers(c, chartScheduler, Pod{Name: "common", Claims: []Claim{{Name: "common", Elsewhere: true}}, Unmarked: true})
}

// expectBerthAsked waits until plain pods reach berth, or until they do not.
func expectBerthAsked(t *testing.T, relay *Relay, want bool) {
	t.Helper()
	Eventually(t, func() error {
		before := relay.Metric("berth_relay_calls_total", "idle")
		_, err := Fetch(relay.URL+"/predicate", Request(Pod{}, "a"))
		if asked := relay.Metric("berth_relay_calls_total", "idle") == before; err == nil && asked != want {
			err = fmt.Errorf("berth is asked: %v", asked)
		}
		return err
	})
}

func TestRelayAnswersPlainPodsOnlyWhileNoRoomIsKept(t *testing.T) {
	c := start(t)
	c.AddNodes(Node{Name: "a", CPU: "4"})
	b := c.Berth()
	relay := RelayTo(t, b.URL)
	c.Schedule(relay.Scheduler())
	runner := Pod{Name: "runner", CPU: "1", Annotations: map[string]string{jobRequests: "cpu=3"}}
	// The first runner comes with its node, so the relay never sees it.
	for _, runner.On = range []string{"a", ""} {
		expectBerthAsked(t, relay, false)
		c.AddPods(runner)
		c.ExpectOn("runner", "a")
		b.WaitMetric(1, "berth_kept_runners")
		plain := Pod{Name: "plain", CPU: "1"}
		c.AddPods(plain)
		c.WaitPending("plain", "kept")
		c.DeletePods(runner)
		c.ExpectOn("plain", "a")
		c.DeletePods(plain)
	}
	expectBerthAsked(t, relay, false)
	b.Sidecar.Kill()
	b.Function.Restart()
	relay.WaitState("deferring")
	expectBerthAsked(t, relay, true)
}

func TestChartStartsFromCold(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(3, Node{Disk: SSD(100)}, nil)...)
	c.Provision(quick)
	c.Helm(chartArgs("install", "--create-namespace", "--set=waitForBerth=true")...).Expect(t, 0)
	c.Schedule(Scheduler{})
	c.StartController("deployment-controller,replicaset-controller,daemonset-controller")
	addSystemPods := func(stage string) {
		c.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: %[1]s-agent}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: none}]}`, stage))
		c.AddPods(Pod{Name: stage + "-dns", Namespace: "kube-system"}, Pod{Name: stage + "-network", Claims: Claims(1), Unmarked: true, Edit: systemCritical})
	}
	addSystemPods("cold")
	c.AddPods(Pod{Name: "cold-app"})
	c.WaitPlaced("cold", 6)
	c.WaitPlaced("berth", 4)

	// berth runs and routes. Its scheduler has just died, and must be replaced.
	release := c.RunRelease("berth", "berth-system")
	release.KillSchedulers()
	c.Kubectl("delete", "pods", "--all", "--force", "--namespace=berth-system").Expect(t, 0)
	addSystemPods("warm")
	c.WaitPlaced("warm", 5)
	c.WaitPlaced("berth", 4)
	expectSchedulers(c, corev1.DefaultSchedulerName, Pod{Name: "plain"})
	c.AddPods(Pod{Name: "warm-app"})
	c.WaitPlaced("warm", 6)
}

func TestChartRoutesOneNamespaceThenAllThenNone(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	c.Schedule(Scheduler{})
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: trial, labels: {berth: "true"}}}`)
	release, doctor := installChart(c), doctorOf(t, c)
	tried, other := Pod{Name: "tried", Namespace: "trial"}, Pod{Name: "other"}
	upgrade := func(flags ...string) Outcome {
		outcome := c.Helm(chartArgs("upgrade", flags...)...).Expect(t, 0)
		release.ConnectWebhook()
		return outcome
	}

	upgrade("--set=routing.namespaceSelector.matchLabels.berth=true")
	expectSchedulers(c, corev1.DefaultSchedulerName, other)
	expectSchedulers(c, chartScheduler, tried)
	doctor().Expect(t, 0, "[note] sharing: pods are not routed in berth-system, default", "share the nodes a, b")

	upgrade("--reset-values").Expect(t, 0, "To stop routing, upgrade with --set routing.pods=none")
	expectSchedulers(c, chartScheduler, tried, other)
	expectSchedulers(c, chartJobs, Pod{Name: "job", Runner: "runner"})
	expectSchedulers(c, corev1.DefaultSchedulerName, Pod{Name: "agent", Edit: ownedByADaemonSet}, Pod{Name: "system", Edit: systemCritical}, Pod{Name: "gang", Edit: inAGang})
	doctor().Expect(t, 0, "[ok] sharing", "[ok] sampling: profile berth-scheduler-jobs")
	c.AddPods(Pod{Name: "huge", CPU: "200"}, Pod{Name: "huge-job", CPU: "300", Runner: "runner"}, Pod{Name: "running"})
	c.WaitPending("huge", "Insufficient cpu")

	// The scheduler stays for the pods that it has.
	notes := upgrade("--set=routing.pods=none").Stdout
	expectSchedulers(c, corev1.DefaultSchedulerName, tried, other, plainStoragePod("storage"))
	doctor().Expect(t, 1, "routing is turned off")
	c.AddNodes(Node{Name: "large", CPU: "200"})
	c.ExpectOn("huge", "large")

	c.Helm("uninstall", "berth", "--namespace=berth-system").Expect(t, 0)
	for line := range strings.Lines(notes) {
		if words := strings.Fields(line); len(words) > 2 && slices.Equal(words[:3], []string{"kubectl", "delete", "pods"}) {
			c.Kubectl(words[1:]...).Expect(t, 0)
		}
	}
	c.Kubectl("get", "pods", "--output=jsonpath=<{.items[*].metadata.name}>").Expect(t, 0, "<huge running>")
}

func TestChartCanPackNodes(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(4, Node{CPU: "8", Memory: "8Gi"}, nil)...)
	installChart(c, "--set=scheduler.packing=true,scheduler.extraArgs={--v=1}")
	c.AddPods(Pods("app", 8, Pod{CPU: "2", Memory: "2Gi"}, nil)...)
	equal(t, "nodes used", len(c.WaitPlaced("app", 8).PerNode()), 2)
}

func TestCommandsJudgeByTheInstalledSettings(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	c.Helm(chartArgs("install", "--create-namespace", "--set=settings.size-factors.ssd=2,routing.pods=needed",
		"--set=env[0].name=BERTH_SIZE_STEPS,env[0].value=ssd:25Gi")...).Expect(t, 0)
	fit := func(kubeconfig string, flags ...string) Outcome {
		return Run(t, append([]string{"fit", "--kubeconfig", kubeconfig, "--size=10Gi", "--storage-class=ssd", "--output=json"}, flags...)...)
	}
	fit(c.Kubeconfig).Expect(t, 0, `"fits": 4,`)
	fit(c.Kubeconfig, "--size-factors=ssd:1").Expect(t, 0, `"fits": 8,`)
	fit(c.KubeconfigOf("berth-system", "berth")).Expect(t, 0, `"fits": 20,`, "installed settings are not used (no right to list configmaps)")

	doctor := doctorOf(t, c)
	c.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kube-system, name: autoscaler}
spec:
  selector: {matchLabels: {app: autoscaler}}
  template:
    metadata: {labels: {app: autoscaler}}
    spec: {containers: [{name: main, image: none, command: [./cluster-autoscaler, "--allowed-scheduler-names=default-scheduler,berth-scheduler"]}]}`)
	doctor().Expect(t, 1, "[problem] sharing: only some pods are routed", "share the nodes a, b", "[problem] autoscaler", "hides the pods of berth-scheduler-jobs.")
	c.Kubectl("taint", "nodes", "--all", "storage=true:NoSchedule").Expect(t, 0)
	doctor().Expect(t, 1, "[ok] sharing")
}
