package engine

import (
	"math"

	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
)

// A Count is how many pods of one kind a node has room for, as far as berth judges that.
type Count struct {
	// Pods is math.MaxInt if berth sets them no limit.
	Pods int
	// Class is the one that runs out first.
	Class string
	// Kept is set if it is instead the CPU or memory that runners keep, or that their jobs need.
	Kept bool
}

// Count takes a pod whose volumes are templates, and gives by node how many such pods would pass one after
// another. Only the given nodes are tried. It is for an engine in mode Fixed, whose lock nobody waits for.
func (e *Engine) Count(pod *object.Pod, nodes []string) map[string]Count {
	e.lock()
	defer e.unlock()
	v, counts := e.view(), make(map[string]Count, len(nodes))
	d := e.demandOf(v.Demand, pod, false)
	for _, name := range nodes {
		var count Count
		if n := e.nodes.Named(name); n != nil && n.Object != nil {
			count.Pods = v.Fill(d, n.ID)
			fault := v.Check(d, &whatif.Node{ID: n.ID}, whatif.WithHolds)
			count.Class, count.Kept = fault.Class, whatif.IsAboutKeptRoom(fault.Reason)
		}
		if count.Pods == whatif.Unlimited && len(d.Needs) == 0 {
			count.Pods = math.MaxInt
		}
		counts[name] = count
	}
	return counts
}
