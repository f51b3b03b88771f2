// Package api serves tine's HTTP API. The comments on its handlers are the source of the API reference.
package api

import (
	"cmp"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs"
)

// The defaults of Config.
const (
	DefaultMaxPushBytes  = 64 << 20
	DefaultDryRunTimeout = 10 * time.Second
	DefaultClientTimeout = 30 * time.Second
	DefaultMaxExports    = 16
)

// Config sets up the API. A zero field has its default.
type Config struct {
	// Token is the admin token. Without one, anyone who reaches the server is an admin.
	Token string
	// Insecure serves requests from any origin and for any Host, although there is no Token.
	Insecure bool
	// CORSOrigins are those whose pages may call the API, each as a browser sends it in Origin, or AnyOrigin.
	CORSOrigins []string
	// Memory should be that of jobs.Config. Bodies in flight get the quarter of it that is in none of its pools.
	Memory int64
	// ClientTimeout is how long a body may stall, and how long it may wait for memory.
	ClientTimeout time.Duration
	// MaxExports bounds the exports under way, each of which holds a connection to Postgres.
	MaxExports int
	// MaxPushBytes bounds a push's body, after decompression.
	MaxPushBytes int64
	// Operators and Limits should be those of jobs.Config, so that a dry run accepts the same topologies.
	Operators *operator.Registry
	Limits    topology.Limits
	// DryRunTimeout is the longest that a dry run may take.
	DryRunTimeout time.Duration
	// Telemetry reports each request to OpenTelemetry's global providers. That costs a small push much of its
	// time even if nothing is recorded, so set it only where there is an exporter.
	Telemetry bool
	// EveryRequest lifts the limit on how many are traced each second. All are timed in any case.
	EveryRequest bool
	// Logger is told of the errors that are the server's own.
	Logger *slog.Logger
}

type server struct {
	manager *jobs.Manager
	config  Config
	router  *chi.Mux

	tokenHash [sha256.Size]byte
	// arrivals is for bodies as they were sent, and work for what is made of them.
	arrivals, work *memory.RequestPool
	// strangers takes the place of arrivals for a push whose signature has yet to be checked.
	strangers *memory.RequestPool
	// exports has an element for each one under way.
	exports chan struct{}
}

// New returns the handler of every route.
//
//	@title			tine
//	@version		1
//	@description	Exactly-once stream processing on Postgres. Post a topology, push tuples to its sources, and read its states, queries and outputs.
//	@description	Every error is application/problem+json. An unknown query parameter is a 400. While Postgres is unreachable the answer is 503 with Retry-After.
//	@tag.name		topologies
//	@tag.name		jobs
//	@tag.name		pushing
//	@tag.name		loads
//	@tag.name		reading
//	@tag.name		tokens
//	@tag.name		server
func New(manager *jobs.Manager, config Config) http.Handler {
	config.MaxPushBytes = cmp.Or(config.MaxPushBytes, DefaultMaxPushBytes)
	config.DryRunTimeout = cmp.Or(config.DryRunTimeout, DefaultDryRunTimeout)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.ClientTimeout = cmp.Or(config.ClientTimeout, DefaultClientTimeout)
	eighth := cmp.Or(config.Memory, jobs.DefaultMemory) / 8

	s := &server{
		manager: manager, config: config, router: chi.NewRouter(),
		tokenHash: sha256.Sum256([]byte(config.Token)),
		arrivals:  memory.NewRequestPool(eighth), work: memory.NewRequestPool(eighth),
		strangers: memory.NewRequestPool(eighth / 4),
		exports:   make(chan struct{}, cmp.Or(config.MaxExports, DefaultMaxExports)),
	}
	if config.Telemetry {
		s.router.Use(timeRequests(), traceRequests(config.EveryRequest))
	}
	if len(config.CORSOrigins) > 0 {
		s.router.Use(s.allowOrigins)
	}
	if config.Token == "" && !config.Insecure {
		s.router.Use(s.localOnly)
	}
	s.router.Use(middleware.GetHead)
	s.router.NotFound(s.handle(s.guard(anyToken, s.unknownRoute)))
	s.router.MethodNotAllowed(s.handle(s.guard(anyToken, s.unknownMethod)))
	s.addRoutes()
	s.addPages()
	return s.router
}

