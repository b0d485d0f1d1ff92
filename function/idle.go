package function

import (
	"net/http"
	"time"

	"github.com/berth/berth/internal/relay"
)

// awaitKeptRoom holds a relay's request for as long as plain pods need not be asked about, up to relay.IdleTime.
// So the relay hears of kept room as soon as this replica does.
func (s *service) awaitKeptRoom(w http.ResponseWriter, r *http.Request) {
	kept := s.roomKept.Next()
	if s.isIdle() {
		select {
		case <-kept:
		case <-r.Context().Done():
		case <-time.After(relay.IdleTime):
			if s.isIdle() {
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
	}
	http.Error(w, "ask about every pod", http.StatusConflict)
}

// isIdle is true only if this replica is sure that it would pass a plain pod on every node, and score none.
func (s *service) isIdle() bool {
	return s.ready() && s.settings.ShadowOf == "" && !s.engine.KeepsRoom()
}
