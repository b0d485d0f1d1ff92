package relay

import (
	"bytes"
	"io"
	"os"
)

// spoolMemory holds the names of 5,000 nodes. Their whole objects are 55 MB.
const spoolMemory = 1 << 20

// A spool keeps a body so that it can be read more than once: in memory, or if it is large, in a temporary file.
// The zero value is an empty body.
type spool struct {
	memory []byte
	file   *os.File
	size   int64
}

// readSpool takes the size that is expected, or a negative one. The spool must be closed whatever the outcome.
func readSpool(body io.Reader, expected int64) (s spool, err error) {
	var head bytes.Buffer
	if expected >= 0 && expected <= spoolMemory {
		head.Grow(int(expected) + bytes.MinRead)
	}
	s.size, err = head.ReadFrom(io.LimitReader(body, spoolMemory))
	if err != nil || s.size < spoolMemory {
		s.memory = head.Bytes()
		return s, err
	}
	s.file, err = temporaryFile()
	if err == nil {
		s.size, err = io.Copy(s.file, io.MultiReader(&head, body))
	}
	return s, err
}

func temporaryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "berth-relay")
	if err != nil {
		return nil, err
	}
	// A pod can have secrets in its environment. Without a name, the file goes with the process.
	return file, os.Remove(file.Name())
}

// A piece is a part of a body, to be read once.
type piece interface {
	io.Reader
	Size() int64
}

func (s spool) reader() piece { return s.section(0, s.size) }

func (s spool) section(start, end int64) piece {
	if s.file == nil {
		return bytes.NewReader(s.memory[start:end])
	}
	return io.NewSectionReader(s.file, start, end-start)
}

func (s spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}
