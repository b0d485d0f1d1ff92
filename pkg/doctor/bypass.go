package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/admission"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/internal/placeholder"
	"github.com/berth/berth/pkg/internal/schedulerfile"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const bypassFix = "Install the chart, which routes such pods to a second scheduler, or give kube-scheduler what berth scheduler-config --every-pod prints."

// A gap is why berth is not asked about a pod. The zero value means that it is.
type gap struct{ cause, fix string }

func (e *examination) bypassStatus() status {
	if e.AllowBypass {
		return note
	}
	return problem
}

// checkBypass finds out whether new pods with local claims reach berth. Where no dry run can show it, it goes by the evidence.
func (e *examination) checkBypass(ctx context.Context) {
	if !slices.ContainsFunc(e.schedulers, func(s *scheduler) bool { return s.entry != nil }) {
		return // That is a problem already.
	}
	classes := e.countedClasses()
	if len(classes) == 0 {
		e.found("bypass", note, "berth counts no StorageClass: none is TopoLVM's, or waits for its first consumer and has capacity published by node", "")
	}
	pendingStatus, pendingFix := note, "Once new pods reach berth, delete these so that they are made anew."
	if e.Cluster.Connection == nil {
		e.found("bypass", note, "a snapshot allows no dry run, so whether new pods reach berth was not checked", "Run doctor with a kubeconfig.")
	}
	if e.Cluster.Connection == nil || !e.tryPods(ctx, classes) {
		pendingStatus, pendingFix = e.bypassStatus(), bypassFix+" "+pendingFix
		e.checkOtherDrivers(classes)
	}
	// A pod of which it is only known that its claim is missing has no needs.
	view := e.Cluster.Engine.View()
	pods := e.pendingNames(func(pod *object.Pod) bool { return e.gapOf(pod, nil) != gap{} && len(view.DiskDemand(pod).Needs) > 0 })
	e.foundSome("bypass", pendingStatus, "these pending pods need local storage, but berth is not asked about them", pods, pendingFix)
}

func (e *examination) countedClasses() []*object.StorageClass {
	return slices.DeleteFunc(inspect.All[*object.StorageClass](e.Cluster), func(class *object.StorageClass) bool {
		return !e.Cluster.Engine.DiskOf(&object.ClaimSpec{Class: &class.Name}).Counted
	})
}

// pending is the pods that wait for a node.
func (e *examination) pending() []*object.Pod {
	return slices.DeleteFunc(inspect.All[*object.Pod](e.Cluster), func(pod *object.Pod) bool { return pod.NodeName != "" || pod.Finished })
}

func (e *examination) pendingNames(matches func(*object.Pod) bool) []string {
	var names []string
	for _, pod := range e.pending() {
		if matches(pod) {
			names = append(names, pod.String())
		}
	}
	return names
}

// checkOtherDrivers rests on this: only TopoLVM's webhook adds the managed resource, and only for its own classes.
func (e *examination) checkOtherDrivers(classes []*object.StorageClass) {
	if s := e.schedulerNamed(cmp.Or(e.Settings.RouteTo, corev1.DefaultSchedulerName)); s == nil || s.entry == nil || s.seesEveryPod() {
		return
	}
	for _, class := range classes {
		if class.Provisioner != string(e.domain) {
			e.found("bypass", e.bypassStatus(), fmt.Sprintf("StorageClass %s is not TopoLVM's, so its pods do not request %s and pass berth by", class.Name, e.domain.Resource()), bypassFix)
		}
	}
}

