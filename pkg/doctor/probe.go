package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/object"
)

// checkAnswer asks the extender, in the entry's form, about a pod that fits no node.
// The pod has no UID, so nothing is promised.
func (e *examination) checkAnswer(ctx context.Context, entry *configv1.Extender) {
	nodes := inspect.All[*object.Node](e.Cluster)
	if len(nodes) == 0 {
		e.found("url", note, "the cluster has no node to ask about", "")
		return
	}
	url := strings.TrimRight(cmp.Or(e.URL, entry.URLPrefix), "/")
	result, err := extender.Ask(ctx, url, engine.Predicate, extender.Encode(engine.Request{
		Verb:  engine.Predicate,
		Pod:   &object.Pod{Key: object.Key{Name: "berth-doctor"}, Capacity: map[string]string{e.domain.CapacityPrefix() + "berth-doctor": "1"}},
		Nodes: []engine.Candidate{{Name: []byte(nodes[0].Name)}},
		Whole: !entry.NodeCacheCapable,
	}))
	const formFix = "Run berth with feed: sidecar or informer, or print the entry with scheduler-config --compat."
	switch {
	case errors.Is(err, extender.ErrRefused) && entry.NodeCacheCapable:
		e.found("form", problem, fmt.Sprintf("%s cannot answer node names: %v", url, err), formFix)
	case err != nil:
		e.found("url", problem, fmt.Sprintf("%s is unreachable, or is no extender: %v", url, err),
			"Check that berth runs and that urlPrefix leads to it. If only kube-scheduler can reach it, forward a port and pass --url.")
	case strings.Contains(result.Error, "nodeCacheCapable"):
		e.found("form", problem, url+" has no snapshot, so it cannot answer node names", formFix)
	case result.Error != "":
		e.found("url", problem, url+" answers: "+result.Error, "Read the sidecar's log.")
	case len(result.Passed) > 0:
		e.found("prefix", problem, url+" pays no heed to "+e.domain.CapacityPrefix()+" annotations",
			"Set USE_LEGACY for berth exactly if it is set for TopoLVM.")
	default:
		e.found("url", passed, url+" answers in the entry's form", "")
	}
}
