package app

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// flushTimeout keeps a collector that is away from holding up the exit.
const flushTimeout = time.Second

// telemetry is what the standard OTEL_* variables ask to have exported. As OpenTelemetry's specification demands,
// a malformed one is logged and ignored, and never keeps the server from starting.
type telemetry struct {
	// traces and metrics are each a protocol, or empty for a signal that is not exported.
	traces, metrics string
	// hasSampler says that the user has chosen which requests are traced.
	hasSampler bool
	service    *resource.Resource
	logger     *slog.Logger
}

func readTelemetry(ctx context.Context, logger *slog.Logger) telemetry {
	secrets := newRedactor(nil, os.Environ())
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("telemetry failed", "error", secrets.apply(err.Error())) }))
	otel.SetLogger(logr.FromSlogHandler(logger.Handler()))
	t := telemetry{traces: protocolOf("TRACES", logger), metrics: protocolOf("METRICS", logger), logger: logger}
	if !t.exports() {
		return t
	}
	t.hasSampler = slices.Contains(samplers, otelVariable("TRACES_SAMPLER")) // The SDK reports any other.
	host, _ := os.Hostname()                                                 // The process id alone tells the servers of one machine apart.
	var err error
	t.service, err = resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "tine"), attribute.String("service.version", version()),
		attribute.String("service.instance.id", fmt.Sprintf("%s:%d", host, os.Getpid())),
	), resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		logger.Warn("the service is described only in part: OTEL_RESOURCE_ATTRIBUTES must be KEY=VALUE pairs, with commas between them", "error", err)
	}
	return t
}

func (t telemetry) exports() bool { return t.traces != "" || t.metrics != "" }

// exportTraces installs the global tracer provider, if traces are exported.
func (t telemetry) exportTraces(ctx context.Context) (stop func()) {
	var err error
	var exporter trace.SpanExporter
	switch t.traces {
	case "":
		return func() {}
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	default:
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		otel.Handle(fmt.Errorf("traces are not exported: %w", err))
		return func() {}
	}
	provider := trace.NewTracerProvider(trace.WithResource(t.service), trace.WithBatcher(exporter, batchDefaults(t.logger)...))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return func() { flush(provider.Shutdown) }
}

// exportMetrics installs the global meter provider, if metrics are exported. It reads the jobs' once more as it stops.
func (t telemetry) exportMetrics(ctx context.Context, jobs metric.Producer) (stop func()) {
	var err error
	var exporter metric.Exporter
	switch t.metrics {
	case "":
		return func() {}
	case "grpc":
		exporter, err = otlpmetricgrpc.New(ctx)
	default:
		exporter, err = otlpmetrichttp.New(ctx)
	}
	if err != nil {
		otel.Handle(fmt.Errorf("metrics are not exported: %w", err))
		return func() {}
	}
	reader := metric.NewPeriodicReader(exporter, metric.WithProducer(jobs))
	provider := metric.NewMeterProvider(metric.WithResource(t.service), metric.WithReader(reader))
	otel.SetMeterProvider(provider)
	return func() { flush(provider.Shutdown) }
}

func flush(shutdown func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
