package state

import (
	"maps"
	"slices"

	"github.com/berth/berth/pkg/placement"
)

// An Alias says which of a node's device classes is its default one. It is zero if none is known to be.
type Alias struct {
	Pool Pool
	// Certain is false for a guess among device classes that have the same free space.
	Certain bool
}

// AliasOf recognises a node's default device class from its figures, which are by pool. TopoLVM
// publishes that class's free space twice, in one write: under its name and as 00default.
// last is the node's alias so far, which stays for as long as the figures allow.
func (c Catalog) AliasOf(figures map[Pool]Publication, last Alias) Alias {
	own, hint := figures[DefaultPool], c.devicePool(c.defaultDevice)
	if c.devicePool(placement.DefaultClass) != DefaultPool || !own.Annotated && own.Figure.State != placement.Missing {
		return Alias{}
	}
	named := slices.DeleteFunc(slices.SortedFunc(maps.Keys(figures), Pool.Compare), func(p Pool) bool { return p == DefaultPool || !figures[p].Annotated })
	same := slices.DeleteFunc(slices.Clone(named), func(p Pool) bool { return figures[p].Figure != own.Figure })
	switch {
	case len(same) == 1:
		return Alias{same[0], true}
	case slices.Contains(same, last.Pool):
		return last
	case slices.Contains(same, hint):
		return Alias{hint, false}
	case len(same) > 1:
		return Alias{same[0], false}
	case own.Figure.Bytes > 0 || own.Figure.State == placement.Unreadable:
		return Alias{}
	// For a thin default class, some versions publish 0.
	case slices.Contains(named, hint):
		return Alias{hint, true}
	case len(named) == 1 && own.Annotated:
		return Alias{named[0], true}
	}
	return Alias{}
}
