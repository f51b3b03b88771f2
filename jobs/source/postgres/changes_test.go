package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const shopTables = `
	CREATE TABLE customers (id int PRIMARY KEY, country text NOT NULL);
	CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, status varchar(10), total numeric(10, 2));
	INSERT INTO customers VALUES (1, 'fr'), (2, 'de');
	INSERT INTO orders VALUES (1, 1, 'paid', 10), (2, 2, 'paid', 20), (3, 2, 'open', 40);`

const revenue = `select country, sum(total) as total from orders o join customers c on c.id = o.customer_id where status = 'paid' group by 1`

var shop = follow("orders", "customers") + "views:\n  revenue: {output: changes, sql: \"" + revenue + "\"}\n"

func newShop(t *testing.T) *world {
	w := newWorld(t, shopTables)
	w.create(shop)
	w.wantSame("revenue", revenue)
	return w
}

// large is text that Postgres stores out of line, and leaves out of an update that does not change it.
const large = `(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))`

func TestAViewFollowsInsertsUpdatesAndDeletes(t *testing.T) {
	w := newShop(t)
	for _, statement := range []string{
		`INSERT INTO orders VALUES (4, 1, 'paid', 0.5)`,
		`UPDATE orders SET status = 'paid' WHERE id = 3`,
		`UPDATE customers SET country = 'it' WHERE id = 2`,
		`UPDATE orders SET id = id + 100`,
		`UPDATE customers SET id = 3 WHERE id = 1; UPDATE customers SET id = 1 WHERE id = 2; UPDATE customers SET id = 2 WHERE id = 3`,
		`DELETE FROM orders WHERE id = 101; INSERT INTO orders VALUES (101, 2, 'paid', 7); DELETE FROM orders WHERE id = 102`,
		`BEGIN; DELETE FROM orders; ROLLBACK`,
		`BEGIN; SAVEPOINT s; DELETE FROM customers; ROLLBACK TO s; UPDATE orders SET total = NULL WHERE id = 103; COMMIT`,
		`SET LOCAL synchronous_commit = off; INSERT INTO orders VALUES (5, 1, 'paid', 1)`,
	} {
		w.sql(statement)
		w.wantSame("revenue", revenue)
		w.wantTable("orders")
	}
	w.sql(`INSERT INTO customers VALUES (9, 'last'); INSERT INTO orders VALUES (9, 9, 'paid', 9)`)
	w.send(http.StatusOK, http.MethodGet, job+"/outputs/changes?fresh=true&timeout=3m", "", `"country":"last"`)
	w.wantCopies("orders", 1)
	w.awaitStatus("running", "")
	if got := w.job().Connectors; len(got) != 2 || got[0].Name != "orders" || got[1].Name != "customers" || got[1].Kind != "postgres" {
		t.Errorf("the connectors are %+v", got)
	}
	w.send(http.StatusOK, http.MethodGet, job, "", `"fields":{"id":"int","customer_id":"int or null","status":"text or null","total":"decimal or null"},"key":["id"]`)
}

func TestEachTypeMapsToTheNearest(t *testing.T) {
	w := newWorld(t, `
		CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE DOMAIN price AS numeric CHECK (VALUE > 0); CREATE DOMAIN prices AS price[];
		CREATE TABLE things (
			id uuid, "Small One" smallint, PRIMARY KEY ("Small One", id), i int, r real, d float8, n numeric, ok bool, v varchar(20), c char(5), m mood,
			day date, clock timestamp, at timestamptz, j json, b jsonb, p price, ps prices, texts text[], ints int[], moods mood[], ats timestamptz[], docs jsonb[]);
		CREATE PROCEDURE fill() LANGUAGE sql AS $$
			INSERT INTO things VALUES (gen_random_uuid(), -3, 7, 0.5, 1e-300, 12345678901234567890.123456789, true, E' a\tb\n\\N é', 'ab', 'so so',
				'2024-02-29', '2024-02-29 01:02:03.000004', '2024-02-29 01:02:03+05:30', '{"b": 1, "a": [1.50]}', 'null', 1.5, '{1,2.5}',
				ARRAY['', 'NULL', NULL, 'a,"b"\ {c}', ' '], '{}', '{sad,"so so"}', ARRAY[timestamptz '2020-01-01 00:00+01'], ARRAY[jsonb '{"a": "x,y"}']);
			INSERT INTO things (id, "Small One", v, texts) VALUES (gen_random_uuid(), 1, '', '{""}');
		$$;
		CALL fill();
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET datestyle = ''German, DMY''; ALTER DATABASE %1$I SET timezone = ''Asia/Tokyo'';'
			'ALTER DATABASE %1$I SET extra_float_digits = -10; ALTER DATABASE %1$I SET client_encoding = LATIN1', current_database()); END $$`)
	w.create(follow("things"))
	const nearest = `SELECT id, "Small One", i, r, d, n, ok, v, c::text, m, day, clock::timestamptz, at, j::jsonb, b, p, ps, texts, ints, moods, ats, docs FROM things`
	w.wantSame("things", nearest)
	w.sql(`CALL fill()`)
	w.wantSame("things", nearest)
	w.send(http.StatusOK, http.MethodGet, job, "", `"Small One":"int"`, `"m":"text or null"`, `"day":"date or null"`, `"ps":"decimal array or null"`, `"key":["Small One","id"]`)

	w.sql(`ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad'`)
	w.sql(`UPDATE things SET m = 'glad' WHERE m IS NULL`)
	w.wantSame("things", nearest)
	w.wantCopies("things", 1)
	w.sql(`ALTER TYPE mood RENAME VALUE 'so so' TO 'fine'`)
	w.wantSame("things", nearest)
}

