package cluster

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// The last release, from which an upgrade must work.
const (
	earlierCommit = "ec4d9c0"
	earlierTag    = "0.2.0"
)

// earlierTree is that commit's files, from this repository's history, with its berth built in bin.
var earlierTree = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(buildDir, earlierCommit)
	const script = `mkdir "$1" && git -C "$(git rev-parse --show-toplevel)" archive "$2" | tar -x -C "$1" && go build -C "$1" -o bin/berth ./cmd/berth`
	if output, err := exec.Command("sh", "-c", script, "sh", dir, earlierCommit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s, which a shallow clone lacks: %w\n%s", earlierCommit, err, output)
	}
	return dir, nil
})

// Earlier is the path of a file of the last release, such as bin/berth or config/chart.
func Earlier(t testing.TB, path string) string {
	t.Helper()
	Binary(t) // This makes buildDir.
	dir, err := earlierTree()
	Must(t, err)
	return filepath.Join(dir, path)
}
