package tests

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestCapacityMetricsAreThoseOfBerthNodes(t *testing.T) {
	c := start(t)
	c.AddNodes(two(100, 40)...)
	c.Provision(quick)
	owner := c.Berth(lease)
	owner.WaitMetric(1, "berth_ledger_owner")
	follower := c.Berth(lease)
	c.Schedule(everyPod(follower.URL))
	c.Stall("slow-0")
	c.AddPods(Pod{Name: "made", Claims: Claims(50)}, Pod{Name: "huge", Claims: Claims(500)})
	c.ExpectOn("made", "a")
	c.AddPods(Pod{Name: "slow", Claims: Claims(45)})
	owner.WaitMetric(1, "berth_waiting_pods", `"ssd"`, `"room"`)
	owner.WaitMetric(1, "berth_waiting_pods", `"ssd"`, `"provisioning"`)
	owner.WaitMetric(45*GiB, "berth_free_bytes", `"ssd"`)
	owner.WaitMetric(40*GiB, "berth_largest_free_bytes", `"ssd"`)
	Run(t, "nodes", "--kubeconfig", c.Kubeconfig, "--url", follower.URL).Expect(t, 0, "ssd: 2 nodes, 45Gi of room", "b 40Gi 0 40Gi")
	if age, err := owner.Metric("berth_waiting_age_seconds", `"room"`); age <= 0 {
		t.Errorf("the pod has waited for %v s (%v)", age, err)
	}
	page, err := Fetch(follower.URL+"/metrics", nil)
	if Must(t, err); strings.Contains(string(page), "free_bytes") || strings.Contains(string(page), "berth_waiting") {
		t.Errorf("the follower doubles them:\n%s", page)
	}
	for _, log := range []string{owner.Function.Log(), follower.Function.Log()} {
		if strings.Count(log, "\n") > 10 || strings.Contains(log, `"level":"warn"`) {
			t.Errorf("a healthy function says too much:\n%s", log)
		}
	}
}

// expectDashboardData has a real Prometheus scrape the URLs, and puts each of the dashboard's queries to it.
func expectDashboardData(t *testing.T, traffic func(), urls ...string) {
	address, targets := FreeAddress(t), strings.ReplaceAll(`"`+strings.Join(urls, `", "`)+`"`, "http://", "")
	config := WriteFile(t, "prometheus.yaml", "scrape_configs: [{job_name: berth, scrape_interval: 1s, static_configs: [{targets: ["+targets+"]}]}]")
	Spawn(t, nil, Program(t, "prometheus"), "--config.file="+config, "--web.listen-address="+address, "--storage.tsdb.path="+t.TempDir())
	for _, query := range dashboardRules(t) {
		Eventually(t, func() error {
			traffic()
			body, err := Fetch("http://"+address+"/api/v1/query?query="+url.QueryEscape(query.Expr), nil)
			if err != nil || !strings.Contains(string(body), `"value":[`) {
				return fmt.Errorf("%s gives %s (%w)", query.Expr, body, err)
			}
			return nil
		})
	}
}
