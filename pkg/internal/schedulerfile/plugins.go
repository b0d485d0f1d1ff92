package schedulerfile

import (
	"maps"
	"slices"
	"strings"

	configv1 "k8s.io/kube-scheduler/config/v1"
)

const multiPoint = "multiPoint"

// inTree maps each plugin of Kubernetes 1.34 to its extension points.
var inTree = map[string][]string{
	"DefaultBinder":                   {"bind"},
	"DefaultPreemption":               {"preEnqueue", "postFilter"},
	"DynamicResources":                {"preEnqueue", "preFilter", "filter", "postFilter", "reserve", "preBind"},
	"ImageLocality":                   {"score"},
	"InterPodAffinity":                {"preFilter", "filter", "preScore", "score"},
	"NodeAffinity":                    {"preFilter", "filter", "preScore", "score"},
	"NodeName":                        {"filter"},
	"NodePorts":                       {"preFilter", "filter"},
	"NodeResourcesBalancedAllocation": {"preScore", "score"},
	"NodeResourcesFit":                {"preFilter", "filter", "preScore", "score"},
	"NodeUnschedulable":               {"filter"},
	"NodeVolumeLimits":                {"preFilter", "filter"},
	"PodTopologySpread":               {"preFilter", "filter", "preScore", "score"},
	"PrioritySort":                    {"queueSort"},
	"SchedulingGates":                 {"preEnqueue"},
	"TaintToleration":                 {"filter", "preScore", "score"},
	"VolumeBinding":                   {"preFilter", "filter", "preScore", "score", "reserve", "preBind"},
	"VolumeRestrictions":              {"preFilter", "filter"},
	"VolumeZone":                      {"preFilter", "filter"},
}

// elsewhere has the plugins that some of Kubernetes 1.30 to 1.37 have and 1.34 has not, or has at fewer extension points.
var elsewhere = map[string][]string{
	"AzureDiskLimits": nil, "CinderLimits": nil, "EBSLimits": nil, "GCEPDLimits": nil,
	"DeferredPodScheduling": nil, "GangScheduling": nil, "NodeDeclaredFeatures": nil, "PodGroupPodsCount": nil, "TopologyPlacementGenerator": nil,
	"DynamicResources": {"preScore", "score", "postBind"}, "NodeName": {"preFilter"}, "NodeUnschedulable": {"preFilter"}, "TaintToleration": {"preFilter"},
}

func (f *File) validatePlugins(path string, p *configv1.Plugins) {
	if p == nil {
		return
	}
	sets := map[string]configv1.PluginSet{
		multiPoint: p.MultiPoint, "preEnqueue": p.PreEnqueue, "queueSort": p.QueueSort, "preFilter": p.PreFilter,
		"filter": p.Filter, "postFilter": p.PostFilter, "preScore": p.PreScore, "score": p.Score, "reserve": p.Reserve,
		"permit": p.Permit, "preBind": p.PreBind, "bind": p.Bind, "postBind": p.PostBind,
	}
	for _, point := range slices.Sorted(maps.Keys(sets)) {
		seen := map[string]bool{}
		for _, plugin := range sets[point].Enabled {
			f.once(seen, path+"."+point+".enabled", plugin.Name)
			f.validatePlugin(path+"."+point, point, plugin.Name)
		}
	}
	for _, needed := range [][2]string{{"queueSort", "PrioritySort"}, {"bind", "DefaultBinder"}} {
		point, plugin := needed[0], needed[1]
		inherited := !disables(sets[point], plugin) && (!disables(p.MultiPoint, plugin) || slices.ContainsFunc(p.MultiPoint.Enabled, mayBe(plugin)))
		if !inherited && len(sets[point].Enabled) == 0 {
			f.fault("Enable "+plugin+".", "%s has no %s plugin", path, point)
		}
	}
	if len(p.PlacementGenerate.Enabled)+len(p.PlacementGenerate.Disabled)+len(p.PlacementScore.Enabled)+len(p.PlacementScore.Disabled) > 0 {
		f.doubt("", "%s has placement plugins, which Kubernetes 1.34 refuses", path)
	}
}

// validatePlugin takes a name that is far from every known one for a plugin of another build.
func (f *File) validatePlugin(path, point, name string) {
	points, known := inTree[name]
	otherPoints, other := elsewhere[name]
	similar, distance := nearest(name, slices.Sorted(maps.Keys(inTree)))
	switch {
	case known && (point == multiPoint || slices.Contains(points, point)):
	case other && (!known || slices.Contains(otherPoints, point)):
		f.doubt("", "%s enables %s, which only some versions of Kubernetes accept there", path, name)
	case known:
		f.fault("Enable it under multiPoint, or under "+strings.Join(points, ", ")+".", "%s enables %s, which has no such extension point", path, name)
	case name == "SelectorSpread":
		f.fault("Remove it.", "%s enables %s, which Kubernetes no longer has", path, name)
	case distance <= 2 || name == "":
		f.fault("Correct it. The nearest real plugin is "+similar+".", "%s enables the unknown plugin %.64q", path, name)
	default:
		f.doubt("", "%s enables %.64q, which only a kube-scheduler built with that plugin accepts", path, name)
	}
}

func disables(set configv1.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Disabled, func(p configv1.Plugin) bool { return p.Name == name || p.Name == "*" })
}

// mayBe matches the named plugin, and any that is not Kubernetes' own and so could stand in for it.
func mayBe(name string) func(configv1.Plugin) bool {
	return func(p configv1.Plugin) bool { return p.Name == name || inTree[p.Name] == nil }
}
