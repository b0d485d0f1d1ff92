package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/admission"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/object"
)

const (
	skippedWait = "the entry is ignorable and berth answers a temporary cause with an error, so kube-scheduler skips the disk check whenever berth says to wait"
	wakeFix     = "Set wake-object in berth's settings."
	formFix     = "Run berth with feed: sidecar or informer, or print the entry with scheduler-config --compat."
)

// checkStatus reports what berth's webhook said of its replica, or of several, in the dry runs.
func (e *examination) checkStatus() {
	if len(e.statuses) == 0 {
		return
	}
	if slices.ContainsFunc(e.statuses, func(s admission.Status) bool { return !s.Ready }) {
		e.found("ready", problem, "a replica that answered the dry run has no fresh snapshot", "Read the sidecar's log.")
	} else {
		e.found("ready", passed, "berth answered the dry run, and has a fresh snapshot", "")
	}
	if slices.ContainsFunc(e.statuses, func(s admission.Status) bool { return s.RefusesRelay }) {
		e.found("relay", problem, "a relay has the wrong token: berth is refusing its probes", tokenFix)
	}
	if last := slices.MaxFunc(e.statuses, func(a, b admission.Status) int { return a.Asked.Compare(b.Asked) }).Asked; last.IsZero() {
		e.found("asked", note, "no scheduler has asked the replica that answered, so the path from scheduler to berth was not checked",
			"Create a pod with a local claim, and run doctor again. If the note stays, look for extender errors in the scheduler's log.")
	} else {
		e.found("asked", passed, "a scheduler last asked berth about a pod at "+last.UTC().Format(time.RFC3339), "")
	}
}

// checkAnswers dials only a URL that the user has given, in a file or as a flag.
func (e *examination) checkAnswers(ctx context.Context, s *scheduler) {
	if s.entry == nil {
		return
	}
	url := e.URL
	if s.deployment == nil {
		url = strings.TrimRight(cmp.Or(url, s.entry.URLPrefix), "/")
	}
	nodes := inspect.All[*object.Node](e.Cluster)
	if url != "" && len(nodes) == 0 {
		e.found("url", note, "the cluster has no node to ask about", "")
	}
	// The pods have no UID, so nothing is promised.
	ask := func(pod object.Pod) (extender.Result, error) {
		pod.Key = object.Key{Namespace: corev1.NamespaceDefault, Name: probeName}
		return extender.Ask(e.token.Attach(ctx), url, engine.Predicate, extender.Encode(engine.Request{
			Verb: engine.Predicate, Pod: &pod, Nodes: []engine.Candidate{{Name: []byte(nodes[0].Name)}}, Whole: !s.entry.NodeCacheCapable,
		}))
	}
	if url != "" && !e.checkRelayAt(ctx, url, s) {
		return
	}
	answers := url != "" && len(nodes) > 0 && e.checkForm(url, s.entry, ask)
	if answers && e.token != nil && !isRelays(s.entry) {
		e.checkTokenless(ctx, url)
	}
	switch {
	case !s.seesEveryPod():
	case answers:
		e.checkUnknownClaim(url, s.entry, ask)
	case !s.entry.Ignorable:
	case len(e.statuses) > 0:
		e.checkWakes(!slices.ContainsFunc(e.statuses, func(s admission.Status) bool { return !s.Wakes }))
	default:
		e.found("ignorable", note, "the entry is ignorable, and whether berth wakes the scheduler was not checked", "Forward a port to berth, and pass --url.")
	}
}

// checkTokenless calls as kube-scheduler would, which has no token to send.
func (e *examination) checkTokenless(ctx context.Context, url string) {
	if _, err := extender.Ask(ctx, url, engine.Predicate, []byte(relay.ProbeBody)); errors.Is(err, token.ErrRefused) {
		e.found("relay", problem, "berth asks for a token, which kube-scheduler cannot send, and the entry does not lead to a relay",
			"Run berth relay with the token, and print the entries with berth scheduler-config --relay.")
	}
}

type asker func(object.Pod) (extender.Result, error)

func (e *examination) checkWakes(wakes bool) {
	if wakes {
		e.found("ignorable", passed, "berth rejects a pod that has to wait and retries it later, so the ignorable entry is skipped only while berth is down", "")
	} else {
		e.found("ignorable", problem, skippedWait, wakeFix)
	}
}

// checkUnknownClaim asks about a pod that can only be told to wait.
func (e *examination) checkUnknownClaim(url string, entry *configv1.Extender, ask asker) {
	switch result, err := ask(object.Pod{Volumes: []object.PodVolume{{Name: "data", Claim: probeName + "-" + rand.String(8)}}}); {
	case err != nil:
		e.found("url", problem, fmt.Sprintf("%s does not answer about a pod with a claim: %v", url, err), "Read berth's log.")
	case len(result.Passed) > 0:
		e.found("form", problem, url+" knows no claims, so it passes every pod that TopoLVM's webhook has not annotated", "Run berth with feed: sidecar or informer.")
	case entry.Ignorable:
		e.checkWakes(result.Error == "")
	}
}

// checkForm asks, in the entry's form, about a pod that fits no node. It is true if the answer is right.
func (e *examination) checkForm(url string, entry *configv1.Extender, ask asker) bool {
	result, err := ask(object.Pod{Capacity: map[string]string{e.domain.CapacityPrefix() + probeName: "1"}})
	switch {
	case errors.Is(err, extender.ErrRefused) && entry.NodeCacheCapable:
		e.found("form", problem, fmt.Sprintf("%s cannot answer node names: %v", url, err), formFix)
	case errors.Is(err, token.ErrRefused):
		e.found("url", problem, url+" refuses a caller without its token",
			"Pass berth's token with --extender-token-file. kube-scheduler cannot send one, so it must call through berth relay.")
	case err != nil:
		e.found("url", problem, fmt.Sprintf("%s is unreachable, or is no extender: %v", url, err),
			"Check that berth runs and that urlPrefix leads to it. If only kube-scheduler can reach it, forward a port and pass --url.")
	case strings.Contains(result.Error, "nodeCacheCapable"):
		e.found("form", problem, url+" has no snapshot, so it cannot answer node names", formFix)
	case result.Error != "":
		e.found("url", problem, url+" answers: "+result.Error, "Read the sidecar's log.")
	case len(result.Passed) > 0:
		e.found("prefix", problem, url+" pays no heed to "+e.domain.CapacityPrefix()+" annotations",
			"Set USE_LEGACY for berth exactly if it is set for TopoLVM.")
	default:
		e.found("url", passed, url+" answers in the entry's form", "")
		return true
	}
	return false
}
