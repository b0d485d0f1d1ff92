package relay

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
)

// runnerLag is how long after a runner has passed through the relay any replica may still not know of it.
const runnerLag = 5 * time.Second

// watchIdle keeps one request open at berth, on a connection of its own. Anything but berth's word has every pod asked about.
func (r *relay) watchIdle(ctx context.Context, berth *upstream) {
	for ctx.Err() == nil {
		a, err := berth.once(ctx, 2*IdleTime, request{http.MethodGet, IdleRoute, spool{}, nil}, func(a answer) error {
			if a.status != http.StatusNoContent {
				return fmt.Errorf("it answered %d", a.status)
			}
			return nil
		})
		a.body.close()
		r.idle.Store(err == nil)
		if err != nil {
			pace.Sleep(ctx, IdleTime)
		}
	}
}

// canSkip reports whether berth has nothing to say about the pod.
func (r *relay) canSkip(verb engine.Verb, pod *object.Pod) bool {
	if pod.JobRequests != "" {
		r.sawRunner.Mark()
	}
	if !r.idle.Load() || r.sawRunner.Within(runnerLag) || pod.Runner != "" {
		return false
	}
	return verb == engine.SameNode || !needsBerth(pod)
}
