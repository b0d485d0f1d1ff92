package function

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/object"
)

// A replica knows node a, which has room for one of the pods first and second. The test plays its sidecar.
type replica struct {
	*Function
	*service
	t       *testing.T
	address string
}

func podWithClaim(name string) (*object.Pod, *object.Claim) {
	key := object.Key{Namespace: "default", Name: name}
	return &object.Pod{Key: key, UID: name, Volumes: []object.PodVolume{{Name: "data", Claim: name}}},
		&object.Claim{Key: key, UID: name, ClaimSpec: object.ClaimSpec{Class: new("ssd"), Size: 6 << 30}}
}

func newReplica(t *testing.T) *replica {
	f := started(t, map[string]string{"BERTH_FEED": "sidecar", "BERTH_EVENTS_LISTEN": "127.0.0.1:0"})
	server := httptest.NewServer(http.HandlerFunc(f.Handle))
	t.Cleanup(server.Close)
	r := &replica{f, f.service.Load(), t, strings.TrimPrefix(server.URL, "http://")}
	first, firstClaim := podWithClaim("first")
	second, secondClaim := podWithClaim("second")
	r.engine.Apply(engine.Sync([]object.Object{
		&object.Node{Key: object.Key{Name: "a"}, Capacity: map[string]string{"capacity.topolvm.io/ssd": "10Gi"}},
		&object.StorageClass{Key: object.Key{Name: "ssd"}, Provisioner: "topolvm.io", DeviceClass: "ssd", WaitForFirstConsumer: true},
		first, firstClaim, second, secondClaim,
	})...)
	return r
}

func (r *replica) term() string { return r.address + "/secret" }

func (r *replica) hearThatItOwns(predecessor string) {
	r.apply(r.t.Context(), events.Batch{
		Beat: true, Owner: &events.Owner{Address: r.address, Self: true}, News: events.News{Term: r.term(), Predecessor: predecessor},
	})
}

// settledOwner has been the owner for longer than the quiet time.
func settledOwner(t *testing.T) *replica {
	r := newReplica(t)
	r.hearThatItOwns("")
	r.ownership.tookOver(time.Now(), r.term(), true)
	return r
}

func (r *replica) loseSidecar() {
	r.ownership.mu.Lock()
	defer r.ownership.mu.Unlock()
	r.ownership.heard = time.Now().Add(-events.LapseTime)
}

func (r *replica) ask(name, words string) (ready string) {
	r.t.Helper()
	pod, _ := podWithClaim(name)
	body := extender.Encode(engine.Request{Verb: engine.Predicate, Pod: pod, Nodes: []engine.Candidate{{Name: []byte("a")}}})
	answer := httptest.NewRecorder()
	r.Handle(answer, httptest.NewRequest(http.MethodPost, "/predicate", strings.NewReader(string(body))))
	if !strings.Contains(answer.Body.String(), words) {
		r.t.Errorf("%s got %s, want %s", name, answer.Body, words)
	}
	return answer.Header().Get(relay.ReadyHeader)
}

const (
	passesA  = `"NodeNames":["a"]`
	promised = "promised to other pods"
)

func TestOwnerWithoutItsSidecarLearnsOfItsSuccessor(t *testing.T) {
	old, next := settledOwner(t), newReplica(t)
	old.ask("first", passesA)
	old.loseSidecar()
	if ready := old.ask("second", "no replica owns the ledger"); ready != "false" {
		t.Errorf("with nobody to ask, it says that ready is %q", ready)
	}

	next.hearThatItOwns(old.term())
	next.ask("first", passesA)
	if ready := old.ask("first", passesA); ready != "true" {
		t.Errorf("with the owner's answer, it says that ready is %q", ready)
	}
	old.hearThatItOwns("") // Its sidecar resumes, and has not read the Lease yet.
	if role := old.ownership.role(time.Now()); role != roleFollower {
		t.Errorf("the former owner's role is %d", role)
	}

	next.loseSidecar()
	if ready := old.ask("first", "out of reach"); ready != "false" {
		t.Errorf("with an owner that is no better informed, it says that ready is %q", ready)
	}
}

func TestSuccessorDecidesAtOnceWithThePreviousHolds(t *testing.T) {
	old, next := settledOwner(t), newReplica(t)
	old.ask("first", passesA)
	next.hearThatItOwns(old.term())
	next.ask("second", promised)
}

func TestSuccessorWaitsIfItGetsNoHolds(t *testing.T) {
	unsettled, taken := newReplica(t), settledOwner(t)
	unsettled.hearThatItOwns("")
	taken.ownership.handOver(time.Now(), taken.term(), events.Owner{Address: "127.0.0.1:1"})
	for name, predecessor := range map[string]string{
		"it is gone":                      "127.0.0.1:1/secret",
		"it has restarted":                newReplica(t).term(),
		"it was waiting itself":           unsettled.term(),
		"it has handed them over already": taken.term(),
	} {
		t.Run(name, func(t *testing.T) {
			next := newReplica(t)
			next.hearThatItOwns(predecessor)
			next.ask("first", "waits for earlier holds to settle")
		})
	}
}

func TestOnlyAReaderOfTheLeaseIsHandedTheLedger(t *testing.T) {
	owner := settledOwner(t)
	for _, tc := range []struct {
		handOverRequest
		status int
	}{
		{handOverRequest{"", "127.0.0.1:1"}, http.StatusConflict},
		{handOverRequest{owner.address + "/guess", "127.0.0.1:1"}, http.StatusConflict},
		{handOverRequest{owner.term(), "127.0.0.1:1/path"}, http.StatusBadRequest},
	} {
		body, _ := json.Marshal(tc.handOverRequest)
		expect(t, owner.Function, "POST /ledger/handover", string(body), tc.status, "")
	}
	expect(t, newReplica(t).Function, "POST /ledger/handover", `{"successor":"127.0.0.1:1"}`, http.StatusConflict, "")
	owner.ask("first", passesA)
}

func TestCallFollowsTwoChangesOfOwner(t *testing.T) {
	first, second, third := settledOwner(t), newReplica(t), newReplica(t)
	second.hearThatItOwns(first.term())
	second.ask("first", passesA)
	third.hearThatItOwns(second.term())
	third.ask("first", passesA)
	first.loseSidecar()
	first.ask("first", passesA)
	expect(t, second.Function, "GET /metrics", "", 200, fmt.Sprintf(`berth_ledger_forwards_total{outcome=%q} 1`, forwardAnswered))
}

func TestOwnerGoesOnAtOnceIfNobodyCameBetween(t *testing.T) {
	owner := settledOwner(t)
	owner.apply(t.Context(), events.Batch{Beat: true, Owner: &events.Owner{}}) // A renewal is overdue.
	owner.hearThatItOwns("")
	owner.ask("first", passesA)

	owner.apply(t.Context(), events.Batch{ // Its sidecar has restarted.
		Beat: true, Owner: &events.Owner{Address: owner.address, Self: true}, News: events.News{Term: "next", Predecessor: owner.term()},
	})
	owner.ask("first", passesA)
}
