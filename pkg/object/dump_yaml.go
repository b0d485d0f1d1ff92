package object

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"sigs.k8s.io/yaml"

	"github.com/berth/berth/pkg/internal/prune"
)

// yamlPartBytes is the size beyond which a list is parsed in parts. The parser takes many times its input in memory.
const yamlPartBytes = 256 << 10

// anchor matches at least every YAML anchor, which a later part could refer to.
var anchor = regexp.MustCompile(`[-:\[{,] *&[\w-]+\s`)

// readYAML reads up to the start of the next document, for which cat and >> leave no marker.
func (r *dumpReader) readYAML(doc *document) error {
	var content []byte
	// items is where the list's unsent items start in content, or 0 outside a list that can be cut.
	items, first := 0, r.lineNumber()
	partLine, seen := first, map[string]bool{}
	for line := r.line(); len(line) > 0; line = r.line() {
		if len(content) > maxObjectBytes {
			return fmt.Errorf("line %d: %w", first, errTooLarge)
		}
		switch {
		case line[0] == ' ' || line[0] == '#' || line[0] == '\n' || line[0] == '\r':
		case bytes.HasPrefix(line, []byte("- ")):
			if items > 0 && len(content)-items > yamlPartBytes {
				if bytes.Contains(content, []byte("&")) && anchor.Match(content) {
					items = 0
					break
				}
				doc.hasItems = true
				if err := r.decoders.addYAML(doc, bytes.Clone(content[items:]), partLine); err != nil {
					return err
				}
				content, partLine = content[:items], r.lineNumber()
			}
		case len(content) > 0 && startsDocument(line, seen):
			return r.endYAML(doc, content, first)
		default:
			key, _, _ := bytes.Cut(line, []byte(":"))
			if seen[string(key)], items = true, 0; string(bytes.TrimSpace(line)) == "items:" {
				items, partLine = len(content)+len(line), r.lineNumber()+1
			}
		}
		content = append(content, line...)
		r.advance(len(line))
	}
	return r.endYAML(doc, content, first)
}

// startsDocument takes a line that is not indented, and the keys that the document has so far.
func startsDocument(line []byte, seen map[string]bool) bool {
	has := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	return marker.Match(line) || has(byteOrderMark) || has("\x1a") || has(logStart) ||
		has("{") && seen["kind"] || has("apiVersion:") && seen["apiVersion"] || has("items:") && seen["items"]
}

func (r *dumpReader) endYAML(doc *document, content []byte, first int) error {
	if r.failure != nil {
		return r.failure
	}
	converted, err := convertYAML(bytes.TrimRight(content, "\x1a"), r.lineNumber()-bytes.Count(content, []byte("\n")))
	switch {
	case err != nil || string(converted) == "null":
		return err
	case converted[0] != '{' && converted[0] != '[':
		return errors.New("not a Kubernetes object or list: use kubectl's -o json or -o yaml")
	}
	inner := dumpReader{window{rest: converted, ended: true, lines: first - 1}, r.decoders}
	return inner.readJSON(doc)
}

// convertYAML is strict, so that a repeated key does not silently hide objects.
// Its error has the file's line numbers, given the line on which content starts.
func convertYAML(content []byte, line int) ([]byte, error) {
	converted, err := yaml.YAMLToJSONStrict(content)
	if err != nil && line > 1 && line < maxObjectBytes {
		return yaml.YAMLToJSONStrict(append(bytes.Repeat([]byte("\n"), line-1), content...))
	}
	return converted, err
}

// splitYAML returns the items in a part of a list as JSON.
func splitYAML(part []byte, line int) (items []json.RawMessage, err error) {
	converted, err := convertYAML(part, line)
	if err == nil {
		converted, _, err = prune.Append(nil, converted, wireShape())
	}
	if err == nil {
		err = json.Unmarshal(converted, &items)
	}
	return items, err
}
