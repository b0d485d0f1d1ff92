// Package eventdata reads the data of a CloudEvent in JSON format, in each form that version 1.0 allows.
package eventdata

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Members are those of an event that describe its data.
type Members struct {
	ContentType string          `json:"datacontenttype"`
	Data        json.RawMessage `json:"data"`
	Base64      json.RawMessage `json:"data_base64"`
}

// Bytes is nil for an event without data.
func (m Members) Bytes() (data []byte, err error) {
	switch {
	case given(m.Data) && given(m.Base64):
		return nil, errors.New("the event has both data and data_base64")
	case given(m.Base64):
		if m.Base64[0] != '"' || json.Unmarshal(m.Base64, &data) != nil {
			return nil, errors.New("data_base64 is not text in Base64")
		}
		return data, nil
	case !given(m.Data):
		return nil, nil
	case isJSON(m.ContentType):
		return m.Data, nil
	}
	var text string
	if json.Unmarshal(m.Data, &text) != nil {
		return nil, fmt.Errorf("datacontenttype %.80q is not a type of JSON, so data must be a string", m.ContentType)
	}
	return []byte(text), nil
}

func given(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	return mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}
