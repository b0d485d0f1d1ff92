package object

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/pkg/placement"
)

// JobRequestsAnnotation is where a runner pod says what its job will request.
const JobRequestsAnnotation = "berth.local/job-requests"

// maxJobRequests is longer than any good value.
const maxJobRequests = 300

// ClipJobRequests bounds the annotation's value, and keeps a bad one bad.
func ClipJobRequests(value string) string {
	if len(value) > maxJobRequests {
		return strings.ToValidUTF8(value[:32], "") + "..."
	}
	return value
}

// Job is the CPU and memory of JobAmounts.
func (p *Pod) Job() (job Resources, _ error) {
	all, err := p.JobAmounts()
	for _, amount := range all {
		switch amount.Name {
		case corev1.ResourceCPU:
			job.MilliCPU = amount.Value
		case corev1.ResourceMemory:
			job.Memory = amount.Value
		default:
		}
	}
	return job, err
}

// JobAmounts reads JobRequests, with CPU in thousandths and 0 for a resource that is named with that. It is nil for a pod that has none, and with an error.
func (p *Pod) JobAmounts() ([]Amount, error) {
	if p.JobRequests == "" {
		return nil, nil
	}
	amounts, err := ParseAmounts(p.JobRequests)
	if err != nil {
		return nil, fmt.Errorf("%s is %.64q and keeps no room: %w", JobRequestsAnnotation, p.JobRequests, err)
	}
	return amounts, nil
}

// ParseAmounts reads text such as cpu=3,nvidia.com/gpu=1. It puts CPU and memory first, and the others by name.
func ParseAmounts(text string) (amounts []Amount, _ error) {
	for item := range strings.SplitSeq(strings.TrimRight(text, ", \n"), ",") {
		key, value, _ := strings.Cut(strings.Replace(item, ":", "=", 1), "=")
		amount, why := parseAmount(strings.TrimSpace(key), strings.TrimSpace(value))
		if why == "" && slices.ContainsFunc(amounts, func(other Amount) bool { return other.Name == amount.Name }) {
			why = "name the resources once each"
		}
		if why != "" {
			return nil, errors.New(why + ", as in cpu=3,memory=2Gi")
		}
		amounts = append(amounts, amount)
	}
	rank := map[corev1.ResourceName]int{corev1.ResourceCPU: -2, corev1.ResourceMemory: -1}
	slices.SortFunc(amounts, func(a, b Amount) int { return cmp.Or(rank[a.Name]-rank[b.Name], cmp.Compare(a.Name, b.Name)) })
	return amounts, nil
}

func parseAmount(key, value string) (_ Amount, fault string) {
	name := corev1.ResourceName(key)
	extended := strings.Contains(key, "/") && len(validation.IsQualifiedName(key)) == 0 &&
		!slices.ContainsFunc(domains, func(d placement.Domain) bool { return d.Resource() == key })
	pages := strings.HasPrefix(key, corev1.ResourceHugePagesPrefix) && len(validation.IsQualifiedName(key)) == 0
	if !extended && !pages {
		name = corev1.ResourceName(strings.ToLower(key))
	}
	inBytes := pages || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
	amount, valid := wireResources{name: quantity(value)}.list()[name]
	switch {
	case name != corev1.ResourceCPU && !inBytes && !extended:
		return Amount{}, "name cpu, memory, ephemeral-storage, huge pages or an extended resource such as nvidia.com/gpu"
	case !valid || amount.Sign() < 0:
		return Amount{}, "give " + string(name) + " a Kubernetes quantity"
	case name == corev1.ResourceCPU:
		return Amount{name, amountOf(amount, resource.Milli)}, ""
	case inBytes && strings.HasSuffix(value, "m"):
		return Amount{}, "a small m means thousandths of a byte, so write M or Mi"
	case inBytes && amount.Sign() > 0 && amount.CmpInt64(1024) < 0:
		return Amount{}, string(name) + " is in bytes, so write a unit"
	case extended && amountOf(amount, 0) < mostOfAResource && amount.CmpInt64(amount.Value()) != 0:
		return Amount{}, "give " + string(name) + " a whole number"
	}
	return Amount{name, amountOf(amount, 0)}, ""
}
