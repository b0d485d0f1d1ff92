package object

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
)

// A long list is decoded in parts of partBytes, on every core. Read whole, the dump
// of 150,000 pods in BenchmarkDump would take several times its limit of 500 MiB.
const partBytes = 256 << 10

var partBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A document is a list or a single object.
type document struct {
	// Head is the JSON of all but the items.
	Head jsontext.Value `json:",embed"` //nolint:staticcheck // It knows the option only by its old name, inline.
	// Items stays empty: readItems puts them into parts.
	Items    []struct{} `json:"items"`
	list     listHead
	hasItems bool
	parts    []*part
	decoding errgroup.Group
}

// A listHead is what a list says about its items.
type listHead struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
}

// itemKind is empty if each item has to state its kind.
func (h listHead) itemKind() Kind { return Kind(strings.TrimSuffix(h.Kind, "List")) }

// A part is consecutive items of a list.
type part struct {
	objects []Object
	// rest has the items from the first that has a fault, or that has to wait for the list's kind.
	rest []jsontext.Value
}

func newDocument() *document {
	doc := &document{}
	doc.decoding.SetLimit(runtime.GOMAXPROCS(0))
	return doc
}

// startPart decodes in the background the items that split returns. They may lie in the buffer.
func (doc *document) startPart(split func() ([]jsontext.Value, error), buffer *bytes.Buffer) {
	p, list := &part{}, doc.list
	doc.parts = append(doc.parts, p)
	doc.decoding.Go(func() (err error) {
		p.rest, err = split()
		if p.decode(list) == nil { // Otherwise addTo tries the rest again.
			p.rest = nil
			partBuffers.Put(buffer)
		}
		return err
	})
}

func (p *part) decode(list listHead) error {
	for ; len(p.rest) > 0; p.rest = p.rest[1:] {
		o, err := decodeItem(p.rest[0], list)
		if err != nil {
			return err
		}
		p.objects = append(p.objects, o)
	}
	return nil
}

// addTo takes a document that has been read to its end.
func (doc *document) addTo(dump *Dump) error {
	if err := doc.decoding.Wait(); err != nil || doc.Head == nil {
		return err
	}
	if err := unmarshal(doc.Head, &doc.list); err != nil {
		return err
	}
	switch kind := doc.list.itemKind(); {
	case strings.HasSuffix(doc.list.Kind, "List"):
		if kind != "" && isOurs(kind, doc.list.APIVersion) {
			dump.Kinds[kind] = true
		}
	case doc.hasItems:
		return fmt.Errorf("the list's kind is %.40q, not List: is the file cut off?", doc.list.Kind)
	case kind == "":
		return errors.New("the object has no kind")
	default:
		doc.parts = []*part{{rest: []jsontext.Value{doc.Head}}}
	}
	count := 0
	for _, p := range doc.parts {
		err := p.decode(doc.list)
		count += len(p.objects)
		if err != nil {
			return fmt.Errorf("item %d: %w", count+1, err)
		}
		for _, o := range p.objects {
			if o != nil {
				dump.Objects, dump.Kinds[o.Kind()] = append(dump.Objects, o), true
			}
		}
	}
	return nil
}
