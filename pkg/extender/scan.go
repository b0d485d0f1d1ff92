package extender

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/go-faster/jx"
)

const maxDepth = 200

var (
	errSyntax  = errors.New("invalid JSON")
	errTooDeep = fmt.Errorf("the JSON is nested deeper than the limit of %d", maxDepth)
)

// A scanner walks JSON once, checking its syntax and its depth as it goes. Like
// encoding/json it takes null for an empty value. docs/design.md says why it is not a library's.
type scanner struct {
	data  []byte
	at    int
	depth int
}

// is matches a key as encoding/json does.
func is(key []byte, name string) bool {
	return bytes.EqualFold(key, []byte(name))
}

// peek passes white space, and returns the next byte or 0.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take passes c if that is the very next byte.
func (s *scanner) take(c byte) bool {
	if s.at < len(s.data) && s.data[s.at] == c {
		s.at++
		return true
	}
	return false
}

// end checks that nothing follows.
func (s *scanner) end() error {
	if s.peek(); s.at < len(s.data) {
		return errSyntax
	}
	return nil
}

// span runs scan on the next value, and says where that lies.
func (s *scanner) span(scan func() error) (span, error) {
	s.peek()
	start := s.at
	err := scan()
	return span{start, s.at}, err
}

// skip passes any value.
func (s *scanner) skip() error {
	switch s.peek() {
	case '"':
		_, err := s.skipString()
		return err
	case '{':
		return s.each('}', nil)
	case '[':
		return s.each(']', nil)
	case 't':
		return s.skipWord("true")
	case 'f':
		return s.skipWord("false")
	case 'n':
		return s.skipWord("null")
	}
	return s.skipNumber()
}

func (s *scanner) skipWord(word string) error {
	if !bytes.HasPrefix(s.data[s.at:], []byte(word)) {
		return errSyntax
	}
	s.at += len(word)
	return nil
}

// each passes the object or array that is next and ends with closer. visit must pass
// each value, given its key if it has one. Without visit, the values are skipped.
func (s *scanner) each(closer byte, visit func(key []byte) error) (err error) {
	if s.at, s.depth = s.at+1, s.depth+1; s.depth > maxDepth {
		return errTooDeep
	}
	for more := s.peek() != closer; more; more = s.peek() == ',' && s.take(',') {
		var key []byte
		if closer == '}' {
			if s.peek() != '"' {
				return errSyntax
			}
			if key, err = s.readString(); err != nil || s.peek() != ':' || !s.take(':') {
				return errSyntax
			}
		}
		if visit == nil {
			err = s.skip()
		} else {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	if s.depth--; !s.take(closer) {
		return errSyntax
	}
	return nil
}

// expect is false if the next value does not begin with opener. It has then been passed.
func (s *scanner) expect(opener byte, what, kind string) (bool, error) {
	c := s.peek()
	if c == opener {
		return true, nil
	}
	if err := s.skip(); err != nil || c == 'n' {
		return false, err
	}
	return false, fmt.Errorf("%s must be a JSON %s", what, kind)
}

func (s *scanner) members(what string, visit func(key []byte) error) error {
	if ok, err := s.expect('{', what, "object"); !ok {
		return err
	}
	return s.each('}', visit)
}

func (s *scanner) elements(what string, visit func() error) error {
	if ok, err := s.expect('[', what, "array"); !ok {
		return err
	}
	return s.each(']', func([]byte) error { return visit() })
}

func (s *scanner) text(what string) ([]byte, error) {
	if ok, err := s.expect('"', what, "string"); !ok {
		return nil, err
	}
	return s.readString()
}

// readString borrows from the data, unless the string has escapes.
func (s *scanner) readString() ([]byte, error) {
	start := s.at
	switch escaped, err := s.skipString(); {
	case err != nil:
		return nil, err
	case escaped:
		return jx.DecodeBytes(s.data[start:s.at]).StrBytes()
	}
	return s.data[start+1 : s.at-1], nil
}

// skipString is where most of a Node's bytes are passed, so it looks at eight at a time.
func (s *scanner) skipString() (escaped bool, err error) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	data, i := s.data, s.at+1
	for {
		for ; i+8 <= len(data); i += 8 {
			word := binary.LittleEndian.Uint64(data[i:])
			// The lowest high bit marks the first byte that is a quote, a backslash or below a space.
			if found := (((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones) | (word - ' '*ones)) &^ word & highs; found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
		switch {
		case i >= len(data) || data[i] < ' ':
			return false, errSyntax
		case data[i] == '"':
			s.at = i + 1
			return escaped, nil
		case data[i] != '\\':
			i++
		case i+1 < len(data) && strings.IndexByte(`"\/bfnrt`, data[i+1]) >= 0:
			i, escaped = i+2, true
		case i+5 < len(data) && data[i+1] == 'u' && len(bytes.TrimLeft(data[i+2:i+6], "0123456789abcdefABCDEF")) == 0:
			i, escaped = i+6, true
		default:
			return false, errSyntax
		}
	}
}

func (s *scanner) skipNumber() error {
	s.take('-')
	valid := s.take('0') || s.digits()
	if s.take('.') {
		valid = s.digits() && valid
	}
	if s.take('e') || s.take('E') {
		_ = s.take('+') || s.take('-')
		valid = s.digits() && valid
	}
	if !valid {
		return errSyntax
	}
	return nil
}

func (s *scanner) digits() bool {
	start, end := s.at, s.at
	for end < len(s.data) && s.data[end]-'0' <= 9 {
		end++
	}
	s.at = end
	return end > start
}
