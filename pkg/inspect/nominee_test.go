package inspect

import "testing"

func nominee(name, node, cpu, spec string) string {
	return podOf{name: name, cpu: cpu, spec: spec, status: "nominatedNodeName: " + node}.String()
}

// kube-scheduler judges a node with the pods that are nominated to it and no less important, and then again without them.
func TestNomineesCountOnlyAgainstTheirOwnNode(t *testing.T) {
	preemptor := dbPod(podOf{cpu: "1", spec: "priority: 1", status: "nominatedNodeName: a"})
	for name, c := range map[string]struct {
		scene  scene
		starts bool
		words  string
	}{
		"it keeps its room":             {scene{nominee("web", "a", "4", ""), dbPod(podOf{cpu: "1"})}, false, "not enough CPU"},
		"not from a higher priority":    {scene{nominee("web", "a", "4", ""), dbPod(podOf{cpu: "1", spec: "priority: 1"})}, true, ""},
		"it repels on its node":         {scene{nominee("web", "a", "0", apartFrom("db", "host"))}, false, "anti-affinity"},
		"but not elsewhere in its zone": {scene{nodeWith("a2", 0), nominee("web", "a2", "0", apartFrom("db", "zone"))}, true, ""},
		"it meets no affinity":          {scene{nominee("web", "a", "0", ""), dbPod(podOf{spec: near("we", "host")})}, false, "required pod affinity"},
		"it evens out no spread": {
			scene{podOf{name: "db0", on: "a"}.String(), nominee("db1", "b", "0", ""), dbPod(podOf{spec: spreadOver("zone")})}, false, "topology spread",
		},
		"the pod's own victims are ending": {
			scene{podOf{name: "web", on: "a", cpu: "4", metadata: deleted}.String(), preemptor},
			false, "What to do: - kube-scheduler has nominated the pod to a",
		},
		"it has no victims": {scene{nodeWith("a", 100, "unschedulable: true"), preemptor}, false, "What to do: - Uncordon"},
	} {
		t.Run(name, func(t *testing.T) {
			r := explainDB(t, c.scene)
			if expectWords(t, r, c.words); r.CanStart != c.starts {
				t.Error("want that it can start:", c.starts)
			}
		})
	}
}

func TestDrainCheckHeedsOnlyTheNomineesThatAreNoLessImportant(t *testing.T) {
	for priority, moves := range map[string]bool{"priority: 0": false, "priority: 1": true} {
		s := scene{nodeWith("a", 0), nodeWith("b", 0), nominee("web", "b", "4", ""), podOf{on: "a", cpu: "1", spec: priority}.String()}
		if r, err := s.open(t, Options{}).DrainCheck("a", false); err != nil || r.OK() != moves {
			t.Errorf("with %s: %+v, %v", priority, r, err)
		}
	}
}

func TestFitAndDrainCheckNamePreemptionAsNotChecked(t *testing.T) {
	counted, drained := scene{
		nodeWith("a", 0), nodeWith("b", 0), podOf{on: "a", cpu: "3"}.String(), podOf{name: "filler", on: "b", cpu: "4", spec: "priority: -10"}.String(),
	}.fitAndDrain(t, "pod/db")
	expectWords(t, drained, "nowhere to start", "by preempting")
	expectWords(t, counted, "no room", "by preempting")
}

func TestPreemptionIsNotNamedWhereAnEmptyNodeIsTooSmall(t *testing.T) {
	if r := explainDB(t, scene{podOf{name: "web", on: "a", cpu: "1"}.String(), dbPod(podOf{cpu: "8", spec: "priority: 1"})}); len(r.NotChecked) > 0 {
		t.Error(r.NotChecked)
	}
}
