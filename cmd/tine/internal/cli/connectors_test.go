package cli

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/source/postgres"
	"github.com/tine-stream/tine/store/pgtest"
)

const prices = `name: prices
sources:
  items: {postgres: {connection: app, table: public.items}}
views:
  total: select sum(price) as total from items
queries:
  one: {fields: {id: int}, steps: [{state_query: {state: items, key: [id], values: {price: price}}}]}
`

func TestCommandsShowATablesCopyItsLatestRowsAndItsFailure(t *testing.T) {
	app := pgtest.Database(t)
	pgtest.Execute(t, app, `CREATE TABLE items (id int PRIMARY KEY, price numeric); INSERT INTO items VALUES (1, 5)`)
	connection, err := connector.NewConnection("app", app)
	if err != nil {
		t.Fatal(err)
	}
	sh := newShellWith(t, jobs.Config{Connections: connector.Connections{"app": connection}, ConnectorKinds: []connector.Kind{&postgres.Connector{MaxSlotLag: 1 << 30}}})

	// No slot can be made while a transaction is writing, so the copy waits for this one.
	writer, err := pgx.Connect(t.Context(), app)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close(context.Background())
	if _, err := writer.Exec(t.Context(), `BEGIN; SELECT pg_current_xact_id()`); err != nil {
		t.Fatal(err)
	}
	sh.write("prices.yaml", prices)
	sh.ok("apply prices.yaml", "created prices")
	const warning = "warning: a table is being copied"
	sh.ok("get prices items", warning)
	for _, line := range []string{"get prices total --json", "get prices total --json --limit 1", "query prices one id=1 --json"} {
		sh.ok(line, warning, `"copying":true`)
	}
	sh.fails("get prices total --fresh --timeout 10ms", "latest changes")
	writer.Close(t.Context())

	sh.ok("get prices total --fresh --timeout 5m --json", `,"rows":[{"total":5}]`)
	pgtest.Execute(t, app, `INSERT INTO items VALUES (2, 7), (3, 'NaN')`)
	if out := sh.ok("query prices one id=2 --fresh --timeout 5m --json", `"price":7`, "tine cannot hold"); strings.Contains(out, "copying") {
		t.Errorf("after the copy, got %s", out)
	}
	sh.ok("status prices", "postgres  items: ", "of WAL behind")

	pgtest.Execute(t, app, `ALTER TABLE items DROP price; INSERT INTO items VALUES (4)`)
	for !strings.Contains(sh.ok("status prices"), "items: failed") {
		time.Sleep(20 * time.Millisecond)
	}
	sh.ok("status prices", `"price"`)
}
