package inspect

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
)

// A snapshot is the cluster as kube-scheduler sees it. It is made for one question, which may change it.
type snapshot struct {
	*Cluster
	view    *whatif.View
	known   *state.Objects
	filters *filters.Cluster
	// nodes is in the order of the names, as the engine's verdicts are.
	nodes []*state.Node
	pods  map[object.Key]*object.Pod
	// users is what claimUsers has worked out.
	users map[object.Key][]string
}

func (c *Cluster) snapshot() *snapshot {
	view := c.Engine.View()
	s := &snapshot{Cluster: c, view: view, known: view.Known, pods: map[object.Key]*object.Pod{}}
	s.filters = &filters.Cluster{SinglePod: map[object.Key]bool{}, Cordoned: map[*object.Node]bool{}}
	s.filters.Nodes = slices.SortedFunc(maps.Values(s.known.Nodes), func(a, b *object.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range s.filters.Nodes {
		s.nodes = append(s.nodes, view.Nodes.Named(node.Name))
	}
	for _, pod := range All[*object.Pod](c) {
		s.pods[pod.Key] = pod
	}
	for key, claim := range s.known.Claims {
		if claim.Detail.SinglePod {
			s.filters.SinglePod[key] = true
		}
	}
	if !c.lacks(kube.KindNamespace) {
		s.filters.Namespaces = map[string]labels.Set{}
	}
	for _, namespace := range natives[corev1.Namespace](c) {
		s.filters.Namespaces[namespace.Name] = namespace.Labels
	}
	view.ApplyFilters(s.filters)
	view.AddDeviceClasses(natives[resourcev1.DeviceClass](c))
	view.LimitVolumes(natives[storagev1.CSINode](c), natives[storagev1.VolumeAttachment](c))
	return s
}

func natives[T any](c *Cluster) (values []*T) {
	for _, native := range All[*object.Native[T]](c) {
		values = append(values, native.Value)
	}
	return values
}

// node is nil if the cluster has none of that name.
func (s *snapshot) node(name string) *state.Node {
	if n := s.view.Nodes.Named(name); n != nil && n.Object != nil {
		return n
	}
	return nil
}

// nodeOf is where a pod is, or where kube-scheduler keeps its place while its volumes are made.
func (s *snapshot) nodeOf(pod *object.Pod) string {
	return cmp.Or(pod.NodeName, s.view.SelectedNode(pod))
}

// observe shows the filters the pods that are on nodes or nominated to them, but for one, which may be nil.
func (s *snapshot) observe(except *object.Pod) {
	for _, pod := range s.pods {
		name := s.nodeOf(pod)
		switch node := s.node(cmp.Or(name, pod.NominatedNode)); {
		case node == nil || pod.Finished || pod == except:
		case name == "":
			s.view.Nominate(pod, node.ID)
		default:
			s.view.Observe(pod, node.ID)
		}
	}
}
