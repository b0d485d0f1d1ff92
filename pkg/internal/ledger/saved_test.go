package ledger

import (
	"encoding/json"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// Live types carry some of the recording format's keys, so a change to one of them must not change these.
func TestSaveWritesTheKeysThatRestoreRead(t *testing.T) {
	for name, saved := range map[string]string{
		"an account with every key": `{"version": 2, "heard": "2026-01-01T00:00:01Z", "accounts": [{
			"node": "a", "class": "ssd", "generic": true, "total": 100, "ceiling": 120, "unfreed": 110,
			"events": {"figureChanged": "2026-01-01T00:00:02Z", "figureRose": "2026-01-01T00:00:03Z",
				"totalLowered": "2026-01-01T00:00:04Z", "unfreed": "2026-01-01T00:00:05Z"},
			"raises": [{"at": "2026-01-01T00:00:06Z", "total": 105}],
			"history": [{"at": "2026-01-01T00:00:07Z", "claimed": 1, "made": 2, "figure": 3}, {"at": "2026-01-01T00:00:08Z"}],
			"charges": [{"namespace": "shop", "name": "data", "uid": "u", "volume": "pv", "sizes": [9, 7, 8],
				"claimed": 6, "made": 5, "lingers": true, "byDefault": true, "unproven": true,
				"madeAt": "2026-01-01T00:00:09Z", "until": "2026-01-01T00:00:10Z",
				"since": "2026-01-01T00:00:11Z", "deletedAt": "2026-01-01T00:00:12Z"}]}]}`,
		"an account with the fewest": `{"version": 2, "heard": "2026-01-01T00:00:01Z", "accounts": [{
			"node": "a", "class": "ssd", "total": 0, "charges": [{"name": "pv", "sizes": [0, 0, 0], "claimed": 0, "made": 0}]}]}`,
		"a claim's hold": `{"version": 2, "heard": "2026-01-01T00:00:01Z",
			"accounts": [{"node": "a", "class": "ssd", "generic": true, "total": 100}],
			"holds": [{"claim": {"name": "data"}, "class": "ssd", "generic": true, "bytes": 10,
				"since": "2026-01-01T00:00:02Z", "until": "2026-01-01T00:00:03Z",
				"pods": [{"name": "db"}], "nodes": ["a"], "volumes": ["pv"], "landing": true, "ahead": true}]}`,
		"a hold of requests": `{"version": 2, "heard": "2026-01-01T00:00:01Z",
			"holds": [{"claim": {"name": "pod/job"}, "class": "", "bytes": 0,
				"since": "2026-01-01T00:00:02Z", "until": "2026-01-01T00:00:03Z", "pods": null, "nodes": ["a"],
				"compute": {"own": {"milliCPU": 1, "memory": 2, "others": {"example.com/gpu": 3}}, "job": {"milliCPU": 4},
					"priority": 5, "claims": [{"name": "data"}], "runner": {"name": "runner"}, "kept": {"memory": 6}, "pinned": true}}]}`,
		"the rest": `{"version": 2, "heard": "2026-01-01T00:00:01Z", "steadyBeats": 3,
			"failures": [{"pod": {"name": "db"}, "count": 2}],
			"refusals": [{"claim": {"name": "data"}, "uid": "u", "node": "a", "until": "2026-01-01T00:00:02Z"}],
			"waiters": [{"pod": {"name": "db"}, "priority": 7, "nodes": ["a"]}],
			"outages": [["2026-01-01T00:00:03Z", "2026-01-01T00:00:04Z"]], "cancelledAt": {"shop": "2026-01-01T00:00:05Z"},
			"writeDelay": 1000, "writeDelaySeen": "2026-01-01T00:00:06Z"}`,
	} {
		t.Run(name, func(t *testing.T) {
			nodes := state.NewNodes()
			nodes.Set("a", &object.Node{Key: state.Named("a")})
			l := New(nodes)
			if err := l.Restore([]byte(saved)); err != nil {
				t.Fatal(err)
			}
			written, err := json.Marshal(l.Save())
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(canonical(t, []byte(saved)), canonical(t, written)); diff != "" {
				t.Errorf("the saved ledger differs (-read +written):\n%s", diff)
			}
		})
	}
}

func canonical(t *testing.T, value jsontext.Value) string {
	t.Helper()
	if err := value.Canonicalize(jsontext.Multiline(true)); err != nil {
		t.Fatal(err)
	}
	return string(value)
}
