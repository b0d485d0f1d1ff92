package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/text"
	"github.com/berth/berth/pkg/placement"
)

// shownPerGroup is how many nodes with the same verdict are listed, unless all are asked for.
const shownPerGroup = 5

// Print writes the report for people.
func (r *ExplainReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	r.print(p)
	return p.Err()
}

func (r *ExplainReport) print(p *text.Printer) {
	switch {
	case r.BoundTo != "":
		p.Line(0, text.Bold, "Pod "+r.Pod+" is already on "+r.BoundTo+", so it bypasses the extender.")
	case len(r.Demand) == 0 && r.OK():
		p.Line(0, text.Bold, "Pod "+r.Pod+" needs no local volume made, so every node passes.")
	default:
		r.printDemand(p)
		r.printVerdicts(p)
	}
	if r.SameNode != nil {
		r.printSameNode(p)
	}
	if r.Bypass != "" {
		p.Line(0, text.Yellow, "Bypasses the extender for storage: "+r.Bypass+".")
	}
	for _, hint := range r.Hints {
		p.Line(0, text.Yellow, "Note: "+hint)
	}
}

func (r *ExplainReport) printDemand(p *text.Printer) {
	p.Line(0, text.Bold, "Pod "+r.Pod)
	for _, demand := range r.Demand {
		p.Line(2, text.Plain, "needs "+placement.FormatSize(demand.Bytes)+" of "+demand.Class)
		for _, from := range demand.From {
			p.Line(4, text.Faint, from)
		}
	}
}

// printVerdicts groups nodes by reason, the best or nearest first.
func (r *ExplainReport) printVerdicts(p *text.Printer) {
	groups := map[string][]nodeVerdict{}
	for _, node := range r.Nodes {
		groups[node.Reason] = append(groups[node.Reason], node)
	}
	if !r.OK() {
		p.Line(0, text.Red, "No node passes.")
	}
	for _, reason := range slices.Sorted(maps.Keys(groups)) {
		nodes := groups[reason]
		count := fmt.Sprintf("%d of %s", len(nodes), text.Count(len(r.Nodes), "node"))
		if reason == "" {
			p.Line(0, text.Green, "Passed, "+count)
		} else {
			p.Line(0, text.Red, "Rejected, "+count+": "+reason)
		}
		slices.SortStableFunc(nodes, func(a, b nodeVerdict) int {
			return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.shortfall(), b.shortfall()))
		})
		shown := nodes
		if !r.all && len(nodes) > shownPerGroup+1 {
			shown = nodes[:shownPerGroup]
		}
		printGroup(p, shown)
		if len(shown) < len(nodes) {
			p.Line(2, text.Faint, fmt.Sprintf("(%d more: --all)", len(nodes)-len(shown)))
		}
	}
}

func (n nodeVerdict) shortfall() (bytes uint64) {
	for _, fit := range n.Classes {
		bytes = placement.Add(bytes, fit.Shortfall)
	}
	return bytes
}

func printGroup(p *text.Printer, nodes []nodeVerdict) {
	var rows [][]string
	var promises []string
	for _, node := range nodes {
		for _, fit := range node.Classes {
			figure, last := "none", placement.FormatSize(fit.Shortfall)
			if fit.Figure != nil {
				figure = placement.FormatSize(*fit.Figure)
			}
			if node.Passes {
				last = strconv.Itoa(int(node.Score))
			}
			rows = append(rows, []string{node.Node, fit.Class, placement.FormatSize(fit.Need), figure, placement.FormatSize(fit.Promised), last})
			for _, promise := range fit.Promises {
				line := fmt.Sprintf("%s: %s of %s is promised to claim %s", node.Node, placement.FormatSize(promise.Bytes), fit.Class, promise.Claim)
				if len(promise.Pods) > 0 {
					line += " of pod " + text.Some(promise.Pods)
				}
				promises = append(promises, line)
			}
		}
	}
	if len(rows) == 0 {
		return
	}
	last := "SHORT>"
	if nodes[0].Passes {
		last = "SCORE>"
	}
	p.Table(2, []string{"NODE", "CLASS", "NEED>", "FIGURE>", "PROMISED>", last}, rows)
	for _, line := range promises {
		p.Line(2, text.Faint, line)
	}
}

func (r *ExplainReport) printSameNode(p *text.Printer) {
	switch preference := r.SameNode; preference.Outcome {
	case engine.Followed:
		line := fmt.Sprintf("Same node: %s. Its runner is on %s", preference.Affinity, preference.Node)
		if slices.ContainsFunc(r.Nodes, func(n nodeVerdict) bool { return n.Node == preference.Node && !n.Passes }) {
			line += ", where its disk does not fit"
		}
		p.Line(0, text.Plain, line+".")
	case engine.TurnedOff:
		p.Line(0, text.Plain, "Same node: off.")
	default:
	}
	for _, warning := range r.SameNode.Warnings {
		p.Line(0, text.Yellow, "Same node: "+warning+".")
	}
}
