package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/placeholder"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

// This file has the checks of how a second scheduler gets on with the rest of the cluster.

// secondProfiles has the names that pods give to reach a scheduler other than the default one.
func (e *examination) secondProfiles() (names []string) {
	for _, s := range e.schedulers {
		if s.Config == nil || s.Profile(corev1.DefaultSchedulerName) != nil {
			continue
		}
		for _, profile := range s.Config.Profiles {
			names = append(names, *profile.SchedulerName)
		}
	}
	return names
}

// checkSharing looks for nodes that are open to any pod of the default scheduler, and that the second one fills too.
func (e *examination) checkSharing(ctx context.Context) {
	second := e.secondProfiles()
	if len(second) == 0 || e.Settings.RouteNone {
		return
	}
	severity, cause, fix := e.bypassStatus(), "only some pods are routed", "Set the chart's routing.pods=all, or taint the nodes of the pods that need berth."
	if e.Settings.RouteAll {
		if e.Cluster.Connection == nil {
			return
		}
		selected, others := e.routedNamespaces(ctx)
		if len(selected) > 0 && len(others) == 0 {
			e.found("sharing", passed, "the webhook selects every namespace but the system's, and routes all pods, so one scheduler fills the nodes", "")
		}
		if len(others) == 0 {
			return
		}
		severity, cause, fix = note, "pods are not routed in "+text.Some(others), "Route every namespace once you have tried berth."
	}
	if shared := e.sharedNodes(second); len(shared) > 0 {
		e.found("sharing", severity, fmt.Sprintf("%s, so %s and the default scheduler share the nodes %s. Each can refill room that the other has just "+
			"made by preemption, and together they can overfill a node", cause, second[0], text.Some(shared)), fix)
	} else {
		e.found("sharing", passed, "every node that publishes local disk, or runs a pod of "+second[0]+", has a taint", "")
	}
}

func (e *examination) sharedNodes(second []string) (shared []string) {
	used := map[string]bool{}
	for _, pod := range inspect.All[*object.Pod](e.Cluster) {
		used[pod.NodeName] = used[pod.NodeName] || !pod.Finished && slices.Contains(second, pod.SchedulerName)
	}
	for _, room := range e.Cluster.Engine.Rooms() {
		used[room.Node] = true
	}
	ordinary := filters.Compile(&object.Pod{})
	for _, node := range inspect.All[*object.Node](e.Cluster) {
		if used[node.Name] && len(ordinary.Check(node)) == 0 {
			shared = append(shared, node.Name)
		}
	}
	return shared
}

// checkJobsProfile finds a name that pods would wait for in vain, and jobs that are sent to a profile which samples.
func (e *examination) checkJobsProfile() {
	s, jobs := e.schedulerNamed(e.Settings.RouteTo), cmp.Or(e.Settings.RouteJobsTo, e.Settings.RouteTo)
	switch {
	case e.Settings.RouteTo == "" || s == nil:
	case s.Profile(jobs) == nil:
		e.found("sampling", problem, "route-jobs-to is "+jobs+", but "+s.source+" has no such profile, so jobs stay Pending",
			"Print the configuration with berth scheduler-config --jobs-profile.")
	case s.samples(*s.Profile(jobs)) && slices.ContainsFunc(s.Config.Extenders, isSameNode):
		e.found("sampling", problem, "jobs are routed to "+jobs+", which samples nodes, so above 100 nodes a job can miss its runner's",
			"Set route-jobs-to to the profile that has percentageOfNodesToScore: 100.")
	}
}

const allowedSchedulersFlag = "--allowed-scheduler-names"

// checkAutoscaler finds a cluster-autoscaler that cannot see the pods of some scheduler.
func (e *examination) checkAutoscaler(ctx context.Context) {
	if e.Cluster.Connection == nil {
		return
	}
	list, err := e.client().AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		e.found("autoscaler", note, "cluster-autoscaler's "+allowedSchedulersFlag+" was not checked: "+err.Error(), "")
		return
	}
	needed, seen := append([]string{corev1.DefaultSchedulerName}, e.secondProfiles()...), false
	if e.Settings.Autoscaler == settings.ClusterAutoscaler {
		needed = append(needed, placeholder.Name)
	}
	for i := range list.Items {
		for _, container := range list.Items[i].Spec.Template.Spec.Containers {
			allowed := strings.Join(flagsOf(container, allowedSchedulersFlag), ",")
			if allowed != "" || strings.Contains(container.Image, "cluster-autoscaler") {
				seen = true
				e.checkAllowedSchedulers(nameOf(&list.Items[i]), allowed, needed)
			}
		}
	}
	if !seen && e.Settings.Autoscaler == settings.ClusterAutoscaler {
		e.found("autoscaler", note, "cluster-autoscaler is not among the cluster's Deployments, so its "+allowedSchedulersFlag+" was not checked", "")
	}
}

func (e *examination) checkAllowedSchedulers(deployment, allowed string, needed []string) {
	hidden := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return allowed == "" || slices.Contains(strings.Split(allowed, ","), name) })
	if len(hidden) == 0 {
		e.found("autoscaler", passed, "no flag of Deployment "+deployment+" hides the pods of "+strings.Join(needed, ", "), "")
		return
	}
	e.found("autoscaler", problem, fmt.Sprintf("the %s of Deployment %s hides the pods of %s. No node is added for them, and one that runs only such pods "+
		"looks empty, and can be removed with its local volumes", allowedSchedulersFlag, deployment, strings.Join(hidden, ", ")),
		"Remove that flag, or list "+strings.Join(needed, ",")+" and any other scheduler.")
}
