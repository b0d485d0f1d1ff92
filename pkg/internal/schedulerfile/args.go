package schedulerfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

func oneOf[T ~string](f *File, path string, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		f.fault(fmt.Sprintf("Write one of %q.", allowed), "%s is %.64q", path, value)
	}
}

func (f *File) qualified(path, name string) {
	if len(content.IsLabelKey(name)) > 0 {
		f.fault("Write it like the key of a label.", "%s has %.64q, which is not a qualified name", path, name)
	}
}

func (f *File) validateArgs(path string, args runtime.Object) {
	switch args := args.(type) {
	case *configv1.DefaultPreemptionArgs:
		percentage, absolute := args.MinCandidateNodesPercentage, args.MinCandidateNodesAbsolute
		within(f, path+".minCandidateNodesPercentage", percentage, 0, 100)
		within(f, path+".minCandidateNodesAbsolute", absolute, 0, unbounded)
		if percentage != nil && absolute != nil && *percentage == 0 && *absolute == 0 {
			f.fault("Set minCandidateNodesPercentage: 100.", "%s allows no candidate for preemption", path)
		}
	case *configv1.InterPodAffinityArgs:
		within(f, path+".hardPodAffinityWeight", args.HardPodAffinityWeight, 0, 100)
	case *configv1.NodeResourcesFitArgs:
		f.validateFit(path, args)
	case *configv1.NodeResourcesBalancedAllocationArgs:
		seen := map[string]bool{}
		for i, resource := range args.Resources {
			f.once(seen, path+".resources", resource.Name)
			within(f, fmt.Sprintf("%s.resources[%d].weight", path, i), &resource.Weight, 0, 1)
		}
	case *configv1.PodTopologySpreadArgs:
		f.validateSpread(path, args)
	case *configv1.NodeAffinityArgs:
		f.validateAffinity(path+".addedAffinity", cmp.Or(args.AddedAffinity, &corev1.NodeAffinity{}))
	case *configv1.VolumeBindingArgs:
		within(f, path+".bindTimeoutSeconds", args.BindTimeoutSeconds, 0, unbounded)
		if args.Shape != nil {
			f.validateShape(path+".shape", args.Shape)
			f.doubt("", "%s.shape is refused unless the feature gate StorageCapacityScoring is on", path)
		}
	case *configv1.DynamicResourcesArgs:
		if args.FilterTimeout != nil && args.FilterTimeout.Duration < 0 {
			f.fault("Write 0s or more.", "%s.filterTimeout is %v", path, args.FilterTimeout.Duration)
		}
		if args.BindingTimeout != nil {
			f.doubt("", "%s.bindingTimeout is refused by Kubernetes 1.34, and later needs a feature gate", path)
		}
	}
}

func (f *File) validateFit(path string, args *configv1.NodeResourcesFitArgs) {
	for _, name := range args.IgnoredResources {
		f.qualified(path+".ignoredResources", name)
	}
	for _, group := range args.IgnoredResourceGroups {
		if f.qualified(path+".ignoredResourceGroups", group); strings.Contains(group, "/") {
			f.fault("Keep only what comes before the slash.", "%s.ignoredResourceGroups has %.64q", path, group)
		}
	}
	strategy := args.ScoringStrategy
	if strategy == nil {
		return
	}
	path += ".scoringStrategy"
	oneOf(f, path+".type", strategy.Type, configv1.LeastAllocated, configv1.MostAllocated, configv1.RequestedToCapacityRatio)
	for i, resource := range strategy.Resources {
		within(f, fmt.Sprintf("%s.resources[%d].weight", path, i), &resource.Weight, 0, 100)
	}
	switch ratio := strategy.RequestedToCapacityRatio; {
	case strategy.Type == configv1.RequestedToCapacityRatio:
		f.validateShape(path+".requestedToCapacityRatio.shape", cmp.Or(ratio, &configv1.RequestedToCapacityRatioParam{}).Shape)
	case ratio != nil:
		f.doubt("Remove it.", "%s.requestedToCapacityRatio does not go with this type, which some versions refuse", path)
	}
}

func (f *File) validateShape(path string, shape []configv1.UtilizationShapePoint) {
	if len(shape) == 0 {
		f.fault("Add one, with a utilization and a score.", "%s has no point", path)
	}
	least := int64(0)
	for i, point := range shape {
		within(f, fmt.Sprintf("%s[%d].utilization", path, i), &point.Utilization, least, 100)
		within(f, fmt.Sprintf("%s[%d].score", path, i), &point.Score, 0, 10)
		least = int64(point.Utilization) + 1
	}
}

func (f *File) validateSpread(path string, args *configv1.PodTopologySpreadArgs) {
	defaulting := cmp.Or(args.DefaultingType, configv1.SystemDefaulting)
	oneOf(f, path+".defaultingType", defaulting, configv1.SystemDefaulting, configv1.ListDefaulting)
	if defaulting == configv1.SystemDefaulting && len(args.DefaultConstraints) > 0 {
		f.fault("Set defaultingType: List.", "%s has defaultConstraints beside the system's", path)
	}
	seen := map[string]bool{}
	for i, constraint := range args.DefaultConstraints {
		at := fmt.Sprintf("%s.defaultConstraints[%d]", path, i)
		within(f, at+".maxSkew", &constraint.MaxSkew, 1, unbounded)
		f.qualified(at+".topologyKey", constraint.TopologyKey)
		oneOf(f, at+".whenUnsatisfiable", constraint.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		f.once(seen, path+".defaultConstraints", constraint.TopologyKey+" "+string(constraint.WhenUnsatisfiable))
		if constraint.LabelSelector != nil {
			f.fault("Remove it: the selector is worked out for each pod.", "%s has a labelSelector", at)
		}
	}
}

func (f *File) validateAffinity(path string, affinity *corev1.NodeAffinity) {
	_, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil && err == nil {
		_, err = nodeaffinity.NewNodeSelector(required)
	}
	if err != nil {
		f.fault("Write it as you would a pod's nodeAffinity.", "%s is not valid: %v", path, err)
	}
}
