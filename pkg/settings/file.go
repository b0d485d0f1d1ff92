package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/text"
)

// A line is one key of a file with its value.
type line struct {
	key    string
	number int
	value  value
	// empty is set for a key without a value, and err for one whose value has no usable shape.
	empty bool
	err   error
}

var (
	// slashComment is what people write in JSON. YAML would take it for a key.
	slashComment = regexp.MustCompile(`(?m)(^|[ \t])//( .*|$)|^[ \t]*//.*`)
	indentation  = regexp.MustCompile(`(?m)^\t+`)
	// typography undoes what word processors and web pages do to pasted text.
	typography = strings.NewReplacer("\u00a0", " ", "\u200b", "", "\u201c", `"`, "\u201d", `"`, "\u2018", "'", "\u2019", "'", "\x1a", "")
)

// readFile parses YAML, and so JSON, keeping each value as it was typed.
func readFile(content []byte) ([]line, error) {
	content, err := io.ReadAll(text.Reader(bytes.NewReader(content)))
	if err != nil {
		return nil, err
	}
	clean := slashComment.ReplaceAllString(typography.Replace(string(content)), "")
	clean = indentation.ReplaceAllStringFunc(clean, func(tabs string) string { return strings.Repeat("    ", len(tabs)) })

	var root yaml.Node
	documents := yaml.NewDecoder(strings.NewReader(clean))
	for {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		switch body := document.Content[0]; {
		case isNull(body):
		case !root.IsZero():
			return nil, fmt.Errorf("line %d: a second document has content: keep one", body.Line)
		case body.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: expected settings as key: value", body.Line)
		default:
			root = *body
		}
	}
	var lines []line
	for pair := range slices.Chunk(root.Content, 2) {
		key, node := pair[0], resolve(pair[1])
		l := line{key: key.Value, number: key.Line, empty: isNull(node)}
		if l.value, l.err = valueOf(node); key.Tag == "!!merge" {
			return nil, fmt.Errorf("line %d: merge keys are not supported: write the settings out", key.Line)
		}
		lines = append(lines, l)
	}
	return lines, nil
}

// resolve follows an alias.
func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func valueOf(node *yaml.Node) (value, error) {
	if node.Kind == yaml.ScalarNode {
		return value{text: strings.TrimSpace(node.Value)}, nil
	}
	if node.Kind != yaml.MappingNode {
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			items[i] = item.Value
		}
		return value{text: strings.Join(items, ","), isList: true}, nil
	}
	v := value{isMap: true}
	for pair := range slices.Chunk(node.Content, 2) {
		key, item := pair[0], resolve(pair[1])
		if item.Kind != yaml.ScalarNode {
			return value{}, fmt.Errorf("%q: expected one value", key.Value)
		}
		v.entries = append(v.entries, entry{strings.TrimSpace(key.Value), strings.TrimSpace(item.Value)})
	}
	return v, nil
}
