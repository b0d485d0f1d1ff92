package inspect

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// An ExplainReport says why a pod goes where it does.
type ExplainReport struct {
	Pod string `json:"pod"`
	// Verdict is the answer in one sentence.
	Verdict  string `json:"verdict"`
	CanStart bool   `json:"canStart"`
	// Problems is empty if the pod can start.
	Problems []problem `json:"problems,omitempty"`
	// SchedulerMessage is kube-scheduler's last word on the pod.
	SchedulerMessage string `json:"schedulerMessage,omitempty"`
	// BoundTo is set if the pod already has its node. It then has no demand and no verdicts.
	BoundTo string `json:"boundTo,omitempty"`
	// Bypass says why kube-scheduler may not ask berth about the pod at all.
	Bypass   string             `json:"bypass,omitempty"`
	Demand   []classDemand      `json:"demand"`
	Nodes    []nodeVerdict      `json:"nodes"`
	SameNode *engine.Preference `json:"sameNode,omitempty"`
	// Missed has the reasons for which a job pod may not be on its runner's node.
	Missed []string `json:"missedRunner,omitempty"`
	// LastResort is set if the nodes that pass do so only as one.
	LastResort *engine.LastResort `json:"lastResort,omitempty"`
	// Kept has the room that runners keep on the nodes that it rules out.
	Kept []keep `json:"kept,omitempty"`
	// Unmet says what new nodes would do for a pod that only berth keeps out.
	Unmet *unmet   `json:"unmet,omitempty"`
	Hints []string `json:"hints,omitempty"`
	// NotChecked has the rules that bear on this pod and that berth does not apply.
	NotChecked []string `json:"notChecked"`
	Steps      []string `json:"whatToDo"`

	// blocked is set if a problem of the pod's own makes the nodes' verdicts idle.
	all, blocked bool
}

type classDemand struct {
	Class string `json:"class"`
	Bytes uint64 `json:"bytes"`
	// From says where the demand comes from: each claim, or the pod's annotation.
	From []string `json:"from"`
}

type nodeVerdict struct {
	Node    string     `json:"node"`
	Passes  bool       `json:"passes"`
	Reason  string     `json:"reason,omitempty"`
	Score   uint8      `json:"score"`
	Classes []classFit `json:"classes"`
	// Causes has each part of the Reason.
	Causes []cause `json:"causes,omitempty"`
}

type classFit struct {
	Class string `json:"class"`
	Need  uint64 `json:"need"`
	// Figure is null if the node publishes none that can be read.
	Figure    *uint64   `json:"figure"`
	Promised  uint64    `json:"promised"`
	Shortfall uint64    `json:"shortfall"`
	Promises  []promise `json:"promises,omitempty"`
}

type promise struct {
	Claim string   `json:"claim"`
	Pods  []string `json:"pods,omitempty"`
	Bytes uint64   `json:"bytes"`
}

