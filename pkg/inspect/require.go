package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
)

// lacks reports a kind that a dump has none of, or that could not be listed. The cluster may or may not have any.
func (c *Cluster) lacks(kind object.Kind) bool { return c.absent[kind] }

// require fails if the cluster lacks any of the kinds although some object refers to one. kubectl
// leaves no trace of a kind that the cluster has none of, so absence alone proves nothing.
func (c *Cluster) require(kinds ...object.Kind) error {
	var missing []object.Kind
	var example object.Object
	for _, kind := range kinds {
		if !c.lacks(kind) || slices.Contains(missing, kind) {
			continue
		}
		if i := slices.IndexFunc(c.objects, func(o object.Object) bool { return refersTo(o, kind) }); i >= 0 {
			if missing = append(missing, kind); example == nil {
				example = c.objects[i]
			}
		}
	}
	if example == nil {
		return nil
	}
	return fmt.Errorf("%s %q refers to a %s, but %s", example.Kind(), example.ID(), missing[0], c.describeLack(missing...))
}

func refersTo(o object.Object, kind object.Kind) bool {
	switch o := o.(type) {
	case *object.Pod:
		return !o.Finished && slices.ContainsFunc(o.Volumes, func(v object.PodVolume) bool {
			if v.Template != nil {
				return specRefersTo(v.Template, kind) || kind == object.KindClaim && o.NodeName != ""
			}
			return kind == object.KindClaim
		})
	case *object.Claim:
		return specRefersTo(&o.ClaimSpec, kind) || kind == object.KindPod && o.OwnerUID != ""
	case *object.Volume:
		return kind == object.KindClaim && o.ClaimUID != "" && !o.Retained
	case *object.Capacity:
		return kind == object.KindDriver || kind == object.KindStorageClass
	}
	return false
}

func specRefersTo(spec *object.ClaimSpec, kind object.Kind) bool {
	switch kind {
	case object.KindStorageClass:
		return spec.Class != nil && *spec.Class != ""
	case object.KindVolume:
		return spec.Volume != ""
	case object.KindVolumeSnapshot:
		return spec.Volume == "" && spec.Source != nil && spec.Source.Kind == kind
	default:
		return false
	}
}

// describeLack is a clause that says which kinds are missing, and how to get them.
func (c *Cluster) describeLack(kinds ...object.Kind) string {
	if c.Connection != nil {
		return "you have no right to list " + c.resourceNames(kinds)
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	message := fmt.Sprintf("the dump has no %s. Add what is missing: %s", strings.Join(names, " and no "), c.fetchCommand(kinds...))
	r := c.resource(kinds[0])

	return fmt.Sprintf("%s\nIf the cluster has no %s, record that: kubectl get --raw %s/%s >> FILE", message, kinds[0], r.GroupPath(), r.Resource)
}

// unread is for a list of what was not checked.
func (c *Cluster) unread(what string, kinds ...object.Kind) string {
	if c.Connection != nil {
		return what + ", as " + c.describeLack(kinds...)
	}
	return fmt.Sprintf("%s, as no %s was read (%s)", what, kinds[0], c.fetchCommand(kinds...))
}

func (c *Cluster) fetchCommand(kinds ...object.Kind) string {
	return "kubectl get " + c.resourceNames(kinds) + " -A -o json >> FILE"
}

func (c *Cluster) resourceNames(kinds []object.Kind) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = c.resource(kind).Resource
	}
	return strings.Join(names, ",")
}

func (c *Cluster) resource(kind object.Kind) kube.Resource {
	all := kube.Inspected(c.policy.Domain())
	return all[slices.IndexFunc(all, func(r kube.Resource) bool { return r.Kind == kind })]
}

// Lack is empty unless the cluster lacks one of the kinds. It is then a clause that says which, and how to get them.
func (c *Cluster) Lack(kinds ...object.Kind) string {
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind object.Kind) bool { return !c.lacks(kind) })
	if len(kinds) == 0 {
		return ""
	}
	clause, _, _ := strings.Cut(c.describeLack(kinds...), "\n")
	return clause
}
