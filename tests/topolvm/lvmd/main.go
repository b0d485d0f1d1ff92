// Lvmd stands in for TopoLVM's lvmd on one node. Its volume groups are numbers in memory, and it keeps no
// spare room, which would hide an over-commit. It logs each request that it refuses for lack of space.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net"

	"github.com/topolvm/topolvm/pkg/lvmd/proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

func main() {
	s := &server{changed: make(chan struct{})}
	socket := flag.String("socket", "", "the unix socket to listen on")
	flag.Func("device-class", `a device class, such as {"Name":"ssd","MiB":1024,"Default":true}; may be repeated`, func(text string) error {
		class := &deviceClass{volumes: map[string]int64{}}
		s.classes = append(s.classes, class)
		return json.Unmarshal([]byte(text), class)
	})
	flag.Parse()

	listener, err := net.Listen("unix", *socket)
	if err != nil {
		log.Fatal(err)
	}
	rpc := grpc.NewServer()
	proto.RegisterLVServiceServer(rpc, s)
	proto.RegisterVGServiceServer(rpc, s)
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	log.Fatal(rpc.Serve(listener))
}
