package doctor

import (
	"cmp"
	"fmt"
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/internal/text"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// checkEntry returns berth's storage entry, or nil if there is none.
func (e *examination) checkEntry(config *configv1.KubeSchedulerConfiguration) *configv1.Extender {
	at := storageEntry(config.Extenders)
	if at < 0 {
		message := "kube-scheduler has no extender entry for berth"
		if waiting := e.pendingPods(true); len(waiting) > 0 {
			message += fmt.Sprintf(", so pods that request %s stay Pending: %s", e.domain.Resource(), text.Some(waiting))
		}
		e.found("entry", problem, message, "Add the entry that berth scheduler-config --url URL prints, and restart kube-scheduler.")
		return nil
	}
	entry, before := &config.Extenders[at], len(e.Findings)
	if slices.ContainsFunc(config.Extenders[at+1:], func(later configv1.Extender) bool { return later.FilterVerb != "" }) {
		e.found("order", problem, "berth is not the last filter, so it holds room for pods that a later one turns down",
			"Move berth's entry after every other that has a filterVerb.")
	}
	if entry.Ignorable {
		e.found("ignorable", problem, "the entry is ignorable, so kube-scheduler skips the disk check whenever berth says to wait",
			"Remove ignorable: true from the storage entry.")
	}
	if entry.NodeCacheCapable && entry.PreemptVerb == "" {
		e.found("preemption", note, "without a preemptVerb, pods can be evicted from a node on which the disk does not fit", "Add preemptVerb: preempt.")
	}
	e.checkManagedResources(config.Extenders, at)
	if len(e.Findings) == before {
		e.found("entry", passed, "the storage entry is the last filter and is not ignorable", "")
	}
	return entry
}

// storageEntry prefers the filter that manages TopoLVM's resource to any other with berth's verb.
func storageEntry(extenders []configv1.Extender) int {
	at := -1
	for i, entry := range extenders {
		if entry.FilterVerb != string(engine.Predicate) {
			continue
		}
		if managed(entry, placement.CurrentDomain) != nil || managed(entry, placement.LegacyDomain) != nil {
			return i
		}
		if len(entry.ManagedResources) == 0 {
			at = i
		}
	}
	return at
}

func managed(entry configv1.Extender, domain placement.Domain) *configv1.ExtenderManagedResource {
	i := slices.IndexFunc(entry.ManagedResources, func(r configv1.ExtenderManagedResource) bool { return r.Name == domain.Resource() })
	if i < 0 {
		return nil
	}
	return &entry.ManagedResources[i]
}

func (e *examination) checkManagedResources(extenders []configv1.Extender, at int) {
	if len(extenders[at].ManagedResources) == 0 {
		return
	}
	resource := e.domain.Resource()
	switch own := managed(extenders[at], e.domain); {
	case own == nil:
		e.found("prefix", problem, "the entry does not manage "+resource+", the name that this cluster uses",
			"Print the entry again, with USE_LEGACY set as it is for TopoLVM.")
	case !own.IgnoredByScheduler:
		e.found("entry", problem, "kube-scheduler looks for "+resource+" on nodes, and finds none", "Set ignoredByScheduler: true.")
	}
	for i, other := range extenders {
		if i != at && managed(other, e.domain) != nil {
			e.found("entry", problem, "two entries manage "+resource+", so kube-scheduler will not start", "Remove the one that is not berth's.")
		}
	}
	if bypassing := e.pendingPods(false); len(bypassing) > 0 {
		e.found("bypass", note, "these pods need local storage but do not request "+resource+", so berth is not asked: "+text.Some(bypassing),
			"Have them request it, or give them a second scheduler (scheduler-config --scheduler-name).")
	}
}

// pendingPods lists those that request TopoLVM's resource, or else those that have demand without doing so.
func (e *examination) pendingPods(requesting bool) []string {
	var names []string
	for _, pod := range inspect.All[*object.Pod](e.Cluster) {
		if pod.NodeName == "" && slices.Contains(pod.Requested, e.domain) == requesting && (requesting || e.Cluster.Engine.UsesLedger(pod)) {
			names = append(names, pod.String())
		}
	}
	return names
}

func (e *examination) checkSampling(config *configv1.KubeSchedulerConfiguration) {
	profiles := config.Profiles
	if len(profiles) == 0 {
		profiles = make([]configv1.KubeSchedulerProfile, 1)
	}
	for _, profile := range profiles {
		if percentage := cmp.Or(profile.PercentageOfNodesToScore, config.PercentageOfNodesToScore); percentage == nil || *percentage < 100 {
			e.found("sampling", problem, "above 100 nodes kube-scheduler shows berth only a sample, so a pod can wait while a node has room",
				"Set percentageOfNodesToScore: 100, and no lower value in a profile.")
			return
		}
	}
	e.found("sampling", passed, "every node is scored", "")
}
