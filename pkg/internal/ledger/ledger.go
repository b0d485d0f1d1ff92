// Package ledger counts what is promised: for each pool on each node, the bytes that
// claims take, the size of the disk as far as it can be told, and the holds of pods whose
// node is not known yet. docs/ledger.md explains the rules. The engine's lock guards all of it.
package ledger

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

const (
	// watchSkew is how far one kind's events may trail another's. A figure can rise this long before the deletion behind it is seen.
	watchSkew = 5 * time.Second
	// deletionLife bounds the bytes of a volume whose PersistentVolume never goes.
	deletionLife = 10 * time.Minute
)

// Lags is the longest time by which a figure trails the disk, for each source of figures.
type Lags struct{ Annotated, Published time.Duration }

// A Ledger has one collection of each thing that it counts.
type Ledger struct {
	Lags Lags
	// unwatched is set while CSIStorageCapacity is not being kept up to date.
	unwatched bool
	// now is the engine's clock.
	now time.Time
	feedClock

	nodes    *state.Nodes
	columns  map[state.Pool]*Column
	accounts map[*state.Node][]*Account
	// changed has the accounts that Reconcile must look at, and recent those that the passing of time can change.
	changed, recent map[*Account]struct{}

	charges map[ID]*charge
	// refusals is by unbound claim, the oldest first.
	refusals map[ID][]refusal
	// cancelledAt is by namespace: when one of its claims was last found to have been deleted with no volume made.
	cancelledAt map[string]time.Time
	hasUnproven bool
	// holds is keyed by claim.
	holds map[object.Key]*Hold
	// compute is the sum of the holds of pods' requests, by resource and node id.
	compute map[corev1.ResourceName][]Held
	// holdsDue is no later than the next hold's end. It is zero if none is open.
	holdsDue time.Time
	// failures counts, for each pending pod, its latest holds in a row that came to nothing.
	failures map[object.Key]int
	writes   writeDelay
	waiters  []Waiter
	news     News
}

// News is what has happened in the ledger that may let a pending pod in.
type News struct {
	// Grew has the nodes that have more room.
	Grew                state.NodeSet
	HoldEnded, Unpinned bool
}

// New returns a ledger that has promised nothing.
func New(nodes *state.Nodes) *Ledger {
	return &Ledger{
		nodes: nodes, columns: map[state.Pool]*Column{}, accounts: map[*state.Node][]*Account{},
		changed: map[*Account]struct{}{}, recent: map[*Account]struct{}{},
		charges: map[ID]*charge{}, refusals: map[ID][]refusal{}, holds: map[object.Key]*Hold{}, failures: map[object.Key]int{},
		compute: map[corev1.ResourceName][]Held{}, cancelledAt: map[string]time.Time{},
	}
}

// TakeNews returns the news since the last call.
func (l *Ledger) TakeNews() (news News) {
	news, l.news = l.news, News{}
	return news
}

// SetClock is called before anything else at each new time.
func (l *Ledger) SetClock(now time.Time) { l.now = now }

// Heard is the time of the last Heartbeat.
func (l *Ledger) Heard() time.Time { return l.heard }

// Heartbeat says that the feed has shown all that happened up to now. Only this ages an
// account's history: while the feed is down, old figures prove nothing about new volumes.
func (l *Ledger) Heartbeat() {
	down := l.beat(l.now)
	for a := range l.recent {
		for _, c := range a.open {
			if !c.until.IsZero() {
				c.until = c.until.Add(down)
			}
		}
		l.age(a)
	}
}

// SetCapacityUnwatched says whether figures from CSIStorageCapacity have stopped coming.
// Room then follows from the totals that are known.
func (l *Ledger) SetCapacityUnwatched(unwatched bool) {
	if l.unwatched == unwatched {
		return
	}
	l.unwatched = unwatched
	for _, accounts := range l.accounts {
		for _, a := range accounts {
			l.touch(a)
		}
	}
}

// Reconcile works out the room of every account that has changed. Call it after each step of the feed.
func (l *Ledger) Reconcile() {
	if len(l.changed) == 0 {
		return
	}
	changed := l.changed
	l.changed = map[*Account]struct{}{}
	for a := range changed {
		l.updateTotal(a)
		l.closeIfEmpty(a)
	}
}

// Empty reports whether the ledger has forgotten everything, as it must once the cluster is empty.
func (l *Ledger) Empty() bool {
	return len(l.columns)+len(l.accounts)+len(l.recent)+len(l.charges)+len(l.refusals)+len(l.holds)+len(l.failures)+len(l.waiters) == 0
}
