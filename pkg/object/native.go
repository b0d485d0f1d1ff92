package object

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Native is an object that only the operator's commands read, in Kubernetes' own type. Encode keeps nothing but its name.
type Native[T any] struct {
	Key
	Value *T
}

// Kind implements Object.
func (*Native[T]) Kind() Kind { return Kind(reflect.TypeFor[T]().Name()) }

func (n *Native[T]) encode() ([]byte, error) { return json.Marshal(headerOf(n)) }

func readNative[T any, Pointer interface {
	*T
	metav1.Object
}](groupPrefix string) reading {
	return reading{groupPrefix, func(data []byte) (Object, error) {
		value := new(T)
		err := unmarshal(data, value)
		meta := Pointer(value)
		meta.SetManagedFields(nil)
		meta.SetAnnotations(nil)
		return &Native[T]{Key{meta.GetNamespace(), meta.GetName()}, value}, err
	}}
}
