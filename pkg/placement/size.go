// Package placement holds berth's rules as pure arithmetic: sizes, fit, score
// and the same-node switch. It knows nothing of HTTP, events or time.
package placement

import (
	"errors"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	errNotASize = errors.New("not a size: write a byte count or a quantity such as 10Gi")
	errNegative = errors.New("a size cannot be negative")
	errTooLarge = errors.New("too large for a size")

	// quantityForm keeps out the exponents on which resource.ParseQuantity spends minutes.
	quantityForm = regexp.MustCompile(`^[+-]?(\d{1,24}(\.\d{0,24})?|\.\d{1,24})([numkMGTPE]|[KMGTPE]i|[eE][+-]?\d{1,2})?$`)
)

// ParseSize reads a byte count, or a Kubernetes quantity rounded up to whole bytes.
func ParseSize(text string) (uint64, error) {
	if size, err := strconv.ParseUint(text, 10, 64); err == nil {
		return size, nil
	}
	if !quantityForm.MatchString(text) {
		return 0, errNotASize
	}
	quantity, err := resource.ParseQuantity(text)
	switch {
	case err != nil:
		return 0, errNotASize
	case quantity.Sign() < 0:
		return 0, errNegative
	case quantity.CmpInt64(math.MaxInt64) > 0:
		return 0, errTooLarge
	}
	return uint64(quantity.Value()), nil
}

// FormatSize writes a size for people: 10Gi, 1.75Ti, 512.
func FormatSize(size uint64) string {
	if size < 1024 {
		return strconv.FormatUint(size, 10)
	}
	unit := (bits.Len64(size) - 1) / 10
	number := strconv.FormatFloat(float64(size)/float64(uint64(1)<<(10*unit)), 'f', 2, 64)
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".") + "KMGTPE"[unit-1:unit] + "i"
}

// Add is a+b, or the largest size if that overflows.
func Add(a, b uint64) uint64 {
	if sum := a + b; sum >= a {
		return sum
	}
	return math.MaxUint64
}

// Sub is a-b, or 0 if b is larger.
func Sub(a, b uint64) uint64 {
	return a - min(a, b)
}
