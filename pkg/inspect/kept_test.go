package inspect

import (
	"slices"
	"strings"
	"testing"
)

const wantsTwo = `annotations: {berth.local/job-requests: "cpu=2"}`

// Each node has 4 CPUs. The runner on a takes 1 and keeps 2, and b has 2 left.
var keeping = scene{
	ssdClass, nodeWith("a", 100), nodeWith("b", 100),
	podOf{name: "runner", on: "a", cpu: "1", metadata: wantsTwo}.String(), podOf{name: "other", on: "b", cpu: "2"}.String(),
}

func jobOn(node, cpu string) string {
	return `{kind: Pod, metadata: {name: job, labels: {runner-pod: runner}}, spec: {nodeName: "` + node + `", containers: [{resources: {requests: {cpu: "` + cpu + `"}}}]}}`
}

func TestExplainShowsKeptRoom(t *testing.T) {
	for name, tc := range map[string]struct {
		pod, object string
		starts      bool
		words       []string
	}{
		"a runner waits": {"next", podOf{name: "next", cpu: "1", metadata: wantsTwo}.String(), false,
			[]string{"no room for the runner and its job", "a 2 0 default/runner", "holds the runner and its job"}},
		"a pod is kept out": {"db", podOf{cpu: "3"}.String(), false, []string{"room is kept for a runner's job", "higher priority"}},
		"its job is not":    {"job", jobOn("", "3"), true, []string{"on 1 of 2 nodes", "Its runner is on a"}},
		"a bad annotation":  {"db", podOf{metadata: `annotations: {berth.local/job-requests: "3"}`}.String(), true, []string{`is "3" and keeps no room`}},
		"a job has missed":  {"job", jobOn("b", "4"), true, []string{"It is not on its runner's node: it requests cpu=4, but its runner keeps only cpu=2", "a is now ruled out"}},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := append(slices.Clone(keeping), tc.object).open(t, Options{}).Explain(tc.pod, false)
			if err != nil || report.OK() != tc.starts {
				t.Fatalf("got %+v, %v", report, err)
			}
			expectWords(t, report, tc.words...)
		})
	}
}

func TestTakenRoomIsShown(t *testing.T) {
	failed := strings.Replace(jobOn("a", "2"), "spec:", "status: {phase: Failed, reason: OutOfcpu}, spec:", 1)
	c := append(slices.Clone(keeping), podOf{on: "a", cpu: "2"}.String(), failed).open(t, Options{})
	expectWords(t, c.Nodes(false), "Kept room has been taken: cpu=1 on a")
	report, err := c.Explain("job", false)
	if err != nil || report.OK() {
		t.Fatalf("got %+v, %v", report, err)
	}
	expectWords(t, report, "the kubelet of a has failed it for lack of cpu", "taken: cpu=1 on a", "priority is higher")
}

func TestNodesAndFitShowKeptRoom(t *testing.T) {
	c := append(slices.Clone(keeping), nodeWith("c", 100), podOf{cpu: "1"}.String()).open(t, Options{})
	expectWords(t, c.Nodes(false), "Kept for runners' jobs: NODE CPU MEMORY RUNNERS a 2 0 default/runner")
	for like, want := range map[string]string{"pod/db": "room for 7 more pods", "pod/runner": "room for 1 more pod like default/runner, on 1 node"} {
		report, err := c.FitLike(like, false)
		if err != nil {
			t.Fatal(err)
		}
		expectWords(t, report, want, "counting the room for runners' jobs")
	}
}

func TestDrainCheckRespectsKeptRoom(t *testing.T) {
	for name, tc := range map[string]struct {
		leaving scene
		to      string
	}{
		"a pod that needs the kept room":   {scene{podOf{on: "c", cpu: "3"}.String()}, ""},
		"one with a higher priority":       {scene{podOf{on: "c", cpu: "3", spec: "priority: 1"}.String()}, "a"},
		"one that fits beside it":          {scene{podOf{on: "c", cpu: "2"}.String()}, "b"},
		"a runner whose job fits nowhere":  {scene{podOf{on: "c", cpu: "1", metadata: wantsTwo}.String()}, ""},
		"a runner whose job moves with it": {scene{nodeWith("d", 100), podOf{on: "c", cpu: "1", metadata: wantsTwo}.String(), strings.Replace(jobOn("c", "2"), "runner-pod: runner", "runner-pod: db", 1)}, "d"},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := slices.Concat(keeping, scene{nodeWith("c", 100)}, tc.leaving).open(t, Options{}).DrainCheck("c", false)
			if err != nil || r.OK() != (tc.to != "") || r.OK() && (len(r.Movable) != 1 || r.Movable[0].To != tc.to) {
				t.Fatalf("got %+v, %v; want the pod to go to %q", r, err, tc.to)
			}
			if !r.OK() {
				expectWords(t, r, "counting the room for runners' jobs")
			}
		})
	}
}

// The job needs no room elsewhere, but it is evicted like any other pod.
func TestDrainCheckRespectsTheBudgetOfAJob(t *testing.T) {
	const budget = "{kind: PodDisruptionBudget, metadata: {name: jobs}, spec: {selector: {matchLabels: {runner-pod: runner}}, minAvailable: 1}}"
	r, err := slices.Concat(keeping, scene{nodeWith("c", 100), jobOn("a", "2"), budget}).open(t, Options{}).DrainCheck("a", false)
	if err != nil || r.OK() {
		t.Fatalf("got %+v, %v", r, err)
	}
	expectWords(t, r, "default/jobs allows no disruption: default/job")
}
