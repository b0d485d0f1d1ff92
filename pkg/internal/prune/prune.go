package prune

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/bits"
)

// maxDepth is far beyond any Kubernetes object, and bounds the stack.
const maxDepth = 10000

// Append appends what the shape keeps of the value at the start of in; a nil shape keeps nothing.
// n is where the value ends or its fault is. The error is io.ErrUnexpectedEOF if in ends too soon.
// The insides of strings are left for the reader of the result to check.
func Append(out, in []byte, shape *Shape) (_ []byte, n int, err error) {
	p := pruner{in: in, out: out}
	if n = p.value(SkipSpace(in, 0), shape, 0); n < 0 {
		return out, p.at, p.err
	}
	return p.out, n, nil
}

// A pruner's methods take an index of in, and return the index after what they have read, or -1 with err set.
type pruner struct {
	in, out []byte
	at      int
	err     error
}

func (p *pruner) fail(i int, expected string) int {
	if p.at, p.err = min(i, len(p.in)), io.ErrUnexpectedEOF; i < len(p.in) {
		p.err = fmt.Errorf("invalid character %q: expected %s", p.in[i], expected)
	}
	return -1
}

func (p *pruner) value(i int, shape *Shape, depth int) int {
	if i >= len(p.in) {
		return p.fail(i, "")
	}
	var end int
	switch c := p.in[i]; {
	case c == '"':
		end = p.text(i)
	case c != '{' && c != '[':
		end = p.literal(i)
	case depth == maxDepth:
		p.at, p.err = i, errors.New("the JSON is nested too deeply")
		return -1
	case c == '{':
		return p.object(i, shape, depth+1)
	default:
		return p.array(i, shape, depth+1)
	}
	if shape != nil && end >= 0 {
		p.out = append(p.out, p.in[i:end]...)
	}
	return end
}

func (p *pruner) emit(shape *Shape, c byte) {
	if shape != nil {
		p.out = append(p.out, c)
	}
}

func (p *pruner) is(i int, c byte) bool { return i < len(p.in) && p.in[i] == c }

func (p *pruner) object(i int, shape *Shape, depth int) int {
	p.emit(shape, '{')
	i = SkipSpace(p.in, i+1)
	for more, empty := !p.is(i, '}'), true; more; {
		if !p.is(i, '"') {
			return p.fail(i, "a name in quotes")
		}
		end := p.text(i)
		if end < 0 {
			return -1
		}
		var inner *Shape
		if shape != nil {
			if inner = shape.Member(p.in[i+1 : end-1]); inner != nil {
				if !empty {
					p.out = append(p.out, ',')
				}
				p.out, empty = append(append(p.out, p.in[i:end]...), ':'), false
			}
		}
		if i = SkipSpace(p.in, end); !p.is(i, ':') {
			return p.fail(i, "a colon")
		}
		if i = p.value(SkipSpace(p.in, i+1), inner, depth); i < 0 {
			return -1
		}
		i = SkipSpace(p.in, i)
		if more = p.is(i, ','); more {
			i = SkipSpace(p.in, i+1)
		} else if !p.is(i, '}') {
			return p.fail(i, "a comma or }")
		}
	}
	p.emit(shape, '}')
	return i + 1
}

func (p *pruner) array(i int, shape *Shape, depth int) int {
	p.emit(shape, '[')
	i = SkipSpace(p.in, i+1)
	for more := !p.is(i, ']'); more; {
		if i = p.value(i, shape, depth); i < 0 {
			return -1
		}
		i = SkipSpace(p.in, i)
		if more = p.is(i, ','); more {
			p.emit(shape, ',')
			i = SkipSpace(p.in, i+1)
		} else if !p.is(i, ']') {
			return p.fail(i, "a comma or ]")
		}
	}
	p.emit(shape, ']')
	return i + 1
}

// A byte times ones is a word of eight such bytes.
const ones = 0x0101010101010101

// text looks for a quote or a backslash in eight bytes at a time.
func (p *pruner) text(i int) int {
	in := p.in
	for i++; i < len(in); i++ {
		for ; i+8 < len(in); i += 8 {
			word := binary.LittleEndian.Uint64(in[i:])
			quotes, slashes := word^('"'*ones), word^('\\'*ones)
			if zeros := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & (0x80 * ones); zeros != 0 {
				i += bits.TrailingZeros64(zeros) / 8
				break
			}
		}
		switch in[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return p.fail(i, "")
}

func (p *pruner) literal(start int) int {
	i, digits := start, true
	for ; i < len(p.in); i++ {
		if c := p.in[i]; c < '0' || c > '9' {
			if (c < 'a' || c > 'z') && c != '-' && c != '+' && c != '.' && c != 'E' {
				break
			}
			digits = false
		}
	}
	word := p.in[start:i]
	switch {
	case i == len(p.in): // It may go on.
		return p.fail(i, "")
	case digits && (len(word) == 1 || len(word) > 1 && word[0] != '0'),
		string(word) == "true", string(word) == "false", string(word) == "null", json.Valid(word):
		return i
	}
	return p.fail(start, "a value")
}

// SkipSpace returns the first index from i on that is not white space.
func SkipSpace(in []byte, i int) int {
	if i < len(in) && in[i] > ' ' {
		return i
	}
	return skipIndent(in, i)
}

func skipIndent(in []byte, i int) int {
	for i < len(in) && (in[i] == '\n' || in[i] == ' ' || in[i] == '\r' || in[i] == '\t') {
		for i++; i+8 <= len(in); i += 8 {
			if others := binary.LittleEndian.Uint64(in[i:]) ^ (' ' * ones); others != 0 {
				i += bits.TrailingZeros64(others) / 8
				break
			}
		}
	}
	return i
}
