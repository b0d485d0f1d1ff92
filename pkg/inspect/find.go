package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/object"
)

// spellings has the words that kubectl takes for a kind in KIND/NAME. The first is the one that messages use.
var spellings = map[object.Kind][]string{
	object.KindPod:          {"pod", "pods", "po"},
	object.KindClaim:        {"pvc", "persistentvolumeclaim", "persistentvolumeclaims"},
	object.KindNode:         {"node", "nodes", "no"},
	object.KindStorageClass: {"storageclass", "storageclasses", "sc", "storageclass.storage.k8s.io", "storageclasses.storage.k8s.io"},
	object.KindStatefulSet:  {"statefulset", "statefulsets", "sts", "statefulset.apps", "statefulsets.apps"},
}

func isNamespaced(kind object.Kind) bool {
	return kind == object.KindPod || kind == object.KindClaim || kind == object.KindStatefulSet
}

// cutKind takes KIND/ off a name.
func cutKind(kind object.Kind, name string) (rest string, found bool) {
	if word, rest, ok := strings.Cut(name, "/"); ok && slices.Contains(spellings[kind], strings.ToLower(word)) {
		return rest, true
	}
	return name, false
}

// find returns the pod, claim, node, StorageClass or StatefulSet that a user has named as [KIND/][NAMESPACE/]NAME.
func find[T object.Object](c *Cluster, name string) (T, error) {
	var none T
	kind, all := none.Kind(), All[T](c)
	index := func(key object.Key) int { return slices.IndexFunc(all, func(o T) bool { return o.ID() == key }) }

	rest, hasKind := cutKind(kind, name)
	key := object.Key{Name: rest}
	if isNamespaced(kind) {
		key.Namespace = c.Namespace()
		if namespace, short, qualified := strings.Cut(rest, "/"); qualified {
			if c.options.Namespace != "" && namespace != c.options.Namespace {
				return none, fmt.Errorf("%q names the namespace %q, but --namespace is %q: write %s/NAME or NAME", name, namespace, c.options.Namespace, spellings[kind][0])
			}
			key = object.Key{Namespace: namespace, Name: short}
		} else if hasKind && c.options.Namespace == "" {
			// A namespace may be called "pod".
			if i := index(object.Key{Namespace: strings.TrimSuffix(name, "/"+rest), Name: rest}); i >= 0 {
				return all[i], nil
			}
		}
	}
	if i := index(key); i >= 0 {
		return all[i], nil
	}
	err := fmt.Errorf("there is no %s %q", spellings[kind][0], key)
	if c.lacks(kind) {
		return none, fmt.Errorf("%w: %s", err, c.describeLack(kind))
	}
	if i := slices.IndexFunc(all, func(o T) bool { return o.ID().Name == key.Name }); i >= 0 {
		return none, fmt.Errorf("%w, but there is %q", err, all[i].ID())
	}
	return none, err
}
