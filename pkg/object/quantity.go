package object

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/berth/berth/pkg/placement"
)

// A quantity is a size as Kubernetes writes it, or the bare number that YAML allows.
type quantity string

func (q *quantity) UnmarshalJSON(data []byte) error {
	if n := len(data) - 1; data[0] == '"' && !slices.ContainsFunc(data, func(c byte) bool { return c == '\\' || c >= utf8.RuneSelf }) {
		*q = quantity(data[1:n])
		return nil
	}
	var number json.Number
	if data[0] == '"' || json.Unmarshal(data, &number) != nil {
		return json.Unmarshal(data, (*string)(q))
	}
	*q = quantity(number)
	return nil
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
