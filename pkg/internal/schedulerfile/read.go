package schedulerfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/internal/text"
)

const (
	configKind = "KubeSchedulerConfiguration"
	// maxBytes has room for a dump of many ConfigMaps.
	maxBytes = 64 << 20
)

// Read takes the configuration itself, manifests among which a ConfigMap wraps it, or a Talos machine configuration or patch.
// An error means that there is nothing to judge.
func Read(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	} else if len(content) > maxBytes {
		return nil, fmt.Errorf("%q is larger than %d MiB", path, maxBytes>>20)
	}
	if content, err = unwrap(content); err != nil {
		return nil, fmt.Errorf("%q %w", path, err)
	}
	f, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%q %w", path, err)
	}
	return f, nil
}

// Parse judges the very bytes that kube-scheduler would be given. Its error reads on from the file's name.
func Parse(content []byte) (*File, error) {
	documents, err := split(content)
	at := slices.IndexFunc(documents, isConfig)
	switch {
	case at < 0 && err != nil:
		return nil, fmt.Errorf("is neither YAML nor JSON: %w", err)
	case len(documents) == 0:
		return nil, fmt.Errorf("is not a %s: it is empty", configKind)
	case at < 0:
		return nil, fmt.Errorf("is not a %s, and has none in a ConfigMap or as keys under Talos's cluster.scheduler.config: its kind is %.64q",
			configKind, field(documents[0], "kind").Value)
	}
	f := &File{}
	const alone = "Keep the configuration in a file of its own, as one document."
	if at > 0 {
		f.fault(alone, "the configuration is document %d, but only the first is read", at+1)
		return f, nil
	}
	if err != nil || slices.ContainsFunc(documents[1:], func(d *yaml.Node) bool { return len(d.Content) > 0 }) {
		f.doubt(alone, "kube-scheduler ignores all that follows the first document")
	}
	if f.decode(content); f.Config != nil {
		f.validate()
	}
	return f, nil
}

// split is lenient about encodings and repeated keys. It returns the documents that come before an error too.
func split(content []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(text.Reader(bytes.NewReader(content))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, err
		}
		documents = append(documents, document.Content...)
	}
}

// field is an empty node if there is no such key.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if strings.EqualFold(mapping.Content[i].Value, key) {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

// isConfig also knows a configuration whose kind is missing or misspelt.
func isConfig(document *yaml.Node) bool {
	return strings.EqualFold(field(document, "kind").Value, configKind) ||
		strings.HasPrefix(field(document, "apiVersion").Value, configv1.GroupName+"/")
}

// unwrap returns content itself unless the configuration is in a ConfigMap or is Talos's.
func unwrap(content []byte) ([]byte, error) {
	documents, _ := split(content) // Parse reports bad syntax.
	if slices.ContainsFunc(documents, isConfig) {
		return content, nil
	}
	for _, document := range slices.Backward(documents) {
		if config := talosConfig(document); config != nil {
			return asTalosWrites(config)
		}
	}
	wrapped := map[string]string{}
	for len(documents) > 0 {
		document := documents[0]
		documents = append(documents[1:], field(document, "items").Content...)
		// The items of a ConfigMapList have no kind.
		if kind := field(document, "kind").Value; kind != "ConfigMap" && kind != "" {
			continue
		}
		data, metadata := field(document, "data").Content, field(document, "metadata")
		for i := 0; i+1 < len(data); i += 2 {
			inner, err := split([]byte(data[i+1].Value))
			if slices.ContainsFunc(inner, isConfig) || err != nil && strings.Contains(data[i+1].Value, configKind) {
				name := strings.TrimPrefix(field(metadata, "namespace").Value+"/"+field(metadata, "name").Value, "/")
				wrapped[fmt.Sprintf("%q of ConfigMap %q", data[i].Value, name)] = data[i+1].Value
			}
		}
	}
	switch values := slices.Compact(slices.Sorted(maps.Values(wrapped))); len(values) {
	case 0:
		return content, nil
	case 1:
		return []byte(values[0]), nil
	}
	return nil, fmt.Errorf("has more than one %s, so pass one of them alone: %s", configKind, text.Some(slices.Sorted(maps.Keys(wrapped))))
}