// tryPods is false if some dry run was refused.
func (e *examination) tryPods(ctx context.Context, classes []*object.StorageClass) (complete bool) {
	namespace := e.chooseNamespace(ctx)
	gaps, reached, complete := map[gap][]*object.StorageClass{}, map[string][]*object.StorageClass{}, true
	for _, class := range append(slices.Clone(classes), nil) { // The last pod's claim does not exist yet.
		pod, status, err := e.dryRun(ctx, namespace, probePod(class))
		if err != nil {
			e.refused(namespace, err)
			complete = false
			break
		}
		if status != nil {
			e.statuses = append(e.statuses, *status)
			// Of a scheduler that is known only by its file, berth has watched the Lease and doctor has not.
			if s := e.schedulerNamed(status.RouteTo); status.RouteTo != "" && !status.Routing && s != nil && s.deployment == nil {
				s.down = true
			}
		}
		if g := e.gapOf(pod, status); g != (gap{}) {
			gaps[g] = append(gaps[g], class)
		} else if e.checkIgnored(pod) {
			reached[pod.SchedulerName] = append(reached[pod.SchedulerName], class)
		}
	}
	if len(classes) == 0 {
		return complete
	}
	for _, g := range slices.SortedFunc(maps.Keys(gaps), func(a, b gap) int { return cmp.Compare(a.cause, b.cause) }) {
		e.found("bypass", e.bypassStatus(), fmt.Sprintf("in namespace %s, %s would pass berth by: %s", namespace, describe(gaps[g]), g.cause), g.fix)
	}
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		goes := fmt.Sprintf("in namespace %s, %s goes to %s", namespace, describe(reached[name]), name)
		switch s := e.schedulerNamed(name); {
		case s.down:
			e.found("bypass", problem, goes+", which is not running", "Start it, and set route-lease so that routing stops while it is down.")
		case len(s.Faults) > 0:
			e.found("bypass", note, goes+", whose configuration must be corrected first", "")
		case s.deployment == nil && name != corev1.DefaultSchedulerName && e.Settings.RouteLease.Name == "":
			e.found("bypass", note, goes+", but whether that scheduler runs was not checked", "Set route-lease, for berth and for doctor.")
		case complete:
			e.found("bypass", passed, goes+", whose entry in "+s.source+" shows it to berth", "")
		}
	}
	return complete
}

func (e *examination) chooseNamespace(ctx context.Context) string {
	if e.Namespace != "" {
		return e.Namespace
	}
	namespace := e.Cluster.Connection.Namespace()
	if s := e.schedulerNamed(corev1.DefaultSchedulerName); s != nil && s.seesEveryPod() {
		return namespace
	}
	selected, others := e.routedNamespaces(ctx)
	if len(others) > 0 {
		e.found("bypass", note, "berth's webhook is limited to some namespaces, so pods are not routed in "+text.Some(others),
			"If they use local disks, add them to the chart's routing.namespaces or routing.namespaceSelector.")
	}
	if len(selected) == 0 || slices.Contains(selected, namespace) {
		return namespace
	}
	return selected[0]
}

func (e *examination) refused(namespace string, err error) {
	if apierrors.IsInternalError(err) {
		e.found("bypass", problem, fmt.Sprintf("in namespace %s, a pod with a claim cannot be created: %v", namespace, err), "Check that the webhook which it names is running.")
		return
	}
	e.found("bypass", note, fmt.Sprintf("whether new pods reach berth was not checked, because a dry run in namespace %s was refused: %v", namespace, err),
		"Name a namespace in which you may create pods with --namespace.")
}

// describe takes the classes that probePod was given.
func describe(tried []*object.StorageClass) string {
	var classes, kinds []string
	for _, class := range tried {
		if class != nil {
			classes = append(classes, class.Name)
		}
	}
	if len(classes) > 0 {
		kinds = append(kinds, "with a claim of StorageClass "+text.Some(classes))
	}
	if len(classes) < len(tried) {
		kinds = append(kinds, "made before its claim")
	}
	return "a new pod " + strings.Join(kinds, " or one ")
}

