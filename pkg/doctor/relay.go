package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/internal/peer"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
)

const (
	// relayApp labels the static pod. relayPort names the port of the relay's health and status, there and in the chart.
	relayApp  = "berth-relay"
	relayPort = "relay"

	relayTimeout = 5 * time.Second
	tokenFix     = "Give the relay the extender-token-file that berth has. A changed Secret takes a minute or two to reach the pods."
)

// isRelays reports whether an entry is as scheduler-config --relay prints it. Only a call can show that a relay is there.
func isRelays(entry *configv1.Extender) bool {
	target, err := url.Parse(entry.URLPrefix)
	return err == nil && server.IsLoopback(target.Host) && !entry.Ignorable && entry.HTTPTimeout.Duration >= relay.SchedulerTimeout
}

func relayIn(pod corev1.PodSpec) *corev1.Container {
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return len(c.Args) > 0 && c.Args[0] == "relay" })
	if i < 0 {
		return nil
	}
	return &pod.Containers[i]
}

// checkRelayPods asks each relay in the cluster for its status, through the API server.
func (e *examination) checkRelayPods(ctx context.Context) {
	pods := e.client().CoreV1().Pods(metav1.NamespaceAll)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: fmt.Sprintf("%s in (%s, %s)", appLabel, schedulerApp, relayApp)})
	if err != nil {
		e.found("relay", note, "the relays' pods cannot be looked for: "+err.Error(), "")
		return
	}
	for i := range list.Items {
		pod := &list.Items[i]
		if container := relayIn(pod.Spec); container != nil && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed {
			e.checkRelayPod(ctx, pod, container)
		}
	}
}

func (e *examination) checkRelayPod(ctx context.Context, pod *corev1.Pod, container *corev1.Container) {
	name := "the relay in pod " + nameOf(pod)
	if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name && s.Ready }) {
		e.found("relay", problem, name+" is down, so the kube-scheduler beside it can place no pod",
			fmt.Sprintf("Read kubectl -n %s logs %s -c %s, and the pod's events.", pod.Namespace, pod.Name, container.Name))
		return
	}
	port := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == relayPort })
	if port < 0 {
		e.found("relay", note, name+" was not checked, because it has no port named "+relayPort, "Give that name to the port of its metrics-listen.")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	number := strconv.Itoa(int(container.Ports[port].ContainerPort))
	answer, err := e.client().CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, number, relay.StatusRoute, nil).DoRaw(ctx)
	var status relay.Status
	if err == nil {
		status, err = relayStatusOf(answer)
	}
	if err != nil {
		e.found("relay", note, fmt.Sprintf("whether %s reaches berth was not checked: %v", name, err),
			"Run doctor with the right to get pods/proxy, or forward the relay's port 9254 and pass --url.")
		return
	}
	e.judgeRelay(name, status)
}

// judgeRelay is true if berth answers the relay.
func (e *examination) judgeRelay(name string, status relay.Status) bool {
	if status.State == relay.Relaying {
		e.found("relay", passed, name+" reaches berth", "")
		return true
	}
	cause, fix := fmt.Sprintf("has not reached berth for %.0f s (%s)", status.OutageSeconds, status.Cause),
		"Check that berth's pods are ready, and that the relay's --upstream and the NetworkPolicy let it reach them."
	if status.TokenRefused {
		cause, fix = "has the wrong token, or none", tokenFix
	}
	effect := "pods with claims wait"
	if status.State == relay.Passing {
		effect = "it is passing pods without berth"
	}
	e.found("relay", problem, name+" "+cause+", so "+effect, fix)
	return false
}

var errNoRelay = errors.New("it is not a relay")

func relayStatusOf(answer []byte) (status relay.Status, err error) {
	if json.Unmarshal(answer, &status) != nil || status.State == "" {
		return status, errNoRelay
	}
	return status, nil
}

func fetchRelayStatus(ctx context.Context, url string) (relay.Status, error) {
	reply, err := peer.Client{Timeout: relayTimeout, MiB: 1}.Call(ctx, http.MethodGet, url+relay.StatusRoute, nil, nil)
	if err != nil {
		return relay.Status{}, err
	}
	return relayStatusOf(reply.Body)
}

// checkRelayAt finds out whether the URL is a relay's, as the entry may expect. It is false if berth cannot be asked there.
func (e *examination) checkRelayAt(ctx context.Context, url string, s *scheduler) bool {
	name, ownURL := "the relay at "+url, e.URL == "" || e.URL == s.entry.URLPrefix
	_, err := fetchRelayStatus(ctx, url)
	switch {
	case err == nil:
		_, _ = extender.Ask(ctx, url, engine.Predicate, []byte(relay.ProbeBody)) // The relay's own last probe can be some seconds old.
		status, err := fetchRelayStatus(ctx, url)
		if !isRelays(s.entry) && ownURL {
			e.found("relay", problem, "the entry leads to a relay, but is ignorable or leaves it under 10 s, so its deferrals and retries are lost",
				"Print the entries with berth scheduler-config --relay.")
		}
		return err != nil || e.judgeRelay(name, status)
	case !isRelays(s.entry):
	case !ownURL && s.deployment == nil:
		e.found("relay", note, "the entry's relay was not called, because --url leads elsewhere", "Run doctor on a control-plane node, without --url.")
	case !ownURL:
	case errors.Is(err, errNoRelay):
		e.checkStrictEntry(s)
	default:
		e.found("relay", problem, fmt.Sprintf("%s is down, so kube-scheduler can place no pod that it asks about: %v", name, err),
			"Start it. If doctor does not run on kube-scheduler's host, forward a port to the relay and pass --url.")
		return false
	}
	return true
}
