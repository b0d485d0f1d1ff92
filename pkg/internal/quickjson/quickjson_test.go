package quickjson

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
)

type embedded struct {
	Kind string `json:"kind"`
}

type sample struct {
	embedded
	Labels map[string]string `json:"labels,omitempty"`
	Raw    json.RawMessage
	Parts  []struct {
		Size *int32    `json:"size"`
		On   bool      `json:"on"`
		From *struct{} `json:"from"`
		Tags []string  `json:"tags"`
	} `json:"parts"`
}

const document = `{"kind": "a \"b\" é", "kinf": [1, -2.5e3, {}], "labels": {"a": "b", "k": null}, "Raw":  [1],
	"parts": [{"size": 1000000000, "on": true, "from": {"a": 1}, "tags": []}, null, {"size": -0, "from": null, "tags": ["t"]}]}`

func TestPlainJSONIsNotLeftToTheLibrary(t *testing.T) {
	var d decoder
	d.ResetBytes([]byte(document))
	if err := readerOf(reflect.TypeFor[sample]())(&d, reflect.ValueOf(new(sample)).Elem()); err != nil {
		t.Error(err)
	}
}

func TestItAgreesWithTheLibrary(t *testing.T) {
	const alphabet = "{}[]\",:\\ 019-.edkK\n\x00\xff"
	random, decode := rand.New(rand.NewPCG(1, 2)), For[sample]()
	for range 50000 {
		in := []byte(document + " ")
		for range random.IntN(3) {
			in[random.IntN(len(in))] = alphabet[random.IntN(len(alphabet))]
		}
		var want sample
		wantErr := json.Unmarshal(in, &want)
		if got, err := decode(in); fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q:\ngot  %+v, %v\nwant %+v, %v", in, got, err, want, wantErr)
		}
	}
}
