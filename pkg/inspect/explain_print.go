package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
)

// shownPerGroup is how many nodes with the same verdict are listed, unless all are asked for.
const shownPerGroup = 5

// Print writes the report for people.
func (r *ExplainReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	p.Line(0, text.Bold, r.Verdict)
	for _, also := range r.Problems[min(1, len(r.Problems)):] {
		p.Line(0, text.Red, "Also, "+also.Cause+".")
	}
	if len(r.Nodes) > 0 && !r.blocked {
		p.Blank()
		r.printDemand(p)
		r.printVerdicts(p)
	}
	p.Blank()
	if r.SchedulerMessage != "" {
		p.Line(0, text.Plain, "kube-scheduler last said: "+r.SchedulerMessage)
	}
	if r.SameNode != nil {
		r.printSameNode(p)
	}
	if len(r.Missed) > 0 {
		p.Line(0, text.Yellow, "It is not on its runner's node: "+strings.Join(r.Missed, "; ")+".")
	}
	printKeeps(p, r.Kept, r.all)
	r.Unmet.print(p)
	if r.Bypass != "" && len(r.Demand) > 0 {
		p.Line(0, text.Yellow, "Bypasses the extender for storage: "+r.Bypass+".")
	}
	for _, hint := range r.Hints {
		p.Line(0, text.Yellow, "Note: "+hint)
	}
	printUnchecked(p, r.NotChecked)
	printSteps(p, r.Steps)
	return p.Err()
}

func printUnchecked(p *text.Printer, unchecked []string) {
	if len(unchecked) > 0 {
		p.Line(0, text.Yellow, "Not checked: "+strings.TrimSuffix(strings.ReplaceAll(strings.Join(unchecked, "; "), ".;", ";"), ".")+".")
	}
}

func printSteps(p *text.Printer, steps []string) {
	if len(steps) > 0 {
		p.Line(0, text.Bold, "What to do:")
	}
	for _, step := range steps {
		// Commands get lines of their own, so that they can be copied.
		words, commands, found := strings.Cut(step, ": kubectl ")
		if !found {
			p.Line(2, text.Plain, "- "+step)
			continue
		}
		p.Line(2, text.Plain, "- "+words+":")
		for command := range strings.SplitSeq("kubectl "+commands, " && ") {
			p.Line(6, text.Plain, command)
		}
	}
}

func (r *ExplainReport) printDemand(p *text.Printer) {
	if len(r.Demand) == 0 {
		p.Line(0, text.Plain, "It needs no local volume made.")
	}
	for _, demand := range r.Demand {
		p.Line(0, text.Plain, "It needs "+placement.FormatSize(demand.Bytes)+" of "+demand.Class)
		for _, from := range demand.From {
			p.Line(2, text.Faint, from)
		}
	}
}

// printVerdicts groups nodes by reason, the best or nearest first.
func (r *ExplainReport) printVerdicts(p *text.Printer) {
	groups := map[string][]nodeVerdict{}
	for _, node := range r.Nodes {
		groups[node.Reason] = append(groups[node.Reason], node)
	}
	if r.passing() == 0 {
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
	if len(r.Demand) > 0 {
		p.Line(0, text.Faint, "FREE is what the node publishes. SET ASIDE is the part that claims are about to take.")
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
	var names, notes []string
	for _, node := range nodes {
		names = append(names, node.Node)
		for _, c := range node.Causes {
			if c.Detail != "" {
				notes = append(notes, node.Node+": "+c.Detail)
			}
		}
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
				line := fmt.Sprintf("%s: %s of %s is set aside for claim %s", node.Node, placement.FormatSize(promise.Bytes), fit.Class, promise.Claim)
				if len(promise.Pods) > 0 {
					line += " of pod " + text.Some(promise.Pods)
				}
				notes = append(notes, line)
			}
		}
	}
	last := "SHORT>"
	if nodes[0].Passes {
		last = "SCORE>"
	}
	if len(rows) > 0 {
		p.Table(2, []string{"NODE", "CLASS", "NEED>", "FREE>", "SET ASIDE>", last}, rows)
	} else {
		p.Line(2, text.Plain, strings.Join(names, ", "))
	}
	for _, line := range notes {
		p.Line(2, text.Faint, line)
	}
}

func (r *ExplainReport) printSameNode(p *text.Printer) {
	switch preference := r.SameNode; preference.Outcome {
	case engine.Followed:
		line := fmt.Sprintf("Same node: %s. Its runner is on %s", preference.Affinity, preference.Node)
		if slices.ContainsFunc(r.Nodes, func(n nodeVerdict) bool { return n.Node == preference.Node && !n.Passes }) {
			line += ", which is ruled out"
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

// printShortened prints a table, if it has rows. It cuts a long one unless all is set.
func printShortened(p *text.Printer, header []string, rows [][]string, all bool) {
	if hidden := len(rows) - shownNodes; hidden > 1 && !all {
		rows = append(rows[:shownNodes], []string{fmt.Sprintf("(%d more: --all)", hidden)})
	}
	if len(rows) > 0 {
		p.Table(2, header, rows)
	}
}
