//go:build funcschema

package tests

import (
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	. "github.com/berth/berth/tests/internal/cluster"
)

// FUNC_SCHEMA names schema/func_yaml-schema.json in a checkout of Knative's func.
func TestFuncYAMLMatchesItsSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(os.Getenv("FUNC_SCHEMA"))
	Must(t, err)
	validate := func(content string) error {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(content))
		Must(t, err)
		return schema.Validate(document)
	}
	Must(t, validate(string(readFuncYAML(t))))
	if validate(strings.Replace(string(readFuncYAML(t)), `"s2i"`, `"other"`, 1)) == nil {
		t.Error("the schema accepts a builder that does not exist")
	}
}
