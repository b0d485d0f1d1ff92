package schedulerfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func expect(t *testing.T, file, what string, got []Fault, want string) {
	t.Helper()
	if (want == "") != (len(got) == 0) || !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%s\nthe %s are %v, want %q", file, what, got, want)
	}
}

func TestEachFaultIsNamed(t *testing.T) {
	content, err := os.ReadFile("testdata/cases.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct{ File, Body, Plugin, Fault, Doubt string }
	if err := yaml.UnmarshalStrict(content, &cases); err != nil {
		t.Fatal(err)
	}
	for _, tc := range cases {
		if tc.Plugin != "" {
			tc.Body = "profiles: [{pluginConfig: [" + tc.Plugin + "]}]"
		}
		if tc.File == "" {
			tc.File = header + tc.Body
		}
		f, err := Parse([]byte(tc.File))
		if err != nil {
			t.Fatalf("%s\n%v", tc.File, err)
		}
		expect(t, tc.File, "faults", f.Faults, tc.Fault)
		expect(t, tc.File, "doubts", f.Doubts, tc.Doubt)
	}
}

func TestReadFindsTheConfiguration(t *testing.T) {
	configMap := func(name, content string) string {
		return fmt.Sprintf(`{"kind": "ConfigMap", "metadata": {"name": %q}, "data": {"other": "a: [", "scheduler.yaml": %q}}`, name, content)
	}
	utf16 := func(mark unicode.BOMPolicy, content string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, mark).NewEncoder().String(content)
		return encoded
	}
	faulty := header + "parallelism: 0"
	wrapped := configMap("a", faulty)
	for name, tc := range map[string]struct{ content, fault, err string }{
		"in a ConfigMap":                   {content: wrapped, fault: "parallelism is 0"},
		"in Talos's machine configuration": {content: "version: v1alpha1\ncluster: {token: secret, scheduler: {config: {parallelism: 0}}}\n---\nkind: Other", fault: "parallelism is 0"},
		"in Talos's own document":          {content: "cluster: {}\n---\nkind: KubeSchedulerConfig\nconfig: {parallelism: 0}", fault: "parallelism is 0"},
		"in a JSON patch for Talos":        {content: "[{op: add, path: /cluster/scheduler, value: {config: {parallelism: 0}}}]", fault: "parallelism is 0"},
		"from talosctl get":                {content: "metadata: {type: MachineConfigs.config.talos.dev}\nspec: 'cluster: {scheduler: {config: {parallelism: 0}}}'", fault: "parallelism is 0"},
		"Talos's with none":                {content: "cluster: {scheduler: {image: a}}", err: "under Talos's cluster.scheduler.config"},
		"in a List":                        {content: `{"kind": "List", "items": [{"kind": "Pod"}, ` + wrapped + `]}`, fault: "parallelism is 0"},
		"among documents":                  {content: "kind: Namespace\n---\n---\n" + wrapped, fault: "parallelism is 0"},
		"dumped by PowerShell":             {content: utf16(unicode.UseBOM, wrapped), fault: "parallelism is 0"},
		"UTF-16 with a mark":               {content: utf16(unicode.UseBOM, header)},
		"UTF-16 without one":               {content: utf16(unicode.IgnoreBOM, header), fault: "Save it as plain YAML in UTF-8"},
		"two that differ":                  {content: wrapped + "\n---\n" + configMap("b", header), err: `of ConfigMap "a", "scheduler.yaml" of ConfigMap "b"`},
		"a ConfigMap with none":            {content: configMap("a", "feed: sidecar"), err: `its kind is "ConfigMap"`},
		"another kind":                     {content: "kind: Pod", err: "is not a KubeSchedulerConfiguration"},
		"empty":                            {err: "it is empty"},
		"bad syntax":                       {content: header + "\tprofiles: []", err: "is neither YAML nor JSON"},
		"bad syntax, wrapped":              {content: configMap("a", header+"profiles: ["), err: "is neither YAML nor JSON"},
		"a List that has itself":           {content: "&list {kind: List, items: [*list]}", err: `its kind is "List"`},
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(tc.content), 0o600); err != nil {
			t.Fatal(err)
		}
		if f, err := Read(path); (err != nil) != (tc.err != "") || !strings.Contains(fmt.Sprint(err), tc.err) {
			t.Errorf("%s: the error is %v, want %q", name, err, tc.err)
		} else if err == nil {
			expect(t, name, "faults", f.Faults, tc.fault)
		}
	}
}

// The names are those of each version's default_plugins.go, with every feature gate on.
func TestDefaultPluginsOfEachVersionAreNoFault(t *testing.T) {
	const common = "SchedulingGates PrioritySort NodeUnschedulable NodeName TaintToleration NodeAffinity NodePorts NodeResourcesFit VolumeRestrictions " +
		"NodeVolumeLimits VolumeBinding VolumeZone PodTopologySpread InterPodAffinity DynamicResources DefaultPreemption " +
		"NodeResourcesBalancedAllocation ImageLocality DefaultBinder "
	for version, own := range map[string]string{
		"1.30": "EBSLimits GCEPDLimits AzureDiskLimits",
		"1.35": "GangScheduling NodeDeclaredFeatures",
		"1.37": "GangScheduling NodeDeclaredFeatures DeferredPodScheduling PodGroupPodsCount TopologyPlacementGenerator",
	} {
		plugins := "multiPoint: {enabled: [{name: " + strings.Join(strings.Fields(common+own), "}, {name: ") + "}]}"
		if version == "1.37" {
			plugins += ", podGroupPostFilter: {}"
		}
		f, err := Parse([]byte(header + "profiles: [{plugins: {" + plugins + "}}]"))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, version, "faults", f.Faults, "")
	}
}
