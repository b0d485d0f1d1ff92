package cluster

import (
	"bytes"
	"net"
	"os"
	"strings"
	"time"
)

// Distant returns the path of an administrator's kubeconfig whose connections to the API server take the given round trip.
func (c *Cluster) Distant(roundTrip time.Duration) (kubeconfig string) {
	c.T.Helper()
	listener, err := net.Listen("tcp", FreeAddress(c.T))
	Must(c.T, err)
	c.T.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", c.address)
			if err != nil {
				_ = caller.Close()
				continue
			}
			go copyLate(server, caller, roundTrip/2)
			go copyLate(caller, server, roundTrip/2)
		}
	}()
	return c.kubeconfigThrough(listener.Addr().String())
}

func (c *Cluster) kubeconfigThrough(address string) string {
	c.T.Helper()
	direct, err := os.ReadFile(c.Kubeconfig)
	Must(c.T, err)
	return WriteFile(c.T, "kubeconfig", strings.Replace(string(direct), c.address, address, 1))
}

// copyLate passes on each read a delay after it came. Reading goes on meanwhile, so the delays do not add up.
func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	defer to.Close()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
}
