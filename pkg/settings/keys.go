package settings

import (
	"cmp"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/placement"
)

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
	// Caller is what it takes to call a running berth.
	Caller
	// Relay is the rest of what the relay reads.
	Relay
)

// A key declares one setting. Its flag, its variable and its name in a file all follow from it.
type key struct {
	name     string
	fallback string
	scope    Scope
	set      setter
	usage    string
}

// A setter stores a value, and returns it in its plain spelling.
type setter func(value) (string, error)

// A value is text, or the entries of a map in a file.
type value struct {
	text    string
	entries []entry
	// isList is set if the text is the items of a list in a file, joined by commas.
	isMap, isList bool
}

type entry struct{ key, text string }

// An unset lagKey is longer for CSIStorageCapacity. A driver may look at its disks once a minute, and
// external-provisioner asks it once a minute and then writes one object a second.
const (
	lagKey    = "capacity-lag"
	polledLag = 3 * time.Minute
)

// The keys that stand for foreign variables. They are neither flags nor in the file.
const (
	legacyKey   = "use-legacy"
	sameNodeKey = "same-node-preference"
)

func (k key) foreign() bool { return k.name == legacyKey || k.name == sameNodeKey }

func (s *Settings) keys(env environment) []key {
	return []key{
		{"listen", cmp.Or(env.ListenAddress, env.Port, ":8000"), Sidecar | Relay, one(&s.Listen, address),
			"`address` of the extender, health and metrics"},
		{"default-divisor", "1", Rules, one(&s.DefaultDivisor, divisor),
			"`GiB` of room at which log2 scores start"},
		{"divisors", "", Rules, many(&s.Divisors, divisor),
			"`map` of class to divisor: ssd:5,hdd:10"},
		{"scoring", "log2", Rules, one(&s.Scoring, placement.ParseScoring),
			"`name`: log2, topolvm, spread or binpack"},
		{"scorings", "", Rules, many(&s.Scorings, placement.ParseScoring),
			"`map` of class to scoring: ssd:binpack"},
		{"default-device-class", "", Rules, optional(&s.DefaultDeviceClass, className),
			"device `class` that 00default stands for, where berth cannot tell"},
		{"pools", "", Rules, many(&s.Pools, className),
			"`map` of StorageClass to shared pool: ext4:vg1,xfs:vg1"},
		{lagKey, "10s", Rules, one(&s.CapacityLag, duration),
			"longest `time` by which published free space trails the disk; unset, 3m for CSIStorageCapacity"},
		{"size-minimums", "", Rules, many(&s.SizeMinimums, volumeSize),
			"`map` of StorageClass to its smallest volume: xfs:300Mi"},
		{"size-steps", "", Rules, many(&s.SizeSteps, step),
			"`map` of StorageClass to its unit of allocation: lvm:1Gi"},
		{"size-factors", "", Rules, many(&s.SizeFactors, factor),
			"`map` of StorageClass to bytes taken for each byte claimed: mirror:2,thin:0"},
		{"disk-sizes", "", Rules, many(&s.DiskSizes, diskSize),
			"`map` of StorageClass to each node's disk, where the provisioner publishes none: local-path:100Gi"},
		{"headroom", "", Rules, many(&s.Headroom, share),
			"`map` of StorageClass to the part of a disk that new claims leave free: fast:20%"},
		{"drivers", "", Rules, many(&s.Drivers, drivers.ParseWays),
			"`map` of StorageClass or CSI driver to its ways: fast:reserves+heals"},
		{"keep-pinned", "", Rules | Sidecar, optional(&s.KeepPinned, timeout),
			"`time` for which a deleted pod's requests are kept for the next pod that uses its local volume"},
		{"keep-max", "", Rules, resources(&s.KeepMax),
			"most `resources` that are kept for one pod: cpu=8,memory=32Gi"},
		{"keep-namespaces", "", Rules, list(&s.KeepNamespaces, namespace),
			"`list` of the namespaces in which room is kept; unset, all"},
		{legacyKey, "false", 0, one(&s.Legacy, boolean), ""},
		{sameNodeKey, "false", 0, one(&s.SameNode, boolean), ""},
		{"feed", "none", 0, one(&s.Feed, oneOf[Feed]("sidecar", "informer", "none")),
			"`source` of the snapshot: sidecar, informer or none"},
		{"snapshot", "", Cluster, optional(&s.Snapshot, path),
			"`file` or folder from kubectl, or - for standard input"},
		{"events-listen", "127.0.0.1:9252", 0, one(&s.EventsListen, address),
			"`address` for the sidecar's events"},
		{"events-token-file", "", Sender, optional(&s.EventsTokenFile, path),
			"`file` with the bearer token for events"},
		{"metrics-listen", "", Relay, optional(&s.MetricsListen, address),
			"a second `address` for /metrics"},
		{"profiling-bind-address", "", 0, optional(&s.ProfilingAddress, address),
			"`address` for pprof"},
		{"log-level", "info", Sidecar | Relay, one(&s.LogLevel, zapcore.ParseLevel),
			"`level`: debug, info, warn or error"},
		{"record", "", 0, optional(&s.Record, path),
			"`file` to write a recording to"},
		{"record-max-size", "256Mi", 0, one(&s.RecordMaxSize, fileSize),
			"`size` at which the recording is rotated"},
		{"shadow-of", "", 0, optional(&s.ShadowOf, ParseURL),
			"`URL` of an extender whose answers to return"},
		{"webhook-listen", "", 0, optional(&s.WebhookListen, address),
			"`address` of the admission webhook"},
		{"tls-cert-file", "", 0, optional(&s.TLSCertFile, path),
			"`file` with the webhook's certificate"},
		{"tls-key-file", "", 0, optional(&s.TLSKeyFile, path),
			"`file` with the webhook's private key"},
		{"route-to", "", 0, optional(&s.RouteTo, schedulerName),
			"`name` of the scheduler to which the webhook routes pods"},
		{"route-pods", "needed", 0, routePods(&s.RouteAll, &s.RouteNone),
			"`which` pods are routed: needed, all or none"},
		{"route-jobs-to", "", 0, optional(&s.RouteJobsTo, schedulerName),
			"`name` of that scheduler's profile that looks at every node"},
		{"route-lease", "", Rights, optional(&s.RouteLease, objectKey),
			"`namespace/name` of that scheduler's Lease"},
		{"kubeconfig", "", Cluster | Sidecar, optional(&s.Kubeconfig, path),
			"kubeconfig `file`; as kubectl, else in-cluster"},
		{"sink", "http://127.0.0.1:9252/events", Sender, one(&s.Sink, ParseURL),
			"`URL` for events"},
		{"lease", "", Rights, optional(&s.Lease, objectKey),
			"`namespace/name` of the Lease that replicas share"},
		{"advertise", "", Sidecar, optional(&s.Advertise, hostPort),
			"`host:port` at which other replicas reach this one"},
		{"wake-object", "", Rights, optional(&s.WakeObject, objectKey),
			"`namespace/name` of the object that wakes the scheduler"},
		{"autoscaler", "", Rights, optional(&s.Autoscaler, oneOf[Autoscaler]("karpenter", "cluster-autoscaler", "off")),

			"`name` of the autoscaler to ask for nodes: karpenter or cluster-autoscaler"},
		{"placeholder-namespace", "", Rights, optional(&s.PlaceholderNamespace, namespace),
			"`namespace` of the pods that ask for nodes"},
		{"placeholder-limit", "10", 0, one(&s.PlaceholderLimit, limit),
			"greatest `number` of nodes asked for at once"},
		{"new-node-disks", "", Cluster, many(&s.NewNodeDisks, step),
			"`map` of StorageClass to the free disk of a new node: ssd:900Gi"},
		{"new-node-selectors", "", Cluster, selectors(&s.NewNodeSelectors),
			"`map` of StorageClass to the labels of the new nodes that have its disk: ssd:karpenter.sh/nodepool=storage"},
		{"new-node-timeout", "", 0, optional(&s.NewNodeTimeout, timeout),
			"`time` in which a new node must publish its free space; unset, 2m plus capacity-lag"},
		{"extender-token-file", "", Caller, optional(&s.ExtenderTokenFile, path),
			"`file` with the bearer token for the extender's routes and the ledger"},
		{"upstream", "", Relay, optional(&s.Upstream, ParseURL),
			"`URL` of the berth to which the relay passes calls"},
		{"outage-grace", "2m", Relay, outageGrace(&s.OutageGrace),
			"`time` for which the relay has pods with claims wait for berth, or forever"},
	}
}
