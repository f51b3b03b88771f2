package app

import (
	"cmp"
	"log/slog"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"
)

// samplers are the values of OTEL_TRACES_SAMPLER that the SDK knows.
var samplers = []string{"always_on", "always_off", "traceidratio", "parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio"}

func otelVariable(name string) string {
	return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name)))
}

// protocolOf returns nothing for a signal that has no endpoint, or is turned off.
func protocolOf(signal string, logger *slog.Logger) string {
	endpoint := cmp.Or(otelVariable("EXPORTER_OTLP_"+signal+"_ENDPOINT"), otelVariable("EXPORTER_OTLP_ENDPOINT"))
	exporter := cmp.Or(otelVariable(signal+"_EXPORTER"), "otlp")
	if otelVariable("SDK_DISABLED") == "true" || endpoint == "" || exporter == "none" {
		return ""
	}
	logger = logger.With("signal", strings.ToLower(signal))
	if !strings.Contains(exporter, "otlp") {
		logger.Warn("a signal is not exported: tine has only the exporter otlp", "exporter", exporter)
		return ""
	}
	protocol := chooseProtocol(logger, "EXPORTER_OTLP_"+signal+"_PROTOCOL", "EXPORTER_OTLP_PROTOCOL")
	// The SDK would send the signal, and the headers with their keys, to a default address instead.
	if parsed, err := url.Parse(endpoint); err != nil || protocol != "grpc" && parsed.Host == "" {
		logger.Warn("a signal is not exported: its OTLP endpoint is not a URL such as http://collector:4318")
		return ""
	}
	return protocol
}

// chooseProtocol takes the first of these variables that names one that tine has.
func chooseProtocol(logger *slog.Logger, names ...string) string {
	for _, name := range names {
		switch protocol := otelVariable(name); protocol {
		case "":
		case "grpc", "http/protobuf":
			return protocol
		default:
			logger.Warn("a variable is ignored: it must be http/protobuf or grpc", "variable", "OTEL_"+name, "value", protocol)
		}
	}
	return "http/protobuf"
}

// batchDefaults overrides the OTEL_BSP_* variables that are out of range. The SDK takes any integer, and panics at
// a negative size.
func batchDefaults(logger *slog.Logger) (options []trace.BatchSpanProcessorOption) {
	for _, setting := range []struct {
		name     string
		least    int64
		fallback trace.BatchSpanProcessorOption
	}{
		{"BSP_MAX_QUEUE_SIZE", 1, trace.WithMaxQueueSize(trace.DefaultMaxQueueSize)},
		{"BSP_MAX_EXPORT_BATCH_SIZE", 1, trace.WithMaxExportBatchSize(trace.DefaultMaxExportBatchSize)},
		{"BSP_SCHEDULE_DELAY", 1, trace.WithBatchTimeout(trace.DefaultScheduleDelay * time.Millisecond)},
		{"BSP_EXPORT_TIMEOUT", 0, trace.WithExportTimeout(trace.DefaultExportTimeout * time.Millisecond)},
	} {
		text := otelVariable(setting.name)
		if value, err := strconv.ParseInt(text, 10, 32); text != "" && (err != nil || value < setting.least) {
			logger.Warn("a variable is ignored: it is not a whole number in range", "variable", "OTEL_"+setting.name, "value", text)
			options = append(options, setting.fallback)
		}
	}
	// A queue that was out of range has also cut the size of a batch down to its own.
	return append(options, func(o *trace.BatchSpanProcessorOptions) {
		if o.MaxExportBatchSize < 1 {
			o.MaxExportBatchSize = trace.DefaultMaxExportBatchSize
		}
	})
}
