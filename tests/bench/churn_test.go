package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

const (
	churnWorkers = 22
	churnTime    = 40 * time.Second
)

// A churn is workers that each run one short job after another, on disks too small for all of them.
type churn struct {
	*Cluster
	pods   corelisters.PodNamespaceLister
	claims corelisters.PersistentVolumeClaimNamespaceLister
}

type churnResult struct {
	bound, overCommits int
	// longestWait is the longest stretch in which a claim had no node although some node had room for it.
	longestWait time.Duration
}

func runChurn(c *Cluster, scheduler Scheduler, period time.Duration) churnResult {
	c.AddNodes(Nodes(4, Node{Disk: SSD(100)}, nil)...)
	c.Schedule(scheduler)
	c.Provision(Provisioning{Delay: 300 * time.Millisecond, Period: period})
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	ch := churn{c, factory.Core().V1().Pods().Lister().Pods(metav1.NamespaceDefault),
		factory.Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(metav1.NamespaceDefault)}
	factory.Start(c.T.Context().Done())
	factory.WaitForCacheSync(c.T.Context().Done())

	running, stop := context.WithTimeout(c.T.Context(), churnTime)
	defer stop()
	var workers errgroup.Group
	results := make([]churnResult, churnWorkers)
	for i := range results {
		workers.Go(func() error { return ch.work(running, i, &results[i]) })
	}
	Must(c.T, workers.Wait())
	c.WaitProvisioned()
	total := churnResult{overCommits: c.OverCommits()}
	for _, result := range results {
		total.bound, total.longestWait = total.bound+result.bound, max(total.longestWait, result.longestWait)
	}
	return total
}

// work gives a worker the same jobs in every run.
func (ch churn) work(running context.Context, worker int, result *churnResult) error {
	ctx, api := ch.T.Context(), ch.Client.CoreV1()
	random := rand.New(rand.NewPCG(7, uint64(worker)))
	for job := 0; running.Err() == nil; job++ {
		claim := Claim{Name: fmt.Sprintf("job-%d-%d", worker, job), Class: "ssd", GiB: 5 + random.Int64N(36)}
		life := 2*time.Second + time.Duration(random.Int64N(int64(6*time.Second)))
		if _, err := api.PersistentVolumeClaims(metav1.NamespaceDefault).Create(ctx, claim.Object(), metav1.CreateOptions{}); err != nil {
			return err
		}
		if _, err := api.Pods(metav1.NamespaceDefault).Create(ctx, Pod{Name: claim.Name, Claims: []Claim{claim}}.Object(), metav1.CreateOptions{}); err != nil {
			return err
		}
		if !ch.waitBound(running, claim, result) || !pause(running, life) {
			break
		}
		if err := api.Pods(metav1.NamespaceDefault).Delete(ctx, claim.Name, metav1.DeleteOptions{}); err != nil {
			return err
		}
		if err := api.PersistentVolumeClaims(metav1.NamespaceDefault).Delete(ctx, claim.Name, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// waitBound is false if the run ends before the pod of the claim's name is bound.
func (ch churn) waitBound(running context.Context, claim Claim, result *churnResult) bool {
	for fitsSince := time.Now(); pause(running, 25*time.Millisecond); {
		if pod, err := ch.pods.Get(claim.Name); err == nil && pod.Spec.NodeName != "" {
			result.bound++
			return true
		}
		stored, err := ch.claims.Get(claim.Name)
		if err != nil || stored.Annotations[SelectedNode] != "" || ch.MostRoom("ssd") < claim.GiB*GiB {
			fitsSince = time.Now()
		}
		result.longestWait = max(result.longestWait, time.Since(fitsSince))
	}
	return false
}

func pause(ctx context.Context, d time.Duration) (whole bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Short jobs on nearly full disks. When figures come on a period, a deletion can hide a new volume.
func BenchmarkRatioChurn(b *testing.B) {
	b.Run("prompt", func(b *testing.B) { compareChurn(b, "figures after each change", 0) })
	b.Run("periodic", func(b *testing.B) { compareChurn(b, "figures every second", time.Second) })
}

// compareChurn gives each arm a control plane of its own.
func compareChurn(b *testing.B, figures string, period time.Duration) {
	var peer churnResult
	var lines []string
	line := func(name string, r churnResult) string {
		return fmt.Sprintf("  %-25s %3d jobs bound, %3d over-commits, longest wait of a pod that fitted %4.1f s", name, r.bound, r.overCommits, r.longestWait.Seconds())
	}
	b.Run("peer", func(b *testing.B) {
		url := startPeer(b)
		if url == "" {
			b.Skip("PEER is not set")
		}
		peer = runChurn(Start(b), Scheduler{Config: TopoLVMConfig(url)}, period)
		lines = append(lines, line("peer", peer))
	})
	for _, lag := range []string{"10s", "3m"} {
		b.Run("lag="+lag, func(b *testing.B) {
			c := Start(b)
			ours := runChurn(c, Scheduler{URL: c.Berth("BERTH_CAPACITY_LAG=" + lag).URL}, period)
			text := line("berth, capacity-lag "+lag, ours)
			if peer.bound > 0 {
				text += fmt.Sprintf(": %.0f%% of the peer's jobs, %+.1f s", 100*float64(ours.bound)/float64(peer.bound), (ours.longestWait - peer.longestWait).Seconds())
			}
			if lines = append(lines, text); ours.overCommits > 0 {
				b.Errorf("berth over-committed %d times", ours.overCommits)
			}
		})
	}
	fmt.Printf("%d workers for %v on four nodes of 100 GiB, with %s\n%s\n", churnWorkers, churnTime, figures, strings.Join(lines, "\n"))
}
