package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/internal/eligibility"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// noProvisioner marks a StorageClass whose volumes are all made beforehand.
const noProvisioner = "kubernetes.io/no-provisioner"

// A problem keeps a pod from starting whichever node it is given.
type problem struct {
	Cause  string   `json:"cause"`
	Remedy []string `json:"remedy"`
}

// A tie is a claim that only some nodes can serve, because it has a volume or has been sent to a node.
type tie struct {
	claim *object.Claim
	// volume is nil while it is being made.
	volume *object.Volume
	nodes  map[*object.Node]bool
	// phrase says where the claim is.
	phrase string
}

// A want is a claim that has neither a volume nor a node.
type want struct {
	*object.Claim
	*supply
	class   *object.StorageClass
	allowed eligibility.Reach
	// tracked is set if kube-scheduler demands a CSIStorageCapacity, and counted if berth counts the disk.
	tracked, counted bool
}

func (t *trial) refuse(cause string, remedy ...string) {
	t.problems = append(t.problems, problem{cause, remedy})
}

func (t *trial) skip(what string) {
	if !slices.Contains(t.unchecked, what) {
		t.unchecked = append(t.unchecked, what)
	}
}

func kubectl(verb, kind string, key object.Key) string {
	if key.Namespace == "" {
		return fmt.Sprintf("kubectl %s %s %s", verb, kind, key.Name)
	}
	return fmt.Sprintf("kubectl -n %s %s %s %s", key.Namespace, verb, kind, key.Name)
}

