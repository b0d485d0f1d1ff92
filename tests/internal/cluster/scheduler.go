package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

// A Scheduler says how to run kube-scheduler.
type Scheduler struct {
	// URL is berth's. The config is what berth scheduler-config prints for it and the Flags.
	URL   string
	Flags []string
	// Config is used if there is no URL. With neither, there is no extender.
	Config string
	// Edit may change the extender entries.
	Edit func([]configv1.Extender) []configv1.Extender
	// QPS is the client's rate, if not kube-scheduler's default.
	QPS int
	// Kubeconfig, if set, is used instead of the administrator's, and leader election stays on.
	Kubeconfig string
	// Args are more of kube-scheduler's own flags.
	Args []string
}

// TopoLVMConfig is the extender entry that TopoLVM documents for topolvm-scheduler.
func TopoLVMConfig(url string) string {
	return fmt.Sprintf(`extenders: [{urlPrefix: %q, filterVerb: predicate, prioritizeVerb: prioritize, weight: 1,
  nodeCacheCapable: false, managedResources: [{name: topolvm.io/capacity, ignoredByScheduler: true}]}]`, url)
}

// Schedule runs kube-scheduler, and waits until it looks at pods.
func (c *Cluster) Schedule(s Scheduler) *Process {
	c.T.Helper()
	if s.URL != "" {
		s.Config = Run(c.T, append([]string{"scheduler-config", "--url", s.URL}, s.Flags...)...).Expect(c.T, 0).Stdout
	}
	var typed configv1.KubeSchedulerConfiguration
	config := map[string]json.RawMessage{}
	Must(c.T, yaml.Unmarshal([]byte(s.Config), &typed))
	if s.Config != "" {
		Must(c.T, yaml.Unmarshal([]byte(s.Config), &config))
	}
	config["apiVersion"], config["kind"] = []byte(`"kubescheduler.config.k8s.io/v1"`), []byte(`"KubeSchedulerConfiguration"`)
	config["clientConnection"] = fmt.Appendf(nil, `{"kubeconfig":%q,"qps":%d,"burst":%[2]d}`, cmp.Or(s.Kubeconfig, c.Kubeconfig), s.QPS)
	if s.Edit != nil {
		config["extenders"], _ = json.Marshal(s.Edit(typed.Extenders))
	}
	content, err := json.Marshal(config)
	Must(c.T, err)
	process := Spawn(c.T, nil, append([]string{
		Program(c.T, "kube-scheduler"), "--config", WriteFile(c.T, "scheduler.json", string(content)),
		"--secure-port=0", fmt.Sprint("--leader-elect=", s.Kubeconfig != ""),
	}, s.Args...)...)

	canary := Pod{Name: "canary", Edit: func(pod *corev1.Pod) {
		if pod.Spec.NodeSelector = map[string]string{"no": "node"}; len(typed.Profiles) > 0 {
			pod.Spec.SchedulerName = *typed.Profiles[0].SchedulerName
		}
	}}
	c.AddPods(canary)
	c.WaitPending(canary.Name, "")
	c.DeletePods(canary)
	return process
}

func (c *Cluster) pods() []corev1.Pod {
	c.T.Helper()
	list, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(c.T.Context(), metav1.ListOptions{})
	Must(c.T, err)
	return list.Items
}

// Placements maps each bound pod whose name has the prefix to its node.
type Placements map[string]string

// Placed is the bound pods whose names have the prefix.
func (c *Cluster) Placed(prefix string) Placements {
	c.T.Helper()
	placed := Placements{}
	for _, pod := range c.pods() {
		if strings.HasPrefix(pod.Name, prefix) && pod.Spec.NodeName != "" {
			placed[pod.Name] = pod.Spec.NodeName
		}
	}
	return placed
}

// PerNode counts the pods on each node.
func (p Placements) PerNode() map[string]int {
	counts := map[string]int{}
	for _, node := range p {
		counts[node]++
	}
	return counts
}

// WaitPlaced waits until at least count pods whose names have the prefix are bound.
func (c *Cluster) WaitPlaced(prefix string, count int) (placed Placements) {
	c.T.Helper()
	Eventually(c.T, func() error {
		if placed = c.Placed(prefix); len(placed) >= count {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
		why := map[string]int{}
		for _, pod := range c.pods() {
			if strings.HasPrefix(pod.Name, prefix) && pod.Spec.NodeName == "" {
				why[whyPending(&pod)]++
			}
		}
		return fmt.Errorf("%d of %d pods %s* are bound; the rest say %v", len(placed), count, prefix, why)
	})
	return placed
}

// ExpectOn waits until the pod is bound, and fails the test unless that is to the node.
func (c *Cluster) ExpectOn(pod, node string) {
	c.T.Helper()
	Eventually(c.T, func() error {
		if got := c.getPod(pod); got.Spec.NodeName == "" {
			return fmt.Errorf("pod %s is pending: %s", pod, whyPending(got))
		} else if got.Spec.NodeName != node {
			c.T.Fatalf("pod %s went to %s, want %s", pod, got.Spec.NodeName, node)
		}
		return nil
	})
}

// WaitPending waits until kube-scheduler has turned the pod down with the given words.
func (c *Cluster) WaitPending(pod, words string) {
	c.T.Helper()
	Eventually(c.T, func() error {
		if got := c.getPod(pod); got.Spec.NodeName != "" {
			c.T.Fatalf("pod %s went to %s, want it pending", pod, got.Spec.NodeName)
		} else if why := whyPending(got); why == "" || !strings.Contains(why, words) {
			return fmt.Errorf("pod %s says %q, want %q", pod, why, words)
		}
		return nil
	})
}

func (c *Cluster) getPod(name string) *corev1.Pod {
	c.T.Helper()
	pod, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(c.T.Context(), name, metav1.GetOptions{})
	Must(c.T, err)
	return pod
}

func whyPending(pod *corev1.Pod) string {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }); i >= 0 {
		return pod.Status.Conditions[i].Message
	}
	return ""
}

// ClaimNodes maps every claim to its selected node, which may be empty.
func (c *Cluster) ClaimNodes() map[string]string {
	c.T.Helper()
	list, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(c.T.Context(), metav1.ListOptions{})
	Must(c.T, err)
	nodes := map[string]string{}
	for _, claim := range list.Items {
		nodes[claim.Name] = claim.Annotations[SelectedNode]
	}
	return nodes
}
