package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// reservationLife bounds a reservation whose volume is never made.
const reservationLife = 10 * time.Minute

// A reservation counts against the node on which the claim's volume is being made.
//
// A drop in the node's figure does not say whose volume it is for. So the drop is
// banked in the account, where it offsets the reservations as a whole, and each
// reservation takes its share of the bank along when it ends.
type reservation struct {
	promise
	Node string `json:"node"`
	// Bound is set once the volume exists. The reservation then ends after Policy.CapacityLag.
	Bound bool `json:"bound,omitempty"`
	// Inferred is set while the node is known only from the pod's binding.
	Inferred bool `json:"inferred,omitempty"`
}

// reserve is nil for a claim that has no node, is not berth's to count, or cannot be made.
func (e *Engine) reserve(claim *object.Claim) *reservation {
	class, tracked := e.catalog.Classes[e.catalog.ClassNameOf(&claim.ClaimSpec)]
	if !tracked || claim.SelectedNode == "" {
		return nil
	}
	return e.admit(&reservation{
		promise: promise{claim.Key, class.Pool, sizeOf(&claim.ClaimSpec), e.now, e.now.Add(reservationLife)},
		Node:    claim.SelectedNode,
	})
}

// reserveGrowth counts the expansion of a bound claim, so that its drop is not credited to another.
func (e *Engine) reserveGrowth(before, after *object.Claim) {
	class, tracked := e.catalog.Classes[e.catalog.ClassNameOf(&after.ClaimSpec)]
	if tracked && after.Size > before.Size && after.SelectedNode != "" {
		e.admit(&reservation{
			promise: promise{after.Key, class.Pool, after.Size - before.Size, e.now, e.now.Add(e.config.CapacityLag)},
			Node:    after.SelectedNode, Bound: true,
		})
	}
}

// infer narrows a hold to the node that its pod was bound to, until the claim tells more.
func (e *Engine) infer(h *hold, node string) {
	if r := e.ledger.current[h.Claim]; r != nil {
		e.release(r, false)
	}
	e.admit(&reservation{promise: promise{h.Claim, h.pool, h.Bytes, e.now, e.now.Add(holdLife)}, Node: node, Inferred: true})
}

// admit turns down a reservation larger than the node's figure. Such a volume cannot
// be made, and any tenant can write the annotation that asks for it.
func (e *Engine) admit(r *reservation) *reservation {
	if a := e.account(r.Node, r.pool); a != nil && a.Figure.State == placement.Known && r.Bytes > a.Figure.Bytes {
		// Or else it has been made already, and its drop must not stay credited to others.
		a.banked = placement.Sub(a.banked, r.Bytes)
		a.balance()
		return nil
	}
	e.book(r)
	e.ledger.current[r.Claim] = r
	return r
}

func (e *Engine) book(r *reservation) {
	a := e.openAccount(r.Node, r.pool)
	a.reservations = append(a.reservations, r)
	a.balance()
	e.ledger.reservations[r] = struct{}{}
	e.ledger.schedule(r.Until)
}

// reserveNewClasses catches up on the claims of StorageClasses that were not tracked before.
func (e *Engine) reserveNewClasses(tracked map[string]state.Class) {
	for key, claim := range e.known.Claims {
		if claim.Volume != "" || e.ledger.current[key] != nil {
			continue
		}
		if _, was := tracked[e.catalog.ClassNameOf(&claim.ClaimSpec)]; !was {
			e.reserve(claim)
		}
	}
}

// release ends a reservation. If its volume may have been made, so may have its drop.
func (e *Engine) release(r *reservation, made bool) {
	a := e.account(r.Node, r.pool)
	before := a.reserved
	if made {
		a.banked = placement.Sub(a.banked, r.Bytes)
	}
	e.unbook(a, r)
	e.wake = e.wake || a.reserved < before && a.Figure.State == placement.Known
	e.tidy(e.nodes.Named(r.Node))
}

func (e *Engine) unbook(a *account, r *reservation) {
	a.reservations = slices.DeleteFunc(a.reservations, func(other *reservation) bool { return other == r })
	a.balance()
	delete(e.ledger.reservations, r)
	if e.ledger.current[r.Claim] == r {
		delete(e.ledger.current, r.Claim)
	}
}

// creditDrop banks the drop to a new figure. A first figure is instead the test that admit had to put off.
func (e *Engine) creditDrop(a *account, figure placement.Figure) {
	switch {
	case figure.State != placement.Known:
	case a.Figure.State == placement.Known:
		a.banked = placement.Add(a.banked, placement.Sub(a.Figure.Bytes, figure.Bytes))
		a.balance()
	default:
		for _, r := range slices.Clone(a.reservations) {
			if r.Bytes > figure.Bytes {
				e.unbook(a, r)
			}
		}
	}
}

// balance banks no more than is reserved: the rest of a drop has some other cause.
func (a *account) balance() {
	var total uint64
	for _, r := range a.reservations {
		total = placement.Add(total, r.Bytes)
	}
	a.banked = min(a.banked, total)
	a.reserved = total - a.banked
}
