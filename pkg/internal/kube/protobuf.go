package kube

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// A list in protobuf is the prefix and then a runtime.Unknown, which has the list itself.
const (
	protobufPrefix = "k8s\x00"

	listMetadata          protowire.Number = 1
	listItem              protowire.Number = 2
	objectMetadata        protowire.Number = 1
	metadataManagedFields protowire.Number = 17
)

// visitProtobuf decodes a list one object at a time. With client-go's own decoding,
// in pages of 2,000, the sidecar of BenchmarkRatioMemory takes 23% longer to get ready.
func visitProtobuf(answer []byte, kind schema.GroupVersionKind, visit func(runtime.Object) error) (p page, err error) {
	var list runtime.Unknown
	if err := list.Unmarshal(answer[len(protobufPrefix):]); err != nil {
		return p, err
	}
	empty, _ := scheme.Scheme.New(kind)
	item, isBuiltIn := empty.(message)
	if list.Kind != kind.Kind+"List" || list.Raw == nil || !isBuiltIn {
		return p, fmt.Errorf("the answer is a %.64q, not a whole %sList", list.Kind, kind.Kind)
	}
	p.bytes = int64(len(answer))
	for rest := list.Raw; len(rest) > 0 && err == nil; {
		number, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return p, protowire.ParseError(size)
		}
		switch value, _ := protowire.ConsumeBytes(rest[1:]); number {
		case listMetadata:
			err = p.Unmarshal(value)
		case listItem:
			p.objects++
			if err = decodeInto(item, value); err == nil {
				err = visit(item)
			}
		default:
		}
		rest = rest[size:]
	}
	return p, err
}

// A message is a built-in kind of object.
type message interface {
	runtime.Object
	Reset()
	Unmarshal([]byte) error
}

// decodeInto overwrites both its arguments.
func decodeInto(item message, data []byte) error {
	if _, isVolume := item.(*corev1.PersistentVolume); !isVolume {
		data = withoutManagedFields(data)
	}
	item.Reset()
	return item.Unmarshal(data)
}

// withoutManagedFields cuts out the largest part of most objects, in place. It leaves any fault for Unmarshal to find.
func withoutManagedFields(data []byte) []byte {
	number, form, tagSize := protowire.ConsumeTag(data)
	if number != objectMetadata || form != protowire.BytesType {
		return data
	}
	metadata, size := protowire.ConsumeBytes(data[tagSize:])
	if size < 0 {
		return data
	}
	kept := metadata[:0]
	for len(metadata) > 0 {
		number, _, length := protowire.ConsumeField(metadata)
		if length < 0 {
			length = len(metadata)
		}
		if number != metadataManagedFields {
			kept = append(kept, metadata[:length]...)
		}
		metadata = metadata[length:]
	}
	return append(protowire.AppendBytes(data[:tagSize], kept), data[tagSize+size:]...)
}
