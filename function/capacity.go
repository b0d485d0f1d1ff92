package function

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
)

// observeCapacity has only the ledger's owner report: no other replica sees the holds, and a sum over replicas is then right.
func (s *service) observeCapacity(in *instruments) {
	var (
		free    = in.gauge("berth.free", "By", "Room for new claims on all nodes together.")
		largest = in.gauge("berth.largest_free", "By", "The largest volume that some node still has room for.")
		pods    = in.gauge("berth.waiting.pods", "", "Pending pods that still need local disk.")
		age     = in.gauge("berth.waiting.age", "s", "The age of the oldest of those pods.")
	)
	_, err := in.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		if !s.ready() || !s.ownership.role(time.Now()).owns() {
			return nil
		}
		sums, maxima := map[string]uint64{}, map[string]uint64{}
		for _, room := range s.engine.Rooms() {
			sums[room.Class] = placement.Add(sums[room.Class], room.Left())
			maxima[room.Class] = max(maxima[room.Class], room.Largest())
		}
		type queue struct{ class, reason string }
		counts, ages := map[queue]int{}, map[queue]time.Duration{}
		for class := range sums {
			label := metric.WithAttributes(attribute.String("class", clip(class)))
			o.ObserveFloat64(free, float64(sums[class]), label)
			o.ObserveFloat64(largest, float64(maxima[class]), label)
			for _, reason := range engine.WaitReasons() {
				counts[queue{class, reason}] = 0
			}
		}
		for _, wait := range s.engine.Waits() {
			q := queue{wait.Class, wait.Reason}
			if counts[q]++; !wait.Since.IsZero() {
				ages[q] = max(ages[q], time.Since(wait.Since))
			}
		}
		for q, count := range counts {
			labels := metric.WithAttributes(attribute.String("class", clip(q.class)), attribute.String("reason", q.reason))
			o.ObserveFloat64(pods, float64(count), labels)
			o.ObserveFloat64(age, ages[q].Seconds(), labels)
		}
		return nil
	}, free, largest, pods, age)
	in.err = errors.Join(in.err, err)
}

func (r role) owns() bool { return r == roleAlone || r == roleOwner || r == roleNewOwner }
