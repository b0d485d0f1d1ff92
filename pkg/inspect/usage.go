package inspect

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A UsageReport says who has the nodes' own disks.
type UsageReport struct {
	// Usage has the largest first.
	Usage      []namespaceUsage `json:"usage"`
	Total      diskUsage        `json:"total"`
	NotChecked []string         `json:"notChecked"`
}

type namespaceUsage struct {
	Namespace string `json:"namespace"`
	// Class is a StorageClass.
	Class string `json:"class"`
	diskUsage
}

type diskUsage struct {
	Claims int `json:"claims"`
	// Made is the volumes that exist. Released is the part of it whose claims are gone.
	Made     uint64 `json:"made"`
	Released uint64 `json:"released"`
	// Promised is the volumes that are being made or expanded.
	Promised uint64 `json:"promised"`
	// Waiting is the claims that have no node yet.
	Waiting uint64 `json:"waiting"`
}

func (u *diskUsage) add(more diskUsage) {
	*u = diskUsage{
		u.Claims + more.Claims, placement.Add(u.Made, more.Made), placement.Add(u.Released, more.Released),
		placement.Add(u.Promised, more.Promised), placement.Add(u.Waiting, more.Waiting),
	}
}

// Usage covers the namespace that was asked for, or else all.
func (c *Cluster) Usage() (*UsageReport, error) {
	if err := c.require(object.KindClaim, object.KindStorageClass, object.KindDriver); err != nil {
		return nil, err
	}
	view, report := c.Engine.View(), &UsageReport{Usage: []namespaceUsage{}, NotChecked: c.unseenHolds()}
	if c.lacks(object.KindVolume) {
		report.NotChecked = append(report.NotChecked, c.unread("volumes without a claim", object.KindVolume))
	}
	rows := map[[2]string]namespaceUsage{}
	count := func(namespace, class string, usage diskUsage) {
		if c.options.Namespace == "" || c.options.Namespace == namespace {
			row := rows[[2]string{namespace, class}]
			row.Namespace, row.Class = namespace, class
			row.add(usage)
			report.Total.add(usage)
			rows[[2]string{namespace, class}] = row
		}
	}
	// A volume names its claim a moment before the claim names it.
	made := map[*object.Claim]*object.Volume{}
	for _, volume := range view.Known.Volumes {
		claim := view.Known.Claims[volume.Claim]
		switch {
		case volume.ClaimUID == "":
		case claim != nil && cmp.Or(claim.UID, volume.ClaimUID) == volume.ClaimUID && cmp.Or(claim.Volume, volume.Name) == volume.Name:
			made[claim] = volume
		case c.isLocal(view, volume.Class, volume):
			bytes := c.takes(volume.Class, volume.Size, volume.Block)
			count(volume.Claim.Namespace, volume.Class, diskUsage{Made: bytes, Released: bytes})
		}
	}
	held := c.heldClaims()
	for _, claim := range view.Known.Claims {
		class, volume := view.Catalog.ClassNameOf(&claim.ClaimSpec), cmp.Or(made[claim], view.Known.Volumes[state.Named(claim.Volume)])
		if c.isLocal(view, class, volume) {
			count(claim.Namespace, class, c.usageOf(claim, class, volume, held[claim.Key]))
		}
	}
	report.Usage = slices.AppendSeq(report.Usage, maps.Values(rows))
	slices.SortFunc(report.Usage, func(a, b namespaceUsage) int {
		return cmp.Or(cmp.Compare(placement.Add(b.Made, b.Promised), placement.Add(a.Made, a.Promised)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Class, b.Class))
	})
	return report, nil
}

// heldClaims has the claims that a running berth has set room aside for. It is empty without that berth's ledger.
func (c *Cluster) heldClaims() map[object.Key]bool {
	held := map[object.Key]bool{}
	for _, room := range c.Engine.Rooms() {
		for _, promise := range room.Promises {
			held[promise.Claim] = true
		}
	}
	return held
}

// isLocal reports whether a claim of the class, whose volume may be nil, lies on a node's own disk.
func (c *Cluster) isLocal(view *whatif.View, className string, volume *object.Volume) bool {
	if class := view.Known.Classes[state.Named(className)]; class != nil &&
		(class.Provisioner == whatif.NoProvisioner && volume == nil || drivers.Of(class, c.policy).Local || c.Engine.DiskOf(&object.ClaimSpec{Class: &className}).Counted) {
		return true
	}
	return volume != nil && view.Nodes.HomeOf(volume) != ""
}

func (c *Cluster) takes(class string, size uint64, block bool) uint64 {
	return c.Engine.DiskOf(&object.ClaimSpec{Class: &class, Size: size, Block: block}).Bytes
}

func (c *Cluster) usageOf(claim *object.Claim, class string, volume *object.Volume, held bool) diskUsage {
	usage, wanted := diskUsage{Claims: 1}, c.takes(class, claim.Size, claim.Block)
	switch {
	case volume != nil || claim.Volume != "":
		size := cmp.Or(claim.Capacity, claim.Size)
		if volume != nil {
			size = cmp.Or(volume.Size, size)
		}
		if usage.Made = c.takes(class, size, claim.Block); !claim.GrowthFailed {
			usage.Promised = placement.Sub(wanted, usage.Made)
		}
	case claim.SelectedNode != "" || held:
		usage.Promised = wanted
	default:
		usage.Waiting = wanted
	}
	return usage
}

// OK is always true: usage looks for no problem.
func (*UsageReport) OK() bool { return true }

// Print writes the report for people.
func (r *UsageReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	row := func(namespace, class string, u diskUsage) []string {
		size := placement.FormatSize
		return []string{namespace, class, strconv.Itoa(u.Claims), size(u.Made), size(u.Released), size(u.Promised), size(u.Waiting)}
	}
	var rows [][]string
	for _, u := range r.Usage {
		rows = append(rows, row(u.Namespace, u.Class, u.diskUsage))
	}
	if len(rows) > 1 {
		rows = append(rows, row("(total)", "", r.Total))
	}
	if len(rows) == 0 {
		p.Line(0, text.Plain, "No claim or volume takes a node's own disk.")
	} else {
		p.Table(0, []string{"NAMESPACE", "STORAGECLASS", "CLAIMS>", "PROVISIONED>", "RELEASED>", "IN PROGRESS>", "WAITING>"}, rows)
		p.Line(0, text.Faint, "RELEASED is the part of PROVISIONED whose claims are gone. WAITING has no node yet.")
	}
	printUnchecked(p, r.NotChecked)
	return p.Err()
}
