package tests

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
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

		fits(t, Run(t, "nodes", source).Expect(t, 0, "80Gi promised", "10 more: --all", "Suggested divisor: 0.82", "Without local storage: diskless"))
		fits(t, Run(t, "explain", "default/db", source).Expect(t, 0,
			"needs 50Gi of ssd", "claim default/db-1: 20Gi of StorageClass ssd", "node-10 ssd 50Gi 100Gi 80Gi 30Gi",
			"promised to claim default/queue-0 of pod queue", "Rejected, 8 of 31 nodes: out of VG free space"))
		// topolvm/topolvm#994
		Run(t, "explain", "unmarked", source).Expect(t, 0, "NODE CLASS NEED FIGURE PROMISED SHORT node-0 ssd 1Gi 0 0 1Gi", "spare-gb", "Bypasses the extender")
		Run(t, "explain", "huge", source).Expect(t, 1, "No node passes")
		Run(t, "explain", "other/db", source).Expect(t, 2, `there is no pod "other/db", but there is "default/db"`)
	}

	fixed := Serve(t, nil, "--snapshot", dump("json"))
	served, err := fixed.Predicate(pod, names...)
	Must(t, err)
	equal(t, "the answer from a fixed snapshot", served, verdicts)
}

func TestDoctorFindsPlantedFaults(t *testing.T) {
	c := start(t)
	c.Kubectl("apply", "-k", "../config/base").Expect(t, 0)
	c.AddNodes(two(10, 10)...)
	c.AddPods(Pod{Name: "waiting", Claims: Claims(1)})
	b := c.Berth()
	good := Run(t, "scheduler-config", "--url", b.URL, "--same-node").Expect(t, 0).Stdout
	edited := func(old, replacement string) string {
		if !strings.Contains(good, old) {
			t.Fatalf("the printed config has no %q", old)
		}
		return strings.ReplaceAll(good, old, replacement)
	}
	doctor := func(config string, env []string, flags ...string) Outcome {
		args := []string{Binary(t), "doctor", "--kubeconfig", c.Kubeconfig, "--scheduler-config", WriteFile(t, "scheduler.yaml", config)}
		return fits(t, Command{Args: append(args, flags...), Env: env}.Run(t))
	}
	equal(t, "notes on a sound installation", strings.Contains(
		doctor(good, nil, "--lease=berth-system/berth", "--wake-object=berth-system/berth-wake").Expect(t, 0, "[ok] url", "[ok] rbac").Stdout, "[note]"), false)

	refusesNames := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }))
	defer refusesNames.Close()
	for _, tc := range []struct {
		config     string
		env, flags []string
		want       string
	}{
		// topolvm/topolvm#235
		{config: "kind: KubeSchedulerConfiguration", want: "entry: kube-scheduler has no extender entry for berth, so pods that request topolvm.io/capacity stay Pending: default/waiting"},
		{config: edited(b.URL, "http://"+FreeAddress(t)), want: "is unreachable"},
		{config: edited(b.URL, Serve(t, nil).URL), want: "has no snapshot, so it cannot answer node names"},
		{config: edited(b.URL, refusesNames.URL), want: "cannot answer node names: it answered 400"},
		{config: edited(b.URL, Serve(t, nil, "--feed=sidecar").URL), want: "no snapshot has arrived yet"},
		{config: edited("percentageOfNodesToScore: 100", ""), want: "[problem] sampling"},
		{config: good + "profiles: [{percentageOfNodesToScore: 10}]", want: "[problem] sampling"},
		{config: edited("  ignorable: true", "  filterVerb: filter"), want: "berth is not the last filter"},
		{config: edited("  preemptVerb:", "  ignorable: true\n  preemptVerb:"), want: "the entry is ignorable"},
		{config: edited("ignoredByScheduler: true", "ignoredByScheduler: false"), want: "Set ignoredByScheduler: true"},
		{config: edited("  ignorable: true", "  managedResources: [{name: topolvm.io/capacity}]"), want: "two entries manage"},
		{config: edited("topolvm.io", "topolvm.cybozu.com"), want: "the entry does not manage topolvm.io/capacity"},
		{config: edited(b.URL, Serve(t, []string{"USE_LEGACY=1"}).URL), want: "pays no heed to capacity.topolvm.io/"},
		{config: good, env: []string{"USE_LEGACY=false"}, want: "but USE_LEGACY is set"},
		{config: good, flags: []string{"--service-account=default/default"}, want: "may not list csidrivers, watch csidrivers"},
		{config: good, flags: []string{"--lease=berth-system/other"}, want: "may not get leases, update leases"},
	} {
		doctor(tc.config, tc.env, tc.flags...).Expect(t, 1, tc.want, "Fix:")
	}

	// topolvm/topolvm#1101
	c.Kubectl("annotate", "node/a", "--overwrite", "capacity.topolvm.io/ssd=18446744073709551000", "capacity.topolvm.io/hdd=plenty").Expect(t, 0)
	doctor(good, nil).Expect(t, 1, "absurd figures let every pod pass: a (16Ei of ssd)", "are not sizes: a (hdd)")
	c.Kubectl("annotate", "nodes", "--all", "capacity.topolvm.io/ssd-", "capacity.topolvm.io/hdd-", "capacity.topolvm.cybozu.com/ssd=1").Expect(t, 0)
	doctor(good, nil).Expect(t, 1, "nodes use the legacy prefix", "Set USE_LEGACY=true")
	doctor("kind: Pod", nil).Expect(t, 2, "is not a KubeSchedulerConfiguration")
}
