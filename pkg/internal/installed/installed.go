// Package installed finds the settings that berth runs with in a cluster, so that commands judge as it does.
package installed

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/pkg/settings"
)

const settingsKey = "berth.yaml"

// An Installation is the ConfigMap of one berth. Its service account has the same name.
type Installation struct {
	corev1.ConfigMap
	client kubernetes.Interface
}

func (in Installation) String() string { return in.Namespace + "/" + in.Name }

// Find looks for the chart's label and then, if byName is set, for the kustomizations' name.
func Find(ctx context.Context, client kubernetes.Interface, byName bool) (found []Installation, err error) {
	configMaps := client.CoreV1().ConfigMaps(metav1.NamespaceAll)
	list, err := configMaps.List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=berth"})
	if err == nil && len(list.Items) == 0 && byName {
		list, err = configMaps.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=berth"})
	}
	if err != nil {
		return nil, err
	}
	for _, configMap := range list.Items {
		if _, has := configMap.Data[settingsKey]; has {
			found = append(found, Installation{configMap, client})
		}
	}
	return found, nil
}

// ownToPods are the settings that name things in berth's pods, not on this machine.
var ownToPods = []string{
	"feed", "snapshot", "kubeconfig", "record", "events-listen", "events-token-file", "extender-token-file", "webhook-listen", "tls-cert-file", "tls-key-file",
}

// Load lays the user's settings over the installed ones.
func (in Installation) Load(ctx context.Context, user settings.Sources) (*settings.Settings, error) {
	reword := strings.NewReplacer("the recording's settings", "ConfigMap "+in.String(), "\n ", "").Replace
	running, err := settings.Sources{Recorded: []byte(in.Data[settingsKey]), Variables: in.variables(ctx)}.Load()
	if err != nil {
		return nil, errors.New(reword(err.Error()))
	}
	values := map[string]string{}
	for _, v := range running.Values {
		if v.Source != settings.FromDefault && !slices.Contains(ownToPods, v.Key) {
			values[v.Key] = v.Value
		}
	}
	user.Recorded, _ = json.Marshal(values) // Strings always marshal.
	merged, err := user.Load()
	if err != nil {
		return nil, errors.New(reword(err.Error()))
	}
	for _, warning := range running.Warnings {
		lists.Include(&merged.Warnings, reword(warning))
	}
	return merged, nil
}

// variables reads the Deployment, which Knative also makes. Without the right to, there are none.
func (in Installation) variables(ctx context.Context) map[string]string {
	variables := map[string]string{}
	list, err := in.client.AppsV1().Deployments(in.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, deployment := range list.Items {
		pod := deployment.Spec.Template.Spec
		if pod.ServiceAccountName != in.Name || deployment.Spec.Replicas != nil && *deployment.Spec.Replicas == 0 {
			continue // Knative keeps old revisions at 0.
		}
		for _, variable := range pod.Containers[0].Env {
			variables[variable.Name] = variable.Value
		}
	}
	delete(variables, "BERTH_CONFIG")
	return variables
}
