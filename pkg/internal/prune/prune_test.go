package prune

import (
	"encoding/json"
	"errors"
	"io"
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
	Raw    *json.Number
	Parts  []*struct {
		Size float64   `json:"size"`
		From *struct{} `json:"from"`
	} `json:"parts"`
}

const document = `{
    "\u006bind": "a \"quoted\" word\\", "other": [1, -2.5e3, true, null, {"kind": "x"}, []],
    "LABELS": {"any": "thing"},  "raw": 10,
    "parts": [ {"size": 0.5, "from": {"deep": {}}, "unread": "yes"}, null ]
}`

func TestOnlyWhatIsReadIsKept(t *testing.T) {
	const want = `{"\u006bind":"a \"quoted\" word\\","LABELS":{"any":"thing"},"raw":10,"parts":[{"size":0.5,"from":{}},null]}`
	shape := ShapeOf(reflect.TypeFor[sample]())
	if got, n, err := Append(nil, []byte(document+" more"), shape); string(got) != want || n != len(document) || err != nil {
		t.Errorf("got %s, %d, %v", got, n, err)
	}
	for end := range len(document) {
		if _, _, err := Append(nil, []byte(document[:end]), shape); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q: got %v", document[:end], err)
		}
	}
}

func TestPruningChangesNothingThatIsDecoded(t *testing.T) {
	const alphabet = `{}[]",:\ 01-.ekK`
	random, shape := rand.New(rand.NewPCG(1, 2)), ShapeOf(reflect.TypeFor[sample]())
	for range 20000 {
		in := []byte(document + " ")
		for range 1 + random.IntN(2) {
			in[1+random.IntN(len(document)-1)] = alphabet[random.IntN(len(alphabet))]
		}
		out, _, err := Append(nil, in, shape)
		if !json.Valid(in) {
			continue
		}
		var want, got sample
		wantErr, gotErr := json.Unmarshal(in, &want), json.Unmarshal(out, &got)
		if err != nil || (wantErr == nil) != (gotErr == nil) || !reflect.DeepEqual(want, got) {
			t.Fatalf("%s\nbecame %s: %v, %v, %v", in, out, err, wantErr, gotErr)
		}
	}
}
