// Package settings reads berth's settings. A flag beats the environment, which
// beats the file, which beats the default. Every fault is reported at once.
package settings

import (
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// Feed is where the function's snapshot comes from.
type Feed string

// The feeds.
const (
	FeedNone     Feed = "none"
	FeedSidecar  Feed = "sidecar"
	FeedInformer Feed = "informer"
)

// An Autoscaler is a program that adds nodes for pending pods.
type Autoscaler string

// The autoscalers.
const (
	Karpenter         Autoscaler = "karpenter"
	ClusterAutoscaler Autoscaler = "cluster-autoscaler"
)

// A Size is a number of bytes.
type Size uint64

func (s Size) String() string { return placement.FormatSize(uint64(s)) }

// Settings is the effective settings. An empty string or key turns its feature off.
type Settings struct {
	placement.Policy

	Listen           string
	MetricsListen    string
	ProfilingAddress string
	LogLevel         zapcore.Level

	ExtenderTokenFile string
	// Upstream and OutageGrace are the relay's. An endless grace is the longest Duration.
	Upstream    string
	OutageGrace time.Duration

	Feed            Feed
	Snapshot        string
	EventsListen    string
	EventsTokenFile string

	Record        string
	RecordMaxSize Size
	ShadowOf      string

	WebhookListen string
	TLSCertFile   string
	TLSKeyFile    string

	// RouteTo is the scheduler to which the webhook sends the pods that need berth, or all with RouteAll.
	RouteTo  string
	RouteAll bool
	// RouteNone stops all routing. RouteJobsTo, if set, is the scheduler's profile that looks at every node.
	RouteNone   bool
	RouteJobsTo string
	// RouteLease is that scheduler's own.
	RouteLease object.Key

	Kubeconfig string
	Sink       string
	Lease      object.Key
	Advertise  string
	WakeObject object.Key

	// Autoscaler is empty unless placeholder pods are made.
	Autoscaler           Autoscaler
	PlaceholderNamespace string
	PlaceholderLimit     int
	NewNodeDisks         map[string]uint64
	// NewNodeSelectors has label selectors, by StorageClass.
	NewNodeSelectors map[string]string
	// NewNodeTimeout is 0 if it is to follow from the capacity lag.
	NewNodeTimeout time.Duration

	// Values lists each setting as it was written, and where.
	Values []Value
	// Warnings are about what was passed over.
	Warnings []string

	file    string
	content []byte
}

// A Value is one effective setting.
type Value struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source Source `json:"source"`
}

// Source is where a Value came from.
type Source string

// The sources, weakest first.
const (
	FromDefault     Source = "default"
	fromRecording   Source = "recording"
	fromFile        Source = "file"
	fromEnvironment Source = "environment"
	fromFlag        Source = "flag"
)
