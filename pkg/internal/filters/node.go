package filters

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/berth/berth/pkg/object"
)

// A Pod is a pod's own conditions on nodes, parsed once.
type Pod struct {
	tolerations  []corev1.Toleration
	selector     map[string]string
	nodeAffinity Reach
}

// Compile reads a pod before the loop over nodes.
func Compile(pod *object.Pod) *Pod {
	p := &Pod{tolerations: pod.Tolerations, selector: pod.NodeSelector}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		p.nodeAffinity = Selecting(pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return p
}

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Check is empty if the pod may use the node, were nothing else on it.
func (p *Pod) Check(node *object.Node) (failures []Failure) {
	if node.Unschedulable && p.isKeptOffBy(cordonTaint) {
		failures = append(failures, Failure{Rule: Cordon})
	}
	for _, taint := range node.Taints {
		if repeatsCordon := node.Unschedulable && taint.MatchTaint(&cordonTaint); !repeatsCordon && p.isKeptOffBy(taint) {
			failures = append(failures, Failure{Rule: Taint, Subject: taint.ToString()})
		}
	}
	if !p.selects(node) {
		failures = append(failures, Failure{Rule: NodeSelector})
	}
	if !p.nodeAffinity.Has(node) {
		failures = append(failures, Failure{Rule: NodeAffinity})
	}
	return failures
}

func (p *Pod) selects(node *object.Node) bool {
	return labels.ValidatedSetSelector(p.selector).Matches(labels.Set(node.Labels))
}

// isKeptOffBy takes Lt and Gt as well: an API server admits them only where they are turned on.
func (p *Pod) isKeptOffBy(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !helpers.TolerationsTolerateTaint(klog.Logger{}, p.tolerations, &taint, true)
}

// A Reach is a set of nodes. The zero value has them all.
type Reach func(*object.Node) bool

// Has reports whether the node is in the set.
func (r Reach) Has(node *object.Node) bool { return r == nil || r(node) }

// Selecting takes nil for all nodes.
func Selecting(required *corev1.NodeSelector) Reach {
	if required == nil {
		return nil
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(required)
	return func(node *object.Node) bool {
		// As in kube-scheduler, a term that cannot be parsed matches nothing.
		matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
		return matches
	}
}

// InVolumeZone is kube-scheduler's VolumeZone, which goes by a volume's labels and passes a node that has no zone or region.
func InVolumeZone(volume *object.Volume, node *object.Node) bool {
	successors := map[string]string{
		corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	}
	own, located := labels.Set(node.Labels), false
	for beta, stable := range successors {
		located = located || own.Has(beta) || own.Has(stable)
	}
	return !located || !slices.ContainsFunc(volume.Detail.Zones, func(label object.Label) bool {
		return !slices.Contains(strings.Split(label.Value, "__"), cmp.Or(own[label.Key], own[successors[label.Key]]))
	})
}
