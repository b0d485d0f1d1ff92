package function

import (
	"context"
	"time"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/pkg/events"
)

// drainQuiet is no whole number of seconds, because kube-scheduler's retries come at those.
const drainQuiet = 2500 * time.Millisecond

// drain turns unready and gives up the ledger, but goes on answering until the callers have left.
// kube-scheduler does not repeat a call whose connection is closed under it, so each is told to close its own.
func (s *service) drain(ctx context.Context) {
	started := time.Now()
	s.stopping.Store(true)
	s.ownership.resign(started)
	if s.called.Within(server.IdleTimeout) {
		s.called.Mark() // That caller may still have its connection.
	}
	for s.called.Within(drainQuiet) || s.ownership.awaitsSuccessor(time.Now()) {
		if time.Since(started) > events.EndpointLag || !pace.Sleep(ctx, 50*time.Millisecond) {
			return
		}
	}
}
