package engine

import (
	"cmp"
	"time"

	"github.com/berth/berth/pkg/engine/internal/ledger"
	"github.com/berth/berth/pkg/engine/internal/state"
	"github.com/berth/berth/pkg/object"
)

// This file turns what claims and PersistentVolumes say into the ledger's charges.
// The two kinds lag each on their own, so either can be the first news of a volume.

// cancelledLife is how long a claim that was deleted while its volume was being made
// keeps its bytes, unless that volume shows. A provisioner finishes what it has begun.
const cancelledLife = 30 * time.Second

func claimID(claim *object.Claim) ledger.ID { return ledger.ID{Key: claim.Key, UID: claim.UID} }

func volumeID(volume *object.Volume) ledger.ID {
	if volume.ClaimUID == "" {
		return ledger.ID{Key: volume.Key}
	}
	return ledger.ID{Key: volume.Claim, UID: volume.ClaimUID}
}

// claimChanged acts on transitions, so a repeated event neither revives a promise that has ended nor ends one made since.
func (e *Engine) claimChanged(before, after *object.Claim) {
	if before != nil && (after == nil || after.UID != before.UID) {
		e.claimDeleted(before)
		before = nil
	}
	if after == nil || before == after {
		return
	}
	id, was := claimID(after), cmp.Or(before, &object.Claim{})
	moved, bound := after.SelectedNode != was.SelectedNode, after.Volume != "" && was.Volume == ""
	if moved && was.SelectedNode != "" && was.Volume == "" {
		e.ledger.Refuse(id)
	}
	volume := e.volumeOf(after)
	_, _, charged := e.ledger.Lookup(id)
	switch {
	case volume != nil && volumeID(volume) != id:
		e.ledger.Forget(id) // The PersistentVolume is counted under another name.
	case charged || volume != nil || before == nil || moved:
		e.charge(id, after, volume, before != nil && was.Volume == "")
	}
	if bound || moved && after.SelectedNode != "" {
		e.ledger.Settle(after.Key)
	}
}

func (e *Engine) claimDeleted(claim *object.Claim) {
	e.ledger.DropHold(claim.Key)
	id, volume, unwatched := claimID(claim), e.volumeOf(claim), e.known.Failing(object.KindVolume)
	switch {
	case volume != nil && volume.Retained:
	case volume != nil && !unwatched:
		e.ledger.Doom(id)
	case claim.Volume == "" || unwatched:
		e.ledger.Linger(id, cancelledLife)
	default:
		e.ledger.Linger(id, 0)
	}
}

// volumeOf is nil until a claim's PersistentVolume is known. One of no class tells the ledger nothing.
func (e *Engine) volumeOf(claim *object.Claim) *object.Volume {
	early, _, _ := e.ledger.Lookup(claimID(claim))
	if volume := e.known.Volumes[state.Named(cmp.Or(claim.Volume, early))]; volume != nil && volume.Class != "" {
		return volume
	}
	return nil
}

func (e *Engine) volumeChanged(before, after *object.Volume) {
	switch {
	case before == after:
		return
	case after == nil && before.Retained:
		e.ledger.Forget(volumeID(before))
	case after == nil:
		e.ledger.Release(volumeID(before))
	case before != nil:
		e.ledger.Rename(volumeID(before), volumeID(after))
	}
	if after == nil || after.Class == "" {
		return
	}
	id, claim := volumeID(after), e.known.Claims[after.Claim]
	if claim != nil && claimID(claim) != id {
		claim = nil
	}
	if e.charge(id, claim, after, claim != nil && claim.Volume == "") && claim != nil {
		e.ledger.Settle(claim.Key)
	}
}

// charge counts one volume by its claim and its PersistentVolume, of which one may be nil.
// isNew is set if the volume is known not to have been there a moment ago. It is false if the volume is none of berth's.
func (e *Engine) charge(id ledger.ID, claim *object.Claim, volume *object.Volume, isNew bool) bool {
	use, storageClass := ledger.Use{Passed: e.ledger.HoldOn(id.Key) != nil}, ""
	if claim != nil {
		storageClass, use.Node, use.Since, use.Made = e.catalog.ClassNameOf(&claim.ClaimSpec), claim.SelectedNode, claim.Created, claim.Capacity
		if !claim.GrowthFailed {
			use.Wanted = sizeOf(&claim.ClaimSpec)
		}
	}
	if volume != nil {
		storageClass, use.Node, use.Since = volume.Class, cmp.Or(e.nodes.NodeOf(volume), use.Node), volume.Sized
		use.Volume, use.Vouched = volume.Name, volume.Size
		if claim != nil || volume.Retained || volume.ClaimUID == "" {
			use.Made = max(use.Made, volume.Size)
		}
	} else if claim.Volume != "" && use.Made == 0 {
		// With nothing else to go by, a volume has the size that its claim had when it was bound.
		_, last, _ := e.ledger.Lookup(id)
		use.Made = cmp.Or(last.Made, sizeOf(&claim.ClaimSpec))
	}
	switch {
	case e.config.Mode == Fixed:
		use.Since = time.Time{}
	case isNew || use.Passed:
		use.Since = e.now
	case !use.Since.IsZero():
		use.Since = use.Since.Add(time.Second) // Kubernetes cuts timestamps off at the second.
	}
	class, counted := e.catalog.Classes[storageClass]
	if use.Pool = class.Pool; !counted || use.Node == "" {
		e.ledger.Forget(id)
		return false
	}
	e.ledger.Charge(id, use)
	return true
}

// chargeAll follows a change in which classes are counted, or in their pools.
func (e *Engine) chargeAll() {
	for _, volume := range e.known.Volumes {
		e.volumeChanged(nil, volume)
	}
	for _, claim := range e.known.Claims {
		if e.volumeOf(claim) == nil {
			e.charge(claimID(claim), claim, nil, false)
		}
	}
}
