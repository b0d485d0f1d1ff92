package inspect

import (
	"slices"
	"strings"
	"testing"
)

func TestExplainAndFitSayWhatNewNodesWouldDo(t *testing.T) {
	// The node has a disk of 20, half of which is taken.
	full := scene{ssdClass, nodeWith("a", 10), strings.Replace(boundOn("old", "ssd", "host", "a"), "name: old", "name: old, uid: u", 1), claimOf("data", "ssd", 15), dbPod(podOf{})}
	for words, more := range map[string]scene{
		"A new node would help. An autoscaler adds one only if berth's autoscaler setting is on. Together the pending pods lack 15Gi of ssd, which calls for 1 new node.": nil,
		"would not help, unless it is larger": {claimOf("data", "ssd", 21)},
		"the pod is tied to nodes that exist": {dbPod(podOf{claims: []string{"old"}})},
		"not enough CPU":                      {dbPod(podOf{cpu: "5"})},
	} {
		report, err := slices.Concat(full, more).open(t, Options{}).Explain("db", false)
		if err != nil {
			t.Fatal(err)
		}
		if said := expectWords(t, report, words); words == "not enough CPU" && strings.Contains(said, "A new node") {
			t.Error("a pod that an autoscaler sees itself is said to be berth's to ask for")
		}
	}

	c := full.open(t, Options{})
	fit, err := c.FitClaims([]uint64{12 << 30}, "ssd", false)
	if err != nil {
		t.Fatal(err)
	}
	expectWords(t, fit, "A new node would help", "the pending pods lack 15Gi of ssd")

	for growth, words := range map[string]string{
		`{"on":false}`:                        "its autoscaler setting is off",
		`{"on":true,"placeholders":3}`:        "berth is asking the autoscaler for 3 nodes",
		`{"newNodeDisks":{"ssd":1073741824}}`: "would not help, unless it is larger",
	} {
		if _, err := c.Engine.Adopt([]byte(`{"accounts":[],"growth":` + growth + `}`)); err != nil {
			t.Fatal(err)
		}
		report, err := c.Explain("db", false)
		if err != nil {
			t.Fatal(err)
		}
		expectWords(t, report, words)
	}
}
