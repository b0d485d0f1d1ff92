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

// promtool comes from Debian, because conda-forge's prometheus has only the server.
var promtool = sync.OnceValues(func() (map[string]string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	set, bin := toolset{programs: []string{"promtool"}}, filepath.Join(cache, "berth", "promtool", "bin")
	found, missing := set.find(bin)
	if len(missing) == 0 {
		return found, nil
	}
	if err := unpackFromDebian("promtool", bin, "promtool", "prometheus"); err != nil {
		return nil, fmt.Errorf("the alerts' tests need promtool: put it on PATH or in the folder that %s names\nfetching it with apt-get failed: %w", dirVariable, err)
	}
	return map[string]string{"promtool": filepath.Join(bin, "promtool")}, nil
})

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
