package relay

import (
	"context"
	"time"

	"go.uber.org/zap"
)

const (
	// outageInterval is the pause between probes during an outage, and checkInterval at other times.
	outageInterval = 250 * time.Millisecond
	checkInterval  = time.Second
	// tokenInterval is how long an idle relay goes without showing berth its token.
	tokenInterval = 10 * time.Second
)

// watch probes berth beside the calls, so that no pod pays for finding out that it has gone or is back.
func (r *relay) watch(ctx context.Context) {
	logged := Relaying
	for {
		began := time.Now()
		err := r.check(ctx)
		if ctx.Err() != nil {
			return
		}
		r.outage.probed(began, time.Now(), err)
		status, pause := r.outage.status(time.Now()), checkInterval
		if status.State != logged {
			logged = status.State
			r.logState(status)
		}
		if status.State != Relaying {
			pause = outageInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-r.failed:
		case <-time.After(pause):
		}
	}
}

func (r *relay) check(ctx context.Context) error {
	if r.outage.status(time.Now()).State == Relaying && r.answered.Within(tokenInterval) && r.upstream.checkReadiness(ctx) == nil {
		return nil
	}
	err := r.upstream.probe(ctx)
	if err == nil {
		r.answered.Mark()
	}
	return err
}

func (r *relay) logState(status Status) {
	switch cause := zap.String("cause", status.Cause); status.State {
	case Relaying:
		r.log.Info("berth answers again")
	case Deferring:
		r.log.Warn("berth is out of reach, so pods with claims wait; check its pods, upstream and the token", cause)
	case Passing:
		r.log.Error("berth is out of reach, and outage-grace is over, so pods with claims are placed unchecked; check its pods, upstream and the token", cause)
	}
}
