package jobs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

func withHistory(values string) string { return summing(values + ", history: 1h") }

// pastInSQL spells the rows of totals as asOf does.
func (n server) pastInSQL(conn *pgx.Conn, batchID store.BatchID) string {
	n.t.Helper()
	return n.selected(conn, `
		SELECT coalesce(string_agg(regexp_replace(row_to_json(past)::text, ',"_batch_id":\d+', ''), ' ' ORDER BY key), '') FROM tine_t.totals_as_of($1) past`, batchID)
}

func (n server) wantRefusal(conn *pgx.Conn, sql, code, words string) {
	n.t.Helper()
	_, err := conn.Exec(n.t.Context(), sql)
	if refusal, is := errors.AsType[*pgconn.PgError](err); !is || refusal.Code != code || !strings.Contains(refusal.Message, words) {
		n.t.Fatalf("%s: got error %v, want %s with %q", sql, err, code, words)
	}
}

func TestThePastInSQLIsThatOfAsOf(t *testing.T) {
	t.Parallel()
	n := startWith(t, withHistory("{total: sum(n)}, ttl: 2s"))
	n.commit("in", `{"key":"a","n":1} {"key":"b","n":2} {"key":"c","n":3}`)
	n.push(`{"key":"a","n":10}`)
	_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "totals", Filter: filter.Filter{Where: "key = 'b'"}, WriteOptions: waiting})
	check(t, err)
	n.countComesTo(0, "tine_t.totals")
	n.commit("in", `{"key":"a","n":100}`)
	conn := n.reader("tine_t.totals")
	for batchID := range store.BatchID(5) {
		want(t, n.pastInSQL(conn, batchID), n.asOf(batchID))
	}
	want(t, n.pastInSQL(conn, 1), `{"key":"a","total":1} {"key":"b","total":2} {"key":"c","total":3}`)
	want(t, n.selected(conn, `SELECT concat_ws(' ', b, past.*) FROM (VALUES (1), (4)) batches (b), tine_t.totals_as_of(b) past WHERE key = 'a'`), "1 (a,1,1)\n4 (a,100,4)")

	n.session(`UPDATE tine.job_1_generation_1_state_0_versions SET _at = _at - interval '2 hours' WHERE _batch_id <= 2`)
	for from, words := range map[string]string{
		"tine_t.totals_as_of(1)":                          "no longer reaches back to batch 1",
		"tine_t.totals_as_of(5)":                          "batch 5 is not committed yet",
		"tine_t.totals_as_of(-1)":                         "must be 0 or more",
		"tine_t.totals_as_of(null)":                       "is null",
		"generate_series(1, 4) b, tine_t.totals_as_of(b)": "no longer reaches",
	} {
		n.wantRefusal(conn, "SELECT FROM "+from+" WHERE key = 'none'", pgerrcode.InvalidParameterValue, words)
	}
}

func TestThePastIsReadByThoseWhoMayReadTheState(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n), most: max(n)}"))
	n.session("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
	n.update(withHistory("{total: sum(n), most: max(n)}"), catalog.UpdateRequest{})
	n.commit("in", `{"key":"a","n":7}`)
	role := n.role()
	conn := n.session("GRANT USAGE ON SCHEMA tine_t, tine TO " + role + "; COMMIT; SET plan_cache_mode = force_generic_plan; SET ROLE " + role)
	past := n.selected(conn, `SELECT oid::regclass::text FROM pg_class WHERE relname LIKE 'job\_1\_past\_%'`)
	denied := func(queries ...string) {
		t.Helper()
		for _, query := range queries {
			n.wantRefusal(conn, query, pgerrcode.InsufficientPrivilege, "permission denied for view tine_t.totals")
		}
	}
	const from = " FROM tine_t.totals_as_of(1)"
	denied("SELECT"+from, "EXPLAIN SELECT"+from, "SELECT FROM tine_t.totals_as_of(9)", "SELECT tine_t.totals_as_of(1)", "SELECT FROM "+past)

	n.session("GRANT SELECT ON tine_t.totals TO " + role)
	want(t, n.selected(conn, "SELECT most::text"+from), "7")
	_, err := conn.Exec(t.Context(), "PREPARE most AS SELECT most"+from+"; EXECUTE most")
	check(t, err)

	n.session("REVOKE SELECT ON tine_t.totals FROM " + role + "; GRANT SELECT (key, total) ON tine_t.totals TO " + role)
	want(t, n.selected(conn, "SELECT key || total"+from), "a7")
	denied("EXECUTE most", "SELECT *"+from, "SELECT _batch_id"+from, "SELECT key"+from+" WHERE most > 1", "SELECT key"+from+" ORDER BY most", "SELECT * FROM "+past)
	n.session("REVOKE SELECT (key) ON tine_t.totals FROM " + role)
	denied("SELECT key" + from)
}

