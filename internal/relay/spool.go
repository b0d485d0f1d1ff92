package relay

import (
	"bytes"
	"io"
	"os"
)

// spoolMemory holds the names of 5,000 nodes. Their whole objects are 55 MB.
const spoolMemory = 1 << 20

// A spool keeps a body so that it can be read more than once: in memory, or if it is large, in a temporary file.
type spool struct {
	memory []byte
	file   *os.File
	size   int64
}

// newSpool takes the size that is expected, or a negative one.
func newSpool(size int64) *spool {
	if size < 0 || size > spoolMemory {
		return &spool{}
	}
	return &spool{memory: make([]byte, 0, size+bytes.MinRead)}
}

// fill reads a whole body into a new spool. One that fits in memory needs no buffer but its own.
func (s *spool) fill(body io.Reader) error {
	buffer := bytes.NewBuffer(s.memory)
	size, err := buffer.ReadFrom(io.LimitReader(body, spoolMemory))
	s.memory, s.size = buffer.Bytes(), size
	if err != nil || size < spoolMemory {
		return err
	}
	if err := s.moveToFile(); err != nil {
		return err
	}
	rest, err := io.Copy(s.file, body)
	s.size += rest
	return err
}

func (s *spool) moveToFile() (err error) {
	if s.file, err = os.CreateTemp("", "berth-relay"); err != nil {
		return err
	}
	// A pod can have secrets in its environment. Without a name, the file goes with the process.
	if err := os.Remove(s.file.Name()); err != nil {
		return err
	}
	_, err = s.file.Write(s.memory)
	s.memory = nil
	return err
}

// A piece is a part of a body, to be read once.
type piece interface {
	io.Reader
	Size() int64
}

func (s *spool) reader() piece { return s.section(0, s.size) }

func (s *spool) section(start, end int64) piece {
	if s.file == nil {
		return bytes.NewReader(s.memory[start:end])
	}
	return io.NewSectionReader(s.file, start, end-start)
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}
