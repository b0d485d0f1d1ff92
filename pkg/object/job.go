package object

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// JobRequestsAnnotation is where a runner pod says what its job will request.
const JobRequestsAnnotation = "berth.local/job-requests"

// maxJobRequests is longer than any good value.
const maxJobRequests = 200

// ClipJobRequests bounds the annotation's value, and keeps a bad one bad.
func ClipJobRequests(value string) string {
	if len(value) > maxJobRequests {
		return strings.ToValidUTF8(value[:32], "") + "..."
	}
	return value
}

// Job reads JobRequests. It is zero for a pod that has none, and with an error.
func (p *Pod) Job() (Resources, error) {
	if p.JobRequests == "" {
		return Resources{}, nil
	}
	list := corev1.ResourceList{}
	fail := func(why string) error {
		return fmt.Errorf("%s is %.64q and keeps no room: %s, as in cpu=3,memory=2Gi", JobRequestsAnnotation, p.JobRequests, why)
	}
	for item := range strings.SplitSeq(strings.TrimRight(p.JobRequests, ", \n"), ",") {
		key, value, _ := strings.Cut(strings.Replace(item, ":", "=", 1), "=")
		name := corev1.ResourceName(strings.ToLower(strings.TrimSpace(key)))
		_, repeated := list[name]
		amount, valid := wireResources{name: quantity(strings.TrimSpace(value))}.list()[name]
		switch {
		case name != corev1.ResourceCPU && name != corev1.ResourceMemory || repeated:
			return Resources{}, fail("name cpu, memory or both, once each")
		case !valid || amount.Sign() < 0:
			return Resources{}, fail("give " + string(name) + " a Kubernetes quantity")
		case name == corev1.ResourceMemory && strings.HasSuffix(strings.TrimSpace(value), "m"):
			return Resources{}, fail("a small m means thousandths of a byte, so write M or Mi")
		case name == corev1.ResourceMemory && amount.Sign() > 0 && amount.CmpInt64(1024) < 0:
			return Resources{}, fail("memory is in bytes, so write a unit")
		}
		list[name] = amount
	}
	return ResourcesOf(list), nil
}
