// Package admission gives a job pod an affinity for its runner's node:
// AdmissionReview in, JSON patch out. It never denies a pod.
package admission

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
)

// Review answers an AdmissionReview. prefer is called only for a job pod that is
// being created without a node. An error means that the body is no review.
func Review(body []byte, prefer func(*object.Pod) engine.Preference) ([]byte, error) {
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, fmt.Errorf("not an AdmissionReview: %w", err)
	}
	if version := admissionv1.SchemeGroupVersion.String(); review.APIVersion != version || review.Kind != "AdmissionReview" {
		return nil, fmt.Errorf("expected an AdmissionReview of %s, not %.40q of %.40q", version, review.Kind, review.APIVersion)
	}
	if review.Request == nil {
		return nil, errors.New("the AdmissionReview has no request")
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if err := mutate(review.Request, response, prefer); err != nil {
		response.Warnings = append(response.Warnings, fmt.Sprintf("no same-node preference: the pod cannot be read: %.120q", err.Error()))
	}
	for i, warning := range response.Warnings {
		response.Warnings[i] = "berth: " + warning
	}
	return json.Marshal(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func mutate(req *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse, prefer func(*object.Pod) engine.Preference) error {
	if req.Operation != admissionv1.Create || req.Kind.Kind != string(object.KindPod) || req.SubResource != "" {
		return nil
	}
	pod, err := object.DecodePod(req.Object.Raw)
	if err != nil || pod.Runner == "" || pod.NodeName != "" {
		return err
	}
	pod.Namespace = cmp.Or(req.Namespace, pod.Namespace)
	preference := prefer(pod)
	response.Warnings = preference.Warnings
	if preference.Outcome != engine.Followed {
		return nil
	}

	var current struct {
		Spec *struct {
			Affinity *corev1.Affinity `json:"affinity"`
		} `json:"spec"`
	}
	// The paths of a patch are case-sensitive, so this reading must be too.
	if err := utiljson.Unmarshal(req.Object.Raw, &current); err != nil {
		return err
	}
	if current.Spec == nil {
		return errors.New("it has no spec")
	}
	operations := patchFor(current.Spec.Affinity, preference)
	if len(operations) == 0 {
		return nil
	}
	response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	response.Patch, err = json.Marshal(operations)
	return err
}
