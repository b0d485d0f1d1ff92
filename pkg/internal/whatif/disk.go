package whatif

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// Every rule about disks is in this file. A new one is a case of checkRoom that returns a reason of its own.

// checkDisk judges one need on a node: as the request shows that if it does, and as the snapshot does unless it is stale.
func (v *View) checkDisk(d *Demand, need *Need, n *Node, holds Holds) (reason placement.Reason, size uint64) {
	bytes := need.Bytes
	if need.varies {
		// A claim that takes an existing volume gets no data from its source.
		for _, c := range need.Claims {
			if c.SourceNode != "" && !v.isNamed(n, c.SourceNode) && c.match == nil && (d.waived < Clone || !c.mayLeaveSource) {
				return placement.AwayFromData, 0
			}
		}
		bytes = v.bytesOn(need, n, holds)
		if bytes == 0 && (n.ID != state.Unknown || v.Stale) {
			return placement.Fits, 0
		}
	}
	a := v.account(need, n.ID)
	published := a != nil && a.Figure.State != placement.Missing

	var stated placement.Figure
	if n.Stated != nil {
		stated = n.Stated.Lowest(need.annotations)
		// A Node says nothing of what is published as CSIStorageCapacity.
		if stated.State != placement.Missing || !need.Pool.Generic && (!published || a.Annotated) {
			if reason := stated.Fit(bytes, 0); reason != placement.Fits || v.Stale {
				return reason, need.Bytes
			}
		}
	}
	switch {
	case n.ID == state.Unknown, !published && stated.State == placement.Known:
		return placement.NotReady, 0
	case !published && need.Pool.Generic:
		return placement.NoCapacity, 0
	case !published:
		return placement.NoAnnotation, 0
	}
	held := v.heldOn(need, n.ID, a, holds)
	aside := placement.Add(a.Reserved, held)
	if d.waived != NoDoubt {
		aside = v.setAsideInDoubt(d, need, a, held)
	}
	if a.Maxima == nil && d.waived == NoDoubt && need.headroom == nil {
		return a.Figure.Fit(bytes, aside), need.Bytes
	}
	roomiest := a.Figure.Bytes
	for _, c := range need.Claims {
		if maximum, bounded := a.Maxima[c.StorageClass]; bounded && v.isNewOn(c, n, holds) {
			roomiest = min(roomiest, maximum)
			if SizeOf(&c.ClaimSpec) > maximum && bytes <= a.Figure.Bytes {
				return placement.OverMaximum, SizeOf(&need.largest().ClaimSpec)
			}
		}
	}
	return checkRoom(d, need, a, room{bytes, aside, roomiest}), need.Bytes
}

// A room is what one need meets on a node.
type room struct {
	// bytes is what the pod takes, aside what others do, and roomiest the most that one volume can have.
	bytes, aside, roomiest uint64
}

func checkRoom(d *Demand, need *Need, a *ledger.Account, r room) placement.Reason {
	isSum := r.roomiest < a.Figure.Bytes
	switch {
	case d.waived >= Driver && need.guessed:
		r.bytes = min(r.bytes, SizeOf(&need.largest().ClaimSpec)) // As Kubernetes does.
	case d.waived >= Disks && need.several && !isSum:
		// Claims that each fit the roomiest disk may fit the others too. They get the node to themselves.
		r.bytes = min(r.bytes, max(need.largest().Bytes, a.Figure.Bytes))
	}
	reason := a.Figure.Fit(r.bytes, r.aside)
	if reason != placement.Fits && !reason.Temporary() {
		return reason
	}
	if isSum && len(need.Claims) > 1 && r.bytes > r.roomiest && d.waived < Disks {
		return placement.OutOfSpace
	}
	for _, share := range need.headroom {
		usable := placement.Sub(a.Figure.Bytes, share.Of(a.Total()))
		if r.bytes > usable {
			return placement.Headroom
		}
		if r.bytes > placement.Sub(usable, r.aside) {
			reason = placement.Promised
		}
	}
	// What others take may come off the roomiest disk.
	if isSum && need.several && !need.guessed && r.aside > 0 && r.bytes > placement.Sub(r.roomiest, r.aside) {
		return placement.Promised
	}
	return reason
}

