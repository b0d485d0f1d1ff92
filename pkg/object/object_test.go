package object

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/placement"
)

var examples = map[string]Object{
	`{"kind":"Node","apiVersion":"v1","metadata":{"name":"a","labels":{"zone":"z"},
		"annotations":{"capacity.topolvm.io/ssd":"5","capacity.topolvm.cybozu.com/hdd":"","other":"SECRET"}},"status":{"images":[]}}`: &Node{
		Key: Key{Name: "a"}, Labels: map[string]string{"zone": "z"},
		Capacity: map[string]string{"capacity.topolvm.io/ssd": "5", "capacity.topolvm.cybozu.com/hdd": ""},
	},
	`{"kind":"Pod","metadata":{"name":"p","namespace":"n","uid":"u","labels":{"runner-pod":"r","app":"SECRET"},
		"annotations":{"berth.local/same-node":"off","last-applied":"SECRET"}},
	  "spec":{"schedulerName":"s","volumes":[{"name":"tmp","emptyDir":{}},{"name":"d","persistentVolumeClaim":{"claimName":"c"}},
		{"name":"e","ephemeral":{"volumeClaimTemplate":{
			"metadata":{"annotations":{"volume.beta.kubernetes.io/storage-class":"old","note":"SECRET"}},"spec":{"resources":{"requests":{"storage":"1Ki"}}}}}}],
	  "containers":[
		{"env":[{"name":"ACTIONS_RUNNER_SAME_NODE_PREFERENCE","valueFrom":{"secretKeyRef":{"name":"SECRET"}}}],"args":["SECRET"]},
		{"env":[{"name":"TOKEN","value":"SECRET"},{"name":"ACTIONS_RUNNER_SAME_NODE_PREFERENCE","value":"true"}],
		 "resources":{"limits":{"topolvm.io/capacity":1}}}]}}`: &Pod{
		Key: Key{"n", "p"}, UID: "u", SchedulerName: "s", Runner: "r", SameNode: "off", Switch: new("true"),
		Volumes:   []PodVolume{{Name: "d", Claim: "c"}, {Name: "e", Template: &ClaimSpec{Class: new("old"), Size: 1024}}},
		Requested: []placement.Domain{placement.CurrentDomain},
		Detail:    &PodDetail{Labels: Labels{{"app", "SECRET"}, {"runner-pod", "r"}}},
	},
	`{"kind":"PersistentVolumeClaim","metadata":{"name":"c","ownerReferences":[{"kind":"Pod","uid":"u"}],
		"annotations":{"volume.kubernetes.io/selected-node":"a","volume.beta.kubernetes.io/storage-class":"old"}},
	  "spec":{"volumeName":"v","resources":{"requests":{"storage":"1e100"}},"dataSource":{"kind":"VolumeSnapshot","name":"s"}}}`: &Claim{
		Key: Key{"default", "c"}, OwnerUID: "u", SelectedNode: "a",
		ClaimSpec: ClaimSpec{Class: new("old"), Size: math.MaxUint64, Volume: "v", Source: &Source{KindVolumeSnapshot, Key{"default", "s"}}},
	},
	`{"kind":"StorageClass","metadata":{"name":"s","annotations":{"storageclass.kubernetes.io/is-default-class":"true"}},"provisioner":"topolvm.io",
	  "parameters":{"topolvm.io/device-class":"ssd","password":"SECRET"},"volumeBindingMode":"WaitForFirstConsumer"}`: &StorageClass{
		Key: Key{Name: "s"}, Provisioner: "topolvm.io", DeviceClass: "ssd", WaitForFirstConsumer: true, Default: true,
	},
	`{"kind":"CSIDriver","metadata":{"name":"d"},"spec":{"storageCapacity":true}}`: &Driver{Key{Name: "d"}, true},
	`{"kind":"CSIStorageCapacity","metadata":{"name":"c"},"storageClassName":"s","nodeTopology":{"matchLabels":{"k":"v"}},"maximumVolumeSize":"2Ki"}`: &Capacity{
		Key: Key{"default", "c"}, Class: "s", Topology: &metav1.LabelSelector{MatchLabels: map[string]string{"k": "v"}}, Bytes: 2048, Maximum: new(uint64(2048)),
	},
	`{"kind":"PersistentVolume","metadata":{"name":"v"},"spec":{"nodeAffinity":{"required":{"nodeSelectorTerms":[
		{"matchExpressions":[{"key":"topology.topolvm.cybozu.com/node","operator":"In","values":["a"]}]}]}}}}`: &Volume{Key: Key{Name: "v"}, Node: "a"},
	`{"kind":"PersistentVolume","metadata":{"name":"v","creationTimestamp":"2026-01-01T00:00:00Z","managedFields":[
		{"time":"2026-01-02T00:00:00Z","fieldsV1":{"f:spec":{"f:capacity":{"f:storage":{}}}}},{"time":"2026-01-03T00:00:00Z","fieldsV1":{"f:status":{}}}]},
	  "spec":{"storageClassName":"s","capacity":{"storage":"1Ki"},"claimRef":{"namespace":"n","name":"c","uid":"u"},"persistentVolumeReclaimPolicy":"Retain",
		"csi":{"volumeHandle":"SECRET"},"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"k","operator":"In","values":["a"]}]}]}}}}`: &Volume{
		Key: Key{Name: "v"}, Class: "s", Size: 1024, Sized: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC),
		Claim: Key{"n", "c"}, ClaimUID: "u", Retained: true, Label: Label{"k", "a"},
	},
	`{"kind":"PersistentVolumeClaim","metadata":{"name":"c","creationTimestamp":"2026-01-01T00:00:00Z"},
	  "status":{"capacity":{"storage":"1Ki"},"conditions":[{"type":"ControllerResizeError","status":"True","message":"SECRET"}]}}`: &Claim{
		Key: Key{"default", "c"}, Created: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Capacity: 1024, GrowthFailed: true,
	},
	`{"kind":"Pod","metadata":{"name":"p"},"spec":{"priority":7,"affinity":{"podAntiAffinity":{}}},"status":{"nominatedNodeName":"a"}}`: &Pod{
		Key: Key{"default", "p"}, Priority: 7, NominatedNode: "a", Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{}},
	},
	`{"kind":"Pod","metadata":{"name":"p"},"spec":{"overhead":{"cpu":"100m"},"nodeSelector":{"k":"v"},"tolerations":[{"key":"t"}],
		"initContainers":[{"restartPolicy":"Always","resources":{"requests":{"cpu":1}}},{"resources":{"requests":{"cpu":"0.5","memory":"3Ki"}}}],
		"containers":[{"name":"a","resources":{"requests":{"cpu":"1","memory":"1Ki","other":"1e999999999"}}}]},
	  "status":{"phase":"Failed","containerStatuses":[{"name":"a","resources":{"requests":{"cpu":"2"}}}]}}`: &Pod{
		Key: Key{"default", "p"}, Requests: Resources{3100, 3072}, Finished: true, NodeSelector: map[string]string{"k": "v"}, Tolerations: []corev1.Toleration{{Key: "t"}},
		Detail: &PodDetail{Other: []Amount{{"other", mostOfAResource}}},
	},
	`{"kind":"Pod","metadata":{"name":"p","ownerReferences":[{"kind":"Job","controller":true},{"kind":"Other"}]},
	  "spec":{"schedulingGates":[{"name":"SECRET"}],"resourceClaims":[{"name":"gpu"}],"containers":[{"ports":[{"hostPort":80}]}]},
	  "status":{"conditions":[{"type":"PodScheduled","status":"False","message":"SECRET"}]}}`: &Pod{
		Key: Key{"default", "p"}, Detail: &PodDetail{Controller: "Job", HostPorts: true, Ports: []corev1.ContainerPort{{HostPort: 80}}, DeviceClaims: true, Waiting: &Waiting{[]string{"SECRET"}, "SECRET"}},
	},
	`{"kind":"StatefulSet","apiVersion":"apps/v1","metadata":{"name":"db"},"spec":{"replicas":3,
		"template":{"metadata":{"labels":{"app":"SECRET"}},"spec":{"containers":[{"resources":{"limits":{"cpu":"1"}}}]}},
		"volumeClaimTemplates":[{"metadata":{"name":"data"},"spec":{"resources":{"requests":{"storage":"1Ki"}}}}]}}`: &StatefulSet{
		Key: Key{"default", "db"}, Replicas: 3, Claims: []PodVolume{{Name: "data", Template: &ClaimSpec{Size: 1024}}},
		Pod: &Pod{Key: Key{"default", "db"}, Requests: Resources{MilliCPU: 1000}, Detail: &PodDetail{Labels: Labels{{"app", "SECRET"}}}},
	},
	`{"kind":"StorageClass","metadata":{"name":"s"},"allowedTopologies":[{"matchLabelExpressions":[{"key":"zone","values":["z"]}]}]}`: &StorageClass{
		Key: Key{Name: "s"}, Topologies: &Topologies{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: "zone", Values: []string{"z"}}}}},
	},
	`{"kind":"Node","metadata":{"name":"a"},"spec":{"unschedulable":true,"taints":[{"key":"t","effect":"NoSchedule"}]},"status":{"allocatable":{"cpu":"1e99","memory":"1Ki"}}}`: &Node{
		Key: Key{Name: "a"}, Allocatable: Resources{mostOfAResource, 1024}, Taints: []corev1.Taint{{Key: "t", Effect: corev1.TaintEffectNoSchedule}}, Unschedulable: true,
	},
	`{"kind":"Outage","metadata":{"name":"VolumeSnapshot"}}`:                                                          &Outage{Key{Name: "VolumeSnapshot"}},
	`{"kind":"VolumeSnapshot","metadata":{"name":"s","uid":"u"},"spec":{"source":{"persistentVolumeClaimName":"c"}}}`: &VolumeSnapshot{Key: Key{"default", "s"}, UID: "u", Claim: "c"},
	`{"kind":"LogicalVolume","metadata":{"name":"snapshot-u"},"spec":{"nodeName":"a","source":"v"}}`:                  &LogicalVolume{Key: Key{Name: "snapshot-u"}, Node: "a"},
	`{"kind":"VolumeSnapshotContent","metadata":{"name":"c"},"spec":{"source":{"snapshotHandle":"h"}}}`:               &SnapshotContent{Key: Key{Name: "c"}, Handle: "h"},
	`{"kind":"StorageClass","metadata":{"name":"s"},"provisioner":"p","parameters":{"thinProvision":"yes","volGroup":"vg","vgpattern":".*","fsType":"xfs"}}`: &StorageClass{
		Key: Key{Name: "s"}, Provisioner: "p", FSType: "xfs", Thin: "yes", Disk: Parameter{"volgroup", "vg"},
	},
	`{"kind":"PersistentVolumeClaim","metadata":{"name":"c"},"spec":{"volumeMode":"Block","accessModes":["ReadWriteOnce"],"dataSourceRef":{"kind":"Import","name":"SECRET"}}}`: &Claim{
		Key: Key{"default", "c"}, ClaimSpec: ClaimSpec{Populated: true, Block: true, Terms: &Terms{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}}},
	},
	`{"kind":"PersistentVolume","metadata":{"name":"v","labels":{"k":"v"}},"spec":{"storageClassName":"s"},"status":{"phase":"Available"}}`: &Volume{
		Key: Key{Name: "v"}, Class: "s", Offer: &Offer{Labels: map[string]string{"k": "v"}},
	},
	`{"kind":"PersistentVolume","metadata":{"name":"v"},"spec":{"storageClassName":"s"},"status":{"phase":"Failed"}}`: &Volume{Key: Key{Name: "v"}, Class: "s"},
	`{"kind":"Service","metadata":7}`:                                       nil,
	`{"kind":"Node","apiVersion":"longhorn.io/v1","metadata":{"name":"a"}}`: nil,
}

