// Package doctor writes kube-scheduler's configuration for berth, and checks
// settings and installations for the mistakes that leave pods Pending or misplaced.
package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/internal/text"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

// Options says which installation to check.
type Options struct {
	Settings *settings.Settings
	Cluster  *inspect.Cluster
	// SchedulerConfig is the path of kube-scheduler's configuration.
	SchedulerConfig string
	// URL, if set, is where berth can be reached from here, in place of the configured one.
	URL string
	// ServiceAccount is the sidecar's, as NAMESPACE/NAME.
	ServiceAccount string
}

// A Report is the outcome of every check.
type Report struct {
	Findings []finding `json:"findings"`
}

type status string

const (
	passed status = "ok"
	// note is for what may be intended, or could not be checked.
	note    status = "note"
	problem status = "problem"
)

type finding struct {
	Check   string `json:"check"`
	Status  status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

type examination struct {
	Options
	Report
	// domain is the one that the nodes use, or else the one in the settings.
	domain placement.Domain
}

func (e *examination) found(check string, status status, message, fix string) {
	e.Findings = append(e.Findings, finding{check, status, message, fix})
}

// Examine changes nothing. An error means that the input cannot be read.
func Examine(ctx context.Context, options Options) (*Report, error) {
	config, err := readSchedulerConfig(options.SchedulerConfig)
	if err != nil {
		return nil, fmt.Errorf("--scheduler-config: %w", err)
	}
	if options.URL != "" {
		if options.URL, err = settings.ParseURL(options.URL); err != nil {
			return nil, fmt.Errorf("--url: %w", err)
		}
	}
	namespace, name, _ := strings.Cut(options.ServiceAccount, "/")
	if namespace == "" || name == "" {
		return nil, fmt.Errorf("--service-account: %q is not a NAMESPACE/NAME", options.ServiceAccount)
	}

	e := &examination{Options: options, domain: options.Settings.Domain()}
	e.checkDomain()
	if entry := e.checkEntry(config); entry != nil {
		e.checkAnswer(ctx, entry)
	}
	e.checkSampling(config)
	e.checkRights(ctx, object.Key{Namespace: namespace, Name: name})
	e.checkFigures()
	return &e.Report, nil
}

// OK is false if any check found a problem.
func (r *Report) OK() bool {
	return !slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Status == problem })
}

// Print writes the report for people.
func (r *Report) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	styles := map[status]text.Style{passed: text.Green, note: text.Yellow, problem: text.Red}
	for _, f := range r.Findings {
		p.Line(0, styles[f.Status], fmt.Sprintf("[%s] %s: %s", f.Status, f.Check, f.Message))
		if f.Fix != "" {
			p.Line(2, text.Plain, "Fix: "+f.Fix)
		}
	}
	return p.Err()
}
