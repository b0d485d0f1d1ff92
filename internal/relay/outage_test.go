package relay

import (
	"errors"
	"testing"
	"time"
)

func TestOutage(t *testing.T) {
	failed := errors.New("failed")
	type step struct {
		at   int // seconds
		what string
		want State
	}
	for name, steps := range map[string][]step{
		"the grace runs out, and berth comes back": {
			{0, "probe fails", Deferring}, {119, "probe fails", Deferring}, {120, "", Passing}, {121, "probe works", Relaying},
		},
		"an answered call starts the grace anew": {
			{0, "probe fails", Deferring}, {119, "probe works", Relaying}, {119, "call works", Relaying}, {121, "call fails", Deferring},
		},
		"so does a quiet time with no failure": {
			{0, "call fails", Deferring}, {1, "probe works", Relaying}, {3600, "call fails", Deferring},
		},
		"a berth that answers only probes does not stop pods for good": {
			{0, "call fails", Deferring}, {1, "probe works", Relaying}, {25, "call fails", Deferring}, {35, "probe works", Relaying},
			{50, "call fails", Deferring}, {60, "probe works", Relaying}, {75, "call fails", Deferring}, {85, "probe works", Relaying},
			{100, "call fails", Deferring}, {110, "probe works", Relaying}, {120, "call fails", Passing},
		},
		"nor does it make every pod wait for a timeout": {
			{0, "call fails", Deferring}, {0, "probe works", Relaying}, {4, "call fails", Deferring}, {5, "probe works", Deferring},
			{6, "probe works", Relaying},
		},
		"a probe from before the failure proves nothing": {{5, "call fails", Deferring}, {5, "earlier probe works", Deferring}},
	} {
		o := &outage{grace: 2 * time.Minute}
		for _, step := range steps {
			now := time.Unix(1e9+int64(step.at), 0)
			switch step.what {
			case "probe works":
				o.probed(now, now, nil)
			case "earlier probe works":
				o.probed(now.Add(-time.Second), now, nil)
			case "probe fails":
				o.probed(now, now, failed)
			case "call works":
				o.called(now, nil)
			case "call fails":
				o.called(now, failed)
			}
			if got := o.status(now).State; got != step.want {
				t.Errorf("%s: after %+v the state is %s", name, step, got)
			}
		}
	}
}
