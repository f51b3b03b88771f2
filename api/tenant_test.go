package api_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

// metered has results of each kind, for the tenants acme and globex. An event whose n is 0 fails in a stream and in a view.
const metered = `
name: metered
sources:
  events: {fields: {tenant: text, user: text, n: int}}
  seats: {key: [id], history: 1h, fields: {id: int, tenant: text}}
  prices: {fields: {price: int}}
streams:
  counted:
    from: events
    steps:
      - output: seen
      - group_by: [tenant, user]
      - persistent_aggregate: {state: usage, history: 1h, index: [total], values: {total: sum(n), kinds: count(distinct n)}}
      - output: changed
  shares: {from: events, steps: [{each: {share: 100 / n}}]}
  mixed:
    from: events
    steps: [{group_by: [user]}, {persistent_aggregate: {state: by_user, values: {tenant: max(tenant), total: sum(n)}}}, {output: by_user}]
  overall: {from: events, steps: [{persistent_aggregate: {state: overall, values: {total: sum(n)}}}, {output: overall}]}
views:
  totals: select tenant, sum(n) as total from events group by tenant
  parts: select tenant, user, 100 / n as part from events
queries:
  one:
    fields: {tenant: text, user: text}
    steps: [{state_query: {state: usage, key: [tenant, user], values: {total: total}}}]
`

const (
	meteredPath   = "/v1/topologies/metered"
	meteredEvents = meteredPath + "/sources/events"
	acmeOnly      = `"where": {"tenant": "acme"}`
)

// limitedTo returns a client whose token reads and pushes, within some limits.
func (c client) limitedTo(limits string) client {
	c.Helper()
	return c.as(c.newToken(`{"scopes": ["read", "push"], ` + limits + `}`).Token)
}

func (a answer) lacks(words ...string) answer {
	a.t.Helper()
	if text := fmt.Sprint(a.header, a.body); slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
		a.t.Errorf("%v\n%v\nwant none of %q", a, a.header, words)
	}
	return a
}

// pages returns the rows or the items of every page, with the batch and the count of failing rows.
func (c client) pages(path string) (all []string) {
	c.Helper()
	for cursor := ""; ; {
		page := decode[struct {
			BatchID     int64 `json:"batch_id"`
			Failing     int64
			Rows, Items []json.RawMessage
			Cursor      *string
		}](c.get(path + cursor).is(200))
		all = append(all, fmt.Sprintf("%d %d %s %s", page.BatchID, page.Failing, page.Rows, page.Items))
		if page.Cursor == nil || page.Items != nil && len(page.Items) == 0 {
			return all
		}
		cursor = "&cursor=" + *page.Cursor
	}
}

// tenantGets has what a tenant's token gets from each route: 403, or a 200 that has a text of its own and nothing of the
// other tenant's. A new route fails the test until someone has decided which.
var tenantGets = map[string]string{
	"GET /v1/topologies/{topology}/states/{state}":          "acme",
	"GET /v1/topologies/{topology}/outputs/{output}":        "acme",
	"GET /v1/topologies/{topology}/dead-letters":            "acme",
	"GET /v1/topologies/{topology}/sources/{source}/tuples": "acme",
	"GET /v1/topologies/{topology}/schema":                  "usage",
	"POST /v1/topologies/{topology}/sources":                "batch_id",
	"POST /v1/topologies/{topology}/sources/{source}":       "batch_id",
	"POST /v1/topologies/{topology}/sources/{source}/files": "batch_id",

	"GET /v1/topology.schema.json":   "properties",
	"GET /v1/access":                 "scopes",
	"GET /":                          "html",
	"GET /console/*":                 "main.js",
	"GET /docs":                      "html",
	"GET /docs/":                     "/docs",
	"GET /docs/reference.js":         "openapi",
	"GET /docs/swagger-ui-bundle.js": "swagger",
	"GET /docs/swagger-ui.css":       "swagger",
	"GET /openapi.json":              "openapi",
	"GET /healthz":                   "ok",
	"GET /readyz":                    "ok",

	"GET /metrics":                                          refused,
	"GET /v1/topologies":                                    refused,
	"GET /v1/topologies/{topology}":                         refused,
	"GET /v1/topologies/{topology}/plan":                    refused,
	"GET /v1/topologies/{topology}/job":                     refused,
	"GET /v1/topologies/{topology}/commits":                 refused,
	"GET /v1/topologies/{topology}/queries/{query}":         refused,
	"POST /v1/topologies/{topology}/queries/{query}":        refused,
	"POST /v1/topologies":                                   refused,
	"PUT /v1/topologies/{topology}":                         refused,
	"DELETE /v1/topologies/{topology}":                      refused,
	"POST /v1/topologies/{topology}/job/pause":              refused,
	"POST /v1/topologies/{topology}/job/resume":             refused,
	"POST /v1/topologies/{topology}/job/skip":               refused,
	"POST /v1/topologies/{topology}/sinks/{sink}/skip":      refused,
	"DELETE /v1/topologies/{topology}/states/{state}":       refused,
	"DELETE /v1/topologies/{topology}/sources/{source}":     refused,
	"POST /v1/topologies/{topology}/dead-letters/retry":     refused,
	"POST /v1/topologies/{topology}/erase":                  refused,
	"POST /v1/topologies/{topology}/sources/{source}/loads": refused,
	"GET /v1/topologies/{topology}/erasures":                refused,
	"GET /v1/topologies/{topology}/loads":                   refused,
	"GET /v1/topologies/{topology}/loads/{id}":              refused,
	"DELETE /v1/topologies/{topology}/loads/{id}":           refused,
	"POST /v1/draft":                                        refused,
	"POST /v1/dry-run":                                      refused,
	"POST /v1/tokens":                                       refused,
	"GET /v1/tokens":                                        refused,
	"DELETE /v1/tokens/{id}":                                refused,
}

