package function

import (
	"maps"
	"sync"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/informer"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// outages follows, for the metrics, which kinds the sidecar cannot keep up to date.
type outages struct {
	mu sync.Mutex
	// out has an entry for each optional kind and for no other, so that no event can add a series.
	out map[object.Kind]bool
}

func newOutages() *outages {
	o := &outages{out: map[object.Kind]bool{}}
	for _, r := range informer.Resources(placement.CurrentDomain) {
		if r.Optional {
			o.out[r.Kind] = false
		}
	}
	return o
}

func (o *outages) follow(changes []engine.Change) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, change := range changes {
		if change.Op == engine.Begin {
			for kind := range o.out {
				o.out[kind] = false
			}
		} else if outage, is := change.Object.(*object.Outage); is {
			if _, optional := o.out[object.Kind(outage.Name)]; optional {
				o.out[object.Kind(outage.Name)] = change.Op == engine.Put
			}
		}
	}
}

func (o *outages) byKind() map[object.Kind]bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.out)
}