// RoomToGrow is how much a volume of the pool can grow on a node, which may use the headroom. It is false if the node publishes nothing.
func (v *View) RoomToGrow(pool state.Pool, id int) (bytes uint64, published bool) {
	a := v.Ledger.Column(pool).At(id)
	if a == nil || a.Figure.State != placement.Known {
		return 0, false
	}
	return placement.Sub(a.Figure.Bytes, placement.Add(a.Reserved, a.Held)), true
}

// Published is the free space that a node publishes for a need, with nothing set aside.
func (v *View) Published(need *Need, id int) uint64 {
	return ptr.Deref(v.account(need, id), ledger.Account{}).Figure.Bytes
}

// An Overrun is claims that together take more than a node publishes as free.
type Overrun struct {
	Claims      []*Claim
	Bytes, Free uint64
	// Doubt is why they may fit all the same, or NoDoubt.
	Doubt Doubt
}

// Overrun looks at those of a need's claims that count. It is nil if they fit.
func (v *View) Overrun(need *Need, id int, counts func(*Claim) bool) *Overrun {
	o := &Overrun{Free: v.Published(need, id)}
	for _, c := range need.Claims {
		if counts(c) {
			o.Claims, o.Bytes = append(o.Claims, c), placement.Add(o.Bytes, c.Bytes)
		}
	}
	switch {
	case o.Bytes <= o.Free:
		return nil
	case slices.ContainsFunc(o.Claims, func(c *Claim) bool { return c.Bytes > o.Free }): // Kubernetes itself would refuse that one.
	case need.guessed:
		o.Doubt = Driver
	case need.several:
		o.Doubt = Disks
	}
	return o
}

// checkDisks sets a zero Fault to the first lasting one among the pod's needs, or else to the first temporary one.
// To return it would copy it for each node, which shows in BenchmarkHandle.
func (v *View) checkDisks(d *Demand, n *Node, holds Holds, first *Fault) {
	v.matchExisting(d, n.ID)
	for _, need := range v.needsOn(d, n) {
		reason, size := v.checkDisk(d, need, n, holds)
		if reason == placement.Fits {
			continue
		}
		if need.varies && holds == WithHolds {
			if without, _ := v.checkDisk(d, need, n, WithoutHolds); without == placement.Fits {
				reason, size = placement.Promised, need.Bytes // It may be an existing volume that another pod holds.
			}
		}
		switch fault := (Fault{Reason: reason, Class: need.Class, Bytes: size}); {
		case !reason.Temporary():
			*first = fault
			return
		case n.ID == state.Unknown:
			*first = Fault{Reason: reason}
		case first.Reason == placement.Fits:
			*first = fault
		}
	}
}

func (v *View) account(need *Need, id int) *ledger.Account {
	// In a forecast, a pool's column goes with the last node that was added.
	if need.view != v || need.column == nil || v.forecast != nil && id >= v.forecast.originals {
		need.view, need.column = v, v.Ledger.Column(need.Pool)
	}
	return need.column.At(id)
}

// heldOn is the part of an account's free space that is held for other pods. Even without holds, that includes those known to land here.
func (v *View) heldOn(need *Need, id int, a *ledger.Account, holds Holds) uint64 {
	held := a.Landing
	if holds == WithHolds {
		held = a.Held
	}
	for _, h := range need.Own {
		if (holds == WithHolds || h.Landing) && h.Nodes.Has(id) {
			held = placement.Sub(held, h.Bytes)
		}
	}
	if v.assumed != nil {
		held = placement.Add(held, uint64(v.assumedOn(id).takes.Get(need.resource)))
	}
	return held
}

// isNewOn reports whether the claim needs a volume that is not yet counted on the node.
// An existing volume that another pod holds serves only if holds are left out.
func (v *View) isNewOn(c *Claim, n *Node, holds Holds) bool {
	return (c.SelectedNode == "" || !v.isNamed(n, c.SelectedNode)) && (c.match == nil || c.match.held && holds == WithHolds)
}

func (v *View) bytesOn(need *Need, n *Node, holds Holds) (bytes uint64) {
	if !need.varies {
		return need.Bytes
	}
	for _, c := range need.Claims {
		if v.isNewOn(c, n, holds) {
			bytes = placement.Add(bytes, c.Bytes)
		}
	}
	return bytes
}

