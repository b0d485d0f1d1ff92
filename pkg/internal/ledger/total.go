package ledger

import (
	"math"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// balance is how an account's room is worked out:
//
//	low   = figure + the least that made has been during the lag
//	high  = figure + the most that claimed has been during the lag + holds
//	total = its last value, moved into [low, high]
//	room  = min(figure, total - claimed) - holds
//
// The figure was measured at some time during the lag, so the disk's size is between low and high.
type balance struct {
	node      *state.Node
	column    *Column
	published placement.Figure
	// certain goes with aliasOf.
	certain bool

	// claimed is all that has or will have a volume here, and made what surely has one.
	claimed, made uint64
	charges       int
	// open has the charges that the figure may not show yet, or no longer.
	open    []*charge
	history history

	// The total is the largest of proven and the raises.
	proven uint64
	raises []raise
	// high is without the holds.
	high uint64
	// ceiling is the lowest high so far, for as long as that is above the total, which is then only a lower bound. Else it is 0.
	ceiling uint64
	// unfreed, unless it is 0, is the total with the deleted volumes that the figure may still count. It returns when the figure rises.
	unfreed uint64
	events  balanceEvents
	// nodeCreated tells a node from a later one of its name.
	nodeCreated time.Time
	// overlay, if set, is a running berth's, and takes the place of the account's own.
	overlay *summaryAccount
}

const noCeiling = math.MaxUint64

// balanceEvents has when each thing last happened to an account.
type balanceEvents struct {
	FigureChanged time.Time `json:"figureChanged,omitzero"`
	FigureRose    time.Time `json:"figureRose,omitzero"`
	TotalLowered  time.Time `json:"totalLowered,omitzero"`
	Unfreed       time.Time `json:"unfreed,omitzero"`
}

// A raise of the total counts at once, but is taken back if it turns out, within
// watchSkew, to have counted a volume that was gone already.
type raise struct {
	At    time.Time `json:"at"`
	Total uint64    `json:"total"`
}

func (b *balance) total() uint64 {
	total := b.proven
	for _, r := range b.raises {
		total = max(total, r.Total)
	}
	return total
}

func (b *balance) adjustTotal(adjust func(uint64) uint64) {
	b.proven = adjust(b.proven)
	for i := range b.raises {
		b.raises[i].Total = adjust(b.raises[i].Total)
	}
	if b.unfreed > 0 {
		b.unfreed = adjust(b.unfreed)
	}
	if b.ceiling > 0 {
		b.ceiling = adjust(b.ceiling)
	}
}

// forgetTotal has the total start again from low.
func (b *balance) forgetTotal() { b.proven, b.raises, b.unfreed, b.ceiling = 0, nil, 0, noCeiling }

// takeBack corrects the raises that may have counted a volume which was made at the given time.
func (b *balance) takeBack(bytes uint64, madeAt time.Time) {
	for i, r := range b.raises {
		if !r.At.Before(madeAt) {
			b.raises[i].Total = placement.Sub(r.Total, bytes)
		}
	}
}

func (l *Ledger) updateTotal(a *Account) {
	if figure := a.published; a.Unmeasured {
		a.proven, a.high, a.raises, a.ceiling = a.Size, a.Size, nil, 0
	} else if figure.State == placement.Known {
		leastMade, mostClaimed := a.history.extremes(a.made, a.claimed)
		a.proven, a.high = max(a.proven, figure.Bytes), placement.Add(figure.Bytes, mostClaimed)
		if low := placement.Add(figure.Bytes, leastMade); low > a.total() {
			a.raises = append(a.raises, raise{l.now, low})
		}
	}
	l.deriveRoom(a)
	if len(a.history)+len(a.raises)+len(a.open) > 0 || a.unfreed > 0 {
		l.recent[a] = struct{}{}
	} else {
		delete(l.recent, a)
	}
}

// deriveRoom lowers the total to what the figure allows, and sets the fields that requests read.
func (l *Ledger) deriveRoom(a *Account) {
	before := a.Figure.Bytes - a.Reserved
	a.Figure, a.Reserved, a.totalCountsHolds = a.published, 0, false
	if a.Figure.State != placement.Known {
		return
	}
	if a.Unmeasured {
		a.Figure.Bytes = placement.Sub(a.Size, a.made)
	} else if a.Figure.Bytes > 0 || a.history.lastReplaced() == 0 { // A figure of 0 is believed only once it has lasted.
		l.lowerTotal(a)
	}
	unclaimed := placement.Sub(a.total(), a.claimed)
	if a.overlay != nil {
		unclaimed = placement.Sub(a.overlay.Total, a.overlay.Claimed)
	}
	if l.isUnwatched(a) {
		a.Figure.Bytes = max(a.Figure.Bytes, unclaimed)
	}
	a.Reserved, a.totalCountsHolds = placement.Sub(a.Figure.Bytes, unclaimed), a.total() > a.high
	if a.Figure.Bytes-a.Reserved > before {
		l.news.Grew.Add(a.node.ID)
	}
}

func (l *Ledger) lowerTotal(a *Account) {
	most := placement.Add(a.high, a.Held)
	if a.total() > most {
		a.events.TotalLowered = l.now
	}
	if a.unfreed > most {
		a.unfreed = 0 // The figure has fallen too far for the deleted volumes to be gone.
	}
	a.adjustTotal(func(total uint64) uint64 { return min(total, most) })
	if a.ceiling = min(a.ceiling, a.high); a.ceiling <= a.total() {
		a.ceiling = 0
	}
}

func (l *Ledger) isUnwatched(a *Account) bool { return l.unwatched && !a.Annotated && !a.Unmeasured }

// shownBy is the time up to which every change to the disk is in the account's figure.
func (l *Ledger) shownBy(a *Account) time.Time { return l.ago(l.lagOf(a)) }

func (l *Ledger) lagOf(a *Account) time.Duration {
	if a.Annotated {
		return l.Lags.Annotated
	}
	return l.Lags.Published
}

func (l *Ledger) age(a *Account) {
	l.touch(a)
	l.expireCharges(a)
	a.raises = slices.DeleteFunc(a.raises, func(r raise) bool {
		stood := !r.At.After(l.ago(watchSkew))
		if stood {
			a.proven = max(a.proven, r.Total)
		}
		return stood
	})
	if l.isUnwatched(a) {
		return
	}
	shown := l.shownBy(a)
	a.history.dropUpTo(shown)
	if !a.events.Unfreed.After(shown) {
		a.unfreed = 0
	}
	a.open = slices.DeleteFunc(a.open, func(c *charge) bool {
		c.open = !c.until.IsZero() || c.madeAt.After(shown)
		return !c.open
	})
}
