package tests

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/settings"
	. "github.com/berth/berth/tests/internal/cluster"
)

// These folders hold what the commits 65f341f and ec4d9c0 wrote and offered. Their files must never be made anew.
const (
	firstRelease  = "testdata/release/"
	secondRelease = "testdata/release/ec4d9c0/"
)

func readReleased(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}

// releasedNames gives the words of each line of the releases' names.txt that is of the kind.
func releasedNames(t *testing.T, kind string) (names [][]string) {
	t.Helper()
	for line := range strings.Lines(readReleased(t, firstRelease+"names.txt") + readReleased(t, secondRelease+"names.txt")) {
		if rest, ok := strings.CutPrefix(line, kind+" "); ok {
			names = append(names, strings.Fields(rest))
		}
	}
	if len(names) == 0 {
		t.Fatalf("names.txt lists no %s", kind)
	}
	return names
}

// The recording opens with a checkpoint in which each node has 100 GiB and one kind of promise,
// after which it is named. Pods such as bound-fits-70 and bound-exceeds-70 then measure its room.
func TestReleasedRecordingReplays(t *testing.T) {
	t.Parallel()
	recording := readReleased(t, firstRelease+"recording.jsonl")
	// One result is corrected: a pod that is asked about twice keeps its full hold, as its first write may still come.
	outcome := Run(t, "replay", firstRelease+"recording.jsonl").Expect(t, 1, "predicate for default/retried-fits-100",
		fmt.Sprintf("%d events, %d decisions, 1 difference", strings.Count(recording, "\n"), strings.Count(recording, "local.berth.decision")))
	equal(t, "warnings", outcome.Stderr, "")

	Run(t, "replay", withoutLedger(t, recording)).Expect(t, 1, "held-exceeds-90", "inferred-exceeds-60", "orphan-exceeds-50")
}

// Format 2 is laid out in the same way. It adds holds of CPU, a refusal and a waiting pod.
func TestReleasedRecordingOfFormat2Replays(t *testing.T) {
	t.Parallel()
	recording := readReleased(t, secondRelease+"recording.jsonl")
	outcome := Run(t, "replay", secondRelease+"recording.jsonl").
		Expect(t, 0, fmt.Sprintf("%d events, 17 decisions, 0 differences", strings.Count(recording, "\n")))
	equal(t, "warnings", outcome.Stderr, "")

	Run(t, "replay", withoutLedger(t, recording)).Expect(t, 1, "held-exceeds-90", "landing-exceeds-80", "cancelled-exceeds-50",
		"starting-exceeds-4-cores", "default/refused", "default/later")
}

func withoutLedger(t *testing.T, recording string) (path string) {
	t.Helper()
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(recording)), func(line string) bool {
		return strings.Contains(line, "local.berth.ledger")
	})
	return WriteFile(t, "no-ledger.jsonl", strings.Join(lines, ""))
}

// Helm refuses a value that the chart does not know.
func TestReleasedChartValuesRemain(t *testing.T) {
	t.Parallel()
	renderChart(t, "--values", secondRelease+"values.yaml").object(t, "Deployment", "berth-scheduler")
}

func TestReleasedSettingsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	expectSameSettings(t, firstRelease, 28)
	expectSameSettings(t, secondRelease, 39)
}

