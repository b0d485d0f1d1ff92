package tests

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func ownedByADaemonSet(pod *corev1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1", Controller: new(true)}}
}

func systemCritical(pod *corev1.Pod) { pod.Spec.PriorityClassName = "system-cluster-critical" }

func inAGang(pod *corev1.Pod) {
	pod.Labels = map[string]string{"scheduling.x-k8s.io/pod-group": "gang"}
}

func TestWebhookRoutesThePodsThatNeedBerth(t *testing.T) {
	c := published(t, otherDriver, two(100, 100), "local")
	c.AddClass(Class{Name: "nfs", Driver: "nfs.example.com"}, Class{Name: "zonal", Driver: "zonal.example.com", Published: true},
		Class{Name: "silent", Driver: "silent.example.com", Published: true})
	c.Apply(`{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: zone}, storageClassName: zonal, nodeTopology: {}, capacity: 100Gi}`)
	for _, class := range []string{"ssd", "local", "nfs", "zonal", "silent", "misspelt"} {
		c.AddClaim(Claim{Name: class, Class: class, GiB: 1})
	}
	c.AddClaim(Claim{Name: "bound", Class: "local", GiB: 1})
	c.Kubectl("patch", "pvc/bound", "--patch", `{"spec":{"volumeName":"made"}}`).Expect(t, 0)
	c.AddPods(Pod{Name: "followed", On: "a", Env: switched("true")}, Pod{Name: "alone", On: "a"})
	needed := c.Router("BERTH_ROUTE_TO=second")

	naming := func(names ...string) (claims []Claim) {
		for _, name := range names {
			claims = append(claims, Claim{Name: name, Elsewhere: true})
		}
		return claims
	}
	hooks := map[string]string{"ACTIONS_RUNNER_CONTAINER_HOOKS": "index.js"}
	type when int
	const (
		never when = iota
		withAll
		withOwnSwitch
		always
	)
	cases := map[string]struct {
		pod    Pod
		routed when
	}{
		"a TopoLVM claim":           {Pod{Claims: naming("ssd")}, always},
		"another driver's":          {Pod{Claims: naming("nfs", "local")}, always},
		"a class with no capacity":  {Pod{Claims: naming("silent")}, always},
		"a claim not made yet":      {Pod{Claims: naming("later")}, always},
		"a class not made yet":      {Pod{Claims: naming("misspelt")}, always},
		"an ephemeral claim":        {Pod{Claims: []Claim{{Ephemeral: true, Class: "local", GiB: 1}}}, always},
		"a runner that is followed": {Pod{Env: switched("true")}, always},
		"its job":                   {Pod{Runner: "followed"}, always},
		"a job that asks by itself": {Pod{Runner: "alone", Annotations: annotated("preferred")}, always},
		"a silent runner":           {Pod{Env: hooks}, withOwnSwitch},
		"a silent runner's job":     {Pod{Runner: "alone"}, withOwnSwitch},
		"a runner that says no":     {Pod{Env: switched("false")}, withAll},
		"a job that says no":        {Pod{Runner: "followed", Annotations: annotated("off")}, withAll},
		"no claim":                  {Pod{}, withAll},
		"bound and remote claims":   {Pod{Claims: naming("bound", "nfs", "zonal")}, withAll},
		"a remote ephemeral claim":  {Pod{Claims: []Claim{{Ephemeral: true, Class: "nfs", GiB: 1}}}, withAll},
		"opted out":                 {Pod{Claims: naming("ssd"), Annotations: map[string]string{"berth.local/route": "off"}}, never},
		"a DaemonSet's":             {Pod{Claims: naming("ssd"), Edit: ownedByADaemonSet}, never},
		"the system's":              {Pod{Claims: naming("ssd"), Edit: systemCritical}, never},
		"in a gang":                 {Pod{Claims: naming("ssd"), Edit: inAGang}, never},
		"with its node":             {Pod{Claims: naming("ssd"), On: "a"}, never},
		"of another scheduler":      {Pod{Claims: naming("ssd"), Edit: func(pod *corev1.Pod) { pod.Spec.SchedulerName = "other" }}, never},
	}
	expect := func(least when) {
		t.Helper()
		for name, tc := range cases {
			stored, _ := c.DryRun(tc.pod)
			want := cmp.Or(tc.pod.Object().Spec.SchedulerName, corev1.DefaultSchedulerName)
			if tc.routed >= least {
				want = "second"
			}
			equal(t, fmt.Sprintf("at level %d, the scheduler of %s", least, name), stored.Spec.SchedulerName, want)
		}
	}
	expect(always)
	stored, warnings := c.Admit(Pod{Name: "typo", Claims: naming("ssd"), Annotations: map[string]string{"berth.local/route": "false"}})
	equal(t, "a pod that misspells the opt-out", stored.Spec.SchedulerName+" "+strings.Join(warnings, ""),
		`second berth: berth.local/route is "false" and is ignored: only "off" keeps a pod from being routed`)
	needed.WaitMetric(1, "berth_routed_pods_total")

	c.Router("BERTH_ROUTE_TO=second", sameNodeVariable+"=true")
	expect(withOwnSwitch)
	c.Router("BERTH_ROUTE_TO=second", "BERTH_ROUTE_PODS=all")
	expect(withAll)
}

func TestRoutingFollowsTheSecondSchedulersLease(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	b := c.Router("BERTH_ROUTE_TO=second", "BERTH_ROUTE_LEASE=kube-system/second")
	goesTo := func(want string) time.Duration {
		t.Helper()
		return Eventually(t, func() error {
			if stored, _ := c.DryRun(Pod{Claims: Claims(1)}); stored.Spec.SchedulerName != want {
				return fmt.Errorf("a new pod goes to %s, want %s", stored.Spec.SchedulerName, want)
			}
			return nil
		})
	}
	stored, _ := c.Admit(Pod{Name: "early", Claims: Claims(1)})
	equal(t, "the scheduler before there is a second", stored.Spec.SchedulerName, corev1.DefaultSchedulerName)
	b.WaitMetric(1, "berth_routed_pods_total", "scheduler_down")

	second := c.Schedule(Scheduler{URL: b.URL, Flags: []string{"--every-pod", "--scheduler-name=second"}, Kubeconfig: c.Kubeconfig})
	goesTo("second")
	b.WaitMetric(0, "berth_routing_paused")

	// Without its sidecar a replica cannot tell, and leaves pods where they are sure to be placed.
	b.Sidecar.Kill()
	goesTo(corev1.DefaultSchedulerName)
	b.Sidecar.Start()
	goesTo("second")

	second.Kill()
	t.Logf("routing stopped %.0f s after the scheduler was killed", goesTo(corev1.DefaultSchedulerName).Seconds())
	b.WaitMetric(1, "berth_routing_paused")
}
