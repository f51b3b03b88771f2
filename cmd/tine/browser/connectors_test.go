//go:build extended

package browser

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

const prices = `name: prices
sources:
  items: {postgres: {connection: app, table: public.items}}
  payments: {verify: {scheme: stripe, connection: stripe}, key: [id], fields: {id: text}}
views:
  total: {output: totals, sql: select sum(price) as total from items}
sinks:
  notify: {from: totals, webhook: {connection: ops}}
  alarm: {from: dead-letters, webhook: {connection: ops}}
`

func TestATableIsFollowedFromTheEditorToItsFailure(t *testing.T) {
	app, receiver := pgtest.Database(t), httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	pgtest.Execute(t, app, `CREATE TABLE items (id int PRIMARY KEY, price numeric); INSERT INTO items VALUES (1, 5), (2, 'NaN')`)
	s := serve(t, "--connection=app="+app, "--connection=stripe=secret:whsec_test", "--connection=ops="+receiver.URL+"#whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")

	p := open(t, s.URL+"/#/new")
	p.fill(editor, prices)
	p.sees(".step", "source id, price")
	p.seesAll(".connector", "Source items postgres table public.items|Source payments verify signed by stripe|"+
		"Sink notify webhook posts totals|Sink alarm webhook posts dead-letters")
	p.press("Dry run")
	p.fill(".field textarea", `{"id": 1, "price": 3}`)
	p.seesAll("[aria-label=total] tbody tr", "3")

	// No slot can be made while a transaction is writing, so the copy waits for this one.
	writer, err := pgx.Connect(t.Context(), app)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close(context.Background())
	if _, err := writer.Exec(t.Context(), `BEGIN; SELECT pg_current_xact_id()`); err != nil {
		t.Fatal(err)
	}
	p.press("Create job")
	p.sees("[aria-label=Connectors] tr", "postgres table public.items app")
	p.follow("States")
	p.sees(".notice", "A table is being copied")
	writer.Close(t.Context())
	p.seesAll("tbody tr", "5")
	p.follow("items")
	p.seesAll("tbody tr", "1 5") // There is no button in the row.
	p.sees(".notice", "1 row is failing, and left out. A table has a value that tine cannot hold")
	p.until(`() => !document.body.innerText.includes("being copied")`)

	p.follow("Push")
	p.sees(".empty", "payments takes only signed pushes")
	p.follow("items")
	p.sees(".empty", "items takes no pushes")
	p.follow("Loads")
	p.seesAll(".load-form label.inline:has(select)", "Source payments|Format From the file names NDJSON CSV Parquet|Engine This server Spark")

	pgtest.Execute(t, app, `ALTER TABLE items ADD note text`)
	p.follow("Topology")
	p.press("Apply")
	p.sees(".version", "version 2")

	p.follow("Overview")
	p.sees("[aria-label=Connectors] tr", "items running")
	pgtest.Execute(t, app, `ALTER TABLE items DROP price; INSERT INTO items VALUES (3)`)
	p.sees(".notice.bad", "The connector items has failed.")
	p.sees("[aria-label=Connectors] tr", "items failed")
	p.follow("Jobs")
	p.sees(".jobs .tag", "failing")
}
