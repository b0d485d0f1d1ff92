package engine

import "github.com/berth/berth/pkg/object"

// A Disk is how the engine sees one claim.
type Disk struct {
	// StorageClass is the claim's own or the default one. It is empty if there is neither.
	StorageClass string
	// Counted is set if the claim is weighed against each node's free space.
	Counted bool
	// Bytes is the disk that its volume takes if it is Counted, and else its size.
	Bytes uint64
}

// DiskOf does not look at whether the claim is bound.
func (e *Engine) DiskOf(spec *object.ClaimSpec) Disk {
	e.lock()
	defer e.unlock()
	disk := Disk{StorageClass: e.catalog.ClassNameOf(spec), Bytes: spec.Size}
	class, steered := e.catalog.Classes[disk.StorageClass]
	if disk.Counted = steered && class.Factor > 0 && (class.DeviceClass != "" || e.nodes.IsLocal(disk.StorageClass)); disk.Counted {
		disk.Bytes = class.Takes(sizeOf(spec), spec.Block)
	}
	return disk
}
