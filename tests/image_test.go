package tests

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	. "github.com/berth/berth/tests/internal/cluster"
)

// Only this machine's architecture is built: another would double a cold build and could not be run.
func TestBinaryInTheImageRuns(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("this needs a release build, and Linux to run it")
	}
	dist := t.TempDir()
	Command{Args: []string{"make", "image", "DIST=" + dist, "ARCHES=" + runtime.GOARCH, "VERSION=v1.2.3"}, Dir: "..", Env: os.Environ()}.Run(t).Expect(t, 0)

	root, err := layout.ImageIndexFromPath(filepath.Join(dist, "image"))
	Must(t, err)
	Must(t, validate.Index(root))
	tagged, err := root.IndexManifest()
	Must(t, err)
	index, err := root.ImageIndex(tagged.Manifests[0].Digest)
	Must(t, err)
	platforms, err := index.IndexManifest()
	Must(t, err)
	equal(t, "the platform", platforms.Manifests[0].Platform.String(), "linux/"+runtime.GOARCH)
	image, err := index.Image(platforms.Manifests[0].Digest)
	Must(t, err)
	config, err := image.ConfigFile()
	Must(t, err)
	equal(t, "the user", config.Config.User, "65532:65532")

	files := tar.NewReader(mutate.Extract(image))
	header, err := files.Next()
	Must(t, err)
	equal(t, "the entry point", config.Config.Entrypoint, []string{"/" + header.Name})
	content, err := io.ReadAll(files)
	Must(t, err)
	binary := filepath.Join(t.TempDir(), "berth")
	Must(t, os.WriteFile(binary, content, header.FileInfo().Mode()))
	Command{Args: []string{binary, "--version"}}.Run(t).Expect(t, 0, "berth version v1.2.3")
	Command{Args: []string{binary, "demo"}, Dir: t.TempDir()}.Run(t).Expect(t, 0, "WITH THE LEDGER")
}
