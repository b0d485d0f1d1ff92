package object

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/pkg/internal/text"
)

// A Dump is a cluster's objects as they were read at one time.
type Dump struct {
	Objects []Object
	// Kinds has each kind of which there is an object, or a list that states the kind.
	Kinds map[Kind]bool
}

// OpenDump reads a file as ReadDump does.
func OpenDump(path string) (Dump, error) {
	file, err := os.Open(path)
	if err != nil {
		return Dump{}, fmt.Errorf("snapshot: %w", err)
	}
	defer file.Close()
	d := Dump{Kinds: map[Kind]bool{}}
	if d.Objects, err = ReadDump(file); err != nil {
		return Dump{}, fmt.Errorf("snapshot %q: %w", path, err)
	}
	for _, o := range d.Objects {
		d.Kinds[o.Kind()] = true
	}
	return d, nil
}

// ReadDumpFile returns the objects of OpenDump.
func ReadDumpFile(path string) ([]Object, error) {
	d, err := OpenDump(path)
	return d.Objects, err
}

// ReadDump reads what kubectl get prints as JSON or YAML: lists, single objects,
// or several of either in a row.
func ReadDump(r io.Reader) ([]Object, error) {
	content, err := io.ReadAll(text.Reader(r))
	if err != nil {
		return nil, err
	}
	var objects []Object
	next := documents(bytes.TrimRight(content, "\x1a"))
	for number := 1; ; number++ {
		document, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			objects, err = appendDocument(objects, document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
	if !slices.ContainsFunc(objects, func(o Object) bool { return o.Kind() == KindNode }) {
		return nil, errors.New("it has no Node: save the output of kubectl get nodes,pods,pvc,sc -A -o json")
	}
	return objects, nil
}

var (
	jsonStart = regexp.MustCompile(`\A\s*(\[\s*)?\{\s*"`)
	listStart = regexp.MustCompile(`(?m)^items:`)
	// listEnd is the tail of a list that kubectl prints, where >> leaves no separator.
	listEnd = regexp.MustCompile(`(?m)^kind: List\r?\n(metadata:.*\n( .*\n)*)?(apiVersion|items):`)
)

// documents returns a function that yields each document as JSON, and then io.EOF.
func documents(content []byte) func() ([]byte, error) {
	if jsonStart.Match(content) {
		decoder := json.NewDecoder(bytes.NewReader(content))
		return func() ([]byte, error) {
			var document json.RawMessage
			err := decoder.Decode(&document)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				err = fmt.Errorf("line %d: %w", 1+bytes.Count(content[:min(int(syntax.Offset), len(content))], []byte("\n")), err)
			}
			return document, err
		}
	}
	if len(listStart.FindAllIndex(content, 2)) > 1 {
		content = listEnd.ReplaceAll(content, []byte("kind: List\n---\n$3:"))
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	return func() ([]byte, error) {
		document, err := reader.Read()
		if err != nil {
			return nil, err
		}
		// Strict, so that a repeated key does not silently hide objects.
		return yaml.YAMLToJSONStrict(document)
	}
}

func appendDocument(objects []Object, document []byte) ([]Object, error) {
	var list struct {
		Kind  string            `json:"kind"`
		Items []json.RawMessage `json:"items"`
	}
	var err error
	switch {
	case len(document) == 0 || string(document) == "null":
		return objects, nil
	case document[0] == '[':
		list.Kind, err = "List", json.Unmarshal(document, &list.Items)
	case document[0] == '{':
		err = describe(json.Unmarshal(document, &list))
	default:
		err = errors.New("not a Kubernetes object or list: use kubectl's -o json or -o yaml")
	}
	if err != nil {
		return nil, err
	}
	itemKind, isList := strings.CutSuffix(list.Kind, "List")
	if !isList {
		if list.Items != nil {
			// kubectl prints a list's kind after its items.
			return nil, fmt.Errorf("the list's kind is %.40q, not List: is the file cut off?", list.Kind)
		}
		itemKind, list.Items = "", []json.RawMessage{document}
	}
	for i, item := range list.Items {
		var object Object
		if itemKind == "" {
			object, err = Decode(item)
		} else {
			object, err = DecodeKind(Kind(itemKind), item)
		}
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
	return objects, nil
}
