package tests

import (
	"slices"
	"strings"
	"testing"
)

// layers goes from the bottom up, as in docs/design.md. A package may import only those of earlier layers.
var layers = [][]string{
	{"internal/lists", "internal/text", "internal/pace", "internal/server", "pkg/placement", "pkg/telemetry", "pkg/internal/eventdata", "pkg/internal/eligibility"},
	{"internal/token", "pkg/internal/hooks", "pkg/internal/schedulerfile"},
	{"pkg/object", "internal/peer"},
	{"pkg/internal/drivers"},
	{"pkg/settings", "pkg/internal/amounts", "pkg/internal/filters", "pkg/internal/kube", "pkg/internal/podjson"},
	{"pkg/internal/state", "pkg/internal/installed"},
	{"pkg/internal/ledger"},
	{"pkg/internal/whatif"},
	{"pkg/engine/internal/growth"},
	{"pkg/engine"},
	{"pkg/admission", "pkg/events", "pkg/extender", "pkg/internal/placeholder"},
	{"pkg/internal/writer", "pkg/replay", "internal/relay"},
	{"pkg/informer"},
	{"pkg/inspect", "function"},
	{"pkg/doctor", ""},
	{"cmd/berth"},
}

func TestNoPackageImportsOneAboveIt(t *testing.T) {
	const module = "github.com/berth/berth"
	layerOf := func(path string) int {
		path = strings.TrimPrefix(strings.TrimPrefix(path, module), "/")
		return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, path) })
	}
	listed := inCheckout(t, nil, "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".", "./cmd/...", "./function/...", "./internal/...", "./pkg/...")
	for line := range strings.Lines(listed.Expect(t, 0).Stdout) {
		paths := strings.Fields(line)
		if layerOf(paths[0]) < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layerOf(imported) >= layerOf(paths[0]) {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
