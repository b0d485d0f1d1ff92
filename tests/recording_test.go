package tests

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestRecordedBurstReplays(t *testing.T) {
	const secret = "hunter2-in-the-environment"
	recording, config := filepath.Join(t.TempDir(), "burst.jsonl"), WriteFile(t, "berth.yaml", "default-divisor: 1")
	c, b := running(t, uneven(), "BERTH_RECORD="+recording, "BERTH_CONFIG="+config)
	c.AddPods(Pod{Name: "runner", On: "node-4", Env: map[string]string{sameNodeVariable: "true", "TOKEN": secret}})
	pods := Pods("app", 100, Pod{Claims: Claims(10), Env: map[string]string{"TOKEN": secret}, Annotations: map[string]string{"applied": secret}}, nil)
	pods[0].Runner = "runner"
	burst(t, c, pods[:40], 40)

	Must(t, os.WriteFile(config, []byte("default-divisor: 0"), 0o600))
	b.WaitMetric(1, "berth_settings_reloads_total", "failed")
	Must(t, os.WriteFile(config, []byte("divisors: {ssd: 8}"), 0o600))
	b.WaitMetric(1, "berth_settings_reloads_total", "applied")
	b.Sidecar.Restart()
	burst(t, c, pods[40:], 100)
	b.WaitMetric(0, "berth_recording_dropped_total")
	b.Function.Stop()

	t.Log(Run(t, "replay", recording).Expect(t, 0, "0 differences").Stdout)
	Run(t, "replay", recording, "--scoring=binpack").Expect(t, 1, "prioritize for default/app-", "score")
	exported := Run(t, "recording", recording).Expect(t, 0).Stdout
	t.Log(Run(t, "replay", WriteFile(t, "exported", exported), "--scoring=binpack").Expect(t, 1, "Of 100 pods, 0 would be refused", "NODE RECORDED REPLAYED").Stdout)
	Run(t, "replay", recording, "--divisors=").Expect(t, 1, "prioritize for default/app-")

	content, err := os.ReadFile(recording)
	Must(t, err)
	for _, part := range []string{`"verb":"predicate"`, `"verb":"same-node/prioritize"`, `"divisors":{"ssd":8}`} {
		equal(t, "the recording has "+part, strings.Contains(string(content), part), true)
	}
	equal(t, "the recording has the secret", strings.Contains(string(content), secret), false)
	info, err := os.Stat(recording)
	Must(t, err)
	equal(t, "the mode", info.Mode().Perm(), 0o600)
}

func TestExampleRecordingsHold(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Glob("recordings/*.jsonl")
	Must(t, err)
	equal(t, "there are examples", len(examples) > 0, true)
	for _, example := range examples {
		Run(t, "replay", example).Expect(t, 0, " 0 differences")
	}
}

func TestReplayToARunningBerth(t *testing.T) {
	t.Parallel()
	const example = "recordings/two-claims-one-node.jsonl"
	b := Serve(t, nil, "--feed=sidecar")
	Run(t, "replay", example, "--to", b.URL, "--sink", b.Sink).Expect(t, 0, "3 decisions, 0 differences")

	binpack := Serve(t, nil, "--feed=sidecar", "--scoring=binpack")
	Run(t, "replay", example, "--to", binpack.URL, "--sink", binpack.Sink).Expect(t, 1, "1 difference")

	fed := Serve(t, nil, "--feed=sidecar")
	Run(t, "replay", example, "--to", fed.Sink).Expect(t, 0, "decisions are passed over")
	fed.WaitMetric(2, "berth_snapshot_objects", `"Node"`)
	Run(t, "replay", example, "--to", b.URL, "--sink", b.URL+"/events").Expect(t, 2, "404")
}

func TestShadowLeavesPlacementToTheOtherExtender(t *testing.T) {
	// The other extender passes only the node that is too small.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(extenderv1.ExtenderFilterResult{NodeNames: &[]string{"a"}, FailedNodes: map[string]string{"b": "not to my taste"}})
	}))
	t.Cleanup(other.Close)
	c, b := running(t, two(10, 0), "BERTH_SHADOW_OF="+other.URL)
	c.AddPods(Pods("large", 3, Pod{Annotated: SSD(50)}, nil)...)
	equal(t, "pods per node", c.WaitPlaced("large", 3).PerNode(), map[string]int{"a": 3})
	b.WaitMetric(3, "berth_shadow_comparisons_total", `"disagreed"`, "predicate")
	equal(t, "the log names the pod and the node", strings.Contains(b.Function.Log(), "default/large-0") && strings.Contains(b.Function.Log(), "a: passed -> "), true)

	c.AddPods(Pod{Name: "small", Claims: Claims(1)})
	c.ExpectOn("small", "a")
	b.WaitMetric(4, "berth_shadow_comparisons_total", "agreed", "predicate")
	other.Close()
	c.AddPods(Pod{Name: "late", Claims: Claims(1)})
	c.WaitPending("late", "the shadowed extender is out of reach")
}
