package inspect

import (
	"slices"
	"strings"
	"testing"
)

func TestDrainCheck(t *testing.T) {
	nodes := scene{ssdClass, nodeWith("a", 0), nodeWith("a2", 50), nodeWith("b", 30)}
	const ofASet = "ownerReferences: [{kind: StatefulSet, controller: true}]"
	on := func(p podOf) string {
		p.on = "a"
		return p.String()
	}
	for name, c := range map[string]struct {
		scene scene
		stuck []string
		words string
	}{
		"a local volume":     {scene{boundOn("data", "ssd", "host", "a"), dbPod(podOf{on: "a"}), on(podOf{name: "web"})}, []string{"db"}, "default/data has its volume on a"},
		"a zonal volume":     {scene{boundOn("data", "ebs", "zone", "a"), dbPod(podOf{on: "a"})}, nil, "default/db a2"},
		"a volume under way": {scene{claimOf("data", "ssd", 1, sentTo("a")), dbPod(podOf{})}, []string{"db"}, "being provisioned"},
		"pods that a drain leaves": {scene{
			on(podOf{name: "ds", cpu: "9", metadata: "ownerReferences: [{kind: DaemonSet}]"}), on(podOf{name: "done", cpu: "9", status: "phase: Failed"}),
			on(podOf{name: "static", cpu: "9", metadata: "annotations: {kubernetes.io/config.mirror: x}"}),
		}, nil, "Not counted: 3 pods"},
		"a pod that has been replaced already":   {scene{on(podOf{cpu: "9", metadata: deleted + ", ownerReferences: [{kind: ReplicaSet}]"})}, nil, "Not counted: 1 pod"},
		"one that is replaced once it has ended": {scene{on(podOf{cpu: "9", metadata: deleted + ", " + ofASet})}, []string{"db"}, "not enough CPU"},
		"one that cannot end": {
			scene{nodeWith("a", 0, "taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]"), on(podOf{metadata: ofASet}), on(podOf{name: "web"})},
			[]string{"db"}, "its node is unreachable",
		},
		"unless the node is out of service": {
			scene{nodeWith("a", 0, "taints: [{key: node.kubernetes.io/unreachable}, {key: node.kubernetes.io/out-of-service}]"), on(podOf{metadata: ofASet})}, nil, "default/db a2",
		},
		"one whose volume its replacement needs": {
			scene{boundOn("data", "ssd", "host", "a"), dbPod(podOf{on: "a", metadata: deleted + ", ownerReferences: [{kind: ReplicaSet}]"})}, []string{"db"}, "has its volume on a",
		},
		"an owner that is no controller": {scene{on(podOf{metadata: "ownerReferences: [{kind: ConfigMap}]"})}, nil, "No controller would create these again: default/db"},
		"an ephemeral volume":            {scene{boundOn("db-tmp", "ssd", "host", "a"), on(podOf{ephemeral: 40})}, nil, "default/db a2"},
		"disk for two of three": {
			scene{on(podOf{name: "p1", ephemeral: 30}), on(podOf{name: "p2", ephemeral: 30}), on(podOf{name: "p3", ephemeral: 30})}, []string{"p3"}, "no node has the disk",
		},
		"CPU for two of three": {
			scene{on(podOf{name: "p1", cpu: "3"}), on(podOf{name: "p2", cpu: "3"}), on(podOf{name: "p3", cpu: "3"})}, []string{"p3"}, "not enough CPU",
		},
		"the choosy pod goes first": {scene{on(podOf{name: "p1", cpu: "3"}), on(podOf{name: "p2", cpu: "3", spec: "nodeSelector: {host: a2}"})}, nil, "default/p1 b"},
		"a replica on every node": {
			scene{on(podOf{spec: apartFrom("db", "host")}), podOf{name: "db2", on: "a2"}.String(), podOf{name: "db3", on: "b"}.String()}, []string{"db"}, "anti-affinity",
		},
		"its own place in the zone": {scene{on(podOf{spec: apartFrom("db", "zone")}), podOf{name: "db3", on: "b"}.String()}, nil, "default/db a2"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := slices.Concat(nodes, c.scene).open(t, Options{})
			for range 2 { // The first run must leave the cluster as it was.
				r, err := cluster.DrainCheck("node/a", false)
				if err != nil {
					t.Fatal(err)
				}
				words := expectWords(t, r, c.words)
				if r.OK() != (c.stuck == nil) || !slices.EqualFunc(r.Stuck, c.stuck, func(got stuckPod, want string) bool { return got.Pod == "default/"+want }) {
					t.Errorf("want %v stuck: %s", c.stuck, words)
				}
			}
		})
	}
	if _, err := nodes.open(t, Options{}).DrainCheck("a", false); err == nil {
		t.Error("a dump without pods was taken for an empty node")
	}
}

