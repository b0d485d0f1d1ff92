package object

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// readJSON reads one document, and leaves in the stream what follows it.
func (s *stream) readJSON(doc *document) error {
	decoder := jsontext.NewDecoder(s, lenient)
	err := doc.readJSON(decoder)
	s.unread(decoder.UnreadBuffer())
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("the JSON has no end: is the file cut off?")
		}
		_, _ = s.Discard(int(syntax.ByteOffset - decoder.InputOffset())) // It is only for the line's number.
		return fmt.Errorf("line %d: %w", s.lineNumber(), syntax.Err)
	}
	return err
}

// readJSON hands on the items of an array or a list as they come, and keeps the other members as the head.
func (doc *document) readJSON(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '[' {
		doc.head = []byte(`{"kind":"List"}`)
		return doc.readItems(decoder)
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	var members [][]byte
	head := func() []byte { return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))) }
	for decoder.PeekKind() != '}' {
		quoted, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		name := string(quoted)
		if strings.EqualFold(name, `"items"`) && decoder.PeekKind() == '[' {
			_ = unmarshal(head(), &doc.list) // The API server states the kind first. A fault is found at the end.
			if err := doc.readItems(decoder); err != nil {
				return err
			}
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		members = append(members, fmt.Appendf(nil, "%s:%s", name, value))
	}
	doc.head = head()
	_, err := decoder.ReadToken()
	return err
}

func (doc *document) readItems(decoder *jsontext.Decoder) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	doc.hasItems = true
	for decoder.PeekKind() != ']' {
		buffer := partBuffers.Get().(*bytes.Buffer)
		var items []jsontext.Value
		for buffer.Reset(); buffer.Len() < partBytes && decoder.PeekKind() != ']'; {
			item, err := decoder.ReadValue()
			if err != nil {
				return err
			}
			buffer.Write(item)
			items = append(items, buffer.Bytes()[buffer.Len()-len(item):])
		}
		doc.startPart(func() ([]jsontext.Value, error) { return items, nil }, buffer)
	}
	_, err := decoder.ReadToken()
	return err
}
