package inspect

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth/berth/internal/text"
)

// OK is false if some pod could not start anywhere else, or a budget would stop the drain.
func (r *DrainReport) OK() bool { return len(r.Stuck)+len(r.Blocked) == 0 }

// Print writes the report for people.
func (r *DrainReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	nodes := text.Some(r.Nodes)
	pods := text.Count(len(r.Stuck)+len(r.Movable), "pod")
	switch {
	case len(r.Stuck) > 0:
		p.Line(0, text.Bold, fmt.Sprintf("Draining %s would leave %d of %s with nowhere to start.", nodes, len(r.Stuck), pods))
	case len(r.Blocked) > 0:
		p.Line(0, text.Bold, "Draining "+nodes+" would be held up by "+text.Count(len(r.Blocked), "PodDisruptionBudget")+".")
	case len(r.Movable) == 0:
		p.Line(0, text.Bold, "A drain would move no pod off "+nodes+".")
	default:
		p.Line(0, text.Bold, fmt.Sprintf("Other nodes have room for the %s on %s.", pods, nodes))
	}
	for _, stuck := range r.Stuck {
		p.Line(2, text.Red, stuck.Pod+": "+stuck.Reason)
	}
	for _, blocked := range r.Blocked {
		p.Line(2, text.Red, "PodDisruptionBudget "+blocked.Budget+" "+blocked.Reason+": "+text.Some(blocked.Pods))
	}
	var rows [][]string
	for _, moved := range r.Movable {
		rows = append(rows, []string{moved.Pod, moved.To})
	}
	printShortened(p, []string{"POD", "COULD GO TO"}, rows, r.all)
	if len(r.Ignored) > 0 {
		p.Line(0, text.Faint, "Not counted: "+text.Count(len(r.Ignored), "pod")+" of DaemonSets, static, finished, being deleted, or ending with a runner.")
	}
	if len(r.Unmanaged) > 0 {
		p.Line(0, text.Yellow, "No controller would create these again: "+text.Some(r.Unmanaged)+".")
	}
	printUnchecked(p, r.NotChecked)
	var steps []string
	if slices.ContainsFunc(r.Stuck, func(s stuckPod) bool { return len(s.Claims) == 0 }) {
		steps = append(steps, "For a pod that no volume ties to its node, add a node or clear the cause above before you drain.")
	}
	for _, blocked := range r.Blocked {
		steps = append(steps, blocked.remedy)
	}
	if slices.ContainsFunc(r.Stuck, func(s stuckPod) bool { return len(s.Claims) > 0 }) {
		steps = append(steps, "A pod with a local volume stays Pending until its node is uncordoned. If the node is to go for good, copy or replicate the data first.")
	}
	var afresh []string
	for _, stuck := range r.Stuck {
		if stuck.startsAfresh {
			afresh = append(afresh, stuck.Pod)
		}
	}
	if afresh != nil {
		steps = append(steps, "Deleting the claims named above for "+strings.Join(afresh, ", ")+" then loses all that is in them. Each such pod, taken alone, could start elsewhere.")
	}
	printSteps(p, steps)
	return p.Err()
}
