package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

// Both come from Debian, because conda-forge's prometheus lacks promtool.
var promtool, prometheus = fromDebian("promtool", "promtool", "prometheus"), fromDebian("prometheus", "prometheus")

func fromDebian(program string, packages ...string) func() (map[string]string, error) {
	return sync.OnceValues(func() (map[string]string, error) {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, err
		}
		set, bin := toolset{programs: []string{program}}, filepath.Join(cache, "berth", program, "bin")
		found, missing := set.find(bin)
		if len(missing) == 0 {
			return found, nil
		}
		if err := unpackFromDebian(program, bin, packages...); err != nil {
			return nil, fmt.Errorf("put %s on the PATH or in $%s, as it cannot be had from Debian: %w", program, dirVariable, err)
		}
		return map[string]string{program: filepath.Join(bin, program)}, nil
	})
}

// unpackFromDebian takes a program out of the first of the packages that exists. It needs no root, and installs and starts nothing.
func unpackFromDebian(program, bin string, packages ...string) error {
	if err := os.MkdirAll(bin, 0o750); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(bin), "apt")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	run := func(args ...string) error {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = work
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", args[0], err, output)
		}
		return nil
	}
	apt := func(args ...string) error {
		return run(slices.Concat([]string{"apt-get", "-o", "Dir::State::Lists=" + work, "-o", "Dir::Cache=" + work}, args)...)
	}
	if err := apt("update"); err != nil {
		return err
	}
	for _, name := range packages {
		if failure := apt("download", name); failure != nil {
			err = errors.Join(err, failure)
			continue
		}
		archives, _ := filepath.Glob(filepath.Join(work, "*.deb"))
		if err := run(slices.Concat([]string{"dpkg-deb", "--extract"}, archives, []string{"files"})...); err != nil {
			return err
		}
		return os.Rename(filepath.Join(work, "files", "usr", "bin", program), filepath.Join(bin, program))
	}
	return err
}
