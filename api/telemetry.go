package api

import (
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"golang.org/x/time/rate"
)

// getMetrics serves GET /metrics. Each request has an exporter of its own, since its token decides what it sees.
//
//	@ID				getMetrics
//	@x-scope		"read"
//	@Tags			server
//	@Summary		Get this server's metrics, for Prometheus
//	@Description	A job's series have the label topology, and add up over the servers. A token that is bound to a topology sees only that one's.
//	@Produce		plain
//	@Success		200	{string}	string
//	@Router			/metrics [get]
func (s *server) getMetrics(w http.ResponseWriter, r *http.Request) error {
	token, err := s.authenticate(r)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo(),
		otelprometheus.WithProducer(s.manager.Metrics.Only(token.Topology)))
	if err != nil {
		return err
	}
	provider := metric.NewMeterProvider(metric.WithReader(exporter))
	gatherers := prometheus.Gatherers{registry}
	if token.Topology == "" {
		gatherers = append(gatherers, prometheus.DefaultGatherer) // It has those of the process and of Go.
	}
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn)}
	promhttp.HandlerFor(gatherers, options).ServeHTTP(w, r)
	_ = provider.Shutdown(r.Context()) // It has nothing to flush.
	return nil
}

// traceRequests gives requests their spans. It records no metrics, which would count only the requests that it traces.
func traceRequests(every bool) func(http.Handler) http.Handler {
	options := []otelhttp.Option{otelhttp.WithMeterProvider(noop.NewMeterProvider()), otelhttp.WithFilter(isWorthTracing)}
	if !every {
		options = append(options, otelhttp.WithFilter(fewEachSecond()))
	}
	return otelhttp.NewMiddleware("tine", options...)
}

// polledPaths are what consoles and scripts ask for again and again, while nothing happens.
var polledPaths = []string{"/v1/topologies", "/v1/topologies/*/job", "/v1/topologies/*/commits"}

// isWorthTracing leaves out probes, scrapes, pages and polls, unless their client has a trace of its own.
func isWorthTracing(r *http.Request) bool {
	polled := r.Method == http.MethodGet && slices.ContainsFunc(polledPaths, func(pattern string) bool {
		matches, _ := path.Match(pattern, r.URL.Path) // The patterns are well formed.
		return matches
	})
	return strings.HasPrefix(r.URL.Path, "/v1/") && !polled || r.Header.Get("Traceparent") != ""
}

// fewEachSecond keeps a flood of small pushes from spending a quarter of its time on being traced.
func fewEachSecond() func(*http.Request) bool {
	const perSecond, atOnce = 100, 500
	limiter := rate.NewLimiter(perSecond, atOnce)
	return func(r *http.Request) bool { return r.Header.Get("Traceparent") != "" || limiter.Allow() }
}
