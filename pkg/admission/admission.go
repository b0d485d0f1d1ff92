// Package admission routes the pods that need berth to its scheduler, and gives a job pod an
// affinity for its runner's node: AdmissionReview in, JSON patch out. It never denies a pod.
package admission

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/podjson"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Webhook is what the answers depend on. Prefer, Route and Status are called only for a pod
// that is being created without a node. All its functions but Prefer may be nil.
type Webhook struct {
	// Prefer is called for a job pod.
	Prefer func(*object.Pod) engine.Preference
	// Route is called for a pod of the default scheduler that has not opted out, and is of a kind that may be routed.
	// It returns the name of the scheduler to send it to, or "" to leave it.
	Route func(Arrival) string
	// Runner is called for a pod with a good job-requests annotation. It returns the annotations
	// to give it, unless it has those already, and a warning, which may be empty.
	Runner func(*object.Pod) (annotations map[string]string, warning string)
	// Status is called for a dry run that has the StatusAnnotation.
	Status func() Status
	// Reserve is asked for the memory to decode any new pod. If it says no, the pod is admitted as it is.
	Reserve func(bytes int) bool
}

// Review answers an AdmissionReview for a Webhook that only gives affinities.
func Review(body []byte, prefer func(*object.Pod) engine.Preference) ([]byte, error) {
	return Webhook{Prefer: prefer}.Review(body)
}

// Review answers an AdmissionReview. An error means that the body is no review.
func (w Webhook) Review(body []byte) ([]byte, error) {
	review, err := readReview(body)
	if err != nil {
		return nil, err
	}
	response := &admissionv1.AdmissionResponse{UID: types.UID(review.Request.UID), Allowed: true}
	if err := w.mutate(review.Request, body, response); err != nil {
		response.Warnings = append(response.Warnings, fmt.Sprintf("no same-node preference: the pod cannot be read, and is not routed either: %.120q", err.Error()))
	}
	for i, warning := range response.Warnings {
		response.Warnings[i] = "berth: " + warning
	}
	return json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Response: response})
}

// A draft has what the webhook reads of a pod beyond an object.Pod.
type draft struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
		Labels      map[string]string `json:"labels"`
		Owners      []struct {
			Kind string `json:"kind"`
		} `json:"ownerReferences"`
	} `json:"metadata"`
	Spec *struct {
		Affinity      *corev1.Affinity `json:"affinity"`
		PriorityClass string           `json:"priorityClassName"`
		// A gang is named in WorkloadRef in Kubernetes 1.35, and in SchedulingGroup later.
		WorkloadRef     *struct{} `json:"workloadRef"`
		SchedulingGroup *struct{} `json:"schedulingGroup"`
		Containers      []struct {
			Env []struct {
				Name string `json:"name"`
			} `json:"env"`
		} `json:"containers"`
	} `json:"spec"`
}

func (w Webhook) mutate(req *request, body []byte, response *admissionv1.AdmissionResponse) error {
	if req.Operation != "CREATE" || req.Kind.Kind != "Pod" || req.SubResource != "" {
		return nil
	}
	raw := body[req.Object.start:req.Object.end]
	pod, err := podjson.Decode(raw, 2, w.Reserve) // The second reading is the draft.
	if err != nil || pod.NodeName != "" {
		return err
	}
	pod.Namespace = cmp.Or(string(req.Namespace), pod.Namespace)
	var current draft
	// The paths of a patch are case-sensitive, so this reading must be too.
	if err := utiljson.Unmarshal(raw, &current); err != nil {
		return err
	}
	if current.Spec == nil {
		return errors.New("it has no spec")
	}

	edits := newEdits()
	arrival := Arrival{Pod: pod, RunsHooks: current.runsHooks(), DryRun: req.DryRun}
	if pod.Runner != "" {
		preference := w.Prefer(pod)
		response.Warnings, arrival.Follows = preference.Warnings, preference.Affinity != placement.Off
		if preference.Outcome == engine.Followed {
			edits.Spec.Affinity = beside(current.Spec.Affinity, preference)
		}
	}
	if _, err := pod.Job(); err != nil {
		response.Warnings = append(response.Warnings, err.Error())
	} else if pod.JobRequests != "" && w.Runner != nil {
		annotations, warning := w.Runner(pod)
		for key, value := range annotations {
			if _, has := current.Metadata.Annotations[key]; !has {
				edits.Metadata.Annotations[key] = value
			}
		}
		if warning != "" {
			response.Warnings = append(response.Warnings, warning)
		}
	}
	if !current.neverRouted() {
		response.Warnings = append(response.Warnings, w.route(&edits, arrival, current.Metadata.Annotations[routeAnnotation])...)
	}
	if _, asks := current.Metadata.Annotations[StatusAnnotation]; asks && arrival.DryRun && w.Status != nil {
		status, _ := json.Marshal(w.Status()) // Only a year beyond 9999 does not marshal.
		edits.Metadata.Annotations[StatusAnnotation] = string(status)
	}
	response.Patch, err = edits.patch(current.Spec.Affinity)
	if response.Patch != nil {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return err
}
