package inspect

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/settings"
)

// A scene is objects in YAML's flow style. The builders' last arguments are further fields.
type scene []string

func (s scene) open(t *testing.T, options Options) *Cluster {
	t.Helper()
	return s.openWith(t, options, nil)
}

func (s scene) openWith(t *testing.T, options Options, variables map[string]string) *Cluster {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dump.yaml")
	if err := os.WriteFile(path, []byte("---\n"+strings.Join(s, "\n---\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := settings.Sources{Variables: variables}.Load()
	if err != nil {
		t.Fatal(err)
	}
	loaded.Snapshot = path
	c, err := Open(t.Context(), loaded, options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// fitAndDrain counts copies of an object, and checks a drain of node a.
func (s scene) fitAndDrain(t *testing.T, like string) (*FitReport, *DrainReport) {
	t.Helper()
	c := s.open(t, Options{})
	counted, fitErr := c.FitLike(like, false)
	drained, drainErr := c.DrainCheck("a", false)
	if fitErr != nil || drainErr != nil {
		t.Fatal(fitErr, drainErr)
	}
	return counted, drained
}

func fields(more []string) string { return strings.Join(more, ", ") }

const (
	ssdClass = `{kind: StorageClass, metadata: {name: ssd}, provisioner: topolvm.io, parameters: {topolvm.io/device-class: ssd}, volumeBindingMode: WaitForFirstConsumer}`
	lvmClass = `{kind: StorageClass, metadata: {name: lvm}, provisioner: local.csi.openebs.io, volumeBindingMode: WaitForFirstConsumer}`
	gpuClass = `{kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}`
	deleted  = `deletionTimestamp: "2020-01-01T00:00:00Z"`
	longAgo  = `creationTimestamp: "2020-01-01T00:00:00Z"`
)

func ssdOf(provisioner string) string {
	return fmt.Sprintf(`{kind: StorageClass, metadata: {name: ssd}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}`, provisioner)
}

func lvmDriver(tracks bool) string {
	return fmt.Sprintf(`{kind: CSIDriver, metadata: {name: local.csi.openebs.io}, spec: {storageCapacity: %v}}`, tracks)
}

func lvmCapacity(node string, gib int) string {
	return fmt.Sprintf(`{kind: CSIStorageCapacity, metadata: {name: %s}, storageClassName: lvm, capacity: %dGi, nodeTopology: {matchLabels: {host: %[1]s}}}`, node, gib)
}

// nodeWith has 4 CPUs and takes 10 pods. Its zone is the first letter of its name.
func nodeWith(name string, gib int, spec ...string) string {
	return fmt.Sprintf(`{kind: Node, metadata: {name: %s, labels: {host: %[1]s, zone: %.1[1]s}, annotations: {capacity.topolvm.io/ssd: %dGi}},
  spec: {%s}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}}}`, name, gib, fields(spec))
}

func withGPU(node string) string {
	return strings.Replace(node, "pods: 10", "pods: 10, example.com/gpu: 1", 1)
}

func claimOf(name, class string, gib int, metadata ...string) string {
	return fmt.Sprintf(`{kind: PersistentVolumeClaim, metadata: {name: %s, %s}, spec: %s}`, name, fields(metadata), claimSpec(class, gib))
}

func claimSpec(class string, gib int) string {
	return fmt.Sprintf(`{storageClassName: %q, resources: {requests: {storage: %dGi}}}`, class, gib)
}

func sentTo(node string) string {
	return "annotations: {volume.kubernetes.io/selected-node: " + node + "}"
}

func volumeOn(name, class string, gib int, key, value string, spec ...string) string {
	return fmt.Sprintf(`{kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %s, capacity: {storage: %dGi},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}, %s}}`, name, class, gib, key, value, fields(spec))
}

// boundOn is a claim of 10Gi and its volume.
func boundOn(name, class, key, value string) string {
	return fmt.Sprintf(`{kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {storageClassName: %s, volumeName: pv-%[1]s, resources: {requests: {storage: 10Gi}}}}`, name, class) +
		"\n---\n" + volumeOn("pv-"+name, class, 10, key, value, "claimRef: {namespace: default, uid: u, name: "+name+"}")
}

type podOf struct {
	name, on, cpu          string
	claims                 []string
	ephemeral              int
	metadata, spec, status string
}

func (p podOf) String() string {
	var volumes []string
	for _, claim := range p.claims {
		volumes = append(volumes, fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}", claim))
	}
	if p.ephemeral > 0 {
		volumes = append(volumes, "{name: tmp, ephemeral: {volumeClaimTemplate: {spec: "+claimSpec("ssd", p.ephemeral)+"}}}")
	}
	return fmt.Sprintf(`{kind: Pod, metadata: {name: %s, labels: {app: %.2[1]s}, %s}, status: {%s},
  spec: {nodeName: %q, volumes: [%s], containers: [{resources: {requests: {cpu: %q}}}], %s}}`,
		cmp.Or(p.name, "db"), p.metadata, p.status, p.on, fields(volumes), cmp.Or(p.cpu, "0"), p.spec)
}

// apartFrom is an anti-affinity to the pods whose names begin with two letters.
func apartFrom(app, key string, more ...string) string {
	return fmt.Sprintf(`affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}, %s}]}}`,
		key, app, fields(more))
}

// expectWords ignores where lines break.
func expectWords(t *testing.T, report interface{ Print(io.Writer) error }, phrases ...string) string {
	t.Helper()
	var out strings.Builder
	if err := report.Print(&out); err != nil {
		t.Fatal(err)
	}
	words := strings.Join(strings.Fields(out.String()), " ")
	for _, phrase := range phrases {
		if !strings.Contains(words, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, out.String())
		}
	}
	t.Log("\n" + out.String())
	return words
}
