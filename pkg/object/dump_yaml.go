package object

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"
)

// maxYAMLBytes bounds what is parsed at once. The parser takes many times its input in memory.
const maxYAMLBytes = 64 << 20

// anchor matches at least every YAML anchor, which a later part could refer to.
var anchor = regexp.MustCompile(`[-:\[{,] *&[\w-]+\s`)

// readYAML reads up to the start of the next document, for which cat and >> leave no marker.
func (s *stream) readYAML(doc *document) error {
	var content []byte
	// items is where the list's unsent items start in content, or 0 outside a list that can be cut.
	items, partLine, seen := 0, 0, map[string]bool{}
	for line := s.line(); len(line) > 0; line = s.line() {
		switch {
		case len(content) > maxYAMLBytes:
			return fmt.Errorf("line %d: an object is larger than the limit of %d MiB", s.lineNumber(), maxYAMLBytes>>20)
		case line[0] == ' ' || line[0] == '#' || line[0] == '\n' || line[0] == '\r':
		case bytes.HasPrefix(line, []byte("- ")):
			if items == 0 || len(content)-items < partBytes {
				break
			}
			if bytes.Contains(content, []byte("&")) && anchor.Match(content) {
				items = 0
				break
			}
			doc.startYAMLPart(content[items:], partLine)
			content, partLine = content[:items], s.lineNumber()-1
		case len(content) > 0 && startsDocument(line, seen):
			s.unread(line)
			return doc.endYAML(content, s.lineNumber())
		default:
			key, _, _ := bytes.Cut(line, []byte(":"))
			seen[string(key)], items = true, 0
			if string(bytes.TrimSpace(line)) == "items:" {
				items, partLine = len(content)+len(line), s.lineNumber()
			}
		}
		content = append(content, line...)
	}
	return doc.endYAML(content, s.lineNumber())
}

// startsDocument takes a line that is not indented, and the keys that the document has so far.
func startsDocument(line []byte, seen map[string]bool) bool {
	has := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	return marker.Match(line) || has(byteOrderMark) || has("\x1a") || has(logStart) ||
		has("{") && seen["kind"] || has("apiVersion:") && seen["apiVersion"] || has("items:") && seen["items"]
}

func (doc *document) startYAMLPart(content []byte, line int) {
	buffer := partBuffers.Get().(*bytes.Buffer)
	buffer.Reset()
	buffer.Write(content)
	doc.startPart(func() (items []jsontext.Value, err error) {
		converted, err := convertYAML(buffer.Bytes(), line)
		if err == nil {
			err = unmarshal(converted, &items)
		}
		return items, err
	}, buffer)
}

func (doc *document) endYAML(content []byte, lastLine int) error {
	converted, err := convertYAML(bytes.TrimRight(content, "\x1a"), lastLine-bytes.Count(content, []byte("\n")))
	switch {
	case err != nil || string(converted) == "null":
		return err
	case converted[0] != '{' && converted[0] != '[':
		return errors.New("not a Kubernetes object or list: use kubectl's -o json or -o yaml")
	}
	return doc.readJSON(jsontext.NewDecoder(bytes.NewBuffer(converted), lenient))
}

// convertYAML is strict, so that a repeated key does not silently hide objects.
// Its error has the file's line numbers, given the line on which content starts.
func convertYAML(content []byte, line int) ([]byte, error) {
	converted, err := yaml.YAMLToJSONStrict(content)
	if err != nil && line > 1 && line < maxYAMLBytes {
		return yaml.YAMLToJSONStrict(append(bytes.Repeat([]byte("\n"), line-1), content...))
	}
	return converted, err
}
