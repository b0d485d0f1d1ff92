// Package prune copies JSON without its white space and without the members that
// encoding/json would ignore, many times faster than encoding/json passes over them.
package prune

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"
)

// A Shape says which members of an object are read. An array's elements have the array's shape.
type Shape struct {
	whole   bool
	members []member
}

type member struct {
	name  []byte
	shape *Shape
}

// Whole keeps everything.
var Whole = &Shape{whole: true}

// ShapeOf keeps whatever encoding/json would read into any of the types, which must not be recursive.
func ShapeOf(types ...reflect.Type) *Shape {
	s := &Shape{}
	for _, t := range types {
		s.add(t)
	}
	return s
}

func (s *Shape) add(t reflect.Type) {
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), kind == reflect.Map, kind == reflect.Interface:
		s.whole = true
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
		s.add(t.Elem())
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
				s.add(field.Type)
			} else if field.IsExported() || field.Anonymous {
				s.grow(cmp.Or(name, field.Name)).add(field.Type)
			}
		}
	}
}

func (s *Shape) grow(name string) *Shape {
	for _, m := range s.members {
		if strings.EqualFold(string(m.name), name) {
			return m.shape
		}
	}
	s.members = append(s.members, member{[]byte(name), &Shape{}})
	return s.members[len(s.members)-1].shape
}

// Member is the shape of a member, by its name as written between the quotes. It is nil for one that is not read.
func (s *Shape) Member(name []byte) *Shape {
	if s.whole {
		return s
	}
	for _, m := range s.members {
		if len(m.name) == len(name) && m.name[0]|0x20 == name[0]|0x20 && (string(m.name) == string(name) || bytes.EqualFold(m.name, name)) {
			return m.shape
		}
	}
	for _, c := range name {
		if c == '\\' || c >= utf8.RuneSelf {
			return Whole // It may be another spelling of a name that is read.
		}
	}
	return nil
}
