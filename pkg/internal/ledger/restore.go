package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// Restore takes the JSON of a Saved of any released version, once the objects that it
// was saved with have been applied. After an error the ledger is as it was.
func (l *Ledger) Restore(data []byte) error {
	var s struct {
		Saved
		version1
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	if s.Version > savedVersion {
		return fmt.Errorf("its version is %d, and this berth reads up to %d", s.Version, savedVersion)
	}
	if s.Version < savedVersion {
		s.migrate(&s.Saved, l)
	}
	if err := s.validate(); err != nil {
		return err
	}
	l.clear()
	l.feedClock, l.writes = feedClock{heard: s.Heard, steady: s.SteadyBeats}, writeDelay{s.WriteDelay, s.WriteDelaySeen}
	for _, o := range s.Outages {
		l.outages = append(l.outages, outage{o[0], o[1]})
	}
	maps.Copy(l.cancelledAt, s.CancelledAt)
	for _, saved := range s.Accounts {
		// Which of several equal device classes is the default one follows from a node's past.
		n, alias := l.nodes.Named(saved.Node), state.Alias{Pool: state.Pool(saved.StandsFor), Certain: saved.Certain}
		if n != nil && l.columns[state.DefaultPool].Alias(n.ID) != (state.Alias{}) && alias.Pool != state.DefaultPool && l.columns[alias.Pool].At(n.ID) != nil {
			l.setAlias(n, alias)
		}
	}
	for _, saved := range s.Accounts {
		if saved.StandsFor == (savedPool{}) {
			l.restoreAccount(saved)
		}
	}
	l.restoreRefusals(s.Refusals)
	for _, h := range s.Holds {
		l.putHold(l.holdOf(h))
	}
	for _, f := range s.Failures {
		l.failures[f.Pod] = f.Count
	}
	for _, saved := range s.Waiters {
		l.Wait(Waiter{saved.Pod, saved.Priority, l.idsOf(saved.Nodes)})
	}
	l.Reconcile()
	return nil
}

func (l *Ledger) restoreRefusals(saved []savedRefusal) {
	for _, r := range saved {
		id := ID{r.Claim, r.UID}
		l.refusals[id] = append(l.refusals[id], refusal{r.Node, r.Until})
	}
}

func (l *Ledger) holdOf(saved savedHold) *Hold {
	h := new(saved.Hold)
	h.Pool, h.Nodes = state.Pool(saved.savedPool), nil
	if c := saved.Compute; c != nil {
		h.Compute = &Compute{c.Own.list(), c.Job.list(), c.Priority, c.Claims, c.Runner, c.Kept.list(), c.Pinned}
		h.Nodes = l.idsOf(saved.Nodes)
		return h
	}
	for _, name := range saved.Nodes {
		h.Nodes.Add(l.open(name, h.Pool).node.ID)
	}
	return h
}

// idsOf leaves out the nodes that the cluster lacks.
func (l *Ledger) idsOf(names []string) (nodes state.NodeSet) {
	for _, name := range names {
		if n := l.nodes.Named(name); n != nil && n.Object != nil {
			nodes.Add(n.ID)
		}
	}
	return nodes
}

// clear keeps only the figures.
func (l *Ledger) clear() {
	clear(l.charges)
	clear(l.refusals)
	clear(l.holds)
	clear(l.failures)
	clear(l.compute)
	clear(l.cancelledAt)
	l.waiters = nil
	for _, accounts := range l.accounts {
		for _, a := range accounts {
			a.Held, a.Landing = 0, 0
			a.balance = &balance{node: a.node, column: a.column, published: a.published, certain: a.certain, nodeCreated: a.nodeCreated}
			l.touch(a)
		}
	}
}

func (l *Ledger) restoreAccount(saved savedAccount) {
	a := l.open(saved.Node, state.Pool(saved.savedPool))
	a.proven, a.ceiling, a.unfreed, a.events = saved.Total, saved.Ceiling, saved.Unfreed, saved.Events
	a.raises = append(a.raises, saved.Raises...)
	for _, s := range saved.History {
		a.history.add(s)
	}
	for _, s := range saved.Charges {
		c := &charge{
			id: ID{s.Key, s.UID}, account: a, volume: s.Volume, sizes: Sizes{s.Sizes[0], s.Sizes[1], s.Sizes[2]},
			claimed: s.Claimed, made: s.Made, madeAt: s.MadeAt, until: s.Until, orphaned: s.Orphaned, byDefault: s.ByDefault,
			since: s.Since, deletedAt: s.DeletedAt, unproven: s.Unproven,
		}
		l.charges[c.id], l.hasUnproven = c, l.hasUnproven || c.unproven
		a.charges, a.claimed, a.made = a.charges+1, a.claimed+c.claimed, a.made+c.made
		l.keepOpen(c)
	}
}

// validate checks what the ledger relies on: one hold and one charge a claim, and sums that do not wrap.
func (s *Saved) validate() error {
	claims, held, charged := map[object.Key]bool{}, map[place]uint64{}, map[ID]bool{}
	for _, h := range s.Holds {
		if claims[h.Claim] || h.Bytes == 0 && h.Compute == nil {
			return fmt.Errorf("the hold of claim %q is empty or repeated", h.Claim)
		}
		claims[h.Claim] = true
		for _, node := range h.Nodes {
			account := place{node, h.savedPool}
			if held[account] += h.Bytes; held[account] < h.Bytes {
				return errors.New("more is held than a node can have")
			}
		}
	}
	for _, a := range s.Accounts {
		for _, c := range a.Charges {
			if charged[ID{c.Key, c.UID}] || c.Made > c.Claimed || max(c.Claimed, slices.Max(c.Sizes[:])) > maxCharge {
				return fmt.Errorf("the charge of claim %q is repeated, or its sizes are impossible", c.Key)
			}
			charged[ID{c.Key, c.UID}] = true
		}
	}
	return nil
}
