package schedulerfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	configv1 "k8s.io/kube-scheduler/config/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(configv1.AddToScheme(s))
	return s
}()

// decode takes kube-scheduler's steps with its libraries, but goes on after a fault where it can.
func (f *File) decode(content []byte) {
	if utilyaml.IsJSONBuffer(content) {
		if err := json.Unmarshal(content, new(json.RawMessage)); err != nil {
			f.fault("Write strict JSON, or YAML without the outer braces.", "a file that begins with { is read as JSON: %v", err)
			return
		}
	} else if converted, err := yaml.YAMLToJSON(content); err != nil {
		f.fault("Save it as plain YAML in UTF-8.", "it cannot be decoded: %v", err)
		return
	} else {
		if _, err := yaml.YAMLToJSONStrict(content); err != nil {
			f.fault("Keep one of each.", "a key is repeated: %s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")), " "))
		}
		content = converted
	}

	config := &configv1.KubeSchedulerConfiguration{}
	if !f.unmarshal("", content, config) {
		return
	}
	if want := configv1.SchemeGroupVersion.String(); config.APIVersion == "" {
		f.fault("Add apiVersion: "+want+".", "apiVersion is missing")
	} else if config.APIVersion != want {
		f.fault("Write apiVersion: "+want+".", "apiVersion %.64q is not served", config.APIVersion)
	}
	if config.Kind != configKind {
		f.fault("Write kind: "+configKind+".", "kind is %.64q", config.Kind)
	}
	if len(config.Profiles) == 0 {
		config.Profiles = make([]configv1.KubeSchedulerProfile, 1)
	}
	for i := range config.Profiles {
		profile := &config.Profiles[i]
		if len(config.Profiles) == 1 {
			profile.SchedulerName = cmp.Or(profile.SchedulerName, new(corev1.DefaultSchedulerName))
		}
		profile.SchedulerName = cmp.Or(profile.SchedulerName, new(""))
		for j := range profile.PluginConfig {
			f.decodeArgs(fmt.Sprintf("profiles[%d].pluginConfig[%d].args.", i, j), &profile.PluginConfig[j])
		}
	}
	f.Config = config
}

// decodeArgs leaves alone the arguments of a plugin that Kubernetes has no type for.
func (f *File) decodeArgs(prefix string, plugin *configv1.PluginConfig) {
	want := configv1.SchemeGroupVersion.WithKind(plugin.Name + "Args")
	args, err := scheme.New(want)
	if err != nil || plugin.Args.Raw == nil || !f.unmarshal(prefix, plugin.Args.Raw, args) {
		return
	}
	got := args.GetObjectKind().GroupVersionKind()
	if cmp.Or(got.Kind, want.Kind) != want.Kind || !got.GroupVersion().Empty() && got.GroupVersion() != want.GroupVersion() {
		f.fault("Remove both: they are implied.", "%sapiVersion and kind are not %s and %s", prefix, want.GroupVersion(), want.Kind)
	}
	plugin.Args.Object = args
}

// unmarshal is false if the object is not to be trusted.
func (f *File) unmarshal(prefix string, content []byte, into runtime.Object) bool {
	strict, err := strictjson.UnmarshalStrict(content, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		f.fault("Write "+describe(mismatch.Type)+" there.", "%s cannot take this %s", strings.TrimSuffix(prefix+mismatch.Field, "."), mismatch.Value)
	} else if err != nil {
		f.fault("Correct that value. A duration is written as 5s or 200ms.", "a value cannot be decoded: %v", err)
	}
	for _, cause := range strict {
		var at strictjson.FieldError
		switch {
		case !errors.As(cause, &at):
			f.fault("Correct that key.", "%v", cause)
		case strings.HasSuffix(at.FieldPath(), ".plugins.podGroupPostFilter"):
			f.doubt("", "%s is refused before Kubernetes 1.37", at.FieldPath())
		case strings.HasPrefix(cause.Error(), "duplicate"):
			f.fault("Keep one of each.", "a key is repeated: %.200q", prefix+at.FieldPath())
		default:
			f.fault("Correct or remove it. The nearest real key is "+nearestKey(reflect.TypeOf(into), at.FieldPath())+".",
				"unknown key %.200q", prefix+at.FieldPath())
		}
	}
	return err == nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false, without quotes,"
	case reflect.String:
		return "text, or a duration such as 5s,"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "keys and values"
	case reflect.Float32:
		return "a number, without quotes,"
	default:
		return "a whole number, without quotes,"
	}
}

// nearestKey follows a path such as extenders[0].enableHttps through a type, as far as it is real.
func nearestKey(t reflect.Type, path string) string {
	step, rest, deeper := strings.Cut(path, ".")
	step, _, _ = strings.Cut(step, "[")
	keys := keysOf(t)
	if next := keys[step]; next != nil && deeper && len(keysOf(next)) > 0 {
		return nearestKey(next, rest)
	}
	step = strings.ToLower(step[:min(len(step), 64)])
	distance := func(key string) int { return levenshtein.ComputeDistance(step, strings.ToLower(key)) }
	return slices.MinFunc(slices.Sorted(maps.Keys(keys)), func(a, b string) int { return distance(a) - distance(b) })
}

func keysOf(t reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	keys := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			keys[name] = field.Type
		}
	}
	return keys
}