func TestDecodeKeepsOnlyWhatIsUsed(t *testing.T) {
	for data, want := range examples {
		got, err := Decode([]byte(data))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", data, err, diff)
		} else if got != nil && bytes.Contains(Encode(got), []byte("SECRET")) {
			t.Errorf("trimming left %s", Encode(got))
		}
	}
}

func TestDecodeNamesTheCause(t *testing.T) {
	for data, want := range map[string]string{
		`[]`:                        "not a Kubernetes object",
		`{"metadata":{"name":"a"}}`: "no kind",
		`{"kind":"Node"}`:           "metadata.name is missing",
		`{"kind":"Node","metadata":{"name":"a","labels":[]}}`:                                                       "metadata.labels: a JSON array",
		`{"kind":"PersistentVolumeClaim","metadata":{"name":"a"},"spec":{"resources":{"requests":{"storage":-1}}}}`: `storage: "-1"`,
	} {
		if _, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
}

var onlyRead = cmp.Options{
	cmpopts.IgnoreTypes(&PodDetail{}, &NodeDetail{}), cmpopts.IgnoreFields(Claim{}, "Deleting"),
	cmp.Comparer(func(a, b *StatefulSet) bool { return a.Key == b.Key }),
}

// FuzzDecode checks that whatever is read survives being sent on.
func FuzzDecode(f *testing.F) {
	for data := range examples {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ReadDump(bytes.NewReader(data))
		first, err := Decode(data)
		if first == nil || err != nil {
			return
		}
		second, err := Decode(Encode(first))
		if diff := cmp.Diff(first, second, cmpopts.EquateEmpty(), onlyRead); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", Encode(first), err, diff)
		}
	})
}
