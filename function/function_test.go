package function

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

func started(t *testing.T, variables map[string]string) *Function {
	t.Helper()
	f := &Function{}
	variables["BERTH_LOG_LEVEL"] = "error"
	if err := f.Start(t.Context(), variables); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Stop(t.Context()); err != nil {
			t.Error(err)
		}
	})
	return f
}

func expect(t *testing.T, f *Function, request, body string, status int, words string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	answer := httptest.NewRecorder()
	f.Handle(answer, httptest.NewRequest(method, path, strings.NewReader(body)))
	if answer.Code != status || !strings.Contains(answer.Body.String(), words) {
		t.Errorf("%s: got %d %.400q, want %d %q", request, answer.Code, answer.Body, status, words)
	}
}

const storagePod = `{"Pod":{"metadata":{"annotations":{"capacity.topolvm.io/ssd":"1"}}},`

func TestRoutes(t *testing.T) {
	f := started(t, map[string]string{})
	expect(t, f, "GET /status", "", 200, "ok")
	expect(t, f, "GET /health/readiness", "", 200, "ok")
	expect(t, f, "GET /predicate", "", 405, "")
	expect(t, f, "POST /status", "", 405, "")
	expect(t, f, "POST /mutate", "{}", 404, "")
	expect(t, f, "GET /debug/pprof/", "", 404, "")
	expect(t, f, "POST /prioritize", `{"Pod":{}}`, 400, "neither Nodes nor NodeNames")
	expect(t, f, "POST /predicate", `{"Pod":{},"NodeNames":["a"]}`, 200, `"NodeNames":["a"]`)
	expect(t, f, "POST /predicate", storagePod+`"NodeNames":["a"]}`, 200, `"Error":"berth is not ready: node names need a snapshot`)
	expect(t, f, "POST /preempt", storagePod+`"NodeNameToVictims":{"a":{}}}`, 200, `{"a":`)
	expect(t, f, "POST /same-node/prioritize", `{"Pod":{"metadata":{"labels":{"runner-pod":"r"}}},"NodeNames":["a"]}`, 200, `[{"Host":"a","Score":0}]`)
	expect(t, f, "GET /metrics", "", 200, `berth_same_node_lookups_total{outcome="no_snapshot"} 1`)
	expect(t, f, "GET /metrics", "", 200, `berth_request_duration_seconds_count{code="400",verb="prioritize"} 1`)
}

func TestLifecycle(t *testing.T) {
	f := &Function{}
	expect(t, f, "GET /status", "", 200, "ok")
	expect(t, f, "POST /predicate", "{}", 200, `"Error":"berth is not ready: it is starting"`)
	if err := f.Start(t.Context(), map[string]string{"BERTH_DEFAULT_DIVISOR": "0"}); err == nil {
		t.Error("bad settings were accepted")
	}
	probes := func(f *Function, want bool) {
		t.Helper()
		ready, _ := f.Ready(t.Context())
		if alive, _ := f.Alive(t.Context()); ready != want || !alive {
			t.Errorf("ready %v and alive %v, want %v and true", ready, alive, want)
		}
	}
	probes(f, false)

	unfed := started(t, map[string]string{"BERTH_FEED": "sidecar", "BERTH_EVENTS_LISTEN": "127.0.0.1:0"})
	probes(unfed, false)
	expect(t, unfed, "GET /health/readiness", "", 503, "no fresh snapshot")
	expect(t, unfed, "POST /events", "[]", 404, "")

	f = started(t, map[string]string{})
	probes(f, true)
	if err := f.Stop(t.Context()); err != nil {
		t.Error(err)
	}
	probes(f, false)
}

func TestClassNamesFromRequestsStayTextAndBounded(t *testing.T) {
	f := started(t, map[string]string{})
	ask := func(class string) {
		expect(t, f, "POST /predicate", `{"Pod":{"metadata":{"annotations":{"capacity.topolvm.io/`+class+`":"1"}}},"Nodes":{"items":[{}]}}`, 200, "no capacity annotation")
	}
	ask(`x\"} 1\nforged 1`)
	expect(t, f, "GET /metrics", "", 200, `class="x\"} 1\nforged 1"`)
	for i := range 600 {
		ask(strconv.Itoa(i))
	}
	expect(t, f, "GET /metrics", "", 200, `berth_rejections_total{otel_metric_overflow="true"}`)
}

