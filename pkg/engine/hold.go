package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	// holdLife bounds a hold whose outcome never shows.
	holdLife = 30 * time.Second
	// retryHoldLife is for a pod whose last hold came to nothing. Something after
	// berth keeps turning it down, and its retries must not keep others out.
	retryHoldLife = 200 * time.Millisecond
	// settleTime is how long a hold is worth waiting for, and the most that a request waits.
	settleTime = 2 * time.Second
)

// A promise is a claim's bytes, in either state. Its fields and those of hold and
// reservation are exported for Checkpoint's JSON, which is part of the recording format.
type promise struct {
	Claim object.Key `json:"claim"`
	pool
	Bytes uint64    `json:"bytes"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// A hold counts against every node that passed, because the winner is not yet known.
type hold struct {
	promise
	// Pods is more than one only if they share the claim.
	Pods  []object.Key `json:"pods"`
	nodes state.NodeSet
}

// holdDemand holds each of a pod's claims on the nodes that passed.
func (e *Engine) holdDemand(pod *object.Pod, d *demand, passed state.NodeSet) {
	life := holdLife
	if _, again := e.ledger.unsettled[pod.Key]; again {
		life = retryHoldLife
	}
	until := e.now.Add(life)
	for _, need := range d.needs {
		for _, claim := range need.claims {
			h := e.ledger.holds[claim.key]
			if h == nil {
				h = &hold{promise: promise{Claim: claim.key, pool: need.pool, Bytes: claim.bytes}}
			}
			// On its selected node the claim is already reserved.
			e.cover(h, passed, e.nodes.IDOf(claim.selected))
			if len(h.nodes) == 0 {
				continue
			}
			h.Pods, h.Since = append(h.Pods, pod.Key), e.now
			if until.After(h.Until) {
				h.Until = e.ledger.schedule(until)
			}
			e.ledger.holds[claim.key] = h
		}
	}
}

// cover cannot overflow: what is held on a node has always fitted its figure.
func (e *Engine) cover(h *hold, nodes state.NodeSet, except int) {
	h.nodes = slices.Grow(h.nodes, len(nodes))
	column := e.columns[h.pool]
	for id := range nodes.All() {
		if id == except || h.nodes.Has(id) {
			continue
		}
		a := column.at(id)
		if a == nil {
			a = e.openAccount(e.nodes.At(id).Name, h.pool)
		}
		h.nodes.Add(id)
		a.held += h.Bytes
	}
}

func (e *Engine) forgetHold(h *hold) {
	delete(e.ledger.holds, h.Claim)
	e.reconsider()
	column := e.columns[h.pool]
	for id := range h.nodes.All() {
		a := column.at(id)
		if a.held -= h.Bytes; a.Figure.State == placement.Missing {
			e.tidy(e.nodes.At(id))
		}
	}
}

// settle ends a hold whose outcome is known.
func (e *Engine) settle(h *hold) {
	for _, pod := range h.Pods {
		delete(e.ledger.unsettled, pod)
	}
	e.forgetHold(h)
}

func (e *Engine) holdsOf(pod *object.Pod) []*hold {
	var holds []*hold
	for _, volume := range pod.Volumes {
		if h := e.ledger.holds[pod.ClaimOf(volume)]; h != nil && slices.Contains(h.Pods, pod.Key) && !slices.Contains(holds, h) {
			holds = append(holds, h)
		}
	}
	return holds
}

// withdraw takes a pod out of its holds, which have come to nothing for it.
func (e *Engine) withdraw(pod *object.Pod) {
	for _, h := range e.holdsOf(pod) {
		e.ledger.unsettled[pod.Key] = struct{}{}
		if h.Pods = slices.DeleteFunc(h.Pods, func(key object.Key) bool { return key == pod.Key }); len(h.Pods) == 0 {
			e.forgetHold(h)
		}
	}
}

// settling is how much longer others' holds on a need's pool are worth waiting for.
func (e *Engine) settling(need *need) time.Duration {
	var wait time.Duration
	for _, h := range e.ledger.holds {
		if h.pool == need.pool && !slices.Contains(need.own, h) {
			wait = max(wait, min(h.Since.Add(settleTime).Sub(e.now), h.Until.Sub(e.now)))
		}
	}
	return wait
}
