package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

const (
	configKind = "KubeSchedulerConfiguration"
	// sameNodeWeight is worth 500 points. That outweighs the four scores that can
	// favour an idle node, at 100 each: free resources, their balance, images and berth's own for disk.
	sameNodeWeight = 5
	jobsSuffix     = "-jobs"
	// secondSchedulerQPS is for one that places every pod. kube-scheduler's own 50 would hold it to 50 pods a second.
	secondSchedulerQPS = 500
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
	// EveryPod has the storage entry see every pod, and be skipped while berth is down.
	EveryPod bool
	// Relay is set if the URL is a relay's. No entry is then ignorable, and each leaves the relay time to try again.
	Relay bool
	// JobsProfile has nodes sampled, and adds a profile that looks at them all. Its name is the first's with "-jobs".
	JobsProfile bool
	// Packing fills nodes rather than spreading pods.
	Packing bool
}

type clientConnection struct {
	Kubeconfig string `json:"kubeconfig,omitempty"`
	QPS        int    `json:"qps,omitempty"`
	Burst      int    `json:"burst,omitempty"`
}

// printedConfig is the part of configv1.KubeSchedulerConfiguration that berth sets.
// That type would print the zero value of every other field.
type printedConfig struct {
	metav1.TypeMeta
	ClientConnection         clientConnection                `json:"clientConnection,omitzero"`
	LeaderElection           map[string]string               `json:"leaderElection,omitempty"`
	PercentageOfNodesToScore int32                           `json:"percentageOfNodesToScore,omitempty"`
	Profiles                 []configv1.KubeSchedulerProfile `json:"profiles,omitempty"`
	Extenders                []configv1.Extender             `json:"extenders"`
}

// SchedulerConfig returns a KubeSchedulerConfiguration as YAML.
func SchedulerConfig(options SchedulerOptions) ([]byte, error) {
	url, err := settings.ParseURL(options.URL)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	if err := options.validate(); err != nil {
		return nil, err
	}
	config := printedConfig{
		TypeMeta:  metav1.TypeMeta{APIVersion: configv1.SchemeGroupVersion.String(), Kind: configKind},
		Extenders: []configv1.Extender{options.storageExtender(url)},
	}
	config.ClientConnection.Kubeconfig = options.Kubeconfig
	profile := configv1.KubeSchedulerProfile{SchedulerName: new(cmp.Or(options.Name, corev1.DefaultSchedulerName)), PluginConfig: options.plugins()}
	if len(profile.PluginConfig) > 0 || options.JobsProfile {
		config.Profiles = append(config.Profiles, profile)
	}
	if options.Name != "" {
		config.LeaderElection = map[string]string{"resourceName": options.Name}
	}
	if options.Name != "" && options.JobsProfile {
		config.ClientConnection.QPS, config.ClientConnection.Burst = secondSchedulerQPS, secondSchedulerQPS
	}
	// Scoring every node slows all of a profile's pods. A sample that lacks the node
	// with room is only a delay, but one that lacks a job's runner is a wrong placement.
	if options.JobsProfile {
		profile.SchedulerName, profile.PercentageOfNodesToScore = new(*profile.SchedulerName+jobsSuffix), new(int32(100))
		config.Profiles = append(config.Profiles, profile)
	} else if options.SameNode || options.Name != "" {
		config.PercentageOfNodesToScore = 100
	}
	if options.SameNode {
		config.Extenders = append(config.Extenders, configv1.Extender{
			URLPrefix: url + "/same-node", PrioritizeVerb: string(engine.Prioritize), Weight: sameNodeWeight,
			NodeCacheCapable: true, Ignorable: true, HTTPTimeout: metav1.Duration{Duration: 200 * time.Millisecond},
		})
	}
	if options.Relay {
		for i := range config.Extenders {
			config.Extenders[i].Ignorable, config.Extenders[i].HTTPTimeout.Duration = false, relay.SchedulerTimeout
		}
	}
	return yaml.Marshal(config)
}

func (o SchedulerOptions) validate() error {
	switch {
	case o.Name == corev1.DefaultSchedulerName:
		return errors.New("--scheduler-name: it names a second scheduler. If the default one waited for berth, berth's own pods could not start: use --every-pod alone")
	case o.Name != "" && len(validation.IsDNS1123Subdomain(o.Name)) > 0:
		return fmt.Errorf("--scheduler-name: %q is not a name of lower-case letters, digits, '-' and '.'", o.Name)
	case o.JobsProfile && len(o.Name+jobsSuffix) > validation.DNS1123LabelMaxLength:
		return fmt.Errorf("--scheduler-name: with %s it is over 63 characters, and the API server would refuse that profile's events", jobsSuffix)
	case o.EveryPod && o.Compat:
		return errors.New("--every-pod and --compat do not combine: kube-scheduler would send whole Nodes for every pod, and then score every node as empty")
	}
	return nil
}

func (o SchedulerOptions) seesEveryPod() bool { return o.EveryPod || o.Name != "" }

func (o SchedulerOptions) storageExtender(url string) configv1.Extender {
	entry := configv1.Extender{
		URLPrefix: url, FilterVerb: string(engine.Predicate), PrioritizeVerb: string(engine.Prioritize),
		Weight: 1, HTTPTimeout: metav1.Duration{Duration: 5 * time.Second}, Ignorable: o.EveryPod,
	}
	if !o.Compat {
		entry.NodeCacheCapable, entry.PreemptVerb = true, string(engine.Preempt)
	}
	if !o.seesEveryPod() {
		entry.ManagedResources = []configv1.ExtenderManagedResource{{Name: o.Domain.Resource(), IgnoredByScheduler: true}}
	}
	return entry
}

func (o SchedulerOptions) plugins() (plugins []configv1.PluginConfig) {
	var fit configv1.NodeResourcesFitArgs
	// No entry manages TopoLVM's resource, which its webhook may still add to pods.
	if o.seesEveryPod() {
		fit.IgnoredResources = []string{o.Domain.Resource()}
	}
	if o.Packing {
		fit.ScoringStrategy = &configv1.ScoringStrategy{Type: configv1.MostAllocated}
	}
	if o.seesEveryPod() || o.Packing {
		plugins = append(plugins, configv1.PluginConfig{Name: "NodeResourcesFit", Args: runtime.RawExtension{Object: &fit}})
	}
	// kube-scheduler picks its candidates before it asks berth which of them have the disk.
	if !o.Compat {
		preemption := configv1.DefaultPreemptionArgs{MinCandidateNodesPercentage: new(int32(100))}
		plugins = append(plugins, configv1.PluginConfig{Name: "DefaultPreemption", Args: runtime.RawExtension{Object: &preemption}})
	}
	return plugins
}
