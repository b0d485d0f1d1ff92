package doctor

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/pkg/internal/schedulerfile"
)

// A scheduler is a kube-scheduler whose configuration is known.
type scheduler struct {
	*schedulerfile.File
	// source names the configuration in a message.
	source string
	// deployment and image are set if it was found in the cluster, not given by the user.
	deployment *appsv1.Deployment
	image      string
	// entry is berth's storage entry, or nil.
	entry *configv1.Extender
	// down is set once it is known not to run.
	down bool
}

func (s *scheduler) seesEveryPod() bool { return s.entry != nil && len(s.entry.ManagedResources) == 0 }

// schedulerNamed is nil if no judged configuration has that profile.
func (e *examination) schedulerNamed(name string) *scheduler {
	for _, s := range slices.Backward(e.schedulers) { // What is deployed counts before a file of the same name.
		if s.Profile(name) != nil {
			return s
		}
	}
	return nil
}

// checkConfig needs no connection, and finds the storage entry for the other checks.
func (e *examination) checkConfig(s *scheduler) {
	for _, fault := range s.Faults {
		e.found("config", problem, "kube-scheduler will not start with "+s.source+": "+fault.Message, fault.Fix)
	}
	for _, doubt := range s.Doubts {
		e.found("config", note, "in "+s.source+", "+doubt.Message, doubt.Fix)
	}
	if len(s.Faults)+len(s.Doubts) == 0 {
		e.found("config", passed, "the keys and values of "+s.source+" are valid for kube-scheduler", "")
	}
	if s.Config == nil {
		return
	}
	if e.checkEntry(s); s.entry != nil {
		e.checkPreemption(s)
	}
	e.checkSampling(s)
}

func (e *examination) checkPreemption(s *scheduler) {
	if s.entry.PreemptVerb == "" {
		if s.entry.NodeCacheCapable {
			e.found("preemption", note, "without a preemptVerb, pods can be evicted from a node on which the disk does not fit", "Add preemptVerb: preempt.")
		}
		return
	}
	for i := range s.Config.Profiles {
		percentage := schedulerfile.Args[configv1.DefaultPreemptionArgs](&s.Config.Profiles[i]).MinCandidateNodesPercentage
		if percentage == nil || *percentage < 100 {
			e.found("preemption", note, "above 100 nodes kube-scheduler looks for victims on only some, and can miss the one that has the disk",
				"In each profile's pluginConfig, give DefaultPreemption minCandidateNodesPercentage: 100.")
		}
	}
}

func (s *scheduler) samples(profile configv1.KubeSchedulerProfile) bool {
	percentage := cmp.Or(profile.PercentageOfNodesToScore, s.Config.PercentageOfNodesToScore)
	return percentage == nil || *percentage < 100
}

func (e *examination) checkSampling(s *scheduler) {
	thorough := slices.DeleteFunc(slices.Clone(s.Config.Profiles), s.samples)
	switch {
	case len(thorough) == len(s.Config.Profiles):
		e.found("sampling", passed, "every node is scored", "")
	case len(thorough) > 0 && s.Profile(e.Settings.RouteTo) != nil && e.Settings.RouteTo != "":
		e.found("sampling", passed, "profile "+*thorough[0].SchedulerName+" scores every node", "")
	case len(thorough) > 0:
		e.found("sampling", note, "profile "+*thorough[0].SchedulerName+" scores every node, but whether job pods name it was not checked",
			"Set route-to and route-jobs-to, or schedulerName in the job pods' template.")
	case slices.ContainsFunc(s.Config.Extenders, isSameNode):
		e.found("sampling", problem, "above 100 nodes kube-scheduler shows berth only a sample, so a job can miss its runner's node",
			"Set percentageOfNodesToScore: 100, and no lower value in a profile.")
	default:
		e.found("sampling", passed, "nodes are sampled, which suits a configuration with no same-node entry", "")
	}
}
