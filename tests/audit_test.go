package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// halfMade lists the Pending pods of two claims of which exactly one has a volume.
func halfMade(c *Cluster) (pods []string) {
	claims, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).List(c.T.Context(), metav1.ListOptions{})
	Must(c.T, err)
	made := map[string]int{}
	for _, claim := range claims.Items {
		if claim.Spec.VolumeName != "" {
			made["default/"+claim.Name[:len(claim.Name)-len("-0")]]++
		}
	}
	maps.DeleteFunc(made, func(_ string, count int) bool { return count != 1 })
	return slices.Sorted(maps.Keys(made))
}

func TestAuditNamesTheWedgedPodsAndItsValuesPreventThem(t *testing.T) {
	c := Start(t)
	t.Parallel()
	c.Kubectl("delete", "storageclasses", "--all").Expect(t, 0)
	c.AddClass(Class{Name: "network", Driver: "ebs.csi.aws.com"})
	c.AddNodes(Node{Name: "diskless", Unannotated: true})
	c.AddPods(Pod{Name: "web", On: "diskless"})
	Run(t, "audit", "--kubeconfig", c.Kubeconfig).Expect(t, 0, "berth would not help here")

	// A disk takes three claims, so one pod of each node is left with one.
	c.AddClass(Class{Name: "other", Driver: otherDriver, DeviceClass: "other", Published: true})
	c.AddNodes(Nodes(4, Node{Others: Disk{"other": 100}}, nil)...)
	c.Schedule(Scheduler{})
	c.Provision(quick)
	wave := func(prefix string) []Pod {
		return Pods(prefix, 12, Pod{Unmarked: true, Claims: []Claim{{Class: "other", GiB: 30}, {Class: "other", GiB: 30}}}, nil)
	}
	c.AddPods(wave("first")...)
	var report struct {
		Values     string
		WedgedPods []struct{ Name string }
	}
	Eventually(t, func() error {
		if room := c.MostRoom("other"); room >= 30*GiB {
			return fmt.Errorf("a node still has %d bytes", room)
		}
		Must(t, json.Unmarshal([]byte(Run(t, "audit", "--kubeconfig", c.Kubeconfig, "-o", "json").Stdout), &report))
		var named []string
		for _, pod := range report.WedgedPods {
			named = append(named, pod.Name)
		}
		if want := halfMade(c); len(want) < 4 || !slices.Equal(named, want) {
			return fmt.Errorf("audit names %v, want %v", named, want)
		}
		return nil
	})
	printed := Run(t, "audit", "--kubeconfig", c.Kubeconfig).Expect(t, 1, "steers only", "wedged pods", "other: reserves").Stdout
	_, values, _ := strings.Cut(printed, "\n# Values")

	c.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}`)
	c.Kubectl("create", "clusterrole", "reader", "--verb=list", "--resource=nodes,storageclasses").Expect(t, 0)
	c.Kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader").Expect(t, 0)
	Eventually(t, func() error {
		if got := Run(t, "audit", "--kubeconfig", c.KubeconfigOf("default", "reader")); got.Status != 0 ||
			!strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), "CI jobs, as you have no right to list pods") || strings.Contains(got.Stdout, "would not help") {
			return fmt.Errorf("with few rights: %v", got)
		}
		return nil
	})

	c.DeletePods(wave("first")...)
	c.WaitProvisioned()
	refused := c.OverCommits()
	installChart(c, "--values", WriteFile(t, "values.yaml", "# Values"+values))
	expectSchedulers(c, "berth-scheduler", wave("second")[0])
	c.AddPods(wave("second")...)
	scaleSet{Cluster: c, name: "second"}.settled("", 4, "out of VG free space")
	equal(t, "wedged pods", halfMade(c), nil)
	equal(t, "further refusals", c.OverCommits()-refused, 0)
	Run(t, "audit", "--kubeconfig", c.Kubeconfig).Expect(t, 0, "prevents over-commits", "lack only disk")
}
