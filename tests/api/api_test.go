// Package api holds the exported Go names to those of each release.
package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

const module = "github.com/berth/berth"

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

// incompatible is what apidiff holds against today's packages. The baseline has the declarations of
// each package under its import path, after those that it imports. Being text, it needs no git history.
func incompatible(t *testing.T, baseline string) (changes []string) {
	t.Helper()
	positions, archive := token.NewFileSet(), txtar.Parse([]byte(baseline))
	var files []*ast.File
	patterns := []string{module, module + "/function/...", module + "/pkg/..."}
	for _, f := range archive.Files {
		file, err := parser.ParseFile(positions, f.Name, f.Data, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
		for _, spec := range file.Imports {
			if path := strings.Trim(spec.Path.Value, `"`); !strings.HasPrefix(path, module) {
				patterns = append(patterns, path)
			}
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: "../..", Context: t.Context()}, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 || len(files) == 0 {
		t.Fatalf("cannot compare the %d packages of the baseline: %v", len(files), err)
	}

	before, after, known := &apidiff.Module{Path: module}, &apidiff.Module{Path: module}, map[string]*types.Package{}
	for _, p := range loaded {
		if strings.HasPrefix(p.PkgPath, module) {
			after.Packages = append(after.Packages, p.Types)
		} else {
			known[p.PkgPath] = p.Types
		}
	}
	config := types.Config{IgnoreFuncBodies: true, Importer: importer(func(path string) (*types.Package, error) {
		if known[path] == nil {
			return nil, os.ErrNotExist
		}
		return known[path], nil
	})}
	for i, f := range archive.Files {
		if known[f.Name], err = config.Check(f.Name, positions, files[i:i+1], nil); err != nil {
			t.Fatal(err)
		}
		before.Packages = append(before.Packages, known[f.Name])
	}
	for _, change := range apidiff.ModuleChanges(before, after).Changes {
		if !change.Compatible {
			changes = append(changes, change.Message)
		}
	}
	return changes
}

func release(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestReleasedGoAPIRemains(t *testing.T) {
	for _, file := range []string{"release.txtar", "ec4d9c0.txtar"} {
		for _, change := range incompatible(t, release(t, file)) {
			t.Errorf("%s: %s", file, change)
		}
	}
}

func TestIncompatibleChangesAreFound(t *testing.T) {
	richer := strings.NewReplacer(
		"func ParseURL(text string)", "func Gone() {}\nfunc ParseURL(text []byte)",
		"\tDivisors map[string]float64\n", "", "\tScorings map[string]Scoring\n", "", "\tPools map[string]string\n", "",
	).Replace(release(t, "release.txtar")) + "-- " + module + "/pkg/gone --\npackage gone\n"
	changes := incompatible(t, richer)
	for _, want := range []string{"Gone: removed", "ParseURL: changed", "Policy: old is comparable, new is not", "pkg/gone: removed"} {
		if !slices.ContainsFunc(changes, func(change string) bool { return strings.Contains(change, want) }) {
			t.Errorf("%q is not among %q", want, changes)
		}
	}
}
