package state

import (
	"cmp"
	"math"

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
	for _, capacity := range n.capacities {
		class, counted := c.Classes[capacity.Class]
		p := published[class.Pool]
		if !counted || p.Annotated {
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
