package tests

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// Every pod here is one that the real scheduler has left Pending.
func TestWhyIsItPending(t *testing.T) {
	c := start(t)
	c.AddClass(Class{Name: "lvm", Driver: "local.csi.openebs.io", DeviceClass: "vg", Published: true},
		Class{Name: "unpublished", Driver: "local.csi.openebs.io", DeviceClass: "none", Published: true})
	for _, name := range []string{"cordoned", "busy", "shunned", "doomed", "slow", "tight"} {
		c.AddClass(Class{Name: name, DeviceClass: name})
		c.AddNodes(Node{Name: name, CPU: "2", Disk: Disk{name: 100}})
	}
	c.AddNodes(Node{Name: "old", Disk: Disk{"vg": 10, "ssd": 100}}, Node{Name: "new"})
	c.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: at-once}, provisioner: topolvm.io, volumeBindingMode: Immediate}`)
	c.Kubectl("cordon", "cordoned").Expect(t, 0)
	b := c.Berth()
	c.Schedule(Scheduler{URL: b.URL})
	c.Provision(Provisioning{})
	of := func(class string, gib int64) []Claim { return []Claim{{Class: class, GiB: gib}} }

	// These leave volumes and a selected node behind.
	c.Stall("abandoned-0")
	c.Stall("stuck-0")
	c.AddPods(Pod{Name: "first", Claims: of("tight", 10)}, Pod{Name: "second", Claims: of("doomed", 10)},
		Pod{Name: "abandoned", Claims: of("doomed", 10)}, Pod{Name: "stuck", Claims: of("slow", 10)},
		Pod{Name: "hog", On: "busy", CPU: "2"}, Pod{Name: "loner", On: "shunned", Edit: func(pod *corev1.Pod) { pod.Spec.Affinity = apart("db", corev1.LabelHostname) }})
	c.ExpectOn("first", "tight")
	c.ExpectOn("second", "doomed")
	c.WaitFor("abandoned-0 selected")
	c.WaitFor("stuck-0 selected")
	c.Kubectl("delete", "pod/first", "pod/second", "node/doomed").Expect(t, 0)

	existing := func(name string) Claim { return Claim{Name: name, Elsewhere: true} }
	pending := []Pod{
		{Name: "orphan", Claims: []Claim{existing("second-0")}},
		{Name: "split", Claims: append(of("ssd", 50), existing("first-0"))},
		{Name: "new-node", Claims: of("lvm", 50), Unmarked: true},
		{Name: "no-capacity", Claims: of("unpublished", 1), Unmarked: true},
		{Name: "immediate", Claims: of("at-once", 1)},
		{Name: "misspelt", Claims: of("sdd", 1)},
		{Name: "cordon", Claims: of("cordoned", 1)},
		{Name: "cpu", Claims: of("busy", 1), CPU: "1"},
		{Name: "apart", Claims: of("shunned", 1), Edit: func(pod *corev1.Pod) { pod.Labels = map[string]string{"app": "db"} }},
	}
	c.AddPods(pending...)
	for _, pod := range pending {
		c.WaitPending(pod.Name, "")
	}
	c.Schedule(Scheduler{Config: "profiles: [{schedulerName: plain}]"})
	c.Schedule(Scheduler{URL: "http://" + FreeAddress(t), Flags: []string{"--scheduler-name", "cut-off"}})
	via := func(scheduler string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.SchedulerName = scheduler }
	}
	c.AddPods(Pod{Name: "unasked", Claims: of("ssd", 1), Edit: via("plain")}, Pod{Name: "down", Claims: of("ssd", 1), Edit: via("cut-off")})
	c.WaitPending("unasked", "Insufficient")
	c.WaitPending("down", "refused")

	dump := c.Kubectl("get", "nodes,pods,pvc,pv,sc,csidrivers,csistoragecapacities", "-A", "-o", "json").Expect(t, 0).Stdout
	for _, source := range []string{"--kubeconfig=" + c.Kubeconfig, "--snapshot=" + WriteFile(t, "dump.json", dump)} {
		for pod, words := range map[string][]string{
			"abandoned":   {"sent to node doomed, which no longer exists", "volume.kubernetes.io/selected-node-"},
			"orphan":      {"on node doomed, which no longer exists", "the data is lost", "delete pvc second-0"},
			"split":       {"default/first-0 has its volume on tight, and that node is ruled out", "node plugin runs there"},
			"new-node":    {"no CSIStorageCapacity for StorageClass lvm", "--enable-capacity"},
			"no-capacity": {"StorageClass unpublished has no CSIStorageCapacity for any node", "--enable-capacity"},
			"immediate":   {"volumeBindingMode Immediate", "WaitForFirstConsumer"},
			"misspelt":    {"StorageClass sdd, which does not exist", "Nearest by name: hdd, ssd"},
			"cordon":      {"the only node with disk for it, is ruled out (cordoned)", "kubectl uncordon cordoned", "kube-scheduler last said: 0/"},
			"cpu":         {"busy, the only node with disk for it, is ruled out (not enough CPU)", "Lower the pod's requests"},
			"apart":       {"ruled out by pod anti-affinity", "default/loner"},
			"stuck":       {"provisioner topolvm.io seems stuck", "describe pvc stuck-0"},
			"unasked":     {"berth was never asked", "scheduler-config"},
			"down":        {"berth is down or cannot be reached", "berth doctor"},
		} {
			fits(t, Run(t, "explain", "pod/"+pod, source, "--stuck-after=1ms").Expect(t, 1, append(words, fmt.Sprintf("Pod default/%s cannot start:", pod))...))
		}
		Run(t, "explain", "stuck", source, "--stuck-after=1h").Expect(t, 0, "once its volumes are made on slow")
		fits(t, Run(t, "fit", "--size=30Gi", "--storage-class=ssd", source).Expect(t, 0, "room for 3 more pods", "old 3 free space of ssd"))
		fits(t, Run(t, "drain-check", "slow", source).Expect(t, 1, "default/stuck: claim default/stuck-0"))
		fits(t, Run(t, "drain-check", "busy", source).Expect(t, 0, "default/hog"))
		fits(t, Run(t, "usage", "-n", "default", source).Expect(t, 0, "default tight 1 10Gi 0 0 0", "default slow 1 0 0 10Gi 0"))
	}
}
