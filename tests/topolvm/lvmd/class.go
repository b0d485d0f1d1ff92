package main

import (
	"log"

	"github.com/topolvm/topolvm/pkg/lvmd/proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	mib    = 1 << 20
	extent = 4 * mib
)

// A deviceClass is a volume group, or a thin pool that fills one.
type deviceClass struct {
	Name    string
	MiB     int64
	Default bool
	// Overprovision is how many times its size a thin pool hands out. It is 0 for a thick class.
	Overprovision int64

	// volumes maps names to bytes.
	volumes map[string]int64
}

func (c *deviceClass) thin() bool { return c.Overprovision > 0 }

func (c *deviceClass) free() int64 {
	free := c.MiB * mib / extent * extent * max(1, c.Overprovision)
	for _, size := range c.volumes {
		free -= size
	}
	return free
}

func (c *deviceClass) volume(name string) *proto.LogicalVolume {
	return &proto.LogicalVolume{Name: name, SizeBytes: c.volumes[name]}
}

func (c *deviceClass) require(name string) error {
	if _, found := c.volumes[name]; !found {
		return status.Errorf(codes.NotFound, "device class %s has no volume %s", c.Name, name)
	}
	return nil
}

// grow gives a volume, which may be new, enough whole extents for the size.
func (c *deviceClass) grow(name string, size int64) error {
	more := max(0, (size+extent-1)/extent*extent-c.volumes[name])
	if more > c.free() {
		err := status.Errorf(codes.ResourceExhausted, "volume %s of %d bytes needs %d more, and %s has %d", name, c.volumes[name], more, c.Name, c.free())
		log.Print("refused for lack of space: ", err)
		return err
	}
	c.volumes[name] += more
	return nil
}

func (c *deviceClass) item() *proto.WatchItem {
	item := &proto.WatchItem{DeviceClass: c.Name, SizeBytes: uint64(c.MiB * mib)}
	if c.thin() {
		item.ThinPool = &proto.ThinPoolItem{SizeBytes: item.SizeBytes, OverprovisionBytes: uint64(c.free())}
	} else {
		item.FreeBytes = uint64(c.free())
	}
	return item
}
