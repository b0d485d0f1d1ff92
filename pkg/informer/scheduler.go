package informer

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
)

// standbyTime is how long a standby may take to get a Lease that has been released or has run out. kube-scheduler tries every
// 2 to 4.4 s, and can be as late in seeing the last renewal. Pods that went to another scheduler meanwhile would pass berth by.
const standbyTime = 10 * time.Second

// A schedulerWatch tells from a scheduler's own Lease whether that scheduler is placing pods, or is about to.
// Its readers' methods take nil for no such scheduler.
type schedulerWatch struct {
	lease object.Key
	// until is standbyTime after the last renewal runs out. It is nil before the first attempt to read the Lease.
	until atomic.Pointer[time.Time]
	// renewed is the Lease's renewTime at the last reading.
	renewed time.Time
}

func (w *schedulerWatch) started() bool { return w == nil || w.until.Load() != nil }

func (w *schedulerWatch) up() bool {
	return w != nil && w.started() && time.Now().Before(*w.until.Load())
}

func (w *schedulerWatch) run(ctx context.Context, cluster *kube.Cluster, log *zap.Logger) {
	for first, wasUp := true, false; first || pace.Sleep(ctx, events.HeartbeatInterval); first = false {
		reading, cancel := context.WithTimeout(ctx, probeTimeout)
		lease, err := cluster.Client.CoordinationV1().Leases(w.lease.Namespace).Get(reading, w.lease.Name, metav1.GetOptions{})
		cancel()
		if err == nil {
			w.observe(lease.Spec, time.Now())
			err = errors.New("the Lease is not being renewed")
		}
		w.until.CompareAndSwap(nil, &time.Time{})
		switch up := w.up(); {
		case up && !wasUp:
			log.Info("the second scheduler is up, so pods are routed", zap.Stringer("route-lease", w.lease))
			wasUp = true
		case !up && (wasUp || first):
			log.Warn("the second scheduler is down, so no pod is routed; check its pods", zap.Stringer("route-lease", w.lease), zap.Error(err))
			wasUp = false
		}
	}
}

// observe times a renewal by our own clock, as the scheduler's may differ. Only a first reading
// has to trust the Lease's time, which can err for no longer than the Lease lasts. A release is a last renewal of 1 s.
func (w *schedulerWatch) observe(lease coordinationv1.LeaseSpec, now time.Time) {
	if lease.RenewTime == nil || lease.LeaseDurationSeconds == nil {
		return
	}
	if lease.RenewTime.Time.Equal(w.renewed) {
		return
	}
	if w.renewed.IsZero() && lease.RenewTime.Time.Before(now) {
		now = lease.RenewTime.Time
	}
	w.renewed = lease.RenewTime.Time
	w.until.Store(new(now.Add(time.Duration(*lease.LeaseDurationSeconds)*time.Second + standbyTime)))
}
