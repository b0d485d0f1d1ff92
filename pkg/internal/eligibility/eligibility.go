// Package eligibility has kube-scheduler's rules for which nodes a pod may use, apart from free disk.
// A Pod and a Reach need only the node. An Occupancy adds the rules that depend on other pods.
package eligibility

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/berth/berth/pkg/object"
)

// A Rule is one condition that a node must meet.
type Rule string

// The rules.
const (
	Cordon       Rule = "cordon"
	Taint        Rule = "taint"
	NodeSelector Rule = "node-selector"
	NodeAffinity Rule = "node-affinity"
	Resource     Rule = "resource"
	AntiAffinity Rule = "anti-affinity"
)

// A Failure is a rule that a node breaks.
type Failure struct {
	Rule Rule
	// Subject is the taint, the name of the resource, or the topology key of an anti-affinity.
	Subject string
	// Need and Free are amounts of a Resource, CPU in thousandths.
	Need, Free int64
	// Other is a pod that an AntiAffinity keeps this one away from.
	Other object.Key
}

// A Pod is a pod's own conditions on nodes, parsed once.
type Pod struct {
	tolerations []corev1.Toleration
	selector    map[string]string
	affinity    Reach
}

// Compile reads a pod before the loop over nodes.
func Compile(pod *object.Pod) *Pod {
	p := &Pod{tolerations: pod.Tolerations, selector: pod.NodeSelector}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		p.affinity = selecting(pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return p
}

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Check is empty if the pod may use the node, were nothing else on it.
func (p *Pod) Check(node *object.Node) (failures []Failure) {
	if node.Unschedulable && !p.tolerates(&cordonTaint) {
		failures = append(failures, Failure{Rule: Cordon})
	}
	for i := range node.Taints {
		taint := &node.Taints[i]
		repeatsCordon := node.Unschedulable && taint.MatchTaint(&cordonTaint)
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !repeatsCordon && !p.tolerates(taint) {
			failures = append(failures, Failure{Rule: Taint, Subject: taint.ToString()})
		}
	}
	for key, want := range p.selector {
		if value, has := node.Labels[key]; !has || value != want {
			failures = append(failures, Failure{Rule: NodeSelector})
			break
		}
	}
	if !p.affinity.Has(node) {
		failures = append(failures, Failure{Rule: NodeAffinity})
	}
	return failures
}

// tolerates takes Lt and Gt as well: an API server admits them only where they are turned on.
func (p *Pod) tolerates(taint *corev1.Taint) bool {
	return helpers.TolerationsTolerateTaint(klog.Logger{}, p.tolerations, taint, true)
}

// A Reach is a set of nodes. The zero value has them all.
type Reach struct {
	has func(*object.Node) bool
}

// Has reports whether the node is in the set.
func (r Reach) Has(node *object.Node) bool { return r.has == nil || r.has(node) }

// Everywhere reports whether nothing narrows the set.
func (r Reach) Everywhere() bool { return r.has == nil }

func selecting(required *corev1.NodeSelector) Reach {
	if required == nil {
		return Reach{}
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(required)
	return Reach{func(node *object.Node) bool {
		// As in kube-scheduler, a term that cannot be parsed matches nothing.
		matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
		return matches
	}}
}

// VolumeReach is the nodes from which a volume can be used.
func VolumeReach(volume *object.Volume) Reach {
	if volume.Node != "" {
		return Reach{func(node *object.Node) bool { return node.Name == volume.Node }}
	}
	return selecting(volume.NodeAffinity())
}

// ClassReach is the nodes for which a StorageClass may make volumes.
func ClassReach(class *object.StorageClass) Reach {
	return selecting(class.Topologies.Selector())
}