func TestThePastOutlastsUpdatesAndGoesWithItsHistory(t *testing.T) {
	t.Parallel()
	n := startWith(t, withHistory("{total: sum(n), gone: max(n)}"))
	n.commit("in", `{"key":"a","n":7}`)
	conn, old := n.reader("tine_t.totals"), n.session("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
	n.update(withHistory("{total: sum(n)}"), catalog.UpdateRequest{Discard: true})
	want(t, n.pastInSQL(conn, 1), `{"key":"a","total":7}`)
	n.wantRefusal(old, "SELECT FROM tine_t.totals_as_of(1)", pgerrcode.SerializationFailure, "snapshot")
	check(t, old.Close(t.Context()))

	n.session("CREATE VIEW invoice AS SELECT * FROM tine_t.totals_as_of(1)")
	n.update(withHistory("{n: count(*), total: sum(n * 10)}"), rebuilding)
	want(t, n.rebuilt().Version, 3)
	n.wantCount(1, "invoice WHERE total = 7")
	want(t, n.pastInSQL(conn, 2), `{"key":"a","total":70,"n":1}`)
	n.countComesTo(2, stateTables)
	for _, document := range []string{summing("{n: count(*), total: sum(n * 10)}"), withHistory("{n: count(*)}")} {
		_, err := n.tryUpdate(document, catalog.UpdateRequest{Discard: true})
		wantError(t, err, joberr.ErrConflict, "view invoice")
	}
	wantError(t, n.Catalog.Delete(t.Context(), "t", catalog.DeleteOptions{}), joberr.ErrConflict, "public.invoice")

	n.session("DROP VIEW invoice")
	n.update(summing("{n: count(*)}"), catalog.UpdateRequest{Discard: true})
	const pasts = `(SELECT proname FROM pg_proc UNION ALL SELECT relname FROM pg_class) objects WHERE proname ~ '_as_of$|^job_1_past'`
	n.wantCount(0, pasts)

	n.session("CREATE FUNCTION tine_t.totals_as_of(bigint) RETURNS text RETURN 'mine'")
	n.update(withHistory("{n: count(*)}"), catalog.UpdateRequest{})
	want(t, n.selected(conn, "SELECT tine_t.totals_as_of(2)"), "mine")
	n.session("DROP FUNCTION tine_t.totals_as_of")
	n.update(withHistory("{n: count(*), most: max(n)}"), catalog.UpdateRequest{})
	n.wantCount(2, pasts)
	check(t, n.Catalog.Delete(t.Context(), "t", catalog.DeleteOptions{}))
	n.countComesTo(0, "tine.deleted_jobs")
	n.wantCount(0, pasts)
}

func TestEveryKindOfStateHasItsPastInSQL(t *testing.T) {
	t.Parallel()
	long := "a-" + strings.Repeat("b", 46)
	n := startWith(t, `
name: t
sources:
  in: {key: [batch_id], history: 1h, fields: {batch_id: int, _since: text}}
views:
  in_as_of: {history: 1h, sql: select _since from "in"}
  `+long+`: {history: 1h, sql: select count(*) from "in"}`)
	n.commit("in", `{"batch_id":5,"_since":"x"} {"batch_id":6,"_since":"x"}`)
	n.commit("in", `{"batch_id":5,"_since":"y"} {"batch_id":7,"_since":"y"}`)
	conn := n.reader("ALL TABLES IN SCHEMA tine_t")
	for state, rows := range map[string]string{"in": "(5,x,1) (6,x,1)", "in_as_of": "(x,1) (x,1)", long: "(2,1)"} {
		want(t, n.selected(conn, fmt.Sprintf(`SELECT string_agg(past::text, ' ' ORDER BY past) FROM tine_t."%s_as_of"('1') past`, state)), rows)
	}
	n.session("CREATE VIEW mine AS SELECT * FROM tine_t.in_as_of(1)")
	check(t, n.Catalog.Delete(t.Context(), "t", catalog.DeleteOptions{Cascade: true}))
	n.countComesTo(0, "tine.deleted_jobs")
	n.wantCount(0, "pg_class WHERE relname = 'mine'")
}
