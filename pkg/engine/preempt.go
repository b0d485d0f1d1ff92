package engine

import (
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
)

// preempt passes the nodes on which evicting pods can help, with the further victims that keep the room there kept.
// It leaves holds out: most prove idle on any one node, and a pod turned down here is not retried when they end.
func (e *Engine) preempt(req Request) Decision {
	if e.config.Mode == NoSnapshot {
		return Decision{} // The request has no figures, so leave the choice to kube-scheduler.
	}
	v, o := e.view(), e.lookUp(req)
	d := e.demandOf(v.Demand, req.Pod, false)
	result := filter(v, d, o, whatif.WithoutHolds)
	var crowded state.NodeSet
	for i, id := range o.ids {
		if r := result.RejectionOf(i); r != nil && whatif.IsAboutKeptRoom(r.Reason) && d.Kept != nil && id != state.Unknown {
			crowded.Add(id)
		}
	}
	if !crowded.Empty() {
		residents := v.Residents(d, crowded)
		result.MoreVictims = make([][]string, len(o.ids))
		for i, id := range o.ids {
			if !crowded.Has(id) || i >= len(req.Victims) {
				continue
			}
			if more, fits := v.MoreVictims(d, id, residents[id], req.Victims[i]); fits {
				result.MoreVictims[i] = more
				result.admit(i, id)
			}
		}
	}
	return lastResort(v, d, o, whatif.WithoutHolds, result).Decision
}
