package tests

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

const chartScheduler = "berth-scheduler"

// installChart installs the release that the docs do, and runs its pods.
func installChart(c *Cluster, flags ...string) *Release {
	c.T.Helper()
	c.Helm(chartArgs("install", append(flags, "--create-namespace")...)...).Expect(c.T, 0)
	return c.RunRelease("berth", "berth-system")
}

// plainStoragePod has one claim, and nothing that TopoLVM's webhook would add.
func plainStoragePod(name string) Pod { return Pod{Name: name, Claims: Claims(1), Unmarked: true} }

// expectSchedulers waits until each pod would be given the scheduler.
func expectSchedulers(c *Cluster, want string, pods ...Pod) {
	c.T.Helper()
	for _, pod := range pods {
		Eventually(c.T, func() error {
			got, err := c.SchedulerFor(pod)
			if err == nil && got != want {
				err = fmt.Errorf("pod %s gets %s, want %s", pod.Name, got, want)
			}
			return err
		})
	}
}

// runCanary runs the check that the chart's notes end with.
func runCanary(c *Cluster) {
	c.T.Helper()
	notes := c.Helm("get", "notes", "berth", "--namespace=berth-system").Expect(c.T, 0).Stdout
	_, command, _ := strings.Cut(notes, "kubectl run")
	command, _, _ = strings.Cut(command, "kubectl describe")
	c.Kubectl(strings.Fields("run"+strings.NewReplacer(`\`, "", "'", "").Replace(command))...).Expect(c.T, 0)
}

const canaryWords = "no capacity annotation: berth-check"

// addExactDisks gives four nodes room for 24 pods of 10 GiB in each StorageClass. As with
// the defaults of TopoLVM's chart, capacity is published, and the class topolvm names no device class.
func addExactDisks(c *Cluster) {
	c.AddClass(
		Class{Name: "topolvm", DeviceClass: "00default", Published: true},
		Class{Name: "other", Driver: otherDriver, DeviceClass: "other", Published: true},
		Class{Name: "ephemeral", DeviceClass: "ephemeral", Published: true},
		Class{Name: "late", DeviceClass: "late", Published: true},
	)
	c.Kubectl("delete", "storageclass", "topolvm").Expect(c.T, 0)
	c.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: topolvm}, provisioner: topolvm.io, volumeBindingMode: WaitForFirstConsumer}`)
	c.AddNodes(Nodes(4, Node{}, func(i int, node *Node) {
		gib := []int64{20, 40, 60, 120}[i]
		node.Disk = Disk{"00default": gib, "other": gib, "ephemeral": gib, "late": gib}
	})...)
	c.StartController("statefulset,ephemeral-volume")
	c.Provision(quick)
}

var exactFill = map[string]int{"node-0": 2, "node-1": 4, "node-2": 6, "node-3": 12}

// exactStatefulSet is named after its StorageClass. Its 24 pods have claims of 6 and 4 GiB, and know nothing of berth.
func exactStatefulSet(class string, ephemeral bool) string {
	var templates, volumes []string
	for name, size := range map[string]string{"data": "6Gi", "log": "4Gi"} {
		spec := fmt.Sprintf("spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}", class, size)
		if ephemeral {
			volumes = append(volumes, fmt.Sprintf("{name: %s, ephemeral: {volumeClaimTemplate: {%s}}}", name, spec))
		} else {
			templates = append(templates, fmt.Sprintf("{metadata: {name: %s}, %s}", name, spec))
		}
	}
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: 24
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: %[1]s}}
  volumeClaimTemplates: [%[2]s]
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: none}], volumes: [%[3]s]}
`, class, strings.Join(templates, ", "), strings.Join(volumes, ", "))
}

// topolvm/topolvm#353, topolvm/topolvm#97
func TestChartFillsTheDisksExactly(t *testing.T) {
	c := start(t)
	addExactDisks(c)
	c.Schedule(Scheduler{})
	release := installChart(c)
	expectFull := func(class string) {
		equal(t, class+": pods on each node", c.WaitPlaced(class, 24).PerNode(), exactFill)
		c.WaitProvisioned()
		equal(t, class+": over-commits", c.OverCommits(), 0)
	}
	for _, class := range []string{"topolvm", "other", "ephemeral"} {
		c.Apply(exactStatefulSet(class, class == "ephemeral"))
		expectFull(class)
	}

	pods := Pods("late", 24, Pod{Unmarked: true}, func(_ int, pod *Pod) {
		pod.Claims = []Claim{{Name: pod.Name + "-data", Class: "late", GiB: 6, Elsewhere: true}, {Name: pod.Name + "-log", Class: "late", GiB: 4, Elsewhere: true}}
	})
	c.AddPods(pods...)
	c.WaitPending("late-23", "not found")
	for _, pod := range pods {
		c.AddClaim(pod.Claims[0])
		c.AddClaim(pod.Claims[1])
	}
	expectFull("late")

	runCanary(c)
	c.WaitPending("berth-check", canaryWords)
	for _, process := range slices.Concat(release.Schedulers, []*Process{release.Replicas[0].Sidecar, release.Replicas[1].Sidecar}) {
		if log := process.Log(); strings.Contains(log, "forbidden") {
			t.Errorf("an account lacks a right:\n%s", log)
		}
	}
}

func TestChartsBurstOverCommitsWithoutBerth(t *testing.T) {
	c := start(t)
	addExactDisks(c)
	c.Schedule(Scheduler{})
	c.Apply(exactStatefulSet("topolvm", false))
	c.Apply(exactStatefulSet("other", false))
	Eventually(t, func() error {
		if c.OverCommits() == 0 {
			return errors.New("no over-commit")
		}
		return nil
	})
}

func TestChartPlacesPodsWhileItsOwnAreDown(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	release := installChart(c, "--set=sameNode=true,relay.outageGrace=5s")
	allKinds := func(prefix string) []Pod {
		return []Pod{
			{Name: prefix + "-plain"},
			plainStoragePod(prefix + "-storage"),
			{Name: prefix + "-runner", Env: map[string]string{"ACTIONS_RUNNER_CONTAINER_HOOKS": "index.js"}},
			{Name: prefix + "-job", Runner: "runner"},
		}
	}
	c.AddPods(Pod{Name: "runner", On: "a"})

	// Gates keep these pods from the second scheduler until berth has died.
	routed := allKinds("routed")[1:]
	expectSchedulers(c, chartScheduler, routed[:2]...)
	for i := range routed {
		routed[i].Edit = func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/gate"}}
		}
	}
	c.AddPods(routed...)
	release.KillBerth()
	for _, pod := range routed {
		c.Kubectl("patch", "pod", pod.Name, "--type=merge", `--patch={"spec":{"schedulingGates":null}}`, "--output=jsonpath={.spec.schedulerName}").Expect(t, 0, chartScheduler)
	}
	c.AddPods(allKinds("no-berth")...)
	c.WaitPlaced("routed", 3)
	c.WaitPlaced("no-berth", 4)
	runCanary(c)
	c.WaitPlaced("berth-check", 1)

	release.RestartBerth()
	release.KillSchedulers()
	killed := time.Now()
	c.AddPods(plainStoragePod("stranded"))
	expectSchedulers(c, corev1.DefaultSchedulerName, plainStoragePod("probe"))
	t.Logf("routing stopped %.1f s after the schedulers were killed", time.Since(killed).Seconds())
	for _, b := range release.Replicas {
		b.WaitMetric(1, "berth_routing_paused")
	}
	c.AddPods(allKinds("no-scheduler")...)
	c.WaitPlaced("no-scheduler", 4)

	// This is the command that docs/install.md gives for routed pods that nobody will place.
	c.Kubectl("get", "pods", "--all-namespaces", "--field-selector=spec.schedulerName=berth-scheduler,spec.nodeName=", "--output=jsonpath=<{.items[*].metadata.name}>").Expect(t, 0, "<stranded>")
	release.Schedulers[0].Start()
	c.WaitPlaced("stranded", 1)
	release.WaitRouting()
}

func TestChartCanMakeStoragePodsWaitForBerth(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	release := installChart(c, "--set=waitForBerth=true,relay.outageGrace=0s")
	routed := plainStoragePod("routed")
	routed.Claims[0].Name, routed.Claims[0].Elsewhere = "late", true
	c.AddPods(routed)

	release.KillBerth()
	c.AddClaim(routed.Claims[0])
	c.WaitPending("routed", "the relay cannot reach it")
	if _, err := c.SchedulerFor(plainStoragePod("new")); err == nil || !strings.Contains(err.Error(), "wait.berth.local") {
		t.Errorf("creating a storage pod gave %v, want a refusal that names the webhook", err)
	}
	optedOut, pinned := plainStoragePod("free-opted-out"), plainStoragePod("free-pinned")
	optedOut.Annotations, pinned.On = map[string]string{"berth.local/route": "off"}, "a"
	c.AddPods(optedOut, pinned, Pod{Name: "free-plain"}, Pod{Name: "free-runner", Env: switched("true")}, Pod{Name: "free-job", Runner: "free-runner"})
	c.WaitPlaced("free", 5)

	release.RestartBerth()
	c.WaitPlaced("routed", 1)
}

func TestChartKeepsJobsBesideTheirRunners(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(1000, Node{CPU: "4"}, nil)...)
	c.Schedule(Scheduler{})
	installChart(c)

	// No two runners fit on a node, and each leaves room for its job.
	c.AddPods(Pods("runner", 100, Pod{Env: switched("true"), CPU: "3"}, nil)...)
	runners := c.WaitPlaced("runner", 100)
	c.AddPods(Pods("job", 100, Pod{CPU: "1"}, func(i int, pod *Pod) { pod.Runner = fmt.Sprint("runner-", i) })...)
	for job, node := range c.WaitPlaced("job", 100) {
		equal(t, "the node of "+job, node, runners[strings.Replace(job, "job", "runner", 1)])
	}
}

// Each node has room for one more pod, which a runner and a job want at the same moment.
func TestChartNeverOverfillsANodeWithRunnersAndJobs(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(40, Node{CPU: "4"}, nil)...)
	c.AddPods(Pods("first", 40, Pod{Env: switched("true"), CPU: "1"}, func(i int, pod *Pod) { pod.On = nodeName(i) })...)
	c.Schedule(Scheduler{})
	installChart(c)
	pods := Pods("ci", 80, Pod{CPU: "3"}, func(i int, pod *Pod) {
		if i%2 == 0 {
			pod.Env = switched("true")
		} else {
			pod.Runner = fmt.Sprint("first-", i/2)
		}
	})
	c.AddPods(pods...)
	Eventually(t, func() error {
		list, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		if err == nil && slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return len(pod.Status.Conditions) == 0 }) {
			err = errors.New("a pod has not been tried")
		}
		return err
	})
	placed := c.WaitPlaced("ci", 40)
	equal(t, "pods placed, and nodes used", []int{len(placed), len(placed.PerNode())}, []int{40, 40})
}

func TestChartShowsBerthOnlyThePodsThatItMayRoute(t *testing.T) {
	c := start(t)
	c.Kubectl("create", "namespace", "apps").Expect(t, 0)
	release := installChart(c, "--set=routing.pods=needed")
	in := func(namespace string, pod Pod) Pod {
		pod.Name, pod.Namespace = pod.Name+"-in-"+namespace, namespace
		return pod
	}
	storage, plain := plainStoragePod("storage"), Pod{Name: "plain", Env: map[string]string{"OTHER": "1"}}
	reviews := func() (sum float64) {
		for _, b := range release.Replicas {
			count, err := b.Metric("berth_request_duration_seconds_count", "mutate")
			Must(t, err)
			sum += count
		}
		return sum
	}
	expectSchedulers(c, chartScheduler, storage, in("apps", storage), in("berth-system", storage))
	before := reviews()
	expectSchedulers(c, corev1.DefaultSchedulerName, plain, in("kube-system", storage))
	equal(t, "reviews of pods that cannot need berth", reviews()-before, 0)

	c.Helm(chartArgs("upgrade", "--set=routing.pods=all,routing.namespaces={default,berth-system}")...).Expect(t, 0)
	release.Roll()
	expectSchedulers(c, chartScheduler, plain, in("berth-system", plain))
	expectSchedulers(c, corev1.DefaultSchedulerName, in("apps", storage), in("kube-system", plain))
	deployments, err := c.Client.AppsV1().Deployments("berth-system").List(t.Context(), metav1.ListOptions{})
	Must(t, err)
	equal(t, "Deployments", len(deployments.Items), 2)
	for _, own := range deployments.Items {
		expectSchedulers(c, corev1.DefaultSchedulerName, Pod{Name: own.Name, Namespace: own.Namespace, Edit: func(pod *corev1.Pod) {
			pod.Labels, pod.Spec = own.Spec.Template.Labels, own.Spec.Template.Spec
		}})
	}
}

func TestChartOnASelfRunCluster(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	release := installChart(c, "--set=scheduler.enabled=false")
	c.Helm("get", "notes", "berth", "--namespace=berth-system").Expect(t, 0, "--every-pod", "its port is open to the whole cluster")
	c.Kubectl("get", "mutatingwebhookconfigurations").Expect(t, 0, "No resources found")

	untold := c.Schedule(Scheduler{})
	runCanary(c)
	c.WaitPlaced("berth-check", 1)
	c.Kubectl("delete", "pod", "berth-check", "--force").Expect(t, 0)
	untold.Kill()

	direct := c.Schedule(everyPod(release.Extender.URL()))
	runCanary(c)
	c.WaitPending("berth-check", canaryWords)
	c.Kubectl("delete", "pod", "berth-check").Expect(t, 0)
	direct.Kill()

	c.Schedule(RelayTo(t, release.Extender.URL(), "--extender-token-file", WriteFile(t, "token", chartToken(c))).Scheduler())
	c.Helm(chartArgs("upgrade", "--reuse-values", "--set=token.required=true")...).Expect(t, 0)
	release.Roll()
	runCanary(c)
	c.WaitPending("berth-check", canaryWords)
}
