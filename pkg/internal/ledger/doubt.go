package ledger

import (
	"maps"
	"time"
)

const (
	// slowLag is the shortest lag that is not worth waiting out for a total to be confirmed.
	slowLag = 30 * time.Second
	// cancelMemory is how long a namespace is known for a claim that was deleted with no volume made.
	cancelMemory = 10 * time.Minute
)

// Books is what an account knows beyond its figure, with how far that is in doubt.
type Books struct {
	// Total is the size of the disk as it has been learned, and Claimed what claims take of it.
	Total   uint64 `json:"total"`
	Claimed uint64 `json:"claimed"`
	// Ceiling, unless it is 0, is the most that the total may turn out to be.
	Ceiling uint64 `json:"ceiling,omitempty"`
	// Coming is the claims that were sent here during the lag, and have no volume yet.
	Coming uint64 `json:"coming,omitempty"`
	// Busy is set while any volume is still to be made.
	Busy bool `json:"busy,omitempty"`
	// Unproven is the claimed bytes that may never be taken. A share that names no claim is too large for the disk.
	Unproven []Share `json:"unproven,omitempty"`
}

// Total is the size of the disk.
func (a *Account) Total() uint64 {
	if a.overlay != nil {
		return a.overlay.Total
	}
	return max(a.Size, a.total())
}

// BooksOf allocates only for an account that has unproven claims.
func (l *Ledger) BooksOf(a *Account) Books {
	if a.overlay != nil {
		return a.overlay.Books
	}
	b := Books{Total: a.total(), Claimed: a.claimed}
	if l.lagOf(a) >= slowLag && a.ceiling != noCeiling {
		b.Ceiling = a.ceiling
	}
	for _, c := range a.open {
		switch {
		case !c.isUnmade():
		case l.isTooLarge(c):
			b.Unproven = append(b.Unproven, Share{Bytes: c.claimed - c.made})
		case c.unproven:
			b.Unproven = append(b.Unproven, Share{c.id.Key, c.claimed - c.made})
		case !c.orphaned && c.since.After(l.shownBy(a)):
			b.Coming, b.Busy = b.Coming+c.claimed-c.made, true
		default:
			b.Busy = true
		}
	}
	return b
}

func (c *charge) isUnmade() bool { return c.claimed > max(c.made, c.sizes.Provisioned) }

// isTooLarge reports a claim that has waited for a lag, and does not fit the figure. A driver that does not heal leaves it there.
func (l *Ledger) isTooLarge(c *charge) bool {
	a, bytes := c.account, c.claimed-c.made
	largest := a.Figure.Bytes
	for _, maximum := range a.Maxima {
		largest = min(largest, maximum)
	}
	// A figure that has just dropped by so much may show this very volume.
	dropped := a.history.highestFigure(a.published.Bytes) - a.published.Bytes
	return bytes > max(largest, dropped) && !c.since.After(l.shownBy(a))
}

// An Unmade is a claim whose volume has yet to be made, or to grow.
type Unmade struct {
	ID
	Age time.Duration
	// Grows is set if it has a volume already.
	Grows bool
	// HasCancelled is set if its namespace has lately deleted a claim for which no volume came.
	HasCancelled bool
}

// Unmade lists them in no order. Call SetUnproven for each.
func (l *Ledger) Unmade() (unmade []Unmade) {
	l.hasUnproven = false
	maps.DeleteFunc(l.cancelledAt, func(_ string, at time.Time) bool { return l.now.Sub(at) > cancelMemory })
	for a := range l.recent {
		for _, c := range a.open {
			if c.isUnmade() {
				_, cancelled := l.cancelledAt[c.id.Namespace]
				unmade = append(unmade, Unmade{c.id, l.now.Sub(c.since), c.made > 0, cancelled})
			}
		}
	}
	return unmade
}

// SetUnproven says whether an unmade claim's bytes may never be taken.
func (l *Ledger) SetUnproven(id ID, unproven bool) {
	c := l.charges[id]
	if unproven && !c.unproven {
		l.news.Grew.Add(c.account.node.ID)
	}
	c.unproven, l.hasUnproven = unproven, l.hasUnproven || unproven || l.isTooLarge(c)
}

// HasUnproven is false only if no claim is.
func (l *Ledger) HasUnproven() bool { return l.hasUnproven }