func TestFieldsChooseColumnsAndNoOtherIsStored(t *testing.T) {
	w := newWorld(t, `
		CREATE TABLE people (id int PRIMARY KEY, age int, secret text, place point, twice int GENERATED ALWAYS AS (age * 2) STORED);
		INSERT INTO people VALUES (1, 30, 'first-hidden-value', '(1,2)')`)
	w.create(`
sources:
  listed: {postgres: {connection: app, table: people}, fields: [age, id]}
  declared: {postgres: {connection: app, table: people}, fields: {id: int, place: text or null, age: {type: int, default: 0}}, key: [id]}`)
	w.wantSame("listed", `SELECT id, age FROM people`)
	w.sql(`INSERT INTO people VALUES (2, NULL, 'second-hidden-value', NULL)`)
	w.wantSame("listed", `SELECT id, age FROM people`)
	w.wantSame("declared", `SELECT id, place::text, coalesce(age, 0) AS age FROM people`)
	w.wantNowhere("hidden-value")

	definition := decode[struct{ Definition rawText }](w, w.send(http.StatusOK, http.MethodGet, job, "")).Definition
	w.send(http.StatusOK, http.MethodPut, job, string(definition), `"action":"none"`)
}

type rawText string

func (r *rawText) UnmarshalJSON(text []byte) error {
	*r = rawText(text)
	return nil
}

// wantNowhere searches all of tine's own tables, in text and in bytes.
func (w *world) wantNowhere(text string) {
	w.Helper()
	found := w.askOf(connect(w.T, w.config.DatabaseURL), `
		SELECT string_agg(oid::regclass::text, ' ') FROM pg_class WHERE relnamespace = 'tine'::regnamespace AND relkind = 'r'
		AND query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), true, false, '')::text ~ ($1 || '|' || encode($1::text::bytea, 'hex'))`, text)
	if found != "" {
		w.Errorf("%s is in %s", text, found)
	}
}

func TestLargeValuesThatAnUpdateLeavesOutAreKept(t *testing.T) {
	for _, identity := range []string{"DEFAULT", "FULL", "USING INDEX wider"} {
		t.Run(identity, func(t *testing.T) {
			w := newWorld(t, `
				CREATE TABLE notes (id text PRIMARY KEY, n int NOT NULL, body text); ALTER TABLE notes ALTER id SET STORAGE EXTERNAL;
				CREATE UNIQUE INDEX wider ON notes (n, id); ALTER TABLE notes REPLICA IDENTITY `+identity+`;
				INSERT INTO notes VALUES ('a', 0, `+large+`), (repeat('k', 2500), 0, `+large+`)`)
			w.create(follow("notes") + "streams:\n  s: {from: notes, steps: [{parallelism_hint: 4}, {map: {size: length(body)}}, {output: sizes}]}")
			w.wantTable("notes")
			for _, statement := range []string{
				`UPDATE notes SET n = n + 1`,
				`UPDATE notes SET id = id || 'x'; UPDATE notes SET id = id || 'y'`,
				`INSERT INTO notes VALUES ('b', 0, ` + large + `); UPDATE notes SET n = n + 1; UPDATE notes SET id = 'c' WHERE id = 'b'`,
				`DELETE FROM notes WHERE length(id) > 100`,
			} {
				w.sql(statement)
				w.wantTable("notes")
				w.start()
			}
			w.wantCopies("notes", 1)
			if sizes := slices.Compact(w.feed("/outputs/sizes")); !slices.Equal(sizes, []string{`{"size":12800}`}) {
				t.Errorf("the stream has seen %v", sizes)
			}
		})
	}
}

