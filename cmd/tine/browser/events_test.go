//go:build extended

package browser

import (
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

func TestAnEventSourceOutlastsAnOutageOfPostgres(t *testing.T) {
	database, other := pgtest.Database(t), pgtest.Database(t)
	config, err := pgx.ParseConfig(database)
	if err != nil {
		t.Fatal(err)
	}
	s := tine.Serve(t, "--database-url="+database)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies",
		"name: echo\nsources: {s: {fields: {id: int}}}\nstreams: {x: {from: s, steps: [{output: out}]}}")
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/echo/sources/s?wait=true", `{"id": 1}`)
	p := open(t, s.URL)
	p.call(`() => {
		Object.assign(window, {seen: [], opened: 0, feed: new EventSource("/v1/topologies/echo/outputs/out")});
		feed.onopen = () => opened++;
		feed.onmessage = (event) => seen.push(JSON.parse(event.data).tuple.id);
	}`)
	p.until(`() => seen.length === 1`)

	pgtest.Execute(t, other, "ALTER DATABASE "+config.Database+" ALLOW_CONNECTIONS false")
	pgtest.Execute(t, other, "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '"+config.Database+"'")
	p.until(`() => opened >= 3`)
	pgtest.Execute(t, other, "ALTER DATABASE "+config.Database+" ALLOW_CONNECTIONS true")
	p.call(`async () => {
		const push = {method: "POST", body: '{"id": 2}', headers: {"Content-Type": "application/json", "Idempotency-Key": "second"}};
		while ((await fetch("/v1/topologies/echo/sources/s", push)).status === 503);
	}`)
	p.until(`() => seen.includes(2)`)
	if seen := p.call(`() => seen`); seen != "1,2" {
		t.Errorf("the page has had the tuples %s, want 1,2", seen)
	}
}
