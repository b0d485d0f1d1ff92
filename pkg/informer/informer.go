// Package informer is the sidecar. It watches the cluster, trims what it sees and
// streams it to one function. It also runs the function's errands at the API server:
// those of package writer, and seeing whether a second scheduler is up.
package informer

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/zapr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/internal/writer"
	"github.com/berth/berth/pkg/settings"
	"github.com/berth/berth/pkg/telemetry"
)

// probeTimeout is also how long after a good probe the API server counts as reachable.
const probeTimeout = 3 * time.Second

// An Informer feeds one function.
type Informer struct {
	pull         events.Puller
	placeholders *writer.Placeholders
	cluster      *kube.Cluster
	telemetry    *telemetry.Telemetry
	mirror       *mirror
	sink         events.Sink
	extras       kube.Extras
	// election is nil without a Lease.
	election *writer.Election
	// scheduler is nil without a route-lease.
	scheduler *schedulerWatch
	// waker is nil without a wake-object.
	waker   *writer.Waker
	reached pace.LastTime
}

// New checks the settings and sends nothing.
func New(s *settings.Settings, sink events.Sink, t *telemetry.Telemetry) (*Informer, error) {
	cluster, err := kube.Connect(s.Kubeconfig, "")
	if err != nil {
		return nil, err
	}
	in := &Informer{
		pull: events.NewPuller(s.Sink+"/placeholders", s.EventsTokenFile), placeholders: writer.NewPlaceholders(cluster.Client, s, t.Log),
		cluster: cluster, telemetry: t, mirror: newMirror(kube.Resources(s.Domain())),
		sink: sink, election: writer.NewElection(cluster, s, t.Log), waker: writer.NewWaker(cluster, s.WakeObject, t.Log),
	}
	in.extras = kube.Extras{Claims: s.KeepPinned > 0, Labels: s.Autoscaler != ""}
	if s.RouteLease.Name != "" {
		in.scheduler = &schedulerWatch{lease: s.RouteLease}
	}
	return in, nil
}

// PullFrom has the Informer ask a function in its own process which placeholder pods it wants. Call it before Run.
func (in *Informer) PullFrom(pull events.Puller) { in.pull = pull }

// Run returns when ctx has ended and the Lease is given up. It outlasts any failure of either peer.
func (in *Informer) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, zapr.NewLogger(in.telemetry.Log))
	var running sync.WaitGroup
	defer running.Wait()
	for _, t := range in.mirror.tables {
		w := &watcher{cluster: in.cluster, mirror: in.mirror, table: t, log: in.telemetry.Log, extras: in.extras, sawPlaceholder: in.placeholders.Saw}
		running.Go(func() { w.run(ctx) })
	}
	running.Go(func() { wait.UntilWithContext(ctx, in.probe, events.HeartbeatInterval) })
	running.Go(func() { in.placeholders.Run(ctx, in.pull) })
	if in.waker != nil {
		running.Go(func() { in.waker.Run(ctx) })
	}
	if in.scheduler != nil {
		running.Go(func() { in.scheduler.run(ctx, in.cluster, in.telemetry.Log) })
	}
	// The election outlives the feed, whose last word tells the function that it no longer owns the ledger.
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	if in.election != nil {
		running.Go(func() { in.election.Run(campaign) })
	}
	(&feed{Informer: in}).run(ctx)
}

// probe notices an API server that has gone silent while the watches still look open.
func (in *Informer) probe(ctx context.Context) {
	if in.cluster.Client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(probeTimeout).Do(ctx).Error() == nil {
		in.reached.Mark()
		pace.Signal(in.mirror.changed)
	}
}
