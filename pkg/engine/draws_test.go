package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// ways is the truth about a driver, drawn from the columns of berth's table.
type ways struct {
	reserves, heals, overstates, clonesStay bool
	// disks is how many a node has. With several, the figure is their sum if sums is set, and else the roomiest.
	disks int
	sums  bool
	// silent is set for one that publishes nothing, and whose disks' size is in the settings.
	silent bool
	step   uint64
	// class is all that berth sees. told is set if the table or the settings have these ways.
	class object.StorageClass
	told  bool
}

func drawWays(r *rand.Rand, config *Config) ways {
	yes := func() bool { return r.IntN(2) == 0 }
	w := ways{reserves: r.IntN(3) > 0, heals: yes(), clonesStay: yes(), disks: 1 + r.IntN(4)/3, sums: yes(), step: 1 + r.Uint64N(2)}
	w.class.Provisioner, w.overstates = "drawn.example.com", !w.reserves && yes()
	switch r.IntN(4) {
	case 0:
		w = []ways{
			{reserves: true, heals: true, clonesStay: true, disks: 1, class: object.StorageClass{Provisioner: lvm}},
			{heals: true, clonesStay: true, disks: 1, class: object.StorageClass{Provisioner: lvm, Thin: "yes"}},
			{reserves: true, clonesStay: true, disks: 1, class: object.StorageClass{Provisioner: "zfs.csi.openebs.io"}},
			{reserves: true, disks: 2, sums: w.sums, class: object.StorageClass{
				Provisioner: "driver.longhorn.io", Parameters: &[]object.Parameter{{Key: "datalocality", Value: "strict-local"}},
			}},
			{overstates: true, clonesStay: true, disks: 1, class: object.StorageClass{Provisioner: "kubevirt.io.hostpath-provisioner"}},
			{reserves: true, heals: true, clonesStay: true, disks: 1, class: object.StorageClass{Provisioner: "rawfile.csi.openebs.io"}},
		}[r.IntN(6)]
		w.told, w.step = true, 1
	case 1:
		word := func(is bool, yes, no string) string { return map[bool]string{true: yes, false: no}[is] + " " }
		config.Drivers = map[string]string{"drawn": word(w.reserves, "reserves", "reserves-nothing") + word(w.heals, "heals", "never-heals") +
			word(w.clonesStay, "clones-stay", "clones-anywhere") + word(w.disks > 1, "several-disks", "one-disk")}
		config.SizeSteps, w.told = map[string]uint64{"drawn": w.step * gib}, true
	case 2:
		if yes() {
			// Its volumes are taken to fill what they claim.
			w.silent, w.told, w.reserves, w.disks, w.step, w.clonesStay = true, true, true, 1, 1, false
			config.DiskSizes = map[string]string{"drawn": "100Gi"}
		}
	}
	w.class.Name, w.class.WaitForFirstConsumer = "drawn", true
	return w
}

// A drawing is a cluster with one driver, in steps of a second.
type drawing struct {
	*scenario
	ways
	config Config
	random *rand.Rand
	alone  bool
	// free is the truth by node and disk, in GiB. stored is what a resync would list.
	free    map[string][]uint64
	stored  map[object.Key]object.Object
	pending []*object.Pod
	// sent has the pods whose volumes are to be made, and stuck those that a driver keeps trying.
	sent, stuck      []sentPod
	refused, started int
}

type sentPod struct {
	pod  *object.Pod
	node string
	due  time.Time
	// risked is set for a last resort.
	risked bool
}

var drawnNodes = []string{"a", "b"}

func (d *drawing) store(objects ...object.Object) {
	for _, o := range objects {
		d.stored[object.Key{Namespace: string(o.Kind()), Name: o.ID().Name}] = o
	}
	d.put(objects...)
}

func (d *drawing) claims(pod *object.Pod) (claims []*object.Claim) {
	for _, volume := range pod.Volumes {
		claims = append(claims, d.known.Claims[key(volume.Claim)])
	}
	return claims
}

