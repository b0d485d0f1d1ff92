package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
)

const (
	// podlessAfter is how long a claim may have a node and no volume while no pod waits for it.
	podlessAfter = 30 * time.Second
	// mostPodless is how many such claims a namespace may have for even that long.
	mostPodless = 4
	// stuckAfter is how long a copy or an expansion may take. A plain claim that a pod waits for counts for as long as it exists.
	stuckAfter = 10 * time.Minute
	// resortMemory is how long doctor is told of a last resort.
	resortMemory = 24 * time.Hour
)

// A LastResort says that a pod passed only because a doubt about a class was given up.
type LastResort struct {
	Class string `json:"class"`
	Doubt string `json:"doubt"`
}

// lastResort judges a pod for which no node has passed again, without one doubt after another.
// If that does not help, a node that has refused one of its claims may have another try.
func lastResort(v *whatif.View, d *whatif.Demand, o offer, holds whatif.Holds, result filtered) filtered {
	if result.passing > 0 {
		return result
	}
	for doubt, class := range v.Doubts(d) {
		// A source's node that will soon have room is worth waiting for.
		if doubt == whatif.Clone && slices.ContainsFunc(result.Rejections, func(r Rejection) bool { return r.Reason.Temporary() }) {
			break
		}
		if doubt == whatif.Claims && !v.Ledger.HasUnproven() {
			continue
		}
		result = filter(v, d, o, holds)
		if result.passing > 0 {
			result.LastResort = LastResort{class, doubt.String()}
			break
		}
	}
	result.retryRefused()
	return result
}

// reviewClaims marks the claims that may never get their volumes. Any tenant can send claims to a node
// by an annotation, and delete them again, faster than its quota counts them.
func (e *Engine) reviewClaims() {
	unmade := e.ledger.Unmade()
	if len(unmade) == 0 {
		return
	}
	awaited, podless := map[object.Key]bool{}, map[string]int{}
	for _, pod := range e.known.Pending {
		for _, volume := range pod.Volumes {
			awaited[pod.ClaimOf(volume)] = true
		}
	}
	isPodless := func(u ledger.Unmade) bool {
		claim := e.known.Claims[u.Key]
		return !u.Grows && (!awaited[u.Key] || claim == nil || claim.UID != u.UID)
	}
	for _, u := range unmade {
		if isPodless(u) {
			podless[u.Namespace]++
		}
	}
	for _, u := range unmade {
		if isPodless(u) {
			e.ledger.SetUnproven(u.ID, u.Age > podlessAfter || u.HasCancelled || podless[u.Namespace] > mostPodless)
		} else {
			claim := e.known.Claims[u.Key]
			e.ledger.SetUnproven(u.ID, u.Age > stuckAfter && (u.Grows || claim.Source != nil))
		}
	}
}

// LastResorts lists the kinds that have been taken in the last day.
func (e *Engine) LastResorts() []LastResort {
	e.lock()
	defer e.unlock()
	return e.recentResorts()
}

func (e *Engine) recentResorts() []LastResort {
	maps.DeleteFunc(e.resorts, func(_ LastResort, at time.Time) bool { return e.now.Sub(at) > resortMemory })
	return slices.SortedFunc(maps.Keys(e.resorts), func(a, b LastResort) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Doubt, b.Doubt))
	})
}

// Misnamed has a message for each StorageClass that the settings name and the snapshot lacks.
func (e *Engine) Misnamed() []string {
	e.lock()
	defer e.unlock()
	if !e.hasSnapshot() {
		return nil
	}
	return drivers.Misnamed(e.config.Policy, slices.Collect(maps.Values(e.known.Classes)))
}
