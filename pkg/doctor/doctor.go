// Package doctor writes kube-scheduler's configuration for berth, and checks
// settings and installations for the mistakes that leave pods Pending or misplaced.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/admission"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/internal/schedulerfile"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

// Options says which installation to check.
type Options struct {
	Settings *settings.Settings
	Cluster  *inspect.Cluster
	// Sources, if set, is where Settings came from. The settings that are found in the cluster are then laid under them.
	Sources *settings.Sources
	// SchedulerConfig is the path of kube-scheduler's configuration. berth's own second scheduler needs none.
	SchedulerConfig string
	// URL, if set, is where berth can be reached from here, in place of the configured one.
	URL string
	// ServiceAccount is the sidecar's, as NAMESPACE/NAME. If empty, it is that of the installation.
	ServiceAccount string
	// Namespace is where pods are tried. If empty, it is the kubeconfig's, or another that berth's webhook selects.
	Namespace string
	// AllowBypass makes it a note, not a problem, that pods with local claims can pass berth by.
	AllowBypass bool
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
	// schedulers are those whose configuration was judged. The user's file comes first.
	schedulers []*scheduler
	// statuses has what berth's webhook said of itself in each dry run that it answered.
	statuses []admission.Status
	// token is the user's, for calls to berth. The installed settings name a file in berth's pods.
	token *token.File
}

func (e *examination) found(check string, status status, message, fix string) {
	lists.Include(&e.Findings, finding{check, status, message, fix})
}

// passIfNothingFound ends a check that runs once.
func (e *examination) passIfNothingFound(check, message string) {
	if !slices.ContainsFunc(e.Findings, func(f finding) bool { return f.Check == check }) {
		e.found(check, passed, message, "")
	}
}

// Examine changes nothing. An error means that the input cannot be read.
func Examine(ctx context.Context, options Options) (*Report, error) {
	e := &examination{Options: options}
	if err := e.readOptions(ctx); err != nil {
		return nil, err
	}
	account := e.ServiceAccount
	if e.Cluster.Connection != nil {
		installed, err := e.findSettings(ctx)
		if err != nil {
			return nil, err
		}
		account = cmp.Or(account, installed)
		e.findSchedulers(ctx)
		e.checkRelayPods(ctx)
	}
	if len(e.schedulers) == 0 {
		e.found("install", problem, "no --scheduler-config is given, and no second scheduler of berth's could be read from the cluster",
			"Install the chart with its second scheduler, or pass the configuration of the kube-scheduler that calls berth.")
	}

	if e.URL != "" && len(e.schedulers) == 0 {
		e.found("url", note, e.URL+" was not called, because without a scheduler's configuration it is not known what to ask", "")
	}
	e.checkDomain()
	for _, s := range e.schedulers {
		e.checkConfig(s)
		e.checkDeployment(ctx, s)
	}
	e.checkBypass(ctx)
	e.checkJobsProfile()
	e.checkSharing(ctx)
	e.checkAutoscaler(ctx)
	e.checkStranded()
	e.checkStatus()
	for _, s := range e.schedulers {
		e.checkAnswers(ctx, s)
	}
	if account != "" || len(e.schedulers) > 0 { // Otherwise berth is not installed, which is a problem already.
		e.checkRights(ctx, cmp.Or(account, defaultAccount))
	}
	e.checkPlaceholders(ctx)
	e.checkFigures()
	e.checkStorage()
	e.checkLastResorts(ctx)
	return &e.Report, nil
}

func (e *examination) readOptions(ctx context.Context) (err error) {
	if e.token, err = token.Open(e.Settings.ExtenderTokenFile); err != nil {
		return err
	}
	if e.SchedulerConfig != "" {
		file, err := schedulerfile.Read(e.SchedulerConfig)
		if err != nil {
			return fmt.Errorf("--scheduler-config: %w", err)
		}
		e.schedulers = append(e.schedulers, &scheduler{File: file, source: "the given file"})
	}
	if e.URL != "" {
		if e.URL, err = settings.ParseURL(e.URL); err != nil {
			return fmt.Errorf("--url: %w", err)
		}
	}
	if namespace, name, _ := strings.Cut(e.ServiceAccount, "/"); e.ServiceAccount != "" && (namespace == "" || name == "") {
		return fmt.Errorf("--service-account: %q is not a NAMESPACE/NAME", e.ServiceAccount)
	}
	if e.Namespace == "" {
		return nil
	}
	if len(validation.IsDNS1123Label(e.Namespace)) > 0 {
		return fmt.Errorf("--namespace: %q is not the name of a namespace", e.Namespace)
	}
	if e.Cluster.Connection != nil {
		// The right to create pods does not bring the right to read their namespace.
		if _, err := e.client().CoreV1().Namespaces().Get(ctx, e.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return fmt.Errorf("--namespace: %w", err)
		}
	}
	return nil
}

func (e *examination) client() kubernetes.Interface { return e.Cluster.Connection.Client }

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
