package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

const sameNodePath = "/same-node"

func (e *examination) checkEntry(s *scheduler) {
	extenders, before := s.Config.Extenders, len(e.Findings)
	at := storageEntry(extenders)
	for i, entry := range extenders {
		if i == at || isSameNode(entry) {
			e.checkRoutes(i, entry)
		}
	}
	if at < 0 {
		message := "kube-scheduler has no extender entry for berth"
		if waiting := e.pendingNames(func(pod *object.Pod) bool { return slices.Contains(pod.Requested, e.domain) }); len(waiting) > 0 {
			message += fmt.Sprintf(", so pods that request %s stay Pending: %s", e.domain.Resource(), text.Some(waiting))
		}
		e.found("entry", problem, message, "Add the entry that berth scheduler-config --every-pod --url URL prints, and restart kube-scheduler.")
		return
	}
	s.entry = &extenders[at]
	e.checkOrder(extenders, at)
	sees := "sees every pod"
	if !s.seesEveryPod() {
		sees = "is not ignorable"
		e.checkManagedEntry(*s.entry)
	} else if !isRelays(s.entry) {
		e.checkStrictEntry(s)
	}
	if len(e.Findings) == before && len(s.Faults) == 0 {
		e.found("entry", passed, "the storage entry is the last filter and "+sees, "")
	}
}

// checkOrder rests on this: kube-scheduler runs the ignorable entries after all the others, whatever their place in the file.
func (e *examination) checkOrder(extenders []configv1.Extender, at int) {
	const harm = ", so it holds room for pods that a later one turns down"
	for i, other := range extenders {
		switch own := extenders[at]; {
		case i == at || other.FilterVerb == "":
		case other.Ignorable && !own.Ignorable:
			e.found("order", problem, fmt.Sprintf("extenders[%d] is ignorable, and kube-scheduler runs such entries after the others: berth is not the last filter%s", i, harm),
				"Remove ignorable: true from that entry, and keep berth's below it.")
		case other.Ignorable == own.Ignorable && i > at:
			e.found("order", problem, "berth is not the last filter"+harm, "Move berth's entry after every other that has a filterVerb.")
		}
	}
}

// checkStrictEntry is for an entry that does not lead to a relay.
func (e *examination) checkStrictEntry(s *scheduler) {
	if s.seesEveryPod() && !s.entry.Ignorable && s.Profile(corev1.DefaultSchedulerName) != nil {
		e.found("ignorable", problem, "the default scheduler shows berth every pod and is not allowed to skip it, so berth's own pods could not start",
			"Run berth relay and print the entries with berth scheduler-config --every-pod --relay, or set ignorable: true.")
	}
}

// storageEntry picks the entry that looks most like berth's, so that one with a wrong verb is still found. It is -1 if none does.
func storageEntry(extenders []configv1.Extender) int {
	at, best := -1, 0
	for i, entry := range extenders {
		asks := entry.FilterVerb == string(engine.Predicate)
		manages := managed(entry, placement.CurrentDomain) != nil || managed(entry, placement.LegacyDomain) != nil
		everyPod := len(entry.ManagedResources) == 0 && !isSameNode(entry)
		hinted := strings.Contains(entry.URLPrefix, berthApp) || entry.NodeCacheCapable && entry.PreemptVerb == string(engine.Preempt)
		signs := []bool{everyPod && hinted, everyPod && asks, manages, everyPod && hinted && asks, manages && asks}
		for likeness, shown := range signs {
			if shown && likeness >= best {
				at, best = i, likeness
			}
		}
	}
	return at
}

func hasSameNodePrefix(entry configv1.Extender) bool {
	return strings.HasSuffix(strings.TrimRight(entry.URLPrefix, "/"), sameNodePath)
}

func isSameNode(entry configv1.Extender) bool {
	return hasSameNodePrefix(entry) || entry.PrioritizeVerb == string(engine.SameNode)
}

// checkRoutes finds what kube-scheduler accepts, and berth then answers with 404.
func (e *examination) checkRoutes(index int, entry configv1.Extender) {
	if _, err := settings.ParseURL(entry.URLPrefix); err != nil {
		e.found("entry", problem, fmt.Sprintf("the urlPrefix of extenders[%d] leads nowhere: %v", index, err), "Write berth's URL, with http:// before it.")
	}
	filter, prioritize, preempt := engine.Predicate, engine.Prioritize, engine.Preempt
	switch {
	case hasSameNodePrefix(entry):
		filter, preempt = "", ""
	case isSameNode(entry):
		prioritize = engine.SameNode
	case entry.FilterVerb == "":
		e.found("verbs", problem, fmt.Sprintf("extenders[%d] has no filterVerb, so no node is turned down for lack of disk", index), "Add filterVerb: predicate.")
	}
	for _, verb := range []struct {
		key, got string
		want     engine.Verb
	}{
		{"filterVerb", entry.FilterVerb, filter}, {"prioritizeVerb", entry.PrioritizeVerb, prioritize},
		{"preemptVerb", entry.PreemptVerb, preempt}, {"bindVerb", entry.BindVerb, ""},
	} {
		if verb.got == "" || verb.got == string(verb.want) {
			continue
		}
		fix := fmt.Sprintf("Write %s: %s.", verb.key, verb.want)
		if verb.want == "" {
			fix = "Remove " + verb.key + " from that entry."
		}
		e.found("verbs", problem, fmt.Sprintf("berth has no route for %s %.64q in extenders[%d]", verb.key, verb.got, index), fix)
	}
}

func managed(entry configv1.Extender, domain placement.Domain) *configv1.ExtenderManagedResource {
	i := slices.IndexFunc(entry.ManagedResources, func(r configv1.ExtenderManagedResource) bool { return r.Name == domain.Resource() })
	if i < 0 {
		return nil
	}
	return &entry.ManagedResources[i]
}

func (e *examination) checkManagedEntry(entry configv1.Extender) {
	if entry.Ignorable {
		e.found("ignorable", problem, "the entry is ignorable, so kube-scheduler skips the disk check whenever berth says to wait",
			"Remove ignorable: true from the storage entry.")
	}
	switch own := managed(entry, e.domain); {
	case own == nil:
		e.found("prefix", problem, "the entry does not manage "+e.domain.Resource()+", the name that this cluster uses",
			"Print the entry again, with USE_LEGACY set as it is for TopoLVM.")
	case !own.IgnoredByScheduler:
		e.found("entry", problem, "kube-scheduler looks for "+e.domain.Resource()+" on nodes, and finds none", "Set ignoredByScheduler: true.")
	}
}
