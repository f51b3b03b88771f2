package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

// until repeats a check of something that gives no signal.
func (c client) until(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("waited in vain until %s", what)
		}
	}
}

func (s *eventStream) wantEnd(why string) {
	s.Helper()
	if kind, problem := s.until("event"), s.until("data"); kind != "error" || !strings.Contains(problem, `"status":401`) || !strings.Contains(problem, why) {
		s.Fatalf("the stream ended with %s %s", kind, problem)
	}
	for s.lines.Scan() {
	}
}

func TestATokensLimitsAreListedAsTheyWereGiven(t *testing.T) {
	c := newGuardedClient(t)
	token := c.newToken(`{"scopes": ["read"], "where": {"id": 9007199254740993, "live": true}, "states": ["b", "a"], "outputs": [], "expires_in": "7d"}`)
	if list := c.get("/v1/tokens").body; !strings.Contains(list, `"where":{"id":9007199254740993,"live":true},"states":["a","b"],"outputs":[],"created_at"`) {
		t.Errorf("got %s", list)
	}
	for life, made := range map[time.Duration]wire.Token{
		7 * 24 * time.Hour: token,
		90 * time.Second:   c.newToken(`{"scopes": ["read"], "expires_in": 90}`),
		90 * time.Minute:   c.newToken(`{"scopes": ["read"], "expires_in": "1h30m"}`),
	} {
		if got := made.ExpiresAt.Sub(made.CreatedAt); got != life {
			t.Errorf("it lasts for %v, want %v", got, life)
		}
	}
	maker := c.newToken(`{"scopes": ["admin"], "expires_in": "1h"}`)
	for _, wanted := range []string{`{"scopes": ["admin"]}`, `{"scopes": ["read"], "expires_in": "2h"}`} {
		if made := c.as(maker.Token).newToken(wanted); made.ExpiresAt == nil || !made.ExpiresAt.Equal(*maker.ExpiresAt) {
			t.Errorf("%s expires at %v, and its maker at %v", wanted, made.ExpiresAt, maker.ExpiresAt)
		}
	}
}

func TestATokenWithFaultyLimitsIsNotMade(t *testing.T) {
	c := newGuardedClient(t)
	c.post("/v1/tokens", `{"scopes": ["read"], "where": null}`).isProblem(400, "leave it out")
	for limits, word := range map[string]string{
		`"where": {}`: "no field", `"where": {"a": null}`: "one string", `"where": {"a": ["x", "y"]}`: "one string", `"where": {"a": "\u0000"}`: "U+0000",
		`"where": {"": 1}`: "where", `"states": ["*"]`: "states", `"expires_in": 0`: "above zero", `"expires_in": "-1h"`: "above zero",
		`"expires_in": "soon"`: "15m", `"expires_in": "999999d"`: "292",
	} {
		c.post("/v1/tokens", `{"scopes": ["read"], `+limits+`}`).isProblem(422, word)
	}
	c.post("/v1/tokens", `{"scopes": ["read"], "where": "tenant = 1"}`).isProblem(400, "an object")
	c.post("/v1/tokens", `{"scopes": ["read"], "expires_in": ""}`).isProblem(400, "expires_in")
	c.post("/v1/tokens", `{"scopes": ["admin"], `+acmeOnly+`}`).isProblem(422, "admin")
	c.post("/v1/tokens", `{"scopes": ["read", "admin"], "states": []}`).isProblem(422, "admin")
	c.get("/v1/tokens").has("tokens", "[]")
}

