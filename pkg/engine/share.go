package engine

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/berth/berth/pkg/engine/internal/growth"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/whatif"
)

// shared is what only a running engine knows.
type shared struct {
	ledger.Summary
	Growth *Growth `json:"growth,omitempty"`
	// Counting is as in a handover.
	Counting    string        `json:"counting,omitempty"`
	Cut         []cutRunner   `json:"cutRunners,omitempty"`
	LastResorts []LastResort  `json:"lastResorts,omitempty"`
	Keeping     *keepSettings `json:"keepSettings,omitempty"`
}

// keepSettings are those of the same names in placement.Policy.
type keepSettings struct {
	Pinned     time.Duration `json:"pinnedNanoseconds,omitempty"`
	Max        string        `json:"max,omitempty"`
	Namespaces []string      `json:"namespaces,omitempty"`
}

// Growth is how a running engine plans for new nodes, and how far it has got.
type Growth struct {
	// On is set if it asks for nodes, and Placeholders is how many it asks for now.
	On           bool `json:"on"`
	Placeholders int  `json:"placeholders"`
	// Disks, Selectors and Patience are those of its GrowthOptions.
	Disks     map[string]uint64 `json:"newNodeDisks,omitempty"`
	Selectors map[string]string `json:"newNodeSelectors,omitempty"`
	Patience  time.Duration     `json:"newNodeTimeoutNanoseconds,omitempty"`
	Brakes    []growth.Brake    `json:"brakes,omitempty"`
}

// Share is the totals, the holds and the state of growth, as the JSON that Adopt reads.
func (e *Engine) Share() ([]byte, error) {
	e.lock()
	report, pending := e.ledger.Report(), e.ledger.Pending()
	s := shared{Counting: e.counting(), Cut: e.cutRunners(), LastResorts: e.recentResorts()}
	s.Keeping = &keepSettings{e.config.KeepPinned, e.config.KeepMax, e.config.KeepNamespaces}
	e.unlock()
	s.Summary = report.Summary()
	s.Pending = pending
	e.planner.mu.Lock()
	s.Growth = e.planner.last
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
	e.planner.adopted = s.Growth
	if k := s.Keeping; k != nil {
		e.config.KeepPinned, e.config.KeepMax, e.config.KeepNamespaces = k.Pinned, k.Max, k.Namespaces
		e.limits = whatif.LimitsOf(e.config.Policy)
	}
	e.takeCuts(s.Cut)
	if s.Growth != nil {
		e.config.Grows, e.config.NewNodeTimeout = s.Growth.On, s.Growth.Patience
		e.planner.Adopt(e.now, s.Growth.Brakes)
	}
	return e.ledger.Overlay(s.Summary)
}

// AdoptedGrowth is nil unless Adopt has been given one. Plan then goes by it, whatever its own options.
func (e *Engine) AdoptedGrowth() *Growth {
	e.planner.mu.Lock()
	defer e.planner.mu.Unlock()
	return e.planner.adopted
}
