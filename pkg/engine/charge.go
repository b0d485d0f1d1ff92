package engine

import (
	"cmp"
	"time"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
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
	early, _, charged := e.ledger.Lookup(id)
	if moved && was.SelectedNode != "" && was.Volume == "" && early == "" && !bound {
		e.refused(after, was.SelectedNode)
	}
	switch volume := e.volumeOf(after); {
	case volume != nil && volumeID(volume) != id:
		e.ledger.Forget(id) // The PersistentVolume is counted under another name.
	case charged || volume != nil || before == nil || moved || bound && after.Populated:
		e.charge(id, after, volume, before != nil && was.Volume == "")
	}
	if moved && after.SelectedNode != "" {
		e.ledger.ClaimGoesTo(after.Key, after.SelectedNode)
	}
	switch {
	case bound:
		e.ledger.Settle(after.Key)
		e.ledger.ForgetRefusals(id)
	case !moved || after.SelectedNode == "":
	case after.Populated:
		e.ledger.Await(after.Key, after.SelectedNode)
	case e.ledger.HoldOn(after.Key) != nil:
		e.ledger.Settle(after.Key)
	default:
		e.relieve(after)
	}
}

func (e *Engine) refused(claim *object.Claim, node string) {
	if class, steered := e.catalog.Classes[e.catalog.ClassNameOf(&claim.ClaimSpec)]; steered {
		e.ledger.Refuse(claimID(claim), node)
		e.refusals[e.catalog.NameOf(class.Pool)]++
	}
}

// relieve ends the hold of the populated claim for which a claim that no scheduler has placed stands in.
// Populators name that second claim each in their own way, but all give it the first one's class and node.
func (e *Engine) relieve(second *object.Claim) {
	var first *object.Claim
	for h := range e.ledger.Holds() {
		c := e.known.Claims[h.Claim]
		if c != nil && c.Populated && c.SelectedNode == second.SelectedNode && c.Size <= second.Size &&
			e.catalog.ClassNameOf(&c.ClaimSpec) == e.catalog.ClassNameOf(&second.ClaimSpec) &&
			(first == nil || cmp.Or(cmp.Compare(c.Size, first.Size), compareKeys(c.Key, first.Key)) > 0) {
			first = c
		}
	}
	if first != nil {
		e.ledger.DropHold(first.Key)
	}
}

func (e *Engine) claimDeleted(claim *object.Claim) {
	e.ledger.ForgetRefusals(claimID(claim))
	e.ledger.DropHold(claim.Key)
	if e.config.KeepPinned > 0 {
		e.ledger.Unpin(claim.Key)
	}
	id, volume, unwatched := claimID(claim), e.volumeOf(claim), e.known.Failing(object.KindVolume)
	switch {
	case volume != nil && volume.Retained:
	case volume != nil && !unwatched:
		e.ledger.MarkDeleting(id)
	case claim.Volume == "" || unwatched:
		e.ledger.ReleaseAfter(id, cancelledLife)
	default:
		e.ledger.ReleaseAfter(id, 0)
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
	case after == nil && (before.Retained || e.outlivedItsNode(before)):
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

// outlivedItsNode reports a volume whose node has been remade under its name, most likely with an empty disk.
func (e *Engine) outlivedItsNode(volume *object.Volume) bool {
	node := e.known.Nodes[state.Named(e.nodes.NodeOf(volume))]
	return node != nil && !volume.Sized.IsZero() && volume.Sized.Before(node.Created)
}

// charge counts one volume by its claim and its PersistentVolume, of which one may be nil.
// isNew is set if the volume is known not to have been there a moment ago. It is false if the volume is none of berth's.
func (e *Engine) charge(id ledger.ID, claim *object.Claim, volume *object.Volume, isNew bool) bool {
	use := ledger.Use{Passed: e.ledger.HoldOn(id.Key) != nil}
	var storageClass string
	var block bool
	if claim != nil {
		storageClass, block, use.Node, use.Since = e.catalog.ClassNameOf(&claim.ClaimSpec), claim.Block, claim.SelectedNode, claim.Created
	}
	if volume != nil {
		storageClass, block, use.Node, use.Since = volume.Class, volume.Block, cmp.Or(e.nodes.NodeOf(volume), use.Node), volume.Sized
	}
	class := e.catalog.Classes[storageClass]
	// A populated claim's volume is made for a second claim, which is charged in its place.
	if class.Factor == 0 || use.Node == "" || volume == nil && claim.Populated && claim.Volume == "" {
		e.ledger.Forget(id)
		return false
	}
	if use.Pool = class.Pool; claim != nil {
		if use.Made = class.Takes(claim.Capacity, block); !claim.GrowthFailed {
			use.Wanted = class.Takes(whatif.SizeOf(&claim.ClaimSpec), block)
		}
	}
	if volume != nil {
		use.Volume, use.Provisioned = volume.Name, class.Takes(volume.Size, block)
		if claim != nil || volume.Retained || volume.ClaimUID == "" {
			use.Made = max(use.Made, use.Provisioned)
		}
	} else if claim.Volume != "" && use.Made == 0 {
		// With nothing else to go by, a volume has the size that its claim had when it was bound.
		_, last, _ := e.ledger.Lookup(id)
		use.Made = cmp.Or(last.Made, use.Wanted)
	}
	if class.Overstates && volume != nil {
		e.capAtClaim(id, &use, claim)
	}
	switch {
	case e.config.Mode == Fixed, volume != nil && volume.ClaimUID == "": // A driver makes no volume without a claim.
		use.Since = time.Time{}
	case isNew || use.Passed:
		use.Since = e.now
	case !use.Since.IsZero():
		use.Since = use.Since.Add(time.Second) // Kubernetes cuts timestamps off at the second.
	}
	e.ledger.Charge(id, use)
	return true
}

// capAtClaim counts no more than was claimed, for a driver whose volumes may state the size of the whole disk.
func (e *Engine) capAtClaim(id ledger.ID, use *ledger.Use, claim *object.Claim) {
	most := use.Wanted
	if claim == nil || claim.GrowthFailed {
		_, last, _ := e.ledger.Lookup(id)
		most = cmp.Or(last.Provisioned, last.Wanted, use.Provisioned)
	}
	use.Made, use.Provisioned = min(use.Made, most), min(use.Provisioned, most)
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
