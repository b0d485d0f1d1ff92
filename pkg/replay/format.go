// Package replay writes recordings and runs them. A recording is one structured
// CloudEvent a line: the feed's events, the settings and the decisions, each with
// its time. docs/protocol.md describes the format.
package replay

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

// The event types that only recordings have.
const (
	typeSettings = "local.berth.settings"
	typeDecision = "local.berth.decision"
	typeLedger   = "local.berth.ledger"
)

const (
	// FormatVersion rises when a release writes what earlier ones would misread.
	FormatVersion = 2
	// versionExtension is on each settings event, and so on the first line of every file.
	versionExtension = "formatversion"
)

// A decision is the data of a typeDecision event. Request and Answer are extender JSON.
type decision struct {
	Verb    engine.Verb     `json:"verb"`
	Request json.RawMessage `json:"request"`
	Answer  json.RawMessage `json:"answer"`
}

// encodeConfig uses the keys of the settings file, and five of its own.
func encodeConfig(c engine.Config) ([]byte, error) {
	var lag, timeout, pinned string
	if c.KeepPinned > 0 {
		pinned = c.KeepPinned.String()
	}
	if c.NewNodeTimeout > 0 {
		timeout = c.NewNodeTimeout.String()
	}
	if c.PolledCapacityLag == 0 { // Otherwise the setting is unset.
		lag = c.CapacityLag.String()
	}
	return json.Marshal(struct {
		Mode               engine.Mode                  `json:"mode"`
		DryRun             bool                         `json:"dry-run,omitempty"`
		Legacy             bool                         `json:"use-legacy,omitempty"`
		SameNode           bool                         `json:"same-node-preference,omitempty"`
		DefaultDivisor     float64                      `json:"default-divisor"`
		Divisors           map[string]float64           `json:"divisors,omitempty"`
		Scoring            placement.Scoring            `json:"scoring"`
		Scorings           map[string]placement.Scoring `json:"scorings,omitempty"`
		DefaultDeviceClass string                       `json:"default-device-class,omitempty"`
		Pools              map[string]string            `json:"pools,omitempty"`
		CapacityLag        string                       `json:"capacity-lag,omitempty"`
		SizeMinimums       map[string]uint64            `json:"size-minimums,omitempty"`
		SizeSteps          map[string]uint64            `json:"size-steps,omitempty"`
		SizeFactors        map[string]float64           `json:"size-factors,omitempty"`
		DiskSizes          map[string]string            `json:"disk-sizes,omitempty"`
		Headroom           map[string]string            `json:"headroom,omitempty"`
		Drivers            map[string]string            `json:"drivers,omitempty"`
		KeepPinned         string                       `json:"keep-pinned,omitempty"`
		KeepMax            string                       `json:"keep-max,omitempty"`
		KeepNamespaces     []string                     `json:"keep-namespaces,omitempty"`
		Grows              bool                         `json:"grows,omitempty"`
		NewNodeTimeout     string                       `json:"new-node-timeout,omitempty"`
	}{
		c.Mode, c.DryRun, c.Legacy, c.SameNode, c.DefaultDivisor, c.Divisors,
		c.Scoring, c.Scorings, c.DefaultDeviceClass, c.Pools, lag, c.SizeMinimums, c.SizeSteps, c.SizeFactors,
		c.DiskSizes, c.Headroom, c.Drivers, pinned, c.KeepMax, c.KeepNamespaces, c.Grows, timeout,
	})
}

// decodeConfig lays the user's settings over the recorded ones.
func decodeConfig(data []byte, sources settings.Sources) (config engine.Config, warnings []string, err error) {
	config.Mode = engine.Live
	if len(data) > 0 {
		var keys map[string]json.RawMessage
		own := struct {
			Mode   *engine.Mode `json:"mode"`
			DryRun *bool        `json:"dry-run"`
			Grows  *bool        `json:"grows"`
		}{&config.Mode, &config.DryRun, &config.Grows}
		if json.Unmarshal(data, &keys) != nil || json.Unmarshal(data, &own) != nil {
			return config, nil, errors.New("the settings must be a JSON object, whose mode is text and whose dry-run and grows are true or false")
		}
		delete(keys, "mode")
		delete(keys, "dry-run")
		delete(keys, "grows")
		if sources.Recorded, err = json.Marshal(keys); err != nil {
			return config, nil, err
		}
	}
	if config.Mode != engine.Live && config.Mode != engine.Fixed && config.Mode != engine.NoSnapshot {
		return config, nil, fmt.Errorf("mode %.40q is not one of live, fixed, none", config.Mode)
	}
	s, err := sources.Load()
	if err != nil {
		return config, nil, err
	}
	config.Policy, config.NewNodeTimeout = s.Policy, s.NewNodeTimeout
	return config, s.Warnings, nil
}
