package api_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/store/pgtest"
)

const (
	wcTopology = "/v1/topologies/wc"
	// wcTable holds the rows of the state counts, if wordcount is the first topology.
	wcTable = "tine.job_1_generation_1_state_0"
	// leftOfFirstJob counts what has yet to be dropped after the first topology's deletion.
	leftOfFirstJob = `SELECT (SELECT count(*) FROM pg_class WHERE relname LIKE 'job\_1\_%')
		+ (SELECT count(*) FROM pg_namespace WHERE nspname = 'tine deleted 1') + (SELECT count(*) FROM tine.deleted_jobs WHERE job_id = 1)`
)

// inPostgres runs statements as a user of the server's database would.
func (c client) inPostgres(sql string) {
	c.Helper()
	conn := c.connect()
	defer conn.Close(c.Context())
	must(conn.Exec(c.Context(), sql))(c.T)
}

// awaitNumber waits until a query selects this number.
func (c client) awaitNumber(sql string, want int) {
	c.Helper()
	conn, got := c.connect(), 0
	defer conn.Close(c.Context())
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err := conn.QueryRow(c.Context(), sql).Scan(&got); err != nil {
			c.Fatal(err)
		}
		if got == want {
			return
		}
	}
	c.Fatalf("%s: got %d, want %d", sql, got, want)
}

// serverLog is a log that a test can search.
type serverLog struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (l *serverLog) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

func (l *serverLog) await(t *testing.T, words string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		l.mutex.Lock()
		text := l.text.String()
		l.mutex.Unlock()
		if strings.Contains(text, words) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the log lacks %q:\n%s", words, text)
		}
	}
}

func startLoggedNode(t *testing.T, databaseURL string, config api.Config) (client, *serverLog) {
	log := &serverLog{}
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	manager := must(jobs.Open(t.Context(), jobs.Config{DatabaseURL: databaseURL, Logger: config.Logger}))(t)
	t.Cleanup(manager.Close)
	c := clientOf(t, api.New(manager, config))
	c.databaseURL, c.token = databaseURL, config.Token
	return c, log
}

func TestDeleteNamesTheUsersObjectsAndDropsThemOnlyWithCascade(t *testing.T) {
	const trigger = `CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';`
	c := newClient(t)
	for i, object := range []struct{ sql, named string }{
		{`CREATE VIEW v AS SELECT * FROM tine_wc.counts; CREATE VIEW "on v" AS TABLE v`, `view public."on v", view public.v`},
		{`CREATE MATERIALIZED VIEW m AS TABLE tine_wc.counts; CREATE INDEX ON m (word)`, "materialized view public.m"},
		{`CREATE TABLE kept (id int, one tine_wc.counts, many tine_wc.counts[])`, "table column public.kept.many, table column public.kept.one"},
		{`CREATE FUNCTION f() RETURNS SETOF tine_wc.counts LANGUAGE sql AS 'TABLE tine_wc.counts'`, "function public.f()"},
		{`CREATE FUNCTION g() RETURNS bigint RETURN (SELECT count(*) FROM tine_wc.counts)`, "function public.g()"},
		{`CREATE DOMAIN d AS tine_wc.counts`, "type public.d"},
		{`CREATE POLICY p ON kept USING (id IN (SELECT count FROM tine_wc.counts))`, "policy p on public.kept"},
		{`CREATE RULE r AS ON INSERT TO kept DO ALSO TABLE tine_wc.counts`, "rule r on public.kept"},
		{`CREATE RULE r AS ON INSERT TO tine_wc.counts DO INSTEAD NOTHING`, "rule r on tine_wc.counts"},
		{`CREATE TABLE tine_wc.notes (note text PRIMARY KEY)`, "table tine_wc.notes"},
		{`CREATE VIEW tine_wc.one AS SELECT 1`, "view tine_wc.one"},
		{`CREATE FUNCTION tine_wc.h() RETURNS int RETURN 1`, "function tine_wc.h()"},
		{`CREATE VIEW tine_wc.raw AS TABLE $table`, "view tine_wc.raw"},
		{`CREATE VIEW raw AS TABLE $table`, "view public.raw"},
		{`CREATE TABLE child () INHERITS ($table)`, "table public.child"},
		{`CREATE TABLE pins (key bytea CONSTRAINT pin REFERENCES $table)`, "table constraint pin on public.pins"},
		{trigger + `CREATE TRIGGER audit AFTER INSERT ON $table FOR EACH ROW EXECUTE FUNCTION noop()`, "trigger audit on $table"},
	} {
		withTable := strings.NewReplacer("$table", fmt.Sprintf("tine.job_%d_generation_1_state_0", i+1)).Replace
		c.post("/v1/topologies", wordcount).is(201)
		c.inPostgres(withTable(object.sql))
		c.delete(wcTopology).isProblem(409, ": "+withTable(object.named)+";", "?cascade=true")
		c.delete(wcTopology+"?cascade=false").isProblem(409, withTable(object.named))
		c.get(wcTopology + "/states/counts").is(200)
		c.delete(wcTopology + "?cascade=true").is(204)
		c.awaitNumber(`SELECT count(*) FROM tine.deleted_jobs`, 0)
	}
	c.awaitNumber(`SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relname NOT IN ('kept', 'pins')`, 0)
	c.inPostgres(`SELECT id FROM kept; SELECT key FROM pins`)
}

