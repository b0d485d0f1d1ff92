package tests

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	. "github.com/berth/berth/tests/internal/cluster"
)

// A group is some nodes that one scenario has to itself on a shared control plane. Its name starts the names of all its objects.
type group string

const groupLabel = "example.com/group"

func (g group) name(short string) string { return string(g) + "." + short }

// nodes names the nodes a, b and so on.
func (g group) nodes(nodes ...Node) []Node {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Name, nodes[i].Labels = g.name(string(rune('a'+i))), map[string]string{groupLabel: string(g)}
	}
	return nodes
}

// pod keeps to the group's nodes, and prefers them in the given order, such as "ba".
func (g group) pod(name, scheduler, order string, claims ...Claim) Pod {
	return Pod{Name: g.name(name), Claims: claims, Unmarked: true, Edit: func(pod *corev1.Pod) {
		affinity := &corev1.NodeAffinity{}
		for i, node := range order {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.PreferredSchedulingTerm{Weight: int32(100 / (i + 1)), Preference: Match(corev1.LabelHostname, g.name(string(node)))})
		}
		pod.Spec.SchedulerName, pod.Spec.NodeSelector = scheduler, map[string]string{groupLabel: string(g)}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity}
	}}
}

// count is how often the outcome has befallen a claim of the group.
func (g group) count(history []string, outcome string) (count int) {
	for _, entry := range history {
		if strings.HasPrefix(entry, g.name("")) && strings.HasSuffix(entry, " "+outcome) {
			count++
		}
	}
	return count
}

func openEBS(name, driver string, parameters ...string) Class {
	class := Class{Name: name, Driver: driver, Published: true, Parameters: map[string]string{}}
	for pair := range slices.Chunk(parameters, 2) {
		class.Parameters[pair[0]] = pair[1]
	}
	return class
}

// folders is a class whose volumes reserve nothing. Each states the given GiB, unless that is 0.
func folders(name, driver string, states int64) Class {
	return Class{Name: name, Driver: driver, DeviceClass: "folder", Published: true, Sizes: Sizes{Factor: new(0.0)}, States: states}
}

// twoDisks is a class that draws on disk1 and disk2, and publishes the roomier.
func twoDisks(name, driver string) Class {
	return Class{Name: name, Driver: driver, DeviceClass: "disk1", Published: true, Parameters: map[string]string{"vgpattern": "disk.*"}}
}

// A driverScene is one case's view of the shared cluster.
type driverScene struct {
	Cluster
	group
	t         *testing.T
	berth     *Berth
	scheduler string
}

// add creates a pod that prefers the given node, which may be empty.
func (s *driverScene) add(name, prefers string, claims ...Claim) string {
	s.t.Helper()
	s.AddPods(s.pod(name, s.scheduler, prefers, claims...))
	return s.name(name)
}

func (s *driverScene) lands(name, prefers, want string, claims ...Claim) {
	s.t.Helper()
	s.ExpectOn(s.add(name, prefers, claims...), s.name(want))
}

type driverCase struct {
	name  group
	nodes []Node
	// scheduler is berth, unless the case is for the one that has default-device-class set.
	scheduler string
	run       func(*driverScene)
	refusals  int
}

