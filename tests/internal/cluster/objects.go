package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Sizes in a scenario are GiB unless they say otherwise.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

const (
	topolvm        = "topolvm.io"
	capacityPrefix = "capacity.topolvm.io/"
	topologyKey    = "topology.topolvm.io/node"
	// defaultDeviceClass is TopoLVM's second name for a node's default device class.
	defaultDeviceClass = "00default"
)

// Disk is GiB by device class.
type Disk map[string]int64

// SSD is a Disk of one class.
func SSD(gib int64) Disk { return Disk{"ssd": gib} }

// A Node is a node with no kubelet behind it.
type Node struct {
	Name string
	Disk Disk
	// Default is the entry of Disk that is TopoLVM's default device class, and so is published under two names.
	Default string
	// Others is the disks of other drivers, which TopoLVM does not publish.
	Others Disk
	// Unit is the bytes that Disk and Others count in, if not GiB.
	Unit int64
	// Polled keeps the figures as they are until the next Publish.
	Polled bool
	// Refuses has the driver turn down every new volume, whatever room it shows.
	Refuses bool
	Labels  map[string]string
	// CPU is 100 and Memory 1Ti if empty.
	CPU, Memory string
	// Hostname is the label's value: the name if empty, and no label if "-".
	Hostname string
	// Unannotated leaves out TopoLVM's annotations.
	Unannotated bool
	// Padded makes the object about 11 kB, as a real node's is.
	Padded bool
	// Edit has the last word.
	Edit func(*corev1.Node)
}

// Nodes makes node-0, node-1 and so on from a template, each changed by vary if that is not nil.
func Nodes(count int, template Node, vary func(i int, node *Node)) []Node {
	nodes := make([]Node, count)
	for i := range nodes {
		nodes[i] = template
		if nodes[i].Name = "node-" + strconv.Itoa(i); vary != nil {
			vary(i, &nodes[i])
		}
	}
	return nodes
}

// Object is the Kubernetes object.
func (n Node) Object() *corev1.Node {
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cmp.Or(n.CPU, "100")), corev1.ResourceMemory: resource.MustParse(cmp.Or(n.Memory, "1Ti")), corev1.ResourcePods: resource.MustParse("1000"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{topologyKey: n.Name}, Annotations: map[string]string{}},
		Status:     corev1.NodeStatus{Allocatable: allocatable, Capacity: allocatable},
	}
	if n.Hostname != "-" {
		node.Labels[corev1.LabelHostname] = cmp.Or(n.Hostname, n.Name)
	}
	maps.Copy(node.Labels, n.Labels)
	maps.Copy(node.Annotations, n.annotations(n.bytes()))
	if n.Padded {
		pad(node)
	}
	if n.Edit != nil {
		n.Edit(node)
	}
	return node
}

// bytes is the free space of each of the node's disks, at the start.
func (n Node) bytes() map[string]int64 {
	free := map[string]int64{}
	for _, disks := range []Disk{n.Disk, n.Others} {
		for name, size := range disks {
			free[name] = size * cmp.Or(n.Unit, GiB)
		}
	}
	return free
}

// annotations is what TopoLVM publishes of the free space.
func (n Node) annotations(free map[string]int64) map[string]string {
	annotations := map[string]string{}
	for name, bytes := range free {
		if _, foreign := n.Others[name]; foreign || n.Unannotated {
			continue
		}
		if annotations[capacityPrefix+name] = strconv.FormatInt(bytes, 10); name == n.Default {
			annotations[capacityPrefix+defaultDeviceClass] = annotations[capacityPrefix+name]
		}
	}
	return annotations
}

// AddNodes creates nodes.
func (c *Cluster) AddNodes(nodes ...Node) {
	c.T.Helper()
	Must(c.T, each(nodes, c.provisioner.addNode))
}

// A Claim is a PersistentVolumeClaim in the default namespace.
type Claim struct {
	// Name, in a Pod, is the pod's name and the claim's index if empty.
	Name string
	// Class is the default StorageClass if empty.
	Class string
	// The request is the sum of GiB and MiB.
	GiB, MiB int64
	// Elsewhere keeps a Pod from creating the claim. Ephemeral makes it a template instead.
	Elsewhere, Ephemeral bool
	// Mode is ReadWriteOnce if empty.
	Mode corev1.PersistentVolumeAccessMode
	// Source is a claim, a VolumeSnapshot, or anything else for a populator.
	Source *corev1.TypedLocalObjectReference
}

// Claims is one claim of StorageClass ssd for each size.
func Claims(sizes ...int64) []Claim {
	var claims []Claim
	for _, gib := range sizes {
		claims = append(claims, Claim{Class: "ssd", GiB: gib})
	}
	return claims
}

func (claim Claim) bytes() int64 { return claim.GiB*GiB + claim.MiB*MiB }

// Object is the Kubernetes object.
func (claim Claim) Object() *corev1.PersistentVolumeClaim {
	spec := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{cmp.Or(claim.Mode, corev1.ReadWriteOnce)},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *quantity(claim.bytes())}},
	}
	if source := claim.Source; source != nil {
		spec.DataSource, spec.DataSourceRef = source, &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
	}
	if claim.Class != "" {
		spec.StorageClassName = &claim.Class
	}
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: claim.Name}, Spec: spec}
}

