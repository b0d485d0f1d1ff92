package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../.github/workflows/*.yaml")
	Must(t, err)
	equal(t, "workflows", len(files), 3)
	Command{Args: append([]string{Program(t, "actionlint")}, files...)}.Run(t).Expect(t, 0)
}

// The release is for this machine's architecture alone, since each other one takes minutes to compile.
func TestReleaseWorksOutsideTheCheckout(t *testing.T) {
	const version = "9.8.7-rc.1"
	c, dist, platform := start(t), t.TempDir(), runtime.GOOS+"/"+runtime.GOARCH
	path := "PATH=" + filepath.Dir(Program(t, "helm")) + ":" + os.Getenv("PATH")
	release := func(version string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "env", path, "IMAGE_REPOSITORY=registry.example.com/berth",
			"make", "-C", "..", "release", "VERSION="+version, "DIST="+dist, "ARCHES="+runtime.GOARCH, "PLATFORMS="+platform)
	}
	if output, err := release("v1").CombinedOutput(); err == nil || !strings.Contains(string(output), "is not like 1.2.3") {
		t.Errorf("a bad version gives %v: %s", err, output)
	}
	if output, err := release(version).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	out, archive := filepath.Join(dist, "release"), "berth-"+version+"-"+runtime.GOOS+"-"+runtime.GOARCH+".tar.gz"
	run := func(args ...string) Outcome { return Command{Args: args, Dir: out}.Run(t) }
	run("sha256sum", "--check", "checksums.txt").Expect(t, 0, archive+": OK", "-image.tar: OK", ".tgz: OK")
	run("cat", "berth.yaml").Expect(t, 0, "version: v"+version, archive+" sha256: "+strings.Fields(run("sha256sum", archive).Stdout)[0])
	run("tar", "-xzf", archive).Expect(t, 0)
	run(filepath.Join(out, "berth"), "version").Expect(t, 0, "berth "+version, "recording format 2")
	c.AddNodes(two(10, 10)...)
	run(filepath.Join(out, "berth"), "audit", "--kubeconfig", c.Kubeconfig).Expect(t, 0, "prevents over-commits")
	c.Helm("install", "berth", filepath.Join(out, "berth-"+version+".tgz"), "--namespace=berth-system", "--create-namespace").Expect(t, 0)
	c.Kubectl("get", "deployments", "--namespace=berth-system", "-o=wide").Expect(t, 0, "registry.example.com/berth:"+version)
}