func (d *drawing) publish() {
	for _, node := range drawnNodes {
		capacity := capacityOn("drawn", node, slices.Max(d.free[node]))
		if d.disks > 1 && d.sums {
			capacity.Bytes, capacity.Maximum = (d.free[node][0]+d.free[node][1])*gib, new(capacity.Bytes)
		}
		if !d.silent {
			d.store(capacity)
		}
	}
}

// passes is kube-scheduler's own check of each claim alone.
func (d *drawing) passes(pod *object.Pod, node string) bool {
	capacity := d.known.Capacities[key("drawn."+node)]
	return d.silent || capacity != nil && !slices.ContainsFunc(d.claims(pod), func(c *object.Claim) bool {
		return c.Size > *cmp.Or(capacity.Maximum, &capacity.Bytes)
	})
}

// take makes a pod's volumes on the given disks, as far as it can, and returns the claims that it has served. Node a has every clone's source.
func (d *drawing) take(pod *object.Pod, node string, free []uint64) (made []*object.Claim) {
	for _, claim := range d.claims(pod) {
		size, roomiest := (claim.Size/gib+d.step-1)/d.step*d.step, slices.Index(free, slices.Max(free))
		if claim.Volume != "" {
			made = append(made, claim)
			continue
		}
		if d.reserves && size > free[roomiest] || claim.Source != nil && d.clonesStay && node != "a" {
			continue
		}
		if d.reserves {
			free[roomiest] -= size
		}
		made = append(made, claim)
	}
	return made
}

func (d *drawing) schedule(pod *object.Pod) bool {
	nodes := slices.DeleteFunc(slices.Clone(drawnNodes), func(node string) bool { return !d.passes(pod, node) })
	var decision Decision
	if !d.alone {
		decision = d.Decide(request(Predicate, pod, nodes...))
	}
	for _, i := range d.random.Perm(len(nodes)) {
		if decision.RejectionOf(i) == nil {
			for _, claim := range d.claims(pod) {
				d.store(selected(claim, nodes[i]))
			}
			d.sent = append(d.sent, sentPod{pod, nodes[i], d.now.Add(2 * time.Second), decision.LastResort != LastResort{}})
			return true
		}
	}
	return false
}

func (d *drawing) create(s sentPod) {
	claims, made := d.claims(s.pod), d.take(s.pod, s.node, d.free[s.node])
	for _, claim := range made {
		if claim.Volume != "" {
			continue
		}
		volume := volumeOf(claim, s.node, d.now)
		if volume.Size = (claim.Size/gib + d.step - 1) / d.step * d.step * gib; d.overstates {
			volume.Size = 100 * gib
		}
		d.store(volume, bound(claim, s.node))
	}
	switch {
	case len(made) == len(claims):
		d.started++
		d.store(&object.Pod{Key: s.pod.Key, NodeName: s.node})
		return
	case !s.risked:
		d.refused++
	}
	if made == nil && d.heals {
		for _, claim := range claims {
			d.store(selected(claim, ""))
		}
		d.pending = append(d.pending, s.pod)
	} else {
		s.risked = true
		d.stuck = append(d.stuck, s)
	}
}

func (d *drawing) resync() { d.sync(slices.Collect(maps.Values(d.stored))...) }

func (d *drawing) fail(fault int) {
	switch fault {
	case 0: // berth restarts, with nothing handed over.
		d.Engine = New(d.config, func() time.Time { return d.now })
		d.resync()
	case 1: // The API server is away.
		d.now = d.now.Add(20 * time.Second)
		d.resync()
	case 2: // A figure vanishes.
		d.remove(capacityOn("drawn", "a", 0))
		d.pass(2 * time.Second)
		d.resync()
	case 3: // The provisioner stalls.
		for i := range d.sent {
			d.sent[i].due = d.now.Add(11 * time.Minute)
		}
	case 4:
		if !d.silent {
			d.free["b"][0] += 40
			d.sent, d.stuck = append(d.stuck, d.sent...), nil
		}
	}
}