// Explain takes a pod's [NAMESPACE/]NAME. all keeps Print from shortening long lists.
func (c *Cluster) Explain(name string, all bool) (*ExplainReport, error) {
	pod, err := find[*object.Pod](c, name)
	if err != nil {
		return nil, err
	}
	s := c.snapshot()
	s.observe(pod)
	r := &ExplainReport{
		Pod: pod.String(), BoundTo: pod.NodeName, Demand: []classDemand{}, Nodes: []nodeVerdict{},
		SchedulerMessage: waitingOf(pod).Message, NotChecked: []string{}, all: all,
	}
	if pod.Runner != "" {
		r.SameNode = new(c.Engine.Prefer(pod))
	}
	if pod.NodeName != "" {
		return r, s.explainPlaced(r, pod)
	}
	t, err := s.try(pod, pod.Key)
	if err != nil {
		return nil, err
	}
	t.readState()
	x := t.ask()
	r.Hints, r.Bypass, r.blocked = append(hints(x), s.ignoredFields(pod)...), c.bypass(pod), len(t.problems) > 0
	for _, need := range x.Needs {
		r.Demand = append(r.Demand, describeNeed(need))
	}
	users := s.claimUsers()
	for i, verdict := range x.Nodes {
		causes := withRejection(t.check(s.nodes[i]), verdict.Rejection)
		if len(causes) == 0 && r.blocked {
			causes = []cause{{Rule: rulePod, Reason: t.problems[0].Cause}}
		}
		r.Nodes = append(r.Nodes, describeVerdict(verdict, causes, users))
	}
	c.explainKeeps(r, pod)
	if !r.blocked && r.passing() == 0 {
		diagnosis := t.diagnose(r.Nodes)
		diagnosis.lost = t.hopeless(r.Nodes)
		if t.awaitsVictims() {
			wait := "kube-scheduler has nominated the pod to " + pod.NominatedNode + ". First wait for the pods that it has evicted there to end."
			diagnosis.Remedy = slices.Insert(diagnosis.Remedy, 0, wait)
		}
		t.problems = append(t.problems, diagnosis)
		if t.mayPreempt(r.Nodes) {
			t.skip(preemptionUnchecked)
		}
		if slices.ContainsFunc(r.Nodes, func(v nodeVerdict) bool {
			return onlyRules(v.Causes, append(diskRules, ruleKept, filters.NodeSelector, filters.NodeAffinity)...)
		}) {
			r.Unmet = c.unmetFor(pod, false)
		}
	}
	t.readStalls(r.blocked)
	if t.readStalledClaims(r.Bypass != "") && r.passing() > 0 {
		r.blocked = true // The node passes only because nothing more is asked of it.
	}
	if x.LastResort != (engine.LastResort{}) && r.passing() > 0 {
		what, cure := whatif.Explain(x.LastResort.Doubt, x.LastResort.Class)
		r.LastResort = &x.LastResort
		t.skip(fmt.Sprintf("that the disk can hold the claims of StorageClass %s. The pod passes only as a last resort, because %s. %s", x.LastResort.Class, what, cure))
	}
	r.NotChecked = t.unchecked
	if len(x.Needs) > 0 && !c.holdsSeen {
		r.Hints = append(r.Hints, holdsUnseen+".")
	}
	verdict, step := t.prospect(r)
	t.conclude(r, verdict, step)
	return r, nil
}

// prospect is the verdict and the next step for a pod that has no problem.
func (t *trial) prospect(r *ExplainReport) (verdict, step string) {
	if node := t.nodeOf(t.pod); node != "" {
		return "can start once its volumes are made on " + node, "Wait for the provisioner. If it takes minutes, run this again."
	}
	verdict = fmt.Sprintf("passes every rule that berth checks on %d of %s", r.passing(), text.Count(len(r.Nodes), "node"))
	if r.LastResort != nil {
		_, cure := whatif.Explain(r.LastResort.Doubt, r.LastResort.Class)
		return verdict + ", but only as a last resort, so the driver may refuse its claims", cure
	}
	if r.SchedulerMessage != "" {
		return verdict, "kube-scheduler turned the pod down earlier, and tries again within five minutes. " +
			"If it stays Pending, the cause is in kube-scheduler's message, or is one that berth did not check."
	}
	return verdict, "Nothing, unless it stays Pending. Then check that scheduler " + cmp.Or(t.pod.SchedulerName, corev1.DefaultSchedulerName) + " runs: berth doctor"
}

// conclude gives the verdict and the step if there is no problem.
func (t *trial) conclude(r *ExplainReport, verdict, step string) {
	r.Problems = t.problems
	r.CanStart = r.OK()
	if r.CanStart {
		r.Verdict, r.Steps = "Pod "+r.Pod+" "+verdict+".", []string{step}
	} else {
		r.Verdict, r.Steps = "Pod "+r.Pod+" cannot start: "+r.Problems[0].Cause+".", t.stepsOf(r.Problems)
	}
}

