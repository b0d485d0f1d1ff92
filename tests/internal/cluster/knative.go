package cluster

import (
	"net"
	"strings"
	"sync"
	"testing"
)

var knativeTools = sync.OnceValue(func() *toolModule { return buildTools("knative") })

// BuildQueueProxy compiles Knative's queue-proxy. Call it before Isolated, where no module could be fetched.
func BuildQueueProxy(t testing.TB) {
	t.Helper()
	Program(t, "etcd")
	if !isolated() {
		Must(t, knativeTools().err)
	}
}

// KnativeServiceCRD is the path of the real one.
func KnativeServiceCRD(t testing.TB) string {
	t.Helper()
	m := toolsOf("knative")
	m.ask("-C", m.dir, "mod", "download", "knative.dev/serving")
	path := m.file("knative.dev/serving", "config/core/300-resources/service.yaml")
	Must(t, m.err)
	return path
}

// AddQueueProxy runs Knative's real queue-proxy in front of the replica. Services that select it from now on lead there.
// The proxy listens on fixed ports of every address, so the test must be Isolated, and can have one at a time.
func (b *Berth) AddQueueProxy() {
	b.t.Helper()
	if !isolated() {
		b.t.Fatal("queue-proxy needs a network namespace of its own")
	}
	b.queueProxyAddress = FreeAddress(b.t)
	_, port, _ := net.SplitHostPort(b.queueProxyAddress)
	_, userPort, _ := net.SplitHostPort(strings.TrimPrefix(b.URL, "http://"))
	b.queueProxy = Spawn(b.t, []string{
		"QUEUE_SERVING_PORT=" + port, "QUEUE_SERVING_TLS_PORT=8112", "USER_PORT=" + userPort,
		"CONTAINER_CONCURRENCY=0", "REVISION_TIMEOUT_SECONDS=60", "SERVING_LOGGING_CONFIG=", "SERVING_LOGGING_LEVEL=info",
		"SYSTEM_NAMESPACE=knative-serving", "SERVING_NAMESPACE=berth-system", "SERVING_CONFIGURATION=berth",
		"SERVING_REVISION=berth-00001", "SERVING_POD=berth", "SERVING_POD_IP=127.0.0.1",
	}, toolsOf("knative").tool("queue"))
	WaitOK(b.t, "http://"+b.queueProxyAddress+"/status")
}

// RemoveQueueProxy frees the proxy's ports.
func (b *Berth) RemoveQueueProxy() {
	if b.queueProxy != nil {
		b.queueProxy.Kill()
		b.queueProxy = nil
	}
}