func TestDeleteIsNotRefusedForWhatWouldOutliveIt(t *testing.T) {
	c := newClient(t, wordcount)
	c.inPostgres(`CREATE TABLE copied AS TABLE tine_wc.counts; COMMENT ON VIEW tine_wc.counts IS 'ours';
		GRANT SELECT ON tine_wc.counts TO PUBLIC; ALTER DEFAULT PRIVILEGES IN SCHEMA tine_wc GRANT SELECT ON TABLES TO PUBLIC`)
	c.delete(wcTopology+"?cascad=true").isProblem(400, `"cascade"`)
	c.delete(wcTopology).is(204)
	c.awaitNumber(leftOfFirstJob, 0)
	c.inPostgres(`TABLE copied`)
}

// A deletion cannot see an object whose transaction is still open, so not even cascade=true covers that one.
func TestTheSweepOfADeletedJobKeepsAnObjectThatCameLate(t *testing.T) {
	t.Parallel()
	c, log := startLoggedNode(t, pgtest.Database(t), api.Config{})
	c.post("/v1/topologies", wordcount).is(201)
	c.post(wcTopology+"/sources/sentences?wait=true", `{"sentence": "a b"}`).is(200)
	user := c.connect()
	must(user.Exec(t.Context(), `BEGIN; CREATE VIEW late AS TABLE tine_wc.counts`))(t)
	c.delete(wcTopology + "?cascade=true").is(204)
	log.await(t, "another transaction holds a lock")
	must(user.Exec(t.Context(), `COMMIT`))(t)
	log.await(t, "view public.late")
	c.awaitNumber(`SELECT count(*) FROM pg_views WHERE viewname = 'late'`, 1)
	c.awaitNumber(`SELECT count(*) FROM `+wcTable, 2)
	c.awaitNumber(`SELECT count(*) FROM pg_tables WHERE tablename LIKE 'job\_1\_%'`, 1)

	// A second job whose sweep has to be tried again is not held up by the first.
	c.post("/v1/topologies", wordcount).is(201)
	must(user.Exec(t.Context(), `BEGIN; TABLE tine_wc.counts`))(t)
	c.delete(wcTopology).is(204)
	must(user.Exec(t.Context(), `COMMIT`))(t)
	c.awaitNumber(`SELECT count(*) FROM tine.deleted_jobs`, 1)

	c.inPostgres(`DROP VIEW late`)
	c.awaitNumber(leftOfFirstJob, 0)
}

func TestTheSweepOfAReplacedTableKeepsTheUsersView(t *testing.T) {
	t.Parallel()
	c, log := startLoggedNode(t, pgtest.Database(t), api.Config{})
	c.post("/v1/topologies", wordcount).is(201)
	// This is what an update leaves of a state that it discards, with a view that was made before the sweep came.
	c.inPostgres(`CREATE TABLE tine.job_1_generation_0_state_0 (LIKE ` + wcTable + `); CREATE VIEW old AS TABLE tine.job_1_generation_0_state_0;
		INSERT INTO tine.dropped_generations VALUES (1, 0)`)
	log.await(t, "view public.old")
	c.inPostgres(`DROP VIEW old`)
	c.awaitNumber(`SELECT count(*) FROM pg_class WHERE relname LIKE 'job\_1\_generation\_0\_%'`, 0)
}

func TestAJobOfNineHundredStatesIsDropped(t *testing.T) {
	var topology strings.Builder
	topology.WriteString("name: wide\nsources: {s: {fields: {k: text}}}\nstreams:\n")
	for i := range 900 {
		fmt.Fprintf(&topology, "  x%d: {from: s, steps: [{partition_persist: {state: s%[1]d, key: [k], values: [], history: 1h}}]}\n", i)
	}
	c := newClient(t, topology.String())
	// A Postgres with its default settings has room for 6,400 locks in all. The one under the tests may have more.
	must(c.connect().Exec(t.Context(), `
		CREATE FUNCTION limit_locks() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()) > 3200 THEN
				RAISE 'out of shared memory' USING ERRCODE = 'out_of_memory';
			END IF;
		END $$;
		CREATE EVENT TRIGGER limit_locks ON sql_drop EXECUTE FUNCTION limit_locks()`))(t)
	c.delete("/v1/topologies/wide").is(204)
	c.awaitNumber(leftOfFirstJob, 0)
}

func TestEveryRouteOfATopologyHonoursIfMatch(t *testing.T) {
	c := newClient(t, wordcount)
	stale := "If-Match: " + c.get(wcTopology).header.Get("ETag")
	current := "If-Match: " + c.send(http.MethodPut, wcTopology, wordcount+"description: new\n").is(200).header.Get("ETag")
	for _, o := range operations(t) {
		if strings.Contains(o.pattern, "{topology}") {
			path := strings.Replace(o.examplePath(), "/wordcount", "/wc", 1)
			c.send(o.method, path, wordcount, stale).isProblem(412, "ETag")
		}
	}
	c.get(wcTopology+"/job", current).has("accepted_batch_id", "0").has("status", `"running"`)
	c.delete(wcTopology, "If-None-Match: *").isProblem(412)
	c.delete(wcTopology, current).is(204)
	c.delete(wcTopology, current).isProblem(404)

	c.post("/v1/topologies", wordcount).is(201)
	c.delete(wcTopology, stale).isProblem(412)
	c.delete(wcTopology, "If-Match: *").is(204)
}
