package doctor

import (
	"context"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/informer"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// checkDomain also settles which domain the other checks expect.
func (e *examination) checkDomain() {
	e.domain = e.Settings.Domain()
	domains := []placement.Domain{e.domain, placement.LegacyDomain, placement.CurrentDomain}
	var evidence string
	if i := slices.IndexFunc(domains, e.annotatesNodes); i >= 0 {
		e.domain = domains[i]
		if evidence = "nodes use " + e.domain.CapacityPrefix(); i == 0 {
			evidence = "nodes publish " + e.domain.CapacityPrefix() + "<class>"
		} else if e.domain == placement.LegacyDomain {
			evidence = "nodes use the legacy prefix " + e.domain.CapacityPrefix()
		}
	} else if i := slices.IndexFunc(domains, e.provisions); i >= 0 {
		e.domain = domains[i]
		evidence = "StorageClasses name the provisioner " + string(e.domain)
	} else {
		return
	}
	switch e.domain {
	case e.Settings.Domain():
		e.found("prefix", passed, evidence, "")
	case placement.LegacyDomain:
		e.found("prefix", problem, evidence+", but USE_LEGACY is not set", "Set USE_LEGACY=true for berth, scheduler-config and doctor. In the chart it is useLegacy.")
	case placement.CurrentDomain:
		e.found("prefix", problem, evidence+", but USE_LEGACY is set", "Unset USE_LEGACY: any value turns it on.")
	}
}

func (e *examination) annotatesNodes(domain placement.Domain) bool {
	return slices.ContainsFunc(inspect.All[*object.Node](e.Cluster), func(node *object.Node) bool {
		for key := range node.Capacity {
			if strings.HasPrefix(key, domain.CapacityPrefix()) {
				return true
			}
		}
		return false
	})
}

func (e *examination) provisions(domain placement.Domain) bool {
	return slices.ContainsFunc(inspect.All[*object.StorageClass](e.Cluster), func(class *object.StorageClass) bool { return class.Provisioner == string(domain) })
}

func (e *examination) checkFigures() {
	var absurd, unreadable []string
	rooms := e.Cluster.Engine.Rooms()
	for _, room := range rooms {
		if room.Figure.Absurd() {
			absurd = append(absurd, room.Node+" ("+placement.FormatSize(room.Figure.Bytes)+" of "+room.Class+")")
		} else if room.Figure.State == placement.Unreadable {
			unreadable = append(unreadable, room.Node+" ("+room.Class+")")
		}
	}
	e.foundSome("figures", problem, "absurd free space lets every pod pass", absurd,
		"An overfull thin pool publishes this. Free or extend the pool, and cordon the node until then.")
	e.foundSome("figures", problem, "capacity annotations are not sizes", unreadable, "Remove them; topolvm-node writes them again.")
	if len(rooms) == 0 {
		e.found("figures", note, "no node publishes capacity, by annotation or by a CSIStorageCapacity of its own", "")
	}
	e.passIfNothingFound("figures", "all the free space that nodes publish is plausible")
}

// neededRights is what the sidecar does under the given settings.
func (e *examination) neededRights() []authorizationv1.ResourceAttributes {
	var rights []authorizationv1.ResourceAttributes
	need := func(group, resource string, key object.Key, verbs ...string) {
		resource, subresource, _ := strings.Cut(resource, "/")
		for _, verb := range verbs {
			right := authorizationv1.ResourceAttributes{Group: group, Resource: resource, Subresource: subresource, Verb: verb, Namespace: key.Namespace}
			if verb != "create" {
				right.Name = key.Name
			}
			rights = append(rights, right)
		}
	}
	for _, r := range informer.Resources(e.domain) {
		need(r.Group, r.Resource, object.Key{}, "list", "watch")
	}
	if lease := e.Settings.Lease; lease.Name != "" {
		need("coordination.k8s.io", "leases", lease, "get", "create", "update")
	}
	if lease := e.Settings.RouteLease; lease.Name != "" {
		need("coordination.k8s.io", "leases", lease, "get")
	}
	if wake := e.Settings.WakeObject; wake.Name != "" {
		need("storage.k8s.io", "csistoragecapacities", wake, "create", "patch")
	}
	if placeholders := (object.Key{Namespace: e.Settings.PlaceholderNamespace}); e.Settings.Autoscaler != "" {
		need("", "pods", placeholders, "create", "delete")
		need("", "pods/status", placeholders, "patch")
	}
	return rights
}

func (e *examination) checkRights(ctx context.Context, account string) {
	if e.Cluster.Connection == nil {
		e.found("rbac", note, "a snapshot does not show the sidecar's rights", "")
		return
	}
	namespace, name, _ := strings.Cut(account, "/")
	var missing []string
	for _, right := range e.neededRights() {
		review, err := e.client().AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + namespace + ":" + name,
				Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
				ResourceAttributes: &right,
			},
		}, metav1.CreateOptions{})
		if err != nil {
			e.found("rbac", note, "the sidecar's rights cannot be checked: "+err.Error(), "")
			return
		}
		if !review.Status.Allowed {
			missing = append(missing, right.Verb+" "+path.Join(right.Resource, right.Subresource))
		}
	}
	if len(missing) > 0 {
		e.found("rbac", problem, "service account "+account+" may not "+strings.Join(missing, ", "),
			"Upgrade the chart or apply the roles in config/base, or name the right account with --service-account.")
	}
	e.passIfNothingFound("rbac", "service account "+account+" has the rights that the sidecar needs")
}
