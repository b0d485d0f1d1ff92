package settings

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"github.com/berth/berth/internal/pace"
)

// The file is polled, which also sees the kubelet swap a ConfigMap's symbolic links.
const pollInterval = 250 * time.Millisecond

// Watch calls reloaded after each edit of the file that s was loaded from, until ctx ends.
// It passes s with the new values of those settings that can be reloaded, or else why the edit is bad.
func (src Sources) Watch(ctx context.Context, s *Settings, reloaded func(*Settings, error)) {
	if s.file == "" {
		return
	}

	// A file that cannot be read counts as nil.
	handled, previous := s.content, s.content
	for pace.Sleep(ctx, pollInterval) {
		content, _ := os.ReadFile(s.file)
		// Waiting for two equal reads passes over a file that is half written.
		if same(content, previous) && !same(content, handled) {
			handled = content
			reloaded(src.reload(s))
		}
		previous = content
	}
}

func same(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func (src Sources) reload(running *Settings) (*Settings, error) {
	loaded, err := src.Load()
	if err != nil {
		return nil, err
	}
	next := *running
	next.DefaultDivisor, next.Divisors, next.Scoring, next.Scorings = loaded.DefaultDivisor, loaded.Divisors, loaded.Scoring, loaded.Scorings
	next.DiskSizes, next.Headroom, next.Drivers = loaded.DiskSizes, loaded.Headroom, loaded.Drivers
	next.Values, next.Warnings = slices.Clone(running.Values), loaded.Warnings
	for i, v := range loaded.Values {
		if slices.Contains([]string{"default-divisor", "divisors", "scoring", "scorings", "disk-sizes", "headroom", "drivers"}, v.Key) {
			next.Values[i] = v
		} else if v.Value != running.Values[i].Value {
			next.Warnings = append(next.Warnings, v.Key+" has changed, which takes effect only after a restart")
		}
	}
	return &next, nil
}
