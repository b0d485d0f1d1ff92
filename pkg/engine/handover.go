package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/pkg/internal/ledger"
)

var errCountsDifferently = errors.New("its settings count claims differently")

type handover struct {
	ledger.Handover
	// Counting is the settings by which claims were turned into bytes of a disk. Only equal ones give the bytes the same meaning.
	Counting string      `json:"counting"`
	Cut      []cutRunner `json:"cutRunners,omitempty"`
}

func (e *Engine) counting() string {
	p := e.config.Policy
	counting := fmt.Sprint(p.Domain(), p.DefaultDeviceClass, p.Pools, p.SizeMinimums, p.SizeSteps, p.SizeFactors)
	if len(p.DiskSizes)+len(p.Drivers) == 0 {
		return counting // As an earlier release has it.
	}
	return fmt.Sprint(counting, p.DiskSizes, p.Drivers)
}

// HandOver is the holds and the totals, as the JSON that TakeOver reads.
func (e *Engine) HandOver() ([]byte, error) {
	e.lock()
	h := handover{e.ledger.HandOver(), e.counting(), e.cutRunners()}
	e.unlock()
	return json.Marshal(h)
}

// TakeOver has the engine go on where another has stopped deciding. After an error nothing has changed.
func (e *Engine) TakeOver(data []byte) error {
	var h handover
	if err := json.Unmarshal(data, &h); err != nil {
		return err
	}
	e.lock()
	defer e.unlock()
	if h.Counting != e.counting() {
		return errCountsDifferently
	}
	if err := e.ledger.TakeOver(h.Handover, e.settled); err != nil {
		return err
	}
	e.landComputeHolds()
	e.takeCuts(h.Cut)
	e.checkpoint()
	return nil
}

// TakeTotals has a replica that follows learn the owner's totals, and its limits on kept room, from what that has shared.
func (e *Engine) TakeTotals(data []byte) error {
	var s shared
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	e.lock()
	defer e.unlock()
	defer e.checkpoint()
	e.takeCuts(s.Cut)
	if s.Counting != e.counting() {
		return errCountsDifferently
	}
	e.ledger.TakeTotals(s.Summary)
	return nil
}

// settled reports whether the snapshot already shows what a hold is waiting for.
func (e *Engine) settled(h *ledger.Hold) bool {
	if h.Compute != nil && h.Compute.Pinned {
		return slices.ContainsFunc(h.Compute.Claims, e.nodes.InUse)
	}
	if h.Compute != nil {
		return len(h.Pods) > 0 && e.known.Placed[h.Pods[0]].Node != ""
	}
	claim := e.known.Claims[h.Claim]
	return claim != nil && (claim.Volume != "" || claim.SelectedNode != "" && !claim.Populated)
}

// landComputeHolds narrows the holds of the pods whose claims have got a node meanwhile.
func (e *Engine) landComputeHolds() {
	for h := range e.ledger.Holds() {
		if h.Compute == nil || h.Landing {
			continue
		}
		for _, key := range h.Compute.Claims {
			if claim := e.known.Claims[key]; claim != nil && claim.Volume == "" && claim.SelectedNode != "" {
				e.ledger.ClaimGoesTo(key, claim.SelectedNode)
			}
		}
	}
}
