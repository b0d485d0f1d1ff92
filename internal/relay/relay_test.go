package relay

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/settings"
	"github.com/berth/berth/pkg/telemetry"
)

const (
	forever    = time.Duration(math.MaxInt64)
	plainPod   = `{"Pod":{},"NodeNames":["a"]}`
	storagePod = `{"Pod":{"spec":{"volumes":[{"persistentVolumeClaim":{"claimName":"data"}}]}},"NodeNames":["a"]}`
	passesA    = `"NodeNames":["a"]`
)

// relayTo does not probe by itself.
func relayTo(t *testing.T, grace time.Duration, berth http.HandlerFunc) *relay {
	t.Helper()
	server := httptest.NewServer(berth)
	t.Cleanup(server.Close)
	r, err := newRelay(t.Context(), &settings.Settings{Upstream: server.URL, OutageGrace: grace}, &telemetry.Telemetry{Log: zap.NewNop(), Meter: noop.Meter{}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *relay) expect(t *testing.T, route, body string, status int, words string) []byte {
	t.Helper()
	answer := httptest.NewRecorder()
	r.routes(http.NotFoundHandler()).ServeHTTP(answer, httptest.NewRequest(http.MethodPost, route, strings.NewReader(body)))
	if answer.Code != status || !strings.Contains(answer.Body.String(), words) {
		t.Errorf("%s for %.100s: got %d %.200q, want %d %q", route, body, answer.Code, answer.Body, status, words)
	}
	return answer.Body.Bytes()
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// failures are the ways in which a replica can fail a call at once.
var failures = map[string]http.HandlerFunc{
	"it drops the connection": drop,
	"it breaks off its answer": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, `{"NodeNames":`)
	},
	"its proxy cannot reach it": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
	"it has another token":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
	"it is not ready": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(ReadyHeader, "false")
		_, _ = io.WriteString(w, `{"Error":"the snapshot is stale"}`)
	},
}

func TestFailedCallIsMadeOnceMoreOnANewConnection(t *testing.T) {
	for name, fail := range failures {
		for _, padding := range []int{0, 2 * spoolMemory} {
			t.Run(fmt.Sprint(name, " ", padding), func(t *testing.T) {
				var mu sync.Mutex
				var connections []string
				r := relayTo(t, forever, func(w http.ResponseWriter, req *http.Request) {
					body, _ := io.ReadAll(req.Body)
					mu.Lock()
					connections = append(connections, req.RemoteAddr)
					fails := len(connections) > 1 && req.RemoteAddr == connections[0]
					mu.Unlock()
					if fails {
						fail(w, req)
					} else {
						_, _ = w.Write(body)
					}
				})
				request := storagePod + strings.Repeat(" ", padding)
				for range 2 {
					r.expect(t, "/predicate", request, http.StatusOK, request)
				}
				mu.Lock()
				defer mu.Unlock()
				if len(connections) != 3 || connections[1] != connections[0] {
					t.Errorf("the calls came on %v", connections)
				}
			})
		}
	}
}

func TestOnlyPodsThatNeedBerthWaitForIt(t *testing.T) {
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			calls := make(chan struct{}, 100)
			r := relayTo(t, forever, func(w http.ResponseWriter, req *http.Request) {
				calls <- struct{}{}
				fail(w, req)
			})
			for pod, words := range map[string]string{
				`{}`: passesA, `{"spec":{"volumes":[{"emptyDir":{}}]}}`: passesA, `{"metadata":{"labels":{"runner-pod":"r"}}}`: passesA,
				`{"spec":{"volumes":[{"persistentVolumeClaim":{"claimName":"data"}}]}}`:      "the relay cannot reach it",
				`{"spec":{"volumes":[{"name":"v","ephemeral":{"volumeClaimTemplate":{}}}]}}`: "the relay cannot reach it",
				`{"metadata":{"annotations":{"berth.local/job-requests":"cpu=3"}}}`:          "the relay cannot reach it",
				`{"metadata":{"annotations":{"capacity.topolvm.io/ssd":"1"}}}`:               "the relay cannot reach it",
			} {
				r.expect(t, "/predicate", `{"NodeNames":["a"],"Nodes":null,"pod":`+pod+`}`, http.StatusOK, words)
			}
			r.expect(t, "/preempt", storagePod, http.StatusServiceUnavailable, "the relay cannot reach it")
			r.expect(t, "/prioritize", storagePod, http.StatusOK, "[]")
			r.expect(t, "/same-node/prioritize", plainPod, http.StatusOK, "[]")
			if len(calls) != 2 {
				t.Errorf("berth was called %d times, want twice for the first pod", len(calls))
			}
		})
	}
}

