package informer

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/settings"
)

// The Lease is short because storage pods wait while it runs out. An owner that
// cannot renew has stopped answering before its successor's 3 s of quiet are over.
const (
	leaseDuration = 4 * time.Second
	renewDeadline = 2 * time.Second
	retryPeriod   = 500 * time.Millisecond
	// ackTimeout is how long the function may be silent before its sidecar stands down.
	ackTimeout = 2500 * time.Millisecond
)

// An election takes part in choosing the ledger's owner for as long as the function
// acknowledges heartbeats. The methods that the feed calls do nothing on nil.
type election struct {
	cluster  *Cluster
	settings *settings.Settings
	log      *zap.Logger
	acked    lastTime
	// candidate is nil between campaigns.
	candidate atomic.Pointer[candidate]
}

type candidate struct {
	*leaderelection.LeaderElector
	identity string
}

func (e *election) stand(address string) *candidate {
	// The suffix keeps two replicas that advertise one address from both winning.
	identity := address + "/" + strings.ToLower(rand.Text()[:8])
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.settings.Lease.Namespace, Name: e.settings.Lease.Name},
			Client:     e.cluster.Client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		panic(err) // The timings are constant.
	}
	return &candidate{elector, identity}
}

func (e *election) acknowledged() {
	if e != nil {
		e.acked.mark()
	}
}

func (e *election) unacknowledged() {
	if e != nil {
		e.acked.forget()
	}
}

func (e *election) owner() events.Owner {
	if e == nil {
		return events.Owner{}
	}
	own := e.candidate.Load()
	if own == nil {
		return events.Owner{}
	}
	leader := own.GetLeader()
	address, _, _ := strings.Cut(leader, "/")
	if owner := (events.Owner{Address: address, Self: leader == own.identity}); owner.Valid() {
		return owner
	}
	return events.Owner{} // The Lease is free, or is held by something other than berth.
}

func (e *election) run(ctx context.Context) {
	for sleep(ctx, tick) {
		if e.acked.within(ackTimeout) {
			e.campaign(ctx)
		}
	}
}

// campaign returns once the Lease is lost, or is given up because the function has gone silent.
func (e *election) campaign(ctx context.Context) {
	address, err := advertised(ctx, e.settings, e.cluster.host)
	if err != nil {
		e.log.Error("cannot detect this replica's address, so set advertise", zap.Error(err))
		sleep(ctx, absentRetry)
		return
	}
	own := e.stand(address)
	ctx, standDown := context.WithCancel(ctx)
	defer standDown()
	e.candidate.Store(own)
	defer e.candidate.Store(nil)
	go func() {
		for sleep(ctx, tick) {
			if !e.acked.within(ackTimeout) {
				e.log.Warn("leaving the election until the function answers")
				e.candidate.CompareAndSwap(own, nil)
				standDown()
			}
		}
	}()
	own.Run(ctx)
}
