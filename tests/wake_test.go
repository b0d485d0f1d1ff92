package tests

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// topolvm/topolvm#873. The sidecar is held still so that kube-scheduler sees the room
// first and is told no. Left to itself it would then try again after five minutes.
func TestRoomThatAppearsWakesTheScheduler(t *testing.T) {
	c := Start(t)
	c.AddNodes(Nodes(5, Node{Disk: SSD(5)}, nil)...)
	b := c.Berth()
	c.Schedule(Scheduler{URL: b.URL})
	c.Provision(Provisioning{})
	for i := range 5 {
		name := fmt.Sprint("app-", i)
		c.AddPods(Pod{Name: name, Claims: Claims(20)})
		c.WaitPending(name, "out of VG free space")
		c.WaitInStep(b)
		grown := time.Now()
		if i%2 == 0 {
			b.Sidecar.Signal(syscall.SIGSTOP)
		}
		c.Grow(nodeName(i), "ssd", 45)
		time.Sleep(300 * time.Millisecond)
		b.Sidecar.Signal(syscall.SIGCONT)
		c.ExpectOn(name, nodeName(i))
		t.Logf("bound %.2f s after the room appeared", time.Since(grown).Seconds())
		c.Grow(nodeName(i), "ssd", -30)
		c.WaitInStep(b)
	}
}

func TestRoomThatAppearsGoesUnnoticedWithoutTheWakeObject(t *testing.T) {
	c, b := running(t, []Node{{Name: "a", Disk: SSD(5)}}, "BERTH_WAKE_OBJECT=off")
	c.AddPods(Pod{Name: "app", Claims: Claims(20)})
	c.WaitPending("app", "out of VG free space")
	c.WaitInStep(b)
	b.Sidecar.Signal(syscall.SIGSTOP)
	c.Grow("a", "ssd", 45)
	time.Sleep(3 * time.Second)
	b.Sidecar.Signal(syscall.SIGCONT)
	c.WaitInStep(b)
	time.Sleep(4 * time.Second)
	c.WaitPending("app", "out of VG free space")
}
