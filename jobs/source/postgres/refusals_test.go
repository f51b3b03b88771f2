package postgres_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

func TestATableThatCannotBeFollowedIsRefusedBeforeAnythingIsPublished(t *testing.T) {
	w := newWorld(t, `
		CREATE TABLE keyless (id int UNIQUE); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); ALTER TABLE deferred REPLICA IDENTITY FULL;
		CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
		CREATE TABLE other (id int PRIMARY KEY, n int NOT NULL); CREATE UNIQUE INDEX by_n ON other (n) INCLUDE (id); ALTER TABLE other REPLICA IDENTITY USING INDEX by_n;
		CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT; ALTER TABLE part REPLICA IDENTITY NOTHING;
		CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY); CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
		CREATE TABLE shapes (id int PRIMARY KEY, place point, data bytea, twice int GENERATED ALWAYS AS (id * 2) STORED); CREATE VIEW seen AS TABLE shapes;
		CREATE TABLE reserved (id int PRIMARY KEY, _key text); CREATE TABLE fine (id int PRIMARY KEY, n int);
		CREATE PUBLICATION empty; CREATE PUBLICATION inserts FOR TABLE fine WITH (publish = 'insert');
		CREATE PUBLICATION filtered FOR TABLE fine WHERE (id > 0); CREATE PUBLICATION listed FOR TABLE fine (id)`)
	for source, words := range map[string]string{
		`keyless}`:                     `public.keyless has no primary key, which a source needs as its key; run ALTER TABLE public.keyless ADD PRIMARY KEY`,
		`deferred}`:                    `the primary key of public.deferred is deferrable`,
		`nothing}`:                     `ALTER TABLE public.nothing REPLICA IDENTITY DEFAULT`,
		`other}`:                       `public.other has no replica identity that includes its primary key`,
		`parted}`:                      `ALTER TABLE public.part REPLICA IDENTITY DEFAULT`,
		`unlogged}`:                    `ALTER TABLE public.unlogged SET LOGGED`,
		`parent}`:                      `public.heir inherits from public.parent`,
		`seen}`:                        `public.seen is not a plain or a partitioned table`,
		`shapes}`:                      `the column "data" of public.shapes is bytea, for which tine has no type`,
		`shapes}, fields: [id, place]`: `the column "place" of public.shapes is point`,
		`shapes}, fields: [id, twice]`: `the column "twice" of public.shapes is generated`,
		`reserved}`:                    `the field name "_key" is reserved`,
		`public.fin}`:                  `CREATE TABLE public.fin `,
		`"fine; DROP TABLE fine"}`:     `is not the name of a table`,
		`a.b.c.d}`:                     `is not the name of a table`,
		`fine}, fields: [n]`:           `fields must have "id"`,
		`fine}, fields: [id, m]`:       `public.fine has no column "m"`,
		`fine}, fields: {id: text}`:    `its field must be int and not text`,
		`fine}, fields: id`:            `"fields" must be a map`,
		`fine}, fields: []`:            `"fields" needs at least one field`,
		`fine}, fields: [id, id]`:      `the key "id" is repeated`,
		`fine}, key: id`:               `"key" must be a list`,
		`fine}, key: [n]`:              `the source's key must be the primary key`,
		`fine}, version: n`:            `it takes no version`,
		`fine}, final_after: 1d`:       `it takes no final_after`,
		`fine, publication: none}`:     `CREATE PUBLICATION "none" FOR TABLE public.fine`,
		`fine, publication: empty}`:    `ALTER PUBLICATION "empty" ADD TABLE public.fine`,
		`fine, publication: inserts}`:  `leaves some kinds of change out`,
		`fine, publication: filtered}`: `leaves rows or columns of public.fine out`,
		`fine, publication: listed}`:   `leaves rows or columns of public.fine out`,
		`fine}}, t: {postgres: {table: fine, connection: ap}`: `the server has no connection "ap"`,
	} {
		w.send(http.StatusUnprocessableEntity, http.MethodPut, job, "sources: {s: {postgres: {connection: app, table: "+source+"}}", words)
	}
	if held := w.holdings(); held != "0 4" {
		t.Errorf("the database has %s slots and publications", held)
	}
	w.send(http.StatusOK, http.MethodPut, job+"?dry_run=true", follow("fine"), `"key":["id"]`, "ALTER SYSTEM SET max_slot_wal_keep_size")
	w.send(http.StatusNotFound, http.MethodGet, job, "")
}

