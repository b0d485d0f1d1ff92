package doctor

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

// A SettingsReport is the effective settings, and what looks wrong with them.
type SettingsReport struct {
	Settings []settings.Value `json:"settings"`
	Problems []string         `json:"problems"`
}

// CheckSettings opens no connection. With a snapshot it also looks for class names that no node has.
func CheckSettings(s *settings.Settings) (*SettingsReport, error) {
	report := &SettingsReport{Settings: s.Values, Problems: append([]string{}, s.Warnings...)}
	if s.Snapshot == "" {
		return report, nil
	}
	objects, err := object.ReadDumpFile(s.Snapshot)
	if err != nil {
		return nil, err
	}
	// The names to be checked must not vouch for themselves.
	policy := s.Policy
	policy.DefaultDeviceClass = ""
	fixed := engine.NewFixed(policy, objects)
	published := fixed.ClassNames()
	check := func(key string, names ...string) {
		for _, name := range names {
			if name != "" && !slices.Contains(published, name) {
				report.Problems = append(report.Problems,
					fmt.Sprintf("%s: no node has class %s; they have %s", key, name, cmp.Or(strings.Join(published, ", "), "none")))
			}
		}
	}
	check("divisors", slices.Sorted(maps.Keys(s.Divisors))...)
	check("scorings", slices.Sorted(maps.Keys(s.Scorings))...)
	check("pools", slices.Sorted(maps.Keys(s.Pools))...)
	check("default-device-class", s.DefaultDeviceClass)
	report.Problems = append(report.Problems, fixed.Misnamed()...)
	for key, names := range map[string]iter.Seq[string]{"new-node-disks": maps.Keys(s.NewNodeDisks), "new-node-selectors": maps.Keys(s.NewNodeSelectors)} {
		for name := range names {
			if fixed.View().Known.Classes[object.Key{Name: name}] == nil {
				report.Problems = append(report.Problems, key+": there is no StorageClass "+name)
			}
		}
	}
	slices.Sort(report.Problems[len(s.Warnings):])
	return report, nil
}

// OK is false if a key or a class name seems to be misspelled.
func (r *SettingsReport) OK() bool { return len(r.Problems) == 0 }

// Print writes the report for people.
func (r *SettingsReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	for _, v := range r.Settings {
		style := text.Plain
		if v.Source == settings.FromDefault {
			style = text.Faint
		}
		p.Line(0, style, fmt.Sprintf("%-23s %-12s %s", v.Key, v.Source, cmp.Or(v.Value, "-")))
	}
	for _, problem := range r.Problems {
		p.Line(0, text.Yellow, "Warning: "+problem)
	}
	return p.Err()
}
