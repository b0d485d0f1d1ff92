package engine

import (
	"math"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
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
	d, counts := e.filterDemandOf(pod, false), make(map[string]Count, len(nodes))
	j := judge{Engine: e, candidate: &Candidate{}, fresh: true}
	// used has the existing volumes that earlier pods have taken.
	used := map[string]bool{}
	for _, name := range nodes {
		j.id, j.candidate.Name = e.nodes.IDOf(name), []byte(name)
		if d.obstacle.Reason != placement.Fits || j.id == state.Unknown {
			counts[name] = Count{}
		} else {
			count := e.countOn(&j, d, used)
			if copies := d.compute.copies(e.nodes.At(j.id)); copies < count.Pods {
				count = Count{Pods: copies, Kept: true}
			}
			counts[name] = count
		}
	}
	return counts
}

// copies is how many such pods, each with a job of its own if they are runners, fit beside what is bound and kept.
func (n *computeNeed) copies(node *state.Node) int {
	copies := int64(math.MaxInt)
	if n == nil || node.Object == nil {
		return int(copies)
	}
	wants, kept := n.own.Plus(n.job), node.KeptFrom(n.priority)
	free := node.Object.Allocatable.Beyond(node.Bound.Plus(kept))
	if wants.MilliCPU > 0 && (kept.MilliCPU > 0 || n.isRunner()) {
		copies = free.MilliCPU / wants.MilliCPU
	}
	if wants.Memory > 0 && (kept.Memory > 0 || n.isRunner()) {
		copies = min(copies, free.Memory/wants.Memory)
	}
	return int(copies)
}

// countOn places pods one by one for as long as they take existing volumes, and divides the rest of the room.
func (e *Engine) countOn(j *judge, d *demand, used map[string]bool) (count Count) {
	spent := map[state.Pool]uint64{}
	for {
		var taken []string
		for _, n := range d.needs {
			for i := range n.claims {
				if _, has := n.claims[i].existing[j.id]; has {
					taken = append(taken, e.rematch(&n.claims[i], j.id, used)...)
				}
			}
		}
		clear(d.aliased)
		more := math.MaxInt
		for _, n := range j.needs(d) {
			fits, bytes := 0, n.on(j.candidate.Name, j.id, true)
			switch a := n.column.At(j.id); {
			case j.fit(n, true) != placement.Fits:
			case bytes == 0:
				fits = math.MaxInt
			default:
				if fits = int(min(placement.Sub(a.Figure.Bytes-a.Reserved, n.heldByOthers(j.id, a)+spent[n.pool])/bytes, math.MaxInt32)); n.several {
					fits = max(fits, 1-count.Pods)
				}
			}
			if spent[n.pool] += bytes; fits < more {
				more, count.Class = fits, n.name
			}
		}
		if more == 0 || len(taken) == 0 {
			for _, name := range taken {
				delete(used, name)
			}
			count.Pods += min(more, math.MaxInt-count.Pods)
			return count
		}
		count.Pods++
	}
}

// rematch gives a claim the smallest volume on a node that is not used yet, and returns its name if there is one.
func (e *Engine) rematch(w *wanted, id int, used map[string]bool) []string {
	var best *object.Volume
	for _, volume := range e.known.Offered {
		if used[volume.Name] || volume.Class != w.storageClass || !volume.Serves(w.Claim) || best != nil && best.Size <= volume.Size {
			continue
		}
		for reaching := range e.nodes.Reaching(volume) {
			if reaching == id {
				best = volume
			}
		}
	}
	if best == nil {
		delete(w.existing, id)
		return nil
	}
	used[best.Name], w.existing[id] = true, existingVolume{name: best.Name}
	return []string{best.Name}
}
