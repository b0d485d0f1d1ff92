package events

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/go-faster/jx"

	"github.com/berth/berth/pkg/internal/eventdata"
)

// This file brings the forms that CloudEvents 1.0 allows, and sdk-go refuses, into the one that it reads.

var errVersion = errors.New("specversion must be 1.0")

// readStructured shows sdk-go only the attributes that are not null. It panics on some data_base64, and on some events of version 0.3.
func readStructured(e *event.Event, raw jx.Raw) error {
	if raw = bytes.TrimSpace(raw); raw.Type() != jx.Object {
		return errors.New("the event is not a JSON object")
	}
	attributes := jx.GetEncoder()
	defer jx.PutEncoder(attributes)
	attributes.ObjStart()
	var members eventdata.Members
	err := jx.DecodeBytes(raw).ObjBytes(func(d *jx.Decoder, name []byte) error {
		if d.Next() == jx.Null {
			return d.Null()
		}
		value, err := d.Raw()
		switch string(name) {
		case "data":
			members.Data = []byte(value)
			return err
		case "data_base64":
			members.Base64 = []byte(value)
			return err
		case "time":
			value = jx.Raw(strings.NewReplacer("t", "T", "z", "Z").Replace(string(value)))
		case "specversion":
			if version, _ := jx.DecodeBytes(value).Str(); version != event.CloudEventsVersionV1 {
				return errVersion
			}
		}
		attributes.FieldStart(string(name))
		attributes.Raw(value)
		return err
	})
	if errors.Is(err, errVersion) {
		return errVersion
	} else if err != nil {
		return err
	}
	attributes.ObjEnd()
	if err := e.UnmarshalJSON(attributes.Bytes()); err != nil {
		return err
	}
	members.ContentType = e.DataContentType()
	e.DataEncoded, err = members.Bytes()
	return err
}

var quotedPair = regexp.MustCompile(`\\(.)`)

// decodeHeaders takes the quotes and then the percent-encoding off the ce- headers. A stray % stays as it is.
func decodeHeaders(header http.Header) (http.Header, error) {
	decoded := header.Clone()
	for name, values := range decoded {
		attribute, isAttribute := strings.CutPrefix(name, "Ce-")
		if !isAttribute || len(values) == 0 {
			continue
		}
		if attribute == "" {
			return nil, errors.New("the header ce- names no attribute")
		}
		value := values[0]
		if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
			value = quotedPair.ReplaceAllString(value[1:len(value)-1], "$1")
		}
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		if !utf8.ValidString(value) {
			return nil, fmt.Errorf("the header %.80q is not UTF-8", name)
		}
		if attribute == "Time" {
			value = strings.ToUpper(value)
		}
		values[0] = value
	}
	return decoded, nil
}
