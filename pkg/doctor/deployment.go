package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/pkg/object"
)

const (
	leasePoll = 250 * time.Millisecond
	// longestLeaseWait bounds the wait for one renewal, which normally comes within 2 s.
	longestLeaseWait = 30 * time.Second
)

// checkDeployment is for a second scheduler that was found in the cluster.
func (e *examination) checkDeployment(ctx context.Context, s *scheduler) {
	if s.deployment == nil {
		return
	}
	if server, err := e.client().Discovery().ServerVersion(); err != nil {
		e.found("version", note, "the API server's version cannot be read: "+err.Error(), "")
	} else {
		e.checkVersion(s, server.GitVersion)
	}
	if s.Config == nil {
		return
	}
	for _, entry := range s.Config.Extenders {
		if isSameNode(entry) || s.entry != nil && entry.URLPrefix == s.entry.URLPrefix {
			e.checkService(ctx, s.deployment.Namespace, berthURL(s.deployment.Spec.Template.Spec, entry))
		}
	}
	e.checkLease(ctx, s)
}

func (e *examination) checkVersion(s *scheduler, server string) {
	reference, _, _ := strings.Cut(s.image, "@")
	_, tag, _ := strings.Cut(reference[strings.LastIndex(reference, "/")+1:], ":")
	got, tagErr := version.ParseGeneric(tag)
	want, serverErr := version.ParseGeneric(server)
	if tagErr != nil || serverErr != nil || got.Major() != want.Major() {
		e.found("version", note, fmt.Sprintf("the second scheduler's image %s cannot be compared with the API server's version, %s", s.image, server),
			"Check that it has the same minor version.")
		return
	}
	fix := fmt.Sprintf("Give Deployment %s the image kube-scheduler:v%s.", nameOf(s.deployment), want)
	if release := s.deployment.Labels[releaseLabel]; release != "" {
		fix = fmt.Sprintf("Run helm upgrade %s CHART -n %s --reuse-values --set scheduler.image.tag= to follow the cluster's version.", release, s.deployment.Namespace)
	}
	versions := fmt.Sprintf("the second scheduler is %s and the API server is %s", tag, server)
	switch {
	case got.Minor() == want.Minor():
		e.found("version", passed, versions, "")
	case got.Minor() > want.Minor():
		e.found("version", problem, versions+"; Kubernetes does not support a scheduler that is newer", fix)
	case got.Minor()+1 == want.Minor():
		e.found("version", problem, versions+"; Kubernetes allows one minor version between them, but not after the next upgrade, "+
			"and routed pods miss the newer scheduling rules", fix)
	default:
		e.found("version", problem, versions+"; Kubernetes does not support a scheduler that is more than one minor version older", fix)
	}
}

// serviceOf reads a host as cluster DNS would for a pod in the namespace.
func serviceOf(host, namespace string) (service object.Key, ok bool) {
	labels := strings.Split(host, ".")
	if host == "" || host == "localhost" || net.ParseIP(host) != nil || len(labels) > 2 && labels[2] != "svc" {
		return service, false
	}
	if len(labels) > 1 {
		namespace = labels[1]
	}
	return object.Key{Namespace: namespace, Name: labels[0]}, true
}

// berthURL is where an entry leads, through the pod's relay if it names that.
func berthURL(pod corev1.PodSpec, entry configv1.Extender) string {
	if container := relayIn(pod); container != nil {
		if path, relayed := strings.CutPrefix(entry.URLPrefix, "http://"+cmp.Or(flagOf(*container, "--listen"), relay.DefaultListen)); relayed {
			return flagOf(*container, "--upstream") + path
		}
	}
	return entry.URLPrefix
}

// checkService never dials the URL: from here its name could lead anywhere.
func (e *examination) checkService(ctx context.Context, namespace, berthURL string) {
	target, err := url.Parse(berthURL)
	if err != nil {
		return // checkRoutes has said so.
	}
	key, ok := serviceOf(target.Hostname(), namespace)
	if !ok {
		e.found("service", note, target.Host+" is not the name of a Service, so it was not checked", "")
		return
	}
	const fix = "Point urlPrefix, or the relay's --upstream, at berth's Service, or restore both with helm upgrade or kubectl apply."
	port := cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443"}[target.Scheme])
	service, err := e.client().CoreV1().Services(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		e.found("service", problem, "the entry's URL names Service "+key.String()+", which does not exist", fix)
	case err != nil:
		e.found("service", note, "Service "+key.String()+" cannot be checked: "+err.Error(), "")
	case strings.TrimSuffix(strings.TrimRight(target.Path, "/"), sameNodePath) != "":
		e.found("service", problem, fmt.Sprintf("berth has no route under the path %.64q", target.Path), fix)
	case slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == port && p.Name != "metrics" }):
		e.found("service", passed, "the entry's URL names port "+port+" of Service "+key.String(), "")
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		e.found("service", note, "Service "+key.String()+" stands for "+service.Spec.ExternalName+", whose port "+port+" was not checked", "")
	default:
		e.found("service", problem, "Service "+key.String()+" does not have the extender on port "+port+", which the entry's URL names", fix)
	}
}

// checkLease waits to see a renewal, so that it does not rest on this machine's clock.
func (e *examination) checkLease(ctx context.Context, s *scheduler) {
	election, name := s.Election(), *s.Config.Profiles[0].SchedulerName
	key := object.Key{Namespace: election.Namespace, Name: election.Name}
	if !election.On {
		e.found("scheduler", note, name+" takes no Lease, so whether it runs was not checked", "Turn leaderElection on.")
		return
	}
	if s.Profile(e.Settings.RouteTo) != nil && e.Settings.RouteTo != "" && e.Settings.RouteLease != key {
		e.found("scheduler", problem, "route-lease is not "+key.String()+", the Lease of "+name+", so routing does not follow whether it runs",
			"Set route-lease: "+key.String()+".")
	}

	started, renewed, held := time.Now(), false, false
	var first *metav1.MicroTime
	err := wait.PollUntilContextCancel(ctx, leasePoll, true, func(ctx context.Context) (bool, error) {
		lease, err := e.client().CoordinationV1().Leases(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		last, taken := cmp.Or(lease.Spec.RenewTime, &metav1.MicroTime{}), *cmp.Or(lease.Spec.HolderIdentity, new("")) != ""
		first = cmp.Or(first, last)
		renewed, held = taken && !last.Equal(first), taken && time.Since(last.Time) < election.Lease
		waited := time.Since(started)
		return renewed || !held && waited > election.Retry*5/2 || waited > longestLeaseWait, nil
	})
	switch {
	case renewed:
		e.found("scheduler", passed, name+" is renewing its Lease "+key.String(), "")
	case err != nil && !apierrors.IsNotFound(err):
		e.found("scheduler", note, "whether "+name+" runs cannot be checked: "+err.Error(), "")
	case held:
		e.found("scheduler", note, fmt.Sprintf("the Lease %s has not run out, but was not renewed within %v", key, longestLeaseWait), "Run doctor again.")
	default:
		s.down = true
		e.found("scheduler", problem, name+" is not running: its Lease "+key.String()+" is not being renewed",
			fmt.Sprintf("Read kubectl -n %s logs deployment/%s, and the events of its pods.", s.deployment.Namespace, s.deployment.Name))
	}
}
