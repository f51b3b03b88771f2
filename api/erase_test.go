package api_test

import (
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/erase/erasetest"
	"github.com/tine-stream/tine/jobs/source/postgres"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestAnErasureIsToldWithoutItsValue(t *testing.T) {
	c := newClient(t, wordcount)
	const wc, cat = "/v1/topologies/wc", `{"field": "word", "value": "cat"}`
	c.post(wc+"/sources/sentences?wait=true", `{"sentence": "the cat"}`).is(200)
	c.post(wc+"/erase", `{"field": "word"}`).isProblem(422, "needs a field and a value")
	c.post(wc+"/erase", `{"field": "wrd", "value": "cat"}`).isProblem(422, `did you mean "word"`)
	c.post(wc+"/erase", `{"field": "word", "values": ["cat"]}`).isProblem(400, "values")

	wantTold := func(e wire.Erasure, status string) {
		t.Helper()
		if len(e.Removed) != 2 || e.Removed[0].Message != "1 row of the state counts" || e.Removed[1].Path != "outputs.changed" || e.Status != status {
			t.Errorf("got %+v, which should be %s", e, status)
		}
		if len(e.Remaining) != 1 || e.Remaining[0].Path != "sources.sentences" {
			t.Errorf("the sentences still have the word, and what remains is %+v", e.Remaining)
		}
	}
	wantTold(decode[wire.Erasure](c.post(wc+"/erase?dry_run=true", cat).is(200)), "dry_run")
	wantTold(decode[wire.Erasure](c.post(wc+"/erase?wait=true", cat).is(200)), "done")

	c.post(wc+"/job/pause", "").is(200)
	if e := decode[wire.Erasure](c.post(wc+"/erase?wait=true&timeout=1ms", cat).is(202)); e.Status != "waiting" || *e.BatchID != 3 {
		t.Errorf("a paused job gave %+v", e)
	}
	if all := decode[wire.Erasures](c.get(wc + "/erasures").is(200)).Erasures; len(all) != 2 {
		t.Errorf("got %+v", all)
	}
	wantTold(decode[wire.Erasures](c.get(wc + "/erasures?to_batch=2&limit=1").is(200)).Erasures[0], "done")
}

func TestAFollowedTableMustLoseItsRowsBeforeAnErasure(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	own, err := connector.NewConnection("own", url)
	if err != nil {
		t.Fatal(err)
	}
	c := startNode(t, jobs.Config{DatabaseURL: url, Connections: connector.Connections{"own": own}, ConnectorKinds: []connector.Kind{&postgres.Connector{MaxSlotLag: postgres.DefaultMaxSlotLag}}}, api.Config{})
	db := c.connect()
	must(db.Exec(t.Context(), `
		CREATE TABLE orders (id int PRIMARY KEY, customer text);
		INSERT INTO orders SELECT id, CASE WHEN id % 100 = 0 THEN 'forgotten' ELSE md5(id::text) END FROM generate_series(1, 150000) id`))(t)
	const shop, forgotten = "/v1/topologies/shop", `{"field": "customer", "value": "forgotten"}`
	const document = "name: shop\nsources: {orders: {postgres: {connection: own, table: orders}}}\nviews: {total: select count(*) as n from orders}"
	c.post("/v1/topologies", document).is(201)
	c.get(shop + "/states/total?fresh=true&timeout=5m").is(200)
	c.post(shop+"/erase", forgotten).isProblem(409, "delete them there")

	must(db.Exec(t.Context(), `UPDATE orders SET id = -id, customer = 'forgotten' WHERE id = 1; DELETE FROM orders WHERE customer = 'forgotten'`))(t)
	c.get(shop + "/states/total?fresh=true&timeout=5m").is(200)
	if found := erasetest.Find(t, url, "forgotten"); found != "log staged_chunks" {
		t.Errorf("before the erasure, the value is in %q", found)
	}
	c.post(shop+"/erase?wait=true&timeout=5m", forgotten).is(200)
	if found := erasetest.Find(t, url, "forgotten"); found != "" {
		t.Errorf("the value is still in %q", found)
	}
	c.delete(shop).is(204)
}
