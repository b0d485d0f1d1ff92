package ledger

import (
	"slices"
	"time"
)

const (
	// outageAfter is the shortest pause between heartbeats that shows the feed to have been down.
	outageAfter = 3 * time.Second
	// steadyBeats is how many heartbeats in a row must come at a sidecar's pace before a pause means anything.
	// A feed that is written by hand sends one when it pleases.
	steadyBeats = 3
	// maxOutages bounds those that are remembered. The oldest two become one.
	maxOutages = 16
)

// A feedClock measures time as the feed has witnessed it. While the API server is away no node can
// publish, so that time does not count towards the lag.
type feedClock struct {
	// heard is the time up to which the feed has shown all that happened.
	heard   time.Time
	steady  int
	outages []outage
}

type outage struct{ from, to time.Time }

// beat returns the length of the outage that it ends, or 0.
func (c *feedClock) beat(now time.Time) (down time.Duration) {
	switch pause := now.Sub(c.heard); {
	case c.steady == steadyBeats && pause > outageAfter:
		c.outages, down = append(c.outages, outage{c.heard, now}), pause
	case pause > outageAfter:
		c.steady = 0
	case pause >= time.Second/2:
		c.steady = min(c.steady+1, steadyBeats)
	}
	if len(c.outages) > maxOutages {
		c.outages[1].from, c.outages = c.outages[0].from, c.outages[1:]
	}
	c.heard = now
	return down
}

// ago is the time since which the feed has been alive for so long.
func (c *feedClock) ago(alive time.Duration) time.Time {
	at := c.heard.Add(-alive)
	for _, o := range slices.Backward(c.outages) {
		if !at.Before(o.to) {
			break
		}
		at = at.Add(-o.to.Sub(o.from))
	}
	return at
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Earliest takes the zero time for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
