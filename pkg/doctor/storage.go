package doctor

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// storage is an examination of the cluster's classes, claims and volumes, which needs no installation.
type storage struct {
	*examination
	*whatif.View
}

func (e *examination) checkStorage() {
	s := &storage{e, e.Cluster.Engine.View()}
	uses := s.classUses()
	s.checkClasses(uses)
	s.checkCapacities(uses)
	s.checkDoubts(uses)
	s.checkLost()
	s.checkHalves()
}

// checkLost finds claims and volumes that are tied to a node which is gone.
func (s *storage) checkLost() {
	var selected, bound, unused []string
	for _, claim := range s.Known.Claims {
		if claim.Volume == "" && claim.SelectedNode != "" && s.Known.Nodes[state.Named(claim.SelectedNode)] == nil {
			selected = append(selected, claim.String()+" (node "+claim.SelectedNode+")")
		}
	}
	for _, volume := range s.Known.Volumes {
		home := s.Nodes.HomeOf(volume)
		if home == "" || s.Known.Nodes[state.Named(home)] != nil {
			continue
		}
		if claim := s.Known.Claims[volume.Claim]; claim != nil && claim.Volume == volume.Name {
			bound = append(bound, claim.String()+" (volume "+volume.Name+" on node "+home+")")
		} else {
			unused = append(unused, volume.Name+" (node "+home+")")
		}
	}
	s.foundSome("lost", problem, "these claims wait for a volume on a node that has been deleted", selected,
		"No data is lost. Have each placed again: kubectl annotate pvc NAME -n NAMESPACE volume.kubernetes.io/selected-node-")
	s.foundSome("lost", problem, "these claims have their volume on a node that has been deleted, so their pods cannot start", bound,
		"Unless that node comes back with its disk, the data is lost. Delete the claim, its pod and the PersistentVolume, and restore the data into a new claim.")
	s.foundSome("lost", note, "these volumes are on a node that has been deleted, and no claim was found for them", unused,
		"Unless that node comes back with its disk, delete them. Their driver cannot, so their finalizers may have to be removed.")
	if lack := s.Cluster.Lack(object.KindClaim, object.KindVolume); lack != "" {
		s.found("lost", note, "not all claims and volumes were checked for deleted nodes: "+lack, "")
	}
	s.passIfNothingFound("lost", "no claim or volume is tied to a deleted node")
}

// checkHalves finds pending pods that a volume ties to one node, while another of their claims is not there.
func (s *storage) checkHalves() {
	var split, stuck, waiting []string
	for _, pod := range s.pending() {
		homes, unbound := s.homesOf(pod)
		switch {
		case len(homes) > 1:
			split = append(split, fmt.Sprintf("%s (%s)", pod, text.Some(homes)))
		case len(homes) == 0 || !unbound || s.Known.Nodes[state.Named(homes[0])] == nil:
		default:
			d := s.Demand(pod)
			if fault := s.Check(d, &whatif.Node{ID: s.Nodes.IDOf(homes[0])}, whatif.WithHolds); fault.Reason != placement.Fits {
				stuck = append(stuck, fmt.Sprintf("%s (node %s: %s)", pod, homes[0], fault.Message(d)))
			} else {
				waiting = append(waiting, fmt.Sprintf("%s (node %s)", pod, homes[0]))
			}
		}
	}
	s.foundSome("provisioning", problem, "these pods are half provisioned: one volume ties each to a node that cannot take its other claims", stuck,
		"Free or add disk on that node. Or, if the bound claim has no data that you need, delete the pod and its claims so that all are placed together.")
	s.foundSome("provisioning", problem, "these pods have local volumes on different nodes, so no node can run them", split,
		"Copy the data to one node, or delete the claim whose data you can do without.")
	s.foundSome("provisioning", note, "these pods are half provisioned: one volume is made, and another is still to come", waiting,
		"That is normal for a short time. If it lasts, run berth explain on the pod.")
	if lack := s.Cluster.Lack(object.KindPod, object.KindClaim, object.KindVolume); lack != "" {
		s.found("provisioning", note, "half-provisioned pods may have been missed: "+lack, "")
	}
	s.passIfNothingFound("provisioning", "no pending pod is half provisioned")
}

// homesOf lists the nodes that have a pod's local volumes, and reports whether it has a claim without a volume.
func (s *storage) homesOf(pod *object.Pod) (homes []string, unbound bool) {
	for _, volume := range pod.Volumes {
		claim := s.Known.Claims[pod.ClaimOf(volume)]
		if claim == nil || claim.Volume == "" {
			unbound = true
		} else if v := s.VolumeOf(claim); v != nil && s.Nodes.HomeOf(v) != "" {
			lists.Include(&homes, s.Nodes.HomeOf(v))
		}
	}
	return homes, unbound
}

// foundSome makes a finding that lists the first few names, if there are any.
func (e *examination) foundSome(check string, status status, message string, names []string, fix string) {
	if slices.Sort(names); len(names) > 0 {
		e.found(check, status, message+": "+text.Some(names), fix)
	}
}