func TestMalformedRequestIsNoOutage(t *testing.T) {
	r := relayTo(t, 0, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no Pod", http.StatusBadRequest) })
	r.expect(t, "/predicate", `{}`, http.StatusBadRequest, "no Pod")
	if status := r.outage.status(time.Now()); status.State != Relaying {
		t.Errorf("the status is %+v", status)
	}

	alone := relayTo(t, 0, drop)
	for _, body := range []string{``, `[]`, `{}`, `{"Pod":1}`, `{"Pod":{},"NodeNames":["a"`, `{"Pod":{},"Nodes":{"items":{}}}`} {
		alone.expect(t, "/predicate", body, http.StatusBadRequest, "cannot be read")
	}
}

func roundTrip[Args, Result extenderv1.ExtenderArgs | extenderv1.ExtenderFilterResult | extenderv1.ExtenderPreemptionArgs | extenderv1.ExtenderPreemptionResult](
	t *testing.T, route string, args Args, want Result,
) {
	t.Helper()
	body, _ := json.Marshal(args)
	var got Result
	if err := json.Unmarshal(relayTo(t, 0, drop).expect(t, route, string(body), http.StatusOK, ""), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", route, diff)
	}
}

func TestAfterTheGraceEveryNodePassesInTheRequestsForm(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "uid", Annotations: map[string]string{"berth.local/job-requests": "cpu=1"}}}
	names, nodes, none := &[]string{}, &corev1.NodeList{}, extenderv1.FailedNodesMap{}
	for i := range 200 {
		*names = append(*names, fmt.Sprint(`node-"`, i))
		nodes.Items = append(nodes.Items, corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("node-", i), Annotations: map[string]string{"padding": strings.Repeat("é", 5000+i)},
		}})
	}
	for _, args := range []extenderv1.ExtenderArgs{{Pod: pod, NodeNames: names}, {Pod: pod, Nodes: nodes}, {Pod: pod, NodeNames: &[]string{}}} {
		roundTrip(t, "/predicate", args, extenderv1.ExtenderFilterResult{
			Nodes: args.Nodes, NodeNames: args.NodeNames, FailedNodes: none, FailedAndUnresolvableNodes: none,
		})
	}

	byUID := map[string]*extenderv1.MetaVictims{"a": {Pods: []*extenderv1.MetaPod{{UID: "uid"}}, NumPDBViolations: 1}}
	whole := map[string]*extenderv1.Victims{"a": {Pods: []*corev1.Pod{pod}, NumPDBViolations: 1}}
	for _, args := range []extenderv1.ExtenderPreemptionArgs{{Pod: pod, NodeNameToMetaVictims: byUID}, {Pod: pod, NodeNameToVictims: whole}} {
		roundTrip(t, "/preempt", args, extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: byUID})
	}
}

func TestProbeBelievesReadinessOnlyOfABerthThatSaysNoMore(t *testing.T) {
	for name, tc := range map[string]struct {
		header    string
		readiness int
		reached   bool
	}{
		"a replica that is ready":              {"true", http.StatusOK, true},
		"one that can only pass calls on":      {"true", http.StatusServiceUnavailable, true},
		"one that cannot":                      {"false", http.StatusServiceUnavailable, false},
		"an older one that is ready":           {"", http.StatusOK, true},
		"an older one that is not":             {"", http.StatusServiceUnavailable, false},
		"another extender, with no such probe": {"", http.StatusNotFound, true},
	} {
		r := relayTo(t, forever, func(w http.ResponseWriter, req *http.Request) {
			if w.Header().Set(ReadyHeader, tc.header); req.Method == http.MethodGet {
				w.WriteHeader(tc.readiness)
			}
		})
		r.answered.Mark()
		if err := r.check(t.Context()); (err == nil) != tc.reached {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRelayIsNoUpstream(t *testing.T) {
	var r *relay
	r = relayTo(t, forever, func(w http.ResponseWriter, req *http.Request) { r.routes(http.NotFoundHandler()).ServeHTTP(w, req) })
	r.expect(t, "/predicate", storagePod, http.StatusOK, "upstream must be berth's own URL")
}
