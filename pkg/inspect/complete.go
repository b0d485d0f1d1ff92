package inspect

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

// What Complete offers beside the kinds of objects.
const (
	Namespaces object.Kind = "Namespace"
	Contexts   object.Kind = "Context"
)

// plainName keeps out what a shell would act on. A dump may have any text as a name.
var plainName = regexp.MustCompile(`^[\w.:/@+=-]+$`)

// Complete returns the names of a kind that start with what has been typed, in the same
// [KIND/][NAMESPACE/]NAME form. It returns none if it cannot read them: a shell has no place for an error.
func Complete(ctx context.Context, s *settings.Settings, options Options, kind object.Kind, typed string) []string {
	rest, hasKind := cutKind(kind, typed)
	prefix := strings.TrimSuffix(typed, rest)
	if !hasKind && kind == object.KindStatefulSet {
		prefix, rest = spellings[kind][0]+"/", ""
	}
	if namespace, _, qualified := strings.Cut(rest, "/"); qualified && isNamespaced(kind) {
		options.Namespace, prefix = namespace, prefix+namespace+"/"
	}
	var offers []string
	for _, name := range namesOf(ctx, s, options, kind) {
		if offer := prefix + name; strings.HasPrefix(offer, typed) && plainName.MatchString(offer) {
			offers = append(offers, offer)
		}
	}
	slices.Sort(offers)
	return slices.Compact(offers)
}

func namesOf(ctx context.Context, s *settings.Settings, options Options, kind object.Kind) (names []string) {
	switch {
	case kind == Contexts:
		return kube.Contexts(s.Kubeconfig)
	case s.Snapshot == "-": // It would be the user's terminal.
		return nil
	case s.Snapshot != "":
		dump, _ := openDump(ctx, s.Snapshot, text.NewProgress(nil, time.Now))
		for _, o := range dump.Objects {
			if key := o.ID(); kind == Namespaces {
				names = append(names, key.Namespace)
			} else if o.Kind() == kind && (key.Namespace == "" || key.Namespace == cmp.Or(options.Namespace, corev1.NamespaceDefault)) {
				names = append(names, key.Name)
			}
		}
		return names
	}
	connection, err := kube.Connect(s.Kubeconfig, options.Context)
	if err != nil {
		return nil
	}
	resource, namespace := corev1.SchemeGroupVersion.WithResource("namespaces"), ""
	for _, r := range kube.Inspected(s.Domain()) {
		if r.Kind == kind {
			resource = r.GroupVersionResource
		}
	}
	if isNamespaced(kind) {
		namespace = cmp.Or(options.Namespace, connection.Namespace())
	}
	names, _ = connection.Names(ctx, resource, namespace)
	return names
}
