package admission

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-faster/jx"
	admissionv1 "k8s.io/api/admission/v1"
)

// maxFieldBytes is far above any name or UID.
const maxFieldBytes = 1024

// readReview reads only the fields that the webhook uses, and borrows the object from the body.
// So it takes next to no memory, and any review can be answered however little is left.
func readReview(body []byte) (review admissionv1.AdmissionReview, err error) {
	d := jx.DecodeBytes(body)
	err = members(d, func(key string) error {
		switch key {
		case "apiVersion":
			return field(d, key, &review.APIVersion)
		case "kind":
			return field(d, key, &review.Kind)
		case "request":
			review.Request = &admissionv1.AdmissionRequest{}
			return readRequest(d, review.Request)
		}
		return d.Skip()
	})
	switch version := admissionv1.SchemeGroupVersion.String(); {
	case err != nil:
		err = fmt.Errorf("not an AdmissionReview: %.300s", strings.ReplaceAll(err.Error(), "callback: ", ""))
	case !errors.Is(d.Skip(), io.EOF):
		err = errors.New("not an AdmissionReview: the body goes on after its JSON")
	case review.APIVersion != version || review.Kind != "AdmissionReview":
		err = fmt.Errorf("expected an AdmissionReview of %s, not %.40q of %.40q", version, review.Kind, review.APIVersion)
	case review.Request == nil:
		err = errors.New("the AdmissionReview has no request")
	}
	return review, err
}

func readRequest(d *jx.Decoder, req *admissionv1.AdmissionRequest) error {
	return members(d, func(key string) (err error) {
		switch key {
		case "uid":
			return field(d, key, &req.UID)
		case "namespace":
			return field(d, key, &req.Namespace)
		case "operation":
			return field(d, key, &req.Operation)
		case "subResource":
			return field(d, key, &req.SubResource)
		case "kind":
			return members(d, func(key string) error {
				if key == "kind" {
					return field(d, key, &req.Kind.Kind)
				}
				return d.Skip()
			})
		case "dryRun":
			req.DryRun = new(bool)
			*req.DryRun, err = d.Bool()
		case "object":
			req.Object.Raw, err = d.Raw()
		default:
			err = d.Skip()
		}
		return err
	})
}

// members visits those members of an object that are not null. visit must pass each one's value.
func members(d *jx.Decoder, visit func(key string) error) error {
	return d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		if d.Next() == jx.Null || len(key) > maxFieldBytes {
			return d.Skip()
		}
		return visit(string(key))
	})
}

func field[T ~string](d *jx.Decoder, key string, into *T) error {
	text, err := d.StrBytes()
	if err != nil || len(text) > maxFieldBytes {
		return fmt.Errorf("%s must be a JSON string of at most %d bytes", key, maxFieldBytes)
	}
	*into = T(text)
	return nil
}
