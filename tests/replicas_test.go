package tests

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// proxy is a model of Knative's: it sends each request to one replica at random.
// It never retries, and never notices that a replica is gone.
func proxy(t *testing.T, replicas []*Berth) string {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(3, 4))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		replica := replicas[random.IntN(len(replicas))]
		mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		req, _ := http.NewRequestWithContext(r.Context(), r.Method, replica.URL+r.URL.Path, bytes.NewReader(body))
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
		_, _ = io.Copy(w, resp.Body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const contestedNodes = 12

// contested is nodes with room for one of the rivals each, and one with room for the rest.
func contested() []Node {
	return append(Nodes(contestedNodes, Node{Disk: SSD(10)}, nil), Node{Name: "overflow", Disk: SSD(4 * contestedNodes * 10)})
}

// replicated is three replicas behind the proxy, and a scheduler whose writes trail its decisions.
func replicated(t *testing.T, env ...string) (*Cluster, []*Berth) {
	t.Helper()
	c := start(t)
	c.AddNodes(contested()...)
	replicas := []*Berth{c.Berth(env...), c.Berth(env...), c.Berth(env...)}
	c.Schedule(Scheduler{URL: proxy(t, replicas), QPS: 15})
	c.Provision(quick)
	return c, replicas
}

// rivals is five pods in a row for each node that has room for one.
func rivals() []Pod {
	return Pods("app", 5*contestedNodes, Pod{Claims: Claims(10)}, func(i int, pod *Pod) { pod.Prefers = nodeName(i / 5) })
}

const lease = "BERTH_LEASE=default/berth"

// owner waits until exactly one of the replicas owns the ledger and answers.
func owner(t *testing.T, replicas []*Berth) (found *Berth) {
	t.Helper()
	Eventually(t, func() error {
		owners := slices.DeleteFunc(slices.Clone(replicas), func(b *Berth) bool {
			owns, _ := b.Metric("berth_ledger_owner")
			return owns == 0
		})
		if len(owners) != 1 {
			return errors.New("there is not exactly one owner")
		}
		found = owners[0]
		for _, replica := range replicas {
			if err := passes(replica, Pod{Annotated: SSD(0)}, "overflow"); err != nil {
				return err
			}
		}
		return nil
	})
	return found
}

func TestReplicasShareOneLedger(t *testing.T) {
	c, replicas := replicated(t, lease)
	leader := owner(t, replicas)
	burst(t, c, rivals(), len(rivals()))
	for _, replica := range replicas {
		forwarded, err := replica.Metric("berth_ledger_forwards_total", "answered")
		Must(t, err)
		equal(t, "has forwarded", forwarded > 1, replica != leader)
	}
}

func TestReplicasOverCommitWithoutALease(t *testing.T) {
	c, _ := replicated(t)
	expectOverCommits(t, c, rivals())
}

func TestLedgerSurvivesItsOwner(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*Berth){
		"SIGTERM":                func(b *Berth) { b.Signal(syscall.SIGTERM) },
		"SIGKILL":                (*Berth).Kill,
		"the function hangs":     func(b *Berth) { b.Function.Signal(syscall.SIGSTOP) },
		"the sidecar dies alone": func(b *Berth) { b.Sidecar.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			c, replicas := replicated(t, lease)
			first := owner(t, replicas)
			c.AddPods(rivals()...)
			if len(c.WaitPlaced("app", 1)) == len(rivals()) {
				t.Fatal("the burst was over before the owner failed")
			}
			failed := time.Now()
			fail(first)

			second := owner(t, slices.DeleteFunc(slices.Clone(replicas), func(b *Berth) bool { return b == first }))
			answering := time.Since(failed)
			t.Logf("a new owner answered after %.1f s, when %d pods were bound", answering.Seconds(), len(c.Placed("app")))

			// The old owner comes back, and must follow the new one.
			if name == "SIGTERM" {
				first.Function.WaitSuccess()
				first.Sidecar.WaitSuccess()
			}
			first.Recover()
			c.WaitPlaced("app", len(rivals()))
			c.WaitProvisioned()
			equal(t, "over-commits", c.OverCommits(), 0)
			equal(t, "the owner at the end", owner(t, replicas).URL, second.URL)
		})
	}
}

// The entry is ignorable, so a request that fails would show as an over-commit.
func TestSchedulerLeavesAReplicaWhoseSidecarDies(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"owner", "follower"} {
		t.Run(role, func(t *testing.T) {
			c := start(t)
			c.AddNodes(contested()...)
			replicas := []*Berth{c.Berth(lease), c.Berth(lease)}
			if (owner(t, replicas) == replicas[0]) != (role == "owner") {
				slices.Reverse(replicas)
			}
			connected, well := replicas[0], replicas[1]
			service := ServiceOf(t, connected, well)
			service.Favour(connected)
			c.Schedule(everyPod(service.URL()))
			c.Provision(quick)
			c.AddPods(Pod{Name: "first", Claims: Claims(10), Prefers: "overflow"})
			c.WaitPlaced("first", 1)

			connected.Sidecar.Kill()
			died, pods := time.Now(), rivals()[1:] // The first pod has the room of one.
			c.AddPods(pods...)
			c.WaitPlaced("app", 1)
			t.Logf("pods were bound again after %.1f s", time.Since(died).Seconds())
			c.WaitPlaced("app", len(pods))
			t.Logf("all were bound after %.1f s", time.Since(died).Seconds())
			c.WaitProvisioned()
			equal(t, "over-commits", c.OverCommits(), 0)
			connected.WaitMetric(0, "berth_ready")
			well.WaitMetric(1, "berth_ledger_owner")
		})
	}
}

// Knative tells the function its port, and not the sidecar.
func TestReplicasFindEachOtherOnThePortThatOnlyTheFunctionKnows(t *testing.T) {
	c := start(t)
	c.AddNodes(contested()...)
	var replicas []*Berth
	for range 2 {
		b := Serve(t, nil, "--feed=sidecar")
		b.Sidecar = Spawn(t, []string{lease}, Binary(t), "sidecar", "--kubeconfig", c.Kubeconfig, "--sink", b.Sink)
		replicas = append(replicas, b)
	}
	leader := owner(t, replicas)
	equal(t, "the advertised address", "http://"+path.Dir(leaseHolder(c)), leader.URL)

	c.Schedule(Scheduler{URL: proxy(t, replicas)})
	c.Provision(quick)
	burst(t, c, rivals(), len(rivals()))
}
