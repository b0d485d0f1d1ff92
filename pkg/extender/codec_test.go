package extender

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const ssd = "capacity.topolvm.io/ssd"

// A writer makes JSON in every spelling that encoding/json reads alike.
type writer struct{ *rand.Rand }

func (w writer) pick(options ...string) string { return options[w.IntN(len(options))] }
func (w writer) space() string                 { return w.pick("", "", "", " ", "\n\t", "\r\n") }

func (w writer) orNull(value string) string {
	if w.IntN(12) == 0 {
		return "null"
	}
	return value
}

func (w writer) text(s string) string {
	var out strings.Builder
	for _, r := range s {
		switch {
		case r == '/' && w.IntN(4) == 0:
			out.WriteString(`\/`)
		case w.IntN(8) == 0:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, w.pick(`\u%04x`, `\u%04X`), unit)
			}
		default:
			quoted, _ := json.Marshal(string(r))
			out.Write(quoted[1 : len(quoted)-1])
		}
	}
	return `"` + out.String() + `"`
}

// field is a key of a struct, which matches in any case.
func (w writer) field(name, value string) string {
	return w.entry(strings.Map(func(r rune) rune {
		for range w.IntN(3) {
			r = unicode.SimpleFold(r)
		}
		return r
	}, name), value)
}

func (w writer) entry(key, value string) string {
	return w.space() + w.text(key) + w.space() + ":" + w.space() + value + w.space()
}

func (w writer) object(members ...string) string {
	w.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + w.space() + "}"
}

func (w writer) list(item func(i int) string) string {
	items := make([]string, w.IntN(7))
	for i := range items {
		items[i] = w.space() + item(i) + w.space()
	}
	return "[" + strings.Join(items, ",") + "]"
}

