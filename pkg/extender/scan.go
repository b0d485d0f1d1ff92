package extender

import (
	"bytes"

	"github.com/go-faster/jx"
)

const maxDepth = 200

// The helpers here follow encoding/json: keys match in any case, and null stands for an empty value.

func is(key []byte, name string) bool {
	return bytes.EqualFold(key, []byte(name))
}

// expect is false, with no error, if the next value was null.
func expect(d *jx.Decoder, want jx.Type, what string) (bool, error) {
	got := d.Next()
	if got == want {
		return true, nil
	}
	if err := d.Skip(); err != nil || got == jx.Null {
		return false, err
	}
	return false, requestError(what + " must be a JSON " + want.String() + ", not a JSON " + got.String())
}

func str(d *jx.Decoder, what string) ([]byte, error) {
	if ok, err := expect(d, jx.String, what); !ok {
		return nil, err
	}
	return d.StrBytes()
}

// members calls visit for each key of an object. visit must consume the value.
func members(d *jx.Decoder, what string, visit func(key []byte) error) error {
	if ok, err := expect(d, jx.Object, what); !ok {
		return err
	}
	iter, err := d.ObjIter()
	for err == nil && iter.Next() {
		err = visit(iter.Key())
	}
	if err != nil {
		return err
	}
	return iter.Err()
}

// elements calls visit for each element of an array. visit must consume it.
func elements(d *jx.Decoder, what string, visit func() error) error {
	if ok, err := expect(d, jx.Array, what); !ok {
		return err
	}
	iter, err := d.ArrIter()
	for err == nil && iter.Next() {
		err = visit()
	}
	if err != nil {
		return err
	}
	return iter.Err()
}

// tooDeep is a pass of its own because jx's limit on nesting is fixed, and far above ours.
func tooDeep(data []byte) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= maxDepth {
		return false
	}
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '{', '[':
			if depth++; depth > maxDepth {
				return true
			}
		case '}', ']':
			depth--
		case '"':
			i = endOfString(data, i)
		}
	}
	return false
}

// endOfString is the index of the quote that closes the one at start, or len(data).
func endOfString(data []byte, start int) int {
	for end := start; ; {
		next := bytes.IndexByte(data[end+1:], '"')
		if next < 0 {
			return len(data)
		}
		end += 1 + next
		backslashes := 0
		for data[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}
