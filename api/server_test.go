package api_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestAnUnknownRouteOrMethodIsAProblem(t *testing.T) {
	c := clientOf(t, api.New(nil, api.Config{}))
	c.get("/v1/topologies/wc/state/counts").isProblem(404, `did you mean "/v1/topologies/wc/states/counts"`)
	c.post("/v1/topologies/wc/job/stop", "").isProblem(404, "stop")
	c.send(http.MethodPatch, "/v1/topologies/wc", wordcount).hasHeader("Allow", "GET, PUT, DELETE").isProblem(405, "PATCH")
	c.get("/v1/topologies/wc/sources/sentences").hasHeader("Allow", "POST, DELETE").isProblem(405, "POST")
	c.send("BREW", "/coffee", "").isProblem(404)
	c.get("/v1/topologies?verbose=true").isProblem(400, "verbose")
	c.send(http.MethodHead, "/healthz", "").equals(200, "")
}

func TestAPanicIsLoggedAndNotShown(t *testing.T) {
	var log bytes.Buffer
	withoutManager := api.New(nil, api.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	recorder := httptest.NewRecorder()
	withoutManager.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "http://localhost/v1/topologies", nil))

	a := answer{t, "GET", recorder.Code, recorder.Header(), recorder.Body.String()}
	a.isProblem(500, "log")
	if strings.Contains(a.body, "nil pointer") || !strings.Contains(log.String(), "nil pointer") {
		t.Errorf("%v\nthe log has: %s", a, &log)
	}
}

func TestOnlyLocalRequestsAreServed(t *testing.T) {
	c, insecure := clientOf(t, api.New(nil, api.Config{})), clientOf(t, api.New(nil, api.Config{Insecure: true}))
	for _, headers := range [][]string{
		{"Host: example.test"},
		{"Host: localhost.example.test:8080", "Origin: http://localhost.example.test:8080"},
		{"Origin: http://example.test"},
		{"Origin: null"},
		{"Host: localhost:8080", "Origin: http://localhost:3000"},
		{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: no-cors"},
	} {
		c.get("/healthz", headers...).isProblem(403, "--insecure")
		insecure.get("/healthz", headers...).is(200)
	}
	for _, headers := range [][]string{
		{"Host: LOCALHOST"},
		{"Host: [::1]:8080"},
		{"Origin: " + c.server.URL, "Sec-Fetch-Site: same-origin"},
		{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"},
	} {
		c.get("/healthz", headers...).is(200)
	}
}

func TestSpansAreNamedByRoute(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	previous := otel.GetTracerProvider()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	t.Cleanup(func() { otel.SetTracerProvider(previous) })

	for _, telemetry := range []bool{false, true} {
		request := httptest.NewRequest(http.MethodPost, "http://localhost/v1/topologies/wc/job/skip", nil)
		api.New(nil, api.Config{Telemetry: telemetry}).ServeHTTP(httptest.NewRecorder(), request)
	}
	if ended := spans.Ended(); len(ended) != 1 || ended[0].Name() != "POST /v1/topologies/{topology}/job/skip" {
		t.Errorf("got %+v", tracetest.SpanStubsFromReadOnlySpans(ended))
	}
}

func TestAFloodIsTracedOnlyInPartUnlessAskedFor(t *testing.T) {
	const flood = 2000
	previous := otel.GetTracerProvider()
	t.Cleanup(func() { otel.SetTracerProvider(previous) })
	for _, every := range []bool{false, true} {
		spans := tracetest.NewSpanRecorder()
		otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
		handler := api.New(nil, api.Config{Telemetry: true, EveryRequest: every})
		// The clock stands still in there.
		synctest.Test(t, func(*testing.T) {
			for range flood {
				handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://localhost/v1/topologies/wc/job/skip", nil))
			}
		})
		if got, want := len(spans.Ended()), map[bool]int{false: 500, true: flood}[every]; got != want {
			t.Errorf("%d spans, want %d", got, want)
		}
	}
}

func TestWithoutPostgresTheAnswerIs503(t *testing.T) {
	c := newGuardedClient(t)
	operations(t)["createTopology"].try(c, "application/yaml")
	c.get("/readyz").equals(200, `{"status": "ok"}`)

	database, err := pgx.ParseConfig(c.databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	admin, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close(t.Context())
	for _, statement := range []string{
		"ALTER DATABASE " + database.Database + " ALLOW_CONNECTIONS false",
		"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '" + database.Database + "'",
	} {
		if _, err := admin.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	c.get("/healthz").is(200)
	eachWith(t, 503, func(o operation) { o.send(c).hasHeader("Retry-After", "1").isProblem(503) })
	if sums := scrape(c); sums["tine_postgres_up"] != 0 || sums[`tine_pushes_refused_total{topology="wordcount"}`] != 3 {
		t.Errorf("got the metrics %v", sums)
	}
}

func TestTheReferencePageNeedsNothingButTheServer(t *testing.T) {
	c := clientOf(t, api.New(nil, api.Config{}))
	c.get("/docs/").is(302).hasHeader("Location", "/docs")
	page := c.get("/docs").is(200).hasHeader("Content-Type", "text/html; charset=utf-8")
	links := regexp.MustCompile(`(?:src|href)="(/[^"]*)"`).FindAllStringSubmatch(page.body, -1)
	if len(links) == 0 || strings.Contains(page.body, "//") || !strings.HasPrefix(page.header.Get("Content-Security-Policy"), "default-src 'self'") {
		t.Errorf("%v\nwant links to this server alone", page)
	}
	for _, link := range links {
		c.get(link[1]).is(200)
	}
	c.get("/v1/topology.schema.json").has("type", `"object"`)
}