func runDrawing(t *testing.T, seed uint64, alone bool) *drawing {
	r, config := rand.New(rand.NewPCG(seed, 1)), slowFigures()
	d := &drawing{ways: drawWays(r, &config), random: rand.New(rand.NewPCG(seed, 2)), alone: alone}
	d.config, d.scenario, d.free, d.stored = config, begin(t, config), map[string][]uint64{}, map[object.Key]object.Object{}
	source := bound(claimOf("source", "drawn", 2), "a")
	d.store(&d.class, &object.Driver{Key: state.Named(d.class.Provisioner), PublishesCapacity: !d.silent})
	for _, node := range drawnNodes {
		d.free[node] = slices.Repeat([]uint64{100}, d.disks)
		d.store(nodeWith(node, nil))
	}
	d.free["a"][0] -= 2
	d.publish()
	d.store(source, volumeOf(source, "a", time.Time{}))
	arrivals := map[int][]int{}
	for i := range 3 + r.IntN(10) {
		second := 5 + r.IntN(3)*r.IntN(30)
		arrivals[second] = append(arrivals[second], i)
	}
	period, faultAt, fault := []int{1, 10, 60}[r.IntN(3)], 6+r.IntN(40), r.IntN(5)
	// It ends a lag after the last pod has come, and the last volume has been made.
	for second, end := 0, 300; second < end; second++ {
		if len(d.sent) > 0 && second < 3000 {
			end = max(end, second+260)
		}
		d.pass(time.Second)
		for _, i := range arrivals[second] {
			pod := podOf(fmt.Sprint("pod-", i))
			for j := range 1 + r.IntN(4)/2 {
				claim := claimOf(fmt.Sprint(pod.Name, "-", j), "drawn", 5+r.Uint64N(60))
				if r.IntN(8) == 0 {
					claim.Source = &object.Source{Kind: object.KindClaim, Key: source.Key}
				}
				pod.Volumes = append(pod.Volumes, object.PodVolume{Claim: claim.Name})
				d.store(claim)
			}
			d.store(pod)
			d.pending = append(d.pending, pod)
		}
		if second == faultAt {
			d.fail(fault)
		}
		if second%period == 0 {
			d.publish()
		}
		for len(d.sent) > 0 && !d.sent[0].due.After(d.now) {
			d.create(d.sent[0])
			d.sent = d.sent[1:]
		}
		if second < 100 || second%10 == 0 {
			d.pending = slices.DeleteFunc(d.pending, d.schedule)
		}
	}
	return d
}

func TestNoDriverIsWorseOffWithBerth(t *testing.T) {
	var refusedAlone, refusedUnknown, left int
	for seed := range uint64(1000) {
		d := runDrawing(t, seed, false)
		for _, pod := range d.pending {
			left++
			for _, node := range drawnNodes {
				if d.passes(pod, node) && len(d.take(pod, node, slices.Clone(d.free[node]))) == len(pod.Volumes) {
					t.Errorf("seed %d: %s stays Pending, though node %s has %v: %+v", seed, pod, node, d.free[node], d.ways)
				}
			}
		}
		switch {
		case !d.told:
			refusedUnknown += d.refused
		case d.refused > 0:
			t.Errorf("seed %d: %d pods were refused: %+v", seed, d.refused, d.ways)
		case seed < 100:
			refusedAlone += runDrawing(t, seed, true).refused
		}
	}
	t.Logf("%d pods fit nowhere, and unknown drivers refused %d. Without berth, the known drivers of 100 draws refused %d", left, refusedUnknown, refusedAlone)
	if left == 0 || refusedAlone == 0 {
		t.Error("the draws never fill a disk")
	}
}
