// Package object holds the few fields of Kubernetes objects that berth uses.
// Decode reads them from an object's JSON, whole or trimmed, and Encode writes
// them back in Kubernetes' own shape. Whatever has no field here, such as a
// pod's environment, can therefore reach neither an event nor a recording. Nor can
// a Detail, which is only read.
//
// Objects are immutable once decoded.
package object

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// An Object is one of the pointer types of this package.
type Object interface {
	Kind() Kind
	ID() Key
	encode() ([]byte, error)
}

// Kind is the kind of a Kubernetes object.
type Kind string

// The kinds that berth uses.
const (
	KindNode            Kind = "Node"
	KindPod             Kind = "Pod"
	KindClaim           Kind = "PersistentVolumeClaim"
	KindVolume          Kind = "PersistentVolume"
	KindStorageClass    Kind = "StorageClass"
	KindDriver          Kind = "CSIDriver"
	KindCapacity        Kind = "CSIStorageCapacity"
	KindVolumeSnapshot  Kind = "VolumeSnapshot"
	KindSnapshotContent Kind = "VolumeSnapshotContent"
	KindLogicalVolume   Kind = "LogicalVolume"
	// KindStatefulSet is read by the operator's commands alone.
	KindStatefulSet Kind = "StatefulSet"
	// KindOutage is berth's own. Only the sidecar sends it.
	KindOutage Kind = "Outage"
)

// A Key names an object among those of its kind.
type Key struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ID returns the key of the object that embeds it.
func (k Key) ID() Key { return k }

// String is NAMESPACE/NAME, or NAME alone.
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// kinds tells ours from other groups' kinds of the same name, such as Longhorn's Node.
var kinds = map[Kind]reading{
	KindNode:            readAs[wireNode]("v1"),
	KindPod:             readAs[wirePod]("v1"),
	KindClaim:           readAs[wireClaim]("v1"),
	KindVolume:          readAs[wireVolume]("v1"),
	KindStorageClass:    readAs[wireStorageClass]("storage.k8s.io/"),
	KindDriver:          readAs[wireDriver]("storage.k8s.io/"),
	KindCapacity:        readAs[wireCapacity]("storage.k8s.io/"),
	KindVolumeSnapshot:  readAs[wireVolumeSnapshot]("snapshot.storage.k8s.io/"),
	KindSnapshotContent: readAs[wireSnapshotContent]("snapshot.storage.k8s.io/"),
	KindLogicalVolume:   readAs[wireLogicalVolume]("topolvm."),
	KindStatefulSet:     readAs[wireStatefulSet]("apps/"),
	KindOutage:          readAs[wireOutage]("berth.local/"),

	"Namespace":           readNative[corev1.Namespace]("v1"),
	"CSINode":             readNative[storagev1.CSINode]("storage.k8s.io/"),
	"VolumeAttachment":    readNative[storagev1.VolumeAttachment]("storage.k8s.io/"),
	"PodDisruptionBudget": readNative[policyv1.PodDisruptionBudget]("policy/"),
	"DeviceClass":         readNative[resourcev1.DeviceClass]("resource.k8s.io/"),
}

type reading struct {
	groupPrefix string
	decode      func([]byte) (Object, error)
}

func readAs[W wire](groupPrefix string) reading {
	return reading{groupPrefix, func(data []byte) (Object, error) {
		var w W
		if err := unmarshal(data, &w); err != nil {
			return nil, err
		}
		return w.object()
	}}
}

func isOurs(kind Kind, apiVersion string) bool {
	return apiVersion == "" || strings.HasPrefix(apiVersion, kinds[kind].groupPrefix)
}

// Decode reads one object. It returns nil and no error for a kind that berth does not use.
func Decode(data []byte) (Object, error) {
	return decodeItem(data, listHead{})
}

