package inspect

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
)

// A DrainReport says which of a node's pods could not start anywhere else.
type DrainReport struct {
	Node    string     `json:"node"`
	Stuck   []stuckPod `json:"stuck"`
	Movable []movedPod `json:"movable"`
	// Ignored has the DaemonSet, mirror and finished pods, which a drain does not move, and the jobs that end with their runners.
	Ignored []string `json:"ignored"`
	// Unmanaged has the pods that no controller would create again.
	Unmanaged  []string `json:"unmanaged"`
	NotChecked []string `json:"notChecked"`

	all bool
}

type stuckPod struct {
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
	// Claims has those that tie the pod to the node.
	Claims []string `json:"claims,omitempty"`
}

type movedPod struct {
	Pod string `json:"pod"`
	// To is a node with room for it. kube-scheduler may choose another.
	To string `json:"to"`
}

// A drain moves pods off a node in the imagination.
type drain struct {
	*site
	from *object.Node
	// disks is an engine of the drain's own, in which moved pods take room. It is made on first use.
	disks *engine.Engine
	// keeps has the kept room that does not count yet, because the pods so far outrank its runners.
	keeps []engine.Keep
	// keeping is set once some kept room counts.
	keeping bool
}

// DrainCheck takes a node's name. all keeps Print from shortening long lists.
func (c *Cluster) DrainCheck(name string, all bool) (*DrainReport, error) {
	node, err := find[*object.Node](c, name)
	if err != nil {
		return nil, err
	}
	if c.lacks(object.KindPod) {
		return nil, fmt.Errorf("the node's pods are needed, but %s", c.describeLack(object.KindPod))
	}
	d := &drain{site: c.site(), from: node, keeps: c.Engine.Keeps()}
	report := &DrainReport{
		Node: node.Name, Stuck: []stuckPod{}, Movable: []movedPod{}, Ignored: []string{}, Unmanaged: []string{},
		NotChecked: []string{"PodDisruptionBudgets"}, all: all,
	}
	leaving := map[*object.Pod]bool{}
	for _, pod := range d.pods {
		switch controller := pod.Details().Controller; {
		case d.nodeOf(pod) != node.Name:
		case pod.Finished || controller == "DaemonSet" || controller == object.KindNode || d.endsWithRunner(pod):
			report.Ignored = append(report.Ignored, pod.String())
		default:
			if leaving[pod] = true; controller == "" {
				report.Unmanaged = append(report.Unmanaged, pod.String())
			}
		}
	}
	d.occupy(math.MinInt32, func(pod *object.Pod) bool { return !leaving[pod] })
	queue, err := d.hardestFirst(leaving)
	if err != nil {
		return nil, err
	}
	for _, pod := range queue {
		d.keepFrom(pod)
		if err := d.move(pod, report); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(report.Stuck, func(a, b stuckPod) int { return cmp.Compare(a.Pod, b.Pod) })
	slices.SortFunc(report.Movable, func(a, b movedPod) int { return cmp.Compare(a.Pod, b.Pod) })
	slices.Sort(report.Ignored)
	slices.Sort(report.Unmanaged)
	slices.Sort(report.NotChecked)
	report.NotChecked = slices.Compact(report.NotChecked)
	return report, nil
}

// hardestFirst puts the pods with the fewest nodes to go to first, and of those the largest.
func (d *drain) hardestFirst(leaving map[*object.Pod]bool) (queue []*object.Pod, _ error) {
	choices, disk := map[*object.Pod]int{}, map[*object.Pod]uint64{}
	for pod := range leaving {
		t, err := d.try(imagine(withJob(pod)), pod.Key)
		if err != nil {
			return nil, err
		}
		for _, node := range d.nodes {
			if node != d.from && len(t.check(node)) == 0 {
				choices[pod]++
			}
		}
		for _, w := range t.wants {
			disk[pod] = max(disk[pod], w.Size)
		}
		queue = append(queue, pod)
	}
	slices.SortFunc(queue, func(a, b *object.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(choices[a], choices[b]), cmp.Compare(disk[b], disk[a]),
			cmp.Compare(b.Requests.MilliCPU, a.Requests.MilliCPU), cmp.Compare(b.Requests.Memory, a.Requests.Memory), cmp.Compare(a.String(), b.String()))
	})
	return queue, nil
}

// endsWithRunner reports whether the pod is a job whose runner is moved together with room for it.
func (d *drain) endsWithRunner(pod *object.Pod) bool {
	runner := d.pods[object.Key{Namespace: pod.Namespace, Name: pod.Runner}]
	return runner != nil && runner.NodeName == d.from.Name && !runner.Finished && withJob(runner) != runner
}

// withJob is a runner that requests its job's room as well. Any other pod is returned as it is.
func withJob(pod *object.Pod) *object.Pod {
	job, _ := pod.Job() // A bad value keeps no room.
	if job == (object.Resources{}) {
		return pod
	}
	both := *pod
	both.Requests, both.JobRequests = pod.Requests.Plus(job), ""
	return &both
}

// keepFrom takes the room that runners keep from the pod. Pods come in falling order of priority.
func (d *drain) keepFrom(pod *object.Pod) {
	d.keeping = d.keeping || withJob(pod) != pod
	d.keeps = slices.DeleteFunc(d.keeps, func(k engine.Keep) bool {
		if k.Priority < pod.Priority {
			return false
		}
		d.occupancy.Keep(k.Left, d.named[named(k.Node)])
		d.keeping = true
		return true
	})
}

