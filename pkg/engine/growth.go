package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/pkg/engine/internal/growth"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
)

// podsPerLock keeps each turn at the lock short.
const podsPerLock = 100

// These are the planner's own types, whose fields are documented there.
type (
	// A Plan is the demand that only new nodes can meet, and the placeholders that ask for them.
	Plan = growth.Plan
	// A Placeholder describes one new node.
	Placeholder = growth.Placeholder
	// An Outlook is what new nodes can do for a pod that does not fit.
	Outlook = growth.Outlook
)

// The outlooks. With the last three, the brake has stopped asking for nodes.
const (
	NewNodeHelps  = growth.Helps
	TooLarge      = growth.TooLarge
	Tied          = growth.Tied
	NodesTooSmall = growth.NodesTooSmall
	NodesSilent   = growth.NodesSilent
	NodesUnused   = growth.NodesUnused
)

// GrowthOptions says what new nodes are like, and how many may be asked for.
type GrowthOptions struct {
	// Disks is the free disk of a new node, by StorageClass.
	Disks map[string]uint64
	// Selectors are label selectors for the new nodes that have that disk, by StorageClass.
	Selectors map[string]string
	// Patience, unless it is 0, is how long a new node may take to publish its free space.
	Patience time.Duration
	// Limit is the most placeholders.
	Limit int
	// PoolLabels are the labels by which the autoscaler may know its groups of nodes.
	PoolLabels []string
}

// A planner has a lock of its own, so that no request waits for a plan.
type planner struct {
	mu sync.Mutex
	growth.Planner
	// last is from this engine's last plan, and adopted from another engine's.
	last, adopted *Growth
}

// Plan works out the unmet demand of the pending pods, and of any others that are given.
// It is false while there is no fresh snapshot to go by.
func (e *Engine) Plan(options GrowthOptions, others ...*object.Pod) (Plan, bool) {
	e.planner.mu.Lock()
	defer e.planner.mu.Unlock()
	if adopted := e.planner.adopted; adopted != nil {
		options = GrowthOptions{Disks: adopted.Disks, Selectors: adopted.Selectors, Patience: adopted.Patience}
	}
	pending, now, fresh := e.backlog()
	if !fresh {
		return Plan{}, false
	}
	var pods []growth.Pod
	observed := map[*object.Pod]string{}
	for chunk := range slices.Chunk(append(pending, others...), podsPerLock) {
		pods = append(pods, e.demands(chunk, options, observed)...)
	}
	view := e.forecast(len(pods) > 0)()
	if slices.ContainsFunc(pods, func(p growth.Pod) bool { return filters.TopologyKeys(p.Pod) != nil }) {
		for _, placed := range e.labelledPods() {
			observed[placed.Object(placed.Key)] = placed.Node
		}
	}
	for pod, node := range observed {
		if id := view.Nodes.IDOf(node); id != state.Unknown {
			view.Observe(pod, id)
		}
	}
	plan := e.planner.Plan(now, view, pods, growth.Options(options))
	e.planner.last = &Growth{options.Limit > 0, len(plan.Placeholders), options.Disks, options.Selectors, options.Patience, plan.Brakes}
	return plan, true
}

func (e *Engine) backlog() (pods []*object.Pod, now time.Time, fresh bool) {
	e.lock()
	defer e.unlock()
	for _, pod := range e.known.Pending {
		if !pod.Finished && (len(pod.Volumes) > 0 || pod.JobRequests != "") {
			pods = append(pods, pod)
		}
	}
	return pods, e.now, e.fresh()
}

// demands adds to observed the pods that wait only for their volumes, each with its node.
func (e *Engine) demands(pending []*object.Pod, options GrowthOptions, observed map[*object.Pod]string) (pods []growth.Pod) {
	e.lock()
	defer e.unlock()
	view := e.view()
	for _, pod := range pending {
		if p, waits := growth.Read(view, pod, growth.Options(options)); waits {
			pods = append(pods, p)
		} else if node := view.SelectedNode(pod); node != "" {
			observed[pod] = node
		}
	}
	return pods
}

// labelledPods is the placed pods that a rule about other pods can count.
func (e *Engine) labelledPods() (pods []whatif.Resident) {
	e.lock()
	defer e.unlock()
	for key, pod := range e.known.Placed {
		if pod.More().Labels != nil {
			pods = append(pods, whatif.Resident{Key: key, PlacedPod: pod})
		}
	}
	return pods
}

// forecast copies no node unless some pod needs one.
func (e *Engine) forecast(needed bool) func() *whatif.View {
	e.lock()
	defer e.unlock()
	var nodes []*state.Node
	for n := range e.nodes.All() {
		if needed && n.Object != nil {
			nodes = append(nodes, n)
		}
	}
	return e.view().Forecast(nodes)
}
