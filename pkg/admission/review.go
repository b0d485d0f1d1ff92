package admission

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// A review has only the fields that the webhook uses, and leaves the object in the body.
// So it takes next to no memory, and any review can be answered however little is left.
type review struct {
	APIVersion name     `json:"apiVersion"`
	Kind       name     `json:"kind"`
	Request    *request `json:"request"`
}

type request struct {
	UID         name `json:"uid"`
	Namespace   name `json:"namespace"`
	Operation   name `json:"operation"`
	SubResource name `json:"subResource"`
	Kind        struct {
		Kind name `json:"kind"`
	} `json:"kind"`
	DryRun bool `json:"dryRun"`
	Object span `json:"object"`
}

type name string

func (n *name) UnmarshalText(text []byte) error {
	if len(text) > 1024 {
		return errors.New("it is longer than 1024 bytes")
	}
	*n = name(text)
	return nil
}

type span struct{ start, end int }

func (s *span) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	s.end = int(decoder.InputOffset())
	s.start = s.end - len(value)
	return err
}

func readReview(body []byte) (r review, _ error) {
	switch err := json.Unmarshal(body, &r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); {
	case err != nil:
		return r, fmt.Errorf("not an AdmissionReview: %.300s", err.Error())
	case string(r.APIVersion) != reviewType.APIVersion || string(r.Kind) != reviewType.Kind:
		return r, fmt.Errorf("expected an AdmissionReview of %s, not %.40q of %.40q", reviewType.APIVersion, r.Kind, r.APIVersion)
	case r.Request == nil:
		return r, errors.New("the AdmissionReview has no request")
	}
	return r, nil
}
