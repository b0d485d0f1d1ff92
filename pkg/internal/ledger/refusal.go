package ledger

import (
	"slices"
	"time"
)

const (
	// refusalLife is how long a node is avoided for a claim that it has refused.
	refusalLife = 5 * time.Minute
	// maxRefusals bounds what is kept for one claim.
	maxRefusals = 64
)

type refusal struct {
	node  string
	until time.Time
}

// Refuse follows a claim that its node has turned down. If the claim fitted the total, that was wrong.
func (l *Ledger) Refuse(id ID, node string) {
	if c := l.charges[id]; c != nil {
		a := c.account
		if c.claimed > 0 && a.claimed <= a.total() {
			a.forgetTotal()
		}
		a.ceiling = 0 // Nothing beyond the total is tried again.
		l.drop(c)
	}
	others := slices.DeleteFunc(l.refusals[id], func(r refusal) bool { return r.node == node || !l.now.Before(r.until) })
	l.refusals[id] = append(others[max(0, len(others)+1-maxRefusals):], refusal{node, l.now.Add(refusalLife)})
}

// RefusedBy maps each node that has lately refused the claim to a time that is later for a later refusal.
func (l *Ledger) RefusedBy(id ID, nodes map[string]time.Time) {
	for _, r := range l.refusals[id] {
		if l.now.Before(r.until) {
			nodes[r.node] = latest(nodes[r.node], r.until)
		}
	}
}

// ForgetRefusals follows a claim that is bound or deleted.
func (l *Ledger) ForgetRefusals(id ID) { delete(l.refusals, id) }
