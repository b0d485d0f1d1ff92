package function

import (
	"context"
	"crypto/subtle"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
)

// A role is what a replica does with a storage pod's predicate.
type role uint8

const (
	// roleAlone answers, because no Lease is shared.
	roleAlone role = iota
	// roleOwner answers. roleNewOwner will once it has its predecessor's holds, or events.QuietTime has passed.
	roleOwner
	roleNewOwner
	// roleFollower forwards to the owner.
	roleFollower
	// roleOrphan knows of no owner. After events.FallbackTime it is roleFallback, and answers from its own ledger.
	roleOrphan
	roleFallback
)

// handOverPatience is how long after an owner steps down calls wait for its successor, rather than be deferred.
const handOverPatience = 2 * time.Second

// ownership follows who owns the ledger, as heartbeats and successors tell it. Holds live
// in one replica's memory, so at most one may be answering at any time.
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
	term     term
	// changed is sent when the route may have changed. Calls wait for that until expected.
	changed  pace.Broadcast
	expected time.Time
}

// A term is the last time that this replica held the Lease.
type term struct {
	// id is the Lease's holderIdentity.
	id string
	// completeAt is when the replica has every hold that matters.
	completeAt time.Time
	handedOver bool
}

// A route is a role, with what goes with it.
type route struct {
	role role
	// owner is the address of a follower's.
	owner string
	// changed ends when the route may have changed.
	changed  context.Context
	expected time.Time
}

// heartbeat reports whether the owner has changed, and whether the predecessor is to be asked for its holds.
func (o *ownership) heartbeat(now time.Time, owner *events.Owner, news events.News) (changed, takeOver bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	self, sameTerm := owner != nil && owner.Self, news.Term != "" && news.Term == o.term.id
	if o.resigned || self && sameTerm && o.term.handedOver {
		return false, false // The second is from a sidecar that has not noticed yet.
	}
	changed = (owner == nil) != (o.owner == nil) || owner != nil && *owner != *o.owner
	afresh := changed || now.Sub(o.heard) >= events.LapseTime
	newTerm := self && !sameTerm && (afresh || news.Term != "")
	if afresh || newTerm {
		o.setOwner(now, owner)
	}
	if newTerm {
		takeOver = o.beginTerm(now, news)
	}
	o.heard = now
	return changed, takeOver
}

// beginTerm needs no quiet time after a term of this replica's own, whose holds it still has.
func (o *ownership) beginTerm(now time.Time, news events.News) (takeOver bool) {
	if news.Predecessor != "" && news.Predecessor == o.term.id && !o.term.handedOver {
		o.term.id = news.Term
		return false
	}
	o.term = term{id: news.Term, completeAt: now.Add(events.QuietTime)}
	if news.Predecessor == "" {
		return false
	}
	o.followed, o.expected = true, now.Add(handOverPatience)
	return true
}

func (o *ownership) setOwner(now time.Time, owner *events.Owner) {
	o.expected = time.Time{}
	if owner != nil && owner.Address == "" && o.owner != nil && o.owner.Address != "" {
		o.expected = now.Add(handOverPatience)
	}
	o.owner, o.since, o.unreachable.first = owner, now, time.Time{}
	o.followed = o.followed || owner != nil && owner.Address != "" && !owner.Self
	o.changed.Send()
}

// tookOver ends the wait for the predecessor's holds, and if they came, the quiet time too.
func (o *ownership) tookOver(now time.Time, termID string, gotHolds bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if termID != o.term.id {
		return
	}
	if gotHolds {
		o.term.completeAt = now
	}
	o.expected = time.Time{}
	o.changed.Send()
}

// handOver makes this replica follow a successor that names its term, whatever its own sidecar has
// last said. complete is set if its holds are all that there are, which is true for one successor only.
func (o *ownership) handOver(now time.Time, termID string, successor events.Owner) (accepted, complete bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.term.id == "" || o.term.handedOver || subtle.ConstantTimeCompare([]byte(termID), []byte(o.term.id)) != 1 {
		return false, false
	}
	o.term.handedOver = true
	o.setOwner(now, &successor)
	return true, !now.Before(o.term.completeAt)
}

// resign is final.
func (o *ownership) resign(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.resigned = true
	if o.owner != nil && o.owner.Self {
		o.setOwner(now, &events.Owner{})
	}
}

// awaitsSuccessor reports whether this replica has just stepped down, and still has the holds.
func (o *ownership) awaitsSuccessor(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.term.id != "" && !o.term.handedOver && now.Sub(o.since) < events.QuietTime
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

func (o *ownership) role(now time.Time) role { return o.route(now).role }

func (o *ownership) route(now time.Time) route {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := route{role: roleFallback, changed: wait.ContextForChannel(o.changed.Next()), expected: o.expected}
	switch {
	case o.owner == nil:
		r.role = roleAlone
	case o.owner.Address != "" && !o.owner.Self:
		r.role, r.owner = roleFollower, o.owner.Address
	case now.Sub(o.heard) >= events.LapseTime:
		// Without its sidecar a replica cannot tell that there is no owner, nor see what one promises.
		r.role = roleOrphan
	case o.owner.Self && now.Before(o.term.completeAt):
		r.role = roleNewOwner
	case o.owner.Self:
		r.role = roleOwner
	case now.Sub(o.since) < events.FallbackTime:
		r.role = roleOrphan
	}
	return r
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
