package tests

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/berth/berth/tests/internal/cluster"
)

// addGatedStatefulSet adds an exactStatefulSet whose pods wait for ungate.
func addGatedStatefulSet(c *Cluster, class string) {
	c.T.Helper()
	c.Apply(strings.Replace(exactStatefulSet(class, false), "spec: {containers:", "spec: {schedulingGates: [{name: example.com/gate}], containers:", 1))
	Eventually(c.T, func() error {
		pods, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(c.T.Context(), metav1.ListOptions{LabelSelector: "app=" + class})
		if err == nil && len(pods.Items) < 24 {
			err = fmt.Errorf("%s has %d pods", class, len(pods.Items))
		}
		return err
	})
}

// ungate lets the pods go one by one, and strikes when a third of them have gone, so that some are decided before, during and after a fault.
func ungate(t *testing.T, c *Cluster, class string, strike func()) {
	t.Helper()
	var going sync.WaitGroup
	defer going.Wait()
	third := make(chan struct{})
	going.Go(func() {
		for i := range 24 {
			_, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(t.Context(), fmt.Sprint(class, "-", i), types.MergePatchType,
				[]byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{})
			if err != nil {
				t.Error(err)
			}
			if i == 8 {
				close(third)
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	<-third
	strike()
}

// TestChartsBurstOverCommitsWithoutBerth is the control.
func TestChartFillsTheDisksExactlyThroughFaults(t *testing.T) {
	BuildQueueProxy(t)
	t.Parallel()
	t.Run("behind a Service", func(t *testing.T) {
		fillThroughFaults(t, start(t), func(*Berth) {})
	})
	t.Run("behind queue-proxy", func(t *testing.T) {
		t.Parallel()
		if Isolated(t) {
			c := Start(t)
			c.AddKind("serving.knative.dev", "Service", "Namespaced")
			fillThroughFaults(t, c, (*Berth).AddQueueProxy, "--set=knative.enabled=true")
		}
	})
}

// fillThroughFaults has each fault strike the ledger's owner, while the relay is connected to it.
func fillThroughFaults(t *testing.T, c *Cluster, prepare func(*Berth), flags ...string) {
	addExactDisks(c)
	c.AddClass(Class{Name: "split", DeviceClass: "split", Published: true})
	c.AddNodes(Node{Name: "split", Disk: Disk{"split": 100}})
	c.Schedule(Scheduler{})
	release := installChart(c, flags...)
	addSplitPods(c, "split", 6)
	stir(c)
	for _, fault := range []struct {
		class  string
		strike func(*Berth)
	}{
		{"topolvm", (*Berth).Kill},
		{"other", hang},
		{"late", func(*Berth) { release.RollReplicas() }},
	} {
		failing, _ := ownerFirst(t, release.Replicas)
		prepare(failing)
		release.Extender.Favour(failing)
		addGatedStatefulSet(c, fault.class)
		ungate(t, c, fault.class, func() { fault.strike(failing) })

		equal(t, fault.class+": pods on each node", c.WaitPlaced(fault.class, 24).PerNode(), exactFill)
		c.WaitProvisioned()
		expectNoSplitVolume(t, c)
		if slices.Contains(release.Replicas, failing) {
			release.AddReplica()
			release.RemoveReplica(failing)
		}
	}
	for _, relay := range release.Relays {
		equal(t, "pods passed without berth", relay.Metric("berth_relay_calls_total", "unchecked"), 0)
	}
}

// expectRoutedDuring has storage pods admitted, in dry runs, for as long as the action takes.
func expectRoutedDuring(t *testing.T, c *Cluster, action func()) {
	t.Helper()
	var asking sync.WaitGroup
	defer asking.Wait()
	done := make(chan struct{})
	defer close(done)
	asking.Go(func() {
		for {
			if got, err := c.SchedulerFor(plainStoragePod("probe")); got != chartScheduler {
				t.Errorf("a storage pod gets %q (%v)", got, err)
				return
			}
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
	action()
}

func schedulerLeader(c *Cluster) string {
	c.T.Helper()
	return c.Kubectl("get", "lease", chartScheduler, "--namespace=berth-system", "--output=jsonpath={.spec.holderIdentity}").Expect(c.T, 0).Stdout
}

func TestChartKeepsRoutingWhileItsPodsAreReplaced(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	release := installChart(c)
	addSplitPods(c, "ssd", 6)
	stir(c)
	leading := func() *Process {
		return release.Schedulers[slices.IndexFunc(release.Schedulers, func(p *Process) bool {
			return strings.Contains(strings.ToLower(p.Log()), "successfully acquired lease")
		})]
	}
	for name, replace := range map[string]func(){
		"an upgrade": release.RollSchedulers,
		"a crash": func() {
			leading().Signal(syscall.SIGKILL)
		},
	} {
		before := schedulerLeader(c)
		expectRoutedDuring(t, c, func() {
			replace()
			Eventually(t, func() error {
				if leader := schedulerLeader(c); leader == "" || leader == before {
					return errors.New("no new leader after " + name)
				}
				return nil
			})
			expectStoragePodPlaced(t, c, time.Now())
		})
	}

	// The webhook's Service goes on choosing a killed replica for some seconds, and the second try reaches the other.
	expectRoutedDuring(t, c, func() {
		release.RollReplicas()
		release.Replicas[0].Kill()
		time.Sleep(time.Second)
	})
	expectNoSplitVolume(t, c)
}

func TestChartPassesRestrictedPodSecurity(t *testing.T) {
	c := start(t)
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: berth-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	c.Helm(chartArgs("install")...).Expect(t, 0)
	create := func(spec corev1.PodSpec) error {
		_, err := c.Client.CoreV1().Pods("berth-system").Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec},
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	for _, name := range []string{"berth", chartScheduler} {
		deployment, err := c.Client.AppsV1().Deployments("berth-system").Get(t.Context(), name, metav1.GetOptions{})
		Must(t, err)
		spec := deployment.Spec.Template.Spec
		Must(t, create(spec))
		spec.Containers[1].SecurityContext = nil
		if err := create(spec); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
			t.Errorf("%s without a security context gives %v", name, err)
		}
	}
}