func (s *server) addRoutes() {
	const one = "/v1/topologies/{topology}"
	for _, route := range []struct {
		method, pattern string
		needs           access
		handler         handler
	}{
		{http.MethodPost, "/v1/topologies", scopeAdmin, withoutParameters(s.createTopology)},
		{http.MethodGet, "/v1/topologies", readListed, withoutParameters(s.listTopologies)},
		{http.MethodGet, one, scopeRead, withoutParameters(s.getTopology)},
		{http.MethodPut, one, scopeAdmin, s.putTopology},
		{http.MethodDelete, one, scopeAdmin, s.deleteTopology},
		{http.MethodGet, one + "/plan", scopeRead, s.getPlan},
		{http.MethodGet, one + "/schema", readRows, withoutParameters(s.getSchema)},
		{http.MethodPost, "/v1/dry-run", scopeAdmin, withoutParameters(s.dryRun)},
		{http.MethodPost, "/v1/draft", scopeAdmin, s.draftTopology},

		{http.MethodGet, one + "/job", scopeRead, withoutParameters(s.getJob)},
		{http.MethodPost, one + "/job/pause", scopeAdmin, withoutParameters(s.pauseJob)},
		{http.MethodPost, one + "/job/resume", scopeAdmin, withoutParameters(s.resumeJob)},
		{http.MethodPost, one + "/job/skip", scopeAdmin, s.skipBatch},
		{http.MethodPost, one + "/sinks/{sink}/skip", scopeAdmin, s.skipSinkRequest},
		{http.MethodGet, one + "/commits", scopeRead, s.listCommits},

		{http.MethodPost, sourcePattern, pushOrSignature, s.pushToSource},
		{http.MethodPost, one + "/sources/{source}/files", pushRows, s.uploadFile},
		{http.MethodPost, one + "/sources", pushRows, s.pushToSources},
		{http.MethodDelete, one + "/sources/{source}", scopeAdmin, s.deleteSourceRows},
		{http.MethodDelete, one + "/states/{state}", scopeAdmin, s.deleteRows},
		{http.MethodPost, one + "/dead-letters/retry", scopeAdmin, s.retryDeadLetters},
		{http.MethodPost, one + "/erase", scopeAdmin, s.erase},
		{http.MethodGet, one + "/erasures", scopeAdmin, s.listErasures},

		{http.MethodPost, one + "/sources/{source}/loads", scopeAdmin, withoutParameters(s.startLoad)},
		{http.MethodGet, one + "/loads", scopeAdmin, s.listLoads},
		{http.MethodGet, one + "/loads/{id}", scopeAdmin, withoutParameters(s.getLoad)},
		{http.MethodDelete, one + "/loads/{id}", scopeAdmin, withoutParameters(s.cancelLoad)},

		{http.MethodGet, one + "/states/{state}", readRows, s.readState},
		{http.MethodGet, one + "/queries/{query}", scopeRead, s.queryByURL},
		{http.MethodPost, one + "/queries/{query}", scopeRead, s.queryByBody},
		{http.MethodGet, one + "/outputs/{output}", readRows, s.readOutput},
		{http.MethodGet, one + "/dead-letters", readRows, s.readDeadLetters},
		{http.MethodGet, one + "/sources/{source}/tuples", readRows, s.readTuples},

		{http.MethodGet, "/v1/access", anyToken, withoutParameters(s.getAccess)},
		{http.MethodPost, "/v1/tokens", scopeAdmin, withoutParameters(s.createToken)},
		{http.MethodGet, "/v1/tokens", scopeAdmin, s.listTokens},
		{http.MethodDelete, "/v1/tokens/{id}", scopeAdmin, withoutParameters(s.revokeToken)},

		{http.MethodGet, "/v1/topology.schema.json", anyToken, withoutParameters(getTopologySchema)},
		{http.MethodGet, "/openapi.json", public, withoutParameters(getReference)},
		{http.MethodGet, "/healthz", public, withoutParameters(getHealth)},
		{http.MethodGet, "/readyz", public, withoutParameters(s.getReadiness)},
		{http.MethodGet, "/metrics", readListed, withoutParameters(s.getMetrics)},
	} {
		s.router.Method(route.method, route.pattern, s.handle(s.guard(route.needs, route.handler)))
	}
}
