package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const inTreeRules = "kube-scheduler's rules for the disks of former built-in drivers"

// A problem keeps a pod from starting whichever node it is given.
type problem struct {
	Cause  string   `json:"cause"`
	Remedy []string `json:"remedy"`
	// lost has the claims that would have to be given up if no remedy helps.
	lost []*object.Claim
}

// A tie is a claim that only some nodes can serve, because it has a volume or has been sent to a node.
type tie struct {
	claim *object.Claim
	// volume is nil while it is being made.
	volume *object.Volume
	// home is empty unless that is on one node's own disk.
	home  string
	nodes state.NodeSet
	// phrase says where the claim is.
	phrase string
}

// isLocal is true of a claim that has a volume on a node's own disk, or has been sent to a node for one.
func (tie tie) isLocal() bool { return tie.volume == nil || tie.home != "" }

func (t *trial) refuse(cause string, remedy ...string) {
	t.problems = append(t.problems, problem{Cause: cause, Remedy: remedy})
}

func kubectl(verb, kind string, key object.Key) string {
	if key.Namespace == "" {
		return fmt.Sprintf("kubectl %s %s %s", verb, kind, key.Name)
	}
	return fmt.Sprintf("kubectl -n %s %s %s %s", key.Namespace, verb, kind, key.Name)
}

// readClaims finds the problems and ties among the pod's claims. It fails if the input lacks a kind that this takes.
func (t *trial) readClaims() error {
	seen := map[object.Key]bool{}
	for _, volume := range t.pod.Volumes {
		key, claim := t.pod.ClaimOf(volume), t.view.ClaimOf(t.pod, volume)
		name := "claim " + key.String()
		var err error
		switch {
		case seen[key]:
		case claim == nil:
			err = t.require(object.KindClaim)
			t.refuse(name+" does not exist", "Create the claim, or correct the claimName of the pod's volume "+volume.Name+".")
		case t.known.Claims[key] == nil:
			err = t.readUnbound(claim, "the claim for volume "+volume.Name)
		case whatif.IsLeftOver(t.pod, volume, claim):
			t.refuseAtACost(claim, name+" belongs to an earlier pod of the same name", "Wait for Kubernetes to remove it with that pod.")
		case claim.Deleting && claim.Volume != "":
			t.refuseAtACost(claim, name+" is being deleted",
				"To save its data, first have its volume kept: "+kubectl("patch", "pv", state.Named(claim.Volume))+
					` -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`)
		case claim.Deleting:
			t.refuse(name+" is being deleted", "Delete the pod so that the claim can go, and then create both again: "+kubectl("delete", "pod", t.key))
		case claim.Volume != "":
			err = t.readBound(claim)
		default:
			err = t.readUnbound(claim, name)
		}
		if err != nil {
			return err
		}
		seen[key] = true
	}
	return nil
}

// refuseAtACost is for a problem that giving up the claim would end, if nothing else does.
func (t *trial) refuseAtACost(claim *object.Claim, cause string, remedy ...string) {
	t.problems = append(t.problems, problem{cause, remedy, []*object.Claim{claim}})
}

func (t *trial) readBound(claim *object.Claim) error {
	volume := t.view.VolumeOf(claim)
	if volume == nil {
		t.refuseAtACost(claim, fmt.Sprintf("claim %s is bound to volume %s, which does not exist", claim, claim.Volume),
			"Restore the PersistentVolume. Its data may well be on the disk still.")
		return t.require(object.KindVolume)
	}
	t.skipLimits(claim)
	home, nodes := t.view.Nodes.HomeOf(volume), slices.Collect(t.view.Nodes.Reaching(volume))
	if len(nodes) > 1 || volume.NodeAffinity() == nil {
		t.skipAttachment(claim)
	}
	switch {
	case claim.Detail.Unconfirmed:
		t.refuse(fmt.Sprintf("claim %s names volume %s, but Kubernetes has not bound the two", claim, volume),
			"The volume may be another claim's, or not match this one. Its events say which: "+kubectl("describe", "pvc", claim.Key))
	case volume.NodeAffinity() == nil:
		if class, _ := t.view.ClassOf(volume.Class); class.Factor > 0 && !class.Replicated {
			t.unpinned = append(t.unpinned, claim)
			t.skip(fmt.Sprintf("where the data of claim %s is: its volume takes a node's disk, but has no node affinity, so it may be made anew, empty, wherever its pod goes", claim))
		}
	case len(nodes) > 0:
		t.addTie(tie{claim: claim, volume: volume, home: home}, nodes, "has its volume on")
	case home == "":
		t.refuse(fmt.Sprintf("no node matches the node affinity of volume %s, to which claim %s is bound", volume, claim),
			"Add a node where the volume is: "+kubectl("describe", "pv", volume.Key))
	case t.node(home) != nil:
		t.refuse(fmt.Sprintf("claim %s has its volume on node %s, which lacks the label that the volume's node affinity asks for", claim, home),
			"Check that the CSI driver's node plugin runs on "+home+". It sets the label: "+kubectl("describe", "pv", volume.Key))
	default:
		t.refuseAtACost(claim, fmt.Sprintf("claim %s has its volume on node %s, which no longer exists", claim, home),
			"If "+home+" can come back with its disk, under the same name, wait for it. Otherwise the data is lost.")
	}
	return nil
}

