package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/eligibility"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// The rules about storage, beside those of package eligibility.
const (
	ruleVolumeNode eligibility.Rule = "volume-node"
	ruleTopology   eligibility.Rule = "allowed-topologies"
	ruleNoVolume   eligibility.Rule = "no-volume"
	ruleNoCapacity eligibility.Rule = "no-capacity"
	ruleCapacity   eligibility.Rule = "capacity"
	ruleDisk       eligibility.Rule = "disk"
	ruleKept       eligibility.Rule = "kept-room"
	// rulePod fails a node that has no fault of its own, for one of the pod's problems.
	rulePod eligibility.Rule = "pod"
)

// A cause is one reason why a node is ruled out.
type cause struct {
	Rule eligibility.Rule `json:"rule"`
	// Reason is the same for every node that fails in this way. Detail is this node's own.
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`

	subject string
	class   *object.StorageClass
	disk    *engine.Rejection
}

func (c cause) sameAs(other cause) bool { return c.Reason == other.Reason }

func (c cause) aboutDisk() bool {
	return slices.Contains([]eligibility.Rule{ruleDisk, ruleCapacity, ruleNoCapacity, ruleNoVolume}, c.Rule)
}

func causeOf(f eligibility.Failure) cause {
	c := cause{Rule: f.Rule, subject: f.Subject}
	switch f.Rule {
	case eligibility.Cordon:
		c.Reason = "cordoned"
	case eligibility.Taint:
		c.Reason = "untolerated taint " + f.Subject
	case eligibility.NodeSelector:
		c.Reason = "not matched by the pod's nodeSelector"
	case eligibility.NodeAffinity:
		c.Reason = "not matched by the pod's node affinity"
	case eligibility.AntiAffinity:
		c.Reason, c.Detail = "barred by pod anti-affinity on "+f.Subject, "kept apart from pod "+f.Other.String()
	case eligibility.Resource:
		if c.Reason = "too many pods"; f.Subject != string(corev1.ResourcePods) {
			name := resourceName(corev1.ResourceName(f.Subject))
			c.Reason, c.Detail = "not enough "+name, fmt.Sprintf("the pod requests %s of %s, and %s is left", amount(f.Subject, f.Need), name, amount(f.Subject, f.Free))
		}
	}
	return c
}

func resourceName(name corev1.ResourceName) string {
	if name == corev1.ResourceCPU {
		return "CPU"
	}
	return string(name)
}

func amount(name string, value int64) string {
	switch {
	case name == string(corev1.ResourceCPU):
		return resource.NewMilliQuantity(value, resource.DecimalSI).String()
	case strings.Contains(name, "/"):
		return fmt.Sprint(value)
	}
	return placement.FormatSize(uint64(value))
}

func reasonOf(causes []cause) string {
	reasons := make([]string, len(causes))
	for i, c := range causes {
		reasons[i] = c.Reason
	}
	return strings.Join(reasons, "; ")
}

// remedy is what would clear the cause on a node.
func (c cause) remedy(node string) string {
	switch c.Rule {
	case eligibility.Cordon:
		return "Uncordon the node once it is fit for use: kubectl uncordon " + node
	case eligibility.Taint:
		return "Give the pod a toleration for " + c.subject + ", or clear that taint from " + node + "."
	case eligibility.NodeSelector, eligibility.NodeAffinity:
		return "Widen the pod's nodeSelector or node affinity, or give " + node + " the labels that they ask for."
	case eligibility.AntiAffinity:
		return "Add a node with another " + c.subject + ", or make the anti-affinity preferred. On " + node + " the pod is " + c.Detail + "."
	case eligibility.Resource:
		if c.Detail == "" {
			return "Move other pods off " + node + ", or raise its kubelet's maxPods."
		}
		return "Lower the pod's requests, or move other pods off " + node + ": " + c.Detail + "."
	case ruleTopology:
		return "Use a StorageClass whose allowedTopologies include " + node + ", or add a node within those of " + c.class.Name + "."
	case ruleNoVolume:
		return "Add a PersistentVolume of StorageClass " + c.class.Name + " that is large enough, on a node such as " + node + "."
	case ruleNoCapacity:
		return "Node " + node + " has no CSIStorageCapacity. " + publishCapacity(c.class)
	case ruleKept:
		return keptRemedy(c.disk.Reason, node)
	case ruleDisk:
		return diskRemedy(c.disk, node)
	default:
		return "Free or add disk on a node such as " + node + ", or create the claim again with a smaller size."
	}
}

func diskRemedy(disk *engine.Rejection, node string) string {
	switch disk.Reason {
	case placement.Promised:
		return "Other claims are about to take the free space of " + node + ". If one of them is stuck, explain its pod. Otherwise add disk or a node."
	case placement.NoAnnotation, placement.NoCapacity, placement.BadAnnotation:
		return "If " + node + " should have " + disk.Class + ", check that the CSI driver's node plugin runs there and has that disk."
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

// diagnose says in one clause why no node passes, and what would help. The verdicts are those of t.nodes.
func (t *trial) diagnose(verdicts []nodeVerdict) problem {
	reachable := slices.DeleteFunc(slices.Clone(verdicts), func(v nodeVerdict) bool { return v.has(func(c cause) bool { return c.Rule == ruleVolumeNode }) })
	// The nodes that are nearest to passing come first, and of those the ones that publish the disk.
	slices.SortStableFunc(reachable, func(a, b nodeVerdict) int {
		return cmp.Or(cmp.Compare(len(a.Causes), len(b.Causes)), cmp.Compare(a.shortfall(), b.shortfall()))
	})
	withDisk := slices.DeleteFunc(slices.Clone(reachable), func(v nodeVerdict) bool { return v.has(cause.aboutDisk) })
	var p problem
	switch ties := t.tiePhrases(); {
	case len(verdicts) == 0:
		return problem{"the cluster has no nodes", []string{"Add a node."}}
	case len(reachable) == 0:
		p.Cause = "no one node can serve all its claims, as " + ties
	case ties != "" && len(reachable) == 1:
		p.Cause = fmt.Sprintf("%s, and that node is ruled out (%s)", ties, reachable[0].Reason)
	case ties != "":
		p.Cause = fmt.Sprintf("%s, and those nodes are ruled out (%s)", ties, tally(reachable))
	case len(withDisk) == 0:
		p.Cause = "no node has the disk for it (" + tally(reachable) + ")"
	case len(withDisk) == len(reachable):
		p.Cause = "every node is ruled out (" + tally(reachable) + ")"
	case len(withDisk) == 1:
		p.Cause = fmt.Sprintf("%s, the only node with disk for it, is ruled out (%s)", withDisk[0].Node, withDisk[0].Reason)
	default:
		p.Cause = fmt.Sprintf("the %d nodes with disk for it are ruled out (%s)", len(withDisk), tally(withDisk))
	}
	p.Remedy = append(remedies(slices.Concat(withDisk, reachable)), t.untie()...)
	return p
}

// remedies has one step for each kind of cause, on the first node that has it.
func remedies(verdicts []nodeVerdict) (steps []string) {
	const most = 4
	seen := map[string]bool{}
	for _, v := range verdicts {
		for _, c := range v.Causes {
			kind := string(c.Rule)
			if c.disk != nil {
				kind = string(c.disk.Reason)
			}
			if !seen[kind] && len(steps) < most {
				seen[kind], steps = true, append(steps, c.remedy(v.Node))
			}
		}
	}
	return steps
}

func (t *trial) tiePhrases() string {
	phrases := make([]string, len(t.ties))
	for i, tie := range t.ties {
		phrases[i] = tie.phrase
	}
	return strings.Join(phrases, " and ")
}

// untie is the ways to free the pod from its claims' nodes.
func (t *trial) untie() (steps []string) {
	for _, tie := range t.ties {
		if tie.volume == nil {
			steps = append(steps, "To let kube-scheduler choose another node for a claim that has no volume yet: "+unselect(tie.claim))
			continue
		}
		steps = append(steps, fmt.Sprintf("To move the pod instead, at the cost of losing the data of claim %s, %s", tie.claim, t.startAfresh(tie.claim)))
		if class := t.classes[named(tie.volume.Class)]; class != nil && !class.WaitForFirstConsumer {
			steps = append(steps, "The volume's node was chosen without regard to the pod, because its volumeBindingMode is Immediate. "+waitForConsumer(class))
		}
	}
	return steps
}

// tally counts nodes by reason, the commonest first.
func tally(verdicts []nodeVerdict) string {
	const most = 3
	counts := map[string]int{}
	for _, v := range verdicts {
		for _, c := range v.Causes {
			counts[c.Reason]++
		}
	}
	reasons := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for i, reason := range reasons {
		reasons[i] = reason + ", on " + text.Count(counts[reason], "node")
	}
	if len(reasons) > most {
		reasons = append(reasons[:most], text.Count(len(reasons)-most, "more reason"))
	}
	return strings.Join(reasons, "; ")
}
