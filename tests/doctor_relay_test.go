package tests

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

const staticPodFile = "../config/static-pod/berth-relay.yaml"

// The relay is run with the static pod's own arguments, and doctor reaches it both by the entry's URL and through the API server.
func TestDoctorNamesARelayThatFails(t *testing.T) {
	t.Parallel()
	if !Isolated(t) {
		return
	}
	c := Start(t)
	c.AddNodes(two(10, 10)...)
	c.Kubectl("apply", "-k", "../config/base").Expect(t, 0)
	b := c.Berth("BERTH_EXTENDER_TOKEN_FILE=" + WriteFile(t, "token", "right"))
	c.Kubectl("create", "--validate=strict", "-f", staticPodFile).Expect(t, 0)
	setReady := func(ready bool) {
		c.Kubectl("patch", "-n", "kube-system", "pod/berth-relay", "--subresource=status", "--type=merge",
			fmt.Sprintf(`--patch={"status": {"podIP": %q, "containerStatuses": [{"name": "relay", "ready": %t}]}}`, PodIP, ready)).Expect(t, 0)
	}
	const url = "http://127.0.0.1:9254"
	run := func(token string, flags ...string) *Process {
		args := append([]string{Binary(t)}, readYAML[corev1.Pod](t, staticPodFile).Spec.Containers[0].Args...)
		relay := Spawn(t, nil, append(append(args, "--upstream", b.URL, "--extender-token-file", WriteFile(t, "token", token)), flags...)...)
		WaitOK(t, url+"/health/liveness")
		setReady(true)
		return relay
	}
	check := func(flags ...string) Outcome {
		return doctorOf(t, c)("--scheduler-config", WriteFile(t, "scheduler.yaml", printedConfig(t, url, append(flags, "--every-pod")...)))
	}
	const inPod, atURL = "relay: the relay in pod kube-system/berth-relay ", "relay: the relay at " + url + " "

	setReady(false)
	check("--relay").Expect(t, 1, "[problem] "+inPod+"is down", "[problem] "+atURL+"is down")

	relay := run("right")
	check("--relay").Expect(t, 0, "[ok] "+inPod+"reaches berth", "[ok] "+atURL+"reaches berth")
	check().Expect(t, 1, "the entry leads to a relay, but is ignorable")
	relay.Stop()

	relay = run("wrong")
	eventuallySays(t, inPod+"has the wrong token", func() Outcome { return check("--relay") }).Expect(t, 1, atURL+"has the wrong token, or none, so pods with claims wait")
	relay.Stop()

	run("right", "--outage-grace=1s")
	b.Kill()
	eventuallySays(t, "so it is passing pods without berth", func() Outcome { return check("--relay") }).Expect(t, 1, inPod+"has not reached berth")
}

func TestKubeadmPatchProbesTheStaticPodsRelay(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("../config/static-pod/patches/kube-scheduler.yaml")
	Must(t, err)
	patch, err := yaml.YAMLToJSON(file)
	Must(t, err)
	const scheduler = `{"spec":{"containers":[{"name":"kube-scheduler","image":"scheduler","livenessProbe":{"httpGet":{"path":"/livez","port":10259,"scheme":"HTTPS"}}}]}}`
	patched, err := strategicpatch.StrategicMergePatch([]byte(scheduler), patch, corev1.Pod{})
	Must(t, err)
	var pod corev1.Pod
	Must(t, yaml.UnmarshalStrict(patched, &pod))

	relay, got := readYAML[corev1.Pod](t, staticPodFile).Spec.Containers[0], pod.Spec.Containers[0].LivenessProbe.HTTPGet
	equal(t, "the scheduler's probe", []string{string(got.Scheme), got.Path}, []string{"HTTP", relay.LivenessProbe.HTTPGet.Path})
	equal(t, "the relay listens there", strings.Contains(strings.Join(relay.Args, " "), "--listen="+net.JoinHostPort(got.Host, got.Port.String())), true)
}
