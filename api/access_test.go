package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const adminToken = "open-sesame"

func newGuardedClient(t *testing.T, topologies ...string) client {
	folder := t.TempDir()
	c := newClientWith(t, jobs.Config{LoadFrom: []string{folder}}, api.Config{Token: adminToken}, topologies...)
	c.loadFolder = folder
	return c
}

func (c client) as(token string) client {
	c.token = token
	return c
}

func (c client) newToken(description string) wire.Token {
	c.Helper()
	return decode[wire.Token](c.post("/v1/tokens", description).is(201).hasHeader("Cache-Control", "no-store"))
}

// whoMay has each route's scope. A new route fails the test until it is listed here.
var whoMay = map[string]string{
	"GET /":                          "public",
	"GET /console/*":                 "public",
	"GET /docs":                      "public",
	"GET /docs/":                     "public",
	"GET /docs/reference.js":         "public",
	"GET /docs/swagger-ui-bundle.js": "public",
	"GET /docs/swagger-ui.css":       "public",
	"GET /openapi.json":              "public",
	"GET /healthz":                   "public",
	"GET /readyz":                    "public",
	"GET /v1/topology.schema.json":   "any",
	"GET /v1/access":                 "any",

	"POST /v1/topologies/{topology}/sources":                "push",
	"POST /v1/topologies/{topology}/sources/{source}":       "push",
	"POST /v1/topologies/{topology}/sources/{source}/files": "push",

	"POST /v1/topologies/{topology}/sources/{source}/loads": "admin",
	"GET /v1/topologies/{topology}/loads":                   "admin",
	"GET /v1/topologies/{topology}/loads/{id}":              "admin",
	"DELETE /v1/topologies/{topology}/loads/{id}":           "admin",

	"GET /metrics":                                          "read",
	"GET /v1/topologies":                                    "read",
	"GET /v1/topologies/{topology}":                         "read",
	"GET /v1/topologies/{topology}/plan":                    "read",
	"GET /v1/topologies/{topology}/schema":                  "read",
	"GET /v1/topologies/{topology}/job":                     "read",
	"GET /v1/topologies/{topology}/commits":                 "read",
	"GET /v1/topologies/{topology}/states/{state}":          "read",
	"GET /v1/topologies/{topology}/queries/{query}":         "read",
	"POST /v1/topologies/{topology}/queries/{query}":        "read",
	"GET /v1/topologies/{topology}/outputs/{output}":        "read",
	"GET /v1/topologies/{topology}/sources/{source}/tuples": "read",
	"GET /v1/topologies/{topology}/dead-letters":            "read",

	"POST /v1/topologies":                               "admin",
	"PUT /v1/topologies/{topology}":                     "admin",
	"DELETE /v1/topologies/{topology}":                  "admin",
	"POST /v1/topologies/{topology}/job/pause":          "admin",
	"POST /v1/topologies/{topology}/job/resume":         "admin",
	"POST /v1/topologies/{topology}/job/skip":           "admin",
	"POST /v1/topologies/{topology}/sinks/{sink}/skip":  "admin",
	"DELETE /v1/topologies/{topology}/states/{state}":   "admin",
	"DELETE /v1/topologies/{topology}/sources/{source}": "admin",
	"POST /v1/topologies/{topology}/dead-letters/retry": "admin",
	"POST /v1/topologies/{topology}/erase":              "admin",
	"GET /v1/topologies/{topology}/erasures":            "admin",
	"POST /v1/draft":                                    "admin",
	"POST /v1/dry-run":                                  "admin",
	"POST /v1/tokens":                                   "admin",
	"GET /v1/tokens":                                    "admin",
	"DELETE /v1/tokens/{id}":                            "admin",
}

// bearer is someone who sends requests for the topology wc. One with no scope has no valid token.
type bearer struct{ token, scope, topology string }