// BytesOn is how much of a need is left on a node, once existing volumes are taken.
func (v *View) BytesOn(d *Demand, need *Need, id int) uint64 {
	v.matchExisting(d, id)
	return v.bytesOn(need, &Node{ID: id}, WithHolds)
}

func (need *Need) largest() *Claim {
	return slices.MaxFunc(need.Claims, func(a, b *Claim) int { return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Size, b.Size)) })
}

// diskResource is a pool's name in a list of amounts.
func diskResource(pool state.Pool) corev1.ResourceName {
	if pool.Generic {
		return corev1.ResourceName("pool " + pool.Name)
	}
	return corev1.ResourceName("device class " + pool.Name)
}

func (v *View) disksTaken(d *Demand, id int) (taken amounts.List) {
	n := &Node{ID: id}
	for _, need := range v.needsOn(d, n) {
		taken.Add(amounts.List{{Name: need.resource, Value: int64(min(v.bytesOn(need, n, WithHolds), mostTaken))}}, 1)
	}
	return taken
}

// Room is what a node is scored by: its free space less what is known to come. Holds on several
// nodes are left out, because they lower every passing node alike, and all but one of them wrongly.
func (v *View) Room(d *Demand, need *Need, n *Node) (room placement.Figure) {
	if a := v.account(need, n.ID); a != nil {
		room = placement.Figure{Bytes: placement.Sub(a.Figure.Bytes, placement.Add(a.Reserved, v.heldOn(need, n.ID, a, WithoutHolds))), State: a.Figure.State}
	}
	if n.Stated == nil {
		return room
	}
	// A default device class that is one with another need on this node is scored with that.
	for _, own := range v.needsOn(d, n) {
		if own.Pool == need.Pool {
			return room.Lower(n.Stated.Lowest(own.annotations))
		}
	}
	return room
}

// needsOn is the demand as it falls on a node's disks.
func (v *View) needsOn(d *Demand, n *Node) []*Need {
	switch {
	case d.byDefault == nil:
		return d.Needs
	case !v.Stale:
		v.account(d.byDefault, n.ID)
		return v.needsWith(d, d.byDefault.column.Alias(n.ID))
	case d.byDefault.Class == placement.DefaultClass || n.Stated == nil:
		return d.Needs // With no snapshot and no setting, berth answers as topolvm-scheduler does.
	}
	return v.needsWith(d, v.aliasIn(n.Stated))
}

func (v *View) aliasIn(stated Stated) state.Alias {
	published := map[state.Pool]state.Publication{}
	for key, figure := range stated.All() {
		if device, ok := v.Catalog.DeviceClassOf(key); ok {
			published[v.Catalog.DeviceClass(device).Pool] = state.Publication{Figure: figure, Annotated: true}
		}
	}
	return v.Catalog.AliasOf(published, state.Alias{})
}

// needsWith is the needs on a node whose default device class is the alias.
// Two that are certain to be on one disk there become one.
func (v *View) needsWith(d *Demand, alias state.Alias) []*Need {
	if alias == (state.Alias{}) {
		return d.Needs
	}
	if needs, ok := d.aliased[alias]; ok {
		return needs
	}
	needs, renamed := slices.Clone(d.Needs), *d.byDefault
	renamed.annotations, renamed.resource = v.Catalog.AnnotationsOf(alias.Pool), diskResource(alias.Pool)
	own := slices.Index(needs, d.byDefault)
	needs[own] = &renamed
	if i := slices.IndexFunc(needs, func(n *Need) bool { return n.Pool == alias.Pool }); i >= 0 && alias.Certain {
		both := *needs[i]
		both.Bytes, both.varies = placement.Add(both.Bytes, renamed.Bytes), both.varies || renamed.varies
		both.headroom = slices.Concat(both.headroom, renamed.headroom)
		both.Claims, both.Own = slices.Concat(both.Claims, renamed.Claims), slices.Concat(both.Own, renamed.Own)
		needs[i] = &both
		needs = slices.Delete(needs, own, own+1)
	}
	if d.aliased == nil {
		d.aliased = map[state.Alias][]*Need{}
	}
	d.aliased[alias] = needs
	return needs
}
