package engine

import (
	"encoding/json"
	"errors"

	"github.com/berth/berth/pkg/engine/internal/ledger"
)

// Share is the totals and holds that only a running engine knows, as the JSON that Adopt reads.
func (e *Engine) Share() ([]byte, error) { return json.Marshal(e.view().Summary()) }

// Adopt has an engine in mode Fixed answer with another's totals and holds. unknown
// is the number of that one's accounts for which this one has no figure.
func (e *Engine) Adopt(shared []byte) (unknown int, err error) {
	var summary ledger.Summary
	if json.Unmarshal(shared, &summary) != nil || summary.Accounts == nil {
		return 0, errors.New("it is not berth's ledger")
	}
	e.lock()
	defer e.unlock()
	if e.config.Mode != Fixed {
		return 0, errors.New("only a fixed snapshot can adopt a ledger")
	}
	return e.ledger.Overlay(summary)
}
