package ledger

import (
	"slices"
	"sort"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// maxWaiters bounds what one request does for other pods.
const maxWaiters = 16

// A Waiter is a pod that promises have kept out. kube-scheduler retries such a pod only
// after a back-off, during which one of lower priority could take the room that it waits for.
type Waiter struct {
	Pod      object.Key
	Priority int32
	// Nodes is those that it was offered.
	Nodes state.NodeSet
}

// Wait puts a pod behind the waiters of its priority or higher. The last of too many is dropped.
func (l *Ledger) Wait(w Waiter) {
	l.StopWaiting(w.Pod)
	l.waiters = slices.Insert(l.waiters, len(l.WaitersAbove(int64(w.Priority)-1)), w)
	l.waiters = l.waiters[:min(len(l.waiters), maxWaiters)]
}

// StopWaiting reports whether the pod was waiting.
func (l *Ledger) StopWaiting(pod object.Key) bool {
	before := len(l.waiters)
	l.waiters = slices.DeleteFunc(l.waiters, func(w Waiter) bool { return w.Pod == pod })
	return len(l.waiters) < before
}

// WaitersAbove returns a copy of the waiters of a higher priority, the highest first.
func (l *Ledger) WaitersAbove(priority int64) []Waiter {
	end := sort.Search(len(l.waiters), func(i int) bool { return int64(l.waiters[i].Priority) <= priority })
	return slices.Clone(l.waiters[:end])
}
