package inspect

import (
	"slices"
	"strings"
	"testing"
)

func TestAudit(t *testing.T) {
	web := podOf{name: "web", on: "a"}.String()
	runner := func(node string) scene {
		return scene{podOf{name: "runner", on: "a"}.String(), strings.Replace(podOf{name: "job", on: node}.String(), "labels: {", "labels: {runner-pod: runner, ", 1)}
	}
	twoClaims := podOf{claims: []string{"data", "log"}}.String()
	for name, c := range map[string]struct {
		scene        scene
		helps        bool
		says, spares []string
	}{
		"network disks":    {scene{ssdOf("ebs.csi.aws.com"), web}, false, []string{"would not help"}, []string{"Values"}},
		"no pods are read": {scene{ssdOf("ebs.csi.aws.com")}, false, []string{"no telling", "no Pod was read"}, []string{"would not help"}},
		"a healthy cluster": {
			scene{ssdClass, boundOn("data", "ssd", "host", "a"), claimOf("log", "ssd", 20, sentTo("a")), twoClaims}, false,
			[]string{"prevents over-commits", "shows nothing that it would have prevented", "sameNode: false"}, []string{"wedged", "promised more", "scattered"},
		},
		"a wedged pod": {
			scene{ssdClass, boundOn("data", "ssd", "host", "a"), claimOf("log", "ssd", 60), twoClaims}, true,
			[]string{"default/db: claim data has its volume on a, where the rest needs 60Gi of ssd, and 50Gi is free"}, []string{"lack only disk"},
		},
		"too much is promised": {
			scene{ssdClass, web, claimOf("x", "ssd", 30, sentTo("a")), claimOf("w", "ssd", 30, sentTo("a"))}, true, []string{"a: claims that were sent there still need 60Gi"}, nil,
		},
		"scattered room": {
			scene{ssdClass, claimOf("data", "ssd", 60), dbPod(podOf{})}, false, []string{"lack only disk: default/db", "100Gi of its 100Gi", "ssd: binpack"}, nil,
		},
		"a pod that would be wedged": {scene{ssdClass, claimOf("data", "ssd", 30), claimOf("log", "ssd", 30), twoClaims}, true, []string{"keep 1 Pending pod from being wedged"}, nil},
		"no capacity is read":        {scene{lvmClass, lvmDriver(true), web}, false, []string{"not checked", "no CSIStorageCapacity"}, []string{"disk-sizes"}},
		"a class that binds at once": {scene{strings.Replace(ssdClass, "WaitForFirstConsumer", "Immediate", 1), web}, false, []string{"again with volumeBindingMode"}, nil},
		"a last resort": {
			append(publishing("disks.example.com", "", 100), claimOf("data", "lvm", 60), claimOf("log", "lvm", 60), twoClaims), false,
			[]string{`{"lvm": reserves}`}, []string{"lack only disk"},
		},
		"short of CPU too": {scene{ssdClass, claimOf("data", "ssd", 60), dbPod(podOf{cpu: "9"})}, false, nil, []string{"lack only disk"}},
		"a folder":         {scene{ssdOf("rancher.io/local-path"), web}, false, []string{"--disk-sizes ssd:SIZE", "# Give each node's disk"}, nil},
		"a job beside":     {append(runner("a"), ssdOf("ebs.csi.aws.com")), false, []string{"sameNode: false"}, []string{"away"}},
		"a job away":       {append(runner("b"), ssdOf("ebs.csi.aws.com")), true, []string{"default/job: it is on b, and its runner on a", "sameNode: true"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			report := append(c.scene, nodeWith("a", 50), nodeWith("b", 50)).open(t, Options{}).Audit(false)
			words := expectWords(t, report, c.says...)
			if report.Helps != c.helps || slices.ContainsFunc(c.spares, func(phrase string) bool { return strings.Contains(words, phrase) }) {
				t.Errorf("want helps: %v, and none of %q", c.helps, c.spares)
			}
		})
	}
}
