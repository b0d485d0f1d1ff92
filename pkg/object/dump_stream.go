package object

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// A stream is a dump's text. What a parser has read beyond its document can be put back.
type stream struct {
	*bufio.Reader
	source *source
}

type source struct {
	in    io.Reader
	lines int
	// failure is why the input has ended early.
	failure error
}

func newStream(in io.Reader) *stream {
	s := &source{in: in}
	return &stream{bufio.NewReader(s), s}
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.failure = err
	}
	s.lines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

func (s *stream) unread(data []byte) {
	buffered, _ := s.Peek(s.Buffered())
	data = slices.Concat(data, buffered)
	s.source.lines -= bytes.Count(data, []byte("\n"))
	s.source.in = io.MultiReader(bytes.NewReader(data), s.source.in)
	s.Reset(s.source)
}

func (s *stream) lineNumber() int {
	buffered, _ := s.Peek(s.Buffered())
	return 1 + s.source.lines - bytes.Count(buffered, []byte("\n"))
}

// line has its line end. It is empty at the end of the input.
func (s *stream) line() []byte {
	line, _ := s.ReadBytes('\n') // The source keeps a failure.
	return line
}