const refused = "403"

func TestEveryRouteWithATenantsToken(t *testing.T) {
	c := newGuardedClient(t, metered)
	c.post(meteredEvents+"?wait=true", `{"tenant": "globex", "user": "g", "n": 0} {"tenant": "acme", "user": "a", "n": 0}`).is(200)
	tenants := []client{c.limitedTo(acmeOnly), c.limitedTo(acmeOnly + `, "topology": "metered", "expires_in": "1h",
		"states": ["usage"], "outputs": ["seen"], "sources": ["events"]`)}
	names := strings.NewReplacer("{topology}", "metered", "{state}", "usage", "{output}", "seen", "{source}", "events", "{query}", "one", "{", "", "}", "", "*", "")
	bodies := map[string]string{meteredPath + "/sources": `{"events": []}`, meteredEvents: "[]"}
	err := chi.Walk(c.server.Config.Handler.(chi.Routes), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		want, isKnown := tenantGets[method+" "+pattern]
		if !isKnown {
			t.Errorf("%s %s is not in tenantGets", method, pattern)
			return nil
		}
		for _, tenant := range tenants {
			path := names.Replace(pattern)
			if strings.HasSuffix(path, "/files") {
				path += "?name=empty.json"
			}
			a := tenant.send(method, path, bodies[path]).lacks("globex")
			if want == refused {
				a.isProblem(403)
			} else if a.status >= 400 || !strings.Contains(a.body, want) {
				t.Errorf("%v\nwant an answer with %q", a, want)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The same batches go to two topologies, one of which gets only acme's tuples. Acme's token must not be able to tell them apart.
func TestATenantReadsWhatItWouldIfItWereAlone(t *testing.T) {
	c := newGuardedClient(t, metered, strings.Replace(metered, "name: metered", "name: alone", 1))
	random := rand.New(rand.NewPCG(6, 7))
	for range 4 {
		var all, own []string
		for range 12 {
			tenant, n := []string{"acme", "globex", "acme "}[random.IntN(3)], random.IntN(4)
			if tenant != "acme" && n == 3 {
				n = 1000
			}
			all = append(all, fmt.Sprintf(`{"tenant": %q, "user": "u%d", "n": %d}`, tenant, random.IntN(4), n))
			if tenant == "acme" {
				own = append(own, all[len(all)-1])
			}
		}
		c.post(meteredEvents+"?wait=true", "["+strings.Join(all, ",")+"]").is(200)
		c.post("/v1/topologies/alone/sources/events?wait=true", "["+strings.Join(own, ",")+"]").is(200)
	}
	acme := c.limitedTo(acmeOnly)
	failsOnOthers := "where=" + url.QueryEscape("1 / (case when tenant = 'acme' then 1 else 0 end) = 1")
	c.get(meteredPath + "/states/usage?" + failsOnOthers).isProblem(422)
	for _, read := range []string{
		"states/usage?limit=1", "states/usage?order_by=-total&limit=2", "states/usage?" + failsOnOthers, "states/usage?tenant=globex",
		"states/usage?tenant=acme&tenant=globex", "states/usage?where=" + url.QueryEscape("tenant = 'globex' or total > 0"),
		"states/usage?rollup=", "states/usage?rollup=user&limit=2", "states/usage?rollup=tenant&" + failsOnOthers,
		"states/usage?as_of=2&limit=2", "states/usage?as_of=3&order_by=total", "states/totals?", "states/totals?rollup=",
		"outputs/seen?limit=2", "outputs/changed?from_batch=3", "dead-letters?limit=1", "dead-letters?code=expression",
		"sources/events/tuples?limit=3", "sources/events/tuples?" + failsOnOthers,
	} {
		if got, want := acme.pages(meteredPath+"/"+read), c.pages("/v1/topologies/alone/"+read); !slices.Equal(got, want) {
			t.Errorf("%s\n got %s\nwant %s", read, got, want)
		}
		for _, format := range []string{"Accept: text/csv", "Accept: application/x-ndjson"} {
			if !strings.HasPrefix(read, "states") && !strings.HasPrefix(read, "sources") {
				continue
			}
			if got, want := acme.get(meteredPath+"/"+read, format).is(200), c.get("/v1/topologies/alone/"+read, format); got.body != want.body {
				t.Errorf("%v\nwant %v", got, want)
			}
		}
	}
	// Both have failing rows, and the count would be that of all tenants.
	if got, want := acme.pages(meteredPath+"/states/parts?limit=2"), acme.pages("/v1/topologies/alone/states/parts?limit=2"); !slices.Equal(got, want) {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	if decode[wire.StatePage](c.get(meteredPath+"/states/parts")).Failing == 0 {
		t.Error("no row fails")
	}
	acme.get(meteredPath + "/states/parts").is(200).lacks("failing")
	acme.get(meteredPath+"/states/parts", "Accept: text/csv").is(200).hasHeader(wire.FailingHeader, "")
}

func TestARowThatMovesToAnotherTenantIsTheirsFromThen(t *testing.T) {
	c := newGuardedClient(t, metered)
	long := strings.Repeat("x", 3000) // An index has only the start of it.
	c.post(meteredPath+"/sources/seats?wait=true", `{"id": 1, "tenant": "acme"} {"id": 2, "tenant": "globex"}`).is(200)
	c.post(meteredPath+"/sources/seats?wait=true", `{"id": 1, "tenant": "globex"} {"id": 2, "tenant": "acme"}`).is(200)
	acme := c.limitedTo(acmeOnly)
	acme.get(meteredPath+"/states/seats").has("rows", `[{"id": 2, "tenant": "acme"}]`)
	acme.get(meteredPath+"/states/seats?id=1").has("rows", `[]`)
	acme.get(meteredPath+"/states/seats?as_of=1").has("rows", `[{"id": 1, "tenant": "acme"}]`)
	acme.get(meteredPath+"/states/seats?as_of=2").has("rows", `[{"id": 2, "tenant": "acme"}]`)

	c.post(meteredEvents+"?wait=true", `{"tenant": "`+long+`a", "user": "own", "n": 1} {"tenant": "`+long+`b", "user": "other", "n": 2}`).is(200)
	for _, read := range []string{"usage?", "usage?order_by=-total", "totals?"} {
		if got := decode[wire.StatePage](c.limitedTo(`"where": {"tenant": "` + long + `a"}`).get(meteredPath + "/states/" + read).lacks("xb")); len(got.Rows) != 1 {
			t.Errorf("%s has %d rows", read, len(got.Rows))
		}
	}
}

func TestWhatCannotBeToldApartIsRefused(t *testing.T) {
	c := newGuardedClient(t, metered, wordcount)
	acme := c.limitedTo(acmeOnly)
	for _, format := range []string{"Accept: application/json", "Accept: text/csv"} {
		acme.get(meteredPath+"/states/overall", format).isProblem(403, `no such field`)
		acme.get(meteredPath+"/states/by_user?rollup=", format, "If-None-Match: *").isProblem(403, `aggregate's value`)
	}
	acme.get(meteredPath+"/outputs/overall", "Accept: text/event-stream").isProblem(403, `no such field`)
	acme.get(meteredPath+"/outputs/by_user").isProblem(403, `aggregate's value`)
	acme.get("/v1/topologies/wc/dead-letters").isProblem(403, "tenant")
	acme.post(meteredEvents+"?return=overall", `{"tenant": "acme", "user": "a", "n": 1}`).isProblem(403, "return")
	c.get(meteredPath+"/job").has("accepted_batch_id", "0")
	acme.get(meteredPath+"/schema").has("queries", "[]").lacks("overall", "by_user", "prices")
}

func TestListsAllowOnlyWhatTheyName(t *testing.T) {
	c := newGuardedClient(t, metered)
	c.post(meteredEvents+"?wait=true", `{"tenant": "globex", "user": "g", "n": 0}`).is(200)
	totals := c.limitedTo(`"states": ["overall"]`)
	totals.get(meteredPath+"/states/overall").has("rows", `[{"total": 0}]`)
	for _, read := range []string{"states/usage", "states/unknown", "outputs/overall", "sources/events/tuples", "dead-letters", "job", "queries/one"} {
		totals.get(meteredPath + "/" + read).isProblem(403)
	}
	totals.post(meteredPath+"/sources/prices?return=overall", "[]").isProblem(403, "return", "outputs")
	totals.post(meteredPath+"/sources/prices", "[]").is(202)

	prices := c.limitedTo(`"sources": ["prices"], "outputs": ["overall"], "states": []`)
	prices.post(meteredPath+"/sources/prices?return=overall&on_error=skip", `{"price": "none"}`).has("outputs", `{"overall": []}`)
	prices.post(meteredEvents, "[]").isProblem(403, "sources")
	prices.post(meteredPath+"/sources", `{"prices": [], "events": []}`).isProblem(403, "events")
	if letters := decode[wire.DeadLetterPage](prices.get(meteredPath + "/dead-letters")).Items; len(letters) != 1 || letters[0].Step != "sources.prices" {
		t.Errorf("got %+v", letters)
	}
}

func TestAValueMustBeWrittenAsItsFieldShowsIt(t *testing.T) {
	const numbered = "name: t\nsources: {s: {fields: {id: TYPE}}}\nstreams: {x: {from: s, steps: [{output: out}]}}"
	c := newGuardedClient(t, strings.Replace(numbered, "TYPE", "text", 1))
	c.post("/v1/topologies/t/sources/s?wait=true", `{"id": "42"} {"id": "042"} {"id": "9007199254740993"}`).is(200)
	ids := func(value string) string {
		var tuples []string
		for _, item := range decode[wire.OutputPage](c.limitedTo(`"where": {"ID": ` + value + `}`).get("/v1/topologies/t/outputs/out").is(200)).Items {
			tuples = append(tuples, string(item.Tuple))
		}
		return strings.Join(tuples, " ")
	}
	if got := ids(`"042"`) + ids("9007199254740993"); got != `{"id":"042"}{"id":"9007199254740993"}` {
		t.Errorf("got %s", got)
	}
	c.send(http.MethodPut, "/v1/topologies/t?discard=true", strings.Replace(numbered, "TYPE", "int", 1)).is(200)
	c.post("/v1/topologies/t/sources/s?wait=true", `{"id": 42} {"id": 43}`).is(200)
	for _, value := range []string{`42`, `"42"`} {
		if got := ids(value); got != `{"id":"42"} {"id":42}` {
			t.Errorf("%s: got %s", value, got)
		}
	}
	for _, value := range []string{`"042"`, `" 42"`, `"acme"`, `42.0`} {
		other := c.limitedTo(`"where": {"id": ` + value + `}`)
		other.get("/v1/topologies/t/outputs/out").isProblem(403, "int")
		other.post("/v1/topologies/t/sources/s", `{"id": 42}`).isProblem(403, "int")
	}
}

func TestATenantsCursorTellsNothingAndServesOnlyThatTenant(t *testing.T) {
	c := newGuardedClient(t, metered)
	own, others := `{"tenant": "acme", "user": "a", "n": 1}`, strings.Repeat(`{"tenant": "globex", "user": "g", "n": 1}`, 1000)
	c.post(meteredEvents+"?wait=true", own+others+own+others+own).is(200)
	acme, globex := c.limitedTo(acmeOnly), c.limitedTo(`"where": {"tenant": "globex"}`)
	renewed := startNode(t, jobs.Config{DatabaseURL: c.databaseURL}, api.Config{Token: adminToken}).limitedTo(acmeOnly)
	for _, read := range []string{"/outputs/seen?limit=1", "/states/parts?limit=1", "/sources/events/tuples?limit=1"} {
		cursorOf := func(c client, after string) string {
			return decode[struct{ Cursor string }](c.get(meteredPath + read + "&cursor=" + after).is(200)).Cursor
		}
		first := cursorOf(acme, "")
		second := cursorOf(renewed, first)
		if text := must(base64.RawURLEncoding.DecodeString(second))(t); len(first) != len(second) || strings.Contains(string(text), `"f":`) {
			t.Errorf("%s: the cursor %s, after %s, tells where it is", read, second, first)
		}
		globex.get(meteredPath+read+"&cursor="+first).isProblem(400, "cursor")
		c.get(meteredPath+read+"&cursor="+first).isProblem(400, "cursor")
		acme.get(meteredPath+read+"&cursor="+cursorOf(c, "")).isProblem(400, "cursor")
	}
	stream := acme.listen(meteredPath + "/outputs/seen")
	stream.until("data")
	resumed := renewed.listen(meteredPath+"/outputs/seen", "Last-Event-ID: "+stream.lastID)
	c.post(meteredEvents, others+strings.Replace(own, `"a"`, `"last"`, 1)).is(202)
	for _, user := range []string{"a", "a", "last"} {
		if item := resumed.until("data"); !strings.Contains(item, `"tenant":"acme","user":"`+user+`"`) {
			t.Fatalf("got %s, want acme's %s", item, user)
		}
	}
}

func TestATenantSeesItsOwnDeadLettersAndNothingOfOthers(t *testing.T) {
	c := newGuardedClient(t, `
name: t
sources: {s: {fields: {tenant: text, at: timestamp, n: int}}}
streams:
  hourly: {from: s, steps: [{group_by: [tenant]}, {window: {time: at, size: 1h, values: {total: sum(n)}}}]}
  anonymous: {from: s, steps: [{map: {m: n}}, {each: {q: 1 / (m - 7)}}]}
  mixed: {from: s, steps: [{aggregate: {tenant: min(tenant), total: sum(n)}}, {each: {q: 1 / (total - total)}}]}
`)
	const push = "/v1/topologies/t/sources/s?wait=true&on_error=skip"
	c.post(push, `{"tenant": "globex", "at": "2020-05-05T12:34:56Z", "n": 7}
		{"tenant": "globex", "at": "acme", "n": 1}
		{"at": "2020-01-01", "n": 1, "note": {"tenant": "acme"}}
		{"tenant": "acme", "at": "2020-05-05T12:00:00Z", "n": "many"}`).is(200)
	c.post(push, "n,at,tenant\nacme,2020-01-01,globex\nfew,2020-01-01,acme\n", "Content-Type: text/csv").is(200)
	c.post(push, "tenant,at,n\nacme,2020-01-01,\"1\nglobex,2020-01-01,2\"\n", "Content-Type: text/csv").is(200)
	acme := c.limitedTo(acmeOnly)
	acme.get("/v1/topologies/tt/schema").is(404).lacks(`\"t\"`)
	acme.get("/v1/topologies/t/states/hourly").is(404).lacks(";")
	// The admin's count also has the letters of the streams anonymous and mixed.
	acme.post(push, `{"tenant": "acme", "at": "2020-01-01T00:00:00Z", "n": 7}`).has("dead_letters", "1")
	var got []string
	for _, letter := range decode[wire.DeadLetterPage](acme.get("/v1/topologies/t/dead-letters").is(200).lacks("globex", "line", "12:34")).Items {
		got = append(got, fmt.Sprintf("%s %.17s", letter.Code, letter.Error))
	}
	if want := []string{`invalid field "n": "many"`, `invalid field "n": "few" `, "late late: every windo"}; !slices.Equal(got, want) {
		t.Errorf(" got %q\nwant %q", got, want)
	}
	if all := c.get("/v1/topologies/t/dead-letters").body; !strings.Contains(all, "12:34") || !strings.Contains(all, `{"tenant":"acme","total":7}`) {
		t.Errorf("there was nothing to hide in %s", all)
	}
}

func TestAFailedJobDoesNotTellATenantWhy(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxFanOut: 3}, api.Config{Token: adminToken},
		"name: t\nsources: {s: {fields: {tenant: text}}}\nstreams: {x: {from: s, steps: [{explode: {e: \"array[1, 2]\"}}, {partition_persist: {state: all, key: [tenant]}}]}}")
	c.post("/v1/topologies/t/sources/s?wait=true", `{"tenant": "globex"} {"tenant": "acme"}`).is(202)
	acme := c.limitedTo(acmeOnly)
	c.get("/v1/topologies/t/states/all?after=1").isProblem(504, "fan-out")
	acme.get("/v1/topologies/t/states/all?after=1").lacks("fan-out").isProblem(504)
	c.post("/v1/topologies/t/job/skip?batch_id=1", "").is(200)
	if letters := decode[wire.DeadLetterPage](acme.get("/v1/topologies/t/dead-letters?fresh=true").lacks("fan-out", "globex")).Items; len(letters) != 1 {
		t.Errorf("got %+v", letters)
	}
}