// AddClaim creates a claim.
func (c *Cluster) AddClaim(claim Claim) {
	c.T.Helper()
	Must(c.T, c.createClaim(claim))
}

func (c *Cluster) createClaim(claim Claim) error {
	_, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Create(c.T.Context(), claim.Object(), metav1.CreateOptions{})
	return err
}

// A Pod is a pod with its claims. If it has any, it is marked as TopoLVM's webhook would mark it.
type Pod struct {
	Name, Namespace string
	Claims          []Claim
	// Annotated is demand that the pod states with no claim behind it.
	Annotated Disk
	// Unmarked leaves out TopoLVM's resource and annotations.
	Unmarked bool
	// CPU and Memory are its requests.
	CPU, Memory string
	// On is the node that the pod already runs on, and Prefers one that it has an affinity for.
	On, Prefers string
	// Runner makes it a job pod.
	Runner      string
	Env         map[string]string
	Annotations map[string]string
	// Edit has the last word.
	Edit func(*corev1.Pod)
}

// Pods makes prefix-0, prefix-1 and so on from a template, each changed by vary if that is not nil.
func Pods(prefix string, count int, template Pod, vary func(i int, pod *Pod)) []Pod {
	pods := make([]Pod, count)
	for i := range pods {
		pods[i] = template
		if pods[i].Name = prefix + "-" + strconv.Itoa(i); vary != nil {
			vary(i, &pods[i])
		}
	}
	return pods
}

func (p Pod) claims() []Claim {
	claims := make([]Claim, len(p.Claims))
	for i, claim := range p.Claims {
		claims[i], claims[i].Name = claim, cmp.Or(claim.Name, p.Name+"-"+strconv.Itoa(i))
	}
	return claims
}

// Object is the Kubernetes object.
func (p Pod) Object() *corev1.Pod {
	container := corev1.Container{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}}
	if p.CPU != "" {
		container.Resources.Requests[corev1.ResourceCPU] = resource.MustParse(p.CPU)
	}
	if p.Memory != "" {
		container.Resources.Requests[corev1.ResourceMemory] = resource.MustParse(p.Memory)
	}
	for name, value := range p.Env {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Namespace: cmp.Or(p.Namespace, metav1.NamespaceDefault), Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{NodeName: p.On, Containers: []corev1.Container{container}, TerminationGracePeriodSeconds: new(int64(0))},
	}
	maps.Copy(pod.Annotations, p.Annotations)
	if p.Runner != "" {
		pod.Labels = map[string]string{"runner-pod": p.Runner}
	}
	if p.Prefers != "" {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: Match(corev1.LabelHostname, p.Prefers)}},
		}}
	}
	demand := map[string]int64{}
	for class, gib := range p.Annotated {
		demand[class] = gib * GiB
	}
	for i, claim := range p.claims() {
		volume := corev1.Volume{Name: "v" + strconv.Itoa(i)}
		if claim.Ephemeral {
			volume.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim.Object().Spec}}
		} else {
			volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		if claim.Class != "" && !claim.Elsewhere {
			demand[claim.Class] += claim.bytes()
		}
	}
	if !p.Unmarked && len(demand)+len(p.Claims) > 0 {
		container.Resources.Limits["topolvm.io/capacity"] = resource.MustParse("1")
		for class, bytes := range demand {
			pod.Annotations[capacityPrefix+class] = strconv.FormatInt(bytes, 10)
		}
	}
	if p.Edit != nil {
		p.Edit(pod)
	}
	return pod
}

// Match is a term for the nodes with a label's value.
func Match(key, value string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
}

// AddPods creates the pods' claims, and then all the pods at once.
func (c *Cluster) AddPods(pods ...Pod) {
	c.T.Helper()
	var claims []Claim
	for _, pod := range pods {
		claims = append(claims, slices.DeleteFunc(pod.claims(), func(claim Claim) bool { return claim.Elsewhere || claim.Ephemeral })...)
	}
	Must(c.T, each(claims, c.createClaim))
	Must(c.T, each(pods, func(pod Pod) error {
		object := pod.Object()
		_, err := c.Client.CoreV1().Pods(object.Namespace).Create(c.T.Context(), object, metav1.CreateOptions{})
		return err
	}))
}

// Admit creates a pod, and returns it as stored, with the API server's warnings.
func (c *Cluster) Admit(pod Pod) (stored *corev1.Pod, warnings []string) {
	c.T.Helper()
	object := pod.Object()
	stored, err := c.Client.CoreV1().Pods(object.Namespace).Create(context.WithValue(c.T.Context(), warningsKey{}, &warnings), object, metav1.CreateOptions{})
	Must(c.T, err)
	return stored, warnings
}

// DeletePods deletes pods and their claims.
func (c *Cluster) DeletePods(pods ...Pod) {
	c.T.Helper()
	Must(c.T, each(pods, func(pod Pod) error {
		err := c.Client.CoreV1().Pods(cmp.Or(pod.Namespace, metav1.NamespaceDefault)).Delete(c.T.Context(), pod.Name, metav1.DeleteOptions{})
		for _, claim := range pod.claims() {
			err = cmp.Or(err, c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Delete(c.T.Context(), claim.Name, metav1.DeleteOptions{}))
		}
		return err
	}))
}

func each[T Node | Pod | Claim | Existing](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
