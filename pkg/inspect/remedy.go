package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// remedies has one step for each kind of cause, on the first node that has it.
func (t *trial) remedies(verdicts []nodeVerdict) (steps []string) {
	const most = 4
	seen := map[string]bool{}
	for _, v := range verdicts {
		for _, c := range v.Causes {
			isListed := c.Rule == filters.Resource && amounts.IsListed(t.node(v.Node).Object, corev1.ResourceName(c.subject))
			kind := fmt.Sprint(c.Rule, c.isDown(), isListed)
			if c.rejection != nil {
				kind = string(c.rejection.Reason)
			}
			if !seen[kind] && len(steps) < most {
				seen[kind], steps = true, append(steps, t.remedy(c, v.Node))
			}
		}
	}
	return steps
}

func isDown(taint string) bool {
	return strings.HasPrefix(taint, corev1.TaintNodeUnreachable) || strings.HasPrefix(taint, corev1.TaintNodeNotReady)
}

func (c cause) isDown() bool { return c.Rule == filters.Taint && isDown(c.subject) }

func (c cause) isFull() bool {
	return c.Rule == filters.Capacity || c.rejection != nil && c.rejection.Reason == placement.OutOfSpace
}

func bringBack(node string) string {
	return "Bring node " + node + " back. It is down or cut off, and no pod can start there until it is: kubectl describe node " + node
}

// remedy is what would clear a cause on a node.
func (t *trial) remedy(c cause, node string) string {
	switch c.Rule {
	case filters.Cordon:
		return "Uncordon the node once it is fit for use: kubectl uncordon " + node
	case filters.Taint:
		return taintRemedy(c.subject, node)
	case filters.NodeSelector, filters.NodeAffinity:
		return "Widen the pod's nodeSelector or node affinity, or give " + node + " the labels that they ask for."
	case filters.HostPort:
		return "Give the pod another hostPort (with hostNetwork, another containerPort), or move the other pod off " + node + ", where " + c.Detail + "."
	case filters.Affinity:
		return "Run a pod that the affinity selects with the same " + c.subject + " as " + node + ", or make the affinity preferred."
	case filters.AntiAffinity:
		return "Add a node with another " + c.subject + ", or make the anti-affinity preferred. On " + node + " the pod is " + c.Detail + "."
	case filters.Spread:
		return "Make room on a node in the " + c.subject + " that has the fewest such pods, or loosen the pod's topologySpreadConstraints."
	case filters.SinglePod:
		return "Wait for the pod that uses claim " + c.subject + " to end, or give this pod a claim of its own."
	case filters.VolumeLimit:
		return "Move pods with volumes of " + c.subject + " off " + node + ", or add a node."
	case filters.VolumeZone:
		return "Add a node in the volume's zone: kubectl get pv " + c.subject + " --show-labels"
	case filters.Resource:
		return t.resourceRemedy(c, node)
	case filters.Topology:
		return "Use a StorageClass whose allowedTopologies include " + node + ", or add a node within those of " + c.subject + "."
	case filters.NoVolume:
		return "Add a PersistentVolume of StorageClass " + c.subject + " that is large enough, on a node such as " + node + "."
	case filters.NoCapacity:
		return "Node " + node + " has no CSIStorageCapacity. " + publishCapacity(t.known.Classes[state.Named(c.subject)])
	case ruleKept:
		return keptRemedy(c.rejection.Reason, node)
	case ruleDisk:
		return diskRemedy(c.rejection, node)
	default:
		return "Free or add disk on a node such as " + node + ", or create the claim again with a smaller size."
	}
}

func taintRemedy(taint, node string) string {
	switch key := taint[:strings.IndexAny(taint+":", "=:")]; {
	case isDown(key):
		return bringBack(node)
	case key == corev1.TaintNodeOutOfService:
		return "Bring node " + node + " back. Remove its taint " + key + " only once it has recovered."
	case key == "ToBeDeletedByClusterAutoscaler" || key == "karpenter.sh/disrupted":
		return "The autoscaler is removing " + node + ", with any local volumes on it. Stop that if you need their data, or else make room on another node."
	case strings.HasPrefix(key, "node.kubernetes.io/"):
		return "Kubernetes sets " + taint + " while a node is unwell. Clear that condition: kubectl describe node " + node
	}
	return "Give the pod a toleration for " + taint + ", or clear that taint from " + node + "."
}

func (t *trial) resourceRemedy(c cause, node string) string {
	switch name := corev1.ResourceName(c.subject); {
	case name == corev1.ResourcePods:
		return "Move other pods off " + node + ", or raise its kubelet's maxPods."
	case amounts.IsListed(t.node(node).Object, name):
		return "Lower the pod's requests, or move other pods off " + node + ": " + c.Detail + "."
	}
	remedy := "Node " + node + " has no " + c.subject + " at all. Set that up there, or on another node that the pod can use."
	if strings.Contains(c.subject, "/") && t.Connection == nil && t.lacks(kube.KindDeviceClass) {
		remedy += " If DRA serves it, add the DeviceClasses to the dump: " + t.fetchCommand(kube.KindDeviceClass)
	}
	return remedy
}

