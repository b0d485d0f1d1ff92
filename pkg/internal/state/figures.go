package state

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Publication is what a node publishes for one pool.
type Publication struct {
	Figure placement.Figure
	// Annotated is false for a figure that comes from CSIStorageCapacity.
	Annotated bool
	// Unmeasured is set for a provisioner that publishes nothing. Its disk has the Size that the settings give, and the ledger works out the figure.
	Unmeasured bool
	// Size is 0 if the whole disk has to be learned.
	Size uint64
	// Maxima is the largest single volume, for each StorageClass that states one. It is never changed in place.
	Maxima map[string]uint64
}

// Publications gives a pool that goes by several names the lowest of their figures.
func (c Catalog) Publications(n *Node) map[Pool]Publication {
	if n.Object == nil {
		return nil
	}
	published := map[Pool]Publication{}
	for key, value := range n.Object.Capacity {
		if device, ok := c.DeviceClassOf(key); ok {
			p := c.devicePool(device)
			published[p] = Publication{Figure: published[p].Figure.Lower(placement.ParseFigure(value)), Annotated: true}
		}
	}
	c.addSizes(n.Object, published)
	for _, capacity := range n.capacities {
		class, counted := c.Classes[capacity.Class]
		p := published[class.Pool]
		if !counted || p.Annotated || class.IsSized() {
			continue
		}
		bytes, maximum := best(n.capacities, capacity.Class)
		if p.Figure = p.Figure.Lower(placement.Figure{Bytes: bytes, State: placement.Known}); maximum < math.MaxUint64 {
			if p.Maxima == nil {
				p.Maxima = map[string]uint64{}
			}
			p.Maxima[capacity.Class] = maximum
		}
		published[class.Pool] = p
	}
	return published
}

// addSizes passes over a bad entry of a node's annotation, which doctor names.
func (c Catalog) addSizes(node *object.Node, published map[Pool]Publication) {
	if len(c.sized) == 0 {
		return
	}
	own, _ := drivers.SizesOn(node)
	ephemeral, _ := amounts.Allocatable(node, corev1.ResourceEphemeralStorage)
	overridden := map[Pool]bool{}
	for _, name := range c.sized {
		class := c.Classes[name]
		share, overrides := own[name]
		if !overrides {
			share = class.Size
		}
		size := share.Of(uint64(ephemeral))
		if last, has := published[class.Pool]; has && overrides == overridden[class.Pool] {
			size = min(size, last.Size)
		}
		if (overrides || !overridden[class.Pool]) && (share.Percent == 0 || ephemeral > 0) {
			published[class.Pool] = Publication{Figure: placement.Figure{Bytes: size, State: placement.Known}, Unmeasured: true, Size: size}
			overridden[class.Pool] = overrides
		}
	}
}

// best takes the most from a node's objects for a StorageClass, as does
// Kubernetes, which passes a node if any one of them has room.
func best(capacities []*object.Capacity, storageClass string) (bytes, maximum uint64) {
	for _, capacity := range capacities {
		if capacity.Class == storageClass {
			bytes = max(bytes, capacity.Bytes)
			maximum = max(maximum, *cmp.Or(capacity.Maximum, new(uint64(math.MaxUint64))))
		}
	}
	return bytes, maximum
}