// settings.json is what the release's config check made of settings.yaml.
func expectSameSettings(t *testing.T, released string, count int) {
	t.Helper()
	parse := func(report string) []settings.Value {
		var parsed struct{ Settings []settings.Value }
		Must(t, json.Unmarshal([]byte(report), &parsed))
		return parsed.Settings
	}
	want := parse(readReleased(t, released+"settings.json"))
	equal(t, "settings of the release", len(want), count)
	foreign := map[string]string{"use-legacy": "USE_LEGACY", "same-node-preference": sameNodeVariable}
	check := []string{Binary(t), "config", "check", "-o", "json"}
	byFlag, byVariable := Command{Args: slices.Clone(check)}, Command{Args: check}
	for _, v := range want {
		if variable := foreign[v.Key]; variable != "" {
			got := parse(Command{Args: check, Env: []string{variable + "=true"}}.Run(t).Expect(t, 0).Stdout)
			equal(t, variable+" is read", slices.Contains(got, settings.Value{Key: v.Key, Value: "true", Source: "environment"}), true)
			continue
		}
		text := v.Value
		if text == "" {
			text = "off"
		}
		byFlag.Args = append(byFlag.Args, "--"+v.Key+"="+text)
		byVariable.Env = append(byVariable.Env, "BERTH_"+strings.ToUpper(strings.ReplaceAll(v.Key, "-", "_"))+"="+text)
	}
	byFile := Command{Args: check, Env: []string{"BERTH_CONFIG=" + released + "settings.yaml"}}
	for source, command := range map[settings.Source]Command{"file": byFile, "environment": byVariable, "flag": byFlag} {
		got := parse(command.Run(t).Expect(t, 0).Stdout)
		for _, v := range want {
			if v.Source = source; foreign[v.Key] == "" && !slices.Contains(got, v) {
				t.Errorf("%+v is missing from %+v", v, got)
			}
		}
	}
}

func TestReleasedFlagsRemain(t *testing.T) {
	t.Parallel()
	for _, words := range releasedNames(t, "flags") {
		first := slices.IndexFunc(words, func(word string) bool { return word[0] == '-' })
		var offered []string
		for line := range strings.Lines(Run(t, append(words[:first:first], "--help")...).Expect(t, 0).Stdout) {
			if fields := strings.Fields(strings.ReplaceAll(line, ",", "")); len(fields) > 1 && fields[0][0] == '-' {
				offered = append(offered, fields[:2]...)
			}
		}
		for _, flag := range words[first:] {
			equal(t, fmt.Sprint(words[:first], " takes ", flag), slices.Contains(offered, flag), true)
		}
	}
}

func TestReleasedEventTypesRemain(t *testing.T) {
	for _, words := range releasedNames(t, "event") {
		change, _, err := events.Parse(words[0], []byte(`{"kind":"Node","metadata":{"name":"a"}}`))
		Must(t, err)
		equal(t, "the type that is sent", events.TypeOf(change.Op), words[0])
	}
}

func TestReleasedRoutesAndMetricsRemain(t *testing.T) {
	t.Parallel()
	certificate, webhook, metrics, profiling := NewCertificate(t, t.TempDir(), Year), FreeAddress(t), FreeAddress(t), FreeAddress(t)
	b := Serve(t, nil, "--feed=sidecar", "--metrics-listen", metrics, "--profiling-bind-address", profiling,
		"--webhook-listen", webhook, "--tls-cert-file", certificate.CertFile, "--tls-key-file", certificate.KeyFile)
	// A claim that is reserved and a pod that is waited for bring out the metrics that start without a series.
	Run(t, "replay", "recordings/two-claims-one-node.jsonl", "--to", b.URL, "--sink", b.Sink).Expect(t, 0)
	_, err := b.Predicate(Pod{Name: "early", Claims: Claims(1)}, "a")
	Must(t, err)
	WaitOK(t, b.Sink+"/placeholders") // The first plan brings out those of growth.

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate.PEM)
	client := &http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	listeners := map[string]string{
		"listen": b.URL, "events-listen": strings.TrimSuffix(b.Sink, "/events"), "webhook-listen": "https://" + webhook,
		"metrics-listen": "http://" + metrics, "profiling-bind-address": "http://" + profiling,
	}
	for _, words := range releasedNames(t, "route") {
		req, err := http.NewRequestWithContext(t.Context(), words[1], listeners[words[0]]+words[2], nil)
		Must(t, err)
		answer, err := client.Do(req)
		Must(t, err)
		Must(t, answer.Body.Close())
		// Only a route that exists finds fault with the empty body.
		equal(t, fmt.Sprint(words), answer.StatusCode, map[string]int{http.MethodGet: http.StatusOK, http.MethodPost: http.StatusBadRequest}[words[1]])
	}

	page, err := Fetch(b.URL+"/metrics", nil)
	Must(t, err)
	for _, words := range releasedNames(t, "metric") {
		equal(t, words[0]+" is served", strings.Contains(string(page), "# TYPE "+words[0]+" "), true)
	}
}
