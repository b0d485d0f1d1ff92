package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A keep is the room that one runner keeps for its job, less what its job and step pods use.
type keep struct {
	Runner   string `json:"runner"`
	Node     string `json:"node"`
	MilliCPU int64  `json:"milliCPU"`
	Memory   int64  `json:"memory"`
	// Others is like nvidia.com/gpu=1.
	Others string `json:"others,omitempty"`
	// Taken is how much of all that is kept on the node other pods have taken, as in "cpu=1".
	Taken string `json:"takenOnNode,omitempty"`
}

const takenRemedy = "Other pods take kept room if berth is not asked about them, or if their priority is higher than the runner's."

// keeps lists, by node, the room that is kept from a pod of the given priority.
func (c *Cluster) keeps(priority int32) (keeps []keep) {
	for _, k := range c.Engine.Keeps() {
		if k.Priority < priority {
			continue
		}
		var taken string
		if k.Taken != (object.Resources{}) {
			taken = k.Taken.String()
		}
		keeps = append(keeps, keep{k.Runner.String(), k.Node, k.Left.MilliCPU, k.Left.Memory, k.Others, taken})
	}
	slices.SortFunc(keeps, func(a, b keep) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Runner, b.Runner)) })
	return keeps
}

// printKeeps sums them by node.
func printKeeps(p *text.Printer, keeps []keep, all bool) {
	var rows [][]string
	var taken []string
	for len(keeps) > 0 {
		if keeps[0].Taken != "" {
			taken = append(taken, keeps[0].Taken+" on "+keeps[0].Node)
		}
		node, sum, runners := keeps[0].Node, object.Resources{}, []string{}
		for ; len(keeps) > 0 && keeps[0].Node == node; keeps = keeps[1:] {
			runner := keeps[0].Runner
			if keeps[0].Others != "" {
				runner += " (also " + keeps[0].Others + ")"
			}
			sum = sum.Plus(object.Resources{MilliCPU: keeps[0].MilliCPU, Memory: keeps[0].Memory})
			runners = append(runners, runner)
		}
		rows = append(rows, []string{node, amounts.Format("cpu", sum.MilliCPU), amounts.Format("memory", sum.Memory), text.Some(runners)})
	}
	if len(rows) > 0 {
		p.Line(0, text.Bold, "Kept for runners' jobs:")
		printShortened(p, []string{"NODE", "CPU>", "MEMORY>", "RUNNERS"}, rows, all)
	}
	if len(taken) > 0 {
		p.Line(0, text.Yellow, "Kept room has been taken: "+text.Some(taken)+". "+takenRemedy)
	}
}

func keptRemedy(reason placement.Reason, node string) string {
	if reason == placement.NoRoomForJob {
		return "Free what is short on a node such as " + node + ", add a node that holds the runner and its job, or lower the runner's " + object.JobRequestsAnnotation + "."
	}
	if reason == placement.KeptForPinned {
		return "Wait until the pod that a volume ties to a node such as " + node + " is back, or keep-pinned has run out. Or give this pod a higher priority."
	}
	return "Wait for a runner on a node such as " + node + " to end, add a node, or give the pod a higher priority than the runners."
}

// explainKeeps adds the room that is kept on the nodes which it rules out and on a job's runner's, and warns of a bad annotation.
func (c *Cluster) explainKeeps(r *ExplainReport, pod *object.Pod) {
	if _, err := pod.Job(); err != nil {
		r.Hints = append(r.Hints, err.Error()+".")
	} else if why := c.Engine.WhyCut(pod); why != "" {
		r.Hints = append(r.Hints, why+".")
	}
	short := map[string]bool{pod.NodeName: pod.JobRequests != ""}
	for _, v := range r.Nodes {
		short[v.Node] = hasRule(v.Causes, ruleKept)
	}
	if r.SameNode != nil {
		short[r.SameNode.Node] = true
	}
	r.Kept = slices.DeleteFunc(c.keeps(pod.Priority), func(k keep) bool { return !short[k.Node] })
}

// missed says why a job pod is not beside its runner. The cluster has moved on since, so it judges that node as it is now.
func (s *snapshot) missed(job *object.Pod, preference engine.Preference) (reasons []string, err error) {
	runner := s.pods[object.Key{Namespace: job.Namespace, Name: job.Runner}]
	if runner == nil || runner.NodeName == "" || runner.NodeName == job.NodeName {
		return nil, nil
	}
	if preference.Outcome == engine.TurnedOff {
		reasons = append(reasons, "the same-node preference is off for it")
	}
	switch kept := s.known.Placed[runner.Key].More().Job; {
	case kept == nil:
		reasons = append(reasons, "its runner keeps no room for it, as it has no valid "+object.JobRequestsAnnotation+" annotation, or that did not fit")
	case amounts.Requests(job).Beyond(kept) != nil:
		reasons = append(reasons, "it requests "+amounts.Requests(job).String()+", but its runner keeps only "+kept.String())
	}
	if node := s.node(runner.NodeName); node != nil {
		t, err := s.try(s.imagine(job), job.Key)
		if err != nil {
			return nil, err
		}
		for _, c := range t.check(node) {
			reasons = append(reasons, runner.NodeName+" is now ruled out ("+cmp.Or(c.Detail, c.Reason)+")")
		}
	}
	if strings.TrimSuffix(job.SchedulerName, "-jobs") != strings.TrimSuffix(runner.SchedulerName, "-jobs") {
		reasons = append(reasons, fmt.Sprintf("it was placed by %q and its runner by %q, so berth may not have been asked", job.SchedulerName, runner.SchedulerName))
	}
	if reasons == nil {
		reasons = []string{"nothing rules out " + runner.NodeName + " now; berth's log has a same-node warning for the pod if berth was asked at the time"}
	}
	return reasons, nil
}
