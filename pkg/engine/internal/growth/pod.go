package growth

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// bootTime is how long a new node may take to start its driver, beside the lag of what that publishes.
const bootTime = 2 * time.Minute

// A Pod is a pending pod that needs disk, or room for its job.
type Pod struct {
	*object.Pod
	Demand *whatif.Demand
	// Tied is set if a source leaves the pod only nodes that exist.
	Tied bool
	// Patience is how long a new node may take to publish what the pod needs.
	Patience time.Duration

	// needs has those of the demand that take disk. newDisks has the free disk of a new node, where the settings give it.
	needs    []*whatif.Need
	newDisks map[state.Pool]uint64
	// newLabels selects the new nodes that have those disks, where the settings say.
	newLabels []corev1.NodeSelectorRequirement
	// reach has the conditions on nodes that come from its volumes and their classes.
	reach []*corev1.NodeSelector
}

// Read is false for a pod that needs no room, or is being given some.
func Read(v *whatif.View, pod *object.Pod, nodes Options) (_ Pod, waits bool) {
	p, lag := Pod{Pod: pod, Demand: v.Demand(pod), newDisks: map[state.Pool]uint64{}}, v.Ledger.Lags.Annotated
	for _, need := range p.Demand.Needs {
		for _, claim := range need.Claims {
			if claim.SelectedNode != "" || claim.HasOffers() {
				return p, false
			}
			if size := nodes.Disks[claim.StorageClass]; size > p.newDisks[need.Pool] {
				p.newDisks[need.Pool] = size
			}
			lists.Include(&p.newLabels, requirementsOf(nodes.Selectors[claim.StorageClass])...)
			p.Tied = p.Tied || claim.SourceNode != ""
		}
		if need.Bytes > 0 {
			p.needs = append(p.needs, need)
		}
		if need.Pool.Generic {
			lag = v.Ledger.Lags.Published
		}
	}
	for _, volume := range pod.Volumes {
		if reach := reachOf(v, v.ClaimOf(pod, volume)); reach != nil {
			p.reach = append(p.reach, reach)
		}
	}
	p.Patience = cmp.Or(nodes.Patience, bootTime+lag)
	return p, p.Demand.Obstacle.Reason == placement.Fits && (p.NeedsDisk() || p.Demand.Job != nil)
}

// NeedsDisk is false for a runner that needs only room for its job.
func (p *Pod) NeedsDisk() bool { return len(p.needs) > 0 }

// reachOf selects the nodes from which a claim's volume can be used, or is nil for all.
func reachOf(v *whatif.View, claim *object.Claim) *corev1.NodeSelector {
	switch volume := v.VolumeOf(claim); {
	case volume != nil:
		// One node may be all that a zone has, so only the class tells a local volume from a zonal one.
		_, local := v.Catalog.Classes[volume.Class]
		if node := v.Nodes.NodeOf(volume); volume.Node != "" || local && !v.Nodes.IsShared(volume.Class) && node != "" {
			return selectorOf(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{oneOf("metadata.name", node)}})
		}
		return volume.NodeAffinity()
	case claim != nil && claim.Volume == "":
		if class := v.Known.Classes[state.Named(v.Catalog.ClassNameOf(&claim.ClaimSpec))]; class != nil {
			return class.Topologies.Selector()
		}
	}
	return nil
}

var operators = map[selection.Operator]corev1.NodeSelectorOperator{
	selection.Equals: corev1.NodeSelectorOpIn, selection.DoubleEquals: corev1.NodeSelectorOpIn, selection.In: corev1.NodeSelectorOpIn,
	selection.NotEquals: corev1.NodeSelectorOpNotIn, selection.NotIn: corev1.NodeSelectorOpNotIn,
	selection.Exists: corev1.NodeSelectorOpExists, selection.DoesNotExist: corev1.NodeSelectorOpDoesNotExist,
	selection.GreaterThan: corev1.NodeSelectorOpGt, selection.LessThan: corev1.NodeSelectorOpLt,
}

func requirementsOf(selector string) (requirements []corev1.NodeSelectorRequirement) {
	parsed, _ := labels.ParseToRequirements(selector) // The settings have been checked.
	for _, r := range parsed {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: r.Key(), Operator: operators[r.Operator()], Values: r.ValuesUnsorted()})
	}
	return requirements
}

// knowsNewDisks reports whether the settings give every disk that the pod needs.
func (p *Pod) knowsNewDisks() bool {
	return !slices.ContainsFunc(p.needs, func(need *whatif.Need) bool { return p.newDisks[need.Pool] == 0 })
}

func (p *Pod) requests() amounts.List { return amounts.Requests(p.Pod).Plus(p.Demand.Job) }

func (p *Pod) bytes() (bytes uint64) {
	for _, need := range p.needs {
		bytes = placement.Add(bytes, need.Bytes)
	}
	return bytes
}

func (p *Pod) verdict() object.Verdict { return ptr.Deref(p.Backlog, object.Backlog{}).Verdict }
