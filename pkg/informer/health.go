package informer

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/object"
)

const (
	// catchUpTime is how long a watch that has just opened is given to deliver what it has missed.
	catchUpTime = 50 * time.Millisecond
	// longGrace and shortGrace are how long an optional kind may be out of date before that is an outage.
	// Heartbeats pause during the short one, so it must not cost the Lease.
	longGrace  = 10 * time.Second
	shortGrace = time.Second
)

// A watchState says whether a table follows the cluster.
type watchState uint8

const (
	// opening is before the first list, and between two watches.
	opening watchState = iota
	// failing is from an error until the next watch is open.
	failing
	// following is while a watch is open, or the cluster does not have the kind.
	following
)

// health is how far a table can be trusted.
type health struct {
	state watchState
	// since is when the table began or ceased to follow the cluster.
	since time.Time
	// complete is set once the table has followed the cluster.
	complete bool
	// outage is set while the function is to be told not to rely on the table, and outageSent while it has been.
	outage, outageSent bool
}

func (m *mirror) setState(t *table, state watchState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if (state == following) != (t.state == following) {
		t.since = time.Now()
	}
	t.state, t.complete = state, t.complete || state == following
	pace.Signal(m.changed)
}

func (h *health) current(now time.Time) bool {
	return h.state == following && now.Sub(h.since) >= catchUpTime
}

// requiredCurrent reports whether all the kinds without which berth cannot work are up to date.
func (m *mirror) requiredCurrent(now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(m.tables, func(t *table) bool { return !t.Optional && !t.current(now) })
}

// firstListing reports whether objects are arriving for the first time, and more are to come.
func (m *mirror) firstListing() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.tables, func(t *table) bool { return !t.complete && t.state == opening && len(t.objects) > 0 })
}

// reviewOptional begins and ends outages, and reports whether a heartbeat can vouch for the optional kinds.
// A kind's grace counts only from wellSince, so that a restart of the API server is no outage.
func (m *mirror) reviewOptional(now, wellSince time.Time) (vouch bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	vouch = true
	for _, t := range m.tables {
		if !t.Optional || t.current(now) {
			t.outage = false
			continue
		}
		grace, tolerated := t.grace()
		t.outage = t.outage || t.state != following && min(now.Sub(t.since), now.Sub(wellSince)) >= grace
		vouch = vouch && (t.outage || tolerated)
	}
	return vouch
}

// grace is how long the table may be out of date with no outage, and whether heartbeats go on meanwhile.
func (t *table) grace() (grace time.Duration, tolerated bool) {
	switch {
	case !t.complete && t.state == failing:
		return shortGrace, false
	case !t.complete:
		return longGrace, false // The first list may just be long.
	case t.Kind == object.KindVolume || t.Kind == object.KindCapacity:
		return shortGrace, false // The ledger counts with these.
	}
	return longGrace, true
}

func (t *table) outageUpdate(eventType string) update {
	return update{eventType, string(object.Encode(&object.Outage{Key: object.Key{Name: string(t.Kind)}}))}
}
