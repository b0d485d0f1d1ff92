package tests

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

func printedConfig(t *testing.T, url string, flags ...string) string {
	t.Helper()
	return Run(t, append([]string{"scheduler-config", "--url", url}, flags...)...).Expect(t, 0).Stdout
}

func TestDoctorFindsPlantedFaults(t *testing.T) {
	c := start(t)
	c.Kubectl("apply", "-k", "../config/base").Expect(t, 0)
	c.AddNodes(two(10, 10)...)
	c.AddPods(Pod{Name: "waiting", Claims: Claims(1)})
	b := c.Berth()
	good := printedConfig(t, b.URL, "--same-node")
	edited := func(old, replacement string) string {
		if !strings.Contains(good, old) {
			t.Fatalf("the printed config has no %q", old)
		}
		return strings.ReplaceAll(good, old, replacement)
	}
	doctor := func(config string, env []string, flags ...string) Outcome {
		args := []string{Binary(t), "doctor", "--kubeconfig", c.Kubeconfig, "--scheduler-config", WriteFile(t, "scheduler.yaml", config)}
		return fits(t, Command{Args: append(args, flags...), Env: env}.Run(t))
	}
	everyPod := printedConfig(t, b.URL, "--every-pod")
	equal(t, "notes on a sound installation", strings.Contains(
		doctor(everyPod, nil, "--lease=berth-system/berth", "--wake-object=berth-system/berth-wake").Expect(t, 0, "[ok] url", "[ok] rbac").Stdout, "[note]"), false)

	unwaking := Serve(t, nil, "--feed=informer", "--kubeconfig", c.Kubeconfig)
	unwaking.WaitReady()
	refusesNames := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }))
	defer refusesNames.Close()
	for _, tc := range []struct {
		config     string
		env, flags []string
		want       string
	}{
		// topolvm/topolvm#235
		{config: "kind: KubeSchedulerConfiguration", want: "entry: kube-scheduler has no extender entry for berth, so pods that request topolvm.io/capacity stay Pending: default/waiting"},
		{config: edited(b.URL, "http://"+FreeAddress(t)), want: "is unreachable"},
		{config: edited(b.URL, Serve(t, nil).URL), want: "has no snapshot, so it cannot answer node names"},
		{config: edited(b.URL, refusesNames.URL), want: "cannot answer node names: it answered 400"},
		{config: edited(b.URL, Serve(t, nil, "--feed=sidecar").URL), want: "no snapshot has arrived yet"},
		{config: edited("percentageOfNodesToScore: 100", ""), want: "[problem] sampling"},
		{config: edited("  schedulerName:", "  percentageOfNodesToScore: 10\n  schedulerName:"), want: "[problem] sampling"},
		{config: edited("  ignorable: true", "  filterVerb: filter"), want: "berth is not the last filter"},
		{config: edited("  preemptVerb:", "  ignorable: true\n  preemptVerb:"), want: "the entry is ignorable"},
		{config: edited("ignoredByScheduler: true", "ignoredByScheduler: false"), want: "Set ignoredByScheduler: true"},
		{config: edited("  ignorable: true", "  managedResources: [{name: topolvm.io/capacity}]"), want: "two entries manage"},
		{config: edited("topolvm.io", "topolvm.cybozu.com"), want: "the entry does not manage topolvm.io/capacity"},
		{config: edited(b.URL, Serve(t, []string{"USE_LEGACY=1"}).URL), want: "pays no heed to capacity.topolvm.io/"},
		{config: good, env: []string{"USE_LEGACY=false"}, want: "but USE_LEGACY is set"},
		{config: good, flags: []string{"--service-account=default/default"}, want: "may not list csidrivers, watch csidrivers"},
		{config: good, flags: []string{"--lease=berth-system/other"}, want: "may not get leases, update leases"},
		{config: good, flags: []string{"--route-lease=kube-system/other"}, want: "may not get leases"},
		{config: edited("prioritizeVerb: prioritize", "prioritizeVerb: priorities"), want: `berth has no route for prioritizeVerb "priorities"`},
		{config: everyPod, flags: []string{"--url", unwaking.URL}, want: "Set wake-object"},
		{config: printedConfig(t, Serve(t, nil).URL, "--compat", "--scheduler-name=second"), want: "knows no claims"},
	} {
		doctor(tc.config, tc.env, append(tc.flags, "--allow-bypass")...).Expect(t, 1, tc.want, "Fix:")
	}

	// topolvm/topolvm#1101
	c.Kubectl("annotate", "node/a", "--overwrite", "capacity.topolvm.io/ssd=18446744073709551000", "capacity.topolvm.io/hdd=plenty").Expect(t, 0)
	doctor(everyPod, nil).Expect(t, 1, "absurd free space lets every pod pass: a (16Ei of ssd)", "are not sizes: a (hdd)")
	c.Kubectl("annotate", "nodes", "--all", "capacity.topolvm.io/ssd-", "capacity.topolvm.io/hdd-", "capacity.topolvm.cybozu.com/ssd=1").Expect(t, 0)
	doctor(everyPod, nil).Expect(t, 1, "nodes use the legacy prefix", "Set USE_LEGACY=true")
	doctor("kind: Pod", nil).Expect(t, 2, "is not a KubeSchedulerConfiguration")
}

func TestDoctorJudgesFilesAsKubeSchedulerDoes(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("../pkg/internal/schedulerfile/testdata/cases.yaml")
	Must(t, err)
	var cases []struct{ File, Body, Plugin string }
	Must(t, yaml.Unmarshal(content, &cases))
	files := []string{printedConfig(t, "http://berth", "--same-node"), printedConfig(t, "http://berth", "--every-pod", "--scheduler-name=second")}
	for _, tc := range cases {
		if tc.Plugin != "" {
			tc.Body = "profiles: [{pluginConfig: [" + tc.Plugin + "]}]"
		}
		if tc.File == "" {
			tc.File = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n" + tc.Body
		}
		files = append(files, tc.File)
	}

	snapshot, b := WriteFile(t, "snapshot.yaml", "kind: Node\nmetadata: {name: a}"), Serve(t, nil)
	// With --write-config-to, kube-scheduler builds its plugins and exits before it calls an API server.
	nowhere, written := "http://"+FreeAddress(t), filepath.Join(t.TempDir(), "written.yaml")
	for _, file := range files {
		path := WriteFile(t, "scheduler.yaml", file)
		scheduler := Command{Args: []string{Program(t, "kube-scheduler"), "--config", path, "--master", nowhere, "--secure-port=0", "--write-config-to", written}}.Run(t)
		doctor := Run(t, "doctor", "--snapshot", snapshot, "--scheduler-config", path, "--url", b.URL, "-o", "json")
		type finding struct{ Check, Status string }
		var report struct{ Findings []finding }
		if err := json.Unmarshal([]byte(doctor.Stdout), &report); err != nil {
			t.Fatalf("%s\n%v", file, doctor)
		}
		wrong := finding{"config", "ok"}
		if scheduler.Status == 0 {
			wrong.Status = "problem"
		}
		if slices.Contains(report.Findings, wrong) {
			t.Errorf("%s\ndoctor says %q, and kube-scheduler: %v", file, wrong.Status, scheduler)
		}
	}
}
