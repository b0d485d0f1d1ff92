package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A world is a cluster on a fake clock: an API server, a scheduler, a provisioner
// that knows the true free space, and a feed in which each kind lags on its own.
type world struct {
	*scenario
	random *rand.Rand
	agenda []step

	stored map[object.Kind]map[object.Key]object.Object
	// lag bounds each kind's delay. due keeps a kind's events in order.
	lag    map[object.Kind]time.Duration
	due    map[object.Kind]time.Time
	stream int

	free        map[string]map[string]uint64
	busy        bool
	unplaced    map[string]*object.Pod
	overCommits int
}

type step struct {
	at time.Time
	do func()
}

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d) + 1))
}

func (w *world) at(when time.Time, do func()) {
	i := sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at.After(when) })
	w.agenda = slices.Insert(w.agenda, i, step{when, do})
}

func (w *world) within(d time.Duration, do func()) { w.at(w.now.Add(w.upTo(d)), do) }

func (w *world) runFor(d time.Duration) {
	end := w.now.Add(d)
	for len(w.agenda) > 0 && !w.agenda[0].at.After(end) {
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		w.pass(next.at.Sub(w.now))
		next.do()
	}
	w.pass(end.Sub(w.now))
}

func (w *world) write(op Op, o object.Object) {
	kind, stream := o.Kind(), w.stream
	if w.stored[kind][o.ID()] = o; op == Delete {
		delete(w.stored[kind], o.ID())
	}
	if due := w.now.Add(w.upTo(w.lag[kind])); due.After(w.due[kind]) {
		w.due[kind] = due
	}
	w.at(w.due[kind], func() {
		if stream == w.stream {
			w.Apply(Change{op, o})
		}
	})
}

func (w *world) resync() {
	w.stream++
	var objects []object.Object
	for _, kind := range w.stored {
		objects = slices.AppendSeq(objects, maps.Values(kind))
	}
	w.sync(objects...)
}

func (w *world) publish(node string) { w.write(Put, nodeWith(node, w.free[node])) }

func (w *world) claim(name string) *object.Claim {
	return w.stored[object.KindClaim][key(name)].(*object.Claim)
}

func (w *world) arrive(name string, rejectedLater bool) {
	pod := podOf(name)
	for i := range 1 + w.random.IntN(2) {
		claim := claimOf(fmt.Sprint(name, "-", i), []string{"ssd", "hdd"}[w.random.IntN(2)], 1+w.random.Uint64N(12))
		pod.Volumes = append(pod.Volumes, object.PodVolume{Claim: claim.Name})
		w.write(Put, claim)
	}
	w.write(Put, pod)
	if !rejectedLater {
		w.unplaced[name] = pod
	}
	w.schedule(pod, 0)
}

// schedule is one scheduling cycle. Only one runs at a time, and it may wait on berth.
func (w *world) schedule(pod *object.Pod, waited time.Duration) {
	if w.stored[object.KindPod][pod.Key] == nil {
		w.busy = w.busy && waited == 0
		return
	}
	if w.busy && waited == 0 {
		w.at(w.now.Add(300*time.Millisecond), func() { w.schedule(pod, 0) })
		return
	}
	names := slices.Sorted(maps.Keys(w.free))
	decision, wait := w.Try(request(Predicate, pod, names...), waited)
	if w.busy = wait != nil; w.busy {
		pause := min(wait.Longest, 250*time.Millisecond)
		w.at(w.now.Add(pause), func() { w.schedule(pod, waited+pause) })
		return
	}
	var passed []string
	for i, name := range names {
		if decision.RejectionOf(i) == nil {
			passed = append(passed, name)
		}
	}
	if len(passed) == 0 || w.unplaced[pod.Name] == nil {
		w.at(w.now.Add(5*time.Second+w.upTo(5*time.Second)), func() { w.schedule(pod, 0) })
		return
	}
	delete(w.unplaced, pod.Name)
	w.provision(pod, passed[w.random.IntN(len(passed))])
}

