package function

import (
	"net/http"
	"time"

	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/settings"
)

const (
	// ledgerReaders bounds the copies of the ledger that are in memory, and ledgerSendTime how long a slow reader keeps one there.
	ledgerReaders  = 2
	ledgerSendTime = 5 * time.Second
)

// shareLedger serves the ledger on which decisions rest: this replica's, or its owner's.
func (s *service) shareLedger() http.HandlerFunc {
	readers := make(chan struct{}, ledgerReaders)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case readers <- struct{}{}:
			defer func() { <-readers }()
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "berth is busy with other readers of its ledger: try again", http.StatusTooManyRequests)
			return
		}
		ledger, refused := s.readLedger(r)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ledgerSendTime)) // Not every server has deadlines.
		if refused != nil {
			http.Error(w, refused.message, refused.status)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		writeJSON(w, ledger)
	}
}

func (s *service) readLedger(r *http.Request) ([]byte, *refusal) {
	if why := s.whyUnready(); why != "" {
		return nil, &refusal{http.StatusServiceUnavailable, "berth is not ready: " + why}
	}
	if s.engine.Stateless() {
		return nil, &refusal{http.StatusNotFound, "this berth keeps no ledger, because it runs with feed: " + string(settings.FeedNone)}
	}
	route := s.ownership.route(time.Now())
	switch role := route.role; {
	case role == roleFollower && !isForwarded(r):
		ledger, err := extender.GetLedger(s.token.Attach(r.Context()), "http://"+route.owner, forwardedHeaders(r))
		if err != nil {
			return nil, &refusal{http.StatusBadGateway, "the replica that owns the ledger did not give it: " + err.Error()}
		}
		return ledger, nil
	case role == roleFollower || role == roleNewOwner || role == roleOrphan:
		return nil, &refusal{http.StatusServiceUnavailable, "berth is not ready: the ledger is changing hands"}
	}
	ledger, err := s.engine.Share()
	if err != nil {
		return nil, &refusal{http.StatusInternalServerError, err.Error()}
	}
	return ledger, nil
}