// skipAttachment notes a ReadWriteOnce volume that another pod has on its node. kube-scheduler does not mind, but the attachment then fails.
func (t *trial) skipAttachment(claim *object.Claim) {
	if !claim.Detail.SingleNode {
		return
	}
	for _, name := range t.claimUsers()[claim.Key] {
		if other := t.pods[object.Key{Namespace: claim.Namespace, Name: name}]; other.Key != t.key && other.NodeName != "" {
			t.skip(fmt.Sprintf("that claim %s, which is ReadWriteOnce, can be attached to another node while pod %s uses it on %s", claim, name, other.NodeName))
			return
		}
	}
}

// skipLimits notes what is not known of the limit on a claim's driver. The drivers that berth knows to be local set none.
func (t *trial) skipLimits(claim *object.Claim) {
	driver, volume := t.view.DriverOf(claim), t.view.VolumeOf(claim)
	switch {
	case strings.HasPrefix(driver, "kubernetes.io/"), volume != nil && volume.Detail != nil && volume.Detail.InTree:
		t.skip(inTreeRules)
	case driver != "" && !drivers.Of(&object.StorageClass{Provisioner: driver}, t.policy).Local:
		t.skipFor("the nodes' limits on attached volumes", kube.KindCSINode)
		if t.Connection != nil { // In a dump, a cluster that has none looks the same.
			t.skipFor("volumes that are attached with no pod", kube.KindAttachment)
		}
	}
}

func (t *trial) addTie(tie tie, nodes []*state.Node, verb string) {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		tie.nodes.Add(node.ID)
		names[i] = node.Name
	}
	if len(nodes) > 1 {
		verb = "can be used only from"
	}
	slices.Sort(names)
	tie.phrase = fmt.Sprintf("claim %s %s %s", tie.claim, verb, text.Some(names))
	t.ties = append(t.ties, tie)
}

func (t *trial) readUnbound(claim *object.Claim, name string) error {
	disk := t.Engine.DiskOf(&claim.ClaimSpec)
	class := t.known.Classes[state.Named(disk.StorageClass)]
	switch {
	case class == nil && t.lacks(object.KindStorageClass) && (claim.Class == nil || *claim.Class != ""):
		return fmt.Errorf("%s needs a StorageClass, but %s", name, t.describeLack(object.KindStorageClass))
	case disk.StorageClass == "":
		t.refuse(name+" has no StorageClass, and no volume is bound to it",
			"Create the claim again with a storageClassName, mark a StorageClass as the default, or create a PersistentVolume that matches it.")
	case class == nil:
		t.refuseUnknownClass(name, disk.StorageClass)
	case !class.WaitForFirstConsumer && t.known.Claims[claim.Key] == nil && !t.view.IsLocal(class):
		t.skipLimits(claim)
		t.skip("that new volumes of StorageClass " + class.Name + ", which binds at once, can be made, and used from the nodes")
	case !class.WaitForFirstConsumer:
		steps := []string{waitForConsumer(class)}
		if t.known.Claims[claim.Key] != nil {
			steps = append(steps, "To see why no volume has been made: "+kubectl("describe", "pvc", claim.Key))
		}
		t.refuse(fmt.Sprintf("%s has no volume, and StorageClass %s has volumeBindingMode Immediate, so neither kube-scheduler nor berth has a say in its node", name, class),
			steps...)
	case claim.SelectedNode == "":
		return cmp.Or(t.readSource(claim, disk.Counted), t.readWanted(claim, name, class, disk.Counted))
	case t.node(claim.SelectedNode) == nil:
		t.refuse(fmt.Sprintf("%s was sent to node %s, which no longer exists", name, claim.SelectedNode),
			"Claim "+claim.Name+" has no volume, so no data is lost. Remove its selected node, and kube-scheduler chooses again: "+unselect(claim))
	default:
		t.addTie(tie{claim: claim}, []*state.Node{t.node(claim.SelectedNode)}, "is being provisioned on")
	}
	return nil
}

func unselect(claim *object.Claim) string {
	return kubectl("annotate", "pvc", claim.Key) + " volume.kubernetes.io/selected-node-"
}

func waitForConsumer(class *object.StorageClass) string {
	return "Create StorageClass " + class.Name + " again with volumeBindingMode: WaitForFirstConsumer, and then the claim. The field cannot be edited."
}

