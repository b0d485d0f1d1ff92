package tests

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func everyPod(url string) Scheduler { return Scheduler{URL: url, Flags: []string{"--every-pod"}} }

// The entry is ignorable, so a pod that berth answers with Error would go to any node.
func TestEveryPodStaysExactWhenRoomIsOnlyPromised(t *testing.T) {
	c := published(t, otherDriver, Nodes(5, Node{Disk: SSD(100)}, nil), "local")
	c.Schedule(everyPod(c.Berth(declared).URL))
	c.Provision(Provisioning{Delay: 3 * time.Second})
	burst(t, c, Pods("app", 55, Pod{Claims: []Claim{{Class: "local", GiB: 10}}, Unmarked: true}, nil), 50)
}

func TestEveryPodStaysExactAcrossAChangeOfOwner(t *testing.T) {
	c := start(t)
	c.AddNodes(append(Nodes(contestedNodes, Node{Disk: SSD(10)}, nil), Node{Name: "overflow", Disk: SSD(4 * contestedNodes * 10)})...)
	replicas := []*Berth{c.Berth(lease), c.Berth(lease)}
	first, follower := owner(t, replicas), replicas[0]
	if follower == first {
		follower = replicas[1]
	}
	c.Schedule(everyPod(follower.URL))
	c.Provision(quick)
	first.Kill()
	burst(t, c, rivals(), len(rivals()))
}

func TestEveryPodGoesOnWhileBerthIsDown(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 100)...)
	b := c.Berth()
	c.Schedule(Scheduler{URL: b.URL, Flags: []string{"--every-pod", "--same-node"}})
	c.Provision(quick)
	allKinds := func(prefix string) {
		c.AddPods(Pod{Name: prefix + "-plain"}, Pod{Name: prefix + "-job", Runner: "runner"}, Pod{Name: prefix + "-marked", Claims: Claims(1)},
			Pod{Name: prefix + "-storage", Claims: Claims(1), Unmarked: true})
		c.WaitPlaced(prefix, 4)
	}
	b.Sidecar.Kill()
	b.Function.Kill()
	allKinds("down")

	// A function that has no snapshot could not wake the pods that it turned away.
	b.Function.Start()
	WaitOK(t, b.URL+"/status")
	allKinds("unfed")
}

// Node a is idle, but its disk is promised to a volume that is never made. Node b has the disk, and a victim.
func TestNobodyIsEvictedForATemporaryCause(t *testing.T) {
	c := start(t)
	c.Apply(highPriority)
	c.AddNodes(Node{Name: "a", CPU: "4", Disk: SSD(50)}, Node{Name: "b", CPU: "4", Disk: SSD(50)})
	c.AddPods(Pod{Name: "low", CPU: "4", On: "b"})
	c.AddClaim(Claim{Name: "slow", Class: "ssd", GiB: 50})
	c.Kubectl("annotate", "pvc/slow", SelectedNode+"=a").Expect(t, 0)
	b := c.Berth()
	c.Schedule(everyPod(b.URL))
	c.AddPods(urgent("high", 50))
	c.WaitPending("high", "1 free space is promised to other pods")

	// The scheduler sees the claim go before berth does, and is told no once more.
	b.Sidecar.Signal(syscall.SIGSTOP)
	c.Kubectl("annotate", "pvc/slow", SelectedNode+"-").Expect(t, 0)
	time.Sleep(time.Second)
	b.Sidecar.Signal(syscall.SIGCONT)
	c.Provision(quick)
	c.ExpectOn("high", "a")
	c.ExpectOn("low", "b")
}

func TestDefaultSamplingFindsTheOneNodeWithRoom(t *testing.T) {
	c := start(t)
	c.AddNodes(Nodes(1000, Node{Disk: SSD(5)}, nil)...)
	b := c.Berth("BERTH_LOG_LEVEL=debug")
	c.Schedule(Scheduler{URL: b.URL})
	c.Provision(Provisioning{})
	for i, node := range []string{"node-999", "node-0", "node-500"} {
		c.Grow(node, "ssd", 50)
		Eventually(t, func() error { return passes(b, Pod{Annotated: SSD(50)}, node) })
		time.Sleep(1500 * time.Millisecond) // The wake for the new room must not be what finds it.
		name, started := fmt.Sprint("app-", i), time.Now()
		c.AddPods(Pod{Name: name, Claims: Claims(50)})
		c.ExpectOn(name, node)
		t.Logf("%s was found after %.1f s", node, time.Since(started).Seconds())
	}

	// One pod fits no disk. The other fits only on a node that it must not use.
	c.Grow("node-7", "ssd", 50)
	barred := Match(corev1.LabelHostname, "node-7")
	barred.MatchExpressions[0].Operator = corev1.NodeSelectorOpNotIn
	c.AddPods(Pod{Name: "huge", Claims: Claims(500)},
		Pod{Name: "barred", Claims: Claims(50), Edit: func(pod *corev1.Pod) { pod.Spec.Affinity = nodeAffinity(anyOf(barred)) }})
	c.WaitPending("huge", "out of VG free space")
	c.WaitPending("barred", "out of VG free space")
	equal(t, "attempts are logged", strings.Contains(b.Function.Log(), "no node passed"), true)
	Eventually(t, func() error {
		before := strings.Count(b.Function.Log(), "no node passed")
		time.Sleep(12 * time.Second) // Longer than kube-scheduler's back-off.
		if attempts := strings.Count(b.Function.Log(), "no node passed") - before; attempts > 0 {
			return fmt.Errorf("the pods were tried %d more times", attempts)
		}
		return nil
	})
}

func passes(b *Berth, pod Pod, node string) error {
	result, err := b.Predicate(pod, node)
	if err == nil && (result.NodeNames == nil || len(*result.NodeNames) == 0) {
		err = fmt.Errorf("%s does not pass: %s%v", node, result.Error, result.FailedAndUnresolvableNodes)
	}
	return err
}
