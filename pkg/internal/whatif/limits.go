package whatif

import (
	"slices"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// KeepLimits is what the operator lets one pod have kept. The zero value allows anything.
type KeepLimits struct {
	most       []object.Amount
	namespaces []string
}

// LimitsOf reads the settings.
func LimitsOf(policy placement.Policy) KeepLimits {
	most, _ := object.ParseAmounts(policy.KeepMax) // It has been checked, or is empty.
	return KeepLimits{most, policy.KeepNamespaces}
}

// Apply is the part of some room that may be kept in a namespace. A resource that the cap does not name has no limit.
func (l KeepLimits) Apply(namespace string, room amounts.List) amounts.List {
	if room == nil || len(l.namespaces) > 0 && !slices.Contains(l.namespaces, namespace) {
		return nil
	}
	var excess amounts.List
	for _, most := range l.most {
		excess.Add(amounts.List{{Name: most.Name, Value: max(0, room.Get(most.Name)-most.Value)}}, 1)
	}
	return room.Beyond(excess)
}
