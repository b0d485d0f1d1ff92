package inspect

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// A DrainReport says which pods on some nodes could not start anywhere else.
type DrainReport struct {
	// Node is the first of Nodes.
	Node  string   `json:"node"`
	Nodes []string `json:"nodes"`
	// Blocked has the PodDisruptionBudgets that would keep the drain from ending.
	Blocked []blockingBudget `json:"blocked"`
	Stuck   []stuckPod       `json:"stuck"`
	Movable []movedPod       `json:"movable"`
	// Ignored has the DaemonSet, mirror and finished pods, which a drain does not move. It also has
	// those that end anyway: jobs with their runners, and deleted pods that get no further replacement.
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

	// startsAfresh is set if it could start elsewhere with new claims in place of those.
	startsAfresh bool
}

type movedPod struct {
	Pod string `json:"pod"`
	// To is a node with room for it. kube-scheduler may choose another.
	To string `json:"to"`
}

// DrainCheck takes a node's name. all keeps Print from shortening long lists.
func (c *Cluster) DrainCheck(name string, all bool) (*DrainReport, error) {
	return c.DrainCheckNodes([]string{name}, "", all)
}

// DrainCheckNodes is DrainCheck for the named nodes together with those that match a label selector, which may be empty.
func (c *Cluster) DrainCheckNodes(names []string, selector string, all bool) (*DrainReport, error) {
	names, err := c.selectNodes(names, selector)
	if err != nil {
		return nil, err
	}
	if c.lacks(object.KindPod) {
		return nil, fmt.Errorf("the node's pods are needed, but %s", c.describeLack(object.KindPod))
	}
	d := &drain{snapshot: c.snapshot(), report: &DrainReport{
		Node: names[0], Nodes: names, Stuck: []stuckPod{}, Movable: []movedPod{}, Ignored: []string{}, Unmanaged: []string{},
		Blocked: []blockingBudget{}, NotChecked: []string{}, all: all,
	}}
	for _, name := range names {
		d.filters.Cordoned[d.node(name).Object] = true
	}
	d.observe(nil)
	evicted, leaving := d.evict()
	queue, err := d.hardestFirst(leaving)
	if err != nil {
		return nil, err
	}
	// A pod that has to be near another can go once that one has.
	for waiting := 0; waiting != len(queue); {
		waiting = len(queue)
		queue = slices.DeleteFunc(queue, d.move)
	}
	stuck := map[object.Key]bool{}
	for _, m := range queue {
		stuck[m.key], d.report.Stuck = true, append(d.report.Stuck, d.whyStuck(m.trial))
	}
	d.checkBudgets(evicted, stuck)

	r := d.report
	slices.SortFunc(r.Stuck, func(a, b stuckPod) int { return cmp.Compare(a.Pod, b.Pod) })
	slices.SortFunc(r.Movable, func(a, b movedPod) int { return cmp.Compare(a.Pod, b.Pod) })
	slices.Sort(r.Ignored)
	slices.Sort(r.Unmanaged)
	slices.Sort(r.NotChecked)
	r.NotChecked = slices.Compact(r.NotChecked)
	return r, nil
}

