package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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
		"rooms":     func() { e.report() },
		"explain":   func() { e.judgeAll(pod, func(string) bool { return true }) },
		"heartbeat": func() { e.Apply(Change{Op: Heartbeat}) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				locked()
			}
		})
	}
}

func TestCount(t *testing.T) {
	pod := &object.Pod{Key: key("app"), Volumes: []object.PodVolume{
		{Name: "named", Template: &object.ClaimSpec{Class: new("ssd"), Size: 20 * gib}},
		{Name: "plain", Template: &object.ClaimSpec{Class: new("standard"), Size: 10 * gib}},
	}}
	e := NewFixed(defaults().Policy, []object.Object{
		topolvmClass("ssd", "ssd"), topolvmClass("standard", ""), nodeWith("bare", nil),
		nodeWith("one-disk", figures{"ssd": 100, "00default": 100}), selected(claimOf("other", "ssd", 15), "one-disk"),
		nodeWith("two-disks", figures{"ssd": 100, "hdd": 45, "00default": 45}),
		nodeWith("kept", figures{"ssd": 25, "hdd": 99, "00default": 99}), available("one", "kept", 20), available("two", "kept", 30),
	})
	want := map[string]Count{"bare": {Pods: 0, Class: "00default"}, "one-disk": {Pods: 2, Class: "ssd"}, "two-disks": {Pods: 4, Class: "00default"}, "kept": {Pods: 3, Class: "ssd"}}
	if diff := cmp.Diff(want, e.Count(pod, []string{"bare", "one-disk", "two-disks", "kept"})); diff != "" {
		t.Error(diff)
	}
}

func TestFixedEngineAdoptsARunningLedger(t *testing.T) {
	live := begin(t, defaults(), ssd("a", 100), ssd("gone", 1))
	made, volume := live.provision(claimOf("made", "ssd", 30))
	pod, _ := live.pending("app")
	live.ask(pod, "a", "a")
	shared, err := live.Share()
	if err != nil {
		t.Fatal(err)
	}

	fixed := begin(t, Config{Policy: defaults().Policy, Mode: Fixed}, ssd("a", 100), made, volume)
	fixed.room("a", 100)
	if unknown, err := fixed.Adopt(shared); unknown != 1 || err != nil {
		t.Errorf("%d accounts are unknown: %v", unknown, err)
	}
	fixed.room("a", 60)
	if diff := cmp.Diff(live.Rooms()[:1], fixed.Rooms()); diff != "" {
		t.Error(diff)
	}
	if _, err := fixed.Adopt([]byte(`{"accounts":[],"holds":[{"accounts":[1]}]}`)); err == nil {
		t.Error("a hold on no account is taken")
	}
}
