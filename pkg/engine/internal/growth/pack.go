package growth

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// maxShapes bounds the selectors on one placeholder.
const maxShapes = 8

// A bin is one new node and the pods that it is for.
type bin struct {
	*Node
	pods   []*member
	shapes []*shape
	match  []corev1.NodeSelectorRequirement
}

// templateOf is the usable node with the most disk for the pod's shape, and then the most CPU.
func (r *round) templateOf(m *member) *Node {
	s := m.shape
	if s.template != nil {
		return s.template
	}
	var most uint64
	for i := range s.usable.All() {
		node, disk := &r.nodes[i], uint64(0)
		for _, need := range m.Needs {
			if own := node.Disks[need.Pool]; own != nil {
				disk = placement.Add(disk, placement.Add(own.Total, 1))
			}
		}
		if s.template == nil || cmp.Or(cmp.Compare(disk, most), cmp.Compare(node.Allocatable.MilliCPU, s.template.Allocatable.MilliCPU)) > 0 {
			if _, ok := s.matchLike(node.Node); ok {
				s.template, most = node, disk
			}
		}
	}
	return s.template
}

// emptied is a node like this one with nothing on it, and with the disks that the settings give new nodes.
func (n *Node) emptied(pod *Pod) *Node {
	empty, copies := &Node{Node: n.Node, Free: n.Allocatable, Disks: map[state.Pool]*Disk{}}, map[*Disk]*Disk{}
	for pool, disk := range n.Disks {
		copies[disk] = cmp.Or(copies[disk], &Disk{disk.Total, disk.Total})
		empty.Disks[pool] = copies[disk]
	}
	for _, need := range pod.Needs {
		if need.NewDisk > 0 {
			empty.Disks[need.Pool] = cmp.Or(empty.Disks[need.Pool], &Disk{})
			*empty.Disks[need.Pool] = Disk{need.NewDisk, need.NewDisk}
		}
	}
	return empty
}

// pack puts each pod in the first new node that takes it.
func (r *round) pack(pods []*member) (bins []*bin) {
	// like has what each shape asks of a node like each template. It is nil if the shape cannot use one.
	like := map[*shape]map[*object.Node]*[]corev1.NodeSelectorRequirement{}
	matchOf := func(s *shape, node *object.Node) *[]corev1.NodeSelectorRequirement {
		if like[s] == nil {
			like[s] = map[*object.Node]*[]corev1.NodeSelectorRequirement{}
		}
		if _, tried := like[s][node]; !tried {
			if match, ok := s.matchLike(node); ok {
				like[s][node] = &match
			} else {
				like[s][node] = nil
			}
		}
		return like[s][node]
	}
	for _, m := range pods {
		i := slices.IndexFunc(bins, func(b *bin) bool {
			return b.fits(m.Pod) && (slices.Contains(b.shapes, m.shape) || r.mayShare(b, m) && matchOf(m.shape, b.Node.Node) != nil) && !slices.ContainsFunc(b.pods, m.repels)
		})
		if i < 0 {
			// Were these asked for together, they might all come in one zone. The rest wait for the next plan.
			if slices.ContainsFunc(bins, func(b *bin) bool { return slices.ContainsFunc(b.pods, m.repelsBeyondNodes) }) {
				continue
			}
			i, bins = len(bins), append(bins, &bin{Node: r.templateOf(m).emptied(m.Pod)})
		}
		b := bins[i]
		if !slices.Contains(b.shapes, m.shape) {
			b.shapes, b.match = append(b.shapes, m.shape), append(b.match, *matchOf(m.shape, b.Node.Node)...)
		}
		b.take(m.Pod)
		b.pods = append(b.pods, m)
	}
	return bins
}

// mayShare is false once a request has gone unanswered, since the autoscaler may be unable to meet one shape's selectors.
func (r *round) mayShare(b *bin, m *member) bool {
	return len(b.shapes) < maxShapes && !r.unanswered(m) && !r.unanswered(b.pods[0]) &&
		slices.EqualFunc(b.shapes[0].tolerations, m.shape.tolerations, func(a, b corev1.Toleration) bool { return reflect.DeepEqual(a, b) })
}

func (m *member) repels(other *member) bool {
	return m.avoids(other, false) || other.avoids(m, false)
}

func (m *member) repelsBeyondNodes(other *member) bool {
	return m.avoids(other, true) || other.avoids(m, true)
}

// avoids knows only those of the other pod's labels that its own anti-affinity looks at, which covers the replicas of one workload.
func (m *member) avoids(other *member, beyondNodes bool) bool {
	return other.Backlog != nil && slices.ContainsFunc(m.RequiredAntiAffinity(), func(term corev1.PodAffinityTerm) bool {
		if beyondNodes && term.TopologyKey == corev1.LabelHostname || term.NamespaceSelector == nil && !slices.Contains(m.namespacesOf(term), other.Namespace) {
			return false
		}
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && selector.Matches(labels.Set(other.Backlog.Labels))
	})
}

func (m *member) namespacesOf(term corev1.PodAffinityTerm) []string {
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		return []string{m.Namespace}
	}
	return term.Namespaces
}
