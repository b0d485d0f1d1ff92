package ledger

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	// HoldLife bounds a hold whose outcome never shows.
	HoldLife = 30 * time.Second
	// SettleTime is how long a hold is worth waiting for.
	SettleTime = 2 * time.Second
	// aheadLife outlasts kube-scheduler's longest back-off.
	aheadLife = 15 * time.Second
	// briefLife is the least that a hold lasts for a pod that keeps failing.
	briefLife = time.Second
	// keepsFailing is how many holds in a row must come to nothing to show that something after
	// berth turns the pod down. One does whenever kube-scheduler fails over.
	keepsFailing = 2
	// delayMemory is how long one slow write makes holds longer.
	delayMemory = time.Minute
)

// A Hold counts a claim, or a pod's CPU and memory, against every node that passed, because the winner is not yet known.
type Hold struct {
	Claim object.Key `json:"claim"`
	Pool  state.Pool `json:"-"`
	Bytes uint64     `json:"bytes"`
	Since time.Time  `json:"since"`
	Until time.Time  `json:"until"`
	// Pods is more than one only if they share the claim, and none once the pod is bound or deleted.
	Pods []object.Key `json:"pods"`
	// Nodes is never changed in place.
	Nodes state.NodeSet `json:"-"`
	// Volumes names the existing PersistentVolumes that the claim would take, on passing nodes that are therefore not in Nodes.
	Volumes []string `json:"volumes,omitempty"`
	// Compute is set, in place of Pool and Bytes, for a hold of a pod's CPU and memory.
	Compute *Compute `json:"-"`
	// Landing is set once the winner is known, though the claim does not show it yet.
	Landing bool `json:"landing,omitempty"`
	// Ahead is set for a pod that has not asked yet, but has the right to go first.
	Ahead bool `json:"ahead,omitempty"`
}

// writeDelay is the longest recent time from a hold to its claim's selected node.
type writeDelay struct {
	longest time.Duration
	seen    time.Time
}

func (w *writeDelay) observe(delay time.Duration, now time.Time) {
	if delay >= w.longest || now.Sub(w.seen) > delayMemory {
		w.longest, w.seen = delay, now
	}
}

// inFlight is how long a write of kube-scheduler's may still be on its way.
func (w *writeDelay) inFlight(now time.Time) time.Duration {
	if now.Sub(w.seen) > delayMemory {
		return min(2*w.longest, briefLife)
	}
	return min(2*w.longest, HoldLife)
}

// HoldOn is nil if the claim has no hold.
func (l *Ledger) HoldOn(claim object.Key) *Hold { return l.holds[claim] }

// Holds yields every hold, in no order.
func (l *Ledger) Holds() iter.Seq[*Hold] { return maps.Values(l.holds) }

// Hold adds a hold of one pod, which has its Claim, Pool, Bytes, Nodes, Volumes and Ahead set.
// It cannot overflow: what is held on a node has always fitted its figure.
func (l *Ledger) Hold(pod object.Key, h Hold) {
	life := HoldLife
	if h.Ahead {
		life = aheadLife
	} else if l.failures[pod] >= keepsFailing {
		life = max(briefLife, l.writes.inFlight(l.now))
	}
	h.Pods, h.Since, h.Until = []object.Key{pod}, l.now, l.now.Add(life)
	if shared := l.holds[h.Claim]; shared != nil && shared.Pool == h.Pool && h.Compute == nil {
		h.Pods, h.Until, h.Nodes = append(h.Pods, shared.Pods...), latest(h.Until, shared.Until), h.Nodes.Union(shared.Nodes)
		h.Volumes, h.Ahead = slices.Concat(h.Volumes, shared.Volumes), h.Ahead && shared.Ahead
	}
	if (h.Bytes > 0 || h.Compute != nil) && (!h.Nodes.Empty() || len(h.Volumes) > 0) {
		l.putHold(&h)
	}
}

// putHold counts the new hold before it ends the claim's last one, so that no total drops in between.
func (l *Ledger) putHold(h *Hold) {
	if h.Compute != nil {
		l.addCompute(h.Nodes, h.Compute, +1)
	} else {
		l.addBytes(h)
	}
	l.DropHold(h.Claim)
	l.holds[h.Claim] = h
	l.holdsDue = Earliest(l.holdsDue, h.Until)
}

func (l *Ledger) addBytes(h *Hold) {
	column := l.columns[h.Pool]
	for id := range h.Nodes.All() {
		a := column.At(id)
		if a == nil {
			a = l.open(l.nodes.At(id).Name, h.Pool)
			column = a.column
		}
		if a.Held += h.Bytes; h.Landing {
			a.Landing += h.Bytes
		}
	}
}

// DropHold ends the claim's hold, if it has one.
func (l *Ledger) DropHold(claim object.Key) {
	h := l.holds[claim]
	if h == nil {
		return
	}
	delete(l.holds, claim)
	if l.news.HoldEnded = true; h.Compute != nil {
		l.addCompute(h.Nodes, h.Compute, -1)
		l.news.Unpinned = l.news.Unpinned || h.Compute.Pinned
		return
	}
	column := l.columns[h.Pool]
	for id := range h.Nodes.All() {
		a := column.At(id)
		if a.Held -= h.Bytes; h.Landing {
			a.Landing -= h.Bytes
		}
		if a.totalCountsHolds || a.Figure.State == placement.Missing {
			l.touch(a)
		}
	}
}