func TestReadsEndWhenTheirTokenIsRevokedOrExpires(t *testing.T) {
	c := newGuardedClient(t, metered)
	other := startNode(t, jobs.Config{DatabaseURL: c.databaseURL}, api.Config{Token: adminToken})
	for why, end := range map[string]func(id string){
		"revoked": func(id string) { c.delete("/v1/tokens/" + id).is(204) },
		"expired": func(id string) {
			must(c.connect().Exec(t.Context(), `UPDATE tine.tokens SET expires_at = now() WHERE id = $1`, id))(t)
		},
	} {
		token := c.newToken(`{"scopes": ["read"], "expires_in": "1h", ` + acmeOnly + `}`)
		acme := other.as(token.Token)
		var waits sync.WaitGroup
		for _, path := range []string{"/outputs/seen?timeout=1h", "/states/usage?after=9&timeout=1h"} {
			waits.Go(func() {
				if a := acme.get(meteredPath + path); a.status != http.StatusUnauthorized {
					t.Errorf("%v\nwant a 401", a)
				}
			})
		}
		streams := []*eventStream{acme.listen(meteredPath + "/outputs/seen"), acme.listen(meteredPath + "/dead-letters")}
		end(token.ID)
		for _, stream := range streams {
			stream.wantEnd(why)
		}
		waits.Wait()
		acme.get(meteredPath+"/states/usage").isProblem(401, why)
	}

	plain := c.newToken(`{"scopes": ["read"]}`)
	stream := other.as(plain.Token).listen(meteredPath + "/outputs/seen")
	c.delete("/v1/tokens/" + plain.ID).is(204)
	c.post(meteredEvents, `{"tenant": "acme", "user": "a", "n": 1}`).is(202)
	if first := stream.until("data"); !strings.Contains(first, `"status":401`) {
		t.Errorf("after its revocation, the token got %s", first)
	}
}

func TestExpiredTokensAreSweptAndTheOthersListedByPages(t *testing.T) {
	c := newGuardedClient(t, ratios)
	brief, db := c.as(c.newToken(`{"scopes": ["push"], "expires_in": "50ms"}`).Token), c.connect()
	c.until("the token has expired", func() bool { return brief.post(pairs, "[]").status == http.StatusUnauthorized })
	// Every other one has expired, and the first two thousand share a time.
	must(db.Exec(t.Context(), `INSERT INTO tine.tokens (id, hash, name, scopes, created_at, expires_at)
		SELECT 't' || (10000 + n), sha256(('tine_' || n)::bytea), '', '{push}', now() + n / 2001 * interval '1s', now() + n % 2 * interval '1h'
		FROM generate_series(1, 5000) n`))(t)
	var want, got []string
	for n := 1; n < 5000; n += 2 {
		want = append(want, fmt.Sprint("t", 10000+n))
	}
	idsOf := func(page wire.Tokens) (ids []string) {
		for _, token := range page.Tokens {
			ids = append(ids, token.ID)
		}
		return ids
	}
	for cursor := new(""); cursor != nil; {
		page := decode[wire.Tokens](c.get("/v1/tokens?limit=1100&cursor=" + *cursor).is(200))
		if got, cursor = append(got, idsOf(page)...), page.Cursor; cursor != nil && len(page.Tokens) != 1100 {
			t.Fatalf("a page has %d tokens", len(page.Tokens))
		}
	}
	if all := idsOf(decode[wire.Tokens](c.get("/v1/tokens"))); !slices.Equal(got, want) || !slices.Equal(all, want) {
		t.Errorf("got %d by pages and %d at once, want %d", len(got), len(all), len(want))
	}
	c.get("/v1/tokens?cursor=x").isProblem(400, "cursor")

	// Lookups that come together share a query, and each must still get its own answer.
	var requests sync.WaitGroup
	for n := range 40 {
		requests.Go(func() {
			if a := c.as(fmt.Sprint("tine_", 4980+n)).get("/v1/topology.schema.json"); (a.status == http.StatusOK) != (n < 20 && n%2 == 1) {
				t.Errorf("token %d: %v", 4980+n, a)
			}
		})
	}
	requests.Wait()
	c.until("the expired tokens are swept", func() bool {
		var count int
		return db.QueryRow(t.Context(), `SELECT count(*) FROM tine.tokens`).Scan(&count) == nil && count == len(want)
	})
}

func TestATokenWhoseLimitsAreInAnUnknownFormatAllowsNothing(t *testing.T) {
	c := newGuardedClient(t, metered)
	acme := c.limitedTo(acmeOnly)
	must(c.connect().Exec(t.Context(), `UPDATE tine.tokens SET limits = '{"format": 2}'`))(t)
	// The reference has no 500, so this answer is not checked against it.
	response := must(c.server.Client().Do(acme.request(http.MethodGet, meteredPath+"/states/usage", nil)))(t) //nolint:bodyclose // It is closed below.
	defer response.Body.Close()
	if response.StatusCode != http.StatusInternalServerError {
		t.Errorf("got %s", response.Status)
	}
}
