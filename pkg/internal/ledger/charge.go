package ledger

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// maxCharge keeps sums from wrapping around, whatever size a tenant writes.
const maxCharge = 1 << 50

// An ID names a charge: by its claim, also once that is deleted, or else by its PersistentVolume.
type ID struct {
	object.Key
	UID string
}

// A Use is what the cluster's objects say of one volume.
type Use struct {
	Node string
	Pool state.Pool
	// Volume names the PersistentVolume, if there is one.
	Volume string
	Sizes
	// Since is when Made came to be. It counts only when a volume is first seen.
	Since time.Time
	// Passed is set if berth has passed the node for these bytes.
	Passed bool
}

// Sizes is a volume's bytes, by how sure they are.
type Sizes struct {
	// Wanted is what the volume has or will have, and Made what it surely has.
	Wanted, Made uint64
	// Provisioned is the size of the PersistentVolume, which no tenant can make up.
	Provisioned uint64
}

// A charge is one volume's part of an account.
type charge struct {
	id      ID
	account *Account
	volume  string
	sizes   Sizes
	// claimed and made are what the account counts. They fall short of sizes for a claim that is too large or has run out.
	claimed, made uint64
	// since is when its size was last asked for, and is zero for a volume that was there from the start.
	since, madeAt, deletedAt time.Time
	// until is when the bytes of a volume that is being deleted run out. It is zero if all bytes are made, or have run out.
	until time.Time
	// unproven is set while the bytes that are not made may never be.
	unproven bool
	// orphaned is set if the claim is gone, and no PersistentVolume will say when the volume is.
	orphaned bool
	// byDefault is set if it came to its account through state.DefaultPool.
	byDefault bool
	// open is set while the charge is in its account's list of that name.
	open bool
}

// Lookup returns what is known of a charge.
func (l *Ledger) Lookup(id ID) (volume string, sizes Sizes, charged bool) {
	if c := l.charges[id]; c != nil {
		return c.volume, c.sizes, true
	}
	return "", Sizes{}, false
}

// Claimed is what a volume counts for, or 0.
func (l *Ledger) Claimed(id ID) uint64 {
	if c := l.charges[id]; c != nil {
		return c.claimed
	}
	return 0
}

// Charge counts a volume, or brings its charge up to date. It is safe to repeat.
func (l *Ledger) Charge(id ID, use Use) {
	sizes := Sizes{min(max(use.Wanted, use.Made, use.Provisioned), maxCharge), min(use.Made, maxCharge), min(use.Provisioned, maxCharge)}
	a, c, madeAt := l.open(use.Node, use.Pool), l.charges[id], l.now
	if c != nil && c.account != a {
		l.Forget(id)
		c = nil
	}
	if c == nil {
		shown := !use.Since.After(l.shownBy(a))
		if shown && sizes.Made == 0 && sizes.Provisioned > 0 && !a.Unmeasured {
			return // It is being deleted, and the figure will say when it is gone.
		}
		c = &charge{id: id, account: a}
		l.charges[id] = c
		a.charges++
		if use.Since.Before(l.now) {
			madeAt = use.Since
		}
		if shown {
			l.adopt(c, sizes.Made)
		}
	}
	c.volume, c.byDefault = use.Volume, use.Pool == state.DefaultPool
	if sizes != c.sizes || c.orphaned {
		if sizes.Wanted > max(c.sizes.Wanted, c.made) {
			c.since = l.now
		}
		c.sizes, c.orphaned, c.unproven, c.until = sizes, false, false, l.now.Add(deletionLife)
		l.apply(c, madeAt, use.Passed)
	}
}

// adopt counts a volume that every figure has left out already, and so the total too.
func (l *Ledger) adopt(c *charge, bytes uint64) {
	a := c.account
	c.claimed, c.made, a.claimed, a.made = bytes, bytes, a.claimed+bytes, a.made+bytes
	a.adjustTotal(func(total uint64) uint64 { return placement.Add(total, bytes) })
	l.touch(a)
}

// apply has the account count a charge's sizes. Any tenant can send a claim to a node by an
// annotation, so bytes for which there was no room lately count only once a PersistentVolume has them.
func (l *Ledger) apply(c *charge, madeAt time.Time, passed bool) {
	if c.until.IsZero() {
		return
	}
	a, claimed := c.account, c.sizes.Wanted
	if sure := max(c.claimed, c.sizes.Provisioned); !passed && claimed > sure && claimed-sure > a.mostRoom() {
		claimed = sure
	}
	l.count(c, claimed, min(c.sizes.Made, claimed), madeAt)
	if c.made == c.sizes.Wanted {
		c.until = time.Time{}
	}
	l.keepOpen(c)
}

