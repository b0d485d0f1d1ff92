package engine

import (
	"cmp"
	"slices"

	"github.com/berth/berth/pkg/object"
)

// An existingVolume is a PersistentVolume that a claim would be bound to.
type existingVolume struct {
	name string
	// held is set if another pod may be about to take it.
	held bool
}

// matchExisting finds, node by node, the volumes that kube-scheduler would bind a need's claims
// to instead of having new ones made. Like it, it gives the smallest claim the smallest volume first.
func (e *Engine) matchExisting(n *need) {
	var offered []*object.Volume
	for _, volume := range e.known.Offered {
		if slices.ContainsFunc(n.claims, func(w wanted) bool { return w.storageClass == volume.Class }) {
			offered = append(offered, volume)
		}
	}
	if len(offered) == 0 {
		return
	}
	held := map[string]bool{}
	for h := range e.ledger.Holds() {
		for _, name := range h.Volumes {
			held[name] = held[name] || !slices.Contains(n.own, h)
		}
	}
	last := map[bool]int{true: 1}
	slices.SortFunc(offered, func(a, b *object.Volume) int {
		return cmp.Or(last[held[a.Name]]-last[held[b.Name]], cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name))
	})
	var smallestFirst []*wanted
	for i := range n.claims {
		if n.claims[i].SelectedNode == "" {
			smallestFirst = append(smallestFirst, &n.claims[i])
		}
	}
	slices.SortStableFunc(smallestFirst, func(a, b *wanted) int { return cmp.Compare(a.Size, b.Size) })

	type use struct {
		volume *object.Volume
		node   int
	}
	taken := map[use]bool{}
	for _, w := range smallestFirst {
		w.existing = map[int]existingVolume{}
		for _, volume := range offered {
			if volume.Class != w.storageClass || !volume.Serves(w.Claim) || len(w.existing) >= e.nodes.Count() {
				continue
			}
			for id := range e.nodes.Reaching(volume) {
				if _, has := w.existing[id]; !has && !taken[use{volume, id}] {
					w.existing[id], taken[use{volume, id}], n.varies = existingVolume{volume.Name, held[volume.Name]}, true, true
				}
			}
		}
	}
}
