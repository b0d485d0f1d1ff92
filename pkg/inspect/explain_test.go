package inspect

import (
	"slices"
	"strings"
	"testing"
)

// dbPod has the claim "data".
func dbPod(p podOf) string {
	p.claims = append(p.claims, "data")
	return p.String()
}

func told(message string) string {
	return dbPod(podOf{status: `conditions: [{type: PodScheduled, status: "False", message: '` + message + `'}]`})
}

func near(app, key string) string { return strings.Replace(apartFrom(app, key), "Anti", "", 1) }

func spreadOver(keys ...string) string {
	for i, key := range keys {
		keys[i] = "{topologyKey: " + key + ", maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: db}}}"
	}
	return "topologySpreadConstraints: [" + fields(keys) + "]"
}

func withPort(name, on, port string) string {
	return strings.Replace(dbPod(podOf{name: name, on: on}), "containers: [{", "containers: [{ports: [{"+port+"}], ", 1)
}

// Each scene is laid over two nodes, of which only a has the disk for db's claim.
var usual = scene{ssdClass, nodeWith("a", 100), nodeWith("b", 10), claimOf("data", "ssd", 50), dbPod(podOf{})}

func explainDB(t *testing.T, s scene) *ExplainReport {
	t.Helper()
	report, err := slices.Concat(usual, s).open(t, Options{}).Explain("db", false)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestExplainNamesTheCauseAndTheRemedy(t *testing.T) {
	const immediate = `{kind: StorageClass, metadata: {name: ssd}, provisioner: topolvm.io, parameters: {topolvm.io/device-class: ssd}}`
	for name, c := range map[string]struct {
		scene         scene
		cause, remedy string
	}{
		"selected node deleted": {scene{claimOf("data", "ssd", 50, sentTo("gone"))}, "sent to node gone, which no longer exists", "selected-node-"},
		"volume's node deleted": {scene{boundOn("data", "ssd", "host", "gone")}, "on node gone, which no longer exists", "the data is lost"},
		"volume's zone empty":   {scene{boundOn("data", "ebs", "zone", "z")}, "no node matches the node affinity", "Add a node"},
		"volume deleted": {
			scene{volumeOn("other", "x", 1, "host", "a"), `{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: v}}`}, "volume v, which does not exist", "Restore",
		},
		"class without capacity": {scene{lvmClass, lvmDriver(true), claimOf("data", "lvm", 50)}, "lvm has no CSIStorageCapacity", "--enable-capacity"},
		"node without capacity": {
			scene{lvmClass, lvmDriver(true), lvmCapacity("b", 10), claimOf("data", "lvm", 50)}, "no CSIStorageCapacity for StorageClass lvm, on 1 node", "a has no CSIStorageCapacity",
		},
		"legacy names": {scene{ssdOf("topolvm.cybozu.com")}, "cannot steer", "USE_LEGACY"},
		"immediate":    {scene{immediate}, "Immediate", "WaitForFirstConsumer"},
		"immediate, and made on a full node": {
			scene{immediate, boundOn("data", "ssd", "host", "a"), dbPod(podOf{cpu: "5"})}, "not enough CPU", "WaitForFirstConsumer",
		},
		"no room beside a bound claim": {
			scene{boundOn("log", "ssd", "host", "b"), dbPod(podOf{claims: []string{"log"}})},
			"default/log has its volume on b, and that node is ruled out (out of VG free space", "Free or add disk",
		},
		"volumes on two nodes": {
			scene{boundOn("log", "ssd", "host", "b"), boundOn("data", "ssd", "host", "a"), dbPod(podOf{claims: []string{"log"}})}, "no one node", "delete pvc data --wait",
		},
		"cordon":                {scene{nodeWith("a", 100, "unschedulable: true")}, "a, the only node with disk for it, is ruled out (cordoned)", "kubectl uncordon a"},
		"taint":                 {scene{nodeWith("a", 100, "taints: [{key: gpu, effect: NoExecute}]")}, "taint gpu:NoExecute", "toleration"},
		"a node on its way out": {scene{nodeWith("a", 100, "taints: [{key: ToBeDeletedByClusterAutoscaler, value: '1', effect: NoSchedule}]")}, "taint ToBe", "with any local volumes"},
		"out of service":        {scene{nodeWith("a", 100, "taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]")}, "out-of-service", "Bring node a back"},
		"selector":              {scene{dbPod(podOf{spec: "nodeSelector: {zone: b}"})}, "nodeSelector", "Widen"},
		"topologies":            {scene{strings.TrimSuffix(ssdClass, "}") + ", allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [b]}]}]}"}, "allowedTopologies", "include a"},
		"CPU":                   {scene{podOf{name: "big", on: "a", cpu: "3500m"}.String(), dbPod(podOf{cpu: "1"})}, "not enough CPU", "500m is left"},
		"CPU, nominated":        {scene{podOf{name: "big", cpu: "4", status: "nominatedNodeName: a"}.String(), dbPod(podOf{cpu: "1"})}, "not enough CPU", "Lower"},
		"CPU, on its way": {
			scene{claimOf("c", "ssd", 1, sentTo("a")), podOf{name: "big", cpu: "4", claims: []string{"c"}}.String(), dbPod(podOf{cpu: "1"})}, "not enough CPU", "Lower",
		},
		"a device":                   {scene{dbPod(podOf{spec: "overhead: {example.com/gpu: 1}"})}, "not enough example.com/gpu", "kubectl get deviceclasses"},
		"a device of no DeviceClass": {scene{gpuClass, dbPod(podOf{spec: "overhead: {example.com/fpga: 1}"})}, "not enough example.com/fpga", "a has no example.com/fpga at all"},
		"a device plugin goes before DRA": {
			scene{gpuClass, withGPU(nodeWith("a", 100)), dbPod(podOf{spec: "overhead: {example.com/gpu: 2}"})},
			"not enough example.com/gpu", "Lower",
		},
		"a device that one node has": {
			scene{withGPU(nodeWith("b", 100)), podOf{name: "web", on: "b", spec: "overhead: {example.com/gpu: 1}"}.String(), dbPod(podOf{spec: "overhead: {example.com/gpu: 1}"})},
			"not enough example.com/gpu", "move other pods off b",
		},
		"own anti-affinity":       {scene{podOf{name: "web", on: "a"}.String(), dbPod(podOf{spec: apartFrom("we", "host")})}, "anti-affinity on host", "default/web"},
		"another's anti-affinity": {scene{nodeWith("a2", 0), podOf{name: "web", on: "a2", spec: apartFrom("db", "zone")}.String()}, "anti-affinity on zone", "default/web"},
		"anti-affinity across namespaces": {
			scene{podOf{name: "web", on: "a", metadata: "namespace: x", spec: apartFrom("db", "host", "namespaceSelector: {}")}.String()}, "anti-affinity", "x/web",
		},
		"a namespace's labels": {
			scene{`{kind: Namespace, metadata: {name: x, labels: {team: x}}}`, podOf{name: "web", on: "a", metadata: "namespace: x"}.String(),
				dbPod(podOf{spec: apartFrom("we", "host", "namespaceSelector: {matchLabels: {team: x}}")})}, "anti-affinity", "x/web",
		},
		"pod affinity":    {scene{podOf{name: "web", on: "b"}.String(), dbPod(podOf{spec: near("we", "host")})}, "required pod affinity", "Run a pod"},
		"topology spread": {scene{podOf{name: "db0", on: "a"}.String(), dbPod(podOf{spec: spreadOver("zone")})}, "topology spread over zone", "fewest"},
		"a sidecar's host port": {
			scene{podOf{name: "web", on: "a", spec: "initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]"}.String(), withPort("db", "", "hostPort: 80")},
			"host port 80/TCP", "default/web",
		},
		"a host port": {scene{withPort("web", "a", "hostPort: 80, hostIP: 10.0.0.1"), withPort("db", "", "hostPort: 80")}, "host port 80/TCP", "default/web"},
		"a volume limit": {
			scene{`{kind: CSINode, metadata: {name: a}, spec: {drivers: [{name: topolvm.io, allocatable: {count: 1}}]}}`, podOf{name: "web", on: "a", ephemeral: 1}.String()},
			"volume limit of driver topolvm.io", "Move pods",
		},
		"ReadWriteOncePod": {
			scene{strings.Replace(claimOf("data", "ssd", 50), "spec: {", "spec: {accessModes: [ReadWriteOncePod], ", 1), dbPod(podOf{name: "web", on: "a"})},
			"ReadWriteOncePod, and in use by pod default/web", "a claim of its own",
		},
		"a volume's zone label": {
			scene{strings.Replace(nodeWith("a", 100), "zone:", "topology.kubernetes.io/zone:", 1), strings.Replace(boundOn("data", "ssd", "host", "a"),
				"{name: pv-data}", "{name: pv-data, labels: {topology.kubernetes.io/zone: p__q}}", 1)}, "outside the zone", "--show-labels",
		},
		"a claim that is not bound yet": {
			scene{strings.Replace(boundOn("data", "ssd", "host", "a"), "spec:", "status: {phase: Pending}, spec:", 1)}, "has not bound the two", "describe pvc",
		},
		"too large":         {scene{claimOf("data", "ssd", 500)}, "no node has the disk", "smaller size"},
		"others come first": {scene{claimOf("c", "ssd", 80, sentTo("a"))}, "promised to other pods", "about to take"},
		"no static volume": {
			scene{ssdOf("kubernetes.io/no-provisioner"), volumeOn("v", "ssd", 10, "host", "a")}, "no Available volume", "Add a PersistentVolume",
		},
		"misspelt class":       {scene{lvmClass, claimOf("data", "sdd", 50)}, "StorageClass sdd, which does not exist", "Nearest by name: ssd."},
		"no class":             {scene{claimOf("data", "", 50)}, "has no StorageClass", "storageClassName"},
		"no claim":             {scene{dbPod(podOf{claims: []string{"typo"}})}, "default/typo does not exist", "claimName"},
		"claim on its way out": {scene{claimOf("data", "ssd", 50, deleted)}, "being deleted", "delete pod db"},
		"gated":                {scene{dbPod(podOf{spec: "schedulingGates: [{name: quota}]"})}, "gates quota", "must remove"},
		"stuck provisioner":    {scene{claimOf("data", "ssd", 50, sentTo("a"), longAgo)}, "topolvm.io seems stuck", "describe pvc data"},
		"berth down":           {scene{told(`Post "http://berth/predicate": connection refused`)}, "berth is down", "berth doctor"},
		"berth not ready":      {scene{told(`berth is not ready: the snapshot is stale`)}, "not ready", "sidecar"},
		"berth out of reach":   {scene{told(`berth is not ready: the relay cannot reach it: EOF`)}, "until berth is back", "token"},
		"no extender":          {scene{told(`2 Insufficient topolvm.io/capacity`)}, "never asked", "scheduler-config"},
		"no scheduler":         {scene{dbPod(podOf{metadata: longAgo, spec: "schedulerName: berth"})}, "scheduler berth has not looked", "Start that scheduler"},
		"sent past berth":      {scene{claimOf("data", "ssd", 50, sentTo("b"))}, "sent to b, which has 10Gi free, so it seems that berth was never asked", "berth doctor"},
		"nodeName":             {scene{dbPod(podOf{on: "a"})}, "never asked", "in place of nodeName"},
	} {
		t.Run(name, func(t *testing.T) {
			r := explainDB(t, c.scene)
			if r.OK() || r.CanStart || !strings.Contains(r.Verdict, c.cause) || !strings.Contains(strings.Join(r.Steps, "\n"), c.remedy) {
				t.Fatalf("want %q and %q, got:\n%s", c.cause, c.remedy, expectWords(t, r))
			}
			if words := expectWords(t, r, r.SchedulerMessage); !strings.HasPrefix(words, r.Verdict) || !strings.HasSuffix(words, strings.ReplaceAll(r.Steps[len(r.Steps)-1], " && ", " ")) {
				t.Errorf("it does not start with the verdict and end with what to do: %s", words)
			}
		})
	}
}

func TestOnlyANodesOwnLabelMakesAVolumeLostWithIt(t *testing.T) {
	for key, lost := range map[string]bool{
		"kubernetes.io/hostname": true, "openebs.io/nodename": true, "directpv.min.io/node": true,
		"karpenter.sh/nodepool": false, "eks.amazonaws.com/nodegroup": false, "cloud.google.com/gke-nodepool": false,
		"example.com/node-type": false, "example.com/hostgroup": false,
	} {
		r := explainDB(t, scene{boundOn("data", "ssd", key, "storage")})
		if words := expectWords(t, r); r.OK() || strings.Contains(words, "delete pvc") != lost {
			t.Errorf("with %s, want advice to delete the claim: %v, got:\n%s", key, lost, words)
		}
	}
}

func TestExplainPassesAndSaysWhatItDidNotCheck(t *testing.T) {
	for name, c := range map[string]struct {
		scene     scene
		unchecked string
	}{
		"plain":                      {},
		"tolerated":                  {scene: scene{nodeWith("a", 100, "unschedulable: true", "taints: [{key: t, effect: NoSchedule}]"), dbPod(podOf{spec: "tolerations: [{operator: Exists}]"})}},
		"a preferred taint":          {scene: scene{nodeWith("a", 100, "taints: [{key: t, effect: PreferNoSchedule}]")}},
		"a finished pod":             {scene: scene{podOf{name: "big", on: "a", cpu: "4", status: "phase: Succeeded"}.String(), dbPod(podOf{cpu: "4"})}},
		"another namespace":          {scene: scene{podOf{name: "web", on: "a", metadata: "namespace: x", spec: apartFrom("db", "host")}.String()}},
		"being provisioned":          {scene: scene{claimOf("data", "ssd", 50, sentTo("a")), dbPod(podOf{cpu: "4"})}},
		"berth is back":              {scene: scene{claimOf("data", "ssd", 50, sentTo("a")), told(`Post "http://berth/predicate": connection refused`)}},
		"an Available volume":        {scene: scene{nodeWith("a", 0), volumeOn("v", "ssd", 50, "host", "b")}},
		"spread":                     {scene: scene{dbPod(podOf{spec: spreadOver("zone")})}},
		"the first of its kind":      {scene: scene{dbPod(podOf{spec: near("db", "host")})}},
		"a port of another protocol": {scene: scene{withPort("web", "a", "hostPort: 53, protocol: UDP"), withPort("db", "", "hostPort: 53")}},
		"an init container's port": {scene: scene{
			podOf{name: "web", on: "a", spec: "initContainers: [{restartPolicy: OnFailure, ports: [{hostPort: 80}]}]"}.String(), withPort("db", "", "hostPort: 80"),
		}},
		"a shared claim":    {scene: scene{dbPod(podOf{name: "web"})}},
		"a built-in disk":   {scene{strings.Replace(dbPod(podOf{}), "volumes: [", "volumes: [{name: old, rbd: {}}, ", 1)}, "former built-in drivers"},
		"resource claims":   {scene{dbPod(podOf{spec: "resourceClaims: [{name: gpu}]"})}, "resource claims"},
		"a device of DRA's": {scene{gpuClass, dbPod(podOf{spec: "overhead: {example.com/gpu: 1}"})}, "example.com/gpu"},
		"a device by its class's name": {
			scene{gpuClass, dbPod(podOf{spec: "overhead: {deviceclass.resource.kubernetes.io/gpu: 1}"})}, "deviceclass.resource.kubernetes.io/gpu",
		},
		"a restart of all containers": {scene{dbPod(podOf{spec: "initContainers: [{restartPolicyRules: [{action: RestartAllContainers}]}]"})}, "declare"},
		"a restart of one container":  {scene: scene{dbPod(podOf{spec: "initContainers: [{restartPolicyRules: [{action: Restart}]}]"})}},
		"a user namespace":            {scene: scene{dbPod(podOf{spec: "hostUsers: false"})}},
		"one on the host's network":   {scene{dbPod(podOf{spec: "hostUsers: false, hostNetwork: true"})}, "declare"},
		"namespace labels":            {scene{dbPod(podOf{spec: apartFrom("we", "host", "namespaceSelector: {matchLabels: {team: x}}")})}, "selects namespaces"},
		"network storage":             {scene{ssdOf("ebs.csi.aws.com")}, "attached volumes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := explainDB(t, c.scene)
			if words := expectWords(t, r, c.unchecked); !r.OK() || (len(r.NotChecked) == 0) != (c.unchecked == "") {
				t.Error(words)
			}
		})
	}
}

func TestExplainAsksForAKindThatItNeeds(t *testing.T) {
	for command, s := range map[string]scene{
		"kubectl get persistentvolumes ":      {`{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: v}}`},
		"kubectl get persistentvolumeclaims ": {ssdClass},
		"kubectl get storageclasses ":         {claimOf("data", "ssd", 1)},
		"kubectl get csidrivers ":             {lvmClass, claimOf("data", "lvm", 1)},
	} {
		_, err := append(s, nodeWith("a", 100), dbPod(podOf{})).open(t, Options{}).Explain("db", false)
		if err == nil || !strings.Contains(err.Error(), command) {
			t.Errorf("got %v, want %q", err, command)
		}
	}
}

func TestExplainGivesEachCommandOnce(t *testing.T) {
	words := expectWords(t, explainDB(t, scene{claimOf("data", "ssd", 50, sentTo("b")), nodeWith("b", 10, "unschedulable: true")}))
	if strings.Count(words, "selected-node-") != 1 {
		t.Error(words)
	}
}
