package object

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// batchItems is enough to make the cost of handing work to another core small.
const batchItems = 64

// A listHead is what a list says about its items.
type listHead struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	// Items is only ever null or of a wrong type here: an array is read apart.
	Items []struct{} `json:"items"`
}

// itemKind is empty if each item has to state its kind.
func (h listHead) itemKind() Kind {
	if kind, isList := strings.CutSuffix(h.Kind, "List"); isList {
		return Kind(kind)
	}
	return ""
}

// A document is a list or a single object. Only the reading goroutine uses it.
type document struct {
	number   int
	hasItems bool
	// head is the JSON of all but the items.
	head []byte
	list listHead
	// ended is set once list is certain: kubectl prints a list's kind after its items.
	ended bool
}

// guessKind reads the head so far. The API server states the kind of a list first, and its items state none.
func (doc *document) guessKind() { _ = json.Unmarshal(append(slices.Clip(doc.head), '}'), &doc.list) }

// A batch is consecutive items of one document.
type batch struct {
	doc  *document
	list listHead
	// yaml is the items while they are still YAML, and line is where they start.
	yaml []byte
	line int
	// items keeps, after decode, only those that wait for the list's kind.
	items   []json.RawMessage
	store   *bytes.Buffer
	objects []Object
	// err is the fault of the item after the last of objects.
	err error
}

// itemStores saves a fifth of all that a large dump allocates.
var itemStores = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (b *batch) decode() {
	if b.yaml != nil {
		if b.items, b.err = splitYAML(b.yaml, b.line); b.err != nil {
			return
		}
		b.yaml = nil
	}
	for ; len(b.items) > 0 && b.err == nil; b.items = b.items[1:] {
		kind, apiVersion, err := typeOf(b.items[0])
		if err == nil && kind == "" {
			if b.list.Kind == "" {
				return
			}
			kind, apiVersion = b.list.itemKind(), b.list.APIVersion
		}
		var o Object
		if err == nil {
			o, err = decodeTyped(kind, apiVersion, b.items[0])
		}
		if b.err = err; err == nil {
			b.objects = append(b.objects, o)
		}
	}
	if b.store != nil {
		b.store.Reset()
		itemStores.Put(b.store)
	}
	b.items, b.store = nil, nil
}

// decoders decode batches on every core, and keep them in the order of the input.
type decoders struct {
	queue   chan *batch
	running sync.WaitGroup
	failed  atomic.Bool
	batches []*batch
	open    *batch
	listed  []Kind
}

// errStopped ends the reading once an item has a fault, which finish then reports.
var errStopped = errors.New("an item cannot be read")

func startDecoders() *decoders {
	workers := min(runtime.GOMAXPROCS(0), 8)
	d := &decoders{queue: make(chan *batch, 4*workers)}
	for range workers {
		d.running.Go(func() {
			for b := range d.queue {
				if b.decode(); b.err != nil {
					d.failed.Store(true)
				}
			}
		})
	}
	return d
}

func (d *decoders) addJSON(doc *document, item []byte) error {
	if d.open == nil {
		d.open = &batch{doc: doc, list: doc.list, store: itemStores.Get().(*bytes.Buffer)}
	}
	b := d.open
	b.store.Write(item)
	if b.items = append(b.items, b.store.Bytes()[b.store.Len()-len(item):]); len(b.items) < batchItems && b.store.Len() < usualWindow {
		return nil
	}
	return d.flush()
}

func (d *decoders) addYAML(doc *document, items []byte, line int) error {
	d.open = &batch{doc: doc, yaml: items, line: line}
	return d.flush()
}

func (d *decoders) flush() error {
	if d.open != nil {
		d.batches = append(d.batches, d.open)
		d.queue <- d.open
		d.open = nil
	}
	if d.failed.Load() {
		return errStopped
	}
	return nil
}

// end takes a document whose head is complete.
func (d *decoders) end(doc *document) error {
	head := doc.head
	if err := json.Unmarshal(head, &doc.list); err != nil {
		return describe(err)
	}
	kind := doc.list.itemKind()
	switch isList := strings.HasSuffix(doc.list.Kind, "List"); {
	case !isList && (doc.hasItems || doc.list.Items != nil):
		return fmt.Errorf("the list's kind is %.40q, not List: is the file cut off?", doc.list.Kind)
	case !isList && doc.list.Kind == "":
		return errors.New("the object has no kind")
	case !isList:
		d.open = &batch{doc: doc, items: []json.RawMessage{head}}
	case kind != "" && isOurs(kind, doc.list.APIVersion):
		d.listed = append(d.listed, kind)
	}
	doc.head, doc.ended = nil, true
	return d.flush()
}

// finish stops the decoders, and adds what they have made to the dump.
func (d *decoders) finish(dump *Dump) error {
	_ = d.flush() // The fault is found below.
	close(d.queue)
	d.running.Wait()
	var doc *document
	count := 0
	for _, b := range d.batches {
		if b.doc != doc {
			doc, count = b.doc, 0
		}
		if len(b.items) > 0 && doc.ended {
			b.list = doc.list
			b.decode()
		}
		if b.yaml != nil {
			return fmt.Errorf("document %d: %w", doc.number, b.err)
		}
		if count += len(b.objects); b.err != nil {
			return fmt.Errorf("document %d: item %d: %w", doc.number, count+1, b.err)
		}
		for _, o := range b.objects {
			if o != nil {
				dump.Objects, dump.Kinds[o.Kind()] = append(dump.Objects, o), true
			}
		}
	}
	for _, kind := range d.listed {
		dump.Kinds[kind] = true
	}
	return nil
}
