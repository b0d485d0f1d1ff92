package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	kubernetesVersion = "1.34.3"
	helmVersion       = "3.19.0"
	helm4Version      = "4.2.0"
	// dirVariable names a folder that has the control-plane programs, Helm, Prometheus and actionlint.
	dirVariable = "CONTROL_PLANE_DIR"
)

// A toolset is programs that conda-forge packages provide. Its name is that of its folder in the cache.
type toolset struct {
	name               string
	packages, programs []string
}

var (
	controlPlane = sync.OnceValues(toolset{
		name:     "kubernetes-" + kubernetesVersion,
		packages: []string{"kubernetes-server=" + kubernetesVersion, "kubernetes-client=" + kubernetesVersion, "etcd"},
		programs: []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"},
	}.paths)
	helm = sync.OnceValues(toolset{
		name:     "helm-" + helmVersion,
		packages: []string{"kubernetes-helm=" + helmVersion},
		programs: []string{"helm"},
	}.paths)
	actionlint = sync.OnceValues(toolset{name: "actionlint", packages: []string{"actionlint"}, programs: []string{"actionlint"}}.paths)
	helm4      = sync.OnceValues(toolset{
		name:     "helm-" + helm4Version,
		packages: []string{"kubernetes-helm=" + helm4Version},
		programs: []string{"helm4"},
	}.paths)
)

// paths maps each program to its path, installing them if need be.
func (s toolset) paths() (map[string]string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	prefix := filepath.Join(cache, "berth", s.name)
	found, missing := s.find(filepath.Join(prefix, "bin"))
	if len(missing) == 0 {
		return found, nil
	}
	advice := fmt.Sprintf("the control-plane tests need %s (%s): put them on PATH or in the folder that %s names, or install micromamba to have them fetched",
		strings.Join(missing, ", "), s.name, dirVariable)
	if _, err := exec.LookPath("micromamba"); err != nil {
		return nil, errors.New(advice)
	}
	create := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	if output, err := exec.Command("micromamba", slices.Concat(create, s.packages)...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s\nmicromamba failed: %w\n%s", advice, err, output)
	}
	if found, missing = s.find(filepath.Join(prefix, "bin")); len(missing) > 0 {
		return nil, errors.New(advice)
	}
	return found, nil
}

func (s toolset) find(installed string) (found map[string]string, missing []string) {
	found = map[string]string{}
	for _, name := range s.programs {
		places := []string{name, filepath.Join(installed, strings.TrimSuffix(name, "4"))} // Both Helms install as helm.
		if dir := os.Getenv(dirVariable); dir != "" {
			places = slices.Insert(places, 0, filepath.Join(dir, name))
		}
		for _, place := range places {
			path, _ := exec.LookPath(place)
			found[name] = cmp.Or(found[name], path)
		}
		if found[name] == "" {
			missing = append(missing, name)
		}
	}
	return found, missing
}

// Program is the path of a control-plane program, Helm or promtool. Only -short skips a test for want of one.
func Program(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the control plane")
	}
	programs := controlPlane
	switch name {
	case "helm":
		programs = helm
	case "helm4":
		programs = helm4
	case "promtool":
		programs = promtool
	case "prometheus":
		programs = prometheus
	case "actionlint":
		programs = actionlint
	}
	paths, err := programs()
	Must(t, err)
	return paths[name]
}

var buildDir string

// Main runs a package's tests, and then removes the binary that they built.
func Main(m *testing.M) {
	m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
}

// Race reports whether the tests, and so the berth that they run, have the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var binary = sync.OnceValues(func() (path string, err error) {
	if isolated() {
		return os.Getenv(isolatedVariable), nil
	}
	if buildDir, err = os.MkdirTemp("", "berth-test"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "berth")
	build := exec.Command("go", "build", fmt.Sprint("-race=", Race()), "-o", path, "github.com/berth/berth/cmd/berth")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building berth: %w\n%s", err, output)
	}
	return path, nil
})

// Binary is the path of berth, built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	Must(t, err)
	return path
}
