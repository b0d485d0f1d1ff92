package function

import (
	"runtime/debug"
	"testing"

	"github.com/berth/berth/pkg/engine"
)

func TestCollectionIsTightenedOnlyDuringAResync(t *testing.T) {
	const usual = 77
	defer debug.SetGCPercent(debug.SetGCPercent(usual))
	for gogc, during := range map[string]int{"": resyncGCPercent, "77": usual} {
		t.Setenv("GOGC", gogc)
		var r resyncCollector
		for i, step := range []struct {
			op   engine.Op
			want int
		}{{engine.Begin, usual}, {engine.End, usual}, {engine.Begin, during}, {engine.Begin, during}, {engine.End, usual}} {
			r.follow([]engine.Change{{Op: step.op}})
			got := debug.SetGCPercent(step.want)
			if got != step.want {
				t.Errorf("GOGC=%q, step %d: the percentage is %d, want %d", gogc, i, got, step.want)
			}
		}
	}
}
