package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// gcPercent trades a little CPU for memory: the heap is mostly the cluster's state, which lives long.
	gcPercent = 40
	// A command that reads a cluster once may let its heap grow by eagerPercent, up to heapBudget.
	// At gcPercent, collecting takes two fifths of its time.
	eagerPercent = 300
	heapBudget   = 280 << 20
)

func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// spendHeapBudget collects seldom while the heap is small. Unlike a memory limit,
// it does not slow down a cluster that is too large for the budget.
func spendHeapBudget(ctx context.Context) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(50 * time.Millisecond); ; {
		metrics.Read(sample)
		percent := 100*heapBudget/max(1, int64(sample[0].Value.Uint64())) - 100
		setGCPercent(int(min(max(percent, gcPercent), eagerPercent)))
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
