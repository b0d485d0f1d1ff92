package schedulerfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

var talosPath = []string{"cluster", "scheduler", "config"}

// talosConfig finds kube-scheduler's configuration in a Talos machine configuration, or in a patch of one. It is nil if there is none.
func talosConfig(document *yaml.Node) *yaml.Node {
	switch {
	case document.Kind == yaml.SequenceNode: // A JSON patch, whose last operation counts.
		for _, operation := range slices.Backward(document.Content) {
			path := strings.Split(strings.TrimPrefix(field(operation, "path").Value, "/"), "/")
			if len(path) <= len(talosPath) && slices.Equal(path, talosPath[:len(path)]) {
				if config := mappingAt(field(operation, "value"), talosPath[len(path):]); config != nil {
					return config
				}
			}
		}
		return nil
	case field(document, "kind").Value == "KubeSchedulerConfig":
		return mappingAt(document, []string{"config"})
	case field(field(document, "metadata"), "type").Value == "MachineConfigs.config.talos.dev": // From talosctl get.
		spec := field(document, "spec")
		inner, _ := split([]byte(spec.Value)) // It is text in some versions.
		for _, document := range append(inner, spec) {
			if config := talosConfig(document); config != nil {
				return config
			}
		}
	}
	return mappingAt(document, talosPath)
}

func mappingAt(node *yaml.Node, path []string) *yaml.Node {
	for _, key := range path {
		node = field(node, key)
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	return node
}

// asTalosWrites replaces the apiVersion and kind, which may thus be left out.
func asTalosWrites(config *yaml.Node) ([]byte, error) {
	var keys map[string]yaml.Node
	if err := config.Decode(&keys); err != nil {
		return nil, err
	}
	keys["apiVersion"] = yaml.Node{Kind: yaml.ScalarNode, Value: configv1.SchemeGroupVersion.String()}
	keys["kind"] = yaml.Node{Kind: yaml.ScalarNode, Value: configKind}
	return yaml.Marshal(keys)
}
