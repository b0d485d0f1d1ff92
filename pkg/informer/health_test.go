package informer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/telemetry"
)

var (
	err403 = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("denied"))
	err404 = apierrors.NewNotFound(schema.GroupResource{}, "")
	err500 = apierrors.NewInternalError(errors.New("broken"))
	// errSlow has a list show an object for 5 s and then fail. The next list no longer has it.
	errSlow = errors.New("slow")
)

// A rig runs watchers and a feed between a model of the API server and a model of the function.
// The API server has one object of each kind.
type rig struct {
	t *testing.T

	// mu guards everything below.
	mu       sync.Mutex
	failures map[object.Kind]error
	crdsGone bool
	watches  map[object.Kind]watch.Interface
	// deaf makes the function take no events.
	deaf          bool
	known         map[string]bool
	lastHeartbeat time.Time
	longestGap    time.Duration
	syncs         int
}

// rigged runs a scenario on a fake clock, with Pods and one optional kind, whose first lists get the error.
func rigged(t *testing.T, kind object.Kind, first error, scenario func(*rig)) {
	utilruntime.ErrorHandlers = nil // They pace errors by the real clock.
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, failures: map[object.Kind]error{kind: first}, watches: map[object.Kind]watch.Interface{}}
		receive := events.NewReceiver(r.apply)
		in := &Informer{
			telemetry: &telemetry.Telemetry{Log: zap.NewNop(), Tracer: noop.Tracer{}},
			mirror:    newMirror([]kube.Resource{{Kind: kind, Optional: true}, {Kind: object.KindPod}}),
			sink: func(ctx context.Context, batch []event.Event) (bool, error) {
				r.mu.Lock()
				defer r.mu.Unlock()
				if r.deaf {
					return false, errors.New("no answer")
				}
				return receive(ctx, batch)
			},
		}
		for _, table := range in.mirror.tables {
			go (&watcher{cluster: r, mirror: in.mirror, table: table, log: zap.NewNop()}).run(t.Context())
		}
		go func() {
			for in.reached.Mark(); pace.Sleep(t.Context(), time.Second); {
				in.reached.Mark()
			}
		}()
		go (&feed{Informer: in}).run(t.Context())
		scenario(r)
	})
}

func (r *rig) Visit(_ context.Context, resource kube.Resource, visit func(runtime.Object) error) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.failures[resource.Kind]; errors.Is(err, errSlow) {
		r.failures[resource.Kind] = nil
		r.mu.Unlock()
		defer r.mu.Lock()
		defer time.Sleep(5 * time.Second)
		return "", errors.Join(err, visit(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "early"}}))
	} else if err != nil {
		return "", err
	}
	return "1", visit(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "one"}})
}

func (r *rig) Watch(_ context.Context, resource kube.Resource, _ metav1.ListOptions) (watch.Interface, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches[resource.Kind] = watch.NewFake()
	return r.watches[resource.Kind], r.failures[resource.Kind]
}

func (r *rig) Lacks(context.Context, kube.Resource) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.crdsGone
}

func (r *rig) apply(batch events.Batch) bool {
	for _, change := range batch.Changes {
		switch change.Op {
		case engine.Begin:
			r.known = map[string]bool{}
		case engine.Put, engine.Delete:
			r.known[string(change.Object.Kind())+" "+change.Object.ID().Name] = change.Op == engine.Put
		case engine.Heartbeat:
			if !r.lastHeartbeat.IsZero() {
				r.longestGap = max(r.longestGap, time.Since(r.lastHeartbeat))
			}
			r.lastHeartbeat = time.Now()
		case engine.End:
			r.syncs++
		}
	}
	return false
}

func (r *rig) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// fail ends the kinds' watches and has their requests get the error. With nil, they recover.
func (r *rig) fail(err error, kinds ...object.Kind) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kind := range kinds {
		if r.failures[kind] = err; err != nil {
			r.watches[kind].Stop()
		}
	}
}

