package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/pkg/object"
)

const (
	// mostFeedLag bounds how late claims, volumes and pods are seen, and mostWriteDelay how late kube-scheduler writes.
	mostFeedLag    = 4 * time.Second
	mostWriteDelay = 4 * time.Second
)

// A world is a cluster on a fake clock: an API server, a scheduler, a provisioner
// that knows the true free space, and a feed in which each kind lags on its own.
type world struct {
	*scenario
	config Config
	random *rand.Rand
	agenda []step

	stored map[object.Kind]map[object.Key]object.Object
	// lag bounds each kind's delay. due keeps a kind's events in order.
	lag    map[object.Kind]time.Duration
	due    map[object.Kind]time.Time
	stream int
	// publishDelay bounds how long a node takes to measure a change.
	publishDelay time.Duration

	nodes   []string
	created map[string]time.Time
	// stalledUntil is when the provisioner goes on, and forcedAt when volumes were deleted by force.
	stalledUntil, forcedAt time.Time
	disks                  map[diskName]*disk
	// busy is set while a scheduling cycle waits on berth, and paused while berth changes hands.
	busy, paused bool
	unplaced     map[string]*object.Pod
	// tries has the pods whose latest node was a last resort, which the driver may well refuse.
	tries       map[string]bool
	overCommits int
	// seen counts what the history has covered.
	seen map[string]int
}

type diskName struct{ node, class string }

// A disk is the truth, in GiB.
type disk struct {
	diskName
	free uint64
	// sent is what has been sent here and is not made yet. owed also has what is made, and what berth may not know to be gone.
	size, sent, owed uint64
	// changed is the last time that anything happened here.
	changed time.Time
	// unsure is set from an event that hides the disk's size, until the figure has had time to show it.
	unsure bool
	// published is the last figure, and freed is set if a volume has gone since.
	published uint64
	freed     bool
}

type step struct {
	at time.Time
	do func()
}

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d) + 1))
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) at(when time.Time, do func()) {
	i := sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at.After(when) })
	w.agenda = slices.Insert(w.agenda, i, step{when, do})
}

func (w *world) after(d time.Duration, do func())  { w.at(w.now.Add(d), do) }
func (w *world) within(d time.Duration, do func()) { w.after(w.upTo(d), do) }