func diskRemedy(disk *engine.Rejection, node string) string {
	switch disk.Reason {
	case placement.Promised:
		return "Other claims are about to take the free space of " + node + ". If one of them is stuck, explain its pod. Otherwise add disk or a node."
	case placement.NoAnnotation, placement.NoCapacity, placement.BadAnnotation:
		return "If " + node + " should have " + disk.Class + ", check that the CSI driver's node plugin runs there and has that disk."
	case placement.Headroom:
		return "Free or add disk of " + disk.Class + " on a node such as " + node + ", or lower the setting headroom, which keeps the rest for volumes that grow."
	case placement.OverMaximum:
		return "Split the claim, or add a larger disk: the driver makes no volume so large on " + node + ". berth nodes shows its limit."
	case placement.AwayFromData:
		return "A clone or a restore can be made only on the node of its source. Make room there, or copy the data in another way."
	case placement.NotReady:
		return "Create what is missing, or wait for it. A source claim gets its volume once a pod uses it."
	case placement.BadRequest:
		return "Correct the pod's claims or capacity annotations."
	default:
		return "Free or add disk of " + disk.Class + " on a node such as " + node + ", or create the claim again with a smaller size. berth usage shows who has the disk."
	}
}

// elsewhere is the step that frees a claim from its selected node. There is none if a volume of the pod's lies there.
func (t *trial) elsewhere(claim *object.Claim) []string {
	if slices.ContainsFunc(t.ties, func(tie tie) bool { return tie.home == claim.SelectedNode }) {
		return nil
	}
	return []string{"To let kube-scheduler choose another node for claim " + claim.Name + ", which has no volume yet: " + unselect(claim)}
}

// untie is the ways to free the pod from its claims' nodes that cost no data.
func (t *trial) untie() (steps []string) {
	for _, tie := range t.ties {
		if tie.volume == nil {
			steps = append(steps, t.elsewhere(tie.claim)...)
		} else if class := t.known.Classes[state.Named(tie.volume.Class)]; class != nil && !class.WaitForFirstConsumer {
			steps = append(steps, "The volume's node was chosen without regard to the pod, because StorageClass "+class.Name+
				" has volumeBindingMode Immediate. Use one with WaitForFirstConsumer for later claims.")
		}
	}
	return steps
}

// hopeless lists the claims whose local volumes keep the pod from starting for good: those on a node that is being taken out of service,
// is down or lacks the disk for its other claims, or on another node than its largest. It lists none unless the pod would start with new ones.
func (t *trial) hopeless(verdicts []nodeVerdict) (claims []*object.Claim) {
	local := slices.DeleteFunc(slices.Clone(t.ties), func(tie tie) bool { return tie.home == "" })
	if len(local) == 0 {
		return nil
	}
	nodeIsUnusable := slices.ContainsFunc(verdicts, func(v nodeVerdict) bool {
		return hasRule(v.Causes, filters.Cordon) || slices.ContainsFunc(v.Causes, cause.isDown) || slices.ContainsFunc(v.Causes, cause.isFull)
	})
	if nodeIsUnusable {
		return t.ifItHelps(t.localClaims())
	}
	largest := slices.MaxFunc(local, func(a, b tie) int { return cmp.Compare(a.volume.Size, b.volume.Size) })
	for _, tie := range local {
		if !slices.Equal(tie.nodes, largest.nodes) {
			claims = append(claims, tie.claim)
		}
	}
	return t.ifItHelps(claims)
}

func (t *trial) localClaims() (claims []*object.Claim) {
	for _, tie := range t.ties {
		if tie.isLocal() {
			claims = append(claims, tie.claim)
		}
	}
	return claims
}

// ifItHelps is nil unless the pod is known to start with new claims in place of the given ones.
func (t *trial) ifItHelps(claims []*object.Claim) []*object.Claim {
	users := t.claimUsers()
	if slices.ContainsFunc(claims, func(claim *object.Claim) bool { return len(users[claim.Key]) > 1 }) {
		return nil // Another pod depends on that data.
	}
	afresh, err := t.try(t.imagine(t.pod, claims...), t.key)
	if err != nil || len(afresh.problems) > 0 || afresh.mayNotFit {
		return nil
	}
	if !slices.ContainsFunc(afresh.suitable(), func(id int) bool { return t.view.Fits(afresh.demand, id) }) {
		return nil
	}
	return claims
}

// stepsOf ends with the one step that costs data, if any does.
func (t *trial) stepsOf(problems []problem) (steps []string) {
	var names, losses []string
	for _, p := range problems {
		lists.Include(&steps, p.Remedy...)
		for _, claim := range p.lost {
			if !slices.Contains(names, claim.Name) {
				names, losses = append(names, claim.Name), append(losses, t.describeLoss(claim))
			}
		}
	}
	if len(names) == 0 {
		return steps
	}
	return append(steps, fmt.Sprintf("Only if nothing else can be done, start again with empty volumes, and restore from a backup or a replica. "+
		"That means losing the data of %s. Create the pod and its claims again afterwards, unless a StatefulSet does: %s --wait=false && %s",
		strings.Join(losses, " and of "), kubectl("delete", "pvc", object.Key{Namespace: t.key.Namespace, Name: strings.Join(names, " ")}),
		kubectl("delete", "pod", t.key)))
}

func (t *trial) describeLoss(claim *object.Claim) string {
	if claim.Volume == "" {
		return "claim " + claim.String() + " (none yet)"
	}
	volume := t.view.VolumeOf(claim)
	if volume == nil {
		return "claim " + claim.String()
	}
	loss := fmt.Sprintf("claim %s (%s in volume %s", claim, placement.FormatSize(volume.Size), volume)
	if home := t.view.Nodes.HomeOf(volume); home != "" {
		loss += " on " + home
	}
	if volume.Retained {
		loss += ", which Kubernetes retains"
	}
	return loss + ")"
}
