package writer

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
)

var leases = coordinationv1.Resource("leases")

// A leaseServer is a model of the API server, with one Lease.
type leaseServer struct {
	mu        sync.Mutex
	lease     *coordinationv1.Lease
	version   int
	writeTime time.Duration
}

func (s *leaseServer) slowDown(writeTime time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writeTime = writeTime
}

func (s *leaseServer) spec() coordinationv1.LeaseSpec {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lease.Spec
}

// A sidecar is an election whose function answers.
type sidecar struct {
	coordinationclient.LeaseInterface
	*Election
	server *leaseServer
	cutOff atomic.Bool
	stop   func()
}

func (c *sidecar) Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.cutOff.Load() {
		return nil, errors.New("no route")
	} else if c.server.lease == nil {
		return nil, apierrors.NewNotFound(leases, "berth")
	}
	return c.server.lease.DeepCopy(), nil
}

func (c *sidecar) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.Update(ctx, lease, metav1.UpdateOptions{})
}

func (c *sidecar) Update(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	s := c.server
	s.mu.Lock()
	writeTime := s.writeTime
	s.mu.Unlock()
	time.Sleep(writeTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.cutOff.Load() {
		return nil, errors.New("no route")
	} else if s.lease != nil && s.lease.ResourceVersion != lease.ResourceVersion {
		return nil, apierrors.NewConflict(leases, "berth", errors.New("changed"))
	}
	s.version++
	s.lease = lease.DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	return s.lease.DeepCopy(), nil
}

// join gives the new sidecar a second to look at the Lease.
func (s *leaseServer) join(t *testing.T, address string, r revision) *sidecar {
	c := &sidecar{server: s}
	c.Election = &Election{
		log: zap.NewNop(), revision: r, lease: lease{client: c},
		address: func(context.Context) (string, error) { return address, nil },
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	running.Go(func() {
		for c.Acknowledged(); pace.Sleep(ctx, events.HeartbeatInterval); {
			c.Acknowledged()
		}
	})
	c.stop = func() { cancel(); running.Wait() }
	t.Cleanup(c.stop)
	time.Sleep(time.Second)
	return c
}

func (c *sidecar) expectOwner(t *testing.T, want events.Owner, predecessor string) (term string) {
	t.Helper()
	got := c.Standing()
	if got.Owner != want || got.Predecessor != predecessor {
		t.Fatalf("the standing is %+v, want %+v after %q", got, want, predecessor)
	}
	return got.Term
}

var (
	aItself, aAnother = events.Owner{Address: "a:1", Self: true}, events.Owner{Address: "a:1"}
	bItself, bAnother = events.Owner{Address: "b:1", Self: true}, events.Owner{Address: "b:1"}
)

// withTwo runs a scenario on a fake clock, from when a owns the ledger and b follows it.
func withTwo(t *testing.T, scenario func(t *testing.T, server *leaseServer, a, b *sidecar, term string)) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		a, b := server.join(t, "a:1", 0), server.join(t, "b:1", 0)
		b.expectOwner(t, aAnother, "")
		scenario(t, server, a, b, a.expectOwner(t, aItself, ""))
	})
}

func TestLeaseStaysWithItsHolderWhileWritesAreSlow(t *testing.T) {
	for _, writeTime := range []time.Duration{time.Second, 2500 * time.Millisecond, 6 * time.Second} {
		withTwo(t, func(t *testing.T, server *leaseServer, a, b *sidecar, term string) {
			server.slowDown(writeTime)
			time.Sleep(2*writeTime + time.Second)
			for range 600 {
				time.Sleep(100 * time.Millisecond)
				if a.expectOwner(t, aItself, "") != term || *server.spec().LeaseTransitions != 0 {
					t.Fatalf("with writes of %v, the Lease has changed hands", writeTime)
				}
			}
			b.expectOwner(t, aAnother, "")

			server.slowDown(0)
			time.Sleep(time.Minute)
			if seconds := *server.spec().LeaseDurationSeconds; seconds != int32(events.LeaseDuration.Seconds()) {
				t.Errorf("a minute after writes of %v, the Lease still lasts %d s", writeTime, seconds)
			}
		})
	}
}

func TestFormerOwnerLeavesItsSuccessorsLeaseAlone(t *testing.T) {
	for name, resume := range map[string]func(*sidecar){
		"it goes on":                   func(*sidecar) {},
		"it stops":                     func(a *sidecar) { a.stop() },
		"its function does not answer": func(a *sidecar) { a.Unacknowledged() },
	} {
		t.Run(name, func(t *testing.T) {
			withTwo(t, func(t *testing.T, server *leaseServer, a, b *sidecar, term string) {
				a.cutOff.Store(true)
				time.Sleep(events.LeaseRetryPeriod + events.LeaseRenewDeadline + time.Millisecond)
				a.expectOwner(t, events.Owner{}, "")
				b.expectOwner(t, aAnother, "")
				time.Sleep(events.LeaseDuration)
				next := b.expectOwner(t, bItself, term)

				a.cutOff.Store(false)
				resume(a)
				time.Sleep(time.Minute)
				if spec := server.spec(); *spec.HolderIdentity != next || *spec.LeaseTransitions != 1 {
					t.Errorf("the Lease is %v", spec)
				}
			})
		})
	}
}

func TestReleasedLeaseIsTakenAtOnce(t *testing.T) {
	withTwo(t, func(t *testing.T, _ *leaseServer, a, b *sidecar, term string) {
		a.stop()
		time.Sleep(pollInterval + time.Millisecond)
		b.expectOwner(t, bItself, term)
	})
}

func TestFunctionThatRefusesEventsEndsTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := new(leaseServer).join(t, "a:1", 0)
		term := a.expectOwner(t, aItself, "")
		a.Unacknowledged()
		a.Acknowledged()
		a.expectOwner(t, events.Owner{}, "")
		time.Sleep(time.Second)
		if a.expectOwner(t, aItself, term) == term {
			t.Error("a function that may have restarted is still in its old term")
		}
	})
}

func TestNewerRevisionTakesTheLeaseAndKeepsIt(t *testing.T) {
	for _, older := range []string{"", "berth-00009", "berth-blue"} {
		synctest.Test(t, func(t *testing.T) {
			server := &leaseServer{}
			a := server.join(t, "a:1", revisionOf(older))
			term := a.expectOwner(t, aItself, "")
			b := server.join(t, "b:1", revisionOf("berth-00010"))
			sibling := server.join(t, "c:1", revisionOf("berth-00010"))
			time.Sleep(time.Minute)
			b.expectOwner(t, bItself, term)
			a.expectOwner(t, bAnother, "")
			sibling.expectOwner(t, bAnother, "")
		})
	}
}
