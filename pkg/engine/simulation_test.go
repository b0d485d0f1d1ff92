package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// simulate sets up one history, in which a figure is up to figureAge old.
func simulate(t *testing.T, seed uint64, config Config, figureAge time.Duration) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	config.Scoring = []placement.Scoring{placement.Log2, placement.Binpack}[random.IntN(2)]
	w := &world{
		scenario: begin(t, config), config: config, random: random,
		stored: map[object.Kind]map[object.Key]object.Object{object.KindNode: {}, object.KindPod: {}, object.KindClaim: {}, object.KindVolume: {}},
		tries:  map[string]bool{}, created: map[string]time.Time{},
		due: map[object.Kind]time.Time{}, disks: map[diskName]*disk{}, unplaced: map[string]*object.Pod{}, seen: map[string]int{},
	}
	w.lag = map[object.Kind]time.Duration{object.KindPod: w.upTo(mostFeedLag), object.KindClaim: w.upTo(mostFeedLag), object.KindVolume: w.upTo(mostFeedLag)}
	if !w.oneIn(3) {
		w.publishDelay = w.upTo(figureAge)
		w.lag[object.KindNode] = figureAge - w.publishDelay
	}
	for i := range 1 + random.IntN(3) {
		node := fmt.Sprint("node-", i)
		for _, class := range []string{"ssd", "hdd"} {
			size := random.Uint64N(50)
			w.disks[diskName{node, class}] = &disk{diskName: diskName{node, class}, size: size, free: size}
		}
		w.nodes = append(w.nodes, node)
		w.publish(node)
	}
	w.runFor(figureAge + time.Minute)
	if w.oneIn(2) {
		w.loseVolumes(w.oneIn(2))
	}
	if w.oneIn(8) {
		w.within(time.Minute, w.stall)
	}
	for i := range 10 + random.IntN(25) {
		w.within([]time.Duration{30 * time.Second, 3 * time.Minute}[i%2], func() { w.arrive(fmt.Sprint("pod-", i)) })
	}
	for _, event := range []func(){w.resync, w.resync, w.restart, w.grow, w.loseAPIServer, w.blink} {
		if w.oneIn(2) {
			w.within(3*time.Minute, event)
		}
	}
	return w
}

// keptOut names a disk on which berth, holds aside, has less room than both its figure and the truth allow.
// Only a disk that has been left alone for a lag can show its size, so the others wait for that.
func (w *world) keptOut() string {
	for _, d := range w.disks {
		if d.freed || d.unsure && (d.sent > 0 || d.size-d.owed != d.free || w.now.Sub(d.changed) < w.config.CapacityLag+15*time.Second) {
			w.seen["unsure"]++
			continue
		}
		d.unsure = false
		w.seen["sure"]++
		a := w.ledger.Column(w.catalog.DeviceClass(d.class).Pool).At(w.Engine.nodes.IDOf(d.node))
		if a == nil {
			return fmt.Sprintf("%+v has no account", *d)
		}
		if want := min(a.Figure.Bytes, placement.Sub(d.size, d.owed)*gib); a.Figure.Bytes-a.Reserved < want {
			return fmt.Sprintf("%+v has %d GiB of room, not %d", *d, (a.Figure.Bytes-a.Reserved)/gib, want/gib)
		}
	}
	return ""
}

func (w *world) fitsSomewhere(pod *object.Pod) bool {
	need := map[string]uint64{}
	for _, volume := range pod.Volumes {
		need[*w.claim(volume.Claim).Class] += w.claim(volume.Claim).Size / gib
	}
	return slices.ContainsFunc(w.nodes, func(node string) bool {
		return need["ssd"] <= w.disks[diskName{node, "ssd"}].free && need["hdd"] <= w.disks[diskName{node, "hdd"}].free
	})
}

func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(1500) {
		config := defaults()
		config.CapacityLag = []time.Duration{10 * time.Second, time.Minute}[seed%2]
		w := simulate(t, seed, config, config.CapacityLag)
		for range 150 {
			w.runFor(3 * time.Second)
			if fault := w.keptOut(); fault != "" {
				t.Fatalf("seed %d at %v: %s", seed, w.now, fault)
			}
		}
		w.runFor(5*time.Minute + max(0, w.stalledUntil.Sub(w.now)))
		if w.overCommits > 0 {
			t.Fatalf("seed %d: bytes were promised twice", seed)
		}
		for _, pod := range w.unplaced {
			if w.fitsSomewhere(pod) {
				t.Fatalf("seed %d: %s fits, but is still pending", seed, pod)
			}
		}

		for _, kind := range w.stored {
			for _, o := range kind {
				w.write(Delete, o)
			}
		}
		w.runFor(2 * time.Minute)
		if !w.ledger.Empty() || len(slices.Collect(w.Engine.nodes.All())) > 0 {
			t.Fatalf("seed %d: entries are left: %+v", seed, w.ledger.Save())
		}
		for what, count := range w.seen {
			seen[what] += count
		}
	}
	t.Log(seen)
	for _, what := range []string{"deletion", "cancellation", "late failure", "expansion", "restart", "a disk grows",
		"outage", "blink", "stall", "remade node", "forced deletion"} {
		if seen[what] < 150 {
			t.Errorf("%s: only %d in all histories", what, seen[what])
		}
	}
	if seen["sure"] < 2*seen["unsure"] {
		t.Errorf("the room was checked %d times, and passed over %d times", seen["sure"], seen["unsure"])
	}
}

func TestSimulationCanFail(t *testing.T) {
	noHolds := defaults()
	noHolds.DryRun = true
	for name, run := range map[string]func(seed uint64) *world{
		"without holds":             func(seed uint64) *world { return simulate(t, seed, noHolds, 10*time.Second) },
		"with figures far too late": func(seed uint64) *world { return simulate(t, seed, defaults(), time.Minute) },
	} {
		overCommits := 0
		for seed := range uint64(50) {
			w := run(seed)
			w.runFor(4 * time.Minute)
			overCommits += w.overCommits
		}
		if overCommits == 0 {
			t.Errorf("no over-commit %s", name)
		}
	}

	w := simulate(t, 0, defaults(), 10*time.Second)
	for _, d := range w.disks {
		d.unsure = false
	}
	w.put(selected(claimOf("phantom", "ssd", 1), "node-0"))
	if w.keptOut() == "" {
		t.Error("a claim that does not exist keeps nothing out")
	}
}
