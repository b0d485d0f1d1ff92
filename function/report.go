package function

import (
	"context"
	"strings"

	"go.uber.org/zap"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
)

// report counts and logs a decision.
func (s *service) report(ctx context.Context, c *call, decision *engine.Decision) {
	s.reportPreference(ctx, c.Pod, decision.Preference)
	if c.Verb != engine.Predicate {
		return
	}
	if _, err := c.Pod.Job(); err != nil {
		s.Log.Warn("bad annotation; correct it in the runner's template", podField(c.Pod), zap.Error(err))
	}
	if decision.LastResort != (engine.LastResort{}) && c.Pod.UID != "" {
		s.metrics.lastResort(ctx, decision.LastResort, 1)
	}
	passed := len(c.Nodes)
	for _, rejection := range decision.Rejections {
		s.metrics.reject(ctx, rejection)
		passed -= rejection.Nodes
	}
	message := "nodes passed"
	if passed == 0 {
		message = "no node passed"
	}
	if entry := s.Log.Check(zap.DebugLevel, message); entry != nil {
		reasons := make([]zap.Field, len(decision.Rejections))
		for i, rejection := range decision.Rejections {
			reasons[i] = zap.Int(clip(rejection.Message), rejection.Nodes)
		}
		entry.Write(podField(c.Pod), zap.Int("passed", passed), zap.Dict("rejected", reasons...))
	}
}

func (s *service) reportPreference(ctx context.Context, pod *object.Pod, preference engine.Preference) {
	if preference.Outcome != "" {
		s.metrics.sameNode.add(ctx, string(preference.Outcome))
	}
	for _, warning := range preference.Warnings {
		s.Log.Warn("same-node warning; run berth explain on the pod", podField(pod), zap.String("cause", warning))
	}
}

func podField(pod *object.Pod) zap.Field {
	return zap.String("pod", clip(pod.String()))
}

// clip makes a client's text fit for a log field, a span or a label.
func clip(text string) string {
	const longest = 320 // A namespace, a slash and a name.
	return strings.ToValidUTF8(text[:min(len(text), longest)], "\ufffd")
}
