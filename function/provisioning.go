package function

import (
	"sync"
	"time"

	"github.com/berth/berth/pkg/object"
)

// provisioning times the claims that have a node and no volume. Kubernetes does not record
// when a node was selected, so each is timed from the first collection that sees it, which errs low.
type provisioning struct {
	mu    sync.Mutex
	since map[attempt]time.Time
}

type attempt struct {
	claim     object.Key
	uid, node string
}

// longest forgets every claim but the given ones.
func (p *provisioning) longest(now time.Time, claims []*object.Claim) (longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	since := make(map[attempt]time.Time, len(claims))
	for _, claim := range claims {
		a := attempt{claim.Key, claim.UID, claim.SelectedNode}
		first, seen := p.since[a]
		if !seen {
			first = now
		}
		since[a], longest = first, max(longest, now.Sub(first))
	}
	p.since = since
	return longest
}