func (w *world) runFor(d time.Duration) {
	end := w.now.Add(d)
	for len(w.agenda) > 0 && !w.agenda[0].at.After(end) {
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		w.pass(next.at.Sub(w.now))
		next.do()
	}
	w.pass(max(0, end.Sub(w.now)))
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
		// A list shows no deleted claim, so a resync would hide a cancelled one. docs/ledger.md has that limit.
		if stream == w.stream || op == Delete && kind == object.KindClaim {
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

// restart hands over to a new berth. Like a new owner, that waits until the old one's decisions are written.
func (w *world) restart() {
	w.paused = true
	w.after(mostWriteDelay, func() {
		if w.seen["cancelled and unseen"] > 0 {
			w.restart() // Nothing in the cluster shows such a volume. docs/ledger.md has that limit.
			return
		}
		w.Engine, w.paused = New(w.config, func() time.Time { return w.now }), false
		w.resync()
		w.seen["restart"]++
		for _, d := range w.disks {
			d.unsure, d.changed = true, w.now
		}
	})
}

func (w *world) publish(node string) {
	figures := map[string]uint64{}
	for _, class := range []string{"ssd", "hdd"} {
		d := w.disks[diskName{node, class}]
		// A deletion that no rise shows looks like one by force.
		d.unsure = d.unsure || d.freed && d.free <= d.published
		d.published, d.freed, figures[class] = d.free, false, d.free
	}
	n := nodeWith(node, figures)
	n.Created = w.created[node]
	w.write(Put, n)
}

func (w *world) setFree(d *disk, free uint64) {
	d.free, d.changed = free, w.now
	w.within(w.publishDelay, func() { w.publish(d.node) })
}

// take is false, and counts an over-commit, if what was sent to the disk does not fit.
func (w *world) take(d *disk, gibs uint64) bool {
	if d.sent -= gibs; d.free < gibs {
		w.overCommits++
		return false
	}
	w.setFree(d, d.free-gibs)
	return true
}

func (w *world) send(d *disk, gibs uint64) {
	d.sent, d.owed, d.changed = d.sent+gibs, d.owed+gibs, w.now
}

// forgive ends a debt once berth can be sure that the bytes are free.
func (w *world) forgive(d *disk, gibs uint64, extra time.Duration) {
	w.after(mostFeedLag+5*time.Second+extra, func() { d.owed, d.changed = d.owed-gibs, w.now })
}

func (w *world) grow() {
	if w.now.Sub(w.forcedAt) < w.config.CapacityLag+mostFeedLag {
		w.after(time.Minute, w.grow) // It could pass for the freeing of those volumes. docs/ledger.md has that limit.
		return
	}
	d, gibs := w.disks[diskName{w.someNode(), "ssd"}], w.random.Uint64N(30)
	d.size, d.unsure = d.size+gibs, true
	w.setFree(d, d.free+gibs)
	w.seen["a disk grows"]++
}

// claim is nil once the claim is deleted.
func (w *world) claim(name string) *object.Claim {
	claim, _ := w.stored[object.KindClaim][key(name)].(*object.Claim)
	return claim
}

func (w *world) arrive(name string) {
	pod := podOf(name)
	for i := range 1 + w.random.IntN(2) {
		claim := claimOf(fmt.Sprint(name, "-", i), []string{"ssd", "hdd"}[w.random.IntN(2)], 1+w.random.Uint64N(12))
		claim.Created = w.now.Truncate(time.Second)
		pod.Volumes = append(pod.Volumes, object.PodVolume{Claim: claim.Name})
		w.write(Put, claim)
	}
	w.write(Put, pod)
	if !w.oneIn(10) { // The others are turned down by something after berth, for ever.
		w.unplaced[name] = pod
	}
	if !w.oneIn(3) {
		w.within([]time.Duration{10 * time.Second, 2 * time.Minute}[w.random.IntN(2)], func() { w.depart(pod) })
	}
	w.schedule(pod, 0)
}

// schedule is one scheduling cycle. Only one runs at a time, and it may wait on berth.
func (w *world) schedule(pod *object.Pod, waited time.Duration) {
	w.busy = w.busy && waited == 0
	if w.claim(pod.Volumes[0].Claim) == nil {
		return
	}
	if w.busy || w.paused {
		w.after(300*time.Millisecond, func() { w.schedule(pod, 0) })
		return
	}
	decision, wait := w.Try(request(Predicate, pod, w.nodes...), waited)
	if w.busy = wait != nil; w.busy {
		pause := min(wait.Longest, 250*time.Millisecond)
		w.after(pause, func() { w.schedule(pod, waited+pause) })
		return
	}
	var passed []string
	for i, name := range w.nodes {
		if decision.RejectionOf(i) == nil {
			passed = append(passed, name)
		}
	}
	if len(passed) == 0 || w.unplaced[pod.Name] == nil {
		w.after(5*time.Second+w.upTo(5*time.Second), func() { w.schedule(pod, 0) })
		return
	}
	delete(w.unplaced, pod.Name)
	w.tries[pod.Name] = decision.LastResort.Doubt == "total"
	node := passed[w.random.IntN(len(passed))]
	for _, volume := range pod.Volumes {
		claim := w.claim(volume.Claim)
		d := w.disks[diskName{node, *claim.Class}]
		w.send(d, claim.Size/gib)
		w.within(mostWriteDelay, func() { w.provision(pod, claim, d) })
	}
}

func (w *world) provision(pod *object.Pod, claim *object.Claim, d *disk) {
	gibs, deleted := claim.Size/gib, func() bool { return w.claim(claim.Name) == nil }
	if deleted() {
		d.sent -= gibs
		w.forgive(d, gibs, 0)
		return
	}
	w.write(Put, selected(claim, d.node))
	w.within([]time.Duration{0, time.Second, 15 * time.Second}[w.random.IntN(3)], w.unlessStalled(claim, d, func() {
		if len(pod.Volumes) == 1 && !deleted() && w.oneIn(15) || w.tries[pod.Name] && d.free < gibs {
			w.seen["late failure"]++
			d.sent, d.unsure = d.sent-gibs, true
			w.forgive(d, gibs, 0)
			if deleted() {
				w.seen["cancelled and unseen"]--
				return
			}
			w.write(Put, claim)
			w.unplaced[pod.Name] = pod
			w.at(w.due[object.KindClaim].Add(time.Second), func() { w.schedule(pod, 0) })
		} else if w.take(d, gibs) {
			w.within([]time.Duration{time.Second, 8 * time.Second}[w.random.IntN(2)], func() { w.bind(pod, claim, d) })
		}
	}))
}

func (w *world) bind(pod *object.Pod, claim *object.Claim, d *disk) {
	volume := volumeOf(claim, d.node, w.now)
	w.write(Put, volume)
	if d.changed = w.now; w.claim(claim.Name) == nil {
		w.seen["cancelled and unseen"]--
		w.seen["cancellation"]++
		w.reclaim(volume, d)
		return
	}
	w.within(time.Second, func() {
		if w.claim(claim.Name) == nil {
			return
		}
		w.write(Put, bound(claim, d.node))
		if !slices.ContainsFunc(pod.Volumes, func(v object.PodVolume) bool { return w.claim(v.Claim).Volume == "" }) {
			w.write(Put, &object.Pod{Key: pod.Key, NodeName: d.node})
		}
		if w.oneIn(4) {
			w.within(30*time.Second, func() { w.expand(claim.Name, d) })
		}
	})
}

// expand asks for growth that nobody admits. It is owed from when berth can see it, if it then fits.
func (w *world) expand(name string, d *disk) {
	claim, gibs := w.claim(name), 1+w.random.Uint64N(10)
	if claim == nil {
		return
	}
	grown := resized(claim, claim.Size/gib+gibs)
	w.write(Put, grown)
	d.owed, d.changed = d.owed+gibs, w.now
	w.at(w.due[object.KindClaim], func() {
		fits := d.sent+gibs <= d.free && gibs*gib <= w.figureOf(d)
		if fits {
			d.sent += gibs
		}
		w.within(20*time.Second, func() {
			switch {
			case w.claim(name) == nil:
				if w.forgive(d, gibs, 30*time.Second); fits {
					d.sent -= gibs
				}
			case !fits:
				failed := *grown
				failed.GrowthFailed = true
				w.write(Put, &failed)
				w.forgive(d, gibs, 0)
			case w.take(d, gibs):
				w.seen["expansion"]++
				w.write(Put, volumeOf(grown, d.node, w.now))
			}
		})
	})
}

func (w *world) figureOf(d *disk) uint64 {
	if a := w.ledger.Column(w.catalog.DeviceClass(d.class).Pool).At(w.Engine.nodes.IDOf(d.node)); a != nil {
		return a.Figure.Bytes
	}
	return 0
}

func (w *world) depart(pod *object.Pod) {
	delete(w.unplaced, pod.Name)
	for _, v := range pod.Volumes {
		claim := w.claim(v.Claim)
		w.write(Delete, claim)
		if volume, made := w.stored[object.KindVolume][object.Key{Name: "pv-" + claim.UID}].(*object.Volume); made {
			w.seen["deletion"]++
			w.reclaim(volume, w.disks[diskName{volume.Node, volume.Class}])
		} else if claim.SelectedNode != "" {
			w.seen["cancelled and unseen"]++
		}
	}
	// A pod's deletion that overtakes its claim's node is covered only as far as earlier writes have shown how late those come.
	w.at(w.due[object.KindClaim], func() { w.write(Delete, pod) })
}

func (w *world) reclaim(volume *object.Volume, d *disk) {
	w.within(2*time.Second, func() {
		w.setFree(d, d.free+volume.Size/gib)
		d.freed = true
		w.within(time.Second, func() {
			w.write(Delete, volume)
			stream, overtakes := w.stream, !w.due[object.KindClaim].Before(w.due[object.KindVolume])
			w.at(w.due[object.KindVolume], func() {
				// If berth hears of the claim last, or of the volume not at all, it waits for one that has come and gone.
				if overtakes || stream != w.stream {
					d.unsure = true
					w.forgive(d, volume.Size/gib, cancelledLife+w.config.CapacityLag)
				} else {
					w.forgive(d, volume.Size/gib, w.config.CapacityLag)
				}
			})
		})
	})
}
