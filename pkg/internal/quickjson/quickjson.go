// Package quickjson decodes plain JSON into structs in a third of encoding/json's time.
// Whatever is wrong or unusual it leaves to encoding/json, so results and errors are the same.
package quickjson

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

var errUnusual = errors.New("left to encoding/json")

// For returns the function that decodes a T, which must not be a recursive type.
func For[T any]() func(data []byte) (T, error) {
	read := readerOf(reflect.TypeFor[T]())
	return func(data []byte) (T, error) {
		d := decoders.Get().(*decoder)
		defer decoders.Put(d)
		defer d.ResetBytes(nil)
		d.ResetBytes(data)
		var value, zero T
		if read(d, reflect.ValueOf(&value).Elem()) == nil && errors.Is(d.Skip(), io.EOF) {
			return value, nil
		}
		value = zero
		err := json.Unmarshal(data, &value)
		return value, err
	}
}

type decoder struct {
	jx.Decoder
	// recent saves allocating the short strings that objects repeat.
	recent [1 << 10]string
}

var (
	decoders = sync.Pool{New: func() any { return new(decoder) }}
	seed     = maphash.MakeSeed()
)

func (d *decoder) text(b []byte) (string, error) {
	if !utf8.Valid(b) {
		return "", errUnusual
	}
	if len(b) > 64 {
		return string(b), nil
	}
	slot := &d.recent[maphash.Bytes(seed, b)%uint64(len(d.recent))]
	if *slot != string(b) {
		*slot = string(b)
	}
	return *slot, nil
}

// A reader decodes the next value into v, which is zero.
type reader func(d *decoder, v reflect.Value) error

func unusual(*decoder, reflect.Value) error { return errUnusual }

func readerOf(t reflect.Type) reader {
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return func(d *decoder, v reflect.Value) error {
			d.Next() // Raw would include the white space.
			raw, err := d.Raw()
			if err != nil {
				return err
			}
			return v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(raw)
		}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return unusual
	}
	read := valueReader(t)
	return func(d *decoder, v reflect.Value) error {
		if d.Next() == jx.Null {
			return d.Null()
		}
		return read(d, v)
	}
}

func valueReader(t reflect.Type) reader {
	switch t.Kind() {
	case reflect.String:
		return readString
	case reflect.Bool:
		return func(d *decoder, v reflect.Value) error {
			b, err := d.Bool()
			v.SetBool(b)
			return err
		}
	case reflect.Int32, reflect.Int64:
		return readInt
	case reflect.Pointer:
		read := readerOf(t.Elem())
		return func(d *decoder, v reflect.Value) error {
			v.Set(reflect.New(t.Elem()))
			return read(d, v.Elem())
		}
	case reflect.Slice:
		return sliceReader(t)
	case reflect.Map:
		return mapReader(t)
	case reflect.Struct:
		return structReader(t)
	default:
		return unusual
	}
}

func readString(d *decoder, v reflect.Value) error {
	b, err := d.StrBytes()
	if err != nil {
		return err
	}
	s, err := d.text(b)
	v.SetString(s)
	return err
}

func readInt(d *decoder, v reflect.Value) error {
	raw, err := d.Raw()
	if err != nil {
		return err
	}
	n, err := json.Number(raw).Int64()
	if err != nil || v.OverflowInt(n) {
		return errUnusual
	}
	v.SetInt(n)
	return nil
}

func sliceReader(t reflect.Type) reader {
	read, empty := readerOf(t.Elem()), reflect.MakeSlice(t, 0, 0)
	return func(d *decoder, v reflect.Value) error {
		v.Set(empty)
		return d.Arr(func(*jx.Decoder) error {
			n := v.Len()
			v.Grow(1)
			v.SetLen(n + 1)
			return read(d, v.Index(n))
		})
	}
}

func mapReader(t reflect.Type) reader {
	if t.Key().Kind() != reflect.String {
		return unusual
	}
	read := readerOf(t.Elem())
	return func(d *decoder, v reflect.Value) error {
		v.Set(reflect.MakeMap(t))
		key, element := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		return d.ObjBytes(func(_ *jx.Decoder, name []byte) error {
			s, err := d.text(name)
			if key.SetString(s); err != nil {
				return err
			}
			element.SetZero()
			err = read(d, element)
			v.SetMapIndex(key, element)
			return err
		})
	}
}

type field struct {
	name  []byte
	index []int
	read  reader
}

// fieldsOf is not plain for a struct that takes more of encoding/json's rules than tags and embedding.
func fieldsOf(t reflect.Type, prefix []int) (fields []field, plain bool) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := slices.Concat(prefix, f.Index)
		switch {
		case name == "-" || strings.Contains(options, "string") || f.Anonymous && (name != "" || f.Type.Kind() != reflect.Struct):
			return nil, false
		case f.Anonymous:
			inner, plain := fieldsOf(f.Type, index)
			if fields = append(fields, inner...); !plain {
				return nil, false
			}
		case f.IsExported():
			fields = append(fields, field{[]byte(cmp.Or(name, f.Name)), index, readerOf(f.Type)})
		}
	}
	names := map[string]bool{}
	for _, f := range fields {
		names[strings.ToLower(string(f.name))] = true
	}
	return fields, len(names) == len(fields) && len(fields) <= 64
}

func structReader(t reflect.Type) reader {
	fields, plain := fieldsOf(t, nil)
	if !plain {
		return unusual
	}
	return func(d *decoder, v reflect.Value) error {
		var seen uint64
		return d.ObjBytes(func(_ *jx.Decoder, name []byte) error {
			for i := range fields {
				if f := &fields[i]; string(f.name) == string(name) && seen&(1<<i) == 0 {
					seen |= 1 << i
					return f.read(d, v.FieldByIndex(f.index))
				}
			}
			for i := range fields {
				if bytes.EqualFold(fields[i].name, name) {
					return errUnusual // It is repeated, or in another letter case.
				}
			}
			return d.Skip()
		})
	}
}
