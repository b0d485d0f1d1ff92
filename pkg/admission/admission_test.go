package admission

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func reviewOf(operation, pod string) []byte {
	return []byte(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u","namespace":"ci",
		"kind":{"kind":"Pod"},"operation":"` + operation + `","object":` + pod + `}}`)
}

func job(spec string) string {
	return `{"metadata":{"labels":{"runner-pod":"runner"}},"spec":` + spec + `}`
}

func respond(t *testing.T, review []byte, hostname string) *admissionv1.AdmissionResponse {
	t.Helper()
	return respondAs(t, Webhook{Prefer: func(*object.Pod) engine.Preference {
		return engine.Preference{Outcome: engine.Followed, Affinity: placement.Required, Node: "a", Hostname: hostname}
	}}, review)
}

func respondAs(t *testing.T, webhook Webhook, review []byte) *admissionv1.AdmissionResponse {
	t.Helper()
	answer, err := webhook.Review(review)
	if err != nil {
		return nil
	}
	var result admissionv1.AdmissionReview
	if err := json.Unmarshal(answer, &result); err != nil || !result.Response.Allowed {
		t.Fatalf("the pod was not allowed: %s (%v)", answer, err)
	}
	return result.Response
}

func TestOtherRequestsPassUnchanged(t *testing.T) {
	for review, warning := range map[string]string{
		string(reviewOf("UPDATE", job("{}"))):               "",
		string(reviewOf("CREATE", `{"spec":{}}`)):           "",
		string(reviewOf("CREATE", job(`{"nodeName":"b"}`))): "",
		string(reviewOf("CREATE", job(`{"affinity":7}`))):   "berth: no same-node preference: the pod cannot be read",
	} {
		response := respond(t, []byte(review), "a")
		if got := strings.Join(response.Warnings, ""); response.Patch != nil || response.UID != "u" || !strings.HasPrefix(got, warning) || warning == "" && got != "" {
			t.Errorf("%s: got %+v", review, response)
		}
	}
}

// A controller's pod names no namespace, and its claims and its runner are looked up by one.
func TestPodIsInTheNamespaceOfTheRequest(t *testing.T) {
	var preferred, routed string
	respondAs(t, Webhook{
		Prefer: func(pod *object.Pod) engine.Preference { preferred = pod.Namespace; return engine.Preference{} },
		Route:  func(pod Arrival) string { routed = pod.Namespace; return "" },
	}, reviewOf("CREATE", job("{}")))
	if preferred != "ci" || routed != "ci" {
		t.Errorf("the runner was sought in %q and the claims in %q, want ci", preferred, routed)
	}
}

func TestPodPastALimitIsAdmittedAsItIs(t *testing.T) {
	volumes := func(volume string, count int) string {
		return `{"spec":{"volumes":[` + strings.Repeat(volume+",", count) + `{}]}}`
	}
	for _, tc := range []struct {
		pod     string
		memory  bool
		warning string
	}{
		{volumes(`{"persistentVolumeClaim":{"claimName":"a"}}`, 1025), true, "more than the limit of 1024"},
		{volumes("{}", 1<<20), true, "JSON values"},
		{volumes("{}", 1), false, "no memory to spare"},
	} {
		webhook := Webhook{Route: func(Arrival) string { return "berth" }, Reserve: func(int) bool { return tc.memory }}
		if got := respondAs(t, webhook, reviewOf("CREATE", tc.pod)); got == nil || got.Patch != nil || !strings.Contains(strings.Join(got.Warnings, ""), tc.warning) {
			t.Errorf("got %+v, want the warning %q", got, tc.warning)
		}
	}
}

func TestWhatIsNoReviewIsRefused(t *testing.T) {
	for _, body := range []string{"", "null", string(reviewOf("CREATE", "{}")) + "{}", `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}`, strings.Replace(string(reviewOf("CREATE", "{}")), "/v1", "/v1beta1", 1)} {
		if respond(t, []byte(body), "a") != nil {
			t.Errorf("%q was accepted", body)
		}
	}
}

func TestEmptyRequiredTermIsNotWidened(t *testing.T) {
	pod := job(`{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{}]}}}}`)
	if patch := string(respond(t, reviewOf("CREATE", pod), "a").Patch); strings.Contains(patch, "required") {
		t.Errorf("the patch is %s", patch)
	}
}

func TestStatusIsForDryRunsThatAsk(t *testing.T) {
	webhook := Webhook{Status: func() Status { return Status{Ready: true} }}
	const asking = `{"metadata":{"annotations":{"berth.local/status":""}},"spec":{}}`
	for _, tc := range []struct{ pod, dryRun, want string }{
		{asking, "true", `[{"op":"add","path":"/metadata/annotations/berth.local~1status","value":"{\"ready\":true,\"wakes\":false,\"routing\":false}"}]`},
		{asking, "false", ""},
		{`{"spec":{}}`, "true", ""},
	} {
		if got := string(respondAs(t, webhook, reviewOf("CREATE", tc.pod+`,"dryRun":`+tc.dryRun)).Patch); got != tc.want {
			t.Errorf("%s with dryRun %s: the patch is %s", tc.pod, tc.dryRun, got)
		}
	}
}

// FuzzReview checks that no pod is denied, that a patch applies, and that a second pass adds nothing.
func FuzzReview(f *testing.F) {
	for _, spec := range []string{
		`{}`, `null`, `{"affinity":null}`, `{"affinity":{"podAffinity":{},"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[]}}}`,
		`{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[
			{"matchFields":[{"key":"metadata.name","operator":"NotIn","values":["b"]}]},{"matchExpressions":[{"key":"k","operator":"Exists"}]}]}}}}`,
	} {
		f.Add(job(spec), "a")
		f.Add(job(spec), "")
	}
	f.Fuzz(func(t *testing.T, pod, hostname string) {
		respond(t, []byte(pod), "a")
		// The API server sends JSON in one spelling, with no key repeated.
		var members map[string]any
		if json.Unmarshal([]byte(pod), &members) != nil || !utf8.ValidString(hostname) {
			return
		}
		canonical, _ := json.Marshal(members)
		response := respond(t, reviewOf("CREATE", string(canonical)), hostname)
		if response == nil || response.Patch == nil {
			return
		}
		patch, err := jsonpatch.DecodePatch(response.Patch)
		if err != nil {
			t.Fatal(err)
		}
		patched, err := patch.Apply(canonical)
		if err != nil {
			t.Fatalf("%s does not apply to %s: %v", response.Patch, canonical, err)
		}
		if again := respond(t, reviewOf("CREATE", string(patched)), hostname); again.Patch != nil {
			t.Errorf("a second pass on %s adds %s", patched, again.Patch)
		}
	})
}
