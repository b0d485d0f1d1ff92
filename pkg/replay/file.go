package replay

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/berth/berth/pkg/events"
)

// keptFiles is how many rotated files there are: PATH.1, the newest, to PATH.3.
const keptFiles = 3

// A rotatingFile is the file being recorded to.
type rotatingFile struct {
	path    string
	maxSize uint64

	file   *os.File
	buffer *bufio.Writer
	stream *events.Stream
	// stateSize is how much of size the last full state took.
	size, stateSize uint64
}

// full allows for a state larger than the cap, which would otherwise rotate without end.
func (f *rotatingFile) full() bool {
	return f.size > max(f.maxSize, 2*f.stateSize)
}

// rotate closes the present file, moves it aside unless it is empty, and starts a new one.
func (f *rotatingFile) rotate() error {
	_ = f.close() // A file that cannot be finished is still worth keeping.
	info, err := os.Lstat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%q is not a regular file", f.path)
	case info.Size() == 0:
		err = os.Remove(f.path)
	default:
		err = f.shift()
	}
	if err != nil {
		return err
	}
	if f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	f.buffer, f.stream, f.size, f.stateSize = bufio.NewWriterSize(f.file, 64<<10), events.NewStream("recording"), 0, 0
	return nil
}

// rotatedName is the path of a file that has been moved aside n times.
func rotatedName(path string, n int) string {
	if n == 0 {
		return path
	}
	return path + "." + strconv.Itoa(n)
}

func (f *rotatingFile) shift() error {
	for n := keptFiles - 1; n > 0; n-- {
		if err := os.Rename(rotatedName(f.path, n), rotatedName(f.path, n+1)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Rename(f.path, rotatedName(f.path, 1))
}

func (f *rotatingFile) write(at time.Time, eventType string, data []byte) error {
	e := f.stream.Next(eventType, data)
	e.SetTime(at)
	if eventType == typeSettings {
		e.SetExtension(versionExtension, FormatVersion)
	}
	line, err := e.MarshalJSON()
	if err != nil {
		return err
	}
	written, err := f.buffer.Write(append(line, '\n'))
	f.size += uint64(written)
	return err
}

func (f *rotatingFile) close() error {
	if f.file == nil {
		return nil
	}
	err := errors.Join(f.buffer.Flush(), f.file.Close())
	f.file = nil
	return err
}
