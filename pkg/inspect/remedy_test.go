package inspect

import (
	"slices"
	"strings"
	"testing"
)

func TestDataIsGivenUpLastAndOnlyIfThatAloneHelps(t *testing.T) {
	const unreachable = "taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}, {key: node.kubernetes.io/unreachable, effect: NoExecute}]"
	onA := scene{boundOn("data", "ssd", "host", "a"), boundOn("log", "ssd", "host", "a"), dbPod(podOf{claims: []string{"log"}}), nodeWith("b", 100)}
	for name, c := range map[string]struct {
		scene   scene
		first   string
		deletes bool
	}{
		"cordoned":                    {scene{nodeWith("a", 100, "unschedulable: true")}, "uncordon a", true},
		"unreachable":                 {scene{nodeWith("a", 100, unreachable)}, "Bring node a back", true},
		"gone":                        {scene{boundOn("data", "ssd", "host", "gone"), boundOn("log", "ssd", "host", "gone")}, "wait for it", true},
		"cordoned, and no other fits": {scene{nodeWith("a", 100, "unschedulable: true"), nodeWith("b", 15)}, "uncordon a", false},
		"short of CPU":                {scene{podOf{name: "big", on: "a", cpu: "4"}.String(), dbPod(podOf{cpu: "1", claims: []string{"log"}})}, "Lower", false},
		"a zone that is cordoned": {
			scene{nodeWith("a", 100, "unschedulable: true"), boundOn("data", "ssd", "zone", "a"), boundOn("log", "ssd", "zone", "a")}, "uncordon a", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := explainDB(t, slices.Concat(onA, c.scene))
			words, last := expectWords(t, r), r.Steps[len(r.Steps)-1]
			if !strings.Contains(r.Steps[0], c.first) || strings.Contains(words, "toleration") || strings.Count(words, "delete pvc") > 1 {
				t.Error("want one remedy first, with", c.first)
			}
			if strings.Contains(words, "delete pvc") != c.deletes {
				t.Fatal("want a step that deletes claims:", c.deletes)
			}
			for _, want := range []string{"claim default/log (10Gi in volume pv-log", "claim default/data (10Gi", "delete pvc log data"} {
				if c.deletes && !strings.Contains(last, want) {
					t.Errorf("the last step lacks %q", want)
				}
			}
		})
	}
}

func TestKubeSchedulerIgnoresAVolumesMatchFields(t *testing.T) {
	volume := strings.Replace(boundOn("data", "ssd", "metadata.name", "a"), "matchExpressions", "matchFields", 1)
	for node, starts := range map[string]bool{"": true, "a": true, "b": false} {
		r := explainDB(t, scene{volume, dbPod(podOf{on: node})})
		if words := expectWords(t, r, "matchFields, which kube-scheduler ignores"); r.OK() != starts || strings.Contains(words, "delete pvc") {
			t.Errorf("on %q: %s", node, words)
		}
	}
}

func TestDataThatAnotherPodUsesIsNeverOfferedUp(t *testing.T) {
	s := scene{ssdClass, nodeWith("a", 100, "unschedulable: true"), nodeWith("b", 100), boundOn("data", "ssd", "host", "a"), dbPod(podOf{})}
	for want, others := range map[bool]scene{true: nil, false: {podOf{name: "reader", on: "a", claims: []string{"data"}}.String()}} {
		if words := expectWords(t, explainDB(t, slices.Concat(s, others))); strings.Contains(words, "delete pvc") != want {
			t.Error("want a step that deletes the claim:", want)
		}
	}
}

func TestUnreachableNodeIsNoPlaceEvenIfTolerated(t *testing.T) {
	c := scene{
		ssdClass, nodeWith("a", 100, "taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]"), nodeWith("b", 5),
		podOf{ephemeral: 10, spec: "tolerations: [{operator: Exists}]"}.String(),
	}.open(t, Options{})
	explained(t, c, false, "the node is unreachable", "Bring node a back")
	if r, err := c.FitLike("pod/db", false); err != nil || r.Fits != 0 {
		t.Errorf("fit gives %+v, %v", r, err)
	}
}

func TestReadWriteOnceClaimInUseElsewhereIsNotChecked(t *testing.T) {
	claim := strings.Replace(boundOn("data", "ebs", "zone", "a"), "volumeName", "accessModes: [ReadWriteOnce], volumeName", 1)
	c := scene{ssdClass, nodeWith("a", 100), nodeWith("a2", 100), claim, dbPod(podOf{}), podOf{name: "reader", on: "a", claims: []string{"data"}}.String()}
	explained(t, c.open(t, Options{}), true, "can be attached to another node while pod reader uses it on a")
}

