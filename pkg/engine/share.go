package engine

import (
	"encoding/json"
	"errors"

	"github.com/berth/berth/pkg/engine/internal/ledger"
	"github.com/berth/berth/pkg/object"
)

// shared is what only a running engine knows.
type shared struct {
	ledger.Summary
	Braked []brakedPod `json:"braked,omitempty"`
}

type brakedPod struct {
	Pod object.Key `json:"pod"`
	Why Outlook    `json:"why"`
}

// Share is the totals, the holds and the braked pods, as the JSON that Adopt reads.
func (e *Engine) Share() ([]byte, error) {
	s := shared{Summary: e.view().Summary()}
	e.planner.mu.Lock()
	for pod, outlook := range e.planner.last.Outlooks {
		if outlook.Braked() {
			s.Braked = append(s.Braked, brakedPod{pod, outlook})
		}
	}
	e.planner.mu.Unlock()
	return json.Marshal(s)
}

// Adopt has an engine in mode Fixed answer with what another has shared. unknown
// is the number of that one's accounts for which this one has no figure.
func (e *Engine) Adopt(data []byte) (unknown int, err error) {
	var s shared
	if json.Unmarshal(data, &s) != nil || s.Accounts == nil {
		return 0, errors.New("it is not berth's ledger")
	}
	e.planner.mu.Lock()
	defer e.planner.mu.Unlock()
	e.lock()
	defer e.unlock()
	if e.config.Mode != Fixed {
		return 0, errors.New("only a fixed snapshot can adopt a ledger")
	}
	e.planner.Braked = map[object.Key]Outlook{}
	for _, braked := range s.Braked {
		if braked.Why.Braked() {
			e.planner.Braked[braked.Pod] = braked.Why
		}
	}
	return e.ledger.Overlay(s.Summary)
}
