package writer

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

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/settings"
)

const (
	// pollInterval is how soon a change in the function's health is acted on.
	pollInterval = 100 * time.Millisecond
	// addressRetry is the pause after a failure to detect this replica's address.
	addressRetry = 15 * time.Second
)

// An Election takes part in choosing the ledger's owner for as long as the function
// acknowledges heartbeats. The methods that the feed calls do nothing on nil.
type Election struct {
	cluster  *kube.Cluster
	settings *settings.Settings
	log      *zap.Logger
	acked    pace.LastTime
	// candidate is nil between campaigns.
	candidate atomic.Pointer[candidate]
}

// NewElection is nil if the settings name no Lease.
func NewElection(cluster *kube.Cluster, s *settings.Settings, log *zap.Logger) *Election {
	if s.Lease.Name == "" {
		return nil
	}
	return &Election{cluster: cluster, settings: s, log: log}
}

type candidate struct {
	*leaderelection.LeaderElector
	identity string
}

func (e *Election) stand(address string) *candidate {
	// The suffix keeps two replicas that advertise one address from both winning.
	identity := address + "/" + strings.ToLower(rand.Text()[:8])
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.settings.Lease.Namespace, Name: e.settings.Lease.Name},
			Client:     e.cluster.Client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: events.LeaseDuration, RenewDeadline: events.LeaseRenewDeadline, RetryPeriod: events.LeaseRetryPeriod,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		panic(err) // The timings are constant.
	}
	return &candidate{elector, identity}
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
	}
}

// Owner is the Lease's holder as last seen.
func (e *Election) Owner() events.Owner {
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

// Run returns when ctx has ended and the Lease is given up.
func (e *Election) Run(ctx context.Context) {
	for pace.Sleep(ctx, pollInterval) {
		if e.acked.Within(events.AckTimeout) {
			e.campaign(ctx)
		}
	}
}

// campaign returns once the Lease is lost, or is given up because the function has gone silent.
func (e *Election) campaign(ctx context.Context) {
	address, err := advertised(ctx, e.settings, e.cluster.Host())
	if err != nil {
		e.log.Error("cannot detect this replica's address, so set advertise", zap.Error(err))
		pace.Sleep(ctx, addressRetry)
		return
	}
	own := e.stand(address)
	ctx, standDown := context.WithCancel(ctx)
	defer standDown()
	e.candidate.Store(own)
	defer e.candidate.Store(nil)
	go func() {
		for pace.Sleep(ctx, pollInterval) {
			if !e.acked.Within(events.AckTimeout) {
				e.log.Warn("leaving the election until the function answers")
				e.candidate.CompareAndSwap(own, nil)
				standDown()
			}
		}
	}()
	own.Run(ctx)
}
