package inspect

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// An ExplainReport says why a pod goes where it does.
type ExplainReport struct {
	Pod string `json:"pod"`
	// BoundTo is set if the pod already has its node. It then has no demand and no verdicts.
	BoundTo string `json:"boundTo,omitempty"`
	// Bypass says why kube-scheduler may not ask berth about the pod at all.
	Bypass   string             `json:"bypass,omitempty"`
	Demand   []classDemand      `json:"demand"`
	Nodes    []nodeVerdict      `json:"nodes"`
	SameNode *engine.Preference `json:"sameNode,omitempty"`
	Hints    []string           `json:"hints,omitempty"`

	all bool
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
	x := c.Engine.Explain(pod)
	report := &ExplainReport{Pod: pod.String(), BoundTo: pod.NodeName, Demand: []classDemand{}, Nodes: []nodeVerdict{}, all: all}
	if pod.Runner != "" {
		report.SameNode = &x.Preference
	}
	if pod.NodeName != "" {
		return report, nil
	}
	report.Bypass = c.bypass(pod)
	for _, need := range x.Needs {
		report.Demand = append(report.Demand, describeNeed(need))
	}
	users := c.pendingUsers()
	for _, verdict := range x.Nodes {
		report.Nodes = append(report.Nodes, describeVerdict(verdict, users))
	}
	report.Hints = hints(x)
	return report, nil
}

func (c *Cluster) bypass(pod *object.Pod) string {
	domain := c.policy.Domain()
	switch {
	case pod.SchedulerName != "" && pod.SchedulerName != corev1.DefaultSchedulerName:
		return "" // berth's config for a second scheduler shows it every pod.
	case slices.Contains(pod.Requested, domain):
		return ""
	}
	return "the pod does not request " + domain.Resource() + ", so a storage entry that manages that resource is not asked about it (one printed with --every-pod is)"
}

// pendingUsers maps each claim to the pending pods that name it.
func (c *Cluster) pendingUsers() map[object.Key][]string {
	users := map[object.Key][]string{}
	for _, pod := range All[*object.Pod](c) {
		for _, volume := range pod.Volumes {
			if pod.NodeName == "" {
				users[pod.ClaimOf(volume)] = append(users[pod.ClaimOf(volume)], pod.Name)
			}
		}
	}
	return users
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

func describeVerdict(verdict engine.NodeVerdict, users map[object.Key][]string) nodeVerdict {
	node := nodeVerdict{Node: verdict.Node, Passes: verdict.Rejection == nil, Score: verdict.Score, Classes: []classFit{}}
	if !node.Passes {
		node.Reason = verdict.Rejection.Message
	}
	for i, room := range verdict.Rooms {
		fit := classFit{Class: room.Class, Need: verdict.Demands[i], Promised: room.Promised()}
		if room.Figure.State == placement.Known {
			fit.Figure = &room.Figure.Bytes
		}
		fit.Shortfall = placement.Sub(fit.Need, placement.Sub(room.Figure.Bytes, fit.Promised))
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
				absurd = cmp.Or(absurd, room.Node+" publishes an absurd figure for "+room.Class+", as an overfull thin pool does. Its volumes may fail.")
			case room.Figure == placement.Figure{State: placement.Known}:
				empty = cmp.Or(empty, room.Node+" publishes 0 for "+room.Class+
					". With TopoLVM, lvmd keeps spare-gb (10 GiB by default) out of the figure, so a small volume group shows none.")
			}
		}
	}
	return slices.DeleteFunc([]string{empty, absurd}, func(hint string) bool { return hint == "" })
}

// OK is false if the pod is pending and no node passes.
func (r *ExplainReport) OK() bool {
	return r.BoundTo != "" || slices.ContainsFunc(r.Nodes, func(n nodeVerdict) bool { return n.Passes })
}
