// Package tests runs berth as its users do: as processes, beside a real control plane.
package tests

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// start gives a test a cluster of its own, beside other tests.
func start(t *testing.T, apiServerArgs ...string) *cluster.Cluster {
	t.Helper()
	t.Parallel()
	return cluster.Start(t, apiServerArgs...)
}

// running is start with the nodes, berth, the printed scheduler config and a quick provisioner.
func running(t *testing.T, nodes []cluster.Node, env ...string) (*cluster.Cluster, *cluster.Berth) {
	t.Helper()
	c := start(t)
	c.AddNodes(nodes...)
	b := c.Berth(env...)
	c.Schedule(cluster.Scheduler{URL: b.URL, Flags: []string{"--same-node"}})
	c.Provision(quick)
	return c, b
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
