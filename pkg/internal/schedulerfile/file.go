// Package schedulerfile reads a KubeSchedulerConfiguration into Kubernetes' own types, and checks the
// keys that berth has people write. Plugins are left to kube-scheduler, and reported as not checked.
package schedulerfile

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// A File is one configuration and the verdict on it.
type File struct {
	// Config has at least one profile, and each has a name. It is nil if a value could not be decoded.
	Config *configv1.KubeSchedulerConfiguration
	// Faults each keep kube-scheduler from starting.
	Faults []Fault
	// Doubts may do so, depending on its build, its feature gates or files on its host.
	Doubts []Fault
}

// A Fault is something wrong in a file, and what to do about it.
type Fault struct{ Message, Fix string }

func (f *File) fault(fix, format string, args ...any) {
	f.Faults = append(f.Faults, Fault{fmt.Sprintf(format, args...), fix})
}

func (f *File) doubt(fix, format string, args ...any) {
	f.Doubts = append(f.Doubts, Fault{fmt.Sprintf(format, args...), fix})
}

// Profile is nil if the file has none of that name. As in a pod, no name means the default scheduler.
func (f *File) Profile(name string) *configv1.KubeSchedulerProfile {
	name = cmp.Or(name, corev1.DefaultSchedulerName)
	if f.Config == nil {
		return nil
	}
	i := slices.IndexFunc(f.Config.Profiles, func(p configv1.KubeSchedulerProfile) bool { return *p.SchedulerName == name })
	if i < 0 {
		return nil
	}
	return &f.Config.Profiles[i]
}

// Args returns a profile's arguments of the given type, which are empty if it sets none.
func Args[T configv1.DefaultPreemptionArgs | configv1.NodeResourcesFitArgs](profile *configv1.KubeSchedulerProfile) *T {
	for _, plugin := range profile.PluginConfig {
		if args, ok := any(plugin.Args.Object).(*T); ok {
			return args
		}
	}
	return new(T)
}
