package function

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

const (
	maxInFlightBytes = 512 << 20
	// firstRead is the most that a client is charged before it has sent anything.
	firstRead = 64 << 10
	growth    = 16
)

// A refusal is a request's failure, with the status to answer it with.
type refusal struct {
	status  int
	message string
}

var errBusy = &refusal{http.StatusServiceUnavailable, fmt.Sprintf("requests in flight are at the limit of %d MiB", maxInFlightBytes>>20)}

func tooLarge(limit int) *refusal {
	return &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than the limit of %d MiB", limit>>20)}
}

// A bodyBudget bounds the request bodies in memory, and what they are decoded into. A body is charged in
// steps as it arrives, so a client cannot take the budget from others by declaring much and sending little.
type bodyBudget struct{ used atomic.Int64 }

// A body is a request's bytes and its share of the budget. Its memory can serve the next one.
type body struct {
	bytes []byte
	// charged is for the bytes, and for what they are decoded into.
	charged int
	// lent is set if something may read the bytes after their release.
	lent bool
}

// read fills b, which has no charge yet and must then be released whatever the outcome.
func (budget *bodyBudget) read(b *body, r *http.Request, limit int) *refusal {
	b.bytes = b.bytes[:0]
	switch {
	case r.ContentLength > int64(limit):
		return tooLarge(limit)
	case budget.used.Load()+r.ContentLength > maxInFlightBytes:
		return errBusy
	}
	for {
		if len(b.bytes) == b.charged {
			size := nextSize(b.charged, int(r.ContentLength), limit)
			if !budget.reserve(b, size-b.charged) {
				return errBusy
			}
			if cap(b.bytes) < size {
				b.bytes = append(make([]byte, 0, size), b.bytes...)
			}
		}
		n, err := r.Body.Read(b.bytes[len(b.bytes):b.charged])
		b.bytes = b.bytes[:len(b.bytes)+n]
		switch {
		case len(b.bytes) > limit:
			return tooLarge(limit)
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return &refusal{http.StatusRequestTimeout, "the body did not arrive in time"}
		case err != nil:
			return &refusal{http.StatusBadRequest, "the body cannot be read: " + err.Error()}
		}
	}
}

// nextSize steps up to one byte past the declared length, where the end of the body shows.
// If there is no such length, or the body is longer, it doubles.
func nextSize(current, declared, limit int) int {
	if current > declared {
		return min(max(2*current, firstRead), limit+1)
	}
	size := declared + 1
	for size > firstRead && size/growth > current {
		size /= growth
	}
	return size
}

// reserve charges for memory that reading or decoding b is about to take. It is false, and charges nothing, if that is not left.
func (budget *bodyBudget) reserve(b *body, bytes int) bool {
	for {
		used := budget.used.Load()
		if used+int64(bytes) > maxInFlightBytes {
			return false
		}
		if budget.used.CompareAndSwap(used, used+int64(bytes)) {
			b.charged += bytes
			return true
		}
	}
}

func (budget *bodyBudget) release(b *body) {
	budget.used.Add(-int64(b.charged))
	if b.lent {
		b.bytes = nil
	}
	*b = body{bytes: b.bytes}
}
