package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/object"
)

// maxJudged bounds the half-provisioned pods that are judged, since each takes time in proportion to the nodes.
const maxJudged = 200

// storage is an examination of the cluster's classes, claims and volumes, which needs no installation.
type storage struct {
	*examination
	nodes   *nodeIndex
	claims  map[object.Key]*object.Claim
	volumes map[string]*object.Volume
	pending []*object.Pod
}

func (e *examination) checkStorage(ctx context.Context) {
	s := &storage{
		examination: e, nodes: indexNodes(inspect.All[*object.Node](e.Cluster)),
		claims: map[object.Key]*object.Claim{}, volumes: map[string]*object.Volume{},
		pending: slices.DeleteFunc(inspect.All[*object.Pod](e.Cluster), func(pod *object.Pod) bool { return pod.NodeName != "" || pod.Finished }),
	}
	for _, claim := range inspect.All[*object.Claim](e.Cluster) {
		s.claims[claim.Key] = claim
	}
	for _, volume := range inspect.All[*object.Volume](e.Cluster) {
		s.volumes[volume.Name] = volume
	}
	uses := s.classUses()
	s.checkClasses(uses)
	s.checkCapacities(ctx, uses)
	s.checkLost()
	s.checkHalves()
}

// checkLost finds claims and volumes that are tied to a node which is gone.
func (s *storage) checkLost() {
	var selected, bound, unused []string
	for _, claim := range s.claims {
		if claim.Volume == "" && claim.SelectedNode != "" && s.nodes.byName[claim.SelectedNode] == nil {
			selected = append(selected, claim.String()+" (node "+claim.SelectedNode+")")
		}
	}
	for _, volume := range s.volumes {
		home := s.nodes.homeOf(volume)
		if home == "" || s.nodes.byName[home] != nil {
			continue
		}
		if claim := s.claims[volume.Claim]; claim != nil && claim.Volume == volume.Name {
			bound = append(bound, claim.String()+" (volume "+volume.Name+" on node "+home+")")
		} else {
			unused = append(unused, volume.Name+" (node "+home+")")
		}
	}
	before := len(s.Findings)
	s.foundSome("lost", problem, "these claims wait for a volume on a node that has been deleted", selected,
		"No data is lost. Have each placed again: kubectl annotate pvc NAME -n NAMESPACE volume.kubernetes.io/selected-node-")
	s.foundSome("lost", problem, "these claims have their volume on a node that has been deleted, so their pods cannot start", bound,
		"Unless that node comes back with its disk, the data is lost. Delete the claim, its pod and the PersistentVolume, and restore the data into a new claim.")
	s.foundSome("lost", note, "these volumes are on a node that has been deleted, and no claim was found for them", unused,
		"Unless that node comes back with its disk, delete them. Their driver cannot, so their finalizers may have to be removed.")
	if lack := s.Cluster.Lack(object.KindClaim, object.KindVolume); lack != "" {
		s.found("lost", note, "not all claims and volumes were checked for deleted nodes: "+lack, "")
	} else if len(s.Findings) == before {
		s.found("lost", passed, "no claim or volume is tied to a deleted node", "")
	}
}

// checkHalves finds pending pods that a volume ties to one node, while another of their claims is not there.
func (s *storage) checkHalves() {
	var split, stuck, waiting, unjudged []string
	for _, pod := range s.pending {
		homes, unbound := s.homesOf(pod)
		switch {
		case len(homes) > 1:
			split = append(split, fmt.Sprintf("%s (%s)", pod, text.Some(homes)))
		case len(homes) == 0 || !unbound || s.nodes.byName[homes[0]] == nil:
		case len(stuck)+len(waiting) >= maxJudged:
			unjudged = append(unjudged, pod.String())
		default:
			if rejection := s.rejectionOn(homes[0], pod); rejection != nil {
				stuck = append(stuck, fmt.Sprintf("%s (node %s: %s)", pod, homes[0], rejection.Message))
			} else {
				waiting = append(waiting, fmt.Sprintf("%s (node %s)", pod, homes[0]))
			}
		}
	}
	before := len(s.Findings)
	s.foundSome("provisioning", problem, "these pods are half provisioned: one volume ties each to a node that cannot take its other claims", stuck,
		"Free or add disk on that node. Or, if the bound claim has no data that you need, delete the pod and its claims so that all are placed together.")
	s.foundSome("provisioning", problem, "these pods have local volumes on different nodes, so no node can run them", split,
		"Copy the data to one node, or delete the claim whose data you can do without.")
	s.foundSome("provisioning", note, "these pods are half provisioned: one volume is made, and another is still to come", waiting,
		"That is normal for a short time. If it lasts, run berth explain on the pod.")
	s.foundSome("provisioning", note, "these pods are half provisioned too, and whether their other claims fit was not checked", unjudged, "Run berth explain on each.")
	if lack := s.Cluster.Lack(object.KindPod, object.KindClaim, object.KindVolume); lack != "" {
		s.found("provisioning", note, "half-provisioned pods may have been missed: "+lack, "")
	} else if len(s.Findings) == before {
		s.found("provisioning", passed, "no pending pod is half provisioned", "")
	}
}

// homesOf lists the nodes that have a pod's local volumes, and reports whether it has a claim without a volume.
func (s *storage) homesOf(pod *object.Pod) (homes []string, unbound bool) {
	for _, volume := range pod.Volumes {
		claim := s.claims[pod.ClaimOf(volume)]
		if claim == nil || claim.Volume == "" {
			unbound = true
		} else if v := s.volumes[claim.Volume]; v != nil {
			if home := s.nodes.homeOf(v); home != "" && !slices.Contains(homes, home) {
				homes = append(homes, home)
			}
		}
	}
	return homes, unbound
}

func (s *storage) rejectionOn(node string, pod *object.Pod) *engine.Rejection {
	for _, verdict := range s.Cluster.Engine.Explain(pod).Nodes {
		if verdict.Node == node {
			return verdict.Rejection
		}
	}
	return nil
}

// foundSome makes a finding that lists the first few names, if there are any.
func (e *examination) foundSome(check string, status status, message string, names []string, fix string) {
	if slices.Sort(names); len(names) > 0 {
		e.found(check, status, message+": "+text.Some(names), fix)
	}
}
