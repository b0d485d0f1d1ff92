// Package growth works out how many new nodes the pending pods need that only berth keeps out. It
// works on a forecast of the cluster, outside the engine's lock. Nodes cost money, so every doubt is settled
// towards fewer of them. docs/autoscaling.md has the rules.
package growth

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/object"
)

// An Outlook is what new nodes can do for a pod that does not fit.
type Outlook string

// The outlooks. A pod that fits, or that something else keeps out, has none.
const (
	Helps    Outlook = "helps"
	TooLarge Outlook = "too_large"
	Tied     Outlook = "tied"
	// The brake has stopped asking for these.
	NodesTooSmall Outlook = "nodes_too_small"
	NodesSilent   Outlook = "nodes_silent"
	NodesUnused   Outlook = "nodes_unused"
)

// Braked reports whether the brake has stopped asking for nodes.
func (o Outlook) Braked() bool { return o == NodesTooSmall || o == NodesSilent || o == NodesUnused }

// A Plan is the unmet demand, and what to ask for.
type Plan struct {
	Outlooks map[object.Key]Outlook
	// BrakedBy has, for each braked pod, the new node that did not help.
	BrakedBy map[object.Key]string
	Brakes   []Brake
	// Unmet is by class, and has the pods that new nodes would help or that are braked.
	Unmet map[string]Unmet
	// Nodes is how many new ones the pods need that are not braked.
	Nodes        int
	Placeholders []Placeholder
}

// Unmet is the demand of some pods.
type Unmet struct {
	Pods  int
	Bytes uint64
}

// RunnerClass stands for a class in the demand of runners that need no disk.
const RunnerClass = "(runner)"

// A Placeholder describes one new node.
type Placeholder struct {
	// Match is what all its pods ask of a node.
	Match        []corev1.NodeSelectorRequirement `json:"match,omitempty"`
	Tolerations  []corev1.Toleration              `json:"tolerations,omitempty"`
	AntiAffinity []corev1.PodAffinityTerm         `json:"antiAffinity,omitempty"`
	Requests     object.Resources                 `json:"requests"`
	// Others is the requests beyond CPU and memory.
	Others corev1.ResourceList `json:"others,omitempty"`
	// Exclude has the hostnames of the matching nodes that are known not to help.
	Exclude []string `json:"exclude,omitempty"`
}

// Options says what the nodes that an autoscaler adds are like, and what may be asked for.
type Options struct {
	// Disks is their free disk, and Selectors are label selectors for those that have it. Both are by StorageClass.
	Disks     map[string]uint64
	Selectors map[string]string
	// Patience, unless it is 0, is how long they may take to publish their free space.
	Patience time.Duration
	// Limit is the most Placeholders. It is 0 if none are made, and the brake then has nothing to judge.
	Limit int
	// PoolLabels are the labels by which the autoscaler may know its groups of nodes.
	PoolLabels []string
}
