package inspect

import (
	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/object"
)

// preemptionUnchecked is for a list of what was not checked.
const preemptionUnchecked = "whether kube-scheduler can make room by preempting pods of lower priority"

// mayPreempt reports whether a pod of lower priority runs on a node from which only other pods keep this one.
func (t *trial) mayPreempt(verdicts []nodeVerdict) bool {
	crowded, requests := map[string]bool{}, amounts.Requests(t.pod)
	for _, v := range verdicts {
		crowded[v.Node] = amounts.Holds(t.node(v.Node).Object, requests) &&
			onlyRules(v.Causes, filters.Resource, filters.AntiAffinity, filters.HostPort, filters.Spread, filters.SinglePod, filters.VolumeLimit)
	}
	return t.outranks(func(other *object.Pod) bool { return !other.Finished && crowded[other.NodeName] })
}

// awaitsVictims reports whether a pod of lower priority is still ending on the node to which this one is nominated.
func (t *trial) awaitsVictims() bool {
	node := t.pod.NominatedNode
	return node != "" && t.outranks(func(other *object.Pod) bool { return other.NodeName == node && other.Details().Deleting })
}

// outranks reports whether some pod of lower priority meets a condition.
func (t *trial) outranks(meets func(*object.Pod) bool) bool {
	for _, other := range t.pods {
		if other.Priority < t.pod.Priority && meets(other) {
			return true
		}
	}
	return false
}