// mostRoom is the most room that the account may have had during the lag.
func (b *balance) mostRoom() uint64 {
	return max(b.history.highestFigure(b.published.Bytes), placement.Sub(b.total(), b.claimed))
}

func (l *Ledger) keepOpen(c *charge) {
	if a := c.account; !c.open && (!c.until.IsZero() || c.madeAt.After(l.shownBy(a))) {
		c.open, a.open = true, append(a.open, c)
		l.touch(a)
	}
}

// count moves the account's two levels.
func (l *Ledger) count(c *charge, claimed, made uint64, madeAt time.Time) {
	a := c.account
	if claimed != c.claimed {
		a.history.add(step{At: l.now, Claimed: int64(claimed - c.claimed)})
	}
	switch {
	case made > c.made:
		a.history.add(step{At: madeAt, Made: int64(made - c.made)})
		c.madeAt = madeAt
	case made < c.made:
		// The volume may have gone a while before we heard of it.
		a.history.add(step{At: latest(l.heard.Add(-watchSkew), c.madeAt), Made: int64(made - c.made)})
		a.takeBack(c.made-made, c.madeAt)
	}
	a.claimed, a.made, c.claimed, c.made = a.claimed+claimed-c.claimed, a.made+made-c.made, claimed, made
	l.touch(a)
}

// MarkDeleting follows the deletion of a volume's claim. The bytes stay claimed until Release.
func (l *Ledger) MarkDeleting(id ID) {
	if c := l.charges[id]; c != nil {
		c.sizes, c.until = Sizes{Wanted: c.claimed, Provisioned: min(c.sizes.Provisioned, c.claimed)}, l.now.Add(deletionLife)
		c.deletedAt = l.now
		l.apply(c, l.now, false)
	}
}

// ReleaseAfter is MarkDeleting for a volume of which there may be no more news. Its bytes are released after the
// given time, or later if it has only just been made, so that its PersistentVolume can still show.
func (l *Ledger) ReleaseAfter(id ID, life time.Duration) {
	c := l.charges[id]
	if c == nil {
		return
	}
	l.MarkDeleting(id)
	if c.orphaned, c.until = true, latest(l.now.Add(life), c.madeAt.Add(watchSkew)); c.claimed == 0 || !c.until.After(l.now) {
		l.Release(id)
	}
}

// Release ends the charge of a volume that is said to be gone from the disk.
func (l *Ledger) Release(id ID) {
	if c := l.charges[id]; c != nil {
		l.awaitFreeing(c)
		l.drop(c)
	}
}

func (l *Ledger) drop(c *charge) {
	l.count(c, 0, 0, l.now)
	if a := c.account; c.open {
		a.open = slices.DeleteFunc(a.open, func(other *charge) bool { return other == c })
	}
	c.account.charges--
	delete(l.charges, c.id)
}

// Forget ends the charge of a volume that may still be on the disk. Its bytes leave the total, so no room appears.
func (l *Ledger) Forget(id ID) {
	if c := l.charges[id]; c != nil {
		c.account.writeOff(max(c.made, min(c.claimed, c.sizes.Provisioned)))
		l.drop(c)
	}
}

func (b *balance) writeOff(bytes uint64) {
	b.adjustTotal(func(total uint64) uint64 { return placement.Sub(total, bytes) })
}

// Rename follows a PersistentVolume to another claim, whose own charge it replaces.
func (l *Ledger) Rename(from, to ID) {
	if c := l.charges[from]; c != nil && from != to {
		l.Forget(to)
		delete(l.charges, from)
		c.id, l.charges[to] = to, c
	}
}

// expireCharges leaves the claims that still want a volume: a provisioner that has stalled may go on at any time.
func (l *Ledger) expireCharges(a *Account) {
	for _, c := range slices.Clone(a.open) {
		switch {
		case c.until.IsZero() || l.now.Before(c.until):
		case c.orphaned:
			if c.madeAt.IsZero() && !c.since.IsZero() {
				l.cancelledAt[c.id.Namespace] = l.now
			}
			l.Release(c.id)
		case c.sizes.Made == 0 && c.sizes.Provisioned > 0 && !a.Unmeasured:
			// Nobody knows whether the volume is gone. If it is, the figure will raise the total again.
			a.writeOff(c.claimed - c.made)
			l.count(c, c.made, c.made, l.now)
			c.until = time.Time{}
		}
	}
}
