package drivers

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	mib = 1 << 20
	gib = 1 << 30
	// extent is LVM's default unit of allocation.
	extent = 4 * mib
)

// A row is one driver. docs/drivers.md has the same table for people, with the versions whose source it was read from.
type row struct {
	name         string
	provisioners []string
	ways         Traits
	// diskBy has the parameters that choose the disk. Classes with the same value, or with none, share one.
	diskBy []string
	// vary, if set, applies the other parameters of a class.
	vary func(*object.StorageClass, *Traits)
}

var table = []row{
	// A thin pool of TopoLVM's publishes its over-provisioned room, so its volumes count in full.
	{
		name: "TopoLVM", provisioners: []string{string(placement.CurrentDomain), string(placement.LegacyDomain)},
		ways: Traits{Factor: 1, Step: extent, BlockMinimum: 8 * mib, Clones: ClonesStay, Heals: true},
		vary: func(class *object.StorageClass, t *Traits) {
			t.Minimum = map[string]uint64{"ext4": 32 * mib, "xfs": 300 * mib, "btrfs": 200 * mib}[class.FSType]
		},
	},
	{
		name: "OpenEBS LVM", provisioners: []string{"local.csi.openebs.io"},
		ways: Traits{Factor: 1, Step: extent, LargeStep: gib, Clones: ClonesStay, Heals: true},
		vary: func(class *object.StorageClass, t *Traits) {
			t.chooseDisk(class.Parameter(object.VolumeGroupParameter), class.Parameter(object.VolumeGroupPattern))
			t.reservesIf(class.Parameter(thin) != "yes")
		},
	},
	{
		name: "OpenEBS ZFS", provisioners: []string{"zfs.csi.openebs.io"},
		ways: Traits{Factor: 1, Step: mib, LargeStep: gib, Clones: ClonesStay},
		vary: func(class *object.StorageClass, t *Traits) {
			pool, _, _ := strings.Cut(class.Parameter(object.PoolParameter), "/")
			t.chooseDisk(pool, class.Parameter("poolpattern"))
			// A zvol reserves its size unless it is thin. A dataset reserves it only if it is expressly not.
			t.reservesIf(class.Thin == "no" || class.Thin != "yes" && class.FSType != "zfs")
		},
	},
	{
		name: "Longhorn", provisioners: []string{"driver.longhorn.io"}, diskBy: []string{"diskselector"},
		ways: Traits{Factor: 1, Step: 2 * mib, Minimum: 10 * mib, BlockMinimum: 10 * mib, Several: true, Clones: ClonesAnywhere},
		vary: func(class *object.StorageClass, t *Traits) {
			t.Replicated = class.Parameter("datalocality") != "strict-local"
			t.Guessed = t.Replicated
		},
	},
	// Whether a volume reserves its size depends on the storage pool, which the class does not show.
	{
		name: "LINSTOR", provisioners: []string{linstor}, diskBy: []string{linstor + "/storagepool", "storagepool"},
		ways: Traits{Factor: 1, Guessed: true, Minimum: 2 * mib, Clones: ClonesAnywhere},
		vary: func(class *object.StorageClass, t *Traits) {
			// With remote access, each node publishes the sum of all nodes.
			remote := class.Parameter(linstor+"/allowremotevolumeaccess", "allowremotevolumeaccess") != "false"
			copies := class.Parameter(linstor+"/placementcount", linstor+"/autoplace", "placementcount", "autoplace")
			t.Replicated = remote || cmp.Or(copies, "1") != "1"
			t.reservesIf(!remote)
			if class.FSType == "xfs" {
				t.Minimum = 300 * mib
			}
		},
	},
	{
		name: "DirectPV", provisioners: []string{"directpv-min-io"}, diskBy: []string{"directpv.min.io/access-tier"},
		ways: Traits{Factor: 1, Several: true, Heals: true},
	},
	{
		name: "Carina", provisioners: []string{"carina.storage.io"}, diskBy: []string{"carina.storage.io/disk-group-name"},
		ways: Traits{Factor: 1, Step: gib},
	},
	// A mirror takes twice its size, but its figure is halved already, so it cannot share a figure with other types.
	{
		name: "csi-driver-lvm", provisioners: []string{"lvm.csi.metal-stack.io"},
		ways: Traits{Factor: 1, Step: extent, Disk: "volume group"},
		vary: func(class *object.StorageClass, t *Traits) {
			if class.Parameter("type") == "mirror" {
				t.Disk = "mirrors"
			}
		},
	},
	{
		name: "democratic-csi local-hostpath", provisioners: []string{"org.democratic-csi.local-hostpath"},
		ways: Traits{Clones: ClonesStay},
	},
	// Only the driver's own configuration says whether these reserve.
	{
		name: "democratic-csi ZFS", provisioners: []string{"org.democratic-csi.zfs-local-dataset", "org.democratic-csi.zfs-local-zvol"},
		ways: Traits{Factor: 1, Guessed: true, Disk: "pool", Clones: ClonesStay},
	},
	{
		name: "KubeVirt hostpath-provisioner", provisioners: []string{"kubevirt.io.hostpath-provisioner", "kubevirt.io/hostpath-provisioner"},
		ways: Traits{Overstates: true, Clones: ClonesStay},
	},
	{
		name: "rawfile-localpv", provisioners: []string{"rawfile.csi.openebs.io"}, diskBy: []string{"storagepool"},
		ways: Traits{Factor: 1, Clones: ClonesStay, Heals: true},
		vary: func(class *object.StorageClass, t *Traits) {
			t.reservesIf(!slices.Contains([]string{"1", "t", "true", "y", "yes", "on"}, strings.ToLower(class.Parameter(thin))))
		},
	},
	// The figure is a hypervisor's, and the storage behind it may be thin.
	{
		name: "Proxmox", provisioners: []string{proxmox}, diskBy: []string{"storage"},
		ways: Traits{Factor: 1, Guessed: true, Step: 512 * mib, Clones: ClonesAnywhere},
	},
	{
		name: "Azure local-csi-driver", provisioners: []string{"localdisk.csi.acstor.io"},
		ways: Traits{Factor: 1, Step: extent, Heals: true},
		vary: func(class *object.StorageClass, t *Traits) {
			t.Disk = cmp.Or(class.Parameter("volumegroup"), "containerstorage")
		},
	},
	{name: "local-path", provisioners: []string{"rancher.io/local-path", "cluster.local/local-path-provisioner"}},
}

const (
	linstor = "linstor.csi.linbit.com"
	proxmox = "csi.proxmox.sinextra.dev"
	thin    = "thinprovision"
)

func (r row) traitsOf(class *object.StorageClass) Traits {
	t := r.ways
	if r.diskBy != nil {
		t.Disk = "=" + class.Parameter(r.diskBy...)
	}
	if r.vary != nil {
		r.vary(class, &t)
	}
	t.Driver, t.Local = r.name, !t.Replicated && class.Provisioner != proxmox
	return t
}

func (t *Traits) reservesIf(reserves bool) {
	if !reserves {
		t.Factor = 0
	}
}

var oneName = regexp.MustCompile(`^\^[\w-]+\$$`)

// chooseDisk takes a name, or else a pattern, which may match several disks.
func (t *Traits) chooseDisk(name, pattern string) {
	if oneName.MatchString(pattern) {
		name = cmp.Or(name, strings.Trim(pattern, "^$"))
	}
	t.Disk, t.Several = cmp.Or(name, pattern), name == "" && pattern != ""
}
