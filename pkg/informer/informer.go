// Package informer is the sidecar. It watches the cluster, trims what it sees and
// streams it to one function. It also does the function's errands at the API server:
// electing the ledger's owner, waking kube-scheduler, and seeing whether a second one is up.
package informer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/zapr"
	"k8s.io/klog/v2"

	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
	"github.com/berth/berth/pkg/telemetry"
)

const (
	heartbeatInterval = time.Second
	// probeTimeout is also how long after a good probe the API server counts as reachable.
	probeTimeout = 3 * time.Second
)

// An Informer feeds one function.
type Informer struct {
	cluster   *Cluster
	telemetry *telemetry.Telemetry
	resources []Resource
	mirror    *mirror
	sink      events.Sink
	// election is nil without a Lease.
	election *election
	// scheduler is nil without a route-lease.
	scheduler  *schedulerWatch
	wakeObject object.Key
	wake       chan struct{}
	reached    lastTime
}

// New checks the settings and sends nothing.
func New(s *settings.Settings, sink events.Sink, t *telemetry.Telemetry) (*Informer, error) {
	cluster, err := Connect(s.Kubeconfig)
	if err != nil {
		return nil, err
	}
	resources := Resources(s.Domain())
	in := &Informer{
		cluster: cluster, telemetry: t, resources: resources, mirror: newMirror(len(resources)),
		sink: sink, wakeObject: s.WakeObject, wake: make(chan struct{}, 1),
	}
	if s.RouteLease.Name != "" {
		in.scheduler = &schedulerWatch{lease: s.RouteLease}
	}
	if s.Lease.Name != "" {
		in.election = &election{cluster: cluster, settings: s, log: t.Log}
	}
	return in, nil
}

// Run returns when ctx has ended and the Lease is given up. It outlasts any failure of either peer.
func (in *Informer) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, zapr.NewLogger(in.telemetry.Log))
	var running sync.WaitGroup
	defer running.Wait()
	for i, r := range in.resources {
		w := &watcher{r, in.cluster, in.mirror, in.mirror.shelves[i], in.telemetry.Log}
		running.Go(func() { w.run(ctx) })
	}
	running.Go(func() { in.probe(ctx) })
	if in.wakeObject.Name != "" {
		running.Go(func() { in.wakeScheduler(ctx) })
	}
	if in.scheduler != nil {
		running.Go(func() { in.scheduler.run(ctx, in.cluster, in.telemetry.Log) })
	}
	// The election outlives the feed, whose last word tells the function that it no longer owns the ledger.
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	if in.election != nil {
		running.Go(func() { in.election.run(campaign) })
	}
	(&feed{Informer: in}).run(ctx)
}

// probe notices an API server that has gone silent while the watches still look open.
func (in *Informer) probe(ctx context.Context) {
	for {
		if in.cluster.Client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(probeTimeout).Do(ctx).Error() == nil {
			in.reached.mark()
			signal(in.mirror.poke)
		}
		if !sleep(ctx, heartbeatInterval) {
			return
		}
	}
}

// healthy reports whether the mirror is, to the best of our knowledge, the cluster.
func (in *Informer) healthy() bool {
	return in.reached.within(probeTimeout) && in.mirror.current() && in.scheduler.started()
}

func (in *Informer) news() events.News {
	return events.News{Wakes: in.wakeObject.Name != "", SchedulerUp: in.scheduler.up()}
}

// A lastTime remembers when something last happened.
type lastTime struct{ at atomic.Pointer[time.Time] }

func (l *lastTime) mark()   { l.at.Store(new(time.Now())) }
func (l *lastTime) forget() { l.at.Store(nil) }

func (l *lastTime) within(d time.Duration) bool {
	at := l.at.Load()
	return at != nil && time.Since(*at) < d
}

// sleep is false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
