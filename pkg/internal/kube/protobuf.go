package kube

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// A list in protobuf is the prefix and then an envelope, a runtime.Unknown, one of whose fields is the list itself.
const (
	protobufPrefix = "k8s\x00"

	envelopeType protowire.Number = 1
	envelopeList protowire.Number = 2
	listMetadata protowire.Number = 1
	listItem     protowire.Number = 2

	objectMetadata        protowire.Number = 1
	metadataManagedFields protowire.Number = 17

	// maxObjectBytes is far more than etcd stores under a key.
	maxObjectBytes = 64 << 20
)

// visitProtobuf decodes a list one object at a time, where client-go would first read all of it. With client-go's decoding,
// in pages of 2,000, the sidecar of BenchmarkRatioMemory takes 23% longer to get ready.
func visitProtobuf(answer *bufio.Reader, kind schema.GroupVersionKind, visit func(runtime.Object) error) (p page, err error) {
	if _, err := answer.Discard(len(protobufPrefix)); err != nil {
		return p, err
	}
	fields := fieldReader{from: answer}
	var stated runtime.TypeMeta
	number, size, err := fields.next()
	for ; err == nil && number != envelopeList; number, size, err = fields.next() {
		value, err := fields.value(size)
		if err == nil && number == envelopeType {
			err = stated.Unmarshal(value)
		}
		if err != nil {
			return p, err
		}
	}
	if err != nil {
		return p, err
	}
	if stated.Kind != kind.Kind+"List" {
		return p, fmt.Errorf("the answer is a %.64q, not a %sList", stated.Kind, kind.Kind)
	}
	item, err := newMessage(kind)
	if err != nil {
		return p, err
	}
	p.bytes = size
	for end := fields.offset + size; fields.offset < end; {
		number, size, err := fields.next()
		if err != nil {
			return p, err
		}
		value, err := fields.value(size)
		switch {
		case err != nil:
		case number == listMetadata:
			err = p.Unmarshal(value)
		case number == listItem:
			p.objects++
			if err = decodeInto(item, value); err == nil {
				err = visit(item)
			}
		}
		if err != nil {
			return p, err
		}
	}
	// Reading to the end lets the connection be used again.
	_, err = io.Copy(io.Discard, answer)
	return p, err
}

// A message is a built-in kind of object.
type message interface {
	runtime.Object
	Reset()
	Unmarshal([]byte) error
}

func newMessage(kind schema.GroupVersionKind) (message, error) {
	item, err := scheme.Scheme.New(kind)
	if m, ok := item.(message); ok || err != nil {
		return m, err
	}
	return nil, fmt.Errorf("%s has no form in protobuf", kind.Kind)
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

// A fieldReader reads protobuf fields that state their length, as all those of an envelope and a list do.
type fieldReader struct {
	from   *bufio.Reader
	offset int64
	buffer []byte
}

// ReadByte implements io.ByteReader.
func (f *fieldReader) ReadByte() (byte, error) {
	f.offset++
	return f.from.ReadByte()
}

// next reads up to a field's value.
func (f *fieldReader) next() (number protowire.Number, size int64, err error) {
	tag, err := binary.ReadUvarint(f)
	if err != nil {
		return 0, 0, cutShort(err)
	}
	length, err := binary.ReadUvarint(f)
	if err != nil {
		return 0, 0, cutShort(err)
	}
	number, form := protowire.DecodeTag(tag)
	if form != protowire.BytesType || length > 1<<40 {
		return 0, 0, errors.New("the answer is not a list in protobuf")
	}
	return number, int64(length), nil
}

// value is good until the next call.
func (f *fieldReader) value(size int64) ([]byte, error) {
	if size > maxObjectBytes {
		return nil, fmt.Errorf("an object is larger than the limit of %d MiB", maxObjectBytes>>20)
	}
	f.buffer, f.offset = slices.Grow(f.buffer[:0], int(size))[:size], f.offset+size
	_, err := io.ReadFull(f.from, f.buffer)
	return f.buffer, cutShort(err)
}

// cutShort keeps an early end from passing for the list's own.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
