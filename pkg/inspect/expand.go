package inspect

import (
	"cmp"
	"fmt"
	"io"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// An ExpandReport says whether a bound claim can grow on its node.
type ExpandReport struct {
	Claim string `json:"claim"`
	Node  string `json:"node,omitempty"`
	// Size is what was asked for, Needs the further disk that it takes, and Room what the node has for that.
	Size  uint64 `json:"size"`
	Needs uint64 `json:"needs"`
	Room  uint64 `json:"room"`
	Fits  bool   `json:"fits"`
	// Verdict is the answer in one sentence.
	Verdict    string   `json:"verdict"`
	NotChecked []string `json:"notChecked"`
}

// NamesAClaim reports whether a name is pvc/NAME, in any of kubectl's spellings.
func NamesAClaim(name string) bool {
	_, isClaim := cutKind(object.KindClaim, name)
	return isClaim
}

// FitExpansion takes a claim's name.
func (c *Cluster) FitExpansion(name string, size uint64) (*ExpandReport, error) {
	claim, err := find[*object.Claim](c, name)
	if err != nil {
		return nil, err
	}
	if claim.Volume == "" {
		return nil, fmt.Errorf("claim %s has no volume yet, so it cannot be expanded: explain its pod instead", claim)
	}
	if err := c.require(object.KindVolume, object.KindStorageClass); err != nil {
		return nil, err
	}
	r := &ExpandReport{Claim: claim.String(), Size: size, NotChecked: append(c.unseenHolds(), "ResourceQuotas and LimitRanges")}
	why, known := r.judge(c.Engine.View(), claim)
	r.Fits = why == ""
	switch target := placement.FormatSize(size); {
	case !known:
		r.Verdict = fmt.Sprintf("berth cannot tell whether claim %s can grow to %s: %s.", claim, target, why)
	case !r.Fits:
		r.Verdict = fmt.Sprintf("Claim %s cannot grow to %s: %s.", claim, target, why)
	default:
		r.Verdict = fmt.Sprintf("Claim %s can grow to %s: %s.", claim, target, r.balance())
	}
	return r, nil
}

// judge is empty if the claim can grow.
func (r *ExpandReport) judge(v *whatif.View, claim *object.Claim) (why string, known bool) {
	volume := v.VolumeOf(claim)
	if volume == nil {
		return "its volume " + claim.Volume + " does not exist", true
	}
	r.Node = cmp.Or(v.Nodes.NodeOf(volume), v.Nodes.HomeOf(volume))
	class, _ := v.ClassOf(volume.Class)
	// The ledger has counted an expansion that is under way, unless the node has no room for it.
	counted := cmp.Or(v.Ledger.Claimed(ledger.ID{Key: claim.Key, UID: claim.UID}), class.Takes(volume.Size, claim.Block))
	room, published := v.RoomToGrow(class.Pool, v.Nodes.IDOf(r.Node))
	r.Needs, r.Room = placement.Sub(class.Takes(r.Size, claim.Block), counted), room
	switch storageClass := v.Known.Classes[state.Named(volume.Class)]; {
	case r.Size < min(claim.Size, volume.Size):
		return "it has " + placement.FormatSize(min(claim.Size, volume.Size)) + " already, and a volume cannot shrink", true
	case storageClass == nil:
		return "it has no StorageClass", true
	case !storageClass.Expandable:
		return "StorageClass " + volume.Class + " lacks allowVolumeExpansion: true", true
	case isUnreachable(v.Nodes.Named(r.Node)):
		return "its node " + r.Node + " is unreachable", true
	case class.Factor == 0 || class.Replicated || r.Node == "":
		return "it does not count the disk that volumes of StorageClass " + volume.Class + " take", false
	case !published:
		return "node " + r.Node + " publishes no free space for it", false
	case r.Needs > r.Room:
		return r.balance(), true
	case class.Several:
		r.NotChecked = append(r.NotChecked, "which of the node's disks has the volume")
	}
	return "", true
}

func (r *ExpandReport) balance() string {
	return fmt.Sprintf("that takes %s more, and node %s has %s", placement.FormatSize(r.Needs), r.Node, placement.FormatSize(r.Room))
}

// OK is false unless the claim is known to fit.
func (r *ExpandReport) OK() bool { return r.Fits }

// Print writes the report for people.
func (r *ExpandReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	p.Line(0, text.Bold, r.Verdict)
	printUnchecked(p, r.NotChecked)
	return p.Err()
}
