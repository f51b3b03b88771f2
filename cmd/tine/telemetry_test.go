package main

import (
	"cmp"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricpb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

const pushSpan = "POST /v1/topologies/{topology}/sources/{source}"

// receiver takes OTLP on loopback, over HTTP and gRPC. Read it once the servers have exited.
type receiver struct {
	url string

	mutex sync.Mutex
	spans []*tracepb.Span
	// metrics has the exports as text, and grpcCalls counts those of either signal that came by gRPC.
	metrics   string
	grpcCalls int
	// timed is the latest count of the requests' histogram, by route and status.
	timed map[string]uint64
}

type traceReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*receiver
}

func (r traceReceiver) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			r.spans = append(r.spans, scope.Spans...)
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricReceiver struct {
	metricservice.UnimplementedMetricsServiceServer
	*receiver
}

func (r metricReceiver) Export(_ context.Context, request *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	r.metrics += request.String()
	for _, resource := range request.ResourceMetrics {
		for _, scope := range resource.ScopeMetrics {
			for _, metric := range scope.Metrics {
				if metric.Name == "http.server.request.duration" {
					r.noteRequests(metric.GetHistogram())
				}
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

func (r *receiver) noteRequests(histogram *metricpb.Histogram) {
	for _, point := range histogram.DataPoints {
		values := map[string]*commonpb.AnyValue{}
		for _, attribute := range point.Attributes {
			values[attribute.Key] = attribute.Value
		}
		r.timed[fmt.Sprint(values["http.request.method"].GetStringValue(), " ", values["http.route"].GetStringValue(), " ",
			values["http.response.status_code"].GetIntValue())] = point.Count
	}
}

func overHTTP[Request proto.Message, Response any](t *testing.T, request Request, export func(context.Context, Request) (Response, error)) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		decodeErr := proto.Unmarshal(body, request)
		if _, exportErr := export(r.Context(), request); cmp.Or(err, decodeErr, exportErr) != nil {
			t.Error(err, decodeErr, exportErr)
		}
	}
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{timed: map[string]uint64{}}
	traces, metrics, services, routes := traceReceiver{receiver: r}, metricReceiver{receiver: r}, grpc.NewServer(), http.NewServeMux()
	traceservice.RegisterTraceServiceServer(services, traces)
	metricservice.RegisterMetricsServiceServer(services, metrics)
	routes.Handle("/v1/traces", overHTTP(t, &traceservice.ExportTraceServiceRequest{}, traces.Export))
	routes.Handle("/v1/metrics", overHTTP(t, &metricservice.ExportMetricsServiceRequest{}, metrics.Export))
	routes.HandleFunc("/", func(w http.ResponseWriter, request *http.Request) {
		r.grpcCalls++
		services.ServeHTTP(w, request)
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		routes.ServeHTTP(w, request)
	}))
	server.Config.Protocols = &http.Protocols{}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// after stops the servers, which flushes them, and keeps the receiver still for the rest of the test.
func (r *receiver) after(t *testing.T, servers ...*apptest.Server) {
	for _, server := range servers {
		server.Terminate(t)
	}
	r.mutex.Lock()
	t.Cleanup(r.mutex.Unlock)
}

func (r *receiver) named(name string) []*tracepb.Span {
	return slices.DeleteFunc(slices.Clone(r.spans), func(span *tracepb.Span) bool { return span.Name != name })
}

func traceparent(trace int, sampled byte) string {
	return fmt.Sprintf("Traceparent: 00-%032x-%016x-%02x", trace, 1, sampled)
}

func linksACommitToItsPushes(t *testing.T, tine apptest.Binary) {
	const job, pushes = "/v1/topologies/wordcount/job", 20
	r, database := newReceiver(t), "--database-url="+pgtest.Database(t)
	tine.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + r.url, "OTEL_TRACES_SAMPLER=parentbased_always_off"}
	owner, other := tine.Serve(t, database), tine.Serve(t, database)
	owner.PostTopology(t, wordcount)
	owner.Do(t, http.StatusOK, http.MethodPost, sentences+"?wait=true", "not sampled", plainText)
	owner.Do(t, http.StatusOK, http.MethodPost, job+"/pause", "")
	for i := 1; i <= pushes; i++ {
		other.Do(t, http.StatusAccepted, http.MethodPost, sentences, "a b", plainText, traceparent(i, byte(i%2)))
	}
	owner.Do(t, http.StatusOK, http.MethodPost, job+"/resume", "")
	owner.Do(t, http.StatusOK, http.MethodPost, sentences+"?wait=true", "", plainText)
	r.after(t, owner, other)

	var sent, linked []string
	for i, span := range r.named(pushSpan) {
		sent = append(sent, fmt.Sprintf("%032x %x", 2*i+1, span.SpanId))
	}
	for _, commit := range r.named("commit") {
		for _, link := range commit.Links {
			linked = append(linked, fmt.Sprintf("%x %x", link.TraceId, link.SpanId))
		}
		if !slices.ContainsFunc(r.spans, func(sql *tracepb.Span) bool { return slices.Equal(sql.ParentSpanId, commit.SpanId) }) {
			t.Errorf("the commit %x has no span of its SQL", commit.SpanId)
		}
	}
	if slices.Sort(linked); len(sent) != pushes/2 || !slices.Equal(sent, linked) {
		t.Errorf("the sampled pushes are\n%v\nthe commits link to\n%v", sent, linked)
	}
}

func obeysTheTelemetryVariables(t *testing.T, tine apptest.Binary) {
	const roots = "POST /v1/topologies, " + pushSpan
	for variable, want := range map[string]struct {
		roots         string
		metrics, grpc bool
	}{
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf": {roots, true, false},
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":          {roots, true, true},
		"OTEL_TRACES_SAMPLER=always_off":            {"", true, false},
		"OTEL_TRACES_EXPORTER=none":                 {"", true, false},
		"OTEL_METRICS_EXPORTER=none":                {roots, false, false},
		"OTEL_SDK_DISABLED=true":                    {"", false, false},
	} {
		t.Run(variable, func(t *testing.T) {
			r := newReceiver(t)
			tine.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + r.url, variable}
			server := tine.Serve(t, "--database-url="+pgtest.Database(t))
			server.PostTopology(t, wordcount)
			server.Do(t, http.StatusOK, http.MethodPost, sentences+"?wait=true", "a", plainText)
			for _, polled := range []string{"/readyz", "/v1/topologies", "/v1/topologies/wordcount/job"} {
				server.Do(t, http.StatusOK, http.MethodGet, polled, "")
			}
			if page := server.Do(t, http.StatusOK, http.MethodGet, "/metrics", ""); !strings.Contains(page, `tine_tuples_accepted_total{topology="wordcount"} 1`) {
				t.Errorf("/metrics has\n%s", page)
			}
			r.after(t, server)

			var roots []string
			for _, span := range r.spans {
				if len(span.ParentSpanId) == 0 {
					roots = append(roots, span.Name)
				}
			}
			metrics := strings.Contains(r.metrics, "tine.tuples.accepted") && strings.Contains(r.metrics, "http.server.request.duration")
			if got := strings.Join(roots, ", "); got != want.roots || metrics != want.metrics || r.grpcCalls > 0 != want.grpc {
				t.Errorf("got the root spans %q, metrics: %t, and %d calls by gRPC; want %+v", got, metrics, r.grpcCalls, want)
			}
		})
	}
}

