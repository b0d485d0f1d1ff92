package function

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/informer"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// The values of the label "outcome".
const (
	reloadApplied      = "applied"
	reloadFailed       = "failed"
	forwardAnswered    = "answered"
	forwardFailed      = "failed"
	forwardFallback    = "fallback"
	routeRouted        = "routed"
	routeSchedulerDown = "scheduler_down"
	shadowAgreed       = "agreed"
	shadowDisagreed    = "disagreed"
	shadowFailed       = "failed"
)

// metrics has the instruments that requests write to. The rest are read from the engine at each collection.
type metrics struct {
	duration, waits                             metric.Float64Histogram
	rejections, lastResorts                     metric.Int64Counter
	reloads, forwards, routes, sameNode, shadow outcomes
}

// outcomes is a counter with the label "outcome".
type outcomes struct{ metric.Int64Counter }

func (o outcomes) add(ctx context.Context, outcome string, labels ...attribute.KeyValue) {
	o.Add(ctx, 1, metric.WithAttributes(append(labels, attribute.String("outcome", outcome))...))
}

// declare starts series at 0, so that an alert sees their first increase.
func (o outcomes) declare(ctx context.Context, values []string, labels ...attribute.KeyValue) {
	for _, outcome := range values {
		o.Add(ctx, 0, metric.WithAttributes(append(labels, attribute.String("outcome", outcome))...))
	}
}

func (m *metrics) reject(ctx context.Context, r engine.Rejection) {
	m.rejections.Add(ctx, int64(r.Nodes), metric.WithAttributes(attribute.String("reason", string(r.Reason)), attribute.String("class", clip(r.Class))))
}

func (m *metrics) lastResort(ctx context.Context, r engine.LastResort, pods int64) {
	m.lastResorts.Add(ctx, pods, metric.WithAttributes(attribute.String("class", clip(r.Class)), attribute.String("doubt", r.Doubt)))
}

// instruments makes instruments and gathers the failures.
type instruments struct {
	meter metric.Meter
	err   error
	// observed has the instruments that a callback reads.
	observed []metric.Observable
}

func (in *instruments) counter(name, description string) metric.Int64Counter {
	counter, err := in.meter.Int64Counter(name, metric.WithDescription(description))
	in.err = errors.Join(in.err, err)
	return counter
}

func (in *instruments) seconds(name, description string, buckets ...float64) metric.Float64Histogram {
	histogram, err := in.meter.Float64Histogram(name, metric.WithDescription(description), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(buckets...))
	in.err = errors.Join(in.err, err)
	return histogram
}

func (in *instruments) gauge(name, unit, description string) metric.Float64Observable {
	gauge, err := in.meter.Float64ObservableGauge(name, metric.WithDescription(description), metric.WithUnit(unit))
	in.err, in.observed = errors.Join(in.err, err), append(in.observed, gauge)
	return gauge
}

func (in *instruments) total(name, description string) metric.Float64Observable {
	total, err := in.meter.Float64ObservableCounter(name, metric.WithDescription(description))
	in.err, in.observed = errors.Join(in.err, err), append(in.observed, total)
	return total
}

func (s *service) newMetrics(ctx context.Context) (*metrics, error) {
	in := &instruments{meter: s.Meter}
	m := &metrics{
		duration: in.seconds("berth.request.duration", "Time to answer, waits included.",
			.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2, 3),
		waits:       in.seconds("berth.wait.duration", "Time that predicates waited for holds to settle or for the feed.", .001, .01, .05, .1, .25, .5, 1, 2),
		rejections:  in.counter("berth.rejections", "Nodes rejected by predicate."),
		lastResorts: in.counter("berth.last_resorts", "Pods that passed only because a doubt about their class was given up."),
		reloads:     outcomes{in.counter("berth.settings.reloads", "Edits of the settings file.")},
		forwards:    outcomes{in.counter("berth.ledger.forwards", "Requests that were another replica's to answer.")},
		routes:      outcomes{in.counter("berth.routed_pods", "New pods that the webhook routed, or would have.")},
		sameNode:    outcomes{in.counter("berth.same_node.lookups", "Searches for a job pod's runner, by extender and webhook.")},
		shadow:      outcomes{in.counter("berth.shadow.comparisons", "Answers compared with the shadowed extender's.")},
	}
	s.observeState(in)
	s.observeGrowth(in)
	s.observeCapacity(in)
	if in.err != nil {
		return nil, in.err
	}
	m.reject(ctx, engine.Rejection{Reason: placement.NotReady})
	m.lastResort(ctx, engine.LastResort{}, 0)
	m.reloads.declare(ctx, []string{reloadApplied, reloadFailed})
	m.forwards.declare(ctx, []string{forwardAnswered, forwardFailed, forwardFallback})
	m.routes.declare(ctx, []string{routeRouted, routeSchedulerDown})
	for _, outcome := range []engine.Outcome{
		engine.Followed, engine.TurnedOff, engine.RunnerNotFound, engine.RunnerUnscheduled, engine.NoFreshSnapshot, engine.NotOffered,
	} {
		m.sameNode.declare(ctx, []string{string(outcome)})
	}
	for _, verb := range []engine.Verb{engine.Predicate, engine.Prioritize} {
		m.shadow.declare(ctx, []string{shadowAgreed, shadowDisagreed, shadowFailed}, attribute.String("verb", string(verb)))
	}
	return m, nil
}