func TestARowThatCannotBeHeldLeavesTheSourceUntilItIsMended(t *testing.T) {
	w := newWorld(t, `
		CREATE TABLE readings (id float8 PRIMARY KEY, n numeric, at timestamptz, grid int[], body text);
		INSERT INTO readings VALUES (1, 1, now(), '{}', `+large+`), (2, 'NaN', NULL, NULL, `+large+`)`)
	w.create(follow("readings") + "views:\n  total: select sum(n) as n from readings")
	const holdable = `SELECT * FROM readings WHERE id <> 'NaN' AND n <> 'NaN' AND isfinite(at) IS NOT FALSE AND coalesce(array_ndims(grid), 1) = 1`
	for _, step := range []struct {
		statement string
		failing   int64
	}{
		{`SELECT`, 1},
		{`UPDATE readings SET at = 'infinity' WHERE id = 1`, 2},
		{`UPDATE readings SET id = 3 WHERE id = 2`, 2},
		{`UPDATE readings SET n = 5 WHERE id = 3`, 1},
		{`UPDATE readings SET id = 'NaN' WHERE id = 3`, 2},
		{`UPDATE readings SET n = 6`, 2},
		{`UPDATE readings SET id = 4 WHERE id = 'NaN'`, 1},
		{`VACUUM FULL readings`, 1},
		{`UPDATE readings SET grid = (SELECT array_agg(ARRAY[(random() * 1e9)::int]) FROM generate_series(1, 3000)) WHERE id = 4`, 2},
		{`UPDATE readings SET n = 7`, 2},
		{`DELETE FROM readings WHERE id = 1`, 1},
		{`UPDATE readings SET grid = NULL`, 0},
	} {
		w.sql(step.statement)
		source, view := w.wantSame("readings", holdable), w.wantSame("total", `SELECT sum(n) AS n FROM (`+holdable+`) h`)
		if source.Failing != step.failing || view.Failing != step.failing {
			t.Fatalf("after %s, %d and %d rows are failing, want %d", step.statement, source.Failing, view.Failing, step.failing)
		}
	}
	w.wantCopies("readings", 2)
	if letter := w.feed("/dead-letters")[0]; !strings.HasPrefix(letter, `{"id":2,"n":null`) || !strings.Contains(letter, `column \"n\": the type decimal cannot hold NaN`) {
		t.Errorf("the first dead letter is %.100s ... %s", letter, letter[len(letter)-100:])
	}
}

func TestATransactionIsOneBatchWhateverItsSize(t *testing.T) {
	w := newStoppedWorld(t, `
		CREATE TABLE debits (id int PRIMARY KEY, amount int, filler text); CREATE TABLE credits (LIKE debits INCLUDING ALL);
		INSERT INTO debits SELECT i, i, repeat('x', 200) FROM generate_series(1, 15000) i; INSERT INTO credits TABLE debits`)
	w.config.Memory = 16 << 20
	w.start()
	const books = `select (select sum(amount) from debits) - (select sum(amount) from credits) as gap, (select count(*) from debits) as n`
	document := follow("debits", "credits") + "batch_size: 10\nviews:\n  books: {output: changes, sql: \"" + books + "\"}\n"
	w.create(document)
	w.wantSame("books", books)
	w.send(http.StatusOK, http.MethodGet, job+"/commits", "", `{"step":"sources.debits","in":15000,`)
	w.sql(`UPDATE debits SET id = -id, amount = amount + 1; DELETE FROM debits WHERE id < -12000; DELETE FROM credits; INSERT INTO credits TABLE debits`)
	w.wantSame("books", books)
	want := []string{
		`{"gap":null,"n":0,"_change":"insert"}`, `{"gap":null,"n":0,"_change":"delete"}`, `{"gap":0,"n":15000,"_change":"insert"}`,
		`{"gap":0,"n":15000,"_change":"delete"}`, `{"gap":0,"n":12000,"_change":"insert"}`,
	}
	if got := w.feed("/outputs/changes"); !slices.Equal(got, want) {
		t.Errorf("the view has been %v", got)
	}

	// The staged chunks serve a rebuild, and a new copy is compared with more rows than fit in memory.
	w.update("?rebuild=true", document)
	w.wantSame("books", books)
	w.wantCopies("debits", 1)
	w.stop()
	w.dropSlot()
	w.sql(`DELETE FROM debits WHERE id % 3 = 0; DELETE FROM credits WHERE id % 3 = 0`)
	w.start()
	w.wantTable("debits")
	if got := w.feed("/outputs/changes")[len(want):]; !slices.Equal(got, []string{`{"gap":0,"n":12000,"_change":"delete"}`, `{"gap":0,"n":8000,"_change":"insert"}`}) {
		t.Errorf("the view has then been %v", got)
	}

	own := connect(t, w.config.DatabaseURL)
	if w.askOf(own, `SELECT count(*) > 0 FROM tine.staged_chunks`) != "true" {
		t.Fatal("nothing was staged")
	}
	w.update("", document+"retain: 1s")
	w.await("the staged chunks to go with the log", func() bool {
		return w.askOf(own, `SELECT (SELECT count(*) FROM tine.staged_chunks) + (SELECT count(*) FROM tine.stages)`) == "0"
	})
}

