package text

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
)

// gzip may expand to freeExpansion, and beyond that by maxRatio up to maxExpansion.
// Dumps and recordings shrink by 10 to 100 times, and a file made to do harm by up to 1,000.
const (
	freeExpansion = 32 << 20
	maxRatio      = 200
	maxExpansion  = 8 << 30
)

// Unpacked is Reader for content that may be compressed with gzip.
func Unpacked(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	if head, _ := buffered.Peek(2); string(head) != "\x1f\x8b" {
		return Reader(buffered)
	}
	return Reader(&unpacker{packed: io.LimitedReader{R: buffered, N: math.MaxInt64}})
}

type unpacker struct {
	// packed is limited only so that it counts what is read.
	packed   io.LimitedReader
	gzip     *gzip.Reader
	expanded int64
	err      error
}

func (u *unpacker) Read(p []byte) (n int, _ error) {
	if u.err != nil {
		return 0, u.err
	}
	var err error
	if u.gzip == nil {
		u.gzip, err = gzip.NewReader(&u.packed)
	}
	if err == nil {
		n, err = u.gzip.Read(p)
	}
	u.expanded += int64(n)
	consumed := math.MaxInt64 - u.packed.N
	switch limit := min(max(freeExpansion, maxRatio*consumed), maxExpansion); {
	case u.expanded > limit:
		u.err = fmt.Errorf("gzip: it expands beyond the limit of %d times its size or %d GiB: if you trust the file, unpack it first", maxRatio, maxExpansion>>30)
	case errors.Is(err, io.ErrUnexpectedEOF):
		u.err = errors.New("gzip: the file is cut off")
	default:
		u.err = err
	}
	return n, u.err
}
