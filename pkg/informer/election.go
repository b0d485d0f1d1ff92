package informer

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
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
	config leaderelection.LeaderElectionConfig
	log    *zap.Logger
	acked  lastTime
	// elector is nil between campaigns.
	elector atomic.Pointer[leaderelection.LeaderElector]
}

func newElection(cluster *Cluster, s *settings.Settings, log *zap.Logger) (*election, error) {
	address := s.Advertise
	if address == "" {
		var err error
		if address, err = detectAddress(s.Listen, cluster.host); err != nil {
			return nil, fmt.Errorf("advertise: cannot detect this replica's address, so set it: %w", err)
		}
	}
	return &election{log: log, config: leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: s.Lease.Namespace, Name: s.Lease.Name},
			Client:    cluster.Client.CoordinationV1(),
			// The suffix keeps two replicas that advertise one address from both winning.
			LockConfig: resourcelock.ResourceLockConfig{Identity: address + "/" + strings.ToLower(rand.Text()[:8])},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	}}, nil
}

// detectAddress is listen, with the address by which the API server is reached if it names no host.
func detectAddress(listen, apiServer string) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return listen, err
	}
	server, err := url.Parse(apiServer)
	if err != nil {
		return "", err
	}
	// Connecting a UDP socket picks a route and sends nothing.
	conn, err := net.DialTimeout("udp", net.JoinHostPort(server.Hostname(), "443"), probeTimeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	host, _, err = net.SplitHostPort(conn.LocalAddr().String())
	return net.JoinHostPort(host, port), err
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
	elector := e.elector.Load()
	if elector == nil {
		return events.Owner{}
	}
	leader := elector.GetLeader()
	address, _, _ := strings.Cut(leader, "/")
	if owner := (events.Owner{Address: address, Self: leader == e.config.Lock.Identity()}); owner.Valid() {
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
	elector, err := leaderelection.NewLeaderElector(e.config)
	if err != nil {
		panic(err) // The configuration is constant.
	}
	ctx, standDown := context.WithCancel(ctx)
	defer standDown()
	e.elector.Store(elector)
	defer e.elector.Store(nil)
	go func() {
		for sleep(ctx, tick) {
			if !e.acked.within(ackTimeout) {
				e.log.Warn("leaving the election until the function answers")
				e.elector.CompareAndSwap(elector, nil)
				standDown()
			}
		}
	}()
	elector.Run(ctx)
}
