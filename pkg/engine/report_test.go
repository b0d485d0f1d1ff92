package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

// BenchmarkReportLock times the part of each report that holds the lock, on 5,000 nodes with 200 holds on all of them.
func BenchmarkReportLock(b *testing.B) {
	var names []string
	objects := []object.Object{topolvmClass("ssd", "ssd")}
	for i := range 5000 {
		names = append(names, fmt.Sprint("node-", i))
		objects = append(objects, ssd(names[i], 4000), selected(claimOf(names[i], "ssd", 1), names[i]))
	}
	now := time.Unix(1e9, 0)
	e := New(defaults(), func() time.Time { return now })
	e.Apply(Sync(objects)...)
	var pod *object.Pod
	for i := range 200 {
		name := fmt.Sprint("pod-", i)
		pod = podOf(name, name)
		e.Apply(Change{Put, claimOf(name, "ssd", 1)}, Change{Put, pod})
		e.Decide(request(Predicate, pod, names...))
	}
	if rooms := e.Rooms(); len(rooms) != 5000 || rooms[0].Promised() != 201*gib {
		b.Fatalf("%d rooms, the first with %d bytes promised", len(rooms), rooms[0].Promised())
	}
	for name, locked := range map[string]func(){
		"metrics":   func() { e.count() },
		"rooms":     func() { e.view() },
		"explain":   func() { e.judgeAll(pod) },
		"heartbeat": func() { e.Apply(Change{Op: Heartbeat}) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				locked()
			}
		})
	}
}