// readClaims sorts the pod's claims into problems, ties and wants. It fails if the input lacks a kind that this takes.
func (t *trial) readClaims() error {
	seen := map[object.Key]bool{}
	for _, volume := range t.pod.Volumes {
		key := t.pod.ClaimOf(volume)
		if seen[key] {
			continue
		}
		seen[key] = true
		claim, name := t.claims[key], "claim "+key.String()
		var err error
		switch {
		case claim == nil && volume.Template != nil:
			err = t.readUnbound(&object.Claim{Key: key, ClaimSpec: *volume.Template}, "the claim for volume "+volume.Name)
		case claim == nil:
			err = t.require(object.KindClaim)
			t.refuse(name+" does not exist", "Create the claim, or correct the claimName of the pod's volume "+volume.Name+".")
		case volume.Template != nil && claim.OwnerUID != "" && t.pod.UID != "" && claim.OwnerUID != t.pod.UID:
			t.refuse(name+" belongs to an earlier pod of the same name", "Delete it, and a new one is made: "+kubectl("delete", "pvc", key))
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
	}
	slices.SortStableFunc(t.wants, func(a, b want) int { return cmp.Compare(a.Size, b.Size) })
	return nil
}

// startAfresh ends a step that gives up a claim's data.
func (t *trial) startAfresh(claim *object.Claim) string {
	return fmt.Sprintf("delete the claim and the pod, and create them again unless a StatefulSet does: %s --wait=false && %s",
		kubectl("delete", "pvc", claim.Key), kubectl("delete", "pod", t.key))
}

func (t *trial) readBound(claim *object.Claim) error {
	volume := t.volumes[named(claim.Volume)]
	if volume == nil {
		t.refuse(fmt.Sprintf("claim %s is bound to volume %s, which does not exist", claim, claim.Volume),
			"Restore the PersistentVolume, or give up its data. To start with an empty one, "+t.startAfresh(claim))
		return t.require(object.KindVolume)
	}
	home, nodes := homeOf(volume), t.reaching(volume)
	if home == "" {
		t.skip(attachLimits)
	}
	switch {
	case volume.NodeAffinity() == nil:
	case len(nodes) > 0:
		t.tie(claim, volume, nodes, "has its volume on")
	case home == "":
		t.refuse(fmt.Sprintf("no node matches the node affinity of volume %s, to which claim %s is bound", volume, claim),
			"Add a node where the volume is: "+kubectl("describe", "pv", volume.Key))
	case t.named[named(home)] != nil:
		t.refuse(fmt.Sprintf("claim %s has its volume on node %s, which lacks the label that the volume's node affinity asks for", claim, home),
			"Check that the CSI driver's node plugin runs on "+home+". It sets the label: "+kubectl("describe", "pv", volume.Key))
	default:
		t.refuse(fmt.Sprintf("claim %s has its volume on node %s, which no longer exists", claim, home),
			"If "+home+" can come back with its disk, under the same name, wait for it. Otherwise the data is lost.",
			"To start with an empty volume, "+t.startAfresh(claim),
			"Then remove the old volume, whose finalizers may have to be cleared by hand: "+kubectl("delete", "pv", volume.Key),
			"Restore the data from a backup or from another replica.")
	}
	return nil
}

func (t *trial) tie(claim *object.Claim, volume *object.Volume, nodes []*object.Node, verb string) {
	set, names := make(map[*object.Node]bool, len(nodes)), make([]string, len(nodes))
	for i, node := range nodes {
		set[node], names[i] = true, node.Name
	}
	if len(nodes) > 1 {
		verb = "can be used only from"
	}
	t.ties = append(t.ties, tie{claim, volume, set, fmt.Sprintf("claim %s %s %s", claim, verb, text.Some(names))})
}

func (t *trial) readUnbound(claim *object.Claim, name string) error {
	disk := t.Engine.DiskOf(&claim.ClaimSpec)
	class := t.classes[named(disk.StorageClass)]
	switch {
	case class == nil && t.lacks(object.KindStorageClass) && (claim.Class == nil || *claim.Class != ""):
		return fmt.Errorf("%s needs a StorageClass, but %s", name, t.describeLack(object.KindStorageClass))
	case disk.StorageClass == "":
		t.refuse(name+" has no StorageClass, and no volume is bound to it",
			"Create the claim again with a storageClassName, mark a StorageClass as the default, or create a PersistentVolume that matches it.")
	case class == nil:
		t.refuseUnknownClass(name, disk.StorageClass)
	case !class.WaitForFirstConsumer:
		steps := []string{waitForConsumer(class)}
		if t.claims[claim.Key] != nil {
			steps = append(steps, "To see why no volume has been made: "+kubectl("describe", "pvc", claim.Key))
		}
		t.refuse(fmt.Sprintf("%s has no volume, and StorageClass %s has volumeBindingMode Immediate, so neither kube-scheduler nor berth has a say in its node", name, class),
			steps...)
	case claim.SelectedNode == "":
		return t.readWanted(claim, name, class, disk.Counted)
	case t.named[named(claim.SelectedNode)] == nil:
		t.refuse(fmt.Sprintf("%s was sent to node %s, which no longer exists", name, claim.SelectedNode),
			"The claim has no volume, so no data is lost. Remove its selected node, and kube-scheduler chooses again: "+unselect(claim))
	default:
		t.tie(claim, nil, []*object.Node{t.named[named(claim.SelectedNode)]}, "is being provisioned on")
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
	for key := range t.classes {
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

func (t *trial) readWanted(claim *object.Claim, name string, class *object.StorageClass, counted bool) error {
	driver, traits := t.drivers[named(class.Provisioner)], drivers.Of(class, t.policy)
	w := want{claim, t.supplyOf(class.Name), class, eligibility.ClassReach(class), driver != nil && driver.PublishesCapacity, counted}
	t.wants = append(t.wants, w)
	provisioner := placement.Domain(class.Provisioner)
	switch {
	case class.Provisioner == noProvisioner:
		if t.lacks(object.KindVolume) {
			return fmt.Errorf("%s needs an existing volume, but %s", name, t.describeLack(object.KindVolume))
		}
	case w.tracked && len(w.largest) == 0 && len(w.available) == 0:
		t.refuse(fmt.Sprintf("driver %s tracks capacity, but StorageClass %s has no CSIStorageCapacity for any node", class.Provisioner, class), publishCapacity(class))
	case counted:
	case provisioner != t.policy.Domain() && (provisioner == placement.CurrentDomain || provisioner == placement.LegacyDomain):
		t.refuse(fmt.Sprintf("berth cannot steer %s: its provisioner is %s, and berth is set to %s", name, provisioner, t.policy.Domain()),
			"Set USE_LEGACY as TopoLVM has it, for berth and for this command.")
	case traits.Local && traits.Factor > 0 && !w.tracked:
		if t.lacks(object.KindDriver) {
			return fmt.Errorf("%s needs the CSIDriver %s, but %s", name, class.Provisioner, t.describeLack(object.KindDriver))
		}
		t.refuse(fmt.Sprintf("berth cannot steer %s: driver %s does not publish its nodes' free space", name, class.Provisioner),
			"Turn on the driver's storage capacity tracking, so that its CSIDriver has storageCapacity: true.")
	default:
		t.skip("the total free space of StorageClass " + class.Name + ", which berth leaves to Kubernetes")
		if !traits.Local {
			t.skip(attachLimits)
		}
		if t.lacks(object.KindDriver) {
			t.skip("whether driver " + class.Provisioner + " tracks capacity, as no CSIDriver was read (" + t.fetchCommand(object.KindDriver, object.KindCapacity) + ")")
		}
		return t.require(object.KindDriver)
	}
	return nil
}

func publishCapacity(class *object.StorageClass) string {
	return fmt.Sprintf("Check that the node plugin of %s runs on the nodes, and that its provisioner runs with --enable-capacity. "+
		"A new node or StorageClass can take a minute to appear in: kubectl get csistoragecapacities -A", class.Provisioner)
}