// expectAfter checks what the function knows, and that heartbeats have never paused for long enough to cost the Lease.
func (r *rig) expectAfter(wait time.Duration, want ...string) {
	r.t.Helper()
	time.Sleep(wait)
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []string
	for name, present := range r.known {
		if present && name != "Pod one" {
			got = append(got, name)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		r.t.Errorf("the function knows %q, want %q", got, want)
	}
	if gap := max(r.longestGap, time.Since(r.lastHeartbeat)); gap >= events.AckTimeout {
		r.t.Errorf("there was no heartbeat for %v", gap)
	}
}

func TestListedKindIsKeptThroughErrors(t *testing.T) {
	for _, err := range []error{err403, err404, err500} {
		rigged(t, object.KindDriver, nil, func(r *rig) {
			r.expectAfter(2*time.Second, "CSIDriver one")
			r.fail(err, object.KindDriver)
			r.expectAfter(9*time.Second, "CSIDriver one")
			r.expectAfter(2*time.Second, "CSIDriver one", "Outage CSIDriver")
			r.fail(nil, object.KindDriver)
			r.expectAfter(7*time.Second, "CSIDriver one")
		})
	}
}

func TestKindThatTheLedgerCountsIsSoonAnOutage(t *testing.T) {
	rigged(t, object.KindCapacity, nil, func(r *rig) {
		time.Sleep(2 * time.Second)
		r.fail(err500, object.KindCapacity)
		failed := time.Now()
		time.Sleep(shortGrace - tick)
		r.with(func() {
			if r.lastHeartbeat.After(failed) {
				t.Error("a heartbeat vouched for figures that are not being watched")
			}
		})
		r.expectAfter(3*tick, "CSIStorageCapacity one", "Outage CSIStorageCapacity")
	})
}

func TestKindWhoseCRDIsGoneIsEmpty(t *testing.T) {
	rigged(t, object.KindVolumeSnapshot, nil, func(r *rig) {
		r.expectAfter(2*time.Second, "VolumeSnapshot one")
		r.with(func() { r.crdsGone = true })
		r.fail(err404, object.KindVolumeSnapshot)
		r.expectAfter(time.Minute)
	})
}

func TestFailingKindDoesNotBlockTheFirstSync(t *testing.T) {
	rigged(t, object.KindVolumeSnapshot, err500, func(r *rig) { r.expectAfter(2*time.Second, "Outage VolumeSnapshot") })
}

func TestFirstSyncBeginsWhileListingAndEndsAfter(t *testing.T) {
	rigged(t, object.KindDriver, errSlow, func(r *rig) {
		time.Sleep(4 * time.Second)
		r.with(func() {
			if !r.known["CSIDriver early"] || r.syncs > 0 || !r.lastHeartbeat.IsZero() {
				t.Errorf("during the list, the function has %v, %d syncs and a heartbeat at %v", r.known, r.syncs, r.lastHeartbeat)
			}
		})
		r.expectAfter(3*time.Second, "CSIDriver one")
		r.with(func() {
			if r.syncs != 1 {
				t.Errorf("%d syncs have ended, want 1", r.syncs)
			}
		})
	})
}

func TestAbsentKindIsRetriedQuicklyAtFirst(t *testing.T) {
	for _, err := range []error{err403, err404} {
		rigged(t, object.KindDriver, err, func(r *rig) {
			r.expectAfter(time.Second)
			r.fail(nil, object.KindDriver)
			r.expectAfter(time.Second, "CSIDriver one")
		})
	}
}

func TestOneDenialAtTheStartIsNotAnEmptyKind(t *testing.T) {
	rigged(t, object.KindDriver, err403, func(r *rig) {
		time.Sleep(firstRetry - time.Millisecond)
		r.with(func() {
			if r.syncs > 0 {
				t.Error("the function was sent a cluster without drivers")
			}
		})
		r.fail(nil, object.KindDriver)
		r.expectAfter(time.Second, "CSIDriver one")
	})
}

func TestAPIServerThatIsDownIsNoOutageAndGetsNoHeartbeat(t *testing.T) {
	rigged(t, object.KindDriver, nil, func(r *rig) {
		time.Sleep(2 * time.Second)
		r.fail(err500, object.KindDriver, object.KindPod)
		failed := time.Now()
		time.Sleep(time.Minute)
		r.with(func() {
			if r.lastHeartbeat.After(failed) || r.known["Outage CSIDriver"] {
				t.Errorf("the last heartbeat came %v after the failure, and the function knows %v", r.lastHeartbeat.Sub(failed), r.known)
			}
		})
	})
}

func TestOverdueHeartbeatIsNotDelivered(t *testing.T) {
	rigged(t, object.KindDriver, nil, func(r *rig) {
		time.Sleep(2 * time.Second)
		r.with(func() { r.deaf = true })
		time.Sleep(2 * time.Second)
		r.fail(err500, object.KindPod)
		failed := time.Now()
		time.Sleep(time.Minute)
		r.with(func() { r.deaf = false })
		time.Sleep(time.Second)
		r.with(func() {
			if r.lastHeartbeat.After(failed) {
				t.Error("a heartbeat vouched for a state that was a minute old")
			}
		})
	})
}
