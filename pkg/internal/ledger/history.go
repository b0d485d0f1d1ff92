package ledger

import (
	"slices"
	"sort"
	"time"
)

// A history is an account's changes during the lag, oldest first.
type history []step

type step struct {
	At      time.Time `json:"at"`
	Claimed int64     `json:"claimed,omitempty"`
	Made    int64     `json:"made,omitempty"`
	// Figure is the one that a lower figure replaced, or 0.
	Figure uint64 `json:"figure,omitempty"`
}

// after is the index of the first step that is later than the given time.
func (h history) after(at time.Time) int {
	return sort.Search(len(h), func(i int) bool { return h[i].At.After(at) })
}

// add takes a step of any time, and puts it after others of the same time.
func (h *history) add(s step) { *h = slices.Insert(*h, h.after(s.At), s) }

func (h *history) dropUpTo(at time.Time) {
	if *h = slices.Delete(*h, 0, h.after(at)); len(*h) == 0 {
		*h = nil
	}
}

// extremes walks back from the present levels.
func (h history) extremes(madeNow, claimedNow uint64) (leastMade, mostClaimed uint64) {
	made, claimed := int64(madeNow), int64(claimedNow)
	least, most := made, claimed
	for _, s := range slices.Backward(h) {
		made, claimed = made-s.Made, claimed-s.Claimed
		least, most = min(least, made), max(most, claimed)
	}
	return uint64(max(least, 0)), uint64(most)
}

func (h history) highestFigure(now uint64) uint64 {
	for _, s := range h {
		now = max(now, s.Figure)
	}
	return now
}

// lastReplaced is the figure before the latest drop, or 0 if there was none during the lag.
func (h history) lastReplaced() uint64 {
	for _, s := range slices.Backward(h) {
		if s.Figure > 0 {
			return s.Figure
		}
	}
	return 0
}

// released is the bytes that have ceased to be claimed during the lag.
func (h history) released() (bytes uint64) {
	for _, s := range h {
		bytes += uint64(max(0, -s.Claimed))
	}
	return bytes
}
