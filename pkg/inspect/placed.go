package inspect

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
)

// explainPlaced is Explain for a pod that has its node.
func (s *snapshot) explainPlaced(r *ExplainReport, pod *object.Pod) (err error) {
	t := &trial{snapshot: s, pod: pod, key: pod.Key}
	t.readPlaced()
	r.Hints = s.ignoredFields(pod)
	t.conclude(r, "is already on "+pod.NodeName+", so it now bypasses the extender",
		"If it does not run, read the kubelet's events: "+kubectl("describe", "pod", pod.Key))
	s.explainKeeps(r, pod)
	if pod.Runner != "" {
		r.Missed, err = s.missed(pod, *r.SameNode)
	}
	return err
}

// readPlaced finds what keeps the pod from starting on its node.
func (t *trial) readPlaced() {
	pod, node := t.pod, t.node(t.pod.NodeName)
	switch resource := pod.Details().OutOf; {
	case resource != "":
		remedy := "Create the pod again without nodeName, or once " + pod.NodeName + " has room."
		if pod.Runner != "" {
			remedy = "Have its runner keep as much as the job requests, with " + object.JobRequestsAnnotation + ". " + takenRemedy
		}
		t.refuse("the kubelet of "+pod.NodeName+" has failed it for lack of "+resource, remedy)
	case pod.Finished:
	case node == nil:
		t.refuse("its node "+pod.NodeName+" does not exist", "Delete the pod, and run berth explain on the one that replaces it: "+kubectl("delete", "pod", pod.Key))
	case isUnreachable(node):
		t.refuse("its node "+pod.NodeName+" is unreachable", bringBack(pod.NodeName))
	}
	for _, source := range pod.Volumes {
		if claim := t.known.Claims[pod.ClaimOf(source)]; claim != nil && !pod.Finished {
			t.readPlacedClaim(claim, node)
		}
	}
}

func (t *trial) readPlacedClaim(claim *object.Claim, node *state.Node) {
	class := t.known.Classes[state.Named(t.view.Catalog.ClassNameOf(&claim.ClaimSpec))]
	switch volume := t.view.VolumeOf(claim); {
	case volume != nil && node != nil && !slices.Contains(slices.Collect(t.view.Nodes.Reaching(volume)), node):
		t.refuse(fmt.Sprintf("it is bound to %s, but the node affinity of volume %s of claim %s names another node", node.Name, volume, claim),
			"Create the pod again, with a nodeSelector for the volume's node. The claim keeps its data: "+kubectl("describe", "pv", volume.Key))
	case claim.Volume == "" && claim.SelectedNode == "" && class != nil && class.WaitForFirstConsumer:
		t.refuse(fmt.Sprintf("spec.nodeName took it past the scheduler, so berth was never asked and nothing asks for the volume of claim %s", claim),
			"Create the pod again with a nodeSelector or a node affinity in place of nodeName.")
	}
}

// ignoredFields warns of each volume whose node affinity kube-scheduler does not hold the pod to.
func (s *snapshot) ignoredFields(pod *object.Pod) (hints []string) {
	for _, source := range pod.Volumes {
		volume := s.view.VolumeOf(s.known.Claims[pod.ClaimOf(source)])
		if volume != nil && volume.Affinity != nil &&
			slices.ContainsFunc(volume.Affinity.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 }) {
			hints = append(hints, "the node affinity of volume "+volume.Name+" uses matchFields, which kube-scheduler ignores. "+
				"It can thus bind the pod to a node that lacks the data. Give the pod a nodeSelector for the volume's node.")
		}
	}
	return hints
}
