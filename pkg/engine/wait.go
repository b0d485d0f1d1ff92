package engine

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Every wait blocks a scheduler, so a request waits only where that can change its outcome.

const (
	// arrivalTime is how long a request waits for the feed to show a pod or what it names.
	arrivalTime = 100 * time.Millisecond
	// maxAwaited bounds the memory of waits, whose keys come from requests.
	maxAwaited = 10_000
)

// A lateObject is what is waited for once: a pod with all that it names, or a VolumeSnapshot for all its pods.
type lateObject struct {
	object.Key
	uid string
}

// lateOf is zero if the feed has shown all that the demand names.
func lateOf(d *whatif.Demand) lateObject {
	if !d.Unseen {
		return lateObject{Key: d.UnseenSnapshot}
	}
	const longest = 253
	clip := func(text string) string { return strings.Clone(text[:min(len(text), longest)]) }
	return lateObject{object.Key{Namespace: clip(d.Pod.Namespace), Name: clip(d.Pod.Name)}, clip(d.Pod.UID)}
}

// awaitObject is how much longer to wait for something that the feed may just be late with.
func (e *Engine) awaitObject(late lateObject, waited time.Duration) time.Duration {
	switch {
	case late == lateObject{} || e.config.Mode != Live || !e.fresh() || e.awaited[late]:
		return 0
	case waited < arrivalTime:
		return arrivalTime - waited
	case len(e.awaited) == maxAwaited:
		clear(e.awaited)
	}
	e.awaited[late] = true
	return 0
}

// awaitHolds is how much longer to wait for other pods' holds to settle on their nodes.
func (e *Engine) awaitHolds(d *whatif.Demand, result *filtered, waited time.Duration) time.Duration {
	// Binpack scores on where the bytes really go, so it waits even where they all fit.
	packs := result.passing > 0 && slices.ContainsFunc(d.Needs, func(n *whatif.Need) bool { return n.Scale.Scoring == placement.Binpack })
	contested := !result.contested.Empty()
	if !packs && !contested {
		return 0
	}
	var settling time.Duration
	for _, need := range d.Needs {
		settling = max(settling, e.ledger.Settling(need.Pool, need.Own))
	}
	if d.Kept != nil {
		settling = max(settling, e.ledger.Settling(state.Pool{}, []*ledger.Hold{d.Kept.Self}))
	}
	switch {
	case settling == 0 && contested:
		e.notice(holdsAreOld)
	case packs || result.passing == 0 || e.hasStake(d.Pod, result.contested):
		return min(settling, ledger.SettleTime-waited)
	}
	return 0
}

// hasStake reports whether the pod may prefer one of the nodes. A preference
// about other pods may be for any node, since berth does not know where those are.
func (e *Engine) hasStake(pod *object.Pod, nodes state.NodeSet) bool {
	if nodes.Has(e.nodes.IDOf(e.prefer(pod).Node)) ||
		slices.ContainsFunc(pod.Spread, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.ScheduleAnyway }) {
		return true
	}
	switch a := pod.Affinity; {
	case a == nil:
		return false
	case a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0,
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0:
		return true
	case a.NodeAffinity == nil:
		return false
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return false
	}
	node := &corev1.Node{}
	for id := range nodes.All() {
		n := e.nodes.At(id)
		if node.ObjectMeta = (metav1.ObjectMeta{Name: n.Name, Labels: n.Object.Labels}); terms.Score(node) > 0 {
			return true
		}
	}
	return false
}
