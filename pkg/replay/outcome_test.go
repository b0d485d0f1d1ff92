package replay

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

func passes(nodes ...string) extender.Result {
	result := extender.Result{Passed: map[string]bool{}}
	for _, node := range nodes {
		result.Passed[node] = true
	}
	return result
}

func scores(a, b int64) extender.Result {
	return extender.Result{Scores: map[string]int64{"a": a, "b": b}}
}

func request(verb engine.Verb, pod string) *engine.Request {
	return &engine.Request{Verb: verb, Pod: &object.Pod{Key: object.Key{Name: pod}}}
}

func TestOutcomesCountPodsNotDecisions(t *testing.T) {
	type step struct {
		verb               engine.Verb
		recorded, replayed extender.Result
	}
	const filter, score = engine.Predicate, engine.Prioritize
	both, waits := step{filter, passes("a", "b"), passes("a", "b")}, extender.Result{Error: "wait"}
	moved := outcomes{Moved: 1, Spread: []nodeShift{{"a", 1, 0}, {"b", 0, 1}}}
	for name, tc := range map[string]struct {
		steps []step
		want  outcomes
	}{
		"other scores, the same order":  {[]step{both, {score, scores(9, 1), scores(3, 2)}}, outcomes{}},
		"another order":                 {[]step{both, {score, scores(9, 1), scores(2, 3)}}, moved},
		"that, and a retry":             {[]step{both, {score, scores(9, 1), scores(2, 3)}, both}, moved},
		"a new tie":                     {[]step{both, {score, scores(9, 1), scores(3, 3)}}, outcomes{Tied: 1}},
		"the best is rejected":          {[]step{{filter, passes("a", "b"), passes("b")}, {score, scores(9, 1), scores(9, 1)}}, moved},
		"a worse one is rejected":       {[]step{{filter, passes("a", "b"), passes("a")}, {score, scores(9, 1), scores(9, 1)}}, outcomes{}},
		"another only node":             {[]step{{filter, passes("a"), passes("b")}}, moved},
		"refused twice":                 {[]step{{filter, passes("a"), passes()}, {filter, passes("a"), waits}}, outcomes{Refused: 1}},
		"admitted":                      {[]step{{filter, waits, passes("a")}}, outcomes{Admitted: 1}},
		"admitted, but only a bit soon": {[]step{{filter, passes(), passes("a")}, {filter, passes("a"), passes("a")}}, outcomes{}},
	} {
		tally := newTally()
		for _, s := range tc.steps {
			tally.add(request(s.verb, "pod"), s.recorded, s.replayed)
		}
		tc.want.Pods, tc.want.Spread = 1, append([]nodeShift{}, tc.want.Spread...)
		if got := tally.total(); !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestTallyIsBoundedWhilePodsAndNodesComeAndGo(t *testing.T) {
	const pods = 5 * openPods
	tally := newTally()
	for i := range pods {
		tally.add(request(engine.Predicate, fmt.Sprint(i)), passes("a"), passes(fmt.Sprint(i)))
		if i%(openPods/2) == 0 {
			tally.add(request(engine.Predicate, "retried"), passes(), passes("a"))
		}
	}
	open, got := len(tally.recent)+len(tally.older), tally.total()
	if open > 2*openPods || len(got.Spread) > countedNodes+1 || got.Moved != pods || got.Admitted != 1 {
		t.Errorf("%d pods were open, on %d nodes; %d moved and %d were admitted", open, len(got.Spread), got.Moved, got.Admitted)
	}
}

func TestWhatIfLeadsWithOutcomesAndWarnsOfUnknownClasses(t *testing.T) {
	run := func(asJSON bool) (out, status string) {
		var o, s strings.Builder
		given := settings.Sources{Variables: map[string]string{"BERTH_SCORINGS": "ssd:binpack,sdd:spread,disk:binpack", "BERTH_POOLS": "ssd:disk"}}
		_, err := Command{Settings: given, JSON: asJSON, Out: &o, Status: &s}.Run(t.Context(), "../../tests/recordings/two-claims-one-node.jsonl")
		must(t, err)
		return o.String(), s.String()
	}
	out, status := run(false)
	if !strings.HasPrefix(out, "Of 1 pod, 0 would be refused, 0 admitted, and 1 would have another best node.") || !strings.Contains(out, "prioritize for default/second") {
		t.Errorf("the report is\n%s", out)
	}
	if status != "Warning: scorings: the recording has no class \"sdd\"; check its spelling\n" {
		t.Errorf("the warnings are %q", status)
	}
	if out, _ = run(true); !strings.Contains(out, `"moved":1,"tied":0,"spread":[{"node":"a","recorded":0,"replayed":1},{"node":"b","recorded":1,"replayed":0}]`) {
		t.Errorf("the JSON is\n%s", out)
	}
}

// Each berth is asked once before its first snapshot, and then crashes in the middle of a line.
func TestExportReplaysAsOneAcrossRestarts(t *testing.T) {
	const restarts, steps = keptFiles + 1, 50
	path := filepath.Join(t.TempDir(), "recording")
	if err := Export(&bytes.Buffer{}, path); err == nil {
		t.Error("a recording that does not exist was exported")
	}
	var want []byte
	for range restarts {
		b := newBusyEngine()
		recorder, err := Record(b.Engine, path, 1<<30, zap.NewNop())
		must(t, err)
		b.Decide(engine.Request{Verb: engine.Predicate, Pod: &object.Pod{Volumes: []object.PodVolume{{Claim: "0"}}}, Nodes: []engine.Candidate{{Name: []byte("node-0")}}})
		b.sync()
		for range steps {
			b.step()
		}
		must(t, recorder.Close())
		content, err := os.ReadFile(path)
		must(t, err)
		want = append(want, content...)
		must(t, os.WriteFile(path, append(content, `{"data":"`+strings.Repeat("x", 100<<10)...), 0o600))
	}
	var joined bytes.Buffer
	if must(t, Export(&joined, path)); !bytes.Equal(joined.Bytes(), want) {
		t.Errorf("got %d bytes, want the %d of the whole lines, oldest first", joined.Len(), len(want))
	}
	if s, err := playText(t, &joined); err != nil || s.Differences > 0 || s.Decisions != restarts*(steps+1) {
		t.Errorf("%+v, %v", s, err)
	}
}