func (c *Cluster) selectNodes(names []string, selector string) (selected []string, _ error) {
	for _, name := range names {
		node, err := find[*object.Node](c, name)
		if err != nil {
			return nil, err
		}
		selected = append(selected, node.Name)
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	for _, node := range All[*object.Node](c) {
		if !parsed.Empty() && parsed.Matches(labels.Set(node.Labels)) {
			selected = append(selected, node.Name)
		}
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("--selector: no node matches %q", selector)
	}
	slices.Sort(selected)
	return slices.Compact(selected), nil
}

// A drain moves pods off the snapshot's cordoned nodes.
type drain struct {
	*snapshot
	report *DrainReport
}

// A move is an evicted pod, and the nodes that it could use.
type move struct {
	*trial
	nodes []int
}

func (d *drain) drains(node *state.Node) bool { return node != nil && d.filters.Cordoned[node.Object] }

// evict returns the pods that a drain evicts, and those of them that need another node.
func (d *drain) evict() (evicted, leaving []*object.Pod) {
	for _, pod := range d.pods {
		node, controller := d.node(d.nodeOf(pod)), pod.Details().Controller
		if !d.drains(node) {
			continue
		}
		stays := pod.Finished || controller == "DaemonSet" || controller == object.KindNode
		if !stays {
			d.view.Evict(pod, node.ID)
			evicted = append(evicted, pod)
		}
		// A ReplicaSet replaces a pod as soon as that is being deleted. But the pod's claims may still tie the new one to the node.
		replaced := pod.Details().Deleting && state.ClaimsOf(pod) == nil && slices.Contains([]object.Kind{"ReplicaSet", "ReplicationController", ""}, controller)
		// A job ends with a runner that is moved together with room for it.
		runner := d.known.Placed[object.Key{Namespace: pod.Namespace, Name: pod.Runner}]
		if stays || replaced || runner.Keeps() && d.drains(d.node(runner.Node)) {
			d.report.Ignored = append(d.report.Ignored, pod.String())
			continue
		}
		leaving = append(leaving, pod)
		if controller == "" {
			d.report.Unmanaged = append(d.report.Unmanaged, pod.String())
		}
	}
	return evicted, leaving
}

// hardestFirst puts the pods with the fewest nodes to go to first, and of those the largest.
func (d *drain) hardestFirst(leaving []*object.Pod) (queue []move, _ error) {
	choices, disk := map[*trial]int{}, map[*trial]uint64{}
	for _, pod := range leaving {
		t, err := d.tryElsewhere(pod)
		if err != nil {
			return nil, err
		}
		node := d.node(pod.NodeName)
		if pod.Details().Controller == object.KindStatefulSet && isUnreachable(node) && !hasTaint(node, corev1.TaintNodeOutOfService) {
			t.refuse("its node is unreachable, so its StatefulSet replaces it only once that node is back, or is off and tainted " + corev1.TaintNodeOutOfService)
		}
		var nodes []int
		if len(t.problems) == 0 {
			nodes = t.suitable()
		}
		for range d.view.Fitting(t.demand, slices.Values(nodes)) {
			choices[t]++
		}
		for _, need := range t.demand.Needs {
			disk[t] = max(disk[t], need.Bytes)
		}
		if len(nodes) > 0 {
			d.report.NotChecked = append(d.report.NotChecked, t.unchecked...)
		}
		queue = append(queue, move{t, nodes})
	}
	slices.SortFunc(queue, func(a, b move) int {
		return cmp.Or(cmp.Compare(b.pod.Priority, a.pod.Priority), cmp.Compare(choices[a.trial], choices[b.trial]),
			cmp.Compare(disk[b.trial], disk[a.trial]), cmp.Compare(b.pod.Requests.MilliCPU, a.pod.Requests.MilliCPU),
			cmp.Compare(b.pod.Requests.Memory, a.pod.Requests.Memory), cmp.Compare(a.key.String(), b.key.String()))
	})
	return queue, nil
}

// tryElsewhere has a local volume that names no node made anew, as its driver does.
func (d *drain) tryElsewhere(pod *object.Pod) (*trial, error) {
	t, err := d.try(d.imagine(pod), pod.Key)
	if err != nil || t.unpinned == nil {
		return t, err
	}
	afresh, err := d.try(d.imagine(pod, t.unpinned...), pod.Key)
	if err == nil {
		afresh.unchecked = append(afresh.unchecked, t.unchecked...)
	}
	return afresh, err
}

// move puts a pod on the node that it fills best. It is false if there is none.
func (d *drain) move(m move) bool {
	id, _ := d.view.Place(m.demand, d.view.TightestFirst(m.demand, m.nodes))
	if id != state.Unknown {
		d.report.Movable = append(d.report.Movable, movedPod{m.key.String(), d.view.Nodes.At(id).Name})
	}
	return id != state.Unknown
}

func (d *drain) whyStuck(t *trial) stuckPod {
	stuck := stuckPod{Pod: t.key.String()}
	for _, tie := range t.ties {
		if !slices.ContainsFunc(d.nodes, func(node *state.Node) bool { return tie.nodes.Has(node.ID) && !d.drains(node) }) {
			stuck.Reason = t.tiePhrases()
			if tie.isLocal() {
				stuck.Claims = append(stuck.Claims, tie.claim.String())
			}
		}
	}
	if stuck.Reason != "" {
		for _, problem := range t.problems {
			stuck.Reason += "; " + problem.Cause
		}
		stuck.startsAfresh = stuck.Claims != nil && t.problems == nil && t.ifItHelps(t.localClaims()) != nil
		return stuck
	}
	var verdicts []nodeVerdict
	for _, node := range d.nodes {
		if !d.drains(node) {
			causes := t.judge(node)
			verdicts = append(verdicts, nodeVerdict{Node: node.Name, Reason: reasonOf(causes), Causes: causes})
		}
	}
	if len(t.problems) == 0 && t.mayPreempt(verdicts) {
		d.report.NotChecked = append(d.report.NotChecked, preemptionUnchecked)
	}
	switch {
	case len(t.problems) > 0:
		stuck.Reason = t.problems[0].Cause
	case len(verdicts) == 0:
		stuck.Reason = "there is no other node"
	case slices.ContainsFunc(verdicts, func(v nodeVerdict) bool { return hasRule(v.Causes, ruleKept) }):
		stuck.Reason = t.diagnose(verdicts).Cause + ", counting the room for runners' jobs"
	default:
		stuck.Reason = t.diagnose(verdicts).Cause
	}
	return stuck
}
