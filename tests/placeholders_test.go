package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	. "github.com/berth/berth/tests/internal/cluster"
)

const withClusterAutoscaler = "--set=autoscaler.name=cluster-autoscaler"

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

// waitPlaceholders waits until there are so many, all marked as an autoscaler needs them.
func waitPlaceholders(c *Cluster, count int) (pods []*corev1.Pod) {
	c.T.Helper()
	Eventually(c.T, func() error {
		if pods = c.Placeholders(); len(pods) != count || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return len(pod.Status.Conditions) != 1 || pod.Status.Conditions[0].Reason != corev1.PodReasonUnschedulable
		}) {
			return fmt.Errorf("want %d unschedulable placeholders, got %v", count, pods)
		}
		return nil
	})
	return pods
}

func TestChartAddsNothingForPlaceholdersUnlessAsked(t *testing.T) {
	t.Parallel()
	off := renderChart(t)
	var added []string
	for _, m := range renderChart(t, withKarpenter) {
		if !slices.ContainsFunc(off, func(o manifest) bool {
			return o.Kind == m.Kind && o.Metadata.Namespace == m.Metadata.Namespace && o.Metadata.Name == m.Metadata.Name
		}) {
			added = append(added, m.Kind)
		}
	}
	equal(t, "what autoscaler.name adds", slices.Sorted(slices.Values(added)),
		[]string{"Namespace", "PriorityClass", "Role", "RoleBinding", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"})
}

// TestPlaceholders takes its steps in order, on one installation.
func TestPlaceholders(t *testing.T) {
	c := start(t)
	disky := map[string]string{"disk": "yes"}
	c.AddNodes(Node{Name: "a", Hostname: "host-a", Disk: SSD(10), Labels: disky}, Node{Name: "b", Disk: SSD(10), Labels: disky})
	c.StartController("namespace-controller")
	release := installChart(c, withClusterAutoscaler, "--set=replicas=1,scheduler.replicas=1,routing.pods=all,settings.new-node-disks.ssd=130Gi")
	c.AddPods(wave("app", "ssd", Selecting("disk", "yes"), 60, 60, 60, 60)...)
	made := waitPlaceholders(c, 2)

	release.KillBerth()
	release.RestartBerth()
	release.Replicas[0].WaitMetric(2, "berth_placeholders")
	expectNoRealPod(t, c, made[0])
	for i, pod := range waitPlaceholders(c, 2) {
		equal(t, "the placeholder after a restart", pod.UID, made[i].UID)
	}
	expectOnlyNewNodesToPass(t, c, made)
	expectDoctorToMissNothing(t, c)

	c.Helm(chartArgs("upgrade", "--reuse-values", "--set=autoscaler.name=")...).Expect(t, 0)
	waitPlaceholders(c, 0)
}

func expectNoRealPod(t *testing.T, c *Cluster, placeholder *corev1.Pod) {
	config, err := clientcmd.BuildConfigFromFlags("", c.KubeconfigOf("berth-system", "berth"))
	Must(t, err)
	ctx, account := t.Context(), kubernetes.NewForConfigOrDie(config).CoreV1()
	create := func(namespace string, edit func(*corev1.PodSpec)) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "real"}, Spec: *placeholder.Spec.DeepCopy()}
		edit(&pod.Spec)
		_, err := account.Pods(namespace).Create(ctx, pod, dryRun)
		return err
	}
	patch := func(content string, subresources ...string) error {
		_, err := account.Pods(PlaceholderNamespace).Patch(ctx, placeholder.Name, types.MergePatchType, []byte(content), metav1.PatchOptions{}, subresources...)
		return err
	}
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: placeholder.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: "a"}}
	Must(t, create(PlaceholderNamespace, func(*corev1.PodSpec) {}))
	for way, refusal := range map[string]struct {
		err   error
		words string
	}{
		"no schedulerName":     {create(PlaceholderNamespace, func(s *corev1.PodSpec) { s.SchedulerName = "" }), "must be berth-placeholder"},
		"berth's scheduler":    {create(PlaceholderNamespace, func(s *corev1.PodSpec) { s.SchedulerName = "berth-scheduler" }), "must be berth-placeholder"},
		"a nodeName":           {create(PlaceholderNamespace, func(s *corev1.PodSpec) { s.NodeName = "a" }), "cannot be put on a node"},
		"its own namespace":    {create("berth-system", func(*corev1.PodSpec) {}), "cannot create"},
		"a changed spec":       {patch(`{"spec":{"nodeName":"a"}}`), "cannot patch"},
		"a nomination":         {patch(`{"status":{"nominatedNodeName":"a"}}`, "status"), "cannot be nominated"},
		"a binding":            {account.Pods(PlaceholderNamespace).Bind(ctx, binding, dryRun), "cannot create"},
		"an admin's binding":   {c.Client.CoreV1().Pods(PlaceholderNamespace).Bind(ctx, binding, dryRun), "cannot be put on a node"},
		"an admin's old route": {c.Client.CoreV1().RESTClient().Post().Namespace(PlaceholderNamespace).Resource("bindings").Body(binding).Do(ctx).Error(), "cannot be put on a node"},
	} {
		if refusal.err == nil || !strings.Contains(refusal.err.Error(), refusal.words) {
			t.Errorf("%s: want %q, got %v", way, refusal.words, refusal.err)
		}
	}
	Must(t, patch(`{"spec":{"nodeName":"a","schedulerName":"default-scheduler"}}`, "status"))
	equal(t, "the spec after a patch of the status", c.Placeholders()[0].Spec, placeholder.Spec)
}

