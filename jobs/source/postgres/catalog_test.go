package postgres_test

import (
	"net/http"
	"slices"
	"testing"
)

func TestATruncationIsSeenTogetherWithItsTransaction(t *testing.T) {
	w := newShop(t)
	w.sql(`TRUNCATE orders; INSERT INTO orders VALUES (1, 1, 'paid', 10), (9, 3, 'paid', 5); INSERT INTO customers VALUES (3, 'it')`)
	w.wantSame("revenue", revenue)
	if got := w.feed("/outputs/changes")[2:]; !slices.Equal(got, []string{
		`{"country":"de","total":20.00,"_change":"delete"}`, `{"country":"it","total":5.00,"_change":"insert"}`,
	}) {
		t.Errorf("the view has had the changes %v", got)
	}
	w.wantCopies("customers", 1)
	w.sql(`TRUNCATE orders, customers`)
	w.wantSame("revenue", revenue)
	w.sql(`INSERT INTO customers VALUES (1, 'es')`)
	w.wantTable("customers")
}

func TestChangesThatSendNoMessageLeadToACopy(t *testing.T) {
	w := newWorld(t, `
		CREATE TABLE events (id int, year int, n int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
		CREATE TABLE y1 PARTITION OF events FOR VALUES IN (1);
		CREATE TABLE y2 PARTITION OF events FOR VALUES IN (2) PARTITION BY HASH (id);
		CREATE TABLE y2a PARTITION OF y2 FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE y2b PARTITION OF y2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO events SELECT i, i % 2 + 1, i FROM generate_series(1, 20) i;
		CREATE TABLE y3 (n int, gone text, year int NOT NULL, id int NOT NULL); ALTER TABLE y3 DROP gone; INSERT INTO y3 VALUES (300, 3, 3);
		CREATE TABLE plain (id int PRIMARY KEY, n int); INSERT INTO plain VALUES (1, 1), (2, 2)`)
	w.create(follow("events", "plain"))
	for _, statement := range []string{
		`UPDATE events SET year = 3 - year WHERE id < 8`,
		`ALTER TABLE events ATTACH PARTITION y3 FOR VALUES IN (3)`,
		`UPDATE y3 SET n = n + 1; UPDATE events SET year = 3 WHERE id = 10`,
		`CREATE TABLE y4 PARTITION OF events FOR VALUES IN (4); INSERT INTO events VALUES (4, 4, 4)`,
		`TRUNCATE y2a`,
		`DROP TABLE y1`,
		`ALTER TABLE events DETACH PARTITION y4; UPDATE y4 SET n = 44; ALTER TABLE events ATTACH PARTITION y4 FOR VALUES IN (4)`,
		`ALTER TABLE events DETACH PARTITION y3; INSERT INTO y3 VALUES (1, 3, 99)`,
		`ALTER TABLE plain ALTER n TYPE int USING n * 10`,
		`ALTER TABLE plain DROP n; ALTER TABLE plain ADD n int DEFAULT 7`,
		`CREATE TABLE next (id int PRIMARY KEY, n int); INSERT INTO next VALUES (2, 5), (3, 5); ALTER TABLE plain RENAME TO old; ALTER TABLE next RENAME TO plain`,
		`UPDATE old SET n = 0; UPDATE plain SET n = 6 WHERE id = 3`,
		`DROP TABLE plain; CREATE TABLE plain (n int, id int PRIMARY KEY); INSERT INTO plain VALUES (8, 8)`,
		`INSERT INTO plain VALUES (9, 9)`,
	} {
		w.sql(statement)
		w.wantTable("events")
		w.wantTable("plain")
	}
	if published := w.ask(`SELECT string_agg(prrelid::regclass::text, ' ' ORDER BY 1) FROM pg_publication_rel`); published != "events plain" {
		t.Errorf("the publication has %s", published)
	}
	// No reader asks this time.
	w.sql(`DROP TABLE y2; DROP TABLE y4`)
	w.await("the rows to go", func() bool { return string(w.read("events").Rows) == "[]" })
}

func TestAnAddedColumnIsReadOnceTheTopologyIsPutAgain(t *testing.T) {
	w := newShop(t)
	w.sql(`ALTER TABLE orders ADD tax int DEFAULT 5; UPDATE orders SET total = 1 WHERE id = 1`)
	w.wantSame("orders", `SELECT id, customer_id, status, total FROM orders`)
	w.wantCopies("orders", 1)

	const taxes = `select sum(tax) as tax from orders`
	w.update("", shop+"  taxes: "+taxes)
	w.wantSame("taxes", taxes)
	w.wantTable("orders")
	w.wantSame("revenue", revenue)
	w.wantCopies("customers", 1)
}

func TestADroppedOrRetypedColumnFailsTheConnector(t *testing.T) {
	for name, c := range map[string]struct{ statement, cause, parameters string }{
		"dropped":  {`ALTER TABLE orders DROP status`, `the column "status" of public.orders has been dropped`, "?discard=true"},
		"renamed":  {`ALTER TABLE orders RENAME status TO state`, `the column "status" of public.orders has been dropped or renamed`, "?discard=true"},
		"retyped":  {`ALTER TABLE orders ALTER total TYPE text`, `"total" of public.orders has changed from numeric to text`, "?discard=true"},
		"widened":  {`ALTER TABLE orders ALTER customer_id TYPE bigint`, `has changed from integer to bigint`, ""},
		"rekeyed":  {`ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, status)`, `the primary key of public.orders has changed`, "?discard=true"},
		"replaced": {`DROP TABLE orders; CREATE TABLE orders (id int PRIMARY KEY)`, `the type of the column "id"`, "?discard=true"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, shopTables)
			w.create(follow("orders", "customers"))
			before := w.wantTable("customers")
			w.sql(c.statement + `; UPDATE customers SET country = 'xx'`)
			w.awaitStatus("failed", c.cause)
			w.send(http.StatusGatewayTimeout, http.MethodGet, job+"/states/orders?fresh=true&timeout=100ms", "", c.cause)
			if after := w.read("customers"); string(after.Rows) != string(before.Rows) || w.job().Status != "running" {
				t.Errorf("a part of the transaction is seen, or the job has stopped: %s", after.Rows)
			}

			w.update(c.parameters, follow("orders", "customers"))
			w.wantTable("orders")
			w.wantTable("customers")
			w.awaitStatus("running", "")
			w.update("?rebuild=true&discard=true", follow("orders", "customers"))
			w.wantTable("orders")
		})
	}
}

func TestAColumnThatIsNotReadCanChange(t *testing.T) {
	w := newWorld(t, shopTables)
	w.create(`sources: {orders: {postgres: {connection: app, table: orders}, fields: [id, total]}}`)
	w.wantSame("orders", `SELECT id, total FROM orders`)
	w.sql(`ALTER TABLE orders DROP customer_id, ALTER status TYPE text, ALTER total TYPE numeric(12, 2); UPDATE orders SET total = 0`)
	w.wantSame("orders", `SELECT id, total FROM orders`)
	w.wantCopies("orders", 1)
}