// useNewRole has tine connect as a role with no privileges, and returns its name.
func (w *world) useNewRole(password string) string {
	role := "role_" + strings.ToLower(rand.Text())
	w.sql(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%s'`, role, password))
	address, err := url.Parse(w.appURL)
	w.check(err)
	query := address.Query()
	query.Set("user", role)
	query.Set("password", password)
	address.RawQuery = query.Encode()
	w.appURL = address.String()
	return role
}

var statementToRun = regexp.MustCompile(`run ((?:GRANT|ALTER ROLE|CREATE PUBLICATION) [^;]+);`)

// runAdvice puts a topology until it is taken, and each time runs the first or the last statement that the refusal gives.
func (w *world) runAdvice(document string, takesLast bool) (statements []string) {
	for range 10 {
		status, answer := w.request(http.MethodPut, job, document)
		if status == http.StatusCreated {
			return statements
		}
		advice := statementToRun.FindAllStringSubmatch(decode[wire.Problem](w, answer).Detail, -1)
		if status != http.StatusUnprocessableEntity || advice == nil {
			w.Fatal(status, answer)
		}
		statement := advice[0][1]
		if takesLast {
			statement = advice[len(advice)-1][1]
		}
		w.sql(statement)
		statements = append(statements, strings.Join(strings.Fields(statement)[:2], " "))
	}
	w.Fatal("the advice does not help: ", statements)
	return nil
}

func TestAMissingPrivilegeIsRefusedWithTheStatementThatGrantsIt(t *testing.T) {
	const tables = `
		CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."Line Items" (id int PRIMARY KEY); INSERT INTO "Sales"."Line Items" VALUES (1);
		ALTER TABLE "Sales"."Line Items" ENABLE ROW LEVEL SECURITY;`
	t.Run("with an owner's publication", func(t *testing.T) {
		w := newStoppedWorld(t, tables)
		w.useNewRole("a-long-password")
		w.start()
		got := w.runAdvice(`sources: {items: {postgres: {connection: app, table: '"Sales"."Line Items"', publication: "Bob's"}}}`, true)
		if want := "[GRANT USAGE GRANT SELECT ALTER ROLE CREATE PUBLICATION ALTER ROLE]"; fmt.Sprint(got) != want {
			t.Errorf("the advice was %v", got)
		}
		w.wantSame("items", `TABLE "Sales"."Line Items"`)
		w.sql(`INSERT INTO "Sales"."Line Items" VALUES (2)`)
		w.wantSame("items", `TABLE "Sales"."Line Items"`)

		// What the publication lacked for a while is not missed.
		w.sql(`ALTER PUBLICATION "Bob's" SET (publish = 'insert'); DELETE FROM "Sales"."Line Items" WHERE id = 1;
			ALTER PUBLICATION "Bob's" SET (publish = 'insert, update, delete, truncate')`)
		w.wantSame("items", `TABLE "Sales"."Line Items"`)

		w.send(http.StatusNoContent, http.MethodDelete, job, "")
		w.await("the slot to go, and the owner's publication to stay", func() bool { return w.holdings() == "0 1" })
	})
	t.Run("with tine's own", func(t *testing.T) {
		owner := "owner_" + strings.ToLower(rand.Text())
		w := newStoppedWorld(t, tables+`CREATE ROLE `+owner+`; ALTER TABLE "Sales"."Line Items" OWNER TO `+owner+`, DISABLE ROW LEVEL SECURITY`)
		w.useNewRole("a-long-password")
		w.start()
		got := w.runAdvice(`sources: {items: {postgres: {connection: app, table: '"Sales"."Line Items"'}}}`, false)
		if want := "[GRANT USAGE GRANT SELECT GRANT " + owner + " GRANT CREATE ALTER ROLE]"; fmt.Sprint(got) != want {
			t.Errorf("the advice was %v", got)
		}
		w.wantSame("items", `TABLE "Sales"."Line Items"`)
		w.wantNowhere("a-long-password")
		w.send(http.StatusNoContent, http.MethodDelete, job, "")
		w.await("the slot and the publication to go", func() bool { return w.holdings() == "0 0" })
	})
}

func TestATablesSourceTakesNoOtherInput(t *testing.T) {
	w := newShop(t)
	const cause = `follows the table public.orders`
	w.send(http.StatusConflict, http.MethodPost, job+"/sources/orders", `{"id": 7}`, cause)
	w.send(http.StatusConflict, http.MethodPost, job+"/sources", `{"orders": [{"id": 7}]}`, cause)
	w.send(http.StatusConflict, http.MethodDelete, job+"/sources/orders?id=1", "", cause)
	w.send(http.StatusConflict, http.MethodDelete, job+"/states/orders?id=1", "", cause)
}

func TestABoundTokenCanChangeViewsButNoConnector(t *testing.T) {
	w := newWorld(t, shopTables)
	const narrow = "sources:\n  orders: {postgres: {connection: app, table: public.orders}, fields: [id, total]}\n"
	w.create(narrow)
	w.token = decode[wire.Token](w, w.send(http.StatusCreated, http.MethodPost, "/v1/tokens", `{"name": "bound", "scopes": ["admin"], "topology": "shop"}`)).Token
	for _, document := range []string{
		narrow + "  customers: {postgres: {connection: app, table: public.customers}}",
		narrow + "  probe: {postgres: {connection: app, table: missing}}",
		strings.Replace(narrow, "public.orders", "public.customers", 1),
		strings.Replace(narrow, "total]", "total, status]", 1),
		strings.Replace(narrow, "public.orders}", "public.orders, publication: other}", 1),
		"sources: {orders: {postgres: {connection: app, table: public.orders, types: {id: bigint, total: numeric}}, key: [id], fields: {id: int, total: decimal, status: text}}}",
	} {
		w.send(http.StatusForbidden, http.MethodPut, job+"?discard=true", document, "a token that is bound to a topology")
	}
	w.update("", "sources:\n  orders: {postgres: {table: public.orders, connection: app}}\nviews: {n: select count(*) from orders}")
	w.wantSame("n", `select count(*) from orders`)
	w.wantSame("orders", `SELECT id, total FROM orders`)
}

func TestADryRunConnectsToNothingAndTakesPushes(t *testing.T) {
	w := newWorld(t, "")
	const pushes = `"batches": [{"push": {"orders": [{"id": 1}]}}]`
	w.send(http.StatusOK, http.MethodPost, "/v1/dry-run",
		`{"topology": {"name": "t", "sources": {"orders": {"postgres": {"connection": "none", "table": "t"}, "fields": {"id": "int"}, "key": ["id"]}}}, `+pushes+`}`, `{"id":1}`)
	w.send(http.StatusUnprocessableEntity, http.MethodPost, "/v1/dry-run",
		`{"topology": {"name": "t", "sources": {"orders": {"postgres": {"connection": "app", "table": "t"}}}}, `+pushes+`}`, "here nothing is connected")
}
