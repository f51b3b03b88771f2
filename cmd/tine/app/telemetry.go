package app

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// flushTimeout keeps a collector that is away from holding up the exit.
const flushTimeout = 2 * time.Second

// providers are the OpenTelemetry providers that have been installed as the global ones.
type providers []interface{ Shutdown(context.Context) error }

// startTelemetry exports by OTLP over HTTP each signal that has an endpoint in the standard OTEL_* variables.
// With none it installs nothing.
func startTelemetry(ctx context.Context, logger *slog.Logger) (providers, error) {
	traces, metrics := hasEndpoint("TRACES"), hasEndpoint("METRICS")
	if !traces && !metrics {
		return nil, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("telemetry failed", "error", err) }))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "tine"), attribute.String("service.version", version())),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("describe the service to OpenTelemetry: %w", err)
	}

	var started providers
	if traces {
		exporter, err := otlptracehttp.New(ctx)
		if err != nil {
			return nil, fmt.Errorf("export traces: %w", err)
		}
		provider := trace.NewTracerProvider(trace.WithResource(service), trace.WithBatcher(exporter))
		otel.SetTracerProvider(provider)
		otel.SetTextMapPropagator(propagation.TraceContext{})
		started = append(started, provider)
	}
	if metrics {
		exporter, err := otlpmetrichttp.New(ctx)
		if err != nil {
			started.stop()
			return nil, fmt.Errorf("export metrics: %w", err)
		}
		provider := metric.NewMeterProvider(metric.WithResource(service), metric.WithReader(metric.NewPeriodicReader(exporter)))
		otel.SetMeterProvider(provider)
		started = append(started, provider)
	}
	return started, nil
}

func hasEndpoint(signal string) bool {
	return os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT") != ""
}

// stop sends what is still buffered.
func (p providers) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	for _, provider := range p {
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}
}
