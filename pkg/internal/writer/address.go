package writer

import (
	"context"
	"net"
	"net/http"
	"net/url"

	"github.com/berth/berth/internal/peer"
	"github.com/berth/berth/pkg/settings"
)

// advertised is the address at which other replicas reach the function.
func advertised(ctx context.Context, s *settings.Settings, apiServer string) (string, error) {
	if s.Advertise != "" {
		return s.Advertise, nil
	}
	listen := s.Listen
	if s.Feed != settings.FeedInformer {
		// Knative tells only the function's container where to listen.
		reply, err := peer.Client{Timeout: requestTimeout, MiB: 1}.Call(ctx, http.MethodGet, s.Sink+"/listen", nil, nil)
		if err == nil && reply.Status == http.StatusOK {
			listen = string(reply.Body)
		}
	}
	return detectAddress(listen, apiServer)
}

// detectAddress is listen, with the address by which the API server is reached if it names no host.
func detectAddress(listen, apiServer string) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return listen, err
	}
	server, err := url.Parse(apiServer)
	if err != nil {
		return "", err
	}
	// Connecting a UDP socket picks a route and sends nothing.
	conn, err := net.DialTimeout("udp", net.JoinHostPort(server.Hostname(), "443"), requestTimeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	host, _, err = net.SplitHostPort(conn.LocalAddr().String())
	return net.JoinHostPort(host, port), err
}
