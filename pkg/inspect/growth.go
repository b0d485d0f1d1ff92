package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// An unmet is the demand that only new nodes can meet.
type unmet struct {
	// Outlook and Advice are about the pod in question. They are empty unless berth alone keeps it out.
	Outlook engine.Outlook `json:"outlook,omitempty"`
	Advice  string         `json:"advice,omitempty"`
	// Bytes and Nodes are for all pending pods together.
	Bytes map[string]uint64 `json:"bytes"`
	Nodes int               `json:"nodes"`
}

// advise is empty for a pod that fits, or that something else keeps out. running is nil unless a running berth has been read.
func advise(outlook engine.Outlook, brakedBy string, running *engine.Growth) string {
	braked := "berth has stopped asking for nodes for such pods, because the new node " + brakedBy
	switch outlook {
	case engine.TooLarge:
		return "A new node would not help, unless it is larger than the present ones or than new-node-disks says. " +
			"For a pool with no nodes, set new-node-disks, and new-node-selectors that the pod's own selectors allow."
	case engine.Tied:
		return "A new node would not help, because the pod is tied to nodes that exist."
	case engine.NodesTooSmall:
		return braked + " had too little disk. Correct new-node-disks or the node pool, and restart berth."
	case engine.NodesSilent:
		return braked + " published no free space in time. Check the driver on new nodes, and restart berth."
	case engine.NodesUnused:
		return braked + " had room that the pods did not use. Check its taints and the pods' rules, and restart berth."
	case engine.NewNodeHelps:
		return "A new node would help. " + askingFor(running)
	default:
		return ""
	}
}

func askingFor(running *engine.Growth) string {
	switch {
	case running == nil:
		return "An autoscaler adds one only if berth's autoscaler setting is on."
	case !running.On:
		return "berth does not ask for one, because its autoscaler setting is off."
	case running.Placeholders == 0:
		return "berth asks for one once kube-scheduler has turned such a pod down."
	}
	return "berth is asking the autoscaler for " + text.Count(running.Placeholders, "node") + "."
}

// unmetFor is nil if there is nothing to say. The pod is pending, or else imagined.
func (c *Cluster) unmetFor(pod *object.Pod, imagined bool) *unmet {
	plan, _ := c.Engine.Plan(c.growth) // A fixed engine is always fresh.
	with := plan
	if imagined {
		with, _ = c.Engine.Plan(c.growth, pod)
	}
	u := &unmet{Outlook: with.Outlooks[pod.Key], Bytes: map[string]uint64{}, Nodes: plan.Nodes}
	for class, demand := range plan.Unmet {
		u.Bytes[class] = demand.Bytes
	}
	if u.Advice = advise(u.Outlook, with.BrakedBy[pod.Key], c.Engine.AdoptedGrowth()); u.Advice == "" && (!imagined || len(u.Bytes) == 0) {
		return nil
	}
	return u
}

func (u *unmet) print(p *text.Printer) {
	if u == nil {
		return
	}
	line := u.Advice
	if len(u.Bytes) > 0 {
		var lacks []string
		for _, class := range slices.Sorted(maps.Keys(u.Bytes)) {
			if u.Bytes[class] == 0 {
				lacks = append(lacks, "room for runners' jobs")
			} else {
				lacks = append(lacks, placement.FormatSize(u.Bytes[class])+" of "+class)
			}
		}
		if line += " Together the pending pods lack " + strings.Join(lacks, " and "); u.Nodes > 0 {
			line += ", which calls for " + text.Count(u.Nodes, "new node")
		}
		line += "."
	}
	p.Line(0, text.Plain, strings.TrimSpace(line))
}
