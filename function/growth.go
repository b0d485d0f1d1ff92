package function

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

// How often a plan is made: while nodes are being asked for, while they may be, and only for the metrics.
const (
	askingInterval  = 200 * time.Millisecond
	readyInterval   = time.Second
	showingInterval = 5 * time.Second
)

// poolLabels are the labels by which each autoscaler knows its groups of nodes.
var poolLabels = map[settings.Autoscaler][]string{
	settings.Karpenter:         {"karpenter.sh/nodepool"},
	settings.ClusterAutoscaler: {"eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"},
}

// A lastPlan has its placeholders in the form that the sidecar pulls.
type lastPlan struct {
	engine.Plan
	wanted *events.Wanted
}

// plan runs on every replica, so that one which takes over knows what the brake has stopped.
func (s *service) plan(ctx context.Context) {
	options := engine.GrowthOptions{Disks: s.settings.NewNodeDisks, Selectors: s.settings.NewNodeSelectors, Patience: s.settings.NewNodeTimeout, PoolLabels: poolLabels[s.settings.Autoscaler]}
	idle := showingInterval
	if s.settings.Autoscaler != "" && s.settings.ShadowOf == "" {
		options.Limit, idle = s.settings.PlaceholderLimit, readyInterval
	}
	logged := map[string]bool{}
	for {
		started, pause := time.Now(), idle
		plan, fresh := s.engine.Plan(options)
		if fresh {
			s.growth.Store(&lastPlan{plan, events.NewWanted(plan.Placeholders)})
			logged = s.logBrakes(plan, logged)
		} else {
			s.growth.Store(nil)
			pause = readyInterval
		}
		if len(plan.Placeholders) > 0 {
			pause = askingInterval
		}
		if !pace.Sleep(ctx, max(pause, 3*time.Since(started))) { // Plans take a quarter of a core at most.
			return
		}
	}
}

// logBrakes logs each brake once, and returns the shapes of those that are on.
func (s *service) logBrakes(plan engine.Plan, logged map[string]bool) map[string]bool {
	on := map[string]bool{}
	for _, brake := range plan.Brakes {
		if on[brake.Shape] = true; !logged[brake.Shape] {
			s.Log.Warn("a new node did not help, so no more are asked for such pods; run berth explain --url on one", zap.String("node", clip(brake.Node)), zap.String("reason", string(brake.Why)))
		}
	}
	return on
}

func (s *service) wanted(context.Context) (*events.Wanted, error) {
	last, role := s.growth.Load(), s.ownership.role(time.Now())
	if last == nil || !s.ready() || role != roleAlone && role != roleOwner {
		return nil, events.ErrNoSay
	}
	return last.wanted, nil
}

func (s *service) observeGrowth(in *instruments) {
	var (
		pods         = in.gauge("berth.unmet.pods", "", "Pending pods that only berth keeps out, and that a new node could take.")
		bytes        = in.gauge("berth.unmet", "By", "The disk that those pods need.")
		nodes        = in.gauge("berth.unmet.nodes", "", "New nodes that those pods need, unless they are braked.")
		placeholders = in.gauge("berth.placeholders", "", "Placeholder pods that are wanted.")
		braked       = in.gauge("berth.braked.pods", "", "Pods for which no more nodes are asked, because earlier ones did not help.")
	)
	_, err := in.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		last := s.growth.Load()
		if last == nil {
			return nil
		}
		classes := s.engine.Stats().Reserved
		for class := range last.Unmet {
			classes[class] = 0
		}
		for class := range classes {
			label := metric.WithAttributes(attribute.String("class", clip(class)))
			o.ObserveFloat64(pods, float64(last.Unmet[class].Pods), label)
			o.ObserveFloat64(bytes, float64(last.Unmet[class].Bytes), label)
		}
		counts := map[engine.Outlook]int{}
		for _, outlook := range last.Outlooks {
			counts[outlook]++
		}
		for _, why := range []engine.Outlook{engine.NodesTooSmall, engine.NodesSilent, engine.NodesUnused} {
			o.ObserveFloat64(braked, float64(counts[why]), metric.WithAttributes(attribute.String("reason", string(why))))
		}
		o.ObserveFloat64(nodes, float64(last.Nodes))
		o.ObserveFloat64(placeholders, float64(len(last.Placeholders)))
		return nil
	}, pods, bytes, nodes, placeholders, braked)
	in.err = errors.Join(in.err, err)
}

// staysPut has, for each autoscaler, the annotation that keeps it from removing a pod's node.
var staysPut = map[settings.Autoscaler]map[string]string{
	settings.Karpenter:         {"karpenter.sh/do-not-disrupt": "true"},
	settings.ClusterAutoscaler: {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
}

// admitRunner marks a runner that will keep room. An autoscaler takes that room for
// idle, and would move the runner to a small node, for which berth would then ask again.
func (s *service) admitRunner(pod *object.Pod) (annotations map[string]string, warning string) {
	if namespaces := s.settings.KeepNamespaces; len(namespaces) == 0 || slices.Contains(namespaces, pod.Namespace) {
		annotations = staysPut[s.settings.Autoscaler]
	}
	return annotations, s.engine.WhyCut(pod)
}
