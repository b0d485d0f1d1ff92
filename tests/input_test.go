package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	. "github.com/berth/berth/tests/internal/cluster"
)

func TestKubectlsHabits(t *testing.T) {
	c := start(t)
	c.AddNodes(Node{Name: "a", Disk: SSD(100)})
	c.Kubectl("create", "namespace", "shop").Expect(t, 0)
	// No pod has a node, so cluster-info dump reaches for no kubelet.
	c.AddPods(Pod{Name: "db", Namespace: "shop"}, Pod{Name: "web", Claims: Claims(10)})
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	Must(t, err)
	config.Contexts["shopping"] = config.Contexts[config.CurrentContext].DeepCopy()
	config.Contexts["shopping"].Namespace = "shop"
	folder := t.TempDir()
	kubeconfig := filepath.Join(folder, "kubeconfig")
	Must(t, clientcmd.WriteToFile(*config, kubeconfig))
	for _, name := range []string{"kubectl-berth", "kubectl_complete-berth"} {
		Must(t, os.Symlink(Binary(t), filepath.Join(folder, name)))
	}
	kubectl := func(line string, more ...string) Outcome {
		args := append(append([]string{Program(t, "kubectl")}, strings.Fields(line)...), more...)
		return Command{Args: args, Env: []string{"PATH=" + folder, "KUBECONFIG=" + kubeconfig, "HOME=" + folder}}.Run(t)
	}

	fits(t, kubectl("berth").Expect(t, 0, "Usage: kubectl berth [command]"))
	fits(t, kubectl("berth nodes --help").Expect(t, 0, "Examples: kubectl berth nodes"))
	kubectl("berth --listen=127.0.0.1:0").Expect(t, 2, "unknown flag")
	kubectl("berth explain pod/db -n shop").Expect(t, 0, "shop/db")
	kubectl("berth explain db --context shopping").Expect(t, 0, "shop/db")
	kubectl("berth explain db").Expect(t, 2, `but there is "shop/db"`)
	kubectl("berth nodes --context nowhere").Expect(t, 2, `"nowhere" does not exist`)
	for line, want := range map[string]string{
		"explain": "web", "explain -n shop": "db", "explain --context shopping": "db", "drain-check": "a", "fit --storage-class": "ssd",
		"nodes -n": "shop", "doctor --context": "shopping", "nodes -o": "json",
	} {
		if got := kubectl("__complete berth "+line, "").Expect(t, 0).Stdout; !strings.Contains("\n"+got, "\n"+want+"\n") {
			t.Errorf("%s is completed with %q, want %s", line, got, want)
		}
	}
	Run(t, "completion", "bash").Expect(t, 0, "__start_berth")

	piped := func(dump string, args ...string) Outcome {
		return Command{Args: append([]string{Binary(t), "--snapshot=-"}, args...), Stdin: strings.NewReader(dump)}.Run(t)
	}
	storage := kubectl("get pvc,sc -A -o yaml").Expect(t, 0).Stdout
	want := kubectl("berth nodes -o json").Expect(t, 0).Stdout
	for _, format := range []string{"json", "yaml"} {
		dump := kubectl("cluster-info dump -A -o "+format).Expect(t, 0, "==== START logs").Stdout
		piped(dump, "explain", "default/web").Expect(t, 2, "kubectl get persistentvolumeclaims")
		piped(dump+storage, "explain", "default/web").Expect(t, 0, "default/web")
		equal(t, "nodes from cluster-info dump", piped(dump+storage, "nodes", "-o", "json").Stdout, want)

		saved := t.TempDir()
		kubectl("cluster-info dump -A -o "+format, "--output-directory", saved).Expect(t, 0)
		Must(t, os.WriteFile(filepath.Join(saved, "storage.yaml"), []byte(storage), 0o600))
		Run(t, "explain", "default/web", "--snapshot", saved).Expect(t, 0, "default/web")
	}
}
