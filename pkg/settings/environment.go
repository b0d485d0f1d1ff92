package settings

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/berth/berth/pkg/placement"
)

const prefix = "BERTH"

// environment is the variables that are needed before the keys are read.
type environment struct {
	Config        string `envconfig:"BERTH_CONFIG"`
	ListenAddress string `envconfig:"LISTEN_ADDRESS"`
	Port          string `envconfig:"PORT"`
}

func variableOf(name string) string {
	switch name {
	case legacyKey:
		return "USE_LEGACY"
	case sameNodeKey:
		return placement.SameNodeVariable
	}
	return prefix + "_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// A variable is the envconfig.Decoder of one key.
type variable struct {
	loader  *loader
	index   int
	overlay string
}

// Decode parses the text into the key's field of Settings. It records a fault, because envconfig would stop at an error.
func (v variable) Decode(text string) error {
	name := v.loader.keys[v.index].name
	switch text = cmp.Or(v.overlay, text); {
	case text == "":
		return nil
	case name == legacyKey:
		text = "true"
	case name == sameNodeKey:
		on, warning := placement.ParseSwitch(text)
		if text = strconv.FormatBool(on); warning != "" {
			v.loader.Warnings = append(v.loader.Warnings, warning)
		}
	}
	v.loader.set(v.index, value{text: strings.TrimSpace(text)}, fromEnvironment, variableOf(name))
	return nil
}

// readEnvironment gives envconfig a struct with a field for each key, named as its variable.
// The overlay is the field's default, so that it is decoded even if the process lacks the variable.
func (l *loader) readEnvironment(overlay map[string]string) {
	fields := make([]reflect.StructField, len(l.keys))
	for i, k := range l.keys {
		name := variableOf(k.name)
		fields[i] = reflect.StructField{Name: name, Type: reflect.TypeFor[variable](), Tag: reflect.StructTag(fmt.Sprintf("default:%q", overlay[name]))}
	}
	spec := reflect.New(reflect.StructOf(fields))
	for i, field := range fields {
		spec.Elem().Field(i).Set(reflect.ValueOf(variable{l, i, overlay[field.Name]}))
	}
	if err := envconfig.Process("", spec.Interface()); err != nil {
		l.fault("the environment", err)
	}
}

// serviceLink matches the variables that Kubernetes makes for a Service whose name begins with berth.
var serviceLink = regexp.MustCompile(`_(SERVICE_(HOST|PORT(_.+)?)|PORT(_\d+_(TCP|UDP|SCTP)(_.+)?)?)$`)

func (l *loader) warnOfUnknownVariables(overlay map[string]string) {
	names := slices.AppendSeq(os.Environ(), maps.Keys(overlay))
	for i, pair := range names {
		names[i], _, _ = strings.Cut(pair, "=")
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		known := name == variableOf(configKey) || slices.ContainsFunc(l.keys, func(k key) bool { return name == variableOf(k.name) })
		if strings.HasPrefix(name, prefix+"_") && !known && !serviceLink.MatchString(name) {
			nearest := l.nearest(strings.TrimPrefix(name, prefix), fromEnvironment)
			l.Warnings = append(l.Warnings, fmt.Sprintf("unknown variable %.64q is ignored; the nearest is %s", name, nearest))
		}
	}
}
