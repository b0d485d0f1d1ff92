package object

import (
	"strings"
	"testing"
)

func TestJobRequests(t *testing.T) {
	for value, want := range map[string]string{
		"cpu=3,memory=2Gi":                 "cpu=3,memory=2Gi",
		" Memory: 1G , CPU = 0.5,\n":       "cpu=500m,memory=953.67Mi",
		"memory=1Ki":                       "memory=1Ki",
		"cpu=1,cpu=2":                      "once each",
		"gpu=1":                            "name cpu, memory, ephemeral-storage",
		"3":                                "name cpu, memory, ephemeral-storage",
		"nvidia.com/gpu=0.5":               "a whole number",
		"ephemeral-storage=20":             "write a unit",
		"topolvm.io/capacity=1":            "name cpu",
		"hugepages-2Mi=1Gi,a.io/b=1,cpu=1": "cpu=1",
		"cpu=-1":                           "give cpu a Kubernetes quantity",
		"cpu=1,memory=2GB":                 "give memory a Kubernetes quantity",
		"cpu=1 memory=2Gi":                 "give cpu a Kubernetes quantity",
		"memory=2":                         "write a unit",
		"memory=512m":                      "write M or Mi",
		ClipJobRequests("cpu=1" + strings.Repeat("0", 300)): "give cpu a Kubernetes quantity",
	} {
		job, err := (&Pod{JobRequests: value}).Job()
		if err == nil && job.String() != want || err != nil && (job != Resources{} || !strings.Contains(err.Error(), want) || strings.Contains(want, "=")) {
			t.Errorf("%q: got %v, %v; want %s", value, job, err, want)
		}
	}
}
