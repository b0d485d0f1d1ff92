package object

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth/berth/pkg/placement"
)

// A quantity is a size as Kubernetes writes it, or the bare number that YAML allows.
type quantity string

func (q *quantity) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported // Package json then reads it as any string.
	}
	number, err := decoder.ReadValue()
	*q = quantity(number)
	return err
}

func quantityOf(size uint64) quantity {
	return quantity(strconv.FormatUint(size, 10))
}

// positive matches every positive quantity, however large.
var positive = regexp.MustCompile(`^\+?[1-9]\d*(\.\d*)?([numkMGTPE]|[KMGTPE]i|[eE]\+?\d+)?$`)

// size is 0 for an absent quantity. The API server admits quantities beyond any
// size, such as 1e100. Refusing one would let a tenant's claim stop the feed, so
// it counts as the largest size.
func (q quantity) size(field string) (uint64, error) {
	size, err := placement.ParseSize(string(q))
	switch {
	case err == nil || q == "":
		return size, nil
	case positive.MatchString(string(q)):
		return math.MaxUint64, nil
	}
	return 0, fmt.Errorf("%s: %.40q: %w", field, q, err)
}

// wireStorage is a list of resources, of which only storage is read.
type wireStorage struct {
	Storage quantity `json:"storage"`
}

// storageOf leaves out a size of 0.
func storageOf(size uint64) wireStorage {
	if size == 0 {
		return wireStorage{}
	}
	return wireStorage{quantityOf(size)}
}
