package whatif

import (
	"cmp"
	"slices"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// An offer is an existing PersistentVolume that a claim can still take.
type offer struct {
	*object.Volume
	// held is set if another pod may be about to take it.
	held bool
	// rank puts the smallest first, as kube-scheduler does, but those that are held last.
	rank int
}

// offers are the volumes that serve one claim, each list by rank.
type offers struct {
	everywhere []*offer
	byNode     map[int][]*offer
	// shared is set if one can be reached from several nodes.
	shared bool
}

// HasOffers reports whether an existing volume serves the claim on some node.
func (o *offers) HasOffers() bool { return len(o.everywhere)+len(o.byNode) > 0 }

func (v *View) findOffers(d *Demand) {
	var found []*offer
	for _, volume := range v.Known.Offered {
		if slices.ContainsFunc(d.unplaced, func(c *Claim) bool { return c.StorageClass == volume.Class }) {
			found = append(found, &offer{Volume: volume})
		}
	}
	if len(found) == 0 {
		return
	}
	held := map[string]int{}
	for h := range v.Ledger.Holds() {
		for _, name := range h.Volumes {
			if !slices.ContainsFunc(d.unplaced, func(c *Claim) bool { return c.Key == h.Claim }) {
				held[name] = 1
			}
		}
	}
	slices.SortFunc(found, func(a, b *offer) int {
		return cmp.Or(held[a.Name]-held[b.Name], cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(d.unplaced, func(a, b *Claim) int { return cmp.Compare(a.Size, b.Size) })
	for rank, o := range found {
		o.rank, o.held = rank, held[o.Name] > 0
		for _, c := range d.unplaced {
			if o.Class == c.StorageClass && o.Serves(c.Claim) {
				v.addOffer(&c.offers, o)
				d.matchable = true
			}
		}
	}
	for _, need := range d.Needs {
		need.varies = need.varies || slices.ContainsFunc(need.Claims, (*Claim).HasOffers)
	}
}

func (v *View) addOffer(to *offers, o *offer) {
	if o.NodeAffinity() == nil {
		to.everywhere, to.shared = append(to.everywhere, o), true
		return
	}
	if to.byNode == nil {
		to.byNode = map[int][]*offer{}
	}
	nodes := slices.Collect(v.Nodes.Reaching(o.Volume))
	for _, n := range nodes {
		to.byNode[n.ID] = append(to.byNode[n.ID], o)
	}
	to.shared = to.shared || len(nodes) > 1
}

// matchExisting sets each claim's match on a node. Like kube-scheduler, it lets the smallest claim choose first.
func (v *View) matchExisting(d *Demand, id int) {
	if !d.matchable {
		return
	}
	for i, c := range d.unplaced {
		isFree := func(o *offer) bool {
			return !v.taken[o.Name] && !slices.ContainsFunc(d.unplaced[:i], func(earlier *Claim) bool { return earlier.match == o })
		}
		c.match = nil
		for _, list := range [][]*offer{c.byNode[id], c.everywhere} {
			if first := slices.IndexFunc(list, isFree); first >= 0 && (c.match == nil || list[first].rank < c.match.rank) {
				c.match = list[first]
			}
		}
	}
}

func (d *Demand) matchedVolumes() (names []string) {
	for _, c := range d.unplaced {
		if c.match != nil {
			names = append(names, c.match.Name)
		}
	}
	return names
}

// HoldFor is what to hold for a claim of a pod that has passed some nodes: on each, an existing volume or else its bytes.
func (v *View) HoldFor(d *Demand, need *Need, c *Claim, passed state.NodeSet) ledger.Hold {
	h := ledger.Hold{Claim: c.Key, Pool: need.Pool, Bytes: c.Bytes, Nodes: passed}
	if !need.varies {
		return h
	}
	h.Nodes = slices.Clone(passed)
	for id := range passed.All() {
		v.matchExisting(d, id)
		if !v.isNewOn(c, &Node{ID: id}, WithHolds) {
			h.Nodes.Remove(id)
		}
		if c.match != nil && !c.match.held {
			h.Volumes = append(h.Volumes, c.match.Name)
		}
	}
	h.Volumes = slices.Compact(h.Volumes)
	return h
}
