package tests

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func answering(t *testing.T, body []byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestCommandsTakeHoldsFromARunningBerth(t *testing.T) {
	c := start(t)
	c.AddNodes(Node{Name: "a", Disk: SSD(100)})
	c.AddPods(Pod{Name: "first", Claims: Claims(70)}, Pod{Name: "second", Claims: Claims(60)})
	replicas := []*Berth{c.Berth(lease), c.Berth(lease)}
	Eventually(t, func() error { _, err := Fetch(replicas[0].URL+"/ledger", nil); return err })
	follower := replicas[0]
	if owns, _ := follower.Metric("berth_ledger_owner"); owns == 1 {
		follower = replicas[1]
	}
	first, err := c.Client.CoreV1().Pods("default").Get(t.Context(), "first", metav1.GetOptions{})
	Must(t, err)
	request, err := json.Marshal(extenderv1.ExtenderArgs{Pod: first, NodeNames: &[]string{"a"}})
	Must(t, err)

	// A hold runs out within seconds, so the commands get a copy of the ledger that has it.
	var ledger []byte
	Eventually(t, func() (err error) {
		if _, err = Fetch(follower.URL+"/predicate", request); err == nil {
			ledger, err = Fetch(follower.URL+"/ledger", nil)
		}
		if err == nil && !bytes.Contains(ledger, []byte("first-0")) {
			err = errors.New("the ledger has no hold")
		}
		return err
	})
	held, source := "--url="+answering(t, ledger), "--kubeconfig="+c.Kubeconfig
	for _, tc := range []struct {
		args          []string
		status        int
		without, with string
	}{
		{[]string{"nodes"}, 0, "a 100Gi 0 100Gi", "a 100Gi 70Gi 30Gi"},
		{[]string{"usage"}, 0, "ssd 2 0 0 0 130Gi", "ssd 2 0 0 70Gi 60Gi"},
		{[]string{"explain", "second"}, 1, "60Gi", "default/first-0"},
	} {
		Run(t, append(tc.args, source)...).Expect(t, 0, tc.without, "not seen without --url")
		outcome := Run(t, append(tc.args, source, held)...).Expect(t, tc.status, tc.with)
		equal(t, tc.args[0]+" still asks for --url", strings.Contains(outcome.Stdout, "--url"), false)
	}
	Run(t, "nodes", source, "--url", follower.URL).Expect(t, 0)

	sample := "--snapshot=../pkg/inspect/sample.yaml"
	Run(t, "nodes", sample, held).Expect(t, 0, "knows 1 disk that this reading of the cluster lacks")
	for url, want := range map[string]string{
		"berth:8000":                                       "--url: \"berth:8000\" is not a URL",
		"http://" + FreeAddress(t):                         "connection refused",
		Serve(t, nil, "--feed=sidecar").URL:                "berth is not ready",
		answering(t, []byte("<html>")):                     "it is not berth's ledger",
		answering(t, slices.Repeat([]byte{' '}, 64<<20+1)): "over the limit of 64 MiB",
	} {
		Run(t, "nodes", sample, "--url", url).Expect(t, 2, want)
	}
}
