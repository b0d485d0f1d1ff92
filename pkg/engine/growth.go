package engine

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/engine/internal/growth"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	// bootTime is how long a new node may take to start its driver, beside the lag of what that publishes.
	bootTime = 2 * time.Minute
	// podsPerLock keeps each turn at the lock short.
	podsPerLock = 100
)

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
		options = GrowthOptions{Disks: adopted.Disks, Patience: adopted.Patience}
	}
	pending, now, fresh := e.backlog()
	if !fresh {
		return Plan{}, false
	}
	var pods []growth.Pod
	coming := map[string][]object.Resources{}
	for chunk := range slices.Chunk(append(pending, others...), podsPerLock) {
		pods = append(pods, e.demands(chunk, options, coming)...)
	}
	var nodes []growth.Node
	if len(pods) > 0 {
		nodes = e.roomForGrowth()
	}
	for i := range nodes {
		for _, requests := range coming[nodes[i].Name] {
			nodes[i].Expect(requests)
		}
	}
	plan := e.planner.Plan(now, nodes, pods, growth.Options{Limit: options.Limit, PoolLabels: options.PoolLabels})
	e.planner.last = &Growth{options.Limit > 0, len(plan.Placeholders), options.Disks, options.Patience, plan.Brakes}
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

// demands adds to coming, by node, the requests of the pods that wait only for their volumes there.
func (e *Engine) demands(pending []*object.Pod, options GrowthOptions, coming map[string][]object.Resources) (pods []growth.Pod) {
	e.lock()
	defer e.unlock()
	for _, pod := range pending {
		if p, waits := e.growthDemand(pod, options); waits {
			pods = append(pods, p)
		} else if node := e.selectedFor(pod); node != "" {
			coming[node] = append(coming[node], pod.Requests)
		}
	}
	return pods
}

func (e *Engine) selectedFor(pod *object.Pod) (node string) {
	for _, volume := range pod.Volumes {
		if claim := e.known.Claims[pod.ClaimOf(volume)]; claim != nil {
			node = cmp.Or(node, claim.SelectedNode)
		}
	}
	return node
}

// growthDemand is false for a pod that needs no room, or is being given some.
func (e *Engine) growthDemand(pod *object.Pod, options GrowthOptions) (growth.Pod, bool) {
	d, p, lag := e.demandOf(pod, false), growth.Pod{Pod: pod}, e.ledger.Lags.Annotated
	p.Job, _ = pod.Job() // A bad value keeps no room.
	for _, n := range d.needs {
		need := growth.Need{Pool: n.pool, Class: n.name, Bytes: n.bytes}
		for _, w := range n.claims {
			if w.SelectedNode != "" || len(w.existing) > 0 {
				return p, false
			}
			need.NewDisk, p.Tied = max(need.NewDisk, options.Disks[w.storageClass]), p.Tied || w.source != ""
		}
		if len(n.claims) > 0 && n.bytes > 0 {
			p.Needs = append(p.Needs, need)
		}
		if n.pool.Generic {
			lag = e.ledger.Lags.Published
		}
	}
	for _, volume := range pod.Volumes {
		claim := e.known.Claims[pod.ClaimOf(volume)]
		if claim == nil && volume.Template != nil {
			claim = &object.Claim{ClaimSpec: *volume.Template}
		}
		if reach := e.reachOf(claim); reach != nil {
			p.Reach = append(p.Reach, reach)
		}
	}
	p.Patience = cmp.Or(options.Patience, bootTime+lag)
	return p, d.obstacle.Reason == placement.Fits && (len(p.Needs) > 0 || p.Job != object.Resources{})
}

// reachOf selects the nodes from which a claim's volume can be used, or is nil for all.
func (e *Engine) reachOf(claim *object.Claim) *corev1.NodeSelector {
	if claim == nil {
		return nil
	}
	if claim.Volume != "" {
		volume := e.known.Volumes[state.Named(claim.Volume)]
		if volume == nil {
			return nil
		}
		// One node may be all that a zone has, so only the class tells a local volume from a zonal one.
		if _, local := e.catalog.Classes[volume.Class]; volume.Node != "" || local && !e.nodes.IsShared(volume.Class) && e.nodes.NodeOf(volume) != "" {
			return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{e.nodes.NodeOf(volume)}}},
			}}}
		}
		return volume.NodeAffinity()
	}
	if class := e.known.Classes[state.Named(e.catalog.ClassNameOf(&claim.ClaimSpec))]; class != nil {
		return class.Topologies.Selector()
	}
	return nil
}

func (e *Engine) roomForGrowth() []growth.Node {
	e.lock()
	all := make([]*state.Node, 0, e.nodes.Count())
	for id := range e.nodes.IDs() {
		all = append(all, e.nodes.At(id))
	}
	nodes, rows := computeRooms(all), e.ledger.RowsOf(all)
	e.unlock()
	return withDisks(nodes, rows)
}

func computeRooms(nodes []*state.Node) []growth.Node {
	rooms := make([]growth.Node, len(nodes))
	for i, n := range nodes {
		unbound := n.Object.Allocatable.Beyond(n.Bound)
		rooms[i] = growth.Node{Node: n.Object, Unbound: unbound, Free: unbound.Beyond(n.KeptFrom(math.MinInt32))}
	}
	return rooms
}

// withDisks needs no lock. It counts room that is on its way: what is freed but not yet published, and all that is only held.
func withDisks(nodes []growth.Node, rows []ledger.Row) []growth.Node {
	slices.SortFunc(nodes, func(a, b growth.Node) int { return cmp.Compare(a.Name, b.Name) })
	disks := make(map[string]map[state.Pool]*growth.Disk, len(nodes))
	for i := range nodes {
		nodes[i].Disks = map[state.Pool]*growth.Disk{}
		disks[nodes[i].Name] = nodes[i].Disks
	}
	for _, row := range rows {
		if own := disks[row.Node]; own != nil && row.Figure.State == placement.Known && !row.Repeats() {
			if own[row.Pool] = (&growth.Disk{Room: placement.Sub(row.Total, row.Claimed), Total: row.Total}); row.SameAs != (state.Pool{}) {
				own[row.SameAs] = own[row.Pool]
			}
		}
	}
	return nodes
}
