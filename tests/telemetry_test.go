package tests

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	spanpb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	. "github.com/berth/berth/tests/internal/cluster"
)

// A collector receives OTLP, over gRPC and over HTTP.
type collector struct {
	mu      sync.Mutex
	spans   []*spanpb.Span
	metrics []string
}

type traceService struct {
	tracepb.UnimplementedTraceServiceServer
	*collector
}

func (s traceService) Export(_ context.Context, req *tracepb.ExportTraceServiceRequest) (*tracepb.ExportTraceServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			s.spans = append(s.spans, scope.GetSpans()...)
		}
	}
	return &tracepb.ExportTraceServiceResponse{}, nil
}

type metricsService struct {
	metricspb.UnimplementedMetricsServiceServer
	*collector
}

func (s metricsService) Export(_ context.Context, req *metricspb.ExportMetricsServiceRequest) (*metricspb.ExportMetricsServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.GetResourceMetrics() {
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				s.metrics = append(s.metrics, metric.GetName())
			}
		}
	}
	return &metricspb.ExportMetricsServiceResponse{}, nil
}

func (c *collector) listen(t *testing.T, protocol string) (endpoint string) {
	traces, metrics := traceService{collector: c}, metricsService{collector: c}
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Must(t, err)
		server := grpc.NewServer()
		tracepb.RegisterTraceServiceServer(server, traces)
		metricspb.RegisterMetricsServiceServer(server, metrics)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return "http://" + listener.Addr().String()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		spans, points := &tracepb.ExportTraceServiceRequest{}, &metricspb.ExportMetricsServiceRequest{}
		if r.URL.Path == "/v1/traces" && proto.Unmarshal(body, spans) == nil {
			_, _ = traces.Export(r.Context(), spans)
		} else if r.URL.Path == "/v1/metrics" && proto.Unmarshal(body, points) == nil {
			_, _ = metrics.Export(r.Context(), points)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSpansAndMetricsGoOutByOTLP(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			c, received := start(t), &collector{}
			c.AddNodes(two(1, 1)...)
			b := c.Berth("OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_EXPORTER_OTLP_ENDPOINT="+received.listen(t, protocol))
			_, err := b.Predicate(Pod{Name: "traced", Annotated: SSD(5)}, "a")
			Must(t, err)
			b.WaitMetric(1, "berth_rejections_total", "out of VG free space", `"ssd"`)
			b.Sidecar.Stop()
			b.Function.Stop()

			received.mu.Lock()
			defer received.mu.Unlock()
			has := func(name string, matches func(*spanpb.Span) bool) bool {
				return slices.ContainsFunc(received.spans, func(span *spanpb.Span) bool { return span.GetName() == name && matches(span) })
			}
			equal(t, "a span names the pod", has("POST /predicate", func(span *spanpb.Span) bool { return strings.Contains(span.String(), "traced") }), true)
			equal(t, "the function's span is the child of the sidecar's", has("POST /events", func(child *spanpb.Span) bool {
				return has("send events", func(parent *spanpb.Span) bool { return slices.Equal(parent.GetSpanId(), child.GetParentSpanId()) })
			}), true)
			for _, name := range []string{"berth.request.duration", "berth.rejections", "berth.snapshot.age"} {
				equal(t, "has "+name, slices.Contains(received.metrics, name), true)
			}
		})
	}
}

func TestMetricsAreTheDocumentedOnes(t *testing.T) {
	c := start(t)
	c.AddNodes(two(10, 10)...)
	b := berthWithWebhook(c)
	relay := RelayTo(t, b.URL)
	c.Schedule(relay.Scheduler())
	c.Provision(quick)
	burst(t, c, tens("rival", 2), 2)
	_, err := b.Predicate(Pod{Name: "unknown", Claims: Claims(1)}, "a") // This one waits for its claim.
	Must(t, err)
	b.WaitMetric(0, "berth_placeholders") // It comes with the first plan.
	page, err := Fetch(b.URL+"/metrics", nil)
	Must(t, err)
	relayPage, err := Fetch(relay.URL+"/metrics", nil)
	Must(t, err)
	page = append(page, relayPage...)

	expectQueriedSeries(t, page)
	expectDashboardData(t, func() { _, _ = b.Predicate(Pod{Annotated: SSD(50)}, "a") }, b.URL, relay.URL)
	var documented []string
	for file, content := range docs(t) {
		for _, name := range regexp.MustCompile(`\bberth_[a-z_]+`).FindAllString(content, -1) {
			documented = append(documented, name)
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).Match(page) {
				t.Errorf("%s names %s, which is not on /metrics", file, name)
			}
		}
	}
	for _, served := range regexp.MustCompile(`# TYPE (berth_\w+)`).FindAllStringSubmatch(string(page), -1) {
		equal(t, served[1]+" is documented", slices.Contains(documented, served[1]), true)
	}
	if match := regexp.MustCompile(`rival|unknown|="a"`).Find(page); match != nil {
		t.Errorf("a label names a pod or a node: %s", match)
	}
}
