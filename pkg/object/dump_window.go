package object

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	firstWindow, usualWindow = 8 << 10, 512 << 10
	// maxObjectBytes is many times what the API server stores.
	maxObjectBytes = 64 << 20
)

var errTooLarge = fmt.Errorf("an object is larger than the limit of %d MiB", maxObjectBytes>>20)

// A window is the part of a stream that is in memory. A slice of it lasts until the next fill.
type window struct {
	in     io.Reader
	buffer []byte
	// rest has been read from in, but not consumed.
	rest  []byte
	lines int
	ended bool
	// failure is why in has ended early.
	failure error
}

func (w *window) advance(n int) {
	w.lines += bytes.Count(w.rest[:n], []byte("\n"))
	w.rest = w.rest[n:]
}

func (w *window) lineNumber() int { return w.lines + 1 }

// fill makes rest longer, and is false if it cannot.
func (w *window) fill() bool {
	if w.ended {
		return false
	}
	if len(w.rest) >= maxObjectBytes {
		w.ended, w.failure = true, fmt.Errorf("line %d: %w", w.lineNumber(), errTooLarge)
		return false
	}
	if len(w.buffer) < usualWindow || len(w.rest) > len(w.buffer)/2 {
		w.buffer = make([]byte, max(firstWindow, 2*len(w.buffer)))
	}
	had := copy(w.buffer, w.rest)
	n, err := io.ReadFull(w.in, w.buffer[had:])
	if w.rest, w.ended = w.buffer[:had+n], err != nil; !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		w.failure = err
	}
	return n > 0
}

// peek returns the next n bytes, or all that there are.
func (w *window) peek(n int) []byte {
	for more := true; more && len(w.rest) < n; {
		more = w.fill()
	}
	return w.rest[:min(n, len(w.rest))]
}

// line returns the rest of the line with its end, and does not consume it.
func (w *window) line() []byte {
	for {
		if i := bytes.IndexByte(w.rest, '\n'); i >= 0 {
			return w.rest[:i+1]
		}
		if !w.fill() {
			return w.rest
		}
	}
}
