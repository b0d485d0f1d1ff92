package tests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestPlainFoldersFillTheirDeclaredSize(t *testing.T) {
	c := start(t)
	class := folders("local-path", "rancher.io/local-path", 0)
	class.Published = false
	c.AddClass(class)
	c.AddNodes(Nodes(3, Node{Others: Disk{"folder": 1}}, nil)...)
	c.Schedule(seesEveryPod(c.Berth("BERTH_DISK_SIZES=local-path:100Gi")))
	c.Provision(quick)
	pods := Pods("app", 40, unmarked(Claim{Class: "local-path", GiB: 10}), nil)
	placed := burst(t, c, pods, 30)
	for _, pod := range pods {
		if placed[pod.Name] == "" {
			expectKeptOut(t, c, pod.Name)
		}
	}
	c.DeletePods(pods[slices.IndexFunc(pods, func(pod Pod) bool { return placed[pod.Name] != "" })])
	c.WaitPlaced("app", 30)
	c.WaitProvisioned()
	equal(t, "volumes made", len(slices.DeleteFunc(c.History(), func(entry string) bool { return !strings.HasSuffix(entry, " made") })), 31)
}

// The default lag is three minutes, and longer than a test waits.
func TestSlowFiguresHideNoRoomAfterARestart(t *testing.T) {
	c := published(t, "", []Node{{Name: "a", Disk: SSD(100), Polled: true}}, "local")
	b := c.Berth()
	c.Schedule(seesEveryPod(b))
	c.Provision(quick)
	ten := unmarked(Claim{Class: "local", GiB: 10})
	burst(t, c, Pods("early", 5, ten, nil), 5)
	c.Publish()
	b.Function.Restart()
	b.WaitReady()
	burst(t, c, Pods("late", 7, ten, nil), 5)
	b.WaitMetric(5, "berth_last_resorts_total", `doubt="total"`)
}

func TestKilledOwnersSuccessorHasItsTotals(t *testing.T) {
	c := published(t, "", []Node{{Name: "a", Disk: SSD(100), Polled: true}}, "local")
	first := c.Berth(lease)
	service := ServiceOf(t, first)
	c.Schedule(Scheduler{URL: service.URL(), Flags: []string{"--scheduler-name=berth"}})
	c.Provision(quick)
	ten := unmarked(Claim{Class: "local", GiB: 10})
	burst(t, c, Pods("early", 5, ten, nil), 5)
	c.Publish()
	second := c.Berth(lease)
	second.WaitMetric(0, "berth_promised_bytes")
	service.Select(second)
	first.Kill()
	burst(t, c, Pods("late", 7, ten, nil), 5)
	second.WaitMetric(0, "berth_last_resorts_total")
}

func TestTenantsJunkClaimsKeepNobodyOut(t *testing.T) {
	c, _ := running(t, []Node{{Name: "a", Disk: SSD(100)}})
	c.Kubectl("create", "namespace", "tenant").Expect(t, 0)
	ctx, stop := context.WithCancel(t.Context())
	var abuse errgroup.Group
	abuse.Go(func() error {
		claims := c.Client.CoreV1().PersistentVolumeClaims("tenant")
		for i := 0; ctx.Err() == nil; i++ {
			junk := Claim{Name: fmt.Sprint("junk-", i), Class: "ssd", GiB: 100}.Object()
			junk.Namespace, junk.Annotations = "tenant", map[string]string{SelectedNode: "a"}
			c.Stall(junk.Name) // As for a source that does not exist.
			_, err := claims.Create(t.Context(), junk, metav1.CreateOptions{})
			time.Sleep(500 * time.Millisecond)
			if err = errors.Join(err, claims.Delete(t.Context(), junk.Name, metav1.DeleteOptions{})); err != nil {
				return err
			}
		}
		return nil
	})
	c.WaitFor("junk-1 selected")
	c.AddPods(tens("app", 5)...)
	c.WaitPlaced("app", 5)
	stop()
	Must(t, abuse.Wait())
}

func TestPodsThatFitNowhereAreLeftInPeace(t *testing.T) {
	c, b := running(t, []Node{{Name: "a", Disk: SSD(100)}})
	c.AddPods(Pods("huge", 20, Pod{Claims: Claims(500)}, nil)...)
	c.WaitPending("huge-19", "out of VG free space")
	version := func() string {
		return c.Kubectl("get", "csistoragecapacities", "--output=jsonpath={.items[*].metadata.resourceVersion}").Expect(t, 0).Stdout
	}
	Eventually(t, func() error {
		before := version()
		for i := range 3 {
			c.Grow("a", "ssd", int64(10*(i+1)))
			c.WaitInStep(b)
		}
		time.Sleep(1500 * time.Millisecond) // A wake comes within a second.
		for i := range 3 {
			c.Grow("a", "ssd", int64(-10*(i+1)))
		}
		if version() != before {
			return errors.New("the scheduler was woken")
		}
		return nil
	})
	c.Grow("a", "ssd", 400)
	c.WaitPlaced("huge", 1)
}