func TestRandomChangesEndUpInTheViews(t *testing.T) {
	w := newWorld(t, `
		CREATE TABLE a (id int PRIMARY KEY, k int, n numeric, body text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF a FOR VALUES FROM (MINVALUE) TO (10); CREATE TABLE high PARTITION OF a DEFAULT;
		CREATE TABLE b (id int PRIMARY KEY, k int, n numeric, body text)`)
	const joined = `select a.k, count(*) as pairs, sum(a.n * b.n) as n, max(length(a.body) + length(b.body)) as size from a join b on a.k = b.k group by 1`
	w.create(follow("a", "b") + "views:\n  joined: " + joined)
	random := rand.New(rand.NewPCG(17, 1))
	for round := range 40 {
		for range random.IntN(12) {
			table, id, other := []string{"a", "b"}[random.IntN(2)], random.IntN(20), random.IntN(20)
			n := []string{"1", "2.5", "NULL", "'NaN'"}[random.IntN(4)]
			w.sql([]string{
				fmt.Sprintf(`INSERT INTO %s VALUES (%d, %d, %s, %s) ON CONFLICT DO NOTHING`, table, id, other%4, n, large),
				fmt.Sprintf(`INSERT INTO %s VALUES (%d, %d, 3, 'small') ON CONFLICT (id) DO UPDATE SET k = excluded.k`, table, id, other%4),
				fmt.Sprintf(`UPDATE %s SET n = %s WHERE id %% 5 = %d`, table, n, id%5),
				fmt.Sprintf(`UPDATE %s SET id = %d WHERE id = %d AND NOT EXISTS (SELECT FROM %[1]s WHERE id = %[2]d)`, table, other, id),
				fmt.Sprintf(`DELETE FROM %s WHERE id = %d`, table, id),
			}[random.IntN(5)])
		}
		switch random.IntN(12) {
		case 0:
			w.sql(`TRUNCATE low`)
		case 1:
			w.sql(`VACUUM FULL b`)
		case 2:
			w.start()
		case 3:
			w.dropSlot()
		}
		if round%2 == 0 {
			const held = `WITH a AS (SELECT * FROM a WHERE n IS DISTINCT FROM 'NaN'), b AS (SELECT * FROM b WHERE n IS DISTINCT FROM 'NaN') `
			w.wantSame("a", held+"TABLE a")
			want := w.ask(`SELECT count(*) FROM (TABLE a UNION ALL TABLE b) r WHERE n = 'NaN'`)
			if got := w.wantSame("joined", held+joined).Failing; fmt.Sprint(got) != want {
				t.Fatalf("round %d: %d rows are failing, want %s", round, got, want)
			}
		}
	}
}

func TestATableInTinesOwnDatabaseCanBeFollowed(t *testing.T) {
	w := newStoppedWorld(t, shopTables)
	w.config.DatabaseURL = w.appURL
	w.start()
	w.create(shop)
	w.wantSame("revenue", revenue)
	w.sql(`UPDATE orders SET total = total + 1`)
	w.wantSame("revenue", revenue)
	if got := w.ask(`SELECT sum(total) FROM tine_shop.revenue`); got != "32.00" {
		t.Errorf("the view's total in SQL is %s", got)
	}
}
