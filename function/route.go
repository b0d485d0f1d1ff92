package function

import (
	"context"
	"strings"
	"time"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/admission"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
)

// claimPatience is how long the webhook waits for the feed to show a new pod's claims.
const claimPatience = 100 * time.Millisecond

// route is the scheduler for a pod that is being created, or "" to leave it with the default one.
func (s *service) route(ctx context.Context, pod admission.Arrival, preference engine.Preference) string {
	if s.settings.RouteTo == "" || s.settings.RouteNone || !s.settings.RouteAll && !s.needsBerth(pod) {
		return ""
	}
	scheduler, outcome := s.settings.RouteTo, routeRouted
	if !s.routing() {
		scheduler, outcome = "", routeSchedulerDown
	} else if s.settings.RouteJobsTo != "" && s.needsEveryNode(ctx, pod, preference) {
		scheduler = s.settings.RouteJobsTo
	}
	if !pod.DryRun {
		s.metrics.routes.add(ctx, outcome)
	}
	return scheduler
}

// needsEveryNode is true of a pod whose few good nodes a sample could miss. A job's runner may be one that the feed has yet to show.
func (s *service) needsEveryNode(ctx context.Context, pod admission.Arrival, preference engine.Preference) bool {
	if pod.Runner != "" && preference.Outcome != engine.TurnedOff {
		return true
	}
	for started := time.Now(); ; {
		scarce, known := s.engine.Scarce(pod.Pod)
		if known || time.Since(started) > claimPatience || !pace.Sleep(ctx, claimPatience/20) {
			return scarce
		}
	}
}

// needsBerth takes in runners too: two schedulers would fill a node between a runner and its job.
func (s *service) needsBerth(pod admission.Arrival) bool {
	followed := pod.RunsHooks && s.settings.SameNode
	if pod.Switch != nil {
		followed, _ = placement.ParseSwitch(*pod.Switch)
	}
	return followed || pod.Follows || pod.JobRequests != "" || s.engine.Steers(pod.Pod)
}

// routing errs towards false, because a pod's scheduler cannot be changed once it is set.
func (s *service) routing() bool {
	if s.settings.RouteTo == "" || s.settings.RouteLease.Name == "" {
		return s.settings.RouteTo != ""
	}
	last := s.heartbeat.Load()
	return last != nil && last.SchedulerUp && time.Since(last.at) < newsLife
}

// refusalNewsLife spans many probes of a relay that is refused, each of which goes to any replica.
const refusalNewsLife = 5 * time.Second

func (s *service) status() admission.Status {
	status := admission.Status{Ready: s.ready(), Wakes: s.wakes(), RouteTo: s.settings.RouteTo, Routing: s.routing()}
	status.RefusesRelay = s.refusedRelay.Within(refusalNewsLife)
	for _, r := range s.engine.LastResorts() {
		status.LastResorts = strings.TrimSpace(status.LastResorts + " " + r.Class + ":" + r.Doubt)
	}
	if asked := s.asked.Load(); asked != 0 {
		status.Asked = time.Unix(asked, 0).UTC()
	}
	return status
}