// move puts a pod on the node that it fills best, or reports it as stuck.
func (d *drain) move(pod *object.Pod, report *DrainReport) error {
	t, err := d.try(imagine(withJob(pod)), pod.Key)
	if err != nil {
		return err
	}
	if stuck, is := d.heldBack(t); is {
		report.Stuck = append(report.Stuck, stuck)
		return nil
	}
	x := engine.Explanation{Nodes: make([]engine.NodeVerdict, len(d.nodes))}
	if len(t.wants) > 0 {
		x = d.ownEngine().Explain(t.pod)
	}
	if err := t.listUntraced(x); err != nil {
		return err
	}
	report.NotChecked = append(report.NotChecked, t.unchecked...)

	var best *object.Node
	var bestCopies int
	var verdicts []nodeVerdict
	for i, node := range d.nodes {
		if node == d.from {
			continue
		}
		if causes := t.judge(node, x.Nodes[i].Rejection); len(causes) > 0 {
			verdicts = append(verdicts, nodeVerdict{Node: node.Name, Reason: reasonOf(causes), Causes: causes})
		} else if copies := t.copiesOn(node, x.Nodes[i]); best == nil || copies < bestCopies {
			best, bestCopies = node, copies
		}
	}
	switch {
	case best != nil:
		d.place(t, best)
		report.Movable = append(report.Movable, movedPod{pod.String(), best.Name})
	case len(verdicts) == 0:
		report.Stuck = append(report.Stuck, stuckPod{Pod: pod.String(), Reason: "there is no other node"})
	default:
		reason := t.diagnose(verdicts).Cause
		if d.keeping {
			reason += ", counting the room for runners' jobs"
		}
		report.Stuck = append(report.Stuck, stuckPod{Pod: pod.String(), Reason: reason})
	}
	return nil
}

// heldBack reports a pod that its claims keep from every other node.
func (d *drain) heldBack(t *trial) (_ stuckPod, is bool) {
	stuck := stuckPod{Pod: t.key.String()}
	for _, tie := range t.ties {
		if len(tie.nodes) == 1 && tie.nodes[d.from] {
			stuck.Reason, stuck.Claims = t.tiePhrases(), append(stuck.Claims, tie.claim.String())
		}
	}
	if stuck.Reason == "" && len(t.problems) > 0 {
		stuck.Reason = t.problems[0].Cause
	}
	return stuck, stuck.Reason != ""
}

// copiesOn is roughly how many such pods a passing node has room for.
func (t *trial) copiesOn(node *object.Node, disk engine.NodeVerdict) int {
	copies, _ := t.newcomer.Copies(node)
	for i, room := range disk.Rooms {
		if disk.Demands[i] > 0 {
			copies = int(min(uint64(copies), (room.Figure.Bytes-min(room.Figure.Bytes, room.Promised()))/disk.Demands[i]))
		}
	}
	return copies
}

func (d *drain) ownEngine() *engine.Engine {
	if d.disks == nil {
		d.disks = engine.NewFixed(d.policy, slices.DeleteFunc(slices.Clone(d.objects), func(o object.Object) bool { return o.Kind() == object.KindPod }))
	}
	return d.disks
}

func (d *drain) place(t *trial, node *object.Node) {
	resident := *t.pod
	resident.Key = t.key
	d.occupancy.Add(&resident, node)
	for i, existing := range t.match(node) {
		if existing != nil {
			d.taken[existing] = true
			d.ownEngine().Apply(engine.Change{Op: engine.Delete, Object: existing})
			continue
		}
		claim := *t.wants[i].Claim
		claim.SelectedNode = node.Name
		d.ownEngine().Apply(engine.Change{Op: engine.Put, Object: &claim})
	}
}

// OK is false if some pod could not start anywhere else.
func (r *DrainReport) OK() bool { return len(r.Stuck) == 0 }

// Print writes the report for people.
func (r *DrainReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	pods := text.Count(len(r.Stuck)+len(r.Movable), "pod")
	switch {
	case !r.OK():
		p.Line(0, text.Bold, fmt.Sprintf("Draining %s would leave %d of %s with nowhere to start.", r.Node, len(r.Stuck), pods))
	case len(r.Movable) == 0:
		p.Line(0, text.Bold, "Node "+r.Node+" has no pod that a drain would move.")
	default:
		p.Line(0, text.Bold, fmt.Sprintf("Other nodes have room for the %s on %s.", pods, r.Node))
	}
	for _, stuck := range r.Stuck {
		p.Line(2, text.Red, stuck.Pod+": "+stuck.Reason)
	}
	var rows [][]string
	for _, moved := range r.Movable {
		rows = append(rows, []string{moved.Pod, moved.To})
	}
	if hidden := len(rows) - shownNodes; hidden > 1 && !r.all {
		rows = append(rows[:shownNodes], []string{fmt.Sprintf("(%d more: --all)", hidden)})
	}
	if len(rows) > 0 {
		p.Table(2, []string{"POD", "COULD GO TO"}, rows)
	}
	if len(r.Ignored) > 0 {
		p.Line(0, text.Faint, "Not counted: "+text.Count(len(r.Ignored), "pod")+" of DaemonSets, static, finished, or ending with a runner.")
	}
	if len(r.Unmanaged) > 0 {
		p.Line(0, text.Yellow, "No controller would create these again: "+text.Some(r.Unmanaged)+".")
	}
	printUnchecked(p, r.NotChecked)
	var steps []string
	if slices.ContainsFunc(r.Stuck, func(s stuckPod) bool { return len(s.Claims) > 0 }) {
		steps = append(steps, "A pod with a local volume stays Pending until "+r.Node+" is uncordoned. If the node is to go for good, "+
			"copy or replicate the data first, and then delete the claim and the pod.")
	}
	if slices.ContainsFunc(r.Stuck, func(s stuckPod) bool { return len(s.Claims) == 0 }) {
		steps = append(steps, "For a pod that no volume ties to the node, add a node or clear the cause above before you drain.")
	}
	printSteps(p, steps)
	return p.Err()
}