// Settle ends the hold of a claim that has got its node or its volume.
func (l *Ledger) Settle(claim object.Key) {
	h := l.holds[claim]
	if h == nil {
		return
	}
	for _, pod := range h.Pods {
		delete(l.failures, pod)
	}
	if !h.Ahead {
		l.writes.observe(l.now.Sub(h.Since), l.now)
	}
	l.DropHold(claim)
}

// holdsOf leaves the pod out of the copies that it returns.
func (l *Ledger) holdsOf(pod *object.Pod) []Hold {
	var holds []Hold
	if len(l.holds) == 0 {
		return nil
	}
	keys := []object.Key{ComputeKey(pod.Key)}
	for _, volume := range pod.Volumes {
		keys = append(keys, pod.ClaimOf(volume))
	}
	for _, key := range keys {
		h := l.holds[key]
		if h != nil && slices.Contains(h.Pods, pod.Key) && !slices.ContainsFunc(holds, func(seen Hold) bool { return seen.Claim == h.Claim }) {
			without := *h
			without.Pods = slices.DeleteFunc(slices.Clone(h.Pods), func(key object.Key) bool { return key == pod.Key })
			holds = append(holds, without)
		}
	}
	return holds
}

// Withdraw takes a pod that is being asked about again out of its holds, which have come to nothing for it.
func (l *Ledger) Withdraw(pod *object.Pod) {
	holds := l.holdsOf(pod)
	for _, h := range holds {
		if len(h.Pods) == 0 {
			l.DropHold(h.Claim)
		} else {
			l.holds[h.Claim].Pods = h.Pods
		}
	}
	if slices.ContainsFunc(holds, func(h Hold) bool { return !h.Ahead }) {
		l.failures[pod.Key]++
	}
}

// Nominate narrows a pod's holds to the node that kube-scheduler says it is binding it to.
// The nomination of a node that did not pass is left over from a preemption.
func (l *Ledger) Nominate(pod *object.Pod, node string) {
	for _, h := range l.holdsOf(pod) {
		if len(h.Pods) == 0 && !h.Ahead && (h.Landing || h.Nodes.Has(l.nodes.IDOf(node))) {
			h.Pods = []object.Key{pod.Key}
			l.land(h, node)
		}
	}
}

// Await narrows a claim's hold to its selected node, where a second claim is to take its place.
func (l *Ledger) Await(claim object.Key, node string) {
	if h := l.holds[claim]; h != nil {
		landing := *h
		landing.Pods, landing.Until = nil, l.now.Add(HoldLife)
		l.land(landing, node)
	}
}

func (l *Ledger) land(h Hold, node string) {
	h.Landing, h.Nodes = true, nil
	if h.Compute == nil {
		h.Nodes.Add(l.open(node, h.Pool).node.ID)
	} else if n := l.nodes.Named(node); n != nil && n.Object != nil {
		h.Nodes.Add(n.ID)
	}
	l.putHold(&h)
}

// Leave follows a pod that is pending no more, because it is bound to the node or, if that is empty, deleted.
// Either can be seen before its claims' selected node is, so the holds wait for that.
func (l *Ledger) Leave(pod *object.Pod, node string) {
	for _, h := range l.holdsOf(pod) {
		kept := l.holds[h.Claim]
		switch kept.Pods = h.Pods; {
		case h.Compute != nil && node != "" && !h.Landing && len(pod.Volumes) == 0:
			l.Settle(h.Claim)
		case h.Compute != nil:
			l.DropHold(h.Claim)
		case node != "":
			h.Until = l.now.Add(HoldLife)
			l.land(h, node)
		case len(h.Pods) > 0:
		case h.Ahead || l.writes.inFlight(l.now) == 0:
			l.DropHold(h.Claim)
		case l.now.Add(l.writes.inFlight(l.now)).Before(h.Until):
			kept.Until = l.now.Add(l.writes.inFlight(l.now))
			l.holdsDue = Earliest(l.holdsDue, kept.Until)
		}
	}
	delete(l.failures, pod.Key)
	l.StopWaiting(pod.Key)
}

// ExpireHolds ends the holds whose time is up.
func (l *Ledger) ExpireHolds() {
	if l.holdsDue.IsZero() || l.now.Before(l.holdsDue) {
		return
	}
	l.holdsDue = time.Time{}
	failed := map[object.Key]bool{}
	for _, h := range l.holds {
		if l.now.Before(h.Until) {
			l.holdsDue = Earliest(l.holdsDue, h.Until)
			continue
		}
		for _, pod := range h.Pods {
			failed[pod] = failed[pod] || !h.Ahead
		}
		l.DropHold(h.Claim)
	}
	for pod, counts := range failed {
		if counts {
			l.failures[pod]++
		}
	}
	l.Reconcile()
}

// Settling is how much longer the holds on a pool, other than the given ones, are worth waiting for.
func (l *Ledger) Settling(pool state.Pool, own []*Hold) time.Duration {
	var wait time.Duration
	for _, h := range l.holds {
		if h.Pool == pool && !h.Ahead && !h.Landing && !slices.Contains(own, h) &&
			slices.ContainsFunc(h.Pods, func(pod object.Key) bool { return l.failures[pod] < keepsFailing }) {
			wait = max(wait, min(h.Since.Add(SettleTime).Sub(l.now), h.Until.Sub(l.now)))
		}
	}
	return wait
}