func TestShadowPassesAnswersAndFailuresOn(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/prioritize" {
			_, _ = io.WriteString(w, `[{"Host":"a","Score":7}]`)
		} else {
			http.Error(w, "bad request", http.StatusBadRequest)
		}
	}))
	defer other.Close()
	f := started(t, map[string]string{"BERTH_SHADOW_OF": other.URL + "/"})
	const request = storagePod + `"Nodes":{"items":[{"metadata":{"name":"a"}}]}}`
	expect(t, f, "POST /prioritize", request, 200, `"Score":7`)
	expect(t, f, "POST /predicate", request, 400, "bad request")
	expect(t, f, "GET /metrics", "", 200, `berth_shadow_comparisons_total{outcome="disagreed",verb="prioritize"} 1`)
	expect(t, f, "GET /metrics", "", 200, `berth_shadow_comparisons_total{outcome="failed",verb="predicate"} 1`)
}

func TestReviewPastItsLimitIsRefused(t *testing.T) {
	s, answer := started(t, map[string]string{}).service.Load(), httptest.NewRecorder()
	s.mutate(answer, httptest.NewRequest(http.MethodPost, "/mutate", bytes.NewReader(make([]byte, 16<<20+1))))
	if answer.Code != http.StatusRequestEntityTooLarge || !strings.Contains(answer.Body.String(), "limit of 16 MiB") {
		t.Errorf("got %d %q, want 413", answer.Code, answer.Body)
	}
}

func TestBodyIsReadWholeAndChargedOnlyAsItArrives(t *testing.T) {
	const limit = 4 << 20
	var budget bodyBudget
	var b body
	for _, size := range []int{0, 1, firstRead - 1, firstRead, firstRead + 1, limit, limit + 1} {
		for _, declared := range []int64{int64(size), -1} {
			content := bytes.Repeat([]byte{byte(size)}, size)
			refused := budget.read(&b, &http.Request{ContentLength: declared, Body: io.NopCloser(iotest.HalfReader(bytes.NewReader(content)))}, limit)
			if size <= limit && (refused != nil || !bytes.Equal(b.bytes, content)) || size > limit && refused.status != http.StatusRequestEntityTooLarge {
				t.Errorf("%d bytes, declared as %d: read %d, refusal %v", size, declared, len(b.bytes), refused)
			}
			budget.release(&b)
		}
	}
	refused := budget.read(&b, &http.Request{ContentLength: limit, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, limit)
	if refused.status != http.StatusBadRequest || budget.used.Load() > firstRead {
		t.Errorf("an abandoned body: refusal %v, %d bytes charged", refused, budget.used.Load())
	}
	if budget.release(&b); budget.used.Load() != 0 {
		t.Errorf("%d bytes stay charged", budget.used.Load())
	}
}

func TestDecodingCountsAgainstTheBudget(t *testing.T) {
	f := started(t, map[string]string{})
	s := f.service.Load()
	const others = maxInFlightBytes - 1<<20
	s.bodies.used.Store(others)
	empties := strings.Repeat("{},", 10_000) + "{}"
	pod := `{"spec":{"volumes":[` + empties + `]}}`
	expect(t, f, "POST /predicate", `{"Pod":{},"NodeNames":["a"]}`, 200, `["a"]`)
	expect(t, f, "POST /predicate", `{"Pod":`+pod+`,"NodeNames":["a"]}`, 503, "limit of 512 MiB")
	expect(t, f, "POST /predicate", `{"Pod":{},"Nodes":{"items":[`+empties+`]}}`, 503, "limit of 512 MiB")
	expect(t, f, "POST /preempt", `{"Pod":{},"NodeNameToVictims":{"a":{"Pods":[`+empties+`]}}}`, 503, "limit of 512 MiB")

	answer := httptest.NewRecorder()
	s.mutate(answer, httptest.NewRequest(http.MethodPost, "/mutate", strings.NewReader(
		`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"kind":{"kind":"Pod"},"operation":"CREATE","object":`+pod+`}}`)))
	if got := answer.Body.String(); !strings.Contains(got, `"allowed":true`) || !strings.Contains(got, "no memory to spare") {
		t.Errorf("the webhook answered %q", got)
	}
	if used := s.bodies.used.Load(); used != others {
		t.Errorf("%d bytes stay charged", used-others)
	}
}
