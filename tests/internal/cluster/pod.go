package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file does a kubelet's part in turning a container into a command.

// commandOf is a container's command line and variables, with its mounts written, after an edit, to temporary folders.
func (r *Release) commandOf(pod corev1.PodSpec, container corev1.Container, edit *strings.Replacer) (args, env []string) {
	t := r.c.T
	t.Helper()
	var moved []string
	for _, mount := range container.VolumeMounts {
		dir := t.TempDir()
		moved = append(moved, mount.MountPath+"/", dir+"/")
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		for name, content := range r.filesOf(volume) {
			Must(t, os.WriteFile(filepath.Join(dir, name), []byte(edit.Replace(content)), 0o600))
		}
	}
	move := strings.NewReplacer(moved...).Replace
	args = []string{r.programOf(container)}
	for _, arg := range container.Args {
		args = append(args, edit.Replace(move(arg)))
	}
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+move(variable.Value))
	}
	return args, env
}

func (r *Release) programOf(container corev1.Container) string {
	r.c.T.Helper()
	switch {
	case len(container.Command) > 0:
		return Program(r.c.T, container.Command[0])
	case strings.HasSuffix(container.Image, ":"+earlierTag):
		return Earlier(r.c.T, "bin/berth")
	}
	return Binary(r.c.T)
}

// valueOf is empty if the variable is not set.
func valueOf(env []string, name string) string {
	for _, variable := range env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func (r *Release) filesOf(volume corev1.Volume) map[string]string {
	t, core := r.c.T, r.c.Client.CoreV1()
	t.Helper()
	if volume.ConfigMap != nil {
		configMap, err := core.ConfigMaps(r.namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
		Must(t, err)
		return configMap.Data
	}
	secret, err := core.Secrets(r.namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
	Must(t, err)
	files := map[string]string{}
	for name, content := range secret.Data {
		files[name] = string(content)
	}
	return files
}

func (r *Release) kubeconfigOf(pod corev1.PodSpec) string {
	r.c.T.Helper()
	return r.c.KubeconfigOf(r.namespace, pod.ServiceAccountName)
}

// KubeconfigOf writes a kubeconfig for a service account, and returns its path.
func (c *Cluster) KubeconfigOf(namespace, account string) string {
	c.T.Helper()
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(c.T.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Must(c.T, err)
	return c.KubeconfigFor(token.Status.Token)
}
