// Package podjson decodes the Pod of a request within limits. JSON can take hundreds of
// times its size once decoded, so the memory is asked for first.
package podjson

import (
	"errors"
	"fmt"

	"github.com/berth/berth/pkg/object"
)

const (
	// maxBytes is above what the API server accepts.
	maxBytes        = 4 << 20
	maxValues       = 250_000
	maxClaimVolumes = 1024

	// Decoding allocates at most this much for each JSON value and each byte, the growth of
	// slices included. TestCostCoversTheWorstPods measures it for every list that is read.
	costPerValue = 768
	costPerByte  = 16
)

// ErrNoMemory means that a Reserve said no. The same input may succeed later.
var ErrNoMemory = errors.New("there is no memory to spare for decoding it")

// A Reserve is asked for memory that is about to be taken. Nil grants all.
type Reserve func(bytes int) bool

// Take is ErrNoMemory unless the bytes are granted.
func (r Reserve) Take(bytes int) error {
	if r != nil && !r(bytes) {
		return ErrNoMemory
	}
	return nil
}

// Decode reserves the memory for so many readings of the pod, and does the first.
func Decode(data []byte, readings int, reserve Reserve) (*object.Pod, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("the Pod is larger than the limit of %d MiB", maxBytes>>20)
	}
	values := countValues(data)
	if values > maxValues {
		return nil, fmt.Errorf("the Pod has more than the limit of %d JSON values", maxValues)
	}
	if err := reserve.Take(readings * (values*costPerValue + len(data)*costPerByte)); err != nil {
		return nil, err
	}
	pod, err := object.DecodePod(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", object.KindPod, err)
	}
	if len(pod.Volumes) > maxClaimVolumes {
		return nil, fmt.Errorf("the Pod has %d volumes with claims, more than the limit of %d", len(pod.Volumes), maxClaimVolumes)
	}
	return pod, nil
}

// countValues errs high, by one for each empty object or array.
func countValues(data []byte) int {
	count := 1
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case ',', '[', '{':
			count++
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		}
	}
	return count
}
