package whatif

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Doubt is a ground against a node that may be wrong. It steers a pod to other nodes, but if none passes, the pod is
// judged again without it, and without the doubts before it. docs/ledger.md explains each.
type Doubt uint8

// The doubts, in the order in which they are given up.
const (
	NoDoubt Doubt = iota
	// Claims is the room of claims that may never get a volume: those of other namespaces, and those that are too large.
	Claims
	// Total is a total that is only a lower bound.
	Total
	// Disks is that a node's free space lies on one disk.
	Disks
	// Driver is that the volumes of a driver which berth does not know reserve their size.
	Driver
	// Clone is that such a driver makes a clone only beside its source.
	Clone
)

var doubts = [...]struct{ name, what, cure string }{
	Claims: {"claims", "claims that may never get a volume have the room",
		"Delete the claims that have a node and stay Pending. A ResourceQuota bounds those of one namespace."},
	Total: {"total", "berth has started too lately to know the size of the disk",
		"Run two replicas, which hand each other what they know, or lower capacity-lag to what the driver needs."},
	Disks: {"disks", "the claims may or may not fit the node's several disks together",
		"If each node has one disk for it, set drivers: {CLASS: one-disk}."},
	Driver: {"driver", "berth does not know whether the volumes reserve their size",
		"Set drivers: {CLASS: reserves} if they do, or {CLASS: reserves-nothing}."},
	Clone: {"clone", "berth does not know whether a clone must stay on its source's node",
		"Set drivers: {CLASS: clones-stay}, or {CLASS: clones-anywhere}."},
}

// String is the doubt's name in a metric.
func (d Doubt) String() string { return doubts[d].name }

// Explain says what is in doubt about a class, and what would end that.
func Explain(doubt, class string) (what, cure string) {
	for _, d := range doubts {
		if d.name == doubt {
			return d.what, strings.ReplaceAll(d.cure, "CLASS", class)
		}
	}
	return doubt, ""
}

// Doubts yields those that may bear on the pod, each with the class that it is about.
// While one is yielded, Check does without it.
func (v *View) Doubts(d *Demand) iter.Seq2[Doubt, string] {
	return func(yield func(Doubt, string) bool) {
		defer func() { d.waived = NoDoubt }()
		for doubt := Claims; doubt <= Clone && !v.Stale && d.Obstacle.Reason == placement.Fits; doubt++ {
			i := slices.IndexFunc(d.Needs, func(need *Need) bool { return d.bears(doubt, need) })
			if d.waived = doubt; i >= 0 && !yield(doubt, cmp.Or(d.Needs[i].storageClass(), d.Needs[i].Class)) {
				return
			}
		}
	}
}

func (d *Demand) bears(doubt Doubt, need *Need) bool {
	switch doubt {
	case Total:
		// A wrong try heals only if no other volume of the pod ties it to the node.
		return len(d.Needs) == 1 && len(need.Claims) == 1 && len(d.Pod.Volumes) == 1 && need.heals
	case Disks:
		return len(need.Claims) > 1
	case Driver:
		return need.guessed
	case Clone:
		return slices.ContainsFunc(need.Claims, func(c *Claim) bool { return c.mayLeaveSource })
	default:
		return true
	}
}

func (need *Need) storageClass() string {
	if len(need.Claims) == 0 {
		return ""
	}
	return need.Claims[0].StorageClass
}

// setAsideInDoubt is setAside without what rests on the doubts that are waived. held is the part that is holds.
func (v *View) setAsideInDoubt(d *Demand, need *Need, a *ledger.Account, held uint64) uint64 {
	books := v.Ledger.BooksOf(a)
	if d.waived >= Driver && need.guessed {
		return placement.Add(held, min(books.Coming, a.Reserved))
	}
	for _, share := range books.Unproven {
		if share.Claim == (object.Key{}) || share.Claim.Namespace != d.Pod.Namespace {
			books.Claimed = placement.Sub(books.Claimed, share.Bytes)
		}
	}
	// Only one such try is under way on a node at a time.
	if d.waived >= Total && d.bears(Total, need) && held == 0 && !books.Busy {
		books.Total = max(books.Total, books.Ceiling)
	}
	return placement.Add(held, min(a.Reserved, placement.Sub(a.Figure.Bytes, placement.Sub(books.Total, books.Claimed))))
}