func timesEveryRequest(t *testing.T, tine apptest.Binary) {
	const flood = 3000
	r := newReceiver(t)
	tine.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + r.url}
	server := tine.Serve(t, "--database-url="+pgtest.Database(t))
	server.PostTopology(t, wordcount)
	for range flood {
		server.Do(t, http.StatusBadRequest, http.MethodPost, sentences+"?unknown=1", "")
	}
	server.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies", "")
	server.Do(t, http.StatusNotFound, "INVENTED", "/v1/invented", "")
	r.after(t, server)

	want := map[string]uint64{"POST /v1/topologies 201": 1, pushSpan + " 400": flood, "GET /v1/topologies 200": 1, "_OTHER  404": 1}
	if !maps.Equal(r.timed, want) {
		t.Errorf("the histogram counts %v, want %v", r.timed, want)
	}
}

func outlivesMalformedTelemetryVariables(t *testing.T, tine apptest.Binary) {
	database := "--database-url=" + pgtest.Database(t)
	r := newReceiver(t)
	tine.Env = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + r.url, "OTEL_RESOURCE_ATTRIBUTES=team=billing,", "OTEL_EXPORTER_OTLP_PROTOCOL=smoke",
		"OTEL_BSP_MAX_QUEUE_SIZE=-1", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=-1", "OTEL_BSP_SCHEDULE_DELAY=-1", "OTEL_BSP_EXPORT_TIMEOUT=soon",
		"OTEL_METRIC_EXPORT_INTERVAL=0", "OTEL_TRACES_SAMPLER=some", "OTEL_EXPORTER_OTLP_TIMEOUT=soon", "OTEL_SDK_DISABLED=perhaps",
		"OTEL_EXPORTER_OTLP_HEADERS=Bearer " + password + ",",
	}
	server := tine.Serve(t, database)
	server.PostTopology(t, wordcount)
	r.after(t, server)
	if len(r.named("POST /v1/topologies")) != 1 || !strings.Contains(r.metrics, "billing") {
		t.Errorf("got %d spans, and the metrics %s", len(r.spans), r.metrics)
	}
	for _, variable := range []string{"OTEL_RESOURCE_ATTRIBUTES", "OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_EXPORTER_OTLP_HEADERS"} {
		if log := server.Log(); !strings.Contains(log, variable) || strings.Contains(log, password) {
			t.Errorf("the log must name %s, and no secret", variable)
		}
	}

	// The SDK refuses to send in plain text when it is given a certificate.
	certificate := filepath.Join(t.TempDir(), "ca.pem")
	secure := httptest.NewTLSServer(http.NotFoundHandler())
	defer secure.Close()
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tine.Env = range [][]string{
		{"OTEL_EXPORTER_OTLP_ENDPOINT=" + newReceiver(t).url, "OTEL_EXPORTER_OTLP_CERTIFICATE=" + certificate},
		{"OTEL_EXPORTER_OTLP_ENDPOINT=/no/host"},
	} {
		if log := tine.Serve(t, database).Terminate(t); !strings.Contains(log, "not exported") {
			t.Errorf("with %s, the log does not say that a signal is not exported", tine.Env)
		}
	}
}
