package function

import (
	"bytes"
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.uber.org/zap"

	"github.com/berth/berth/pkg/extender"
)

// shadow returns the other extender's answer, whatever it is, and notes where ours differs.
func (s *service) shadow(ctx context.Context, w http.ResponseWriter, c *call) {
	count := func(outcome string) { s.metrics.shadow.add(ctx, outcome, attribute.String("verb", string(c.Verb))) }
	answer, err := c.ask(ctx, s.settings.ShadowOf, nil)
	if err != nil {
		count(shadowFailed)
		s.Log.Warn("cannot reach the shadowed extender; check shadow-of", zap.Error(err))
		s.unready(ctx, w, c, "the shadowed extender is out of reach")
		return
	}
	// Ours is decided before theirs is returned: after that, the pod's claims move on.
	decision, inTime := s.decide(ctx, c.Request.Request)
	var theirs extender.Result
	if answer.Status == http.StatusOK {
		writeJSON(w, answer.Body)
		theirs, err = extender.ParseResult(c.Verb, answer.Body)
	} else {
		http.Error(w, string(bytes.TrimSpace(answer.Body)), answer.Status)
		err = answer.Err()
	}
	if err != nil || !inTime {
		count(shadowFailed)
		s.Log.Warn("cannot compare with the shadowed extender; read its log", podField(c.Pod), zap.Bool("in time", inTime), zap.Error(err))
		return
	}

	theirs.Rejected = nil // Two extenders may word a reason differently and still agree.
	changes := extender.Diff(theirs, c.Result(&decision))
	if len(changes) == 0 {
		count(shadowAgreed)
		return
	}
	count(shadowDisagreed)
	examples := changes[:min(len(changes), 5)]
	for i := range examples {
		examples[i] = clip(examples[i])
	}
	s.Log.Info("disagreed with the shadowed extender", podField(c.Pod), zap.String("verb", string(c.Verb)),
		zap.Int("differences", len(changes)), zap.Strings("theirs -> ours", examples))
}
