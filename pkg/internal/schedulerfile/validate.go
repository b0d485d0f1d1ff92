package schedulerfile

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
)

const unbounded = math.MaxInt64

// within passes a value that is left to its default.
func within[T int32 | int64](f *File, path string, value *T, least, most int64) {
	switch {
	case value == nil || int64(*value) >= least && int64(*value) <= most:
	case most == unbounded:
		f.fault(fmt.Sprintf("Write %d or more.", least), "%s is %d", path, *value)
	default:
		f.fault(fmt.Sprintf("Write a number from %d to %d.", least, most), "%s is %d", path, *value)
	}
}

// once is given a map that lasts for one list.
func (f *File) once(seen map[string]bool, path, name string) {
	if seen[name] {
		f.fault("Keep one of them.", "%s has %.64q twice", path, name)
	}
	seen[name] = true
}

func (f *File) validate() {
	c := f.Config
	within(f, "parallelism", c.Parallelism, 1, unbounded)
	within(f, "percentageOfNodesToScore", c.PercentageOfNodesToScore, 0, 100)
	within(f, "clientConnection.burst", &c.ClientConnection.Burst, 0, unbounded)
	within(f, "podInitialBackoffSeconds", c.PodInitialBackoffSeconds, 1, unbounded)
	within(f, "podMaxBackoffSeconds", cmp.Or(c.PodMaxBackoffSeconds, new(int64(10))), *cmp.Or(c.PodInitialBackoffSeconds, new(int64(1))), unbounded)
	f.validateElection()
	f.validateExtenders()

	names := map[string]bool{}
	for i, profile := range c.Profiles {
		path := fmt.Sprintf("profiles[%d]", i)
		if *profile.SchedulerName == "" {
			f.fault("Give it one, such as "+corev1.DefaultSchedulerName+".", "%s has no schedulerName", path)
		} else {
			f.once(names, "profiles", *profile.SchedulerName)
		}
		within(f, path+".percentageOfNodesToScore", profile.PercentageOfNodesToScore, 0, 100)
		if profile.Plugins != nil {
			f.leaveUnchecked(path + ".plugins")
		}
		configured := map[string]bool{}
		for j, plugin := range profile.PluginConfig {
			f.once(configured, path+".pluginConfig", plugin.Name)
			if !isLikeOurs(plugin.Args.Object) {
				f.leaveUnchecked(fmt.Sprintf("%s.pluginConfig[%d].args", path, j))
			}
		}
	}
}

func (f *File) leaveUnchecked(path string) {
	f.doubt("This checks them, and starts no scheduler: kube-scheduler --config FILE --write-config-to /dev/null",
		"the values of %s were not checked", path)
}

// isLikeOurs reports whether a plugin has no arguments beyond those that berth scheduler-config prints.
func isLikeOurs(args runtime.Object) bool {
	switch args := args.(type) {
	case *configv1.DefaultPreemptionArgs:
		return args.MinCandidateNodesAbsolute == nil && ptr.Deref(args.MinCandidateNodesPercentage, 100) == 100
	case *configv1.NodeResourcesFitArgs:
		packing := &configv1.ScoringStrategy{Type: configv1.MostAllocated}
		return args.IgnoredResourceGroups == nil && reflect.DeepEqual(cmp.Or(args.ScoringStrategy, packing), packing) &&
			!slices.ContainsFunc(args.IgnoredResources, func(name string) bool { return !isExtendedResource(name) })
	}
	return args == nil
}

// An Election is a configuration's leader election, with kube-scheduler's defaults.
type Election struct {
	On                     bool
	Namespace, Name        string
	Lease, Deadline, Retry time.Duration
}

// Election needs a Config.
func (f *File) Election() Election {
	e := f.Config.LeaderElection
	return Election{
		On:        e.LeaderElect == nil || *e.LeaderElect,
		Namespace: cmp.Or(e.ResourceNamespace, configv1.SchedulerDefaultLockObjectNamespace),
		Name:      cmp.Or(e.ResourceName, configv1.SchedulerDefaultLockObjectName),
		Lease:     cmp.Or(e.LeaseDuration.Duration, 15*time.Second),
		Deadline:  cmp.Or(e.RenewDeadline.Duration, 10*time.Second),
		Retry:     cmp.Or(e.RetryPeriod.Duration, 2*time.Second),
	}
}

func (f *File) validateElection() {
	e := f.Election()
	if !e.On {
		return
	}
	if lock := f.Config.LeaderElection.ResourceLock; lock != "" && lock != "leases" {
		f.fault("Write leases.", "leaderElection.resourceLock is %.64q", lock)
	}
	if e.Retry <= 0 || e.Deadline <= e.Retry*6/5 || e.Lease <= e.Deadline {
		f.fault("Make retryPeriod positive, renewDeadline more than 1.2 times as long, and leaseDuration longer still.",
			"leaderElection has retryPeriod %v, renewDeadline %v and leaseDuration %v", e.Retry, e.Deadline, e.Lease)
	}
}

func (f *File) validateExtenders() {
	managed, binders := map[string]bool{}, 0
	for i, entry := range f.Config.Extenders {
		path := fmt.Sprintf("extenders[%d]", i)
		if entry.PrioritizeVerb != "" && entry.Weight <= 0 {
			f.fault("Set weight: 1, or more.", "%s has a prioritizeVerb but no positive weight", path)
		}
		if entry.BindVerb != "" {
			binders++
		}
		for _, resource := range entry.ManagedResources {
			if !isExtendedResource(resource.Name) {
				f.fault("Write a name with a domain other than kubernetes.io, such as topolvm.io/capacity.",
					"%s manages %.64q, which is not an extended resource", path, resource.Name)
			} else if managed[resource.Name] {
				f.fault("Remove the one that is not berth's.", "two entries manage %s", resource.Name)
			}
			managed[resource.Name] = true
		}
		if tls := entry.TLSConfig; tls != nil {
			hasCA := tls.CAFile != "" || len(tls.CAData) > 0
			if hasCA && tls.Insecure {
				f.fault("Remove insecure.", "%s.tlsConfig is insecure and also has a certificate authority", path)
			} else if hasCA || tls.CertFile != "" || len(tls.CertData) > 0 {
				f.doubt("", "the certificates of %s.tlsConfig were not checked", path)
			}
		}
	}
	if binders > 1 {
		f.fault("Keep bindVerb in one entry at most.", "%d entries have a bindVerb", binders)
	}
}

func isExtendedResource(name string) bool {
	return strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) &&
		!strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix) && len(content.IsLabelKey(corev1.DefaultResourceRequestsPrefix+name)) == 0
}
