package engine

import (
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/placement"
)

// An offer is the nodes of a request, with their ids.
type offer struct {
	Request
	ids     []int
	current whatif.Node
}

// lookUp finds no node if the snapshot is not to be trusted. The offer is good until the next call.
func (e *Engine) lookUp(req Request) offer {
	e.offered = e.offered[:0]
	id, fresh := state.Unknown, e.fresh()
	for i := range req.Nodes {
		if fresh {
			id = e.nodes.Find(req.Nodes[i].Name, id)
		}
		e.offered = append(e.offered, id)
	}
	return offer{Request: req, ids: e.offered}
}

// node is good until the next call. To build one for each node shows in BenchmarkHandle.
func (o *offer) node(i int) *whatif.Node {
	o.current.ID, o.current.Name = o.ids[i], o.Nodes[i].Name
	if o.Whole {
		o.current.Stated = (*wholeNode)(&o.Nodes[i])
	}
	return &o.current
}

// A wholeNode is a whatif.Stated.
type wholeNode Candidate

func (n *wholeNode) Lowest(keys []string) (figure placement.Figure) {
	for _, annotation := range n.Figures {
		for _, key := range keys {
			if key == string(annotation.Key) {
				figure = figure.Lower(annotation.Figure)
			}
		}
	}
	return figure
}

func (n *wholeNode) All() map[string]placement.Figure {
	all := make(map[string]placement.Figure, len(n.Figures))
	for _, annotation := range n.Figures {
		all[string(annotation.Key)] = annotation.Figure
	}
	return all
}
