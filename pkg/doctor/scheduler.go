package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/text"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

const (
	configKind = "KubeSchedulerConfiguration"
	// sameNodeWeight is worth 500 points. That outweighs the four scores that can
	// favour an idle node, at 100 each: free resources, their balance, images and berth's own for disk.
	sameNodeWeight = 5
)

// SchedulerOptions says which KubeSchedulerConfiguration to write.
type SchedulerOptions struct {
	URL    string
	Domain placement.Domain
	// Name, if set, is that of a second scheduler, whose storage entry sees every pod.
	Name string
	// Kubeconfig is the scheduler's own, if it does not run as a service account.
	Kubeconfig string
	SameNode   bool
	// Compat asks for whole Nodes and no preemption, which topolvm-scheduler can answer too.
	Compat bool
}

// printedConfig is the part of configv1.KubeSchedulerConfiguration that berth sets.
// That type would print the zero value of every other field.
type printedConfig struct {
	metav1.TypeMeta
	ClientConnection         map[string]string               `json:"clientConnection,omitempty"`
	LeaderElection           map[string]string               `json:"leaderElection,omitempty"`
	PercentageOfNodesToScore int32                           `json:"percentageOfNodesToScore"`
	Profiles                 []configv1.KubeSchedulerProfile `json:"profiles,omitempty"`
	Extenders                []configv1.Extender             `json:"extenders"`
}

// SchedulerConfig returns a KubeSchedulerConfiguration as YAML.
func SchedulerConfig(options SchedulerOptions) ([]byte, error) {
	url, err := settings.ParseURL(options.URL)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	config := printedConfig{
		TypeMeta:                 metav1.TypeMeta{APIVersion: configv1.SchemeGroupVersion.String(), Kind: configKind},
		PercentageOfNodesToScore: 100,
	}
	if options.Kubeconfig != "" {
		config.ClientConnection = map[string]string{"kubeconfig": options.Kubeconfig}
	}
	storage := configv1.Extender{
		URLPrefix: url, FilterVerb: string(engine.Predicate), PrioritizeVerb: string(engine.Prioritize),
		Weight: 1, HTTPTimeout: metav1.Duration{Duration: 5 * time.Second},
	}
	if !options.Compat {
		storage.NodeCacheCapable, storage.PreemptVerb = true, string(engine.Preempt)
	}
	if options.Name == "" {
		storage.ManagedResources = []configv1.ExtenderManagedResource{{Name: options.Domain.Resource(), IgnoredByScheduler: true}}
	} else if err := config.nameScheduler(options); err != nil {
		return nil, err
	}
	config.Extenders = append(config.Extenders, storage)
	if options.SameNode {
		config.Extenders = append(config.Extenders, configv1.Extender{
			URLPrefix: url + "/same-node", PrioritizeVerb: string(engine.Prioritize), Weight: sameNodeWeight,
			NodeCacheCapable: true, Ignorable: true, HTTPTimeout: metav1.Duration{Duration: 200 * time.Millisecond},
		})
	}
	return yaml.Marshal(config)
}

// nameScheduler has the scheduler itself ignore TopoLVM's resource, since no entry manages it.
func (c *printedConfig) nameScheduler(options SchedulerOptions) error {
	if problems := validation.IsDNS1123Subdomain(options.Name); len(problems) > 0 {
		return fmt.Errorf("--scheduler-name: %q is not a name of lower-case letters, digits, '-' and '.'", options.Name)
	}
	if options.Name == corev1.DefaultSchedulerName {
		return errors.New("--scheduler-name: the default scheduler must not show berth every pod, or berth's own could not start without it")
	}
	arguments, err := json.Marshal(configv1.NodeResourcesFitArgs{IgnoredResources: []string{options.Domain.Resource()}})
	c.LeaderElection = map[string]string{"resourceName": options.Name}
	c.Profiles = []configv1.KubeSchedulerProfile{{
		SchedulerName: &options.Name,
		PluginConfig:  []configv1.PluginConfig{{Name: "NodeResourcesFit", Args: runtime.RawExtension{Raw: arguments}}},
	}}
	return err
}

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
