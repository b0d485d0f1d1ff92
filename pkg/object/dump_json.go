package object

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/berth/berth/pkg/internal/prune"
)

// wireShape is all that any kind reads. It follows from the wire types, so a new field needs no change here.
var wireShape = sync.OnceValue(func() *prune.Shape {
	types := []reflect.Type{reflect.TypeFor[listHead]()}
	for _, kind := range kinds {
		types = append(types, kind.wire)
	}
	return prune.ShapeOf(types...)
})

// readJSON reads an array, a list or a single object.
func (r *dumpReader) readJSON(doc *document) (err error) {
	if r.next() == '[' {
		doc.hasItems, doc.head = true, []byte(`{"kind":"List"}`)
		err = r.readItems(doc)
	} else {
		err = r.readMembers(doc)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: the JSON has no end: is the file cut off?", r.lineNumber())
	} else if err != nil {
		return fmt.Errorf("line %d: %w", r.lineNumber(), err)
	}
	return r.decoders.end(doc)
}

// readMembers hands on a list's items as they come, and keeps the other members as the document's head.
func (r *dumpReader) readMembers(doc *document) error {
	doc.head = []byte("{")
	err := r.each('}', func() error {
		if r.next() != '"' {
			return r.unexpected("a name in quotes")
		}
		quoted, err := r.value(nil, prune.Whole)
		if err != nil {
			return err
		}
		if !r.take(':') {
			return r.unexpected("a colon")
		}
		name := quoted[1 : len(quoted)-1]
		if strings.EqualFold(string(name), "items") && r.next() == '[' {
			doc.hasItems = true
			return r.readItems(doc)
		}
		shape := wireShape().Member(name)
		if shape != nil {
			if len(doc.head) > maxObjectBytes {
				return errTooLarge
			} else if len(doc.head) > 1 {
				doc.head = append(doc.head, ',')
			}
			doc.head = append(append(doc.head, quoted...), ':')
		}
		doc.head, err = r.value(doc.head, shape)
		return err
	})
	doc.head = append(doc.head, '}')
	return err
}

func (r *dumpReader) readItems(doc *document) error {
	doc.guessKind()
	var item []byte
	return r.each(']', func() (err error) {
		if item, err = r.value(item[:0], wireShape()); err == nil {
			err = r.decoders.addJSON(doc, item)
		}
		return err
	})
}

// each reads the object or array whose first byte is next.
func (r *dumpReader) each(closer byte, visit func() error) error {
	if r.advance(1); r.take(closer) {
		return nil
	}
	for {
		if err := visit(); err != nil || r.take(closer) {
			return err
		}
		if !r.take(',') {
			return r.unexpected("a comma or " + string(closer))
		}
	}
}

// value appends the next value to out. It starts again if the window ends within the value.
func (r *dumpReader) value(out []byte, shape *prune.Shape) ([]byte, error) {
	for r.next(); ; {
		longer, n, err := prune.Append(out, r.rest, shape)
		if !errors.Is(err, io.ErrUnexpectedEOF) || !r.fill() {
			r.advance(n)
			return longer, err
		}
	}
}

// next passes over white space, and returns the byte after it, or 0 at the end.
func (r *dumpReader) next() byte {
	for {
		if r.advance(prune.SkipSpace(r.rest, 0)); len(r.rest) > 0 {
			return r.rest[0]
		}
		if !r.fill() {
			return 0
		}
	}
}

func (r *dumpReader) take(c byte) bool {
	if r.next() != c {
		return false
	}
	r.advance(1)
	return true
}

func (r *dumpReader) unexpected(expected string) error {
	if len(r.rest) == 0 {
		return io.ErrUnexpectedEOF
	}
	return fmt.Errorf("invalid character %q: expected %s", r.rest[0], expected)
}
