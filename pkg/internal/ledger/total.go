package ledger

import (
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
	// overlay, if set, is a running berth's account, and takes the place of the total and the claims.
	overlay *summaryAccount
}

// A raise of the total counts at once, but is taken back if it turns out, within
// watchSkew, to have counted a volume that was gone already.
type raise struct {
	at    time.Time
	total uint64
}

func (b *balance) total() uint64 {
	total := b.proven
	for _, r := range b.raises {
		total = max(total, r.total)
	}
	return total
}

func (b *balance) adjustTotal(adjust func(uint64) uint64) {
	b.proven = adjust(b.proven)
	for i := range b.raises {
		b.raises[i].total = adjust(b.raises[i].total)
	}
}

// forgetTotal has the total start again from low.
func (b *balance) forgetTotal() { b.proven, b.raises = 0, nil }

// takeBack corrects the raises that may have counted a volume which was made at the given time.
func (b *balance) takeBack(bytes uint64, madeAt time.Time) {
	for i, r := range b.raises {
		if !r.at.Before(madeAt) {
			b.raises[i].total = placement.Sub(r.total, bytes)
		}
	}
}

func (l *Ledger) updateTotal(a *Account) {
	if figure := a.published; figure.State == placement.Known {
		leastMade, mostClaimed := a.history.extremes(a.made, a.claimed)
		a.proven, a.high = max(a.proven, figure.Bytes), placement.Add(figure.Bytes, mostClaimed)
		if low := placement.Add(figure.Bytes, leastMade); low > a.total() {
			a.raises = append(a.raises, raise{l.now, low})
		}
	}
	l.deriveRoom(a)
	if len(a.history)+len(a.raises)+len(a.open) > 0 {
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
	a.adjustTotal(func(total uint64) uint64 { return min(total, placement.Add(a.high, a.Held)) })
	unclaimed := placement.Sub(a.total(), a.claimed)
	if a.overlay != nil {
		unclaimed = placement.Sub(a.overlay.Total, a.overlay.Claimed)
	}
	if l.isUnwatched(a) {
		a.Figure.Bytes = max(a.Figure.Bytes, unclaimed)
	}
	a.Reserved, a.totalCountsHolds = placement.Sub(a.Figure.Bytes, unclaimed), a.total() > a.high
	l.news.RoomGrew = l.news.RoomGrew || a.Figure.Bytes-a.Reserved > before
}

func (l *Ledger) isUnwatched(a *Account) bool { return l.unwatched && !a.Annotated }

// shownBy is the time up to which every change to the disk is in the account's figure.
func (l *Ledger) shownBy(a *Account) time.Time {
	if a.Annotated {
		return l.heard.Add(-l.Lags.Annotated)
	}
	return l.heard.Add(-l.Lags.Published)
}

func (l *Ledger) age(a *Account) {
	l.touch(a)
	l.expireCharges(a)
	a.raises = slices.DeleteFunc(a.raises, func(r raise) bool {
		stood := l.heard.Sub(r.at) >= watchSkew
		if stood {
			a.proven = max(a.proven, r.total)
		}
		return stood
	})
	if l.isUnwatched(a) {
		return
	}
	shown := l.shownBy(a)
	a.history.dropUpTo(shown)
	a.open = slices.DeleteFunc(a.open, func(c *charge) bool {
		c.open = !c.until.IsZero() || c.madeAt.After(shown)
		return !c.open
	})
}
