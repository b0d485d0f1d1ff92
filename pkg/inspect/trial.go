package inspect

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/eligibility"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const attachLimits = "the nodes' limits on attached volumes"

// A trial is one pod, read once and ready to be tried on each node. explain, fit and drain-check share it.
type trial struct {
	*site
	pod *object.Pod
	// key is the real pod's, if pod is an imagined copy.
	key      object.Key
	rules    *eligibility.Pod
	newcomer *eligibility.Newcomer

	problems []problem
	ties     []tie
	// wants has the smallest claim first.
	wants []want
	// unchecked has the rules that bear on this pod and that berth does not apply.
	unchecked []string
}

func (s *site) try(pod *object.Pod, key object.Key) (*trial, error) {
	t := &trial{site: s, pod: pod, key: key, rules: eligibility.Compile(pod), newcomer: s.occupancy.Weigh(pod), unchecked: []string{}}
	t.listUnchecked()
	return t, t.readClaims()
}

// imagine is a copy of a pod that is yet to be created, so that its ephemeral claims are new.
func imagine(pod *object.Pod) *object.Pod {
	next := *pod
	next.Name, next.UID, next.NodeName, next.Volumes = pod.Name+"(new)", "", "", slices.Clone(pod.Volumes)
	return &next
}

func (t *trial) listUnchecked() {
	pod := t.pod
	if pod.Affinity != nil && pod.Affinity.PodAffinity != nil && len(pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		t.skip("required pod affinity")
	}
	if slices.ContainsFunc(pod.Spread, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != corev1.ScheduleAnyway }) {
		t.skip("topology spread constraints")
	}
	if t.newcomer.Unsure {
		t.skip("a pod anti-affinity that selects namespaces by their labels")
	}
	if pod.Details().HostPorts {
		t.skip("host ports")
	}
	if pod.Details().DeviceClaims {
		t.skip("resource claims")
	}
	if slices.ContainsFunc(t.nodes, func(node *object.Node) bool { return node.Detail == nil }) {
		t.skip("the resources of nodes that do not state them")
	}
	if t.lacks(object.KindPod) {
		t.skip("what other pods take, as no Pod was read (" + t.fetchCommand(object.KindPod) + ")")
	}
}

// listUntraced notes the clones and restores that the engine could not tie to a node.
func (t *trial) listUntraced(x engine.Explanation) error {
	traced := map[object.Key]bool{}
	for _, need := range x.Needs {
		for _, claim := range need.Claims {
			traced[claim.Claim] = claim.Source != ""
		}
	}
	for _, w := range t.wants {
		switch {
		case w.Populated:
			t.skip("the populator of claim " + w.String())
		case w.Source != nil && !traced[w.Key]:
			t.skip(fmt.Sprintf("where the data of %s %s is, which a claim copies", w.Source.Kind, w.Source.Key))
			if err := t.require(w.Source.Kind, object.KindVolume); err != nil && w.counted {
				return err
			}
		}
	}
	return nil
}

// check is every rule but berth's own count of the disk. A node that a claim rules out is judged no further.
func (t *trial) check(node *object.Node) (causes []cause) {
	for i := range t.ties {
		if tie := &t.ties[i]; !tie.nodes[node] {
			return []cause{{Rule: ruleVolumeNode, Reason: tie.phrase}}
		}
	}
	for _, failure := range append(t.rules.Check(node), t.newcomer.Check(node)...) {
		causes = append(causes, causeOf(failure))
	}
	for i, existing := range t.match(node) {
		if c, fails := t.wants[i].provision(node); fails && existing == nil && !slices.ContainsFunc(causes, c.sameAs) {
			causes = append(causes, c)
		}
	}
	return causes
}

// match gives each want the smallest Available volume on the node that serves it, or nil, as kube-scheduler does.
func (t *trial) match(node *object.Node) []*object.Volume {
	matched := make([]*object.Volume, len(t.wants))
	for i, w := range t.wants {
		for _, volume := range w.available[node] {
			if !t.taken[volume] && !slices.Contains(matched, volume) && volume.Serves(w.Claim) {
				matched[i] = volume
				break
			}
		}
	}
	return matched
}

// provision says why kube-scheduler would not have a volume made on the node.
func (w want) provision(node *object.Node) (_ cause, fails bool) {
	largest, published := w.largest[node]
	c := cause{class: w.class}
	switch {
	case w.class.Provisioner == noProvisioner:
		c.Rule, c.Reason = ruleNoVolume, "no Available volume of StorageClass "+w.class.Name+" matches"
	case !w.allowed.Has(node):
		c.Rule, c.Reason = ruleTopology, "outside the allowedTopologies of StorageClass "+w.class.Name
	case w.tracked && !published:
		c.Rule, c.Reason = ruleNoCapacity, "no CSIStorageCapacity for StorageClass "+w.class.Name
	case w.tracked && largest < w.Size:
		c.Rule, c.Reason = ruleCapacity, "the CSIStorageCapacity of StorageClass "+w.class.Name+" is below "+placement.FormatSize(w.Size)
	}
	return c, c.Rule != ""
}

// judge is check with the engine's verdict on the node.
func (t *trial) judge(node *object.Node, disk *engine.Rejection) []cause {
	causes := t.check(node)
	if disk == nil || len(causes) > 0 && causes[0].Rule == ruleVolumeNode {
		return causes
	}
	if aboutKeptRoom(disk.Reason) {
		return append(causes, cause{Rule: ruleKept, Reason: disk.Message, disk: disk})
	}
	// kube-scheduler and berth often see the same fault. Of a shortage, berth's words have the whole demand.
	if disk.Reason == placement.NoCapacity && slices.ContainsFunc(causes, func(c cause) bool { return c.Rule == ruleNoCapacity }) {
		return causes
	}
	if disk.Reason != placement.Promised {
		causes = slices.DeleteFunc(causes, func(c cause) bool { return c.Rule == ruleCapacity })
	}
	return append(causes, cause{Rule: ruleDisk, Reason: disk.Message, disk: disk})
}
