package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

func TestAnETagChangesWheneverTheAnswerCould(t *testing.T) {
	c := newGuardedClient(t, metered)
	const usage, event = meteredPath + "/states/usage", `{"tenant": "acme", "user": "a", "n": 1}`
	seen := map[string]string{}
	// isNew demands an ETag that no other answer has had, and that only this one gets a 304.
	isNew := func(what string, c client, path string, headers ...string) {
		t.Helper()
		var earlier []string
		for etag := range seen {
			earlier = append(earlier, etag)
		}
		etag := c.get(path, append(headers, "If-None-Match: "+strings.Join(earlier, ", "))...).is(200).hasHeader("Cache-Control", "private, no-cache").header.Get("ETag")
		if etag == "" || seen[etag] != "" {
			t.Fatalf("%s has the ETag %q of %s", what, etag, seen[etag])
		}
		seen[etag] = what
		c.get(path, append(headers, `If-None-Match: "other", W/`+etag)...).equals(304, "").hasHeader("ETag", etag).hasHeader("Vary", "Accept")
	}
	isNew("an empty state", c, usage)
	c.post(meteredEvents, event).is(202)
	isNew("a read that waits for a push", c, usage+"?after=1")
	for _, query := range []string{"user=a", "user=b", "where=total>0", "order_by=total", "limit=1", "rollup=", "rollup=user", "as_of=1", "as_of=0"} {
		isNew(query, c, usage+"?"+query)
	}
	isNew("a view", c, meteredPath+"/states/totals")
	isNew("CSV", c, usage, "Accept: text/csv")
	isNew("NDJSON", c, usage, "Accept: application/x-ndjson")
	isNew("a tenant", c.limitedTo(acmeOnly), usage)
	isNew("another tenant", c.limitedTo(`"where": {"tenant": "globex"}`), usage)

	c.send(http.MethodPut, meteredPath+"?discard=true", strings.Replace(metered, ", kinds: count(distinct n)", "", 1)).is(200)
	isNew("an update", c, usage)
	c.send(http.MethodPut, meteredPath+"?rebuild=true", strings.Replace(metered, "total: sum(n), kinds", "total: sum(2 * n), kinds", 1))
	c.until("the rebuild is done", func() bool { return strings.Contains(c.get(usage).body, `"total":2`) })
	isNew("a rebuild", c, usage)
	c.delete(meteredPath).is(204)
	c.post("/v1/topologies", metered).is(201)
	isNew("another job, empty", c, usage)
	c.post(meteredEvents, event).is(202)
	isNew("another job", c, usage+"?fresh=true")
	c.get(usage+"?after=2&timeout=1ms", "If-None-Match: *").isProblem(504)
}

func TestA304ReadsNoRow(t *testing.T) {
	c := newClient(t, wordcount)
	const counts = "/v1/topologies/wc/states/counts?order_by=count"
	c.post("/v1/topologies/wc/sources/sentences?wait=true", `{"sentence": "a b"}`).is(200)
	etag, db := c.get(counts).is(200).header.Get("ETag"), c.connect()
	must(db.Exec(t.Context(), `BEGIN; LOCK tine_wc.counts`))(t) // Locking a view locks its table.
	c.get(counts, "If-None-Match: "+etag).is(304)
	must(db.Exec(t.Context(), `ROLLBACK`))(t)
}

func TestAnETagChangesWhenARowExpiresInAnIdleJob(t *testing.T) {
	c := newClient(t, "name: t\nsources: {s: {fields: {k: int}}}\nstreams: {x: {from: s, steps: [{partition_persist: {state: rows, key: [k], ttl: 1s}}]}}")
	const rows = "/v1/topologies/t/states/rows"
	var etag string
	c.until("the row is read before it expires", func() bool {
		c.post("/v1/topologies/t/sources/s?wait=true", `{"k": 1}`).is(200)
		a := c.get(rows)
		etag = a.header.Get("ETag")
		return strings.Contains(a.body, `"k":1`)
	})
	before := c.get("/v1/topologies/t/job")
	var last answer
	c.until("the ETag no longer holds", func() bool {
		last = c.get(rows, "If-None-Match: "+etag)
		return last.status != http.StatusNotModified
	})
	c.get(rows, "If-None-Match: "+last.has("rows", "[]").has("batch_id", fmt.Sprint(decode[wire.Job](before).CommittedBatchID)).header.Get("ETag")).is(304)
	c.get(rows, "Accept: text/csv", "If-None-Match: *").is(200).hasHeader("ETag", "")
}
