package relay

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/berth/berth/pkg/engine"
)

func callLabels(verb engine.Verb, result outcome) metric.MeasurementOption {
	return metric.WithAttributes(attribute.String("verb", string(verb)), attribute.String("outcome", string(result)))
}

func (r *relay) startMetrics(ctx context.Context, meter metric.Meter) error {
	calls, callsErr := meter.Int64Counter("berth.relay.calls", metric.WithDescription("kube-scheduler's calls to the relay."))
	state, stateErr := meter.Int64ObservableGauge("berth.relay.state", metric.WithDescription("1 for what the relay does with calls now."))
	refused, refusedErr := meter.Int64ObservableGauge("berth.relay.token_refused", metric.WithDescription("1 while berth refuses the relay's token."))
	outage, outageErr := meter.Float64ObservableGauge("berth.relay.outage", metric.WithUnit("s"),
		metric.WithDescription("Time for which berth has been out of reach."))
	if err := errors.Join(callsErr, stateErr, refusedErr, outageErr); err != nil {
		return err
	}
	r.calls = calls
	// The series start at 0, so that an alert sees their first increase.
	for _, result := range []outcome{answered, idle, deferred, skipped, unchecked} {
		calls.Add(ctx, 0, callLabels(engine.Predicate, result))
	}
	flag := map[bool]int64{true: 1}
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		status := r.outage.status(time.Now())
		for _, s := range []State{Relaying, Deferring, Passing} {
			o.ObserveInt64(state, flag[s == status.State], metric.WithAttributes(attribute.String("state", string(s))))
		}
		o.ObserveInt64(refused, flag[status.TokenRefused])
		o.ObserveFloat64(outage, status.OutageSeconds)
		return nil
	}, state, refused, outage)
	return err
}
