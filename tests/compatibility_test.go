package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth"
	. "github.com/berth/berth/tests/internal/cluster"
)

// Each line of the file is a generated request with what topolvm-scheduler, at commit 83e3dcee, answered.
func TestAnswersMatchTopoLVMScheduler(t *testing.T) {
	content, err := os.ReadFile("testdata/topolvm-scheduler-answers.jsonl")
	Must(t, err)
	lines := slices.Collect(strings.Lines(string(content)))
	equal(t, "cases", len(lines), 120)
	for i, line := range lines {
		var want struct {
			Config  json.RawMessage
			Legacy  bool
			Request extenderv1.ExtenderArgs
			Passed  []string
			Reasons map[string][]string
			Scores  map[string]int64
		}
		Must(t, json.Unmarshal([]byte(line), &want))
		for _, form := range []string{"Nodes", "NodeNames"} {
			t.Run(fmt.Sprint(i+1, " ", form), func(t *testing.T) {
				variables := map[string]string{"BERTH_CONFIG": WriteFile(t, "config", string(want.Config)), "BERTH_SCORING": "topolvm", "BERTH_LOG_LEVEL": "error"}
				if want.Legacy {
					variables["USE_LEGACY"] = "true"
				}
				args := want.Request
				if form == "NodeNames" {
					nodes := *args.Nodes
					nodes.Kind = "NodeList"
					dump, err := json.Marshal(nodes)
					Must(t, err)
					variables["BERTH_SNAPSHOT"] = WriteFile(t, "dump", string(dump))
					args.Nodes, args.NodeNames = nil, new(namesOf(nodes.Items))
				}
				f := berth.New()
				Must(t, f.Start(t.Context(), variables))
				defer func() { Must(t, f.Stop(t.Context())) }()
				post := func(route string) io.Reader {
					body, err := json.Marshal(args)
					Must(t, err)
					answer := httptest.NewRecorder()
					f.Handle(answer, httptest.NewRequest(http.MethodPost, route, strings.NewReader(string(body))))
					return answer.Body
				}

				var verdicts extenderv1.ExtenderFilterResult
				Must(t, json.NewDecoder(post("/predicate")).Decode(&verdicts))
				if form == "Nodes" {
					verdicts.NodeNames = new(namesOf(verdicts.Nodes.Items))
				}
				equal(t, "passing nodes", *verdicts.NodeNames, want.Passed)
				equal(t, "rejections", len(verdicts.FailedAndUnresolvableNodes), len(want.Reasons))
				for node, reason := range verdicts.FailedAndUnresolvableNodes {
					if !slices.ContainsFunc(want.Reasons[node], func(start string) bool { return strings.HasPrefix(reason, start) }) {
						t.Errorf("%s: %q, want one of %q", node, reason, want.Reasons[node])
					}
				}

				var priorities extenderv1.HostPriorityList
				Must(t, json.NewDecoder(post("/prioritize")).Decode(&priorities))
				scores := map[string]int64{}
				for _, priority := range priorities {
					scores[priority.Host] = priority.Score
				}
				equal(t, "scores", scores, want.Scores)
			})
		}
	}
}

func namesOf(nodes []corev1.Node) []string {
	names := []string{}
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}
