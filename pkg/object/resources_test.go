package object

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The sidecar reads a typed pod, and the commands its JSON.
func TestPodThatIsBeingResizedTakesTheLargerSize(t *testing.T) {
	const one, four = `{"requests":{"cpu":"1"}}`, `{"requests":{"cpu":"4"}}`
	const infeasible = `"conditions":[{"type":"PodResizePending","reason":"Infeasible"}]`
	for name, c := range map[string]struct {
		spec, status string
		milliCPU     int64
	}{
		"a container shrinks":       {`"containers":[{"name":"a","resources":` + one + `}]`, `"containerStatuses":[{"name":"a","resources":` + four + `}]`, 4000},
		"the pod shrinks":           {`"resources":` + one, `"resources":` + four, 4000},
		"it has been allotted more": {`"resources":` + one, `"resources":` + one + `,"allocatedResources":{"cpu":"4"}`, 4000},
		"it grows":                  {`"resources":` + four, `"resources":` + one, 4000},
		"unless it never can":       {`"resources":` + four, `"resources":` + one + "," + infeasible, 1000},
	} {
		data := []byte(`{"spec":{` + c.spec + `},"status":{` + c.status + `}}`)
		var typed corev1.Pod
		typedErr := json.Unmarshal(data, &typed)
		pod, err := DecodePod(data)
		if err != nil || typedErr != nil {
			t.Fatal(err, typedErr)
		}
		if watched := ResourcesOf(RequestsOf(&typed)); pod.Requests.MilliCPU != c.milliCPU || watched != pod.Requests {
			t.Errorf("%s: got %v and %v, want %dm", name, pod.Requests, watched, c.milliCPU)
		}
	}
}