func (w writer) name(i int) string {
	return fmt.Sprint(w.pick("node-", `quo"te`, `back\`, "<&>", "tab\t", "ü☃", "😀", "}],"), i)
}

func (w writer) junk() string {
	return w.entry("unknown", w.pick(`{"name":"decoy","annotations":{"`+ssd+`":"1"}}`, `[[],{},-1.5e+3,true,null]`, w.text(`"}]\`)))
}

func (w writer) node(i int) string {
	annotations := w.object(w.entry(w.pick(ssd, ssd, ssd, "capacity.topolvm.io/SSD"), w.orNull(w.text(w.pick("0", "4294967296", "1Ti", "x")))), w.entry("other", `"{"`))
	metadata := w.object(w.field("name", w.text(w.name(i))), w.field("annotations", w.orNull(annotations)), w.field("labels", w.orNull(`{"name":"label"}`)), w.junk())
	return w.object(w.field("metadata", metadata), w.field("status", w.orNull(`{"images":[{"names":["a"]}]}`)), w.junk())
}

func (w writer) pod() string {
	annotations := w.object(w.entry(ssd, w.text(w.pick("1", "5Gi", "9Ti"))))
	return w.field("Pod", w.object(w.field("metadata", w.object(w.field("name", w.text(w.name(0))), w.field("annotations", w.orNull(annotations)))), w.junk()))
}

func (w writer) request() []byte {
	nodes, names := "null", "null"
	if w.IntN(2) == 0 {
		nodes = w.object(w.field("items", w.orNull(w.list(w.node))), w.field("metadata", "{}"), w.junk())
	} else {
		names = w.list(func(i int) string { return w.text(w.name(i)) })
	}
	return []byte(w.space() + w.object(w.pod(), w.field("Nodes", nodes), w.field("NodeNames", names), w.junk()) + w.space())
}

func unmarshal[T extenderv1.ExtenderArgs | extenderv1.ExtenderFilterResult | extenderv1.HostPriorityList |
	extenderv1.ExtenderPreemptionArgs | extenderv1.ExtenderPreemptionResult](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

// judge knows each name as a node whose room grows with its place in the list.
func judge(names []string, whole bool) *engine.Engine {
	policy := placement.Policy{Scoring: placement.Log2, DefaultDivisor: 1}
	if whole {
		return engine.New(engine.Config{Policy: policy, Mode: engine.NoSnapshot}, time.Now)
	}
	var nodes []object.Object
	for i, name := range names {
		nodes = append(nodes, &object.Node{Key: object.Key{Name: name}, Capacity: map[string]string{ssd: fmt.Sprint(i%4*4, "Gi")}})
	}
	return engine.NewFixed(policy, nodes)
}

func TestCodecAgreesWithKubeSchedulersTypes(t *testing.T) {
	var req Request
	for seed := range uint64(2000) {
		body := writer{rand.New(rand.NewPCG(seed, 0))}.request()
		args := unmarshal[extenderv1.ExtenderArgs](t, body)
		check := func(what, diff string) {
			if diff != "" {
				t.Fatalf("seed %d: %s (-want +got):\n%s\n%s", seed, what, diff, body)
			}
		}
		if err := req.Decode(engine.Predicate, body); err != nil {
			t.Fatalf("seed %d: %v in %s", seed, err, body)
		}
		check("the pod", cmp.Diff([]string{args.Pod.Name, args.Pod.Annotations[ssd]}, []string{req.Pod.Name, req.Pod.Capacity[ssd]}))

		var names []string
		var candidates []engine.Candidate
		if args.NodeNames != nil {
			names = *args.NodeNames
			for _, name := range names {
				candidates = append(candidates, engine.Candidate{Name: []byte(name)})
			}
		} else {
			for _, node := range args.Nodes.Items {
				candidate := engine.Candidate{Name: []byte(node.Name)}
				for key, value := range node.Annotations {
					if key != "other" {
						candidate.Figures = append(candidate.Figures, engine.Annotation{Key: []byte(key), Figure: placement.ParseFigure(value)})
					}
				}
				names, candidates = append(names, node.Name), append(candidates, candidate)
			}
		}
		check("the nodes", cmp.Diff(candidates, req.Nodes, cmpopts.EquateEmpty()))

		e := judge(names, req.Whole)
		decision := e.Decide(req.Request)
		want := extenderv1.ExtenderFilterResult{NodeNames: &[]string{}, FailedAndUnresolvableNodes: map[string]string{}}
		if req.Whole {
			want.NodeNames, want.Nodes = nil, &corev1.NodeList{}
		}
		answer := bytes.Join(req.Answer(&decision), nil)
		for i, name := range names {
			switch rejection := decision.RejectionOf(i); {
			case rejection != nil:
				want.FailedAndUnresolvableNodes[name] = rejection.Message
			case req.Whole:
				want.Nodes.Items = append(want.Nodes.Items, args.Nodes.Items[i])
			default:
				*want.NodeNames = append(*want.NodeNames, name)
			}
		}
		check("the verdicts", cmp.Diff(want, unmarshal[extenderv1.ExtenderFilterResult](t, answer), cmpopts.EquateEmpty()))

		var sent, returned struct {
			Nodes struct{ Items []json.RawMessage }
		}
		_, _ = json.Unmarshal(body, &sent), json.Unmarshal(answer, &returned)
		for _, node := range returned.Nodes.Items {
			check("a Node's bytes", cmp.Diff(true, slices.ContainsFunc(sent.Nodes.Items, func(n json.RawMessage) bool { return bytes.Equal(n, node) })))
		}

		req.Verb = engine.Prioritize
		decision = e.Decide(req.Request)
		var scores extenderv1.HostPriorityList
		for i, score := range decision.Scores {
			scores = append(scores, extenderv1.HostPriority{Host: names[i], Score: int64(score)})
		}
		check("the scores", cmp.Diff(scores, unmarshal[extenderv1.HostPriorityList](t, bytes.Join(req.Answer(&decision), nil)), cmpopts.EquateEmpty()))
	}
}

func TestPreemptionAgreesWithKubeSchedulersTypes(t *testing.T) {
	for seed := range uint64(300) {
		w := writer{rand.New(rand.NewPCG(seed, 1))}
		form, victim := "NodeNameToMetaVictims", func(i int) string { return w.object(w.field("UID", w.text(w.name(i)))) }
		if w.IntN(2) == 0 {
			form, victim = "NodeNameToVictims", func(i int) string {
				return w.object(w.field("metadata", w.object(w.field("uid", w.text(w.name(i))))), w.junk())
			}
		}
		var names, entries []string
		for i := range w.IntN(6) {
			names = append(names, w.name(i))
			entries = append(entries, w.entry(names[i], w.object(w.field("Pods", w.orNull(w.list(victim))), w.field("NumPDBViolations", w.orNull(fmt.Sprint(i))))))
		}
		body := []byte(w.object(w.pod(), w.field(form, w.object(entries...))))

		args := unmarshal[extenderv1.ExtenderPreemptionArgs](t, body)
		want := map[string]*extenderv1.MetaVictims{}
		for name, victims := range args.NodeNameToMetaVictims {
			want[name] = victims
		}
		for name, victims := range args.NodeNameToVictims {
			want[name] = &extenderv1.MetaVictims{NumPDBViolations: victims.NumPDBViolations}
			for _, pod := range victims.Pods {
				want[name].Pods = append(want[name].Pods, &extenderv1.MetaPod{UID: string(pod.UID)})
			}
		}
		var req Request
		if err := req.Decode(engine.Preempt, body); err != nil {
			t.Fatalf("seed %d: %v in %s", seed, err, body)
		}
		decision := judge(names, false).Decide(req.Request)
		for i, node := range req.Nodes {
			if decision.RejectionOf(i) != nil {
				delete(want, string(node.Name))
			}
		}
		got := unmarshal[extenderv1.ExtenderPreemptionResult](t, bytes.Join(req.Answer(&decision), nil))
		if diff := cmp.Diff(want, got.NodeNameToMetaVictims, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%s\n%s", seed, diff, body)
		}
	}
}

func nested(depth int) string {
	return `{"Pod":{},"Nodes":{"items":[{"x\\":"]]\"]]","y":` + strings.Repeat("[", depth-4) + strings.Repeat("]", depth-4) + `},{}]}}`
}

func names(count int) string {
	return `{"Pod":{},"NodeNames":[` + strings.Repeat(`"n",`, count-1) + `"n"]}`
}

var malformed = map[string]string{
	``:                               "invalid JSON at byte 0",
	`{"Pod":{},"NodeNames":["a",]}`:  "invalid JSON at byte 28",
	`{"Pod":{},"NodeNames":[]} {}`:   "after top-level value",
	`{"Pod":{},"NodeNames":[]} x`:    "after top-level value",
	`{"Pod":{},"Nodes":{"items":[{"`: "unexpected end",
	`[]`:                             "the request must be a JSON object",
	`null`:                           "has no Pod",
	`{"Pod":{}}`:                     "neither Nodes nor NodeNames",
	`{"Pod":7,"NodeNames":[]}`:       "Pod: ",
	`{"Pod":{},"NodeNames":[1]}`:     "each of NodeNames must be a JSON string",
	`{"Pod":{},"Nodes":{"items":[{"metadata":{"name":[]}}]}}`: "a Node's name must be",
	`{"Pod":{},"Nodes":{},"NodeNames":[]}`:                    "lists its nodes twice",
}

func TestDecodeNamesTheCause(t *testing.T) {
	cases := map[string]string{
		nested(200): "", nested(201): "limit of 200", nested(100_000): "limit of 200",
		names(20_000): "", names(20_001): "limit of 20000 nodes",
		`{"NodeNames":[],"Pod":{"x":"` + strings.Repeat("x", 4<<20) + `"}}`: "limit of 4 MiB",
	}
	maps.Copy(cases, malformed)
	for body, want := range cases {
		err := new(Request).Decode(engine.Predicate, []byte(body))
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.80s: got %v, want %q", body, err, want)
		}
	}
}

func expectSameSyntax(t *testing.T, data []byte) {
	s := scanner{data: data}
	if err := errors.Join(s.skip(), s.end()); !errors.Is(err, errTooDeep) && (err == nil) != json.Valid(data) {
		t.Fatalf("the scanner says %v of %q, and encoding/json the opposite", err, data)
	}
}

func TestScannerAcceptsWhatEncodingJSONDoes(t *testing.T) {
	const alphabet = "{}[],:\"\\/u0123456789aAfFeE+-.tn \t\n\x00\x1f\x7f\x80\xa2\xdc\xff"
	for seed := range uint64(300) {
		w := writer{rand.New(rand.NewPCG(seed, 2))}
		body := w.request()
		for range 200 {
			changed := slices.Clone(body)
			changed[w.IntN(len(changed))] = alphabet[w.IntN(len(alphabet))]
			expectSameSyntax(t, changed)
			expectSameSyntax(t, body[:w.IntN(len(body))])
			short := make([]byte, w.IntN(6))
			for i := range short {
				short[i] = alphabet[w.IntN(len(alphabet))]
			}
			expectSameSyntax(t, short)
		}
	}
}

// FuzzRequest checks that only JSON is accepted, that the answer is JSON, and that
// the trimmed request of a recording is decided as the original was.
func FuzzRequest(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(writer{rand.New(rand.NewPCG(seed, 0))}.request())
	}
	for body := range malformed {
		f.Add([]byte(body))
	}
	f.Add([]byte(`{"Pod":{},"NodeNameToVictims":{"a":{"Pods":[{"metadata":{"uid":"u"}}],"NumPDBViolations":1}}}`))
	e := judge(nil, true)
	f.Fuzz(func(t *testing.T, body []byte) {
		expectSameSyntax(t, body)
		for _, verb := range []engine.Verb{engine.Predicate, engine.Prioritize, engine.Preempt, engine.SameNode} {
			var req, trimmed Request
			if req.Decode(verb, body) != nil {
				continue
			}
			decision := e.Decide(req.Request)
			if answer := bytes.Join(req.Answer(&decision), nil); !json.Valid(body) || !json.Valid(answer) {
				t.Fatalf("%q was answered with %q", body, answer)
			}
			if err := trimmed.Decode(verb, Encode(req.Request)); err != nil {
				t.Fatalf("%v in %s", err, Encode(req.Request))
			}
			again := e.Decide(trimmed.Request)
			if diff := cmp.Diff(req.Result(&decision), trimmed.Result(&again)); diff != "" {
				t.Fatalf("%q is decided differently once trimmed:\n%s", body, diff)
			}
		}
	})
}

func TestDiff(t *testing.T) {
	for _, tc := range []struct {
		verb            engine.Verb
		want, got, diff string
	}{
		{engine.Predicate, `{"NodeNames":["b","a"]}`, `{"Nodes":{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}}`, ""},
		{engine.Predicate, `{"FailedNodes":{"a":"out of"}}`, `{"NodeNames":["b"],"FailedAndUnresolvableNodes":{"a":"out of room"}}`, ""},
		{engine.Predicate, `{"FailedNodes":{"a":"no"}}`, `{"FailedNodes":{"a":"out"}}`, "a: rejected (no) -> rejected (out)"},
		{engine.Predicate, `{"NodeNames":[]}`, `{"NodeNames":["a"]}`, "a: not passed -> passed"},
		{engine.Predicate, `{"NodeNames":[]}`, `{"Error":"wait"}`, "0 passed, 0 rejected -> Error (wait)"},
		{engine.Predicate, `{"Error":"wait"}`, `{"Error":"wait a little"}`, ""},
		{engine.Preempt, `{"NodeNameToMetaVictims":{"a":{}}}`, `{"NodeNameToMetaVictims":{}}`, "a: passed -> not passed"},
		{engine.Prioritize, `null`, `[{"Host":"a","Score":0},{"Host":"b","Score":1}]`, "b: score 0 -> 1"},
		{engine.Prioritize, `[{"Host":"a","Score":2}]`, `[{"Host":"a","Score":2},{"Host":"b","Score":1}]`, ""},
	} {
		want, wantErr := ParseResult(tc.verb, []byte(tc.want))
		got, gotErr := ParseResult(tc.verb, []byte(tc.got))
		if diff := strings.Join(Diff(want, got), "; "); diff != tc.diff || wantErr != nil || gotErr != nil {
			t.Errorf("%s against %s: %q (%v, %v), want %q", tc.got, tc.want, diff, wantErr, gotErr, tc.diff)
		}
	}
	if _, err := ParseResult(engine.Predicate, []byte(`{"passed":["a"]}`)); err == nil {
		t.Error("an answer that states nothing would agree with any other")
	}
}
