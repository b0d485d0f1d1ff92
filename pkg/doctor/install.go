package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/installed"
	"github.com/berth/berth/pkg/internal/schedulerfile"
)

// The chart's objects are found by these labels. The kustomizations' have the same words as their names.
const (
	appLabel     = "app.kubernetes.io/name"
	releaseLabel = "app.kubernetes.io/instance"
	berthApp     = "berth"
	schedulerApp = "berth-scheduler"

	defaultAccount = "berth-system/berth"
)

func nameOf(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

// findSettings adopts the installed settings, and returns the service account, which is named after their ConfigMap.
func (e *examination) findSettings(ctx context.Context) (account string, err error) {
	// Beside a file of the user's, a kustomization's ConfigMap may not be what berth runs with.
	found, err := installed.Find(ctx, e.client(), e.SchedulerConfig == "")
	if err != nil {
		e.found("settings", note, "berth's settings cannot be looked for: "+err.Error(), "Pass them with --config.")
		return "", nil //nolint:nilerr // It is a finding.
	}
	if len(found) == 0 {
		return "", nil
	}
	var names []string
	for _, installation := range found {
		names = append(names, installation.String())
	}
	chosen := max(0, slices.Index(names, e.ServiceAccount))
	if len(found) > 1 {
		e.found("settings", note, fmt.Sprintf("berth is installed more than once (%s); only the settings and rights of %s are checked", text.Some(names), names[chosen]),
			"Choose another with --service-account.")
	}
	if e.Sources != nil {
		err = e.adoptSettings(ctx, found[chosen])
	}
	return names[chosen], err
}

func (e *examination) adoptSettings(ctx context.Context, installation installed.Installation) error {
	adopted, err := installation.Load(ctx, *e.Sources)
	if err != nil {
		e.found("settings", problem, err.Error(), "Correct them: berth does not start with these.")
		return nil
	}
	e.found("settings", passed, "read from ConfigMap "+installation.String(), "")
	for _, warning := range adopted.Warnings {
		if !slices.Contains(e.Settings.Warnings, warning) {
			e.found("settings", note, warning, "")
		}
	}
	e.Settings = adopted
	e.Cluster, err = e.Cluster.Reload(ctx, adopted)
	return err
}

func (e *examination) findSchedulers(ctx context.Context) {
	deployments := e.client().AppsV1().Deployments(metav1.NamespaceAll)
	list, err := deployments.List(ctx, metav1.ListOptions{LabelSelector: appLabel + "=" + schedulerApp})
	if err == nil && len(list.Items) == 0 {
		list, err = deployments.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + schedulerApp})
	}
	if err != nil {
		e.found("scheduler", note, "a second scheduler cannot be looked for: "+err.Error(), "")
		return
	}
	for i := range list.Items {
		s := &scheduler{deployment: &list.Items[i]}
		if err := e.readMounted(ctx, s); err != nil {
			e.found("scheduler", problem, fmt.Sprintf("the configuration of Deployment %s cannot be judged: %v", nameOf(s.deployment), err),
				"Restore it with helm upgrade or kubectl apply, or run doctor with the right to read it.")
		} else {
			e.schedulers = append(e.schedulers, s)
		}
	}
}

// readMounted follows a container's --config through its mounts into a ConfigMap.
func (e *examination) readMounted(ctx context.Context, s *scheduler) error {
	pod := s.deployment.Spec.Template.Spec
	for _, container := range pod.Containers {
		name, key, found := mountedKey(pod.Volumes, container.VolumeMounts, flagOf(container, "--config"))
		if !found {
			continue
		}
		configMap, err := e.client().CoreV1().ConfigMaps(s.deployment.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		s.source, s.image = "ConfigMap "+nameOf(configMap), container.Image
		if s.File, err = schedulerfile.Parse([]byte(configMap.Data[key])); err != nil {
			return fmt.Errorf("%q of %s %w", key, s.source, err)
		}
		return nil
	}
	return errors.New("no container has a --config that leads into a ConfigMap")
}

func flagOf(container corev1.Container, flag string) string {
	values := append([]string{""}, flagsOf(container, flag)...)
	return values[len(values)-1]
}

// flagsOf also finds a flag in a shell's command.
func flagsOf(container corev1.Container, flag string) (values []string) {
	args := strings.Fields(strings.Join(slices.Concat(container.Command, container.Args), " "))
	for i, arg := range args {
		if rest, found := strings.CutPrefix(arg, flag+"="); found {
			values = append(values, strings.Trim(rest, `"'`))
		} else if arg == flag && i+1 < len(args) {
			values = append(values, strings.Trim(args[i+1], `"'`))
		}
	}
	return values
}

func mountedKey(volumes []corev1.Volume, mounts []corev1.VolumeMount, file string) (configMap, key string, found bool) {
	for _, mount := range mounts {
		rest, inside := strings.CutPrefix(path.Clean(file)+"/", path.Clean(mount.MountPath)+"/")
		at := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.ConfigMap != nil })
		if !inside || at < 0 {
			continue
		}
		source, relative := volumes[at].ConfigMap, path.Join(mount.SubPath, rest)
		for _, item := range source.Items {
			if item.Path == relative {
				key = item.Key
			}
		}
		return source.Name, cmp.Or(key, relative), key != "" || len(source.Items) == 0
	}
	return "", "", false
}
