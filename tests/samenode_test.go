package tests

import (
	"cmp"
	"fmt"
	"testing"

	configv1 "k8s.io/kube-scheduler/config/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

const sameNodeVariable = "ACTIONS_RUNNER_SAME_NODE_PREFERENCE"

func switched(value string) map[string]string { return map[string]string{sameNodeVariable: value} }

func annotated(value string) map[string]string {
	return map[string]string{"berth.local/same-node": value}
}

// kubernetes/kubernetes#99630, drone/drone-runtime#72
func TestJobsFollowTheirRunnersOnAThousandNodes(t *testing.T) {
	c, b := running(t, Nodes(1000, Node{}, func(i int, node *Node) { node.Name, node.Hostname = nodeName(i)+".internal", nodeName(i) }))
	runners := Pods("runner", 100, Pod{Env: switched("true")}, func(i int, pod *Pod) {
		if pod.On = nodeName(i*10) + ".internal"; i%2 == 0 {
			pod.CPU = "70"
		}
	})
	c.AddPods(runners...)
	b.WaitMetric(100, "berth_snapshot_objects", `"Pod"`)
	c.AddPods(Pods("job", 100, Pod{CPU: "1"}, func(i int, pod *Pod) { pod.Runner = runners[i].Name })...)
	placed := c.WaitPlaced("job", 100)
	for i, runner := range runners {
		equal(t, "the node of the job of "+runner.Name, placed[fmt.Sprint("job-", i)], runner.On)
	}
	b.WaitMetric(100, "berth_same_node_bindings_total", "hit")
	b.WaitMetric(0, "berth_same_node_bindings_total", "miss")
}

// The runner's node is the busiest and has the least disk. A weight of 1 loses here.
func TestShippedWeightOutweighsTheOtherScores(t *testing.T) {
	c := start(t)
	c.AddNodes(two(1, 4000)...)
	c.AddPods(Pod{Name: "runner", On: "a", CPU: "90", Env: switched("true")})
	b := c.Berth()
	c.Provision(quick)
	for weight, node := range map[int64]string{1: "b", 2: "a", 0: "a"} {
		scheduler := c.Schedule(Scheduler{URL: b.URL, Flags: []string{"--same-node"}, Edit: func(entries []configv1.Extender) []configv1.Extender {
			entries[1].Weight = cmp.Or(weight, entries[1].Weight)
			return entries
		}})
		job := Pod{Name: fmt.Sprint("job-at-weight-", weight), Runner: "runner", CPU: "1", Annotated: SSD(1)}
		c.AddPods(job)
		c.ExpectOn(job.Name, node)
		scheduler.Kill()
	}
}

// actions/actions-runner-controller#3004, actions/runner-container-hooks#166
func TestJobThatDoesNotFitBesideItsRunner(t *testing.T) {
	c := start(t)
	c.AddNodes(Node{Name: "a", CPU: "4", Disk: SSD(5)}, Node{Name: "b", Disk: SSD(100)}, Node{Name: "c", CPU: "4"})
	c.AddPods(Pod{Name: "runner", On: "a", CPU: "3", Env: switched("true")})
	b := berthWithWebhook(c)
	c.Schedule(Scheduler{URL: b.URL, Flags: []string{"--same-node"}})
	c.Provision(quick)
	c.AddPods(
		Pod{Name: "wants-cpu", Runner: "runner", CPU: "3", Prefers: "b"},
		Pod{Name: "wants-disk", Runner: "runner", Claims: Claims(50)},
		Pod{Name: "needs-cpu", Runner: "runner", CPU: "3", Annotations: annotated("required")},
		Pod{Name: "needs-disk", Runner: "runner", Claims: Claims(50), Annotations: annotated("required")},
	)
	c.ExpectOn("wants-cpu", "b")
	c.ExpectOn("wants-disk", "b")
	c.WaitPending("needs-cpu", "Insufficient cpu")
	c.WaitPending("needs-disk", "out of VG free space")
	b.WaitMetric(2, "berth_same_node_bindings_total", "miss")
	b.WaitMetric(1, "berth_same_node_lookups_total", "node_not_offered")

	c.Grow("a", "ssd", 50)
	c.ExpectOn("needs-disk", "a")
}
