package function

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/object"
)

func TestOwnership(t *testing.T) {
	self, other, nobody := &events.Owner{Address: "a:1", Self: true}, &events.Owner{Address: "b:1"}, &events.Owner{}
	var o ownership
	now := time.Unix(1e9, 0)
	beats := func(owner *events.Owner, seconds int) {
		for o.heartbeat(now, owner, events.News{}); seconds > 0; seconds-- {
			now = now.Add(time.Second)
			o.heartbeat(now, owner, events.News{})
		}
	}
	for i, step := range []struct {
		do   func()
		want role
	}{
		{func() { beats(nil, 1) }, roleAlone},
		{func() { beats(self, 2) }, roleNewOwner},
		{func() { beats(self, 1) }, roleOwner},
		{func() { now = now.Add(3 * time.Second) }, roleOrphan},
		{func() { beats(self, 2) }, roleNewOwner},
		{func() { beats(other, 0) }, roleFollower},
		{func() { now = now.Add(time.Minute) }, roleFollower},
		{func() { beats(nobody, 14) }, roleOrphan},
		{func() { beats(nobody, 1) }, roleFallback},
		{func() { now = now.Add(3 * time.Second) }, roleOrphan},
		{func() { beats(self, 5); o.resign(now); beats(self, 1) }, roleOrphan},
	} {
		if step.do(); o.role(now) != step.want {
			t.Fatalf("after step %d the role is %d, want %d", i, o.role(now), step.want)
		}
	}
}

func TestFollowerForwardsOnceAndFallsBackAfterFifteenSeconds(t *testing.T) {
	var marks []string
	owner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			marks = append(marks, r.Header.Get(forwardedHeader))
		}
		writeJSON(w, []byte(`{"NodeNames":["from the owner"]}`))
	}))
	defer owner.Close()
	f, s := sharing(t, &events.Owner{Address: strings.TrimPrefix(owner.URL, "http://")})
	const request = storagePod + `"NodeNames":["a"]}`
	expect(t, f, "POST /predicate", request, 200, "from the owner")
	expect(t, f, "POST /predicate", `{"Pod":{},"NodeNames":["a"]}`, 200, `["a"]`)
	expect(t, f, "POST /prioritize", request, 200, `"Host":"a"`)

	forwarded, answer := httptest.NewRequest(http.MethodPost, "/predicate", strings.NewReader(request)), httptest.NewRecorder()
	forwarded.Header.Set(forwardedHeader, "true")
	if f.Handle(answer, forwarded); !strings.Contains(answer.Body.String(), "changing hands") || strings.Join(marks, ",") != "true" {
		t.Errorf("a forwarded request got %q, and the owner saw the marks %q", answer.Body, marks)
	}

	owner.Close()
	expect(t, f, "POST /predicate", request, 200, "owner is out of reach")
	s.ownership.unreachable.first, s.ownership.heard = time.Now().Add(-events.FallbackTime), time.Now()
	expect(t, f, "POST /predicate", request, 200, `"NodeNames":["a"]`)
	expect(t, f, "GET /metrics", "", 200, `berth_ledger_forwards_total{outcome="fallback"} 1`)
}

// sharing is a synced replica whose last heartbeat named the owner.
func sharing(t *testing.T, owner *events.Owner) (*Function, *service) {
	t.Helper()
	f := started(t, map[string]string{"BERTH_FEED": "sidecar", "BERTH_EVENTS_LISTEN": "127.0.0.1:0"})
	s := f.service.Load()
	s.apply(t.Context(), events.Batch{
		Changes: engine.Sync([]object.Object{&object.Node{Key: object.Key{Name: "a"}, Capacity: map[string]string{"capacity.topolvm.io/ssd": "5"}}}),
		Beat:    true, Owner: owner,
	})
	return f, s
}

func TestReplicaWithoutItsSidecarForwardsAndClosesItsConnections(t *testing.T) {
	owner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, []byte(`"from the owner"`)) }))
	defer owner.Close()
	const request = storagePod + `"NodeNames":["a"]}`
	connection := func(f *Function) string {
		answer := httptest.NewRecorder()
		f.Handle(answer, httptest.NewRequest(http.MethodPost, "/predicate", strings.NewReader(request)))
		return answer.Header().Get("Connection")
	}
	var follower *Function
	for _, heard := range []*events.Owner{{Address: "a:1", Self: true}, {Address: strings.TrimPrefix(owner.URL, "http://")}} {
		f, s := sharing(t, heard)
		expect(t, f, "GET /health/readiness", "", 200, "ok")
		before := connection(f)
		s.ownership.heard = time.Now().Add(-events.LapseTime)
		expect(t, f, "GET /health/readiness", "", 503, "heartbeats have stopped")
		if after := connection(f); before != "" || after != "close" {
			t.Errorf("with the owner %+v, Connection is %q and then %q", heard, before, after)
		}
		follower = f
	}
	expect(t, follower, "POST /predicate", request, 200, "from the owner")
	expect(t, follower, "POST /prioritize", request, 200, "from the owner")
	expect(t, follower, "POST /preempt", storagePod+`"NodeNameToVictims":{"a":{}}}`, 200, "from the owner")
	expect(t, follower, "POST /same-node/prioritize", `{"Pod":{"metadata":{"labels":{"runner-pod":"r"}}},"NodeNames":["a"]}`, 200, "from the owner")
	expect(t, follower, "POST /predicate", `{"Pod":{},"NodeNames":["a"]}`, 200, "from the owner") // It may not know of kept room.

	owner.Close()
	expect(t, follower, "POST /predicate", request, 200, "owner is out of reach")
	expect(t, follower, "POST /prioritize", request, 200, `"Host":"a"`)
	expect(t, follower, "POST /predicate", `{"Pod":{},"NodeNames":["a"]}`, 200, `["a"]`)
}

func TestSuccessorWakesUntilItsPredecessorHasLeftTheService(t *testing.T) {
	_, s := sharing(t, &events.Owner{Address: "b:1"})
	beat := events.Batch{Beat: true, Owner: &events.Owner{Address: "a:1", Self: true}}
	s.apply(t.Context(), beat)
	for _, step := range []struct {
		owned time.Duration
		wake  bool
	}{{events.QuietTime, true}, {events.EndpointLag, true}, {events.LapseTime + events.EndpointLag, false}} {
		s.ownership.since = time.Now().Add(-step.owned)
		s.ownership.term.completeAt = s.ownership.since.Add(events.QuietTime)
		if s.apply(t.Context(), beat) != step.wake {
			t.Errorf("after %v as the owner, want wake %v", step.owned, step.wake)
		}
	}
}
