package whatif

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/placement"
)

// Message is the fault as the pod's events have it.
func (f Fault) Message(d *Demand) string { return string(f.Reason) + ": " + f.detail(d) }

func (f Fault) detail(d *Demand) string {
	switch {
	case f.Detail != "":
		return f.Detail
	case f.Reason == placement.NotReady && f.Class == "":
		return "the node is not known yet"
	case f.Reason == placement.NotReady:
		return f.Class + " is not known yet on the node"
	case f.Reason == placement.AwayFromRunner:
		return "it goes there"
	case f.Class == "" && d.Job != nil:
		return "the runner needs " + d.Kept.own.String() + " and its job " + d.Job.String()
	case f.Class == "" && d.Kept != nil:
		return "the pod needs " + d.Kept.own.String()
	case f.Reason == placement.OverMaximum:
		return f.Class + " needs a volume of " + placement.FormatSize(f.Bytes)
	case f.Bytes == 0 || f.Reason == placement.NoAnnotation || f.Reason == placement.BadAnnotation:
		return f.Class
	}
	return f.Class + " needs " + placement.FormatSize(f.Bytes)
}

// Describe words one of kube-scheduler's objections. The reason is the same for every node that fails so, and the detail is this one's.
func Describe(f filters.Failure) (reason, detail string) {
	switch f.Rule {
	case filters.Cordon:
		return "cordoned", ""
	case filters.Taint:
		return "untolerated taint " + f.Subject, ""
	case filters.NodeSelector:
		return "not matched by the pod's nodeSelector", ""
	case filters.NodeAffinity:
		return "not matched by the pod's node affinity", ""
	case filters.Resource:
		name := corev1.ResourceName(f.Subject)
		if name == corev1.ResourcePods {
			return "too many pods", ""
		}
		return "not enough " + ResourceName(f.Subject),
			fmt.Sprintf("the pod requests %s of %s, and %s is left", amounts.Format(name, f.Need), ResourceName(f.Subject), amounts.Format(name, f.Free))
	case filters.HostPort:
		return fmt.Sprintf("host port %d/%s is in use", f.Need, f.Subject), "the port is used by pod " + f.Other.String()
	case filters.Affinity:
		return "required pod affinity finds no pod with the same " + f.Subject, ""
	case filters.AntiAffinity:
		return "ruled out by pod anti-affinity on " + f.Subject, "kept apart from pod " + f.Other.String()
	case filters.Spread:
		if f.Need == 0 {
			return "no label " + f.Subject + ", which the pod's topology spread needs", ""
		}
		return "topology spread over " + f.Subject, fmt.Sprintf("the skew would be %d, and maxSkew is %d", f.Need, f.Free)
	case filters.SinglePod:
		return "claim " + f.Subject + " is ReadWriteOncePod, and in use by pod " + f.Other.String(), ""
	case filters.VolumeLimit:
		return "over the volume limit of driver " + f.Subject, fmt.Sprintf("the pod needs %d more attached, and the limit leaves %d", f.Need, f.Free)
	case filters.VolumeZone:
		return "outside the zone that the labels of volume " + f.Subject + " name", ""
	case filters.Topology:
		return "outside the allowedTopologies of StorageClass " + f.Subject, ""
	case filters.NoVolume:
		return "no Available volume of StorageClass " + f.Subject + " matches", ""
	case filters.NoCapacity:
		return "no CSIStorageCapacity for StorageClass " + f.Subject, ""
	case filters.Capacity:
		return "the CSIStorageCapacity of StorageClass " + f.Subject + " is below " + placement.FormatSize(uint64(f.Need)), ""
	}
	return string(f.Rule), ""
}

// ResourceName is how a sentence calls a resource.
func ResourceName(name string) string {
	if name == string(corev1.ResourceCPU) {
		return "CPU"
	}
	return name
}
