package main

import (
	"os"
	"runtime/debug"
)

// collectOften is for a process whose heap is mostly the cluster's state.
// At Go's default of 100, BenchmarkRatioMemory passes its limit of 230 MiB.
func collectOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}

// collectSeldom is for a command that reads a cluster once, which makes much garbage.
// It saves BenchmarkDump a third of its time, within its 500 MiB.
func collectSeldom() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(430 << 20)
	}
}
