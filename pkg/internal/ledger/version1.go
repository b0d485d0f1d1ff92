package ledger

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// version1 is what that format has beside Heard and Holds. It knows no totals. It reserves
// each new volume's bytes, and banks the drops in a figure against those reservations.
type version1 struct {
	Reservations []struct {
		savedHold
		Node     string `json:"node"`
		Bound    bool   `json:"bound"`
		Inferred bool   `json:"inferred"`
	} `json:"reservations"`
	Banks []struct {
		place
		Bytes uint64 `json:"bytes"`
	} `json:"banks"`
	Unsettled []object.Key `json:"unsettled"`
}

// migrate fills in s, so that every node has the room that it had. The charges
// are those that l has made of the checkpoint's objects.
func (v *version1) migrate(s *Saved, l *Ledger) {
	accounts, reserved := map[place]*savedAccount{}, map[place]uint64{}
	for _, a := range l.Save().Accounts {
		if a.StandsFor == (savedPool{}) {
			accounts[a.place] = &savedAccount{place: a.place, Charges: a.Charges}
		}
	}
	placeOf := func(node string, pool savedPool) place {
		return place{node, cmp.Or(savedPool(l.columns[state.Pool(pool)].Alias(l.nodes.IDOf(node)).Pool), pool)}
	}
	for i, r := range v.Reservations {
		at, bytes := placeOf(r.Node, r.savedPool), min(r.Bytes, maxCharge)
		if r.Inferred && !slices.ContainsFunc(s.Holds, func(h savedHold) bool { return h.Claim == r.Claim }) {
			r.Nodes, r.Landing = []string{r.Node}, true
			s.Holds = append(s.Holds, r.savedHold)
			continue
		}
		if accounts[at] == nil {
			accounts[at] = &savedAccount{place: at}
		}
		a := accounts[at]
		reserved[at] = placement.Add(reserved[at], bytes)
		own := slices.IndexFunc(a.Charges, func(c savedCharge) bool { return c.Key == r.Claim && (c.Made > 0) == r.Bound })
		switch {
		case own < 0:
			a.Charges = append(a.Charges, savedCharge{
				Key: r.Claim, UID: "reservation-" + strconv.Itoa(i), Sizes: [3]uint64{bytes}, Claimed: bytes, Until: r.Until, Orphaned: true,
			})
		case r.Bound:
			// Such a reservation ends one lag after its volume was made or grown.
			c := &a.Charges[own]
			c.MadeAt = r.Until.Add(-l.Lags.Annotated)
			a.History = append(a.History, step{At: c.MadeAt, Made: int64(bytes)})
		default:
			a.Charges[own].Claimed, a.Charges[own].Until = bytes, r.Until
		}
	}
	for _, bank := range v.Banks {
		at := placeOf(bank.Node, bank.savedPool)
		reserved[at] = placement.Sub(reserved[at], bank.Bytes)
	}
	for at, a := range accounts {
		if live := l.columns[state.Pool(at.savedPool)].At(l.nodes.IDOf(at.Node)); live != nil && live.published.State == placement.Known {
			a.Total = live.published.Bytes
			for _, c := range a.Charges {
				a.Total = placement.Add(a.Total, c.Claimed)
			}
			a.Total = placement.Sub(a.Total, reserved[at])
		}
		s.Accounts = append(s.Accounts, *a)
	}
	for _, pod := range v.Unsettled {
		s.Failures = append(s.Failures, savedFailure{pod, 1})
	}
}
