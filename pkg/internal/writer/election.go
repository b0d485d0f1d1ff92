package writer

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/settings"
)

const (
	// pollInterval is how soon a change of the Lease, or of the function's health, is acted on.
	pollInterval = events.LeaseRetryPeriod / 2
	// addressRetry is the pause after a failure to detect this replica's address.
	addressRetry = 15 * time.Second
	// releaseTimeout is how long a sidecar that is stopping tries to give the Lease up.
	releaseTimeout = 8 * time.Second
)

// An Election takes part in choosing the ledger's owner for as long as the function acknowledges
// heartbeats. docs/design.md says why it is not client-go's. The methods that the feed calls do nothing on nil.
type Election struct {
	log *zap.Logger
	// address finds the HOST:PORT at which other replicas reach the function.
	address  func(context.Context) (string, error)
	revision revision

	acked pace.LastTime
	// interrupted ends the term. A function that has refused events may have restarted, and so lost its holds.
	interrupted atomic.Bool
	standing    atomic.Pointer[timedStanding]

	// The rest is Run's own.
	lease lease
	// term is the identity under which this replica last took the Lease, and predecessor the one that it took it from.
	term, predecessor string
	// failure is the last error that was logged.
	failure string
}

// A Standing is what the function is told of the election.
type Standing struct {
	Owner events.Owner
	// Term and Predecessor are as in events.News.
	Term, Predecessor string
}

type timedStanding struct {
	Standing
	// until is when an owner can no longer be sure that it is one.
	until time.Time
}

// NewElection is nil if the settings name no Lease.
func NewElection(cluster *kube.Cluster, s *settings.Settings, log *zap.Logger) *Election {
	if s.Lease.Name == "" {
		return nil
	}
	return &Election{
		log: log, revision: ownRevision(),
		address: func(ctx context.Context) (string, error) { return advertised(ctx, s, cluster.Host()) },
		lease:   lease{client: cluster.Client.CoordinationV1().Leases(s.Lease.Namespace), name: s.Lease.Name},
	}
}

// Acknowledged notes that the function has taken a heartbeat.
func (e *Election) Acknowledged() {
	if e != nil {
		e.acked.Mark()
	}
}

// Unacknowledged notes that the function has refused a batch, or cannot be reached.
func (e *Election) Unacknowledged() {
	if e != nil {
		e.acked.Forget()
		e.interrupted.Store(true)
	}
}

// Standing names no owner while the Lease is free, or is this replica's but not surely so.
func (e *Election) Standing() Standing {
	if e == nil {
		return Standing{}
	}
	last := e.standing.Load()
	if last == nil || last.Owner.Self && (e.interrupted.Load() || time.Now().After(last.until)) {
		return Standing{}
	}
	return last.Standing
}

// Run returns when ctx has ended and the Lease is given up.
func (e *Election) Run(ctx context.Context) {
	for running := true; running; running = pace.Sleep(ctx, pollInterval) {
		err := e.step(ctx)
		if ctx.Err() == nil {
			e.report(err)
		}
		e.publish()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	e.report(e.release(ctx))
}

// step makes one write at most. However slow that is, a holder does not give up: nobody else's write would be faster.
func (e *Election) step(ctx context.Context) error {
	if !e.holds() || !e.lease.current {
		if err := e.lease.read(ctx); err != nil {
			return err
		}
	}
	fit := e.acked.Within(events.AckTimeout)
	switch {
	case e.holds() && (!fit || e.interrupted.Load()):
		e.log.Warn("giving up the Lease until the function answers; read its log")
		return e.release(ctx)
	case e.holds() && time.Since(e.lease.sent) >= events.LeaseRetryPeriod:
		return e.lease.write(ctx, e.term)
	case !e.holds() && fit && (e.lease.vacant() || e.revision > revisionOf(e.lease.holder())):
		return e.take(ctx)
	}
	return nil
}

func (e *Election) holds() bool { return e.term != "" && e.lease.holder() == e.term }

func (e *Election) take(ctx context.Context) error {
	e.standing.Store(nil)
	e.interrupted.Store(false)
	address, err := e.address(ctx)
	if err != nil {
		e.log.Error("cannot detect this replica's address, so set advertise", zap.Error(err))
		pace.Sleep(ctx, addressRetry)
		return nil
	}
	e.term, e.predecessor = newIdentity(address, e.revision), e.lease.lastHolder
	return e.lease.write(ctx, e.term)
}

func (e *Election) release(ctx context.Context) error {
	e.interrupted.Store(true)
	if e.term == "" {
		return nil
	}
	return e.lease.release(ctx, e.term)
}

func (e *Election) publish() {
	next := &timedStanding{}
	if owner := (events.Owner{Address: addressOf(e.lease.holder()), Self: e.holds()}); owner.Valid() {
		next.Owner = owner // Otherwise the Lease is free, or is held by something other than berth.
	}
	if next.Owner.Self {
		next.Term, next.Predecessor, next.until = e.term, e.predecessor, e.lease.sureUntil
	}
	e.standing.Store(next)
}

// report logs each cause once.
func (e *Election) report(err error) {
	switch {
	case err == nil:
		e.failure = ""
	case lostRace(err):
	case err.Error() != e.failure:
		e.failure = err.Error()
		e.log.Warn("cannot read or write the Lease; if this lasts, check the API server and the right to the Lease", zap.Error(err))
	}
}