// Where a case has a wrong node, its pod prefers that one, so only berth's verdict can keep it away.
func driverCases() []driverCase {
	vg := func(gib int64) Node { return Node{Others: Disk{"vg": gib}, Polled: true} }
	ssds := func(a, b int64) []Node { return []Node{{Disk: SSD(a)}, {Disk: SSD(b)}} }
	// topolvm/topolvm#909
	defaults := []Node{{Disk: Disk{"dc1": 50}, Default: "dc1"}, {Disk: Disk{"dc2": 500}, Default: "dc2"}, {Disk: Disk{"dc1": 50, "dc2": 5}, Default: "dc2"}}
	namedClass := func(s *driverScene) {
		claim := Claim{Class: "dc1", GiB: 40}
		s.lands("first", "bc", "c", claim)
		s.lands("second", "b", "a", claim)
		s.WaitPending(s.add("third", "b", claim), "1 no capacity annotation: dc1")
	}
	return []driverCase{
		// openebs/lvm-localpv#255
		{name: "late-figure", nodes: []Node{vg(100), vg(62)}, run: func(s *driverScene) {
			s.lands("first", "a", "a", Claim{Class: "lvm", GiB: 60})
			time.Sleep(15 * time.Second) // That is longer than the lag of an annotation.
			s.lands("second", "a", "b", Claim{Class: "lvm", GiB: 60})
		}},
		// openebs/lvm-localpv#210
		{name: "thin", nodes: []Node{vg(100)}, run: func(s *driverScene) {
			s.lands("app", "", "a", Claim{Class: "lvm-thin", GiB: 60}, Claim{Class: "lvm-thin", GiB: 60})
		}},
		// kubernetes-sigs/sig-storage-local-static-provisioner#151
		{name: "available", nodes: ssds(20, 20), run: func(s *driverScene) {
			s.AddExisting(Existing{Name: s.name("kept"), Class: "ssd", Node: s.name("a"), GiB: 80})
			s.lands("app", "b", "a", Claims(80)...)
			equal(s.t, "the claim's volume", s.Kubectl("get", "pvc", s.name("app-0"), "--output=jsonpath={.spec.volumeName}").Expect(s.t, 0).Stdout, s.name("kept"))
			s.WaitPending(s.add("next", "", Claims(80)...), "2 out of VG free space")
		}},
		// kubernetes-csi/external-provisioner#697, topolvm/topolvm#293
		{name: "refusal", nodes: []Node{{Disk: Disk{"hdd": 900}, Refuses: true}, {Disk: Disk{"hdd": 100}}}, refusals: 1, run: func(s *driverScene) {
			s.lands("app", "a", "b", Claim{Class: "hdd", GiB: 50})
			s.berth.WaitMetric(1, "berth_claim_refusals_total", `class="hdd"`)
		}},
		// kubevirt/containerized-data-importer#4283
		{name: "populator", nodes: []Node{{Disk: SSD(100)}}, run: func(s *driverScene) {
			finish := s.Stall(s.name("filled-0"))
			filled := s.add("filled", "", Claim{Class: "ssd", GiB: 40, Source: Populator()})
			s.WaitFor(s.name("filled-0-prime made"))
			s.lands("next", "", "a", Claims(30)...)
			finish()
			s.ExpectOn(filled, s.name("a"))
			s.lands("last", "", "a", Claims(30)...)
		}},
		{name: "named-class", nodes: defaults, run: namedClass},
		{name: "named-class-with-setting", nodes: defaults, scheduler: "hinted", run: namedClass},
		{name: "two-names", nodes: []Node{{Disk: Disk{"dc1": 100, "dc2": 70}, Default: "dc1"}, {Disk: Disk{"dc1": 200}, Default: "dc1"}}, run: func(s *driverScene) {
			named, plain := Claim{Class: "dc1", GiB: 60}, Claim{Class: "plain", GiB: 60}
			s.lands("both", "a", "b", named, plain)
			// The second pod comes while a's annotations still show 100.
			resume := s.Stall(s.name("named-0"))
			first := s.add("named", "a", named)
			s.WaitFor(s.name("named-0 selected"))
			s.lands("plain", "a", "b", plain)
			resume()
			s.ExpectOn(first, s.name("a"))
		}},
		// topolvm/topolvm#851
		{name: "minimum", nodes: []Node{{Disk: SSD(200), Unit: MiB}, {Disk: SSD(300), Unit: MiB}}, run: func(s *driverScene) {
			s.lands("app", "a", "b", Claim{Class: "xfs", MiB: 100})
		}},
		{name: "rounding", nodes: []Node{vg(10)}, run: func(s *driverScene) {
			var pods []Pod
			for i := range 9 {
				pods = append(pods, s.pod(fmt.Sprint("app-", i), s.scheduler, "", Claim{Class: "lvm", MiB: 1100}))
			}
			s.AddPods(pods...)
			placed := s.WaitPlaced(s.name("app"), 5)
			for _, pod := range pods {
				if placed[pod.Name] == "" {
					s.WaitPending(pod.Name, "free space is promised")
				}
			}
			equal(s.t, "claims sent to the node", s.count(s.History(), "selected"), 5)
		}},
		// topolvm/topolvm#1200
		{name: "mirror", nodes: ssds(200, 250), run: func(s *driverScene) {
			s.lands("app", "a", "b", Claim{Class: "mirror", GiB: 120})
		}},
		{name: "unknown-folders", nodes: []Node{{Others: Disk{"folder": 100}}}, run: func(s *driverScene) {
			s.lands("app", "", "a", Claim{Class: "folders", GiB: 60}, Claim{Class: "folders", GiB: 60})
			s.berth.WaitMetric(1, "berth_last_resorts_total", `class="folders"`, `doubt="driver"`)
			doctor := Command{Args: []string{Binary(s.t), "doctor", "--kubeconfig", s.Kubeconfig, "--url", s.berth.URL}}
			doctor.Run(s.t).Expect(s.t, 1, "a pod of StorageClass folders has passed as a last resort", "drivers: {folders: reserves}")
		}},
		// kubevirt/hostpath-provisioner#33
		{name: "whole-disk", nodes: []Node{{Others: Disk{"folder": 100}}}, run: func(s *driverScene) {
			s.lands("first", "", "a", Claim{Class: "whole", GiB: 4})
			s.lands("second", "", "a", Claim{Class: "whole", GiB: 4})
			s.berth.WaitMetric(0, "berth_last_resorts_total", `class="whole"`)
		}},
		// longhorn/longhorn#12014
		{name: "longhorn", nodes: []Node{{Others: Disk{"disk1": 100, "disk2": 100}}}, run: func(s *driverScene) {
			s.lands("app", "", "a", Claim{Class: "longhorn", GiB: 80}, Claim{Class: "longhorn", GiB: 80})
		}},
		{name: "headroom", nodes: []Node{{Disk: Disk{"kept": 100}}}, run: func(s *driverScene) {
			s.lands("first", "", "a", Claim{Class: "kept", GiB: 80})
			s.WaitPending(s.add("second", "", Claim{Class: "kept", GiB: 1}), "the rest of the disk is headroom")
			Run(s.t, "fit", "pvc/"+s.name("first-0"), "--size=100Gi", "--headroom=kept:20%", "--kubeconfig", s.Kubeconfig).Expect(s.t, 0, "can grow")
			s.Expand(s.name("first-0"), 100)
			s.WaitFor(s.name("first-0 grown"))
		}},
		// backube/volsync#1019
		{name: "clone", nodes: []Node{{Others: Disk{"tank": 100}}, {Others: Disk{"tank": 900}}}, run: func(s *driverScene) {
			s.lands("original", "a", "a", Claim{Class: "zfs", GiB: 10})
			s.lands("copy", "b", "a", Claim{Class: "zfs", GiB: 10, Source: CloneOf(s.name("original-0"))})
		}},
	}
}

