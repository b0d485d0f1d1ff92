// Package telemetry sets up logs, metrics and traces. Metrics are always served
// for Prometheus. Both metrics and traces also go out by OTLP once the standard
// OTEL_EXPORTER_OTLP_* variables name an endpoint.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/observability/metrics"
	"knative.dev/pkg/observability/tracing"
)

const (
	scope = "github.com/berth/berth"
	// maxSeries bounds each metric, because class names come from requests.
	maxSeries    = 500
	flushTimeout = 3 * time.Second

	logConfig = `{
		"encoding": "json", "outputPaths": ["stderr"], "errorOutputPaths": ["stderr"],
		"disableCaller": true, "disableStacktrace": true,
		"sampling": {"initial": 100, "thereafter": 100},
		"encoderConfig": {"timeKey": "time", "timeEncoder": "rfc3339nano", "levelKey": "level", "levelEncoder": "lowercase",
			"nameKey": "logger", "messageKey": "message", "durationEncoder": "string"}
	}`
)

// version is set by the linker in release builds.
var version string

// Version is berth's version, as far as the build knows it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Path == scope && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return cmp.Or(version, "devel")
}

// Telemetry is one process's logger, tracer and meter.
type Telemetry struct {
	Log    *zap.Logger
	Tracer trace.Tracer
	Meter  metric.Meter
	// Metrics serves the Prometheus text format.
	Metrics http.Handler

	shutdown []func(context.Context) error
}

// Start sets up telemetry for the named service.
func Start(ctx context.Context, service string, level zapcore.Level) (*Telemetry, error) {
	// The level is lowered afterwards, to skip what Knative's logger says about itself.
	sugared, threshold := logging.NewLogger(logConfig, "error")
	threshold.SetLevel(level)
	t := &Telemetry{Log: sugared.Desugar().Named(service)}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		t.Log.Warn("telemetry failed; check the OTEL_ variables and the collector", zap.Error(err))
	}))

	host, _ := os.Hostname()
	identity, err := resource.New(ctx,
		resource.WithAttributes(
			attribute.String("service.name", service),
			attribute.String("service.version", Version()),
			attribute.String("service.instance.id", host),
		),
		resource.WithFromEnv(),
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	if err := errors.Join(t.startMetrics(ctx, identity), t.startTraces(ctx, identity)); err != nil {
		t.Stop(ctx)
		return nil, err
	}
	return t, nil
}

// Stop sends what is still buffered, even if ctx has ended. A collector that is down only delays it briefly.
func (t *Telemetry) Stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	for _, shutdown := range t.shutdown {
		if err := shutdown(ctx); err != nil {
			t.Log.Warn("the last telemetry was not sent; check the collector", zap.Error(err))
		}
	}
}

// startMetrics brings its own Prometheus reader. Knative's would open a port of its own.
func (t *Telemetry) startMetrics(ctx context.Context, identity *resource.Resource) error {
	protocol, endpoint, err := otlp("METRICS")
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	t.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	options := []sdkmetric.Option{sdkmetric.WithReader(reader), sdkmetric.WithResource(identity), sdkmetric.WithCardinalityLimit(maxSeries)}
	if protocol == metrics.ProtocolNone {
		provider := sdkmetric.NewMeterProvider(options...)
		t.Meter, t.shutdown = provider.Meter(scope), append(t.shutdown, provider.Shutdown)
		return nil
	}
	provider, err := metrics.NewMeterProvider(ctx, metrics.Config{Protocol: protocol, Endpoint: endpoint}, options...)
	if err != nil {
		return err
	}
	t.Meter, t.shutdown = provider.Meter(scope), append(t.shutdown, provider.Shutdown)
	return nil
}

func (t *Telemetry) startTraces(ctx context.Context, identity *resource.Resource) error {
	protocol, endpoint, err := otlp("TRACES")
	if err != nil {
		return err
	}
	provider, err := tracing.NewTracerProvider(ctx, tracing.Config{Protocol: protocol, Endpoint: endpoint, SamplingRate: 1}, sdktrace.WithResource(identity))
	if err != nil {
		return err
	}
	t.Tracer, t.shutdown = provider.Tracer(scope), append(t.shutdown, provider.Shutdown)
	return nil
}

// otlp reads from the standard variables how a signal is exported. The exporters read the rest of them.
func otlp(signal string) (protocol, endpoint string, err error) {
	get := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	protocol, endpoint = cmp.Or(get("PROTOCOL"), metrics.ProtocolHTTPProtobuf), get("ENDPOINT")
	exporters := cmp.Or(os.Getenv("OTEL_"+signal+"_EXPORTER"), "otlp")
	switch {
	case endpoint == "" || !strings.Contains(exporters, "otlp") || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"):
		return metrics.ProtocolNone, "", nil
	case protocol != metrics.ProtocolHTTPProtobuf && protocol != metrics.ProtocolGRPC:
		return "", "", fmt.Errorf("the OTLP protocol for %s is %q: use http/protobuf or grpc", strings.ToLower(signal), protocol)
	}
	return protocol, endpoint, nil
}