func (c *Cluster) bypass(pod *object.Pod) string {
	domain := c.policy.Domain()
	switch {
	case pod.SchedulerName != "" && pod.SchedulerName != corev1.DefaultSchedulerName:
		return "" // berth's config for a second scheduler shows it every pod.
	case slices.Contains(pod.Requested, domain):
		return ""
	}
	return "the pod does not request " + domain.Resource() + " and is not routed to berth's scheduler. That is fine if its scheduler asks berth about every pod, which berth doctor checks"
}

// claimUsers maps each claim to the unfinished pods that name it.
func (s *snapshot) claimUsers() map[object.Key][]string {
	if s.users != nil {
		return s.users
	}
	s.users = map[object.Key][]string{}
	for _, pod := range s.pods {
		for _, volume := range pod.Volumes {
			if !pod.Finished {
				s.users[pod.ClaimOf(volume)] = append(s.users[pod.ClaimOf(volume)], pod.Name)
			}
		}
	}
	for _, names := range s.users {
		slices.Sort(names)
	}
	return s.users
}

func describeNeed(need engine.Need) classDemand {
	demand := classDemand{Class: need.Class, Bytes: need.Bytes}
	for _, claim := range need.Claims {
		from := fmt.Sprintf("claim %s: %s of StorageClass %s", claim.Claim, placement.FormatSize(claim.Bytes), claim.StorageClass)
		if claim.Ephemeral {
			from = "ephemeral " + from
		}
		if claim.Source != "" {
			from += ", from a source volume on " + claim.Source
		}
		demand.From = append(demand.From, from)
	}
	if len(need.Claims) == 0 {
		demand.From = []string{"the pod's capacity annotation, as it names no claim"}
	}
	return demand
}

func describeVerdict(verdict engine.NodeVerdict, causes []cause, users map[object.Key][]string) nodeVerdict {
	node := nodeVerdict{Node: verdict.Node, Passes: len(causes) == 0, Reason: reasonOf(causes), Causes: causes, Classes: []classFit{}}
	if node.Passes {
		node.Score = verdict.Score
	}
	for i, room := range verdict.Rooms {
		fit := classFit{Class: room.Class, Need: verdict.Demands[i], Promised: room.Promised()}
		if room.Figure.State == placement.Known {
			fit.Figure = &room.Figure.Bytes
		}
		fit.Shortfall = placement.Sub(fit.Need, placement.Sub(room.Figure.Bytes, fit.Promised))
		if r := verdict.Rejection; r != nil && r.Reason == placement.Headroom && r.Class == room.Class {
			fit.Shortfall = placement.Sub(fit.Need, room.Left())
		}
		for _, p := range room.Promises {
			fit.Promises = append(fit.Promises, promise{p.Claim.String(), users[p.Claim], p.Bytes})
		}
		node.Classes = append(node.Classes, fit)
	}
	return node
}

func hints(x engine.Explanation) []string {
	var empty, absurd string
	for _, verdict := range x.Nodes {
		for _, room := range verdict.Rooms {
			switch {
			case room.Figure.Absurd():
				absurd = cmp.Or(absurd, room.Node+" publishes absurd free space for "+room.Class+", as an overfull thin pool does. Its volumes may fail.")
			case room.Figure == placement.Figure{State: placement.Known}:
				empty = cmp.Or(empty, room.Node+" publishes 0 for "+room.Class+
					". With TopoLVM, lvmd keeps spare-gb (10 GiB by default) out of the published free space, so a small volume group shows none.")
			}
		}
	}
	return slices.DeleteFunc([]string{empty, absurd}, func(hint string) bool { return hint == "" })
}

func (r *ExplainReport) passing() (count int) {
	for i := range r.Nodes {
		if r.Nodes[i].Passes {
			count++
		}
	}
	return count
}

// OK is false if the pod cannot start as things stand.
func (r *ExplainReport) OK() bool { return len(r.Problems) == 0 }
