package settings

import (
	"cmp"
	"strings"

	"go.uber.org/zap/zapcore"

	"github.com/berth/berth/pkg/placement"
)

const prefix = "BERTH"

// prefixed is read by envconfig from BERTH_<FIELD>. The fields are text, because
// envconfig stops at the first bad value and reads maps more loosely than we do.
// None has an envconfig tag: that would also read the name without its prefix.
type prefixed struct {
	Config               string
	Listen               string
	DefaultDivisor       string `split_words:"true"`
	Divisors             string
	ProfilingBindAddress string `split_words:"true"`
	Scoring              string
	Scorings             string
	DefaultDeviceClass   string `split_words:"true"`
	Pools                string
	CapacityLag          string `split_words:"true"`
	Feed                 string
	Snapshot             string
	EventsListen         string `split_words:"true"`
	EventsTokenFile      string `split_words:"true"`
	MetricsListen        string `split_words:"true"`
	LogLevel             string `split_words:"true"`
	Record               string
	RecordMaxSize        string `split_words:"true"`
	ShadowOf             string `split_words:"true"`
	WebhookListen        string `split_words:"true"`
	TLSCertFile          string `split_words:"true"`
	TLSKeyFile           string `split_words:"true"`
	RouteTo              string `split_words:"true"`
	RoutePods            string `split_words:"true"`
	RouteLease           string `split_words:"true"`
	Kubeconfig           string
	Sink                 string
	Lease                string
	Advertise            string
	WakeObject           string `split_words:"true"`
}

// foreign is the variables whose names come from TopoLVM, Knative and GitHub.
type foreign struct {
	UseLegacy     string `envconfig:"USE_LEGACY"`
	SameNode      string `envconfig:"ACTIONS_RUNNER_SAME_NODE_PREFERENCE"`
	ListenAddress string `envconfig:"LISTEN_ADDRESS"`
	Port          string `envconfig:"PORT"`
}

type environment struct {
	prefixed
	foreign
}

// A Scope is a set of settings that a command takes as flags.
type Scope uint8

// The scopes. They can be joined with |.
const (
	// Rules is what bears on a decision.
	Rules Scope = 1 << iota
	// Cluster is where to read a cluster from.
	Cluster
	// Sender is where to send events.
	Sender
	// Rights is what the sidecar needs a right to, beside what it watches.
	Rights
	// Sidecar is the rest of what the sidecar reads.
	Sidecar
	// Function is every setting.
	Function
)

// A key is one setting.
type key struct {
	name     string
	fallback string
	scope    Scope
	// env is the value of the key's variable.
	env   string
	set   setter
	usage string
}

// A setter stores a value, and returns it in its plain spelling.
type setter func(value) (string, error)

// A value is text, or the entries of a map in a file.
type value struct {
	text    string
	entries []entry
	isMap   bool
}

type entry struct{ key, text string }

// The keys that stand for foreign variables. They are neither flags nor in the file.
const (
	legacyKey   = "use-legacy"
	sameNodeKey = "same-node-preference"
)

func (k key) foreign() bool { return k.name == legacyKey || k.name == sameNodeKey }

