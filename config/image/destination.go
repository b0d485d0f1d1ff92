package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/yaml"
)

const (
	chartDir = "config/chart"
	example  = "registry.example.com/team/berth"
)

// These follow the OCI distribution specification. go-containerregistry is more
// lenient, and takes names that no registry or kubelet would.
var (
	validHost = regexp.MustCompile(`^([a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]+)?$`)
	validPath = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+|/)[a-z0-9]+)*$`)
	validTag  = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

// A destination is where the image goes, and as whom.
type destination struct {
	// given is the repository as the user spelt it.
	given      string
	repository name.Repository
	tags       []string
	login      login
}

// newDestination adds the chart's appVersion to the tags, because that is the tag which the chart pulls.
func newDestination(given, version string) (*destination, error) {
	repository, err := parseRepository(given)
	if err != nil {
		return nil, err
	}
	if !validTag.MatchString(version) {
		return nil, fmt.Errorf("VERSION %q cannot be a tag: use at most 128 letters, digits, dots, dashes and underscores, and start with a letter or digit", version)
	}
	appVersion, err := chartAppVersion()
	if err != nil {
		return nil, err
	}
	login, err := findLogin(repository)
	if err != nil {
		return nil, err
	}
	return &destination{given, repository, slices.Compact([]string{version, appVersion}), login}, nil
}

// parseRepository insists on a host, so that a slip never publishes the image on Docker Hub.
func parseRepository(given string) (name.Repository, error) {
	host, rest, hasPath := strings.Cut(given, "/")
	var fault string
	switch {
	case given == "":
		return name.Repository{}, errors.New("REPOSITORY is not set: run make push REPOSITORY=" + example)
	case strings.Contains(given, "://"):
		fault = "is a URL: leave out the scheme"
	case hasPath && strings.ContainsAny(path.Base(rest), ":@"):
		fault = "has a tag or a digest: leave it out, and name the tag with VERSION"
	case !hasPath || host != "localhost" && !strings.ContainsAny(host, ".:"):
		fault = "needs both a registry's host and a path, as in " + example
	case !validHost.MatchString(host):
		fault = "does not start with a valid host name"
	case !validPath.MatchString(rest):
		fault = "has a bad path: use lower-case letters and digits, joined by a slash, dot, dash or underscore"
	default:
		repository, err := name.NewRepository(given)
		if err != nil {
			return name.Repository{}, fmt.Errorf("REPOSITORY: %w", err)
		}
		return repository, nil
	}
	return name.Repository{}, fmt.Errorf("REPOSITORY %q %s", given, fault)
}

func chartAppVersion() (string, error) {
	file := path.Join(chartDir, "Chart.yaml")
	content, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	var chart struct{ AppVersion string }
	if err := yaml.Unmarshal(content, &chart); err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	if !validTag.MatchString(chart.AppVersion) {
		return "", fmt.Errorf("%s: appVersion %q cannot be a tag", file, chart.AppVersion)
	}
	return chart.AppVersion, nil
}