func TestAWedgedPodIsToldWhatFreesIt(t *testing.T) {
	wedged := scene{nodeWith("a", 10), nodeWith("b", 100), boundOn("log", "ssd", "host", "a"), dbPod(podOf{claims: []string{"log"}})}
	for name, more := range map[string]scene{
		"sent to the full node": {claimOf("data", "ssd", 50, sentTo("a"))},
		"taken back":            nil,
		"and cordoned":          {claimOf("data", "ssd", 50, sentTo("a")), nodeWith("a", 10, "unschedulable: true")},
	} {
		r := explainDB(t, slices.Concat(wedged, more))
		words := expectWords(t, r, "Free or add disk", "delete pvc log")
		if strings.Contains(words, "selected-node-") || strings.Contains(words, "Passed") || strings.Count(words, "delete pvc") != 1 || strings.Contains(words, "pvc log data --wait") != (more != nil) {
			t.Errorf("%s: %s", name, words)
		}
	}
}

func TestClaimsThatWereSentToOneNodeAreJudgedTogether(t *testing.T) {
	both := func(more ...string) scene {
		return scene{
			nodeWith("a", 60), claimOf("data", "ssd", 50, append(more, sentTo("a"))...), claimOf("log", "ssd", 50, append(more, sentTo("a"))...),
			dbPod(podOf{claims: []string{"log"}, spec: "schedulerName: berth-scheduler"}),
		}
	}
	expectWords(t, explainDB(t, both()), "Not checked: that a has room", "need 100Gi", "has 60Gi free")
	old := explainDB(t, both(`creationTimestamp: "2020-01-01T00:00:00Z"`))
	if words := expectWords(t, old, "need 100Gi", "has 60Gi free"); len(old.Problems) != 1 || strings.Contains(words, "seems stuck") {
		t.Error(words)
	}
}

func TestAClaimWithoutAVolumeHasNoDataToCopy(t *testing.T) {
	r := explainDB(t, scene{nodeWith("b", 100), boundOn("log", "ssd", "host", "b"), claimOf("data", "ssd", 50, sentTo("a")), dbPod(podOf{claims: []string{"log"}})})
	if words := expectWords(t, r, "selected-node-"); strings.Contains(words, "copy the data") || strings.Contains(words, "delete pvc") {
		t.Error(words)
	}
}

func TestClaimsOfAnUnknownDriverThatFitOnlyOneByOneAreNotChecked(t *testing.T) {
	sent := scene{claimOf("data", "lvm", 30, sentTo("a")), claimOf("log", "lvm", 30, sentTo("a")), dbPod(podOf{claims: []string{"log"}})}
	r := explainDB(t, append(publishing("disks.example.com", "", 40), sent...))
	expectWords(t, r, "that a has room", "need 60Gi", "drivers: {lvm: reserves}")
}

func TestRoomIsSetAsideForTheSameClaimsInEveryRun(t *testing.T) {
	overrun := scene{nodeWith("a", 40), claimOf("x", "ssd", 30, sentTo("a")), claimOf("z", "ssd", 30, sentTo("a"))}
	for range 40 {
		expectWords(t, explainDB(t, overrun), "30Gi of ssd is set aside for claim default/z")
	}
}

func TestDataIsNotOfferedUpOnTheStrengthOfWhatWasNotChecked(t *testing.T) {
	s := scene{gpuClass, nodeWith("a", 100, "unschedulable: true"), nodeWith("b", 100), boundOn("data", "ssd", "host", "a")}
	for _, spec := range []string{"overhead: {example.com/gpu: 1}", "resourceClaims: [{name: gpu}]"} {
		if words := expectWords(t, explainDB(t, append(s, dbPod(podOf{spec: spec})))); strings.Contains(words, "delete pvc") {
			t.Error("no node is known to have a device for", spec)
		}
	}
}

func TestDrainCheckOffersDataUpOnlyIfThePodWouldThenStart(t *testing.T) {
	s := scene{ssdClass, nodeWith("a", 100), nodeWith("b", 100), boundOn("data", "ssd", "host", "a"), dbPod(podOf{on: "a"})}
	for name, c := range map[string]struct {
		scene   scene
		deletes bool
	}{
		"it would":              {nil, true},
		"it needs that node":    {scene{dbPod(podOf{on: "a", spec: "nodeSelector: {host: a}"})}, false},
		"no other has the disk": {scene{nodeWith("b", 5)}, false},
		"it cannot end": {
			scene{nodeWith("a", 100, "taints: [{key: node.kubernetes.io/unreachable}]"), dbPod(podOf{on: "a", metadata: "ownerReferences: [{kind: StatefulSet}]"})}, false,
		},
		"every node lists its device": {scene{gpuClass, withGPU(nodeWith("a", 100)), withGPU(nodeWith("b", 100)), dbPod(podOf{on: "a", spec: "overhead: {example.com/gpu: 1}"})}, true},
		"another pod uses it":         {scene{dbPod(podOf{name: "reader", on: "a"})}, false},
	} {
		r, err := slices.Concat(s, c.scene).open(t, Options{}).DrainCheck("a", false)
		if err != nil {
			t.Fatal(err)
		}
		if words := expectWords(t, r, "until its node is uncordoned"); strings.Contains(words, "Deleting") != c.deletes {
			t.Errorf("%s: want a step that deletes the claim: %v", name, c.deletes)
		}
	}
}
