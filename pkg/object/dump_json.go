package object

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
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
		doc.Head = []byte(`{"kind":"List"}`)
		return doc.readItems(decoder, nil)
	}
	doc.Head = []byte("{}")
	items := json.WithUnmarshalers(json.UnmarshalFromFunc(doc.readItems))
	return wordedByPath(json.UnmarshalDecode(decoder, doc, items))
}

func (doc *document) readItems(decoder *jsontext.Decoder, _ *[]struct{}) error {
	if decoder.PeekKind() != '[' {
		return errors.ErrUnsupported // Package json then takes null, and refuses the rest.
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	_ = unmarshal(doc.Head, &doc.list) // The API server states the kind first. A fault is found at the end.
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