// refusal returns the status that the bearer gets, or 0 if it is let in.
func (b bearer) refusal(route, needs string) int {
	inReach := b.topology == "" || route == "GET /v1/topologies" || route == "GET /metrics" || b.topology == "wc" && strings.Contains(route, "{topology}")
	switch {
	case needs == "public":
		return 0
	case b.scope == "":
		return http.StatusUnauthorized
	case needs == "any" || inReach && (b.scope == needs || b.scope == "admin"):
		return 0
	default:
		return http.StatusForbidden
	}
}

func TestEveryRouteAsksForItsScope(t *testing.T) {
	c := newGuardedClient(t)
	bearers := []bearer{{}, {token: "wrong"}, {token: "tine_wrong"}, {token: adminToken, scope: "admin"}}
	for _, scope := range []string{"push", "read", "admin"} {
		for topology, binding := range map[string]string{"": "null", "wc": `"wc"`, "wc2": `"wc2"`} {
			token := c.newToken(fmt.Sprintf(`{"name": "n", "scopes": [%q], "topology": %s}`, scope, binding))
			bearers = append(bearers, bearer{token.Token, scope, topology})
		}
	}
	names := strings.NewReplacer("{topology}", "wc", "{", "", "}", "")
	err := chi.Walk(c.server.Config.Handler.(chi.Routes), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		route := method + " " + pattern
		needs, listed := whoMay[route]
		if !listed {
			t.Errorf("%s is not in whoMay", route)
		}
		for _, b := range bearers {
			a := c.as(b.token).send(method, names.Replace(pattern), "")
			got := a.status
			if got != http.StatusUnauthorized && got != http.StatusForbidden {
				got = 0
			}
			if want := b.refusal(route, needs); got != want || a.status >= 500 {
				t.Errorf("%+v: %v\nwant the refusal %d", b, a, want)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestATokenLearnsWhatItAllows(t *testing.T) {
	c := newGuardedClient(t)
	c.get("/v1/access").has("scopes", `["admin"]`).has("topology", "null").has("limited", "false")
	c.as(c.newToken(`{"scopes": ["push"], "topology": "wc"}`).Token).get("/v1/access").has("scopes", `["push"]`).has("topology", `"wc"`)
	c.as(c.newToken(`{"scopes": ["read"], "states": ["counts"]}`).Token).get("/v1/access").has("limited", "true")
}

func TestTheReferenceGivesEachRoutesScope(t *testing.T) {
	for id, o := range operations(t) {
		documented := "public"
		if o.Security != nil {
			documented = fmt.Sprint(o.Extensions["x-scope"])
		}
		if want := whoMay[o.method+" "+o.pattern]; documented != want {
			t.Errorf("%s: the reference says %s, want %s", id, documented, want)
		}
	}
}

func TestATokenIsSentAsABearerToken(t *testing.T) {
	c := clientOf(t, api.New(&jobs.Manager{}, api.Config{Token: adminToken, Insecure: true}))
	const schema = "/v1/topology.schema.json"
	for _, header := range []string{"X-Token: " + adminToken, "Authorization: " + adminToken, "Authorization: Basic " + adminToken,
		"Authorization: Bearer", "Authorization: Bearer " + adminToken + "x"} {
		if a := c.get(schema, header).hasHeader("WWW-Authenticate", `Bearer realm="tine"`); strings.Contains(a.isProblem(401).Detail, adminToken) {
			t.Errorf("%v\nquotes the token", a)
		}
	}
	c.send(http.MethodHead, schema, "").is(401)
	c.send(http.MethodPut, schema, "").isProblem(401)
	c.get("/v1/unknown").isProblem(401)
	c.get(schema, "Authorization: bearer "+adminToken).is(200)

	clientOf(t, api.New(nil, api.Config{Token: adminToken})).as(adminToken).get(schema, "Host: tine.test", "Origin: http://other.test").is(200)
}

func TestATokenWorksAndIsRevokedOnEveryNode(t *testing.T) {
	first := newGuardedClient(t, ratios)
	second := startNode(t, jobs.Config{DatabaseURL: first.databaseURL}, api.Config{Token: adminToken})
	kept := first.newToken(`{"name": "kept", "scopes": ["push"]}`)
	second.as(kept.Token).post(pairs, "[]").is(202)

	revoked := first.newToken(`{"name": "revoked", "scopes": ["push"]}`)
	second.as(revoked.Token).post(pairs, "[]").is(202)
	first.delete("/v1/tokens/" + revoked.ID).is(204)
	for _, node := range []client{second, first} {
		node.as(revoked.Token).post(pairs, "[]").isProblem(401, "revoked")
		node.as(kept.Token).post(pairs, "[]").is(202)
	}
	first.delete("/v1/tokens/" + revoked.ID).isProblem(404)
	first.delete("/v1/tokens/%00").isProblem(404)
}

func TestATokenIsShownOnceAndStoredHashed(t *testing.T) {
	c := newGuardedClient(t)
	token := c.newToken(`{"name": "'; <b>é", "scopes": ["read", "push", "read"], "topology": "wc"}`)
	list := c.get("/v1/tokens")
	listed := decode[wire.Tokens](list).Tokens
	if len(listed) != 1 || listed[0].ID != token.ID || listed[0].Name != "'; <b>é" || *listed[0].Topology != "wc" ||
		!slices.Equal(listed[0].Scopes, []string{"push", "read"}) || strings.Contains(list.body, token.Token) {
		t.Errorf("%v\nwant %+v, without its secret", list, token)
	}
	var hashed bool
	err := c.connect().QueryRow(t.Context(),
		`SELECT hash = sha256(convert_to($1, 'UTF8')) AND strpos(t::text, $1) = 0 FROM tine.tokens t`, token.Token).Scan(&hashed)
	if err != nil || !hashed {
		t.Errorf("stored hashed: %t, %v", hashed, err)
	}
}

func TestAFaultyTokenIsNotMade(t *testing.T) {
	c := newGuardedClient(t)
	c.post("/v1/tokens", `{"scopes": ["push"], "topolgy": "wc"}`).isProblem(400, "topolgy")
	c.post("/v1/tokens", `{"scopes": ["push"]} {"topology": "wc"}`).isProblem(400, "one JSON object")
	c.post("/v1/tokens", `{"scopes": ["push"], "topology": ""}`).isProblem(422, "leave it out")
	c.post("/v1/tokens", `{"scopes": ["write"]}`).isProblem(422, "write", "push, read, admin")
	c.post("/v1/tokens", `{"name": "n"}`).isProblem(422, "scopes")
	c.post("/v1/tokens", `{"name": "a\u0000", "scopes": ["push"]}`).isProblem(422, "name")
	c.get("/v1/tokens").has("tokens", "[]")

	clientOf(t, api.New(nil, api.Config{})).post("/v1/tokens", `{"scopes": ["push"]}`).isProblem(409, "--token")
}

func TestABoundTokenLearnsOfNoOtherTopology(t *testing.T) {
	c := newGuardedClient(t, ratios, wordcount)
	listed := decode[wire.Topologies](c.as(c.newToken(`{"scopes": ["read"], "topology": "wc"}`).Token).get("/v1/topologies")).Topologies
	if len(listed) != 1 || listed[0].Name != "wc" {
		t.Errorf("got %+v", listed)
	}
	near := c.as(c.newToken(`{"scopes": ["read"], "topology": "ratio"}`).Token).get("/v1/topologies/ratio")
	if strings.Contains(near.isProblem(404).Detail, "ratios") {
		t.Errorf("%v\nnames another topology", near)
	}
}

func TestReturnNeedsTheScopeRead(t *testing.T) {
	c := newGuardedClient(t, ratios)
	pusher := c.as(c.newToken(`{"scopes": ["push"]}`).Token)
	pusher.post(pairs+"?return=out", "[]").isProblem(403, "return", "read")
	pusher.post(pairs+"?wait=true", "[]").has("batch_id", "1")
	c.as(c.newToken(`{"scopes": ["push", "read"]}`).Token).post(pairs+"?return=out", "[]").has("outputs", `{"out": []}`)
}
