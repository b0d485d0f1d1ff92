package doctor

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expect(t *testing.T, name string, report *Report, ok bool, want string) {
	t.Helper()
	var printed strings.Builder
	if err := report.Print(&printed); err != nil {
		t.Fatal(err)
	}
	if report.OK() != ok || !strings.Contains(strings.Join(strings.Fields(printed.String()), " "), want) {
		t.Errorf("%s: want OK to be %v, and %q, in\n%s", name, ok, want, &printed)
	}
}

func class(provisioner string) string {
	return fmt.Sprintf("---\nkind: StorageClass\nmetadata: {name: fast}\nprovisioner: %s\nvolumeBindingMode: WaitForFirstConsumer\n", provisioner)
}

func TestRulesOnASnapshot(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"NodeNames": [], "FailedAndUnresolvableNodes": {"a": "no"}}`)
	}))
	defer server.Close()
	printed := func(options SchedulerOptions, edits ...string) string {
		options.URL, options.Domain = server.URL, placement.CurrentDomain
		return strings.NewReplacer(edits...).Replace(string(must(SchedulerConfig(options))))
	}
	managed, everyPod := SchedulerOptions{}, SchedulerOptions{EveryPod: true}
	const pending = `---
kind: Pod
metadata: {namespace: shop, name: db}
spec: {volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: fast}}}}]}
`
	const claimless = "---\nkind: Pod\nmetadata: {namespace: shop, name: db}\nspec: {volumes: [{name: data, persistentVolumeClaim: {claimName: gone}}]}\n"
	topolvm := class("topolvm.io")
	otherDriver := class("lvm.example.com") + `---
