package engine

import (
	"time"

	"github.com/berth/berth/pkg/object"
)

// loseAPIServer stops everything for a while, heartbeats too.
func (w *world) loseAPIServer() {
	down := 5*time.Second + w.upTo(15*time.Second)
	for i := range w.agenda {
		w.agenda[i].at = w.agenda[i].at.Add(down)
	}
	for kind, due := range w.due {
		w.due[kind] = due.Add(down)
	}
	for _, d := range w.disks {
		d.changed = d.changed.Add(down)
	}
	w.now = w.now.Add(down)
	w.seen["outage"]++
}

func (w *world) someNode() string { return w.nodes[w.random.IntN(len(w.nodes))] }

// blink has a node's figures vanish for a moment.
func (w *world) blink() {
	node := nodeWith(w.someNode(), nil)
	node.Created = w.created[node.Name]
	w.write(Put, node)
	w.within(min(2*time.Second, w.publishDelay), func() { w.publish(node.Name) })
	for _, class := range []string{"ssd", "hdd"} {
		// A rise that the blink hides confirms no deletion.
		d := w.disks[diskName{node.Name, class}]
		d.unsure, d.changed = true, w.now
	}
	w.seen["blink"]++
}

func (w *world) stall() {
	w.stalledUntil = w.now.Add(11 * time.Minute)
	w.seen["stall"]++
}

// unlessStalled puts off the making of a volume. A provisioner that goes on passes over the claims that are gone.
func (w *world) unlessStalled(claim *object.Claim, d *disk, create func()) func() {
	return func() {
		if !w.now.Before(w.stalledUntil) {
			create()
			return
		}
		w.at(w.stalledUntil, func() {
			if w.claim(claim.Name) != nil {
				create()
				return
			}
			w.seen["cancelled and unseen"]--
			d.sent -= claim.Size / gib
			w.forgive(d, claim.Size/gib, cancelledLife)
		})
	}
}

// loseVolumes gives a node an old volume on each disk. Later the node is remade with empty disks, or not, and
// the volumes' objects are deleted by force. It happens before the pods come, who meet a total that may be wrong.
func (w *world) loseVolumes(remake bool) {
	node := w.someNode()
	var old []object.Object
	for _, class := range []string{"ssd", "hdd"} {
		d := w.disks[diskName{node, class}]
		claim := bound(claimOf("old-"+class, class, 40), node)
		old = append(old, claim, volumeOf(claim, node, w.now.Add(-time.Hour)))
		if d.unsure = true; remake {
			d.size, d.free = d.size+40, d.free+40
		}
	}
	for _, o := range old {
		w.write(Put, o)
	}
	w.runFor(time.Minute)
	if remake {
		w.created[node] = w.now.Truncate(time.Second)
		w.publish(node)
		w.runFor(w.config.CapacityLag + w.upTo(time.Minute))
	}
	for _, o := range old {
		w.write(Delete, o)
	}
	for _, d := range w.disks {
		d.changed = w.now
	}
	w.forcedAt = w.now
	w.seen[map[bool]string{true: "remade node", false: "forced deletion"}[remake]]++
}
