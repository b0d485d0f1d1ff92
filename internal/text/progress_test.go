package text

import (
	"strings"
	"testing"
	"time"
)

func TestProgressShowsOnlyASlowJobOnATerminal(t *testing.T) {
	for terminal, want := range map[bool]string{true: "\r\x1b[KPods: 20\r\x1b[KPods: 22\r\x1b[K", false: ""} {
		var out strings.Builder
		var now time.Time
		p := NewProgress(&out, func() time.Time { return now })
		if terminal {
			p.w = &out
		}
		for count := range 24 {
			p.Show("Pods", count)
			now = now.Add(50 * time.Millisecond)
		}
		if p.Clear(); out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}