kind: CSIDriver
metadata: {name: lvm.example.com}
spec: {storageCapacity: true}
---
kind: CSIStorageCapacity
metadata: {namespace: lvm, name: a}
storageClassName: fast
nodeTopology: {matchLabels: {kubernetes.io/hostname: a}}
capacity: 1Gi
`
	for name, tc := range map[string]struct {
		config, snapshot string
		allowBypass, ok  bool
		want             string
	}{
		"no file":                  {snapshot: topolvm, want: "[problem] install"},
		"no evidence":              {config: printed(managed), snapshot: topolvm, ok: true, want: "[note] bypass: a snapshot allows no dry run"},
		"a pod that passes by":     {config: printed(managed), snapshot: topolvm + pending, want: "berth is not asked about them: shop/db"},
		"that, once it has failed": {config: printed(managed), snapshot: topolvm + pending + "status: {phase: Failed}", ok: true},
		"that, allowed":            {config: printed(managed), snapshot: topolvm + pending, allowBypass: true, ok: true, want: "not asked about them: shop/db"},
		"that, under every-pod":    {config: printed(everyPod), snapshot: topolvm + pending, ok: true, want: "[ok] ignorable"},
		"that, not routed":         {config: printed(SchedulerOptions{Name: "second"}), snapshot: topolvm + pending, want: "not asked about them"},
		"a claim of no class yet":  {config: printed(managed), snapshot: topolvm + claimless, ok: true},
		"another driver":           {config: printed(managed), snapshot: otherDriver, want: "[problem] bypass: StorageClass fast is not TopoLVM's"},
		"an immediate class":       {config: printed(everyPod), snapshot: strings.ReplaceAll(topolvm, "WaitForFirstConsumer", "Immediate"), ok: true, want: "fast binds at once"},
		"legacy, unannotated":      {config: printed(everyPod), snapshot: class("topolvm.cybozu.com"), want: "provisioner topolvm.cybozu.com, but USE_LEGACY is not set"},
		"every pod must wait":      {config: printed(everyPod, "ignorable: true", "ignorable: false"), snapshot: topolvm, want: "berth's own pods could not start"},
		"a second may wait":        {config: printed(SchedulerOptions{Name: "second"}), snapshot: topolvm, ok: true, want: "[ok] entry"},
		"default sampling":         {config: printed(managed), snapshot: topolvm, ok: true, want: "[ok] sampling"},
		"few candidates":           {config: printed(managed, "Percentage: 100", "Percentage: 99"), snapshot: topolvm, ok: true, want: "[note] preemption"},
		"a wrong filter verb":      {config: printed(everyPod, ": predicate", ": filter"), snapshot: topolvm, want: "Write filterVerb: predicate."},
		"no filter verb":           {config: printed(managed, "filterVerb: predicate", "filterVerb: ''"), snapshot: topolvm, want: "has no filterVerb"},
		"a bind verb":              {config: printed(managed, "preemptVerb", "bindVerb"), snapshot: topolvm, want: "Remove bindVerb"},
		"no scheme":                {config: printed(managed, "http://", ""), snapshot: topolvm, want: "leads nowhere"},
		"a value of a wrong type":  {config: printed(managed, "weight: 1", "weight: one"), snapshot: topolvm, want: "will not start with the given file: extenders.weight"},
		"a scheduler that is gone": {
			config: printed(everyPod), snapshot: topolvm + "---\nkind: Pod\nmetadata: {namespace: shop, name: db}\nspec: {schedulerName: berth-scheduler}",
			ok: true, want: "wait for berth-scheduler, and no such scheduler was found: shop/db",
		},
	} {
		s := &settings.Settings{Snapshot: write(t, "kind: Node\nmetadata: {name: a, labels: {kubernetes.io/hostname: a}}\n"+tc.snapshot)}
		options := Options{Settings: s, Cluster: must(inspect.Load(t.Context(), s)), AllowBypass: tc.allowBypass}
		if tc.config != "" {
			options.SchedulerConfig = write(t, tc.config)
		}
		expect(t, name, must(Examine(t.Context(), options)), tc.ok, tc.want)
	}
}

func TestVersionsOfTheSecondScheduler(t *testing.T) {
	for image, want := range map[string]string{
		"registry.k8s.io/kube-scheduler:v1.34.0":      "[ok]",
		"mirror:5000/kube-scheduler:1.34.1@sha256:ab": "[ok]",
		"kube-scheduler:v1.35.0":                      "[problem] version: the second scheduler is v1.35.0 and the API server is v1.34.3-eks-4096722; Kubernetes does not",
		"kube-scheduler:v1.33.9":                      "allows one minor version",
		"kube-scheduler:v1.32.9":                      "more than one minor version older",
		"kube-scheduler:latest":                       "[note]",
		"10.1.2.3:5000/kube-scheduler@sha256:ab":      "[note]",
	} {
		e := &examination{}
		e.checkVersion(&scheduler{image: image, deployment: &appsv1.Deployment{}}, "v1.34.3-eks-4096722")
		expect(t, image, &e.Report, want == "[ok]" || want == "[note]", want)
	}
}

func TestTheConfigFlagIsFollowedIntoAConfigMap(t *testing.T) {
	volume := func(items ...corev1.KeyToPath) []corev1.Volume {
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "map"}, Items: items}
		return []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
	}
	file := flagOf(corev1.Container{Command: []string{"kube-scheduler", "--config", "/etc/s/a.yaml"}}, "--config")
	for _, tc := range []struct {
		volumes            []corev1.Volume
		mount, under, want string
	}{
		{volume(), "/etc/s/", "", "a.yaml"},
		{volume(), "/etc/s/a.yaml", "b.yaml", "b.yaml"},
		{volume(corev1.KeyToPath{Key: "c", Path: "s/a.yaml"}), "/etc", "", "c"},
		{volume(), "/etc/s/a", "", ""},
	} {
		if _, key, found := mountedKey(tc.volumes, []corev1.VolumeMount{{Name: "v", MountPath: tc.mount, SubPath: tc.under}}, file); key != tc.want || found != (key != "") {
			t.Errorf("mounted at %s, the key is %q (%v), want %q", tc.mount, key, found, tc.want)
		}
	}
}

func TestIgnorableEntriesRunLast(t *testing.T) {
	for _, tc := range []struct {
		berthFirst, berthIgnorable, otherIgnorable, ok bool
	}{
		{ok: true},
		{berthFirst: true},
		{otherIgnorable: true},
		{berthFirst: true, berthIgnorable: true, ok: true},
		{berthFirst: true, berthIgnorable: true, otherIgnorable: true},
	} {
		entries, at := []configv1.Extender{{FilterVerb: "filter", Ignorable: tc.otherIgnorable}, {FilterVerb: "predicate", Ignorable: tc.berthIgnorable}}, 1
		if tc.berthFirst {
			entries, at = []configv1.Extender{entries[1], entries[0]}, 0
		}
		var e examination
		if e.checkOrder(entries, at); e.OK() != tc.ok {
			t.Errorf("%+v: got %v", tc, e.Findings)
		}
	}
}