func TestDrivers(t *testing.T) {
	c, cases := start(t), driverCases()
	c.AddClass(Class{Name: "plain"}, Class{Name: "dc1", DeviceClass: "dc1"},
		Class{Name: "xfs", DeviceClass: "ssd", Parameters: map[string]string{FSType: "xfs"}},
		Class{Name: "mirror", DeviceClass: "ssd", Sizes: Sizes{Factor: new(2.0)}},
		openEBS("lvm", OpenEBSLVM, "volgroup", "vg"), openEBS("lvm-thin", OpenEBSLVM, "volgroup", "vg", "thinProvision", "yes"),
		openEBS("zfs", OpenEBSZFS, "poolname", "tank", "fstype", "zfs"), Class{Name: "kept", DeviceClass: "kept"},
		folders("folders", "folders.example.com", 0), folders("whole", "whole.example.com", 100), twoDisks("longhorn", "driver.longhorn.io"))
	for _, tc := range cases {
		c.AddNodes(tc.name.nodes(tc.nodes...)...)
	}
	b := c.Berth("BERTH_SIZE_FACTORS=mirror:2", "BERTH_HEADROOM=kept:20%")
	c.Schedule(seesEveryPod(b))
	hinted := c.Berth("BERTH_DEFAULT_DEVICE_CLASS=dc1", "BERTH_WAKE_OBJECT=default/hinted-wake")
	c.Schedule(Scheduler{URL: hinted.URL, Flags: []string{"--scheduler-name=hinted"}})
	c.Provision(quick)

	// The cases mostly wait, so they all run at once, whatever -parallel says.
	var all sync.WaitGroup
	for _, tc := range cases {
		all.Go(func() {
			t.Run(string(tc.name), func(t *testing.T) {
				s := &driverScene{Cluster: *c, group: tc.name, t: t, berth: b, scheduler: "berth"}
				if s.T = t; tc.scheduler != "" {
					s.berth, s.scheduler = hinted, tc.scheduler
				}
				tc.run(s)
				equal(t, "refusals", s.count(c.History(), "refused"), tc.refusals)
				equal(t, "stuck claims", s.count(c.History(), "stuck"), 0)
			})
		})
	}
	all.Wait()
	equal(t, "over-commits", c.OverCommits(), 0)
	b.WaitMetric(float64(len(slices.DeleteFunc(c.History(), func(entry string) bool { return !strings.HasSuffix(entry, " refused") }))), "berth_claim_refusals_total")
}