func TestDrainCheckOfSeveralNodesWithBudgets(t *testing.T) {
	replica := func(name, node, cpu, status string) string {
		return podOf{name: name, on: node, cpu: cpu, metadata: "ownerReferences: [{kind: ReplicaSet}]", status: status}.String()
	}
	budget := func(name, spec, status string) string {
		return "{kind: PodDisruptionBudget, metadata: {name: " + name + "}, spec: {selector: {matchLabels: {app: we}}, " + spec + "}, status: {" + status + "}}"
	}
	const unready = `conditions: [{type: Ready, status: "False"}]`
	both := scene{nodeWith("a1", 0), nodeWith("a2", 0), nodeWith("b", 0), replica("web1", "a1", "1", ""), replica("web2", "a2", "1", "")}
	for name, c := range map[string]struct {
		scene          scene
		stuck, blocked int
		words          []string
	}{
		"no budget was read":       {words: []string{"Not checked: PodDisruptionBudgets"}},
		"room for one of the two":  {scene{replica("web1", "a1", "3", ""), replica("web2", "a2", "3", "")}, 1, 0, []string{"Draining a1, a2 would leave 1 of 2"}},
		"one at a time":            {scene{budget("b", "maxUnavailable: 1", "")}, 0, 0, []string{"have room for the 2 pods"}},
		"none may go":              {scene{budget("b", "minAvailable: 100%", "")}, 0, 1, []string{"default/b allows no disruption: default/web1, default/web2"}},
		"the status goes first":    {scene{budget("b", "maxUnavailable: 1", "observedGeneration: 1, desiredHealthy: 2, currentHealthy: 2")}, 0, 1, []string{"no disruption"}},
		"the first never returns":  {scene{budget("b", "maxUnavailable: 1", ""), replica("web1", "a1", "5", "")}, 1, 1, []string{"allows 1 disruption, which pods that would not come back (default/web1) could use up", "- Loosen default/b."}},
		"more replicas would help": {scene{budget("b", "minAvailable: 2", "")}, 0, 1, []string{"- Loosen default/b, or add replicas."}},
		"also for a share":         {scene{budget("b", "minAvailable: 60%", "")}, 0, 1, []string{"- Loosen default/b, or add replicas."}},
		"none would":               {scene{budget("b", "maxUnavailable: 0", "")}, 0, 1, []string{"- Loosen default/b."}},
		"waiting would":            {scene{budget("b", "maxUnavailable: 1", ""), replica("web3", "b", "0", unready)}, 0, 1, []string{"- Loosen default/b. Or wait until more"}},
		"no pod has a controller": {
			scene{budget("b", "maxUnavailable: 1", "observedGeneration: 1, currentHealthy: 2"), podOf{name: "web1", on: "a1"}.String(), podOf{name: "web2", on: "a2"}.String()},
			0, 1, []string{"- Give default/b a whole number"},
		},
		"two budgets":               {scene{budget("b", "maxUnavailable: 2", ""), budget("c", "maxUnavailable: 2", "")}, 0, 2, []string{"shares pods"}},
		"pods that never ran":       {scene{budget("b", "minAvailable: 2", ""), replica("web1", "a1", "1", "phase: Pending"), replica("web2", "a2", "1", "phase: Pending")}, 0, 0, nil},
		"unhealthy pods may go":     {scene{budget("b", "minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow", ""), replica("web1", "a1", "1", unready), replica("web2", "a2", "1", unready)}, 0, 0, nil},
		"none is wanted or healthy": {scene{budget("b", "maxUnavailable: 3", ""), replica("web1", "a1", "1", unready), replica("web2", "a2", "1", unready)}, 0, 1, []string{"no disruption", "set its unhealthyPodEvictionPolicy to AlwaysAllow"}},
		"the controller has failed": {scene{budget("b", "maxUnavailable: 1", `conditions: [{type: DisruptionAllowed, reason: SyncFailed, message: no scale}]`)}, 0, 1, []string{"its status (no scale): default/web1, default/web2 POD COULD GO TO default/web1 b default/web2 b What to do: - Give default/b a whole number"}},
		"an edit has not been seen": {scene{strings.Replace(budget("b", "minAvailable: 2", "observedGeneration: 1, disruptionsAllowed: 2"), "name: b", "name: b, generation: 2", 1)}, 0, 1, []string{"its last edit"}},
		"unready pods use none up":  {scene{budget("b", "minAvailable: 0", ""), podOf{name: "web3", on: "a1", cpu: "0", status: unready}.String(), podOf{name: "web4", on: "a1", cpu: "0", status: unready}.String()}, 0, 0, nil},
		"a pod follows its leader":  {scene{podOf{on: "a1", cpu: "2", spec: near("we", "host")}.String()}, 0, 0, []string{"default/db b"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := slices.Concat(both, c.scene).open(t, Options{}).DrainCheckNodes(nil, "zone=a", false)
			if err != nil {
				t.Fatal(err)
			}
			if words := expectWords(t, r, c.words...); len(r.Stuck) != c.stuck || len(r.Blocked) != c.blocked || r.OK() != (c.stuck+c.blocked == 0) {
				t.Errorf("want %d stuck and %d budgets: %s", c.stuck, c.blocked, words)
			}
		})
	}
	if _, err := both.open(t, Options{}).DrainCheckNodes(nil, "zone=z", false); err == nil {
		t.Error("a selector that matches no node was taken for an empty drain")
	}
}