func (t *trial) refuseUnknownClass(claim, class string) {
	remedy := "Create the StorageClass, or create the claim again with one that exists. Its storageClassName cannot be edited."
	byDistance := map[int][]string{}
	for key := range t.known.Classes {
		distance := levenshtein.ComputeDistance(class, key.Name)
		byDistance[distance] = append(byDistance[distance], key.Name)
	}
	if len(byDistance) > 0 {
		nearest := byDistance[slices.Min(slices.Collect(maps.Keys(byDistance)))]
		slices.Sort(nearest)
		remedy += " Nearest by name: " + text.Some(nearest) + "."
	}
	t.refuse(fmt.Sprintf("%s names StorageClass %s, which does not exist", claim, class), remedy)
}

// readSource notes a clone or a restore that berth could not tie to a node.
func (t *trial) readSource(claim *object.Claim, counted bool) error {
	if claim.Populated {
		t.skip("the populator of claim " + claim.String())
	}
	if claim.Source == nil || slices.ContainsFunc(t.demand.Needs, func(need *whatif.Need) bool {
		return slices.ContainsFunc(need.Claims, func(c *whatif.Claim) bool { return c.Key == claim.Key && c.SourceNode != "" })
	}) {
		return nil
	}
	t.skip(fmt.Sprintf("where the data of %s %s is, which a claim copies", claim.Source.Kind, claim.Source.Key))
	if !counted {
		return nil
	}
	return t.require(claim.Source.Kind, object.KindVolume)
}

func (t *trial) readWanted(claim *object.Claim, name string, class *object.StorageClass, counted bool) error {
	t.skipLimits(claim)
	tracked, traits := t.known.TracksCapacity(class), drivers.Of(class, t.policy)
	offered := slices.ContainsFunc(slices.Collect(maps.Values(t.known.Offered)), func(v *object.Volume) bool { return v.Class == class.Name })
	provisioner := placement.Domain(class.Provisioner)
	switch {
	case class.Provisioner == whatif.NoProvisioner:
		if t.lacks(object.KindVolume) {
			return fmt.Errorf("%s needs an existing volume, but %s", name, t.describeLack(object.KindVolume))
		}
	case t.view.LacksCapacity(class) && !offered:
		t.refuse(fmt.Sprintf("driver %s tracks capacity, but StorageClass %s has no CSIStorageCapacity for any node", class.Provisioner, class), publishCapacity(class))
	case traits.Replicated:
		t.cannotCount(fmt.Sprintf("the room for StorageClass %s, whose volumes take disk on other nodes than their pod's", class),
			"Ask the driver's own tools how much room it has.")
	case counted && (traits.Guessed || traits.Several):
		doubt := map[bool]whatif.Doubt{true: whatif.Driver, false: whatif.Disks}[traits.Guessed]
		what, cure := whatif.Explain(doubt.String(), class.Name)
		t.doubts = append(t.doubts, fmt.Sprintf("whether more fit of StorageClass %s: %s. %s", class, what, cure))
	case counted:
	case provisioner != t.policy.Domain() && (provisioner == placement.CurrentDomain || provisioner == placement.LegacyDomain):
		t.refuse(fmt.Sprintf("berth cannot steer %s: its provisioner is %s, and berth is set to %s", name, provisioner, t.policy.Domain()),
			"Set USE_LEGACY as TopoLVM has it, for berth and for this command.")
	case traits.Local && traits.Factor == 0 && (tracked || provisioner == t.policy.Domain()):
		t.cannotCount(fmt.Sprintf("how many claims of StorageClass %s fit, as its volumes reserve nothing", class),
			"To keep their sum within a size, set disk-sizes: {"+class.Name+": SIZE}.")
	case !tracked && t.view.IsLocal(class):
		if traits.Factor > 0 && !traits.Guessed && t.lacks(object.KindDriver) {
			return fmt.Errorf("%s needs the CSIDriver %s, but %s", name, class.Provisioner, t.describeLack(object.KindDriver))
		}
		t.cannotCount(fmt.Sprintf("the free space of StorageClass %s, as its driver %s publishes none", class, class.Provisioner), sizeTheDisks(class))
	default:
		t.skip("the total free space of StorageClass " + class.Name + ", which berth leaves to Kubernetes")
		if t.lacks(object.KindDriver) {
			t.skip(t.unread("whether driver "+class.Provisioner+" tracks capacity", object.KindDriver, object.KindCapacity))
		}
		return t.require(object.KindDriver)
	}
	return nil
}

// cannotCount is no fault of a pod's, which goes where Kubernetes alone would put it.
func (t *trial) cannotCount(what, remedy string) {
	t.skip(what + ". " + remedy)
	t.uncounted = append(t.uncounted, problem{Cause: "berth does not know " + what, Remedy: []string{remedy}})
}

func sizeTheDisks(class *object.StorageClass) string {
	return "Set disk-sizes: {" + class.Name + ": SIZE}, or turn on the driver's storage capacity tracking if it has that."
}

func publishCapacity(class *object.StorageClass) string {
	return fmt.Sprintf("Check that the node plugin of %s runs on the nodes, and that its provisioner runs with --enable-capacity. "+
		"A new node or StorageClass can take a minute to appear in: kubectl get csistoragecapacities -A", class.Provisioner)
}