func (s *service) observeState(in *instruments) {
	var (
		ready      = in.gauge("berth.ready", "", "1 if the function passes its readiness probe.")
		age        = in.gauge("berth.snapshot.age", "s", "Time since the feed last vouched for the snapshot.")
		objects    = in.gauge("berth.snapshot.objects", "", "Objects in the snapshot.")
		outage     = in.gauge("berth.snapshot.outage", "", "1 while the sidecar cannot list or watch an optional kind.")
		promises   = in.gauge("berth.promises", "", "Claims whose bytes are promised.")
		promised   = in.gauge("berth.promised", "By", "Bytes promised to claims and not yet missing from a node's figure.")
		oldest     = in.gauge("berth.provisioning.age", "s", "Longest time for which a local claim has had a node and no volume.")
		owner      = in.gauge("berth.ledger.owner", "", "1 if this replica owns the ledger, or shares it with none.")
		paused     = in.gauge("berth.routing.paused", "", "1 while no pod is routed because the second scheduler is down.")
		expiry     = in.gauge("berth.certificate.expiry.timestamp", "s", "When the webhook's certificate expires.")
		runners    = in.gauge("berth.kept.runners", "", "Runners that keep room for their jobs.")
		keptCPU    = in.gauge("berth.kept.cpu.cores", "", "CPU that runners keep and their jobs do not use.")
		keptMemory = in.gauge("berth.kept.memory", "By", "Memory that runners keep and their jobs do not use.")
		bindings   = in.total("berth.same_node.bindings", "Job pods bound with the preference on.")
		refusals   = in.total("berth.claim_refusals", "Claims whose selected node was cleared, which is how a driver refuses one.")
		dropped    = in.total("berth.recording.dropped", "Steps that are missing from the recording.")
	)
	label := func(key, value string) metric.ObserveOption {
		return metric.WithAttributes(attribute.String(key, value))
	}
	var unmade provisioning
	flag := map[bool]float64{true: 1}
	_, err := in.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats, role := s.engine.Stats(), s.ownership.role(time.Now())
		o.ObserveFloat64(ready, flag[s.ready()])
		o.ObserveFloat64(age, stats.Age.Seconds())
		o.ObserveFloat64(oldest, unmade.longest(time.Now(), s.engine.Provisioning()).Seconds())
		o.ObserveFloat64(owner, flag[role.owns()])
		for kind, count := range stats.Objects {
			o.ObserveFloat64(objects, float64(count), label("kind", string(kind)))
		}
		for _, r := range informer.Resources(placement.CurrentDomain) {
			if r.Optional { // No event can add a series.
				o.ObserveFloat64(outage, flag[stats.Outages[r.Kind]], label("kind", string(r.Kind)))
			}
		}
		o.ObserveFloat64(promises, float64(stats.Holds), label("state", "held"))
		o.ObserveFloat64(promises, float64(stats.Reservations), label("state", "reserved"))
		for state, classes := range map[string]map[string]uint64{"held": stats.Held, "reserved": stats.Reserved} {
			for class, bytes := range classes {
				o.ObserveFloat64(promised, float64(bytes), label("state", state), label("class", clip(class)))
			}
		}
		for class, count := range stats.Refusals {
			o.ObserveFloat64(refusals, float64(count), label("class", clip(class)))
		}
		var kept object.Resources
		keeps := s.engine.Keeps()
		for _, keep := range keeps {
			kept = kept.Plus(keep.Left)
		}
		o.ObserveFloat64(runners, float64(len(keeps)))
		o.ObserveFloat64(keptCPU, float64(kept.MilliCPU)/1000)
		o.ObserveFloat64(keptMemory, float64(kept.Memory))
		o.ObserveFloat64(bindings, float64(stats.Bindings.Hits), label("outcome", "hit"))
		o.ObserveFloat64(bindings, float64(stats.Bindings.Misses), label("outcome", "miss"))
		o.ObserveFloat64(paused, flag[s.settings.RouteTo != "" && !s.routing()])
		if s.certificate != nil {
			o.ObserveFloat64(expiry, float64(s.certificate.current().Leaf.NotAfter.Unix()))
		}
		var lost int64
		if s.recorder != nil {
			lost = s.recorder.Dropped()
		}
		o.ObserveFloat64(dropped, float64(lost))
		return nil
	}, in.observed...)
	in.err = errors.Join(in.err, err)
}
