package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
)

// A classUse is what the cluster shows of one StorageClass.
type classUse struct {
	*object.StorageClass
	// local is set if its volumes lie on one node each, and tracked if kube-scheduler demands a CSIStorageCapacity for it.
	local, tracked bool
	capacities     []*object.Capacity
	// waiting has its claims that have no volume, or whose pod has no node.
	waiting []string
}

func (s *storage) classUses() []*classUse {
	uses := map[string]*classUse{}
	for _, class := range inspect.All[*object.StorageClass](s.Cluster) {
		if class.Provisioner != whatif.NoProvisioner {
			uses[class.Name] = &classUse{StorageClass: class, local: s.IsLocal(class), tracked: s.Known.TracksCapacity(class)}
		}
	}
	for _, capacity := range inspect.All[*object.Capacity](s.Cluster) {
		if use := uses[capacity.Class]; use != nil {
			use.capacities = append(use.capacities, capacity)
			use.local = use.local || slices.ContainsFunc(topologyKeys(capacity), filters.NamesANode)
		}
	}

	awaited := map[object.Key]bool{}
	for _, pod := range s.pending() {
		for _, volume := range pod.Volumes {
			awaited[pod.ClaimOf(volume)] = true
		}
	}
	for _, claim := range s.Known.Claims {
		if claim.Class != nil && uses[*claim.Class] != nil && (claim.Volume == "" || awaited[claim.Key]) {
			uses[*claim.Class].waiting = append(uses[*claim.Class].waiting, claim.String())
		}
	}
	return slices.SortedFunc(maps.Values(uses), func(a, b *classUse) int { return strings.Compare(a.Name, b.Name) })
}

func topologyKeys(capacity *object.Capacity) []string {
	if capacity.Topology == nil {
		return nil
	}
	keys := slices.Collect(maps.Keys(capacity.Topology.MatchLabels))
	for _, match := range capacity.Topology.MatchExpressions {
		keys = append(keys, match.Key)
	}
	return keys
}

// checkClasses finds local classes that berth cannot steer. One may be intended, so it is a problem only while claims wait on it.
func (s *storage) checkClasses(uses []*classUse) {
	uses = slices.DeleteFunc(slices.Clone(uses), func(use *classUse) bool { return !use.local })
	for _, use := range uses {
		status, waiting := note, ""
		if slices.Sort(use.waiting); len(use.waiting) > 0 {
			status, waiting = s.bypassStatus(), "; these claims or their pods are pending: "+text.Some(use.waiting)
		}
		switch lack := s.Cluster.Lack(object.KindDriver); {
		case !use.WaitForFirstConsumer:
			s.found("classes", status, "StorageClass "+use.Name+" binds at once (Immediate), so no scheduler has a say in where its volumes go"+waiting,
				"Make it anew with volumeBindingMode: WaitForFirstConsumer. Existing volumes stay where they are.")
		case use.tracked || use.Provisioner == string(s.domain) || s.Catalog.Classes[use.Name].IsSized():
		case lack != "":
			s.found("classes", note, "whether the driver of StorageClass "+use.Name+" publishes its free space was not checked: "+lack, "")
		default:
			// Such a claim is placed as by Kubernetes alone, so that it waits says nothing against the class.
			s.found("classes", note, fmt.Sprintf("StorageClass %s is local, but its driver %s publishes no free space, so berth cannot tell where its volumes fit", use.Name, use.Provisioner),
				"Set disk-sizes: {"+use.Name+": SIZE}. Or, if the driver supports it, set storageCapacity: true in its CSIDriver and run its provisioner with --enable-capacity.")
		}
	}
	if len(uses) > 0 {
		s.passIfNothingFound("classes", "every local StorageClass waits for its first consumer, and has a driver that can publish its free space, or a size in the settings")
	}
}

// checkCapacities finds where kube-scheduler itself turns nodes down, for want of a CSIStorageCapacity.
func (s *storage) checkCapacities(uses []*classUse) {
	uses = slices.DeleteFunc(slices.Clone(uses), func(use *classUse) bool { return !use.tracked || !use.WaitForFirstConsumer })
	if len(uses) == 0 {
		return
	}
	lack := s.Cluster.Lack(object.KindCapacity)
	if lack != "" && s.Cluster.Connection != nil {
		s.found("capacity", note, "CSIStorageCapacity objects were not checked: "+lack, "")
		return
	}
	registered := map[string][]storagev1.CSINodeDriver{}
	for _, node := range inspect.All[*object.Native[storagev1.CSINode]](s.Cluster) {
		registered[node.Name] = node.Value.Spec.Drivers
	}
	for _, use := range uses {
		if len(use.capacities) > 0 {
			s.checkCoverage(use, registered)
			continue
		}
		fix := "Check that the driver's provisioner runs with --enable-capacity, and read its log. Or set storageCapacity: false in the CSIDriver."
		if lack != "" {
			fix += " If the cluster does have such objects, " + lack
		}
		s.found("capacity", problem, fmt.Sprintf("StorageClass %s has no CSIStorageCapacity, though its driver %s tracks capacity, so kube-scheduler finds no node for its claims",
			use.Name, use.Provisioner), fix)
	}
	s.passIfNothingFound("capacity", "each node that is known to run a driver which tracks capacity has a CSIStorageCapacity for its classes")
}

// checkCoverage goes by a node's CSINode if there is one, and else by the topology labels that the kubelet sets for a driver.
func (s *storage) checkCoverage(use *classUse, registered map[string][]storagev1.CSINodeDriver) {
	covered, keys := map[*object.Node]bool{}, sets.New[string]()
	for _, capacity := range use.capacities {
		for node := range s.Nodes.Selected(capacity.Topology) {
			covered[node.Object] = true
		}
		keys.Insert(topologyKeys(capacity)...)
	}
	// Every node has Kubernetes' own labels, whatever runs on it.
	maps.DeleteFunc(keys, func(key string, _ sets.Empty) bool { return strings.Contains(key, "kubernetes.io/") })
	var missing, doubtful []string
	allowed := filters.Selecting(use.Topologies.Selector())
	for _, node := range inspect.All[*object.Node](s.Cluster) {
		if covered[node] || !allowed.Has(node) {
			continue
		}
		if installed, known := registered[node.Name]; known {
			if slices.ContainsFunc(installed, func(d storagev1.CSINodeDriver) bool { return d.Name == use.Provisioner }) {
				missing = append(missing, node.Name)
			}
		} else if len(keys) == 0 {
			doubtful = append(doubtful, node.Name)
		} else if sets.KeySet(node.Labels).IsSuperset(keys) {
			missing = append(missing, node.Name)
		}
	}
	const fix = "A new node gets one within minutes. If it does not, read the log of the driver's provisioner, and check that the node has the class's disk."
	s.foundSome("capacity", problem, fmt.Sprintf("these nodes run %s but have no CSIStorageCapacity for StorageClass %s, so they get none of its claims",
		use.Provisioner, use.Name), missing, fix)
	s.foundSome("capacity", note, fmt.Sprintf("these nodes have no CSIStorageCapacity for StorageClass %s, and whether they run %s was not checked",
		use.Name, use.Provisioner), doubtful, fix)
}
