package doctor

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/pkg/internal/text"
)

func readSchedulerConfig(path string) (*configv1.KubeSchedulerConfiguration, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(text.Reader(file))
	if err != nil {
		return nil, err
	}
	// The strict reading refuses a repeated key, as kube-scheduler does.
	if content, err = yaml.YAMLToJSONStrict(content); err != nil {
		return nil, fmt.Errorf("%q: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	var config configv1.KubeSchedulerConfiguration
	if err := json.Unmarshal(content, &config); err != nil {
		return nil, fmt.Errorf("%q is not a %s: %w", path, configKind, err)
	}
	if config.Kind != configKind {
		return nil, fmt.Errorf("%q is not a %s: its kind is %q", path, configKind, config.Kind)
	}
	return &config, nil
}
