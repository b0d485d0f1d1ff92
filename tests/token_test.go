package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestCallerWithoutTheTokenChangesNothing(t *testing.T) {
	c := start(t)
	c.AddNodes(two(10, 10)...)
	b := c.Berth("BERTH_EXTENDER_TOKEN_FILE=" + WriteFile(t, "token", " right\r\n"))
	claim := Claim{Name: "data", Class: "ssd", GiB: 10}
	c.AddClaim(claim)
	stored, _ := c.Admit(Pod{Name: "app", Claims: []Claim{claim}})
	b.WaitMetric(1, "berth_snapshot_objects", `"Pod"`)
	b.WaitMetric(1, "berth_snapshot_objects", `"PersistentVolumeClaim"`)
	request, err := json.Marshal(extenderv1.ExtenderArgs{Pod: stored, NodeNames: &[]string{"a", "b"}})
	Must(t, err)

	for _, token := range []string{"", "wrong", "righ", "right2"} {
		for route, body := range map[string][]byte{
			"/predicate": request, "/prioritize": request, "/preempt": request, "/same-node/prioritize": request, "/ledger": nil, "/ledger/handover": request,
		} {
			if _, err := FetchWith(token, b.URL+route, body); err == nil || !strings.Contains(err.Error(), "answered 401") {
				t.Errorf("%s with the token %q gives %v", route, token, err)
			}
		}
	}
	for _, route := range []string{"/status", "/health/liveness", "/health/readiness", "/metrics"} {
		WaitOK(t, b.URL+route)
	}
	held, err := b.Metric("berth_promises")
	Must(t, err)
	equal(t, "promises", held, 0)

	_, err = FetchWith("right", b.URL+"/predicate", request)
	Must(t, err)
	b.WaitMetric(1, "berth_promises")
}

// A kubelet updates each pod's copy of a Secret in its own time, so the three files change in any order.
func TestTokenIsRotatedWithNoFailedCallAndNeverShown(t *testing.T) {
	c := start(t)
	c.AddNodes(splitNodes()...)
	c.Provision(quick)
	const secret = "zebra"
	recording := filepath.Join(t.TempDir(), "calls.jsonl")
	files := []string{WriteFile(t, "token", secret), WriteFile(t, "token", secret), WriteFile(t, "token", secret)}
	first := c.Berth(lease, "BERTH_EXTENDER_TOKEN_FILE="+files[0], "BERTH_LOG_LEVEL=debug", "BERTH_RECORD="+recording)
	owner(t, []*Berth{first})
	follower := c.Berth(lease, "BERTH_EXTENDER_TOKEN_FILE="+files[1], "BERTH_LOG_LEVEL=debug")
	relay := RelayTo(t, follower.URL, "--extender-token-file", files[2], "--log-level=debug")
	c.Schedule(relay.Scheduler())
	addSplitPods(c, "ssd", 6)
	stir(c)

	for round, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}, {0, 2, 1}} {
		token := secret + strings.Repeat("s", round+1)
		for _, i := range order {
			Must(t, os.WriteFile(files[i]+".new", []byte(token), 0o600))
			Must(t, os.Rename(files[i]+".new", files[i]))
			time.Sleep(1500 * time.Millisecond) // Calls go on meanwhile.
		}
		expectStoragePodPlaced(t, c, time.Now())
	}
	equal(t, "calls that the relay answered itself", relay.AnsweredAlone(), 0)
	failed, err := follower.Metric("berth_ledger_forwards_total", "failed")
	Must(t, err)
	equal(t, "calls that the follower could not pass on", failed, 0)
	if _, err := FetchWith(secret, first.URL+"/ledger", nil); err == nil {
		t.Error("the first token still works")
	}

	shown := first.Function.Log() + first.Sidecar.Log() + follower.Function.Log() + relay.Log()
	for _, url := range []string{first.URL + "/metrics", follower.URL + "/metrics", relay.URL + "/metrics", relay.URL + "/relay"} {
		page, err := Fetch(url, nil)
		Must(t, err)
		shown += string(page)
	}
	first.Stop()
	recorded, err := os.ReadFile(recording)
	Must(t, err)
	equal(t, "the recording has calls", strings.Contains(string(recorded), "split-0"), true)
	equal(t, "a log, a metric or the recording has the token", strings.Contains(shown+string(recorded), secret), false)
}

func TestBadTokenFileStopsTheStart(t *testing.T) {
	t.Parallel()
	for file, words := range map[string]string{filepath.Join(t.TempDir(), "none"): "no such file", WriteFile(t, "token", " \n"): "empty"} {
		for _, command := range [][]string{{"serve"}, {"relay", "--upstream=http://127.0.0.1:1"}} {
			Run(t, append(command, "--listen", FreeAddress(t), "--extender-token-file", file)...).Expect(t, 2, "extender-token-file", words)
		}
	}
}