// expectOnlyNewNodesToPass shows copies of the placeholders to kube-scheduler, whose filters cluster-autoscaler runs on the nodes that it might add.
func expectOnlyNewNodesToPass(t *testing.T, c *Cluster, placeholders []*corev1.Pod) {
	c.Schedule(Scheduler{})
	for i, placeholder := range placeholders {
		// The webhook leaves kube-system's pods to the default scheduler.
		c.AddPods(Pod{Name: fmt.Sprint("copy-", i), Namespace: metav1.NamespaceSystem, Edit: func(pod *corev1.Pod) {
			pod.Labels, pod.Spec = placeholder.Labels, placeholder.Spec
			pod.Spec.SchedulerName = ""
		}})
	}
	waitWhy := func(words string) {
		t.Helper()
		eventuallySays(t, words, func() Outcome {
			return c.Kubectl("get", "pods", "--namespace=kube-system", "--output=jsonpath={..message}")
		})
	}
	waitWhy("0/2 nodes are available: 2 node(s) didn't match Pod's node affinity")
	disky := map[string]string{"disk": "yes"}
	c.AddNodes(Node{Name: "diskless"}, Node{Name: "weak", CPU: "1", Labels: disky})
	c.AddNodes(Node{Name: "new-0", Labels: disky})
	waitWhy("1 node(s) didn't match pod anti-affinity")
	c.AddNodes(Node{Name: "new-1", Labels: disky})
	equal(t, "the copies' nodes", c.WaitPlaced("copy", 2).PerNode(), map[string]int{"new-0": 1, "new-1": 1})
}

func expectDoctorToMissNothing(t *testing.T, c *Cluster) {
	doctor := func() Outcome { return doctorOf(t, c)() }
	doctor().Expect(t, 0, "[ok] rbac", "[ok] placeholders: namespace berth-placeholders admits", "never preempts", "[ok] placeholders: admission refuses")
	if said := doctor(); strings.Contains(said.Stdout, "wait for berth-placeholder") {
		t.Errorf("placeholders are taken for stranded pods: %v", said)
	}
	powerless := Run(t, "doctor", "--kubeconfig", c.KubeconfigOf("berth-system", "berth-scheduler"), "--autoscaler=karpenter", "--placeholder-namespace", PlaceholderNamespace)
	if !strings.Contains(powerless.Stdout, "[note] placeholders") || strings.Contains(powerless.Stdout, "[ok] placeholders") {
		t.Errorf("without the right to make dry runs: %v", powerless)
	}
	doctorOf(t, c)("--placeholder-namespace=nowhere").Expect(t, 1, "namespace nowhere does not exist", "may not create pods, delete pods, patch pods/status")
	for _, fault := range [][2]string{
		{"delete validatingadmissionpolicybinding berth.berth-system", "could start a real pod"},
		{"delete priorityclass berth-placeholder", "PriorityClass berth-placeholder does not exist"},
		{"create priorityclass berth-placeholder --value=5", "PriorityClass berth-placeholder may preempt"},
	} {
		c.Kubectl(strings.Fields(fault[0])...).Expect(t, 0)
		eventuallySays(t, fault[1], doctor).Expect(t, 1)
	}
}

func TestPlaceholdersOfALargeCluster(t *testing.T) {
	c := start(t)
	c.Helm(chartArgs("install", withKarpenter, "--create-namespace", "--set=scheduler.enabled=false")...).Expect(t, 0)
	c.AddNodes(Nodes(5000, Node{Disk: SSD(10)}, func(i int, node *Node) { node.Hostname = fmt.Sprintf("host-%058d", i) })...)
	c.AddPods(wave("app", "ssd", nil, 60)...)
	c.Kubectl("patch", "pod", "app-0", "--subresource=status",
		`--patch={"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"out of VG free space"}]}}`).Expect(t, 0)
	for autoscaler, excluded := range map[string]func(*corev1.NodeAffinity) corev1.NodeSelectorTerm{
		"karpenter": func(a *corev1.NodeAffinity) corev1.NodeSelectorTerm {
			return a.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference
		},
		"cluster-autoscaler": func(a *corev1.NodeAffinity) corev1.NodeSelectorTerm {
			return a.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
		},
	} {
		on := c.Berth("BERTH_AUTOSCALER="+autoscaler, "BERTH_PLACEHOLDER_NAMESPACE="+PlaceholderNamespace, "BERTH_NEW_NODE_DISKS=ssd:130Gi", "BERTH_NEW_NODE_TIMEOUT=1s")
		equal(t, autoscaler+"'s hostnames", len(excluded(waitPlaceholders(c, 1)[0].Spec.Affinity.NodeAffinity).MatchExpressions[0].Values), 5000)
		on.Sidecar.Stop()
		on.Function.Stop()
		waitPlaceholders(c, 1)

		off := c.Berth()
		waitPlaceholders(c, 0)
		off.Sidecar.Stop()
		off.Function.Stop()
	}
}
