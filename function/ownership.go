package function

import (
	"sync"
	"time"

	"github.com/berth/berth/pkg/events"
)

// A role is what a replica does with a storage pod's predicate.
type role uint8

const (
	// roleAlone answers, because no Lease is shared.
	roleAlone role = iota
	// roleOwner answers, and roleNewOwner will once events.QuietTime has passed.
	roleOwner
	roleNewOwner
	// roleFollower forwards to the owner.
	roleFollower
	// roleOrphan knows of no owner. After events.FallbackTime it is roleFallback, and answers from its own ledger.
	roleOrphan
	roleFallback
)

// ownership follows who owns the ledger, as heartbeats tell it. Holds live in one
// replica's memory, so at most one may be answering at any time.
type ownership struct {
	mu sync.Mutex
	// owner is nil unless replicas share a Lease.
	owner *events.Owner
	heard time.Time
	// since is when owner last changed, or was confirmed after a lapse.
	since time.Time
	// unreachable is the first and last of an unbroken run of failures to reach the owner.
	unreachable struct{ first, last time.Time }
	resigned    bool
	// followed is set once another replica has been the owner.
	followed bool
}

// heartbeat reports whether the owner has changed.
func (o *ownership) heartbeat(now time.Time, owner *events.Owner) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.resigned {
		return false
	}
	changed := (owner == nil) != (o.owner == nil) || owner != nil && *owner != *o.owner
	if changed || now.Sub(o.heard) >= events.LapseTime {
		o.since, o.unreachable.first = now, time.Time{}
	}
	o.owner, o.heard = owner, now
	o.followed = o.followed || owner != nil && owner.Address != "" && !owner.Self
	return changed
}

// cutOff reports whether the replica shares a Lease and has lost its sidecar's word.
func (o *ownership) cutOff(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.owner != nil && now.Sub(o.heard) >= events.LapseTime
}

// inHandOver reports whether kube-scheduler may still be reaching the previous owner.
// If that one has lost its sidecar, it defers pods and cannot wake them.
func (o *ownership) inHandOver(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.followed && o.owner != nil && o.owner.Self && now.Sub(o.since) < events.LapseTime+events.EndpointLag
}

// resign is final.
func (o *ownership) resign(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.resigned = true; o.owner != nil && o.owner.Self {
		o.owner, o.since = &events.Owner{}, now
	}
}

func (o *ownership) role(now time.Time) role {
	role, _ := o.route(now)
	return role
}

// route is the role, and for a follower the owner's address.
func (o *ownership) route(now time.Time) (role, string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	lapsed := now.Sub(o.heard) >= events.LapseTime
	switch {
	case o.owner == nil:
		return roleAlone, ""
	case o.owner.Address != "" && !o.owner.Self:
		return roleFollower, o.owner.Address
	case lapsed:
		// Without its sidecar a replica cannot tell that there is no owner, nor see what one promises.
		return roleOrphan, ""
	case o.owner.Self && now.Sub(o.since) < events.QuietTime:
		return roleNewOwner, ""
	case o.owner.Self:
		return roleOwner, ""
	case now.Sub(o.since) < events.FallbackTime:
		return roleOrphan, ""
	}
	return roleFallback, ""
}

// forwarded notes whether the owner answered, and reports whether to fall back.
func (o *ownership) forwarded(now time.Time, reached bool) (fallBack bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if reached {
		o.unreachable.first = time.Time{}
		return false
	}
	// A waiting pod is retried every 10 s, so after a minute's silence a failure is a new one.
	if o.unreachable.first.IsZero() || now.Sub(o.unreachable.last) > time.Minute {
		o.unreachable.first = now
	}
	o.unreachable.last = now
	return now.Sub(o.unreachable.first) >= events.FallbackTime && now.Sub(o.heard) < events.LapseTime
}