func variableOf(name string) string {
	switch name {
	case legacyKey:
		return "USE_LEGACY"
	case sameNodeKey:
		return placement.SameNodeVariable
	}
	return prefix + "_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func (s *Settings) keys(env environment) []key {
	return []key{
		{"listen", cmp.Or(env.ListenAddress, env.Port, ":8000"), Sidecar, env.Listen, one(&s.Listen, address),
			"`address` of the extender, health and metrics"},
		{"default-divisor", "1", Rules, env.DefaultDivisor, one(&s.DefaultDivisor, divisor),
			"`GiB` of room at which log2 scores start"},
		{"divisors", "", Rules, env.Divisors, many(&s.Divisors, divisor),
			"`map` of class to divisor: ssd:5,hdd:10"},
		{"scoring", "log2", Rules, env.Scoring, one(&s.Scoring, placement.ParseScoring),
			"`name`: log2, topolvm, spread or binpack"},
		{"scorings", "", Rules, env.Scorings, many(&s.Scorings, placement.ParseScoring),
			"`map` of class to scoring: ssd:binpack"},
		{"default-device-class", "", Rules, env.DefaultDeviceClass, optional(&s.DefaultDeviceClass, className),
			"device `class` that 00default stands for"},
		{"pools", "", Rules, env.Pools, many(&s.Pools, className),
			"`map` of StorageClass to shared pool: ext4:vg1,xfs:vg1"},
		{"capacity-lag", "10s", Rules, env.CapacityLag, one(&s.CapacityLag, duration),
			"longest `time` by which a figure trails a bound claim"},
		{legacyKey, "false", 0, env.UseLegacy, one(&s.Legacy, boolean), ""},
		{sameNodeKey, "false", 0, env.SameNode, one(&s.SameNode, boolean), ""},
		{"feed", "none", 0, env.Feed, one(&s.Feed, feed),
			"`source` of the snapshot: sidecar, informer or none"},
		{"snapshot", "", Cluster, env.Snapshot, optional(&s.Snapshot, path),
			"`file` from kubectl get, as a fixed snapshot"},
		{"events-listen", "127.0.0.1:9252", 0, env.EventsListen, one(&s.EventsListen, address),
			"`address` for the sidecar's events"},
		{"events-token-file", "", Sender, env.EventsTokenFile, optional(&s.EventsTokenFile, path),
			"`file` with the bearer token for events"},
		{"metrics-listen", "", 0, env.MetricsListen, optional(&s.MetricsListen, address),
			"a second `address` for /metrics"},
		{"profiling-bind-address", "", 0, env.ProfilingBindAddress, optional(&s.ProfilingAddress, address),
			"`address` for pprof"},
		{"log-level", "info", Sidecar, env.LogLevel, one(&s.LogLevel, zapcore.ParseLevel),
			"`level`: debug, info, warn or error"},
		{"record", "", 0, env.Record, optional(&s.Record, path),
			"`file` to write a recording to"},
		{"record-max-size", "256Mi", 0, env.RecordMaxSize, one(&s.RecordMaxSize, fileSize),
			"`size` at which the recording is rotated"},
		{"shadow-of", "", 0, env.ShadowOf, optional(&s.ShadowOf, ParseURL),
			"`URL` of an extender whose answers to return"},
		{"webhook-listen", "", 0, env.WebhookListen, optional(&s.WebhookListen, address),
			"`address` of the admission webhook"},
		{"tls-cert-file", "", 0, env.TLSCertFile, optional(&s.TLSCertFile, path),
			"`file` with the webhook's certificate"},
		{"tls-key-file", "", 0, env.TLSKeyFile, optional(&s.TLSKeyFile, path),
			"`file` with the webhook's private key"},
		{"route-to", "", 0, env.RouteTo, optional(&s.RouteTo, schedulerName),
			"`name` of the scheduler to which the webhook routes pods"},
		{"route-pods", "needed", 0, env.RoutePods, routePods(&s.RouteAll),
			"`which` pods are routed: needed or all"},
		{"route-lease", "", Rights, env.RouteLease, optional(&s.RouteLease, objectKey),
			"`namespace/name` of that scheduler's Lease"},
		{"kubeconfig", "", Cluster | Sidecar, env.Kubeconfig, optional(&s.Kubeconfig, path),
			"kubeconfig `file`; as kubectl, else in-cluster"},
		{"sink", "http://127.0.0.1:9252/events", Sender, env.Sink, one(&s.Sink, ParseURL),
			"`URL` for events"},
		{"lease", "", Rights, env.Lease, optional(&s.Lease, objectKey),
			"`namespace/name` of the Lease that replicas share"},
		{"advertise", "", Sidecar, env.Advertise, optional(&s.Advertise, hostPort),
			"`host:port` at which other replicas reach this one"},
		{"wake-object", "", Rights, env.WakeObject, optional(&s.WakeObject, objectKey),
			"`namespace/name` of the object that wakes the scheduler"},
	}
}
