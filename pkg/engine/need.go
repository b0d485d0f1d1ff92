package engine

import (
	"slices"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A need is the demand on one pool.
type need struct {
	pool state.Pool
	// name is what messages call the pool.
	name   string
	column *ledger.Column
	bytes  uint64
	// claims is empty for a need that comes from the pod's annotations.
	claims []wanted
	// varies is set if the need is not the same on every node.
	varies bool
	// several is set if a node may have several disks for the pool, and publishes only the roomiest.
	several bool
	// own has the holds on the claims, which never count against the pod itself.
	own   []*ledger.Hold
	scale placement.Scale
	// annotations are the keys under which a Node in a request may publish the pool.
	annotations []string
}

// wanted is a claim that has no volume yet.
type wanted struct {
	*object.Claim
	storageClass string
	// bytes is the disk that a new volume would take.
	bytes uint64
	// source is the only node on which a clone or restore can be made.
	source    string
	ephemeral bool
	// existing has, by node id, the volume that the claim would take there instead of a new one.
	existing map[int]existingVolume
}

// isNewOn reports whether the claim needs a volume that is not yet counted on the node.
// An existing volume that another pod holds serves only if holds are left out.
func (w *wanted) isNewOn(node []byte, id int, countHolds bool) bool {
	volume, exists := w.existing[id]
	return (w.SelectedNode == "" || w.SelectedNode != string(node)) && (!exists || volume.held && countHolds)
}

// on is the bytes that are needed on one node.
func (n *need) on(node []byte, id int, countHolds bool) uint64 {
	if !n.varies {
		return n.bytes
	}
	var bytes uint64
	for i := range n.claims {
		if w := &n.claims[i]; w.isNewOn(node, id, countHolds) {
			bytes = placement.Add(bytes, w.bytes)
		}
	}
	return bytes
}

// largest is the size of the largest claim, as it is asked for and as it takes disk.
func (n *need) largest() (size, bytes uint64) {
	for _, w := range n.claims {
		size, bytes = max(size, sizeOf(&w.ClaimSpec)), max(bytes, w.bytes)
	}
	return size, bytes
}

// heldByOthers is what other pods hold in an account of the given node.
func (n *need) heldByOthers(id int, a *ledger.Account) uint64 {
	held := a.Held
	for _, h := range n.own {
		if h.Nodes.Has(id) {
			held -= h.Bytes
		}
	}
	return held
}

// landingOfOthers is the part of heldByOthers that is known to come to the node.
func (n *need) landingOfOthers(id int, a *ledger.Account) uint64 {
	landing := a.Landing
	for _, h := range n.own {
		if h.Landing && h.Nodes.Has(id) {
			landing -= h.Bytes
		}
	}
	return landing
}

// needsWith is the needs on a node whose default device class is the alias.
// Two that are certain to be on one disk there become one.
func (d *demand) needsWith(alias state.Alias, catalog *state.Catalog) []*need {
	if alias == (state.Alias{}) {
		return d.needs
	}
	if needs, ok := d.aliased[alias]; ok {
		return needs
	}
	needs, renamed := slices.Clone(d.needs), *d.byDefault
	renamed.annotations = catalog.AnnotationsOf(alias.Pool)
	own := slices.Index(needs, d.byDefault)
	needs[own] = &renamed
	if i := slices.IndexFunc(needs, func(n *need) bool { return n.pool == alias.Pool }); i >= 0 && alias.Certain {
		both := *needs[i]
		both.bytes, both.varies = placement.Add(both.bytes, renamed.bytes), both.varies || renamed.varies
		both.claims, both.own = slices.Concat(both.claims, renamed.claims), slices.Concat(both.own, renamed.own)
		needs[i] = &both
		needs = slices.Delete(needs, own, own+1)
	}
	if d.aliased == nil {
		d.aliased = map[state.Alias][]*need{}
	}
	d.aliased[alias] = needs
	return needs
}
