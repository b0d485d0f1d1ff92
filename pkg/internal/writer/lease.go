package writer

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/events"
)

const (
	leaseTimeout = 15 * time.Second
	// safetyMargin is how long before its Lease can be taken a holder stops saying that it is the owner.
	safetyMargin = events.LeaseDuration - events.LeaseRetryPeriod - events.LeaseRenewDeadline
)

// A lease is the Lease as it was last read or written. All its times are of our own clock.
// Each write names the version that it replaces, so none can undo one that was not seen.
type lease struct {
	client coordinationclient.LeaseInterface
	name   string

	// object is nil while there is no Lease. changed is when this version was first seen.
	object  *coordinationv1.Lease
	changed time.Time
	// current is false after a failed write, which may or may not have taken effect.
	current bool
	// lastHolder is the holder or, once that has released the Lease, who it was. It is empty if that is not known.
	lastHolder string

	// sent is when our last good write began. It keeps others out until after sureUntil.
	sent, sureUntil time.Time
	// writeTime is the longest that a write has lately taken.
	writeTime time.Duration
}

func (l *lease) holder() string {
	if l.object == nil {
		return ""
	}
	return ptr.Deref(l.object.Spec.HolderIdentity, "")
}

func (l *lease) transitions() int32 {
	if l.object == nil {
		return -1
	}
	return ptr.Deref(l.object.Spec.LeaseTransitions, 0)
}

func (l *lease) vacant() bool {
	return l.holder() == "" || time.Since(l.changed) >= time.Duration(ptr.Deref(l.object.Spec.LeaseDurationSeconds, 0))*time.Second
}

func (l *lease) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	object, err := l.client.Get(ctx, l.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object, err = nil, nil
	}
	if err == nil {
		l.observe(object)
	}
	return err
}

func (l *lease) observe(object *coordinationv1.Lease) {
	if object == nil || l.object == nil || object.ResourceVersion != l.object.ResourceVersion {
		l.changed = time.Now()
	}
	before := l.transitions()
	l.object, l.current = object, true
	if l.holder() != "" || l.transitions() != before {
		l.lastHolder = l.holder()
	}
}

// write takes or renews the Lease. Its duration outlasts two writes, so a slow API server only makes failover slower.
func (l *lease) write(ctx context.Context, holder string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	sent := time.Now()
	duration := (events.LeaseDuration + l.writeTime*5/2).Truncate(time.Second)
	next := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name}}
	if l.object != nil {
		next = l.object.DeepCopy()
	}
	if holder != l.holder() {
		next.Spec.AcquireTime, next.Spec.LeaseTransitions = &metav1.MicroTime{Time: sent}, new(l.transitions()+1)
	}
	next.Spec.HolderIdentity, next.Spec.RenewTime = &holder, &metav1.MicroTime{Time: sent}
	next.Spec.LeaseDurationSeconds = new(int32(duration.Seconds()))

	if l.object == nil {
		next, err = l.client.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next, err = l.client.Update(ctx, next, metav1.UpdateOptions{})
	}
	l.writeTime = min(max(time.Since(sent), l.writeTime*9/10), leaseTimeout)
	if err != nil {
		l.current = false
		return err
	}
	l.observe(next)
	l.sent, l.sureUntil = sent, sent.Add(duration-safetyMargin)
	return nil
}

// release frees the Lease only if it is still the given holder's.
func (l *lease) release(ctx context.Context, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := l.read(ctx); err != nil || l.holder() != holder {
			return err
		}
		next := l.object.DeepCopy()
		next.Spec.HolderIdentity = new("")
		next, err := l.client.Update(ctx, next, metav1.UpdateOptions{})
		if err != nil {
			l.current = false
			return err
		}
		l.observe(next)
		return nil
	})
}

// lostRace is true of a write that came after another's.
func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
