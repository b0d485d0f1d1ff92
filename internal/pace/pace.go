// Package pace has the small parts from which berth's loops are timed.
package pace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A LastTime remembers when something last happened. It is safe for concurrent use.
type LastTime struct{ at atomic.Pointer[time.Time] }

// Mark notes that it has just happened.
func (l *LastTime) Mark() { l.at.Store(new(time.Now())) }

// Forget makes it as if it had never happened.
func (l *LastTime) Forget() { l.at.Store(nil) }

// Within reports whether it happened less than d ago.
func (l *LastTime) Within(d time.Duration) bool {
	at := l.at.Load()
	return at != nil && time.Since(*at) < d
}

// Sleep is false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Signal leaves a signal in c, unless one is already waiting there.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A Broadcast wakes all who wait for it. The zero value is ready for use.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next is closed by the next Send.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Send does not wait.
func (b *Broadcast) Send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
