package function

import (
	"os"
	"runtime/debug"

	"github.com/berth/berth/pkg/engine"
)

const resyncGCPercent = 20

// A resyncCollector has garbage collected sooner while a sync replaces a snapshot, which is when
// the function's memory peaks. It leaves a GOGC of the user's alone. The receiver's lock guards it.
type resyncCollector struct {
	synced, tightened bool
	usualPercent      int
}

func (r *resyncCollector) follow(changes []engine.Change) {
	for _, change := range changes {
		switch {
		case change.Op == engine.Begin && r.synced && !r.tightened && os.Getenv("GOGC") == "":
			r.usualPercent, r.tightened = debug.SetGCPercent(resyncGCPercent), true
		case change.Op == engine.End:
			if r.tightened {
				debug.SetGCPercent(r.usualPercent)
			}
			r.synced, r.tightened = true, false
		}
	}
}
