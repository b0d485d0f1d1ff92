package function

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
)

// A replica that has taken the Lease calls the one that had it. That one then stops deciding, passes
// its calls on to the new one even if its own sidecar is gone, and answers with its holds.

const (
	handOverRoute    = "ledger/handover"
	maxHandOverBytes = 4 << 10
)

type handOverRequest struct {
	// Term is the holderIdentity that the caller has replaced. Only a reader of the Lease knows it.
	Term string `json:"term"`
	// Successor is the caller's HOST:PORT.
	Successor string `json:"successor"`
}

func (s *service) handOver(w http.ResponseWriter, r *http.Request) {
	var req handOverRequest
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxHandOverBytes)).Decode(&req)
	successor := events.Owner{Address: req.Successor}
	if err != nil || !successor.Valid() {
		s.refuse(w, r, &refusal{http.StatusBadRequest, "the body must be JSON with a term, and a successor's HOST:PORT"})
		return
	}
	accepted, complete := s.ownership.handOver(time.Now(), req.Term, successor)
	if !accepted {
		http.Error(w, "this replica does not have the ledger of that term", http.StatusConflict)
		return
	}
	s.logOwner(&successor)
	if !complete {
		http.Error(w, "this replica was still waiting for earlier holds to settle", http.StatusConflict)
		return
	}
	holds, err := s.engine.HandOver()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeJSON(w, holds)
}

// takeOver asks once. A predecessor that hangs still finds the request when it comes to.
func (s *service) takeOver(ctx context.Context, own events.Owner, news events.News) {
	ctx, cancel := context.WithTimeout(s.token.Attach(ctx), events.QuietTime)
	defer cancel()
	predecessor, _, _ := strings.Cut(news.Predecessor, "/")
	body, _ := json.Marshal(handOverRequest{news.Predecessor, own.Address}) // Strings always marshal.
	reply, err := extender.Post(ctx, "http://"+predecessor, handOverRoute, body, http.Header{forwardedHeader: {"true"}})
	if err == nil {
		err = reply.Err()
	}
	if err == nil {
		err = s.engine.TakeOver(reply.Body)
	}
	s.ownership.tookOver(time.Now(), news.Term, err == nil)
	if err != nil {
		s.Log.Info("the previous owner gave no holds, so they are left to settle", zap.String("previous", predecessor), zap.Error(err))
	} else {
		s.Log.Info("took over the previous owner's holds", zap.String("previous", predecessor))
	}
}

// takeTotals has a new replica ask the owner for the sizes of the disks, which it would need if that one were killed.
func (s *service) takeTotals(ctx context.Context, owner string) {
	ctx, cancel := context.WithTimeout(s.token.Attach(ctx), events.FallbackTime)
	defer cancel()
	for {
		ledger, err := extender.GetLedger(ctx, "http://"+owner, http.Header{forwardedHeader: {"true"}})
		if err == nil {
			s.hasTotals.Store(s.engine.TakeTotals(ledger) == nil) // Otherwise they are learned within one lag.
			return
		}
		if !pace.Sleep(ctx, events.HeartbeatInterval) {
			return
		}
	}
}
