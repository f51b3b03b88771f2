package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// knownMethods are those of OpenTelemetry's conventions. Any other is reported as _OTHER, so that a client cannot
// make up series without end.
var knownMethods = []string{"GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "PATCH", "CONNECT", "TRACE"}

// requestKind has what tells the series of the requests' histogram apart.
type requestKind struct {
	method, route, protocol string
	status                  int
}

// timeRequests records every request in the histogram that OpenTelemetry's conventions define. otelhttp has the same
// one, but cannot fill it without also preparing a span, which is the larger part of its cost.
func timeRequests() func(http.Handler) http.Handler {
	durations, err := otel.Meter("github.com/tine-stream/tine/api").Float64Histogram("http.server.request.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of HTTP server requests."),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10))
	if err != nil {
		otel.Handle(err)
	}
	var attributes sync.Map // It spares each request the sorting of its kind's.
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			start, answer := time.Now(), &statusRecorder{ResponseWriter: w}
			// A handler that cuts its answer short does so by a panic.
			defer func() {
				kind := requestKind{r.Method, chi.RouteContext(r.Context()).RoutePattern(), r.Proto, cmp.Or(answer.status, http.StatusOK)}
				if !slices.Contains(knownMethods, kind.method) {
					kind.method = "_OTHER"
				}
				options, known := attributes.Load(kind)
				if !known {
					options, _ = attributes.LoadOrStore(kind, kind.options())
				}
				durations.Record(r.Context(), time.Since(start).Seconds(), options.([]metric.RecordOption)...)
			}()
			next.ServeHTTP(answer, r)
		})
	}
}

func (k requestKind) options() []metric.RecordOption {
	attributes := []attribute.KeyValue{
		attribute.String("http.request.method", k.method), attribute.Int("http.response.status_code", k.status),
		attribute.String("url.scheme", "http"), attribute.String("network.protocol.name", "http"),
		attribute.String("network.protocol.version", strings.TrimPrefix(k.protocol, "HTTP/")),
	}
	if k.route != "" {
		attributes = append(attributes, attribute.String("http.route", k.route))
	}
	return []metric.RecordOption{metric.WithAttributes(attributes...)}
}

// statusRecorder notes an answer's status. Unlike chi's wrapper, it leaves a flush its error.
type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	if s.status < http.StatusOK {
		s.status = status
	}
	s.ResponseWriter.WriteHeader(status)
}

// Unwrap lets an http.ResponseController reach the connection.
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }
