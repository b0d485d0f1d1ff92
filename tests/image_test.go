package tests

import (
	"archive/tar"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

// The password has what make and a shell would both like to expand.
const registryUser, registryPassword = "pusher", "it's $(secret) $HOME"

var registryLogin = []string{"REGISTRY_USERNAME=" + registryUser, "REGISTRY_PASSWORD=" + registryPassword}

// privateRegistry serves a registry on loopback that admits one user, and returns its host.
func privateRegistry(t *testing.T) string {
	t.Helper()
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != registryUser || password != registryPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func pullIndex(t *testing.T, reference string) v1.ImageIndex {
	t.Helper()
	parsed, err := name.ParseReference(reference)
	Must(t, err)
	index, err := remote.Index(parsed, remote.WithAuth(&authn.Basic{Username: registryUser, Password: registryPassword}))
	Must(t, err)
	return index
}

// dockerConfig is the variable that points at a Docker config with the content.
func dockerConfig(t *testing.T, content string) string {
	t.Helper()
	return "DOCKER_CONFIG=" + filepath.Dir(WriteFile(t, "config.json", content))
}

// inCheckout runs a command at the repository's root, with Go's settings but none of the caller's logins.
func inCheckout(t *testing.T, env []string, args ...string) Outcome {
	t.Helper()
	clean := []string{dockerConfig(t, "{}"), "DOCKER_AUTH_CONFIG=", "REGISTRY_USERNAME=", "REGISTRY_PASSWORD=", "REPOSITORY=", "MAKEFLAGS="}
	return Command{Args: args, Dir: "..", Env: slices.Concat(os.Environ(), clean, env)}.Run(t)
}

// Only this machine's architecture is built: another would double a cold build and could not be run.
func TestPushedImageRuns(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("this needs a release build, and Linux to run it")
	}
	var chart struct{ AppVersion string }
	content, err := os.ReadFile("../config/chart/Chart.yaml")
	Must(t, err)
	Must(t, yaml.Unmarshal(content, &chart))

	repository := privateRegistry(t) + "/team/berth"
	pushed := inCheckout(t, registryLogin, "make", "push", "REPOSITORY="+repository, "DIST="+t.TempDir(), "ARCHES="+runtime.GOARCH, "VERSION=v1.2.3")
	pushed.Expect(t, 0, "helm upgrade --install berth config/chart", "--set image.repository="+repository)
	for _, tag := range []string{"v1.2.3", chart.AppVersion} {
		digest, err := pullIndex(t, repository+":"+tag).Digest()
		Must(t, err)
		pushed.Expect(t, 0, fmt.Sprintf("Pushed %s:%s@%s", repository, tag, digest))
	}

	index := pullIndex(t, repository+":"+chart.AppVersion)
	Must(t, validate.Index(index))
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
	content, err = io.ReadAll(files)
	Must(t, err)
	binary := filepath.Join(t.TempDir(), "berth")
	Must(t, os.WriteFile(binary, content, header.FileInfo().Mode()))
	Command{Args: []string{binary, "--version"}}.Run(t).Expect(t, 0, "berth version v1.2.3")
	Command{Args: []string{binary, "demo"}, Dir: t.TempDir()}.Run(t).Expect(t, 0, "WITH THE LEDGER")
}

// Any file will do as a binary here, which spares a release build.
func TestPushSendsEveryArchitectureWithDockersLogin(t *testing.T) {
	t.Parallel()
	host, dir, binary := privateRegistry(t), t.TempDir(), WriteFile(t, "berth", "a binary")
	inCheckout(t, nil, "bash", "config/image.sh", "pack", dir, "v1", "amd64="+binary, "arm64="+binary).Expect(t, 0)

	helper := WriteFile(t, "docker-credential-test", fmt.Sprintf("#!/bin/sh\ncat <<'END'\n{\"Username\":%q,\"Secret\":%q}\nEND\n", registryUser, registryPassword))
	Must(t, os.Chmod(helper, 0o700))
	stored := base64.StdEncoding.EncodeToString([]byte(registryUser + ":" + registryPassword))
	for login, env := range map[string][]string{
		"stored": {dockerConfig(t, fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, stored))},
		"helper": {dockerConfig(t, fmt.Sprintf(`{"credHelpers":{%q:"test"}}`, host)), "PATH=" + filepath.Dir(helper) + ":" + os.Getenv("PATH")},
	} {
		inCheckout(t, env, "bash", "config/image.sh", "push", host+"/"+login, "v1", dir).Expect(t, 0)
		index := pullIndex(t, host+"/"+login+":v1")
		Must(t, validate.Index(index))
		listed, err := index.IndexManifest()
		Must(t, err)
		var platforms []string
		for _, image := range listed.Manifests {
			platforms = append(platforms, image.Platform.String())
		}
		equal(t, "the platforms", platforms, []string{"linux/amd64", "linux/arm64"})
	}
}

func TestPushNamesAMistakeBeforeItBuilds(t *testing.T) {
	t.Parallel()
	host := privateRegistry(t)
	good := "REPOSITORY=" + host + "/berth"
	for _, mistake := range []struct {
		name      string
		args, env []string
		want      string
	}{
		{"no name", nil, nil, "REPOSITORY is not set"},
		{"no path", []string{"REPOSITORY=" + host}, nil, "needs both a registry's host and a path"},
		{"a URL", []string{"REPOSITORY=http://" + host + "/berth"}, nil, "leave out the scheme"},
		{"a tag", []string{good + ":v1"}, nil, "has a tag or a digest"},
		{"a bad path", []string{good + `/It's "bad"`}, nil, "has a bad path"},
		{"a bad version", []string{good, "VERSION=1.0+local"}, nil, `VERSION "1.0+local" cannot be a tag`},
		{"half a login", []string{good}, registryLogin[:1], "set both REGISTRY_USERNAME and REGISTRY_PASSWORD"},
		{"no login", []string{good}, nil, "refused access to " + host + "/berth"},
		{"a wrong login", []string{good}, []string{registryLogin[0], "REGISTRY_PASSWORD=mistyped"}, "with the login in REGISTRY_USERNAME"},
	} {
		t.Run(mistake.name, func(t *testing.T) {
			dist := t.TempDir()
			got := inCheckout(t, mistake.env, append([]string{"make", "push", "DIST=" + dist}, mistake.args...)...).Expect(t, 2, mistake.want)
			equal(t, "the password is printed", strings.Contains(got.String(), "mistyped"), false)
			built, err := os.ReadDir(dist)
			Must(t, err)
			equal(t, "files built", len(built), 0)
		})
	}
}