// decodeItem takes the list's word for an item that does not state its kind.
func decodeItem(data []byte, list listHead) (Object, error) {
	kind, apiVersion, err := typeOf(data)
	if err != nil {
		return nil, err
	}
	if kind == "" {
		kind, apiVersion = list.itemKind(), list.APIVersion
	}
	if kind == "" {
		return nil, errors.New("the object has no kind")
	}
	if !isOurs(kind, apiVersion) {
		return nil, nil
	}
	return DecodeKind(kind, data)
}

// DecodeKind is Decode for an object that need not state its kind.
func DecodeKind(kind Kind, data []byte) (Object, error) {
	known, ok := kinds[kind]
	if !ok {
		return nil, nil
	}
	object, err := known.decode(data)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", kind, err)
	case object.ID().Name == "":
		return nil, fmt.Errorf("%s: metadata.name is missing", kind)
	}
	return object, nil
}

// Encode writes the object as Decode reads it.
func Encode(object Object) []byte {
	data, err := object.encode()
	if err != nil {
		panic(err) // The wire types hold only strings, bools and collections of them.
	}
	return data
}

var errTypeKnown = errors.New("the type is known")

func typeOf(data []byte) (kind Kind, apiVersion string, err error) {
	err = jx.DecodeBytes(data).ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "kind":
			var text string
			text, err = d.Str()
			kind = Kind(text)
		case "apiVersion":
			apiVersion, err = d.Str()
		default:
			err = d.Skip()
		}
		if err == nil && apiVersion != "" && kinds[kind].decode != nil && isOurs(kind, apiVersion) {
			return errTypeKnown // The rest is checked as it is decoded.
		}
		return err
	})
	if err != nil && !errors.Is(err, errTypeKnown) {
		return "", "", errors.New("not a Kubernetes object: expected a JSON object whose kind is text")
	}
	return kind, apiVersion, nil
}

// A wire type has the JSON shape of a Kubernetes kind.
type wire interface {
	object() (Object, error)
}

// lenient takes what encoding/json does.
var lenient = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))

func unmarshal[T any](data []byte, into *T) error {
	return wordedByPath(json.Unmarshal(data, into, lenient))
}

// wordedByPath words a type error by the field's path instead of by Go's types.
func wordedByPath(err error) error {
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok && mismatch.JSONKind != 0 {
		kinds := map[jsontext.Kind]string{'{': "object", '[': "array", 't': "bool", 'f': "bool"}
		path := strings.Join(slices.Collect(mismatch.JSONPointer.Tokens()), ".")
		return fmt.Errorf(".%s: a JSON %s does not belong here", path, cmp.Or(kinds[mismatch.JSONKind], mismatch.JSONKind.String()))
	}
	return err
}

type header struct {
	Kind     Kind     `json:"kind"`
	Metadata metadata `json:"metadata"`
}

type metadata struct {
	Key
	UID               string            `json:"uid,omitempty"`
	CreationTimestamp string            `json:"creationTimestamp,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	OwnerReferences   []owner           `json:"ownerReferences,omitempty"`
	ManagedFields     []managedFields   `json:"managedFields,omitempty"`
}

// timeOf is zero for a timestamp that is absent or unreadable.
func timeOf(stamp string) time.Time {
	at, _ := time.Parse(time.RFC3339, stamp)
	return at.UTC()
}

func stampOf(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

type owner struct {
	Kind       Kind   `json:"kind"`
	UID        string `json:"uid"`
	Controller bool   `json:"controller,omitempty"`
}

func headerOf(object Object) header {
	return header{Kind: object.Kind(), Metadata: metadata{Key: object.ID()}}
}

// namespaced is the key of an object that, like kubectl's, is in "default" unless it says otherwise.
func (m metadata) namespaced() Key {
	return Key{cmp.Or(intern(m.Namespace), "default"), m.Name}
}

func (m metadata) clusterWide() Key { return Key{Name: m.Name} }

// with adds a non-empty value to a map that may be nil.
func with(m map[string]string, key, value string) map[string]string {
	if value == "" {
		return m
	}
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}
