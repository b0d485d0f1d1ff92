package doctor

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/berth/berth/pkg/admission"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/object"
)

const (
	probeName = "berth-doctor"
	// dryRunTimeout outlasts the longest that a webhook may take.
	dryRunTimeout = 40 * time.Second
)

// probePod has a claim of the class or, if that is nil, one that does not exist yet. It meets the restricted Pod Security standard.
func probePod(class *object.StorageClass) *corev1.Pod {
	volume := corev1.Volume{Name: "data"}
	if class == nil {
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: probeName + "-" + rand.String(8)}
	} else {
		volume.Ephemeral = &corev1.EphemeralVolumeSource{
			VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: &class.Name,
				AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			}},
		}
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: probeName + "-" + rand.String(8), Annotations: map[string]string{admission.StatusAnnotation: "asked"}},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: "probe", Image: "registry.k8s.io/pause:3.10",
				VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
			Volumes: []corev1.Volume{volume},
		},
	}
}

// dryRun returns the pod as admission left it, and what berth's webhook said, if it answered.
func (e *examination) dryRun(ctx context.Context, namespace string, pod *corev1.Pod) (*object.Pod, *admission.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	pods := e.client().CoreV1().Pods(namespace)
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	// With no resources a LimitRange supplies its own. A quota without one wants them stated.
	admitted, err := pods.Create(ctx, pod, options)
	if apierrors.IsForbidden(err) {
		little := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
		pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: little, Limits: little}
		admitted, err = pods.Create(ctx, pod, options)
	}
	if err != nil {
		return nil, nil, err
	}
	var status *admission.Status
	if json.Unmarshal([]byte(admitted.Annotations[admission.StatusAnnotation]), &status) != nil {
		status = nil
	}
	content, err := json.Marshal(admitted)
	if err != nil {
		return nil, nil, err
	}
	decoded, err := object.DecodePod(content)
	return decoded, status, err
}

// routedNamespaces sorts namespaces by whether a webhook of berth's is shown their unlabelled pods.
// Both lists are empty if there is no such webhook, or no right to find out.
func (e *examination) routedNamespaces(ctx context.Context) (selected, others []string) {
	configurations, err := e.client().AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil
	}
	var webhooks []admissionv1.MutatingWebhook
	for _, configuration := range configurations.Items {
		for _, webhook := range configuration.Webhooks {
			if strings.HasSuffix(webhook.Name, ".berth.local") && filters.SelectorOf(webhook.ObjectSelector).Matches(labels.Set{}) {
				webhooks = append(webhooks, webhook)
			}
		}
	}
	namespaces, err := e.client().CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil || len(webhooks) == 0 {
		return nil, nil
	}
	for _, namespace := range namespaces.Items {
		switch {
		case namespace.DeletionTimestamp != nil || isSystems(namespace):
		case slices.ContainsFunc(webhooks, func(w admissionv1.MutatingWebhook) bool {
			return filters.SelectorOf(w.NamespaceSelector).Matches(labels.Set(namespace.Labels))
		}):
			selected = append(selected, namespace.Name)
		default:
			others = append(others, namespace.Name)
		}
	}
	return selected, others
}

// isSystems is true of the namespaces that the chart's webhook leaves to the platform.
func isSystems(namespace corev1.Namespace) bool {
	return strings.HasPrefix(namespace.Name, "kube-") || strings.HasPrefix(namespace.Name, "openshift-") || namespace.Labels["kubernetes.azure.com/managedby"] == "aks"
}
