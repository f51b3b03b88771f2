package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/store/pgtest"
)

// shutOut ends the server's connections to its database, and refuses new ones until letIn is called.
func (c client) shutOut() (letIn func()) {
	name := must(pgx.ParseConfig(c.databaseURL))(c.T).Database
	admin := client{T: c.T, databaseURL: pgtest.Database(c.T)}
	admin.inPostgres("ALTER DATABASE " + name + " ALLOW_CONNECTIONS false")
	admin.inPostgres("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '" + name + "'")
	return func() { admin.inPostgres("ALTER DATABASE " + name + " ALLOW_CONNECTIONS true") }
}

func TestOnlyTheLogNamesTheDatabase(t *testing.T) {
	t.Parallel()
	c, log := startLoggedNode(t, pgtest.Database(t), api.Config{Token: adminToken})
	operations(t)["createTopology"].try(c, "application/yaml")
	database := must(pgx.ParseConfig(c.databaseURL))(t)
	c.shutOut()
	wantDiscreet := func(a answer) {
		t.Helper()
		for _, secret := range []string{database.Database, database.Host, "user=", "SQLSTATE"} {
			if strings.Contains(fmt.Sprint(a.header, a.body), secret) {
				t.Errorf("%v\ntells %q", a, secret)
			}
		}
	}
	stranger := c
	stranger.token = "tine_UNCHECKED"
	eachWith(t, 503, func(o operation) {
		wantDiscreet(o.send(c))
		wantDiscreet(o.send(stranger).is(503))
	})
	wantDiscreet(c.get("/metrics").is(200))
	wantDiscreet(stranger.get("/v1/topologies/wordcount/dead-letters", "Accept: text/event-stream").is(200))
	log.await(t, `path=/readyz error=`)
	log.await(t, database.Database)
}

func TestAPassingFaultHasAListenerReconnect(t *testing.T) {
	t.Parallel()
	c, _ := startLoggedNode(t, pgtest.Database(t), api.Config{Token: adminToken})
	c.post("/v1/topologies", ratios).is(201)
	c.post(pairs+"?wait=true", `{"a": 1, "b": 1} {"a": 2, "b": 1}`).is(200)
	const asEvents = "Accept: text/event-stream"
	first := c.listen(quotients)
	first.wantQuotient(1, 1)
	place := first.lastID
	first.wantQuotient(1, 2)

	letIn := c.shutOut()
	if retry := first.until("retry"); retry != "1000" {
		t.Errorf("the open stream ended with retry: %s", retry)
	}
	stranger := c
	stranger.token = "tine_UNCHECKED"
	for _, listener := range []client{c, stranger} {
		for _, path := range []string{quotients, "/v1/topologies/ratios/dead-letters"} {
			a := listener.get(path, asEvents).is(200).hasHeader("Content-Type", "text/event-stream")
			if !strings.HasPrefix(a.body, "retry: 1000\n") || strings.Contains(a.body, "data:") {
				t.Errorf("%v\nwant a retry and no event", a)
			}
			listener.get(path).isProblem(503)
		}
		if id := listener.listen(quotients, "Last-Event-ID: "+place).until("id"); id != place {
			t.Errorf("the listener's place has moved from %s to %s", place, id)
		}
	}
	c.get("/readyz", asEvents).isProblem(503)

	letIn()
	for c.get(quotients).status != 200 {
		time.Sleep(20 * time.Millisecond)
	}
	c.listen(quotients, "Last-Event-ID: "+place).wantQuotient(1, 2)
	c.get("/v1/topologies/none/dead-letters", asEvents).isProblem(404)
}
