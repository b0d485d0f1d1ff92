package tests

import (
	"encoding/json"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestNodesAndExplainAgreeWithTheServedAnswers(t *testing.T) {
	c := start(t)
	c.AddNodes(append(Nodes(30, Node{}, func(i int, node *Node) { node.Disk = SSD(int64(i * i)) }), Node{Name: "diskless"})...)
	b := c.Berth("BERTH_DIVISORS=ssd:2")
	// With no provisioner, this pod's claim stays promised.
	scheduler := c.Schedule(Scheduler{URL: b.URL})
	c.AddPods(Pod{Name: "queue", Prefers: "node-10", Claims: Claims(80)})
	b.WaitMetric(1, "berth_promises", "reserved")
	scheduler.Kill()
	pod := Pod{Name: "db", Claims: Claims(30, 20)}
	c.AddPods(pod, Pod{Name: "unmarked", Claims: Claims(1), Unmarked: true}, Pod{Name: "huge", Claims: Claims(5000)})
	b.WaitMetric(4, "berth_snapshot_objects", `"Pod"`)
	b.WaitMetric(5, "berth_snapshot_objects", `"PersistentVolumeClaim"`)

	names := []string{"diskless"}
	for i := range 30 {
		names = append(names, nodeName(i))
	}
	verdicts, err := b.Predicate(pod, names...)
	Must(t, err)
	answer, err := Fetch(b.URL+"/prioritize", Request(pod, names...))
	Must(t, err)
	var priorities extenderv1.HostPriorityList
	Must(t, json.Unmarshal(answer, &priorities))
	scores := map[string]int64{}
	for _, priority := range priorities {
		scores[priority.Host] = priority.Score
	}

	dump := func(format string) string {
		return WriteFile(t, "dump", c.Kubectl("get", "nodes,pods,pvc,sc", "-A", "-o", format).Expect(t, 0).Stdout)
	}
	for _, source := range []string{"--kubeconfig=" + c.Kubeconfig, "--snapshot=" + dump("json"), "--snapshot=" + dump("yaml")} {
		type node struct {
			Node, Reason string
			Score        int64
		}
		var explained struct{ Nodes []node }
		Must(t, json.Unmarshal([]byte(Run(t, "explain", "db", source, "--divisors=ssd:2", "-o", "json").Expect(t, 0).Stdout), &explained))
		equal(t, "nodes explained", len(explained.Nodes), len(names))
		for _, n := range explained.Nodes {
			if equal(t, "the reason for "+n.Node, n.Reason, verdicts.FailedAndUnresolvableNodes[n.Node]); n.Reason == "" {
				equal(t, "explain's score for "+n.Node, n.Score, scores[n.Node])
			}
		}
		var listed struct{ Classes []struct{ Nodes []node } }
		Must(t, json.Unmarshal([]byte(Run(t, "nodes", source, "--divisors=ssd:2", "-o", "json").Expect(t, 0).Stdout), &listed))
		equal(t, "nodes listed", len(listed.Classes[0].Nodes), 30)
		for _, n := range listed.Classes[0].Nodes {
			equal(t, "the listed score for "+n.Node, n.Score, scores[n.Node])
		}

		fits(t, Run(t, "nodes", source).Expect(t, 0, "80Gi set aside", "10 more: --all", "Suggested divisor: 0.82", "Without local storage: diskless"))
		fits(t, Run(t, "explain", "default/db", source).Expect(t, 0,
			"needs 50Gi of ssd", "claim default/db-1: 20Gi of StorageClass ssd", "node-10 ssd 50Gi 100Gi 80Gi 30Gi",
			"set aside for claim default/queue-0 of pod queue", "Rejected, 8 of 31 nodes: out of VG free space"))
		// topolvm/topolvm#994
		Run(t, "explain", "unmarked", source).Expect(t, 0, "NODE CLASS NEED FREE SET ASIDE SHORT node-0 ssd 1Gi 0 0 1Gi", "spare-gb", "Bypasses the extender")
		Run(t, "explain", "huge", source).Expect(t, 1, "No node passes")
		Run(t, "explain", "other/db", source).Expect(t, 2, `there is no pod "other/db", but there is "default/db"`)
	}

	fixed := Serve(t, nil, "--snapshot", dump("json"))
	served, err := fixed.Predicate(pod, names...)
	Must(t, err)
	equal(t, "the answer from a fixed snapshot", served, verdicts)
}
