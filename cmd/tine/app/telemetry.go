package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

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

// telemetry is what the standard OTEL_* variables ask to have exported.
type telemetry struct {
	// traces and metrics are each a protocol, or empty for a signal that is not exported.
	traces, metrics string
	service         *resource.Resource
}

func readTelemetry(ctx context.Context, logger *slog.Logger) (t telemetry, err error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("telemetry failed", "error", err) }))
	if t.traces, t.metrics = protocolOf("TRACES", logger), protocolOf("METRICS", logger); !t.exports() {
		return t, nil
	}
	host, _ := os.Hostname() // The process id alone tells the servers of one machine apart.
	t.service, err = resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "tine"), attribute.String("service.version", version()),
		attribute.String("service.instance.id", fmt.Sprintf("%s:%d", host, os.Getpid())),
	), resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return t, fmt.Errorf("describe the service to OpenTelemetry: %w", err)
	}
	return t, nil
}

func (t telemetry) exports() bool { return t.traces != "" || t.metrics != "" }

// protocolOf returns nothing for a signal that has no endpoint, or is turned off.
func protocolOf(signal string, logger *slog.Logger) string {
	variable := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	otlp := func(name string) string {
		return cmp.Or(variable("EXPORTER_OTLP_"+signal+"_"+name), variable("EXPORTER_OTLP_"+name))
	}
	exporter, protocol := cmp.Or(variable(signal+"_EXPORTER"), "otlp"), cmp.Or(otlp("PROTOCOL"), "http/protobuf")
	switch {
	case variable("SDK_DISABLED") == "true" || otlp("ENDPOINT") == "" || exporter == "none":
	case strings.Contains(exporter, "otlp") && (protocol == "grpc" || protocol == "http/protobuf"):
		return protocol
	default:
		logger.Warn("a signal is not exported: tine has only the exporter otlp, by http/protobuf or grpc",
			"signal", strings.ToLower(signal), "exporter", exporter, "protocol", protocol)
	}
	return ""
}

// exportTraces installs the global tracer provider, if traces are exported.
func (t telemetry) exportTraces(ctx context.Context) (stop func(), err error) {
	var exporter trace.SpanExporter
	switch t.traces {
	case "":
		return func() {}, nil
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	default:
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("export traces: %w", err)
	}
	provider := trace.NewTracerProvider(trace.WithResource(t.service), trace.WithBatcher(exporter))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return func() { flush(provider.Shutdown) }, nil
}

// exportMetrics installs the global meter provider, if metrics are exported. It reads the jobs' once more as it stops.
func (t telemetry) exportMetrics(ctx context.Context, jobs metric.Producer) (stop func(), err error) {
	var exporter metric.Exporter
	switch t.metrics {
	case "":
		return func() {}, nil
	case "grpc":
		exporter, err = otlpmetricgrpc.New(ctx)
	default:
		exporter, err = otlpmetrichttp.New(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("export metrics: %w", err)
	}
	reader := metric.NewPeriodicReader(exporter, metric.WithProducer(jobs))
	provider := metric.NewMeterProvider(metric.WithResource(t.service), metric.WithReader(reader))
	otel.SetMeterProvider(provider)
	return func() { flush(provider.Shutdown) }, nil
}

func flush(shutdown func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
