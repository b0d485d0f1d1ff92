package inspect

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A trial is one pod, read once and ready to be tried on each node. explain, fit and drain-check share it.
type trial struct {
	*snapshot
	pod *object.Pod
	// key is the real pod's, if pod is an imagined copy.
	key    object.Key
	demand *whatif.Demand

	problems []problem
	ties     []tie
	// unchecked has the rules that bear on this pod and that berth does not apply.
	unchecked []string
	// mayNotFit is set if one of those is about what the pod itself asks of a node.
	mayNotFit bool
	// uncounted says why berth cannot count the room of a local class, if it cannot.
	uncounted []problem
	// doubts says why a count may be too low.
	doubts []string
	// unpinned has the claims whose local volumes name no node.
	unpinned []*object.Claim
}

func (s *snapshot) try(pod *object.Pod, key object.Key) (*trial, error) {
	t := &trial{snapshot: s, pod: pod, key: key, demand: s.view.Demand(pod), unchecked: []string{}}
	t.listUnchecked()
	return t, t.readClaims()
}

// imagine is a copy of a pod that is yet to be created, so that its ephemeral claims are new. So are those that it is told to renew.
func (s *snapshot) imagine(pod *object.Pod, renew ...*object.Claim) *object.Pod {
	next := *pod
	next.Name, next.UID, next.NodeName, next.Backlog, next.Volumes = pod.Name+"(new)", "", "", nil, slices.Clone(pod.Volumes)
	if detail := pod.Details(); detail.Deleting {
		detail.Deleting = false // A topology spread would not count the copy.
		next.Detail = &detail
	}
	for i, volume := range pod.Volumes {
		if claim := s.known.Claims[pod.ClaimOf(volume)]; volume.Template == nil && slices.Contains(renew, claim) {
			spec := claim.ClaimSpec
			spec.Volume = ""
			next.Volumes[i] = object.PodVolume{Name: volume.Claim, Template: &spec}
		}
	}
	return &next
}

func (t *trial) listUnchecked() {
	if t.view.Filters(t.demand).NeedsNamespaces() {
		t.skipFor("a pod affinity or anti-affinity that selects namespaces by their labels", kube.KindNamespace)
	}
	if t.pod.Details().InTree {
		t.skip(inTreeRules)
	}
	if t.pod.Details().DeviceClaims {
		t.skip("resource claims")
	}
	for _, amount := range t.pod.Details().Other {
		if slices.ContainsFunc(t.nodes, func(node *state.Node) bool { return t.view.IsServedByDRA(node, amount.Name) }) {
			t.skip("whether a DeviceClass has a device free for " + string(amount.Name) + ", on the nodes that do not list it as allocatable")
		}
	}
	if t.pod.Details().NodeFeatures {
		t.skip("whether the nodes declare the features that the pod needs, in status.declaredFeatures")
	}
	t.mayNotFit = len(t.unchecked) > 0
	if slices.ContainsFunc(t.nodes, func(node *state.Node) bool { return node.Object.Detail == nil }) {
		t.skip("the resources of nodes that do not state them")
	}
	t.skipFor("what other pods take", object.KindPod)
}

func (t *trial) skip(what string) { lists.Include(&t.unchecked, what) }

// skipFor skips something if the input lacks the kind that it takes.
func (t *trial) skipFor(what string, kind object.Kind) {
	if t.lacks(kind) {
		t.skip(t.unread(what, kind))
	}
}

// untiedFrom is the index of the first tie that rules out the node, or -1.
func (t *trial) untiedFrom(node *state.Node) int {
	return slices.IndexFunc(t.ties, func(tie tie) bool { return !tie.nodes.Has(node.ID) })
}

// suitable lists the nodes that the pod could use, were there room. It leaves out those that are being drained.
func (t *trial) suitable() (ids []int) {
	for _, node := range t.nodes {
		if t.untiedFrom(node) < 0 && !isUnreachable(node) && !t.filters.Cordoned[node.Object] && len(t.view.Unsuitable(t.demand, node.ID)) == 0 {
			ids = append(ids, node.ID)
		}
	}
	return ids
}

// check is kube-scheduler's objections to a node. One that a claim rules out is judged no further.
func (t *trial) check(node *state.Node) (causes []cause) {
	if i := t.untiedFrom(node); i >= 0 {
		return []cause{{Rule: ruleVolumeNode, Reason: t.ties[i].phrase}}
	}
	for _, failure := range t.view.Failures(t.demand, node.ID) {
		reason, detail := whatif.Describe(failure)
		causes = append(causes, cause{Rule: failure.Rule, Reason: reason, Detail: detail, subject: failure.Subject})
	}
	// kube-scheduler may bind a pod there that tolerates the taint, but no kubelet will start it.
	if isUnreachable(node) && !slices.ContainsFunc(causes, cause.isDown) {
		causes = append(causes, cause{Rule: filters.Taint, Reason: "the node is unreachable", subject: corev1.TaintNodeUnreachable})
	}
	return causes
}

func isUnreachable(node *state.Node) bool { return hasTaint(node, corev1.TaintNodeUnreachable) }

func hasTaint(node *state.Node, key string) bool {
	return node != nil && node.Object != nil && slices.ContainsFunc(node.Object.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// ask is what the extender would answer, were it offered the nodes that kube-scheduler passes.
func (t *trial) ask() engine.Explanation {
	return t.Engine.ExplainAmong(t.pod, func(name string) bool { return len(t.check(t.node(name))) == 0 })
}

// judge is every objection to a node, with the pods that the snapshot has assumed.
func (t *trial) judge(node *state.Node) []cause {
	fault := t.view.Check(t.demand, &whatif.Node{ID: node.ID}, whatif.WithHolds)
	if fault.Reason == placement.Fits {
		return t.check(node)
	}
	return withRejection(t.check(node), &engine.Rejection{Reason: fault.Reason, Class: fault.Class, Message: fault.Message(t.demand)})
}

// withRejection adds berth's objection, if it has one, to kube-scheduler's.
func withRejection(causes []cause, r *engine.Rejection) []cause {
	switch {
	case r == nil || hasRule(causes, ruleVolumeNode):
		return causes
	case whatif.IsAboutKeptRoom(r.Reason):
		return append(causes, cause{Rule: ruleKept, Reason: r.Message, rejection: r})
	// The two often see the same fault. Of a shortage, berth's words have the whole demand.
	case r.Reason == placement.NoCapacity && hasRule(causes, filters.NoCapacity):
		return causes
	case r.Reason != placement.Promised:
		causes = slices.DeleteFunc(causes, func(c cause) bool { return c.Rule == filters.Capacity })
	}
	return append(causes, cause{Rule: ruleDisk, Reason: r.Message, rejection: r})
}
