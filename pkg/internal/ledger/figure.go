package ledger

import (
	"cmp"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// This file has what a change of figure, or the lack of one, says about the total.

// followNode forgets the disk of a node that has been deleted, or remade under its name.
func (b *balance) followNode(node *object.Node) {
	if node == nil || !b.nodeCreated.IsZero() && !node.Created.Equal(b.nodeCreated) {
		b.forgetTotal()
	}
	if node != nil {
		b.nodeCreated = node.Created
	}
}

// followFigure keeps the total through a figure that vanishes: the next one corrects it if need be.
func (l *Ledger) followFigure(a *Account, next placement.Figure) {
	last := a.published
	switch {
	case next.Bytes < last.Bytes:
		a.history.add(step{At: l.now, Figure: last.Bytes})
	case next.Bytes > last.Bytes && last.State == placement.Known && !l.isBlink(a, next):
		if total := placement.Add(next.Bytes, l.surelyShown(a)); total > a.total() {
			a.raises = append(a.raises, raise{l.now, total})
		}
		// A rise for some other cause is too small to show the deleted volumes gone.
		if placement.Add(next.Bytes, a.claimed) >= a.unfreed {
			a.proven, a.unfreed = max(a.proven, a.unfreed), 0
		}
		a.events.FigureRose = l.now
	}
	a.published, a.events.FigureChanged = next, l.now
}

// isBlink reports a CSIStorageCapacity that returns to its last value just after it has read 0, as one does when a call to its driver fails.
func (l *Ledger) isBlink(a *Account, next placement.Figure) bool {
	return a.published.Bytes == 0 && !a.Annotated && l.now.Sub(a.events.FigureChanged) < watchSkew &&
		a.history.lastReplaced() == next.Bytes
}

// surelyShown is the bytes of existing volumes that the present figure counts, and so any later one too. A disk
// that grows is therefore used at once. It is 0 if something other than claims may have lowered the figure.
func (l *Ledger) surelyShown(a *Account) uint64 {
	if a.total() > placement.Add(a.high, a.Held) || a.events.TotalLowered.After(l.shownBy(a)) {
		return 0
	}
	others := placement.Add(a.claimed-a.made+a.history.released(), a.Held)
	return min(a.made, placement.Sub(placement.Sub(a.total(), a.published.Bytes), others))
}

// awaitFreeing takes a deleted volume out of the total until the figure rises. Its
// PersistentVolume may have been deleted by force, and the volume left on the disk.
func (l *Ledger) awaitFreeing(c *charge) {
	a, deleted := c.account, cmp.Or(c.deletedAt, l.now)
	mayBeShown := c.sizes.Provisioned > 0 && !a.events.FigureChanged.Before(c.since)
	if !mayBeShown || l.isUnwatched(a) || a.events.FigureRose.After(deleted.Add(-watchSkew)) {
		return
	}
	before := max(a.unfreed, a.total())
	a.writeOff(c.claimed)
	a.unfreed, a.events.Unfreed = before, l.now
}