func (w *world) provision(pod *object.Pod, node string) {
	unbound := len(pod.Volumes)
	for _, volume := range pod.Volumes {
		claim := w.claim(volume.Claim)
		bind := func() {
			w.write(Put, bound(claim, node))
			if unbound--; unbound == 0 {
				w.write(Put, &object.Pod{Key: pod.Key, NodeName: node})
				if w.random.IntN(2) == 0 {
					w.within(10*time.Second, func() { w.depart(pod) })
				}
			}
		}
		w.within(4*time.Second, func() {
			w.write(Put, selected(claim, node))
			w.within([]time.Duration{0, time.Second, 15 * time.Second}[w.random.IntN(3)], func() {
				if w.free[node][*claim.Class] < claim.Size/gib {
					w.overCommits++
					return
				}
				w.free[node][*claim.Class] -= claim.Size / gib
				w.within(4*time.Second, func() { w.publish(node) })
				w.within(time.Second, bind)
			})
		})
	}
}

func (w *world) depart(pod *object.Pod) {
	w.write(Delete, pod)
	for _, volume := range pod.Volumes {
		claim := w.claim(volume.Claim)
		if w.write(Delete, claim); claim.Volume != "" {
			w.free[claim.SelectedNode][*claim.Class] += claim.Size / gib
			w.within(4*time.Second, func() { w.publish(claim.SelectedNode) })
		}
	}
}

// simulate runs one history. A figure trails its volume by up to 4 s at the source and figureLag in the feed.
func simulate(t *testing.T, seed uint64, config Config, figureLag time.Duration) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	config.Scoring = []placement.Scoring{placement.Log2, placement.Binpack}[random.IntN(2)]
	w := &world{
		scenario: begin(t, config), random: random,
		stored: map[object.Kind]map[object.Key]object.Object{object.KindNode: {}, object.KindPod: {}, object.KindClaim: {}},
		due:    map[object.Kind]time.Time{}, free: map[string]map[string]uint64{}, unplaced: map[string]*object.Pod{},
	}
	w.lag = map[object.Kind]time.Duration{object.KindNode: w.upTo(figureLag), object.KindPod: w.upTo(8 * time.Second), object.KindClaim: w.upTo(8 * time.Second)}
	for i := range 1 + random.IntN(4) {
		name := fmt.Sprint("node-", i)
		w.free[name] = map[string]uint64{"ssd": random.Uint64N(50), "hdd": random.Uint64N(50)}
		w.publish(name)
	}
	for i := range 5 + random.IntN(15) {
		w.within(30*time.Second, func() { w.arrive(fmt.Sprint("pod-", i), random.IntN(10) == 0) })
	}
	for range random.IntN(3) {
		w.within(40*time.Second, w.resync)
	}
	w.runFor(3 * time.Minute)
	return w
}

func (w *world) fitsSomewhere(pod *object.Pod) bool {
	need := map[string]uint64{}
	for _, volume := range pod.Volumes {
		need[*w.claim(volume.Claim).Class] += w.claim(volume.Claim).Size / gib
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(w.free)), func(free map[string]uint64) bool {
		return need["ssd"] <= free["ssd"] && need["hdd"] <= free["hdd"]
	})
}

func TestSimulation(t *testing.T) {
	for seed := range uint64(3000) {
		w := simulate(t, seed, defaults(), 5*time.Second)
		if w.overCommits > 0 {
			t.Fatalf("seed %d: bytes were promised twice", seed)
		}
		w.runFor(2 * time.Minute)
		for _, pod := range w.unplaced {
			if w.fitsSomewhere(pod) {
				t.Fatalf("seed %d: %s fits, but is still pending", seed, pod)
			}
		}

		for _, kind := range []object.Kind{object.KindPod, object.KindClaim, object.KindNode} {
			for _, o := range w.stored[kind] {
				w.write(Delete, o)
			}
		}
		w.runFor(time.Minute)
		l, k := w.ledger, w.known
		left := []int{
			len(l.holds), len(l.current), len(l.reservations), len(l.unsettled),
			len(k.Pending), len(k.Placed), len(k.Claims), len(slices.Collect(w.nodes.All())), len(w.columns),
		}
		if slices.Max(left) > 0 {
			t.Fatalf("seed %d: entries are left: %v", seed, left)
		}
	}
}

func TestSimulationCanFail(t *testing.T) {
	noHolds := defaults()
	noHolds.DryRun = true
	for name, run := range map[string]func(seed uint64) *world{
		"without holds":             func(seed uint64) *world { return simulate(t, seed, noHolds, 5*time.Second) },
		"with figures far too late": func(seed uint64) *world { return simulate(t, seed, defaults(), time.Minute) },
	} {
		overCommits := 0
		for seed := range uint64(100) {
			overCommits += run(seed).overCommits
		}
		if overCommits == 0 {
			t.Errorf("no over-commit %s", name)
		}
	}
}
