package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/filters"
)

// These are the rules beside those of package filters.
const (
	ruleVolumeNode filters.Rule = "volume-node"
	ruleDisk       filters.Rule = "disk"
	ruleKept       filters.Rule = "kept-room"
	// rulePod fails a node that has no fault of its own, for one of the pod's problems.
	rulePod filters.Rule = "pod"
)

// A cause is one reason why a node is ruled out.
type cause struct {
	Rule filters.Rule `json:"rule"`
	// Reason is the same for every node that fails in this way. Detail is this node's own.
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`

	subject string
	// rejection is set for one of berth's own rules.
	rejection *engine.Rejection
}

var diskRules = []filters.Rule{ruleDisk, filters.Capacity, filters.NoCapacity, filters.NoVolume}

func hasRule(causes []cause, rules ...filters.Rule) bool {
	return slices.ContainsFunc(causes, func(c cause) bool { return slices.Contains(rules, c.Rule) })
}

// onlyRules is false if there is no cause.
func onlyRules(causes []cause, rules ...filters.Rule) bool {
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c cause) bool { return !slices.Contains(rules, c.Rule) })
}

func reasonOf(causes []cause) string {
	reasons := make([]string, len(causes))
	for i, c := range causes {
		reasons[i] = c.Reason
	}
	return strings.Join(reasons, "; ")
}

// diagnose says in one clause why no node passes, and what would help. The verdicts are those of t.nodes.
func (t *trial) diagnose(verdicts []nodeVerdict) problem {
	reachable := slices.DeleteFunc(slices.Clone(verdicts), func(v nodeVerdict) bool { return hasRule(v.Causes, ruleVolumeNode) })
	// The nodes that are nearest to passing come first, and of those the ones that publish the disk.
	slices.SortStableFunc(reachable, func(a, b nodeVerdict) int {
		return cmp.Or(cmp.Compare(len(a.Causes), len(b.Causes)), cmp.Compare(a.shortfall(), b.shortfall()))
	})
	withDisk := slices.DeleteFunc(slices.Clone(reachable), func(v nodeVerdict) bool { return hasRule(v.Causes, diskRules...) })
	var p problem
	switch ties := t.tiePhrases(); {
	case len(verdicts) == 0:
		return problem{Cause: "the cluster has no nodes", Remedy: []string{"Add a node."}}
	case len(reachable) == 0:
		p.Cause = "no one node can serve all its claims, as " + ties
	case ties != "" && len(reachable) == 1:
		p.Cause = fmt.Sprintf("%s, and that node is ruled out (%s)", ties, reachable[0].Reason)
	case ties != "":
		p.Cause = fmt.Sprintf("%s, and those nodes are ruled out (%s)", ties, tally(reachable))
	case len(withDisk) == 0:
		p.Cause = "no node has the disk for it (" + tally(reachable) + ")"
	case len(withDisk) == len(reachable):
		p.Cause = "every node is ruled out (" + tally(reachable) + ")"
	case len(withDisk) == 1:
		p.Cause = fmt.Sprintf("%s, the only node with disk for it, is ruled out (%s)", withDisk[0].Node, withDisk[0].Reason)
	default:
		p.Cause = fmt.Sprintf("the %d nodes with disk for it are ruled out (%s)", len(withDisk), tally(withDisk))
	}
	p.Remedy = append(t.remedies(slices.Concat(withDisk, reachable)), t.untie()...)
	if len(reachable) == 0 && !slices.ContainsFunc(t.ties, func(tie tie) bool { return tie.volume == nil }) {
		p.Remedy = append(p.Remedy, "Make room on the node of one claim, and copy the data of the others to new claims there.")
	}
	return p
}

func (t *trial) tiePhrases() string {
	phrases := make([]string, len(t.ties))
	for i, tie := range t.ties {
		phrases[i] = tie.phrase
	}
	return strings.Join(phrases, " and ")
}

// tally counts nodes by reason, the commonest first.
func tally(verdicts []nodeVerdict) string {
	const most = 3
	counts := map[string]int{}
	for _, v := range verdicts {
		for _, c := range v.Causes {
			counts[c.Reason]++
		}
	}
	reasons := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for i, reason := range reasons {
		reasons[i] = reason + ", on " + text.Count(counts[reason], "node")
	}
	if len(reasons) > most {
		reasons = append(reasons[:most], text.Count(len(reasons)-most, "more reason"))
	}
	return strings.Join(reasons, "; ")
}
