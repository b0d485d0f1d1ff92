package writer

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/berth/berth/pkg/settings"
)

// advertised is the address at which other replicas reach the function.
func advertised(ctx context.Context, s *settings.Settings, apiServer string) (string, error) {
	if s.Advertise != "" {
		return s.Advertise, nil
	}
	listen := s.Listen
	if s.Feed != settings.FeedInformer {
		if own, told := askListen(ctx, s.Sink); told {
			listen = own
		}
	}
	return detectAddress(listen, apiServer)
}

// askListen asks the function where it listens, which Knative tells to its container alone.
func askListen(ctx context.Context, sink string) (listen string, told bool) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, sink+"/listen", nil)
	if err != nil {
		return "", false
	}
	// A Transport of our own ignores the proxy variables.
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: requestTimeout}).Do(req)
	if err != nil {
		return "", false
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, 300))
	return string(answer), err == nil && resp.StatusCode == http.StatusOK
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
