package cluster

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// A toolModule is a Go module under tests whose tools are other projects' programs. It does nothing after its first error.
type toolModule struct {
	dir, bin string
	err      error
}

func toolsOf(name string) *toolModule {
	m := &toolModule{}
	root := filepath.Dir(m.ask("env", "GOMOD"))
	m.dir, m.bin = filepath.Join(root, "tests", name), filepath.Join(root, "bin", ".tools", name)
	return m
}

// buildTools does not use go tool, which ignores -trimpath in GOFLAGS and would so compile client-go a second time.
func buildTools(name string) *toolModule {
	m := toolsOf(name)
	m.ask("-C", m.dir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", m.bin+string(filepath.Separator), "tool")
	return m
}

func (m *toolModule) tool(name string) string { return filepath.Join(m.bin, name) }

// file is the path of a dependency's file in the module cache.
func (m *toolModule) file(dependency, path string) string {
	return filepath.Join(m.ask("-C", m.dir, "list", "-m", "-f={{.Dir}}", dependency), path)
}

func (m *toolModule) ask(args ...string) string {
	if m.err != nil {
		return ""
	}
	var stdout, stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		m.err = fmt.Errorf("%v: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}