// gapOf takes a pod as admission left it. webhook is nil unless berth's answered.
func (e *examination) gapOf(pod *object.Pod, webhook *admission.Status) gap {
	name := cmp.Or(pod.SchedulerName, corev1.DefaultSchedulerName)
	s := e.schedulerNamed(name)
	if s != nil && s.entry != nil && (s.seesEveryPod() || slices.ContainsFunc(pod.Requested, func(d placement.Domain) bool { return managed(*s.entry, d) != nil })) {
		return gap{}
	}
	if name == corev1.DefaultSchedulerName {
		switch {
		case e.Settings.RouteNone:
			return gap{"routing is turned off", "Set the chart's routing.pods=all, or route-pods."}
		case webhook != nil && webhook.RouteTo != "" && !webhook.Routing:
			return gap{"berth routes nothing while it does not see " + webhook.RouteTo + " renew its Lease", "Start that scheduler, and check route-lease and the sidecar's right to get it."}
		case webhook == nil && e.Settings.RouteTo != "":
			return gap{"berth's webhook did not answer, so it is not routed to " + e.Settings.RouteTo,
				"Check that berth is ready, that its webhook selects this namespace, and that the API server can reach the webhook and trusts its certificate."}
		}
	}
	switch {
	case s == nil:
		return gap{"it goes to " + name + ", which is in no configuration that was judged",
			"If that scheduler calls berth, pass its file with --scheduler-config. If not, set route-to to one that does, or install the chart."}
	case s.entry == nil:
		return gap{"it goes to " + name + ", which has no entry for berth", bypassFix}
	}
	return gap{"the entry is asked only about pods to which TopoLVM's webhook adds " + s.entry.ManagedResources[0].Name + ", and none was added", bypassFix}
}

// checkIgnored is false if the pod reaches a scheduler that looks for TopoLVM's resource on nodes.
func (e *examination) checkIgnored(pod *object.Pod) bool {
	s := e.schedulerNamed(pod.SchedulerName)
	fit := schedulerfile.Args[configv1.NodeResourcesFitArgs](s.Profile(pod.SchedulerName))
	ignored := fit.IgnoredResources
	// What the entries have kube-scheduler ignore replaces the profile's own list.
	var byEntries []string
	for _, entry := range s.Config.Extenders {
		for _, resource := range entry.ManagedResources {
			if resource.IgnoredByScheduler {
				byEntries = append(byEntries, resource.Name)
			}
		}
	}
	if len(byEntries) > 0 {
		ignored = byEntries
	}
	for _, domain := range pod.Requested {
		if slices.Contains(ignored, domain.Resource()) || slices.Contains(fit.IgnoredResourceGroups, string(domain)) {
			continue
		}
		if s.seesEveryPod() { // checkManagedEntry speaks for the other kind.
			e.found("entry", problem, "TopoLVM's webhook adds "+domain.Resource()+" to pods, and kube-scheduler finds none on nodes",
				"In the profile's pluginConfig, add "+string(domain)+" to the ignoredResourceGroups of NodeResourcesFit.")
		}
		return false
	}
	return true
}

// checkStranded names pods that wait for a scheduler that is not there. No other will ever place them.
func (e *examination) checkStranded() {
	routedTo := []string{e.Settings.RouteTo}
	for _, status := range e.statuses {
		routedTo = append(routedTo, status.RouteTo)
	}
	waiting := map[string][]string{}
	for _, pod := range e.pending() {
		if pod.SchedulerName != "" && pod.SchedulerName != corev1.DefaultSchedulerName && pod.SchedulerName != placeholder.Name {
			waiting[pod.SchedulerName] = append(waiting[pod.SchedulerName], pod.String())
		}
	}
	const fix = "Start that scheduler, or delete the pods so that they are made anew: a pod's schedulerName cannot be changed."
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		switch s := e.schedulerNamed(name); {
		case s != nil && s.down:
			e.found("stranded", problem, "these pods wait for "+name+", which is not running: "+text.Some(waiting[name]), fix)
		case s == nil && (slices.Contains(routedTo, name) || strings.Contains(name, berthApp)):
			e.found("stranded", note, "these pods wait for "+name+", and no such scheduler was found: "+text.Some(waiting[name]), fix)
		}
	}
}
