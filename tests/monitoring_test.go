package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

const (
	alertsFile     = "../config/alerts.yaml"
	alertTestsFile = "testdata/alerts_test.yaml"
	dashboardFile  = chartDir + "/dashboard.json"
)

type rule struct {
	Alert  string `json:"alert,omitempty"`
	Record string `json:"record,omitempty"`
	Expr   string `json:"expr"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

func readYAML[T any](t *testing.T, path string) (value T) {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	Must(t, yaml.Unmarshal(content, &value))
	return value
}

func alertRules(t *testing.T) (rules []rule) {
	for _, group := range readYAML[struct{ Groups []ruleGroup }](t, alertsFile).Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

// dashboardRules has each of the dashboard's queries as a recording rule, with Grafana's variables filled in.
func dashboardRules(t *testing.T) (rules []rule) {
	variables := strings.NewReplacer("$__rate_interval", "5m", "$__range", "1h", "$job", ".*")
	for _, panel := range readYAML[struct{ Panels []struct{ Targets []rule } }](t, dashboardFile).Panels {
		for _, target := range panel.Targets {
			rules = append(rules, rule{Record: fmt.Sprint("query", len(rules)), Expr: variables.Replace(target.Expr)})
		}
	}
	equal(t, "the dashboard has queries", len(rules) > 0, true)
	return rules
}

func TestAlertsFireAndStayQuiet(t *testing.T) {
	t.Parallel()
	Command{Args: []string{Program(t, "promtool"), "test", "rules", alertTestsFile}}.Run(t).Expect(t, 0, "SUCCESS")

	tests, err := os.ReadFile(alertTestsFile)
	Must(t, err)
	for _, alert := range alertRules(t) {
		equal(t, "a test expects "+alert.Alert+" to fire", strings.Contains(string(tests), `'{alertname="`+alert.Alert+`"}'`), true)
	}
}

func TestChartShipsADashboardOfValidQueries(t *testing.T) {
	t.Parallel()
	rules, err := json.Marshal(map[string][]ruleGroup{"groups": {{"dashboard", dashboardRules(t)}}})
	Must(t, err)
	Command{Args: []string{Program(t, "promtool"), "check", "rules", WriteFile(t, "rules.json", string(rules))}}.Run(t).Expect(t, 0, "SUCCESS")

	var shipped corev1.ConfigMap
	Must(t, json.Unmarshal(renderChart(t, "--set=monitoring.dashboard=true").object(t, "ConfigMap", "berth-dashboard").raw, &shipped))
	want, err := os.ReadFile(dashboardFile)
	Must(t, err)
	equal(t, "the dashboard", shipped.Data, map[string]string{"berth.berth-system.json": string(want)})
	equal(t, "the label that Grafana's sidecar selects", shipped.Labels["grafana_dashboard"], "1")
	equal(t, "it is shipped unasked", slices.ContainsFunc(renderChart(t), func(m manifest) bool { return m.Metadata.Name == "berth-dashboard" }), false)
}

// expectQueriedSeries checks that a page of metrics has every metric that the dashboard and
// the alerts query, with the label values that they select and the labels that they group by.
func expectQueriedSeries(t *testing.T, page []byte) {
	selector, equality, grouping := regexp.MustCompile(`\b([a-z]+_[a-z_]+)(\{[^}]*\}|\[| [<>=-]|\))`), regexp.MustCompile(`\w+="[^"]*"`), regexp.MustCompile(`by \(([^)]*)\)`)
	for _, query := range append(alertRules(t), dashboardRules(t)...) {
		selectors := selector.FindAllStringSubmatch(query.Expr, -1)
		equal(t, query.Expr+" names a metric", len(selectors) > 0, true)
		for _, match := range selectors {
			wanted := equality.FindAllString(match[2], -1)
			for _, by := range grouping.FindAllStringSubmatch(query.Expr, -1) {
				for label := range strings.SplitSeq(by[1], ", ") {
					wanted = append(wanted, label+`="`)
				}
			}
			if !slices.ContainsFunc(regexp.MustCompile(`(?m)^`+match[1]+`[ {].*`).FindAllString(string(page), -1), func(series string) bool {
				return !slices.ContainsFunc(wanted, func(label string) bool { return !strings.Contains(series, label) })
			}) {
				t.Errorf("%s: /metrics has no %s with %q", query.Expr, match[1], wanted)
			}
		}
	}
}
