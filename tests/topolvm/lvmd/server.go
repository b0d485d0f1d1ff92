package main

import (
	"context"
	"sync"
	"time"

	"github.com/topolvm/topolvm/pkg/lvmd/proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// commandTime stands for the time that an LVM command takes.
const commandTime = 100 * time.Millisecond

type server struct {
	proto.UnimplementedLVServiceServer
	proto.UnimplementedVGServiceServer

	// mu guards the classes' volumes, and changed, which is closed and replaced at each change.
	mu      sync.Mutex
	classes []*deviceClass
	changed chan struct{}
}

// with calls do under the lock. An empty name means the default class.
func (s *server) with(name string, do func(*deviceClass) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, class := range s.classes {
		if class.Name == name || name == "" && class.Default {
			return do(class)
		}
	}
	return status.Errorf(codes.NotFound, "no device class %q", name)
}

// change is with for an LVM command, of which the watchers hear if it succeeds.
func (s *server) change(name string, do func(*deviceClass) error) error {
	time.Sleep(commandTime)
	return s.with(name, func(class *deviceClass) error {
		if err := do(class); err != nil {
			return err
		}
		close(s.changed)
		s.changed = make(chan struct{})
		return nil
	})
}

func (s *server) CreateLV(_ context.Context, req *proto.CreateLVRequest) (*proto.CreateLVResponse, error) {
	resp := &proto.CreateLVResponse{}
	return resp, s.change(req.DeviceClass, func(class *deviceClass) error {
		err := class.grow(req.Name, req.SizeBytes)
		resp.Volume = class.volume(req.Name)
		return err
	})
}

func (s *server) CreateLVSnapshot(_ context.Context, req *proto.CreateLVSnapshotRequest) (*proto.CreateLVSnapshotResponse, error) {
	resp := &proto.CreateLVSnapshotResponse{}
	return resp, s.change(req.DeviceClass, func(class *deviceClass) error {
		if !class.thin() {
			return status.Errorf(codes.Unimplemented, "device class %s is thick, so it has no snapshots", class.Name)
		}
		if err := class.require(req.SourceVolume); err != nil {
			return err
		}
		err := class.grow(req.Name, max(req.SizeBytes, class.volumes[req.SourceVolume]))
		resp.Snapshot = class.volume(req.Name)
		return err
	})
}

func (s *server) ResizeLV(_ context.Context, req *proto.ResizeLVRequest) (*proto.ResizeLVResponse, error) {
	resp := &proto.ResizeLVResponse{}
	return resp, s.change(req.DeviceClass, func(class *deviceClass) error {
		if err := class.require(req.Name); err != nil {
			return err
		}
		err := class.grow(req.Name, req.SizeBytes)
		resp.SizeBytes = class.volumes[req.Name]
		return err
	})
}

func (s *server) RemoveLV(_ context.Context, req *proto.RemoveLVRequest) (*proto.Empty, error) {
	return &proto.Empty{}, s.change(req.DeviceClass, func(class *deviceClass) error {
		err := class.require(req.Name)
		delete(class.volumes, req.Name)
		return err
	})
}

func (s *server) GetLVList(_ context.Context, req *proto.GetLVListRequest) (*proto.GetLVListResponse, error) {
	resp := &proto.GetLVListResponse{}
	return resp, s.with(req.DeviceClass, func(class *deviceClass) error {
		for name := range class.volumes {
			resp.Volumes = append(resp.Volumes, class.volume(name))
		}
		return nil
	})
}

func (s *server) Watch(_ *proto.Empty, stream proto.VGService_WatchServer) error {
	for {
		figures, changed := s.measure()
		if err := stream.Send(figures); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

func (s *server) measure() (figures *proto.WatchResponse, outdated <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	figures = &proto.WatchResponse{}
	for _, class := range s.classes {
		figures.Items = append(figures.Items, class.item())
		if class.Default {
			figures.FreeBytes = uint64(class.free())
		}
	}
	return figures, s.changed
}
