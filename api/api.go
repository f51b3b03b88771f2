// Package api serves tine's HTTP API. The comments on its handlers are the source of the API reference.
package api

import (
	"cmp"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs"
)

// The defaults of Config.
const (
	DefaultMaxPushBytes  = 64 << 20
	DefaultDryRunTimeout = 10 * time.Second
)

// Config sets up the API. A zero field has its default.
type Config struct {
	// Insecure serves requests from any origin and for any Host.
	Insecure bool
	// MaxPushBytes bounds a push's body, after decompression.
	MaxPushBytes int64
	// Operators and Limits should be the manager's, so that a dry run accepts the topologies that it does.
	Operators *operator.Registry
	Limits    topology.Limits
	// DryRunTimeout is the longest that a dry run may take.
	DryRunTimeout time.Duration
	// Telemetry reports each request to OpenTelemetry's global providers. That costs a small push much of its
	// time even if nothing is recorded, so set it only where there is an exporter.
	Telemetry bool
	// Logger is told of the errors that are the server's fault.
	Logger *slog.Logger
}

type server struct {
	manager *jobs.Manager
	config  Config
	router  *chi.Mux
}

// New returns the handler of every route.
//
//	@title			tine
//	@version		1
//	@description	Exactly-once stream processing on Postgres. Post a topology, push tuples to its sources, and read its states, queries and outputs.
//	@description	Every error is application/problem+json. An unknown query parameter is a 400. While Postgres is unreachable the answer is 503 with Retry-After.
//	@tag.name		topologies
//	@tag.name		pushing
//	@tag.name		reading
//	@tag.name		server
func New(manager *jobs.Manager, config Config) http.Handler {
	config.MaxPushBytes = cmp.Or(config.MaxPushBytes, DefaultMaxPushBytes)
	config.DryRunTimeout = cmp.Or(config.DryRunTimeout, DefaultDryRunTimeout)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	s := &server{manager: manager, config: config, router: chi.NewRouter()}
	if config.Telemetry {
		s.router.Use(otelhttp.NewMiddleware("tine"))
	}
	if !config.Insecure {
		s.router.Use(s.localOnly)
	}
	s.router.Use(middleware.GetHead)
	s.router.NotFound(s.handle(s.unknownRoute))
	s.router.MethodNotAllowed(s.handle(s.unknownMethod))
	s.addRoutes()
	s.addPages()
	return s.router
}

func (s *server) addRoutes() {
	const one = "/v1/topologies/{topology}"
	for _, route := range []struct {
		method, pattern string
		handler         handler
	}{
		{http.MethodPost, "/v1/topologies", withoutParameters(s.createTopology)},
		{http.MethodGet, "/v1/topologies", withoutParameters(s.listTopologies)},
		{http.MethodGet, one, withoutParameters(s.getTopology)},
		{http.MethodDelete, one, withoutParameters(s.deleteTopology)},
		{http.MethodGet, one + "/job", withoutParameters(s.getJob)},
		{http.MethodGet, one + "/plan", s.getPlan},
		{http.MethodPost, "/v1/dry-run", withoutParameters(s.dryRun)},

		{http.MethodPost, one + "/sources/{source}", s.pushToSource},
		{http.MethodPost, one + "/sources", s.pushToSources},
		{http.MethodDelete, one + "/states/{state}", s.deleteRows},

		{http.MethodGet, one + "/states/{state}", s.readState},
		{http.MethodGet, one + "/queries/{query}", s.queryByURL},
		{http.MethodPost, one + "/queries/{query}", s.queryByBody},
		{http.MethodGet, one + "/outputs/{output}", s.readOutput},
		{http.MethodGet, one + "/dead-letters", s.readDeadLetters},

		{http.MethodGet, "/v1/topology.schema.json", withoutParameters(getTopologySchema)},
		{http.MethodGet, "/openapi.json", withoutParameters(getReference)},
		{http.MethodGet, "/healthz", withoutParameters(getHealth)},
		{http.MethodGet, "/readyz", withoutParameters(s.getReadiness)},
	} {
		s.router.Method(route.method, route.pattern, s.handle(route.handler))
	}
}
