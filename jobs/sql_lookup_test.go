package jobs

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/jobs/catalog"
)

// hourlyUse has a state of each kind by customer and hour, and one whose keys have a fixed size. Each tuple makes 2,000 rows of each.
const hourlyUse = `
name: t
sources:
  in: {fields: {prefix: text}}
  rows: {key: [customer, hour], fields: {customer: text, hour: timestamp}}
streams:
  use:
    from: in
    steps:
      - explode: {i: "generate_series(0, 1999)"}
      - map: {customer: "prefix || (i / 10)::text", hour: "to_timestamp(i % 10 * 3600)", id: i / 10}
  totals:
    from: use
    steps: [{group_by: [customer, hour]}, {persistent_aggregate: {state: totals, history: 1h, values: {n: count(*)}}}]
  numbered:
    from: use
    steps: [{group_by: [id, hour]}, {persistent_aggregate: {state: numbered, values: {n: count(*)}}}]
views:
  counted: select count(*) as n, customer, hour from use group by customer, hour
`

const someHours = ` AND hour >= '1970-01-01 02:00Z' AND hour < '1970-01-01 05:00Z'`

// selected returns the lines of a query that has one column.
func (n server) selected(conn *pgx.Conn, sql string, args ...any) string {
	n.t.Helper()
	rows, _ := conn.Query(n.t.Context(), sql, args...)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(n.t, err)
	return strings.Join(found, "\n")
}

// wantSeek checks that a query scans no table, and that an index takes its range of hours.
func (n server) wantSeek(conn *pgx.Conn, query string) {
	n.t.Helper()
	plan := n.selected(conn, "EXPLAIN "+query)
	if strings.Contains(plan, "Seq Scan on job") || !strings.Contains(plan, "Index Cond: ((c0 = ") || !strings.Contains(plan, "_lookup") {
		n.t.Fatalf("%s\n%s", query, plan)
	}
}

// reader connects as a role that may only select from these views.
func (n server) reader(views string) *pgx.Conn {
	role := n.role()
	return n.session(fmt.Sprintf("GRANT USAGE ON SCHEMA tine_t TO %s; GRANT SELECT ON %s TO %[1]s; COMMIT; SET ROLE %[1]s", role, views))
}

// randomText is text that Postgres cannot compress.
func randomText(length int) string {
	bytes := make([]byte, length/2+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(bytes)
	return hex.EncodeToString(bytes)[:length]
}

func TestALookupInSQLUsesAnIndex(t *testing.T) {
	t.Parallel()
	n := startWith(t, hourlyUse)
	var rows strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&rows, `{"customer":"a%d","hour":"1970-01-01T0%d:00:00Z"}`, i/10, i%10)
	}
	n.commit("rows", rows.String())
	n.commit("in", `{"prefix":"a"} {"prefix":"b"} {"prefix":"`+randomText(400)+`"}`)
	n.session("ANALYZE")
	conn := n.reader("tine_t.totals, tine_t.rows, tine_t.counted, tine_t.numbered")
	for _, state := range []string{"totals", "rows", "counted", "totals_as_of(2)"} {
		from := " FROM tine_t." + state
		n.wantSeek(conn, "SELECT *"+from+" WHERE customer = 'a7'"+someHours)
		want(t, n.selected(conn, "SELECT count(*)::text"+from+" WHERE customer = 'a7'"+someHours), "3")
		_, err := conn.Exec(t.Context(), "SET plan_cache_mode = force_generic_plan; PREPARE lookup AS SELECT *"+from+" WHERE customer = $1 AND hour >= $2 AND hour < $3")
		check(t, err)
		n.wantSeek(conn, "EXECUTE lookup('a7', now(), now())")
		check(t, conn.Deallocate(t.Context(), "lookup"))
	}
	n.wantSeek(conn, "SELECT * FROM tine_t.numbered WHERE id = 7"+someHours)
	n.wantSeek(conn, "SELECT * FROM (VALUES ('a1'), ('a2')) wanted (customer) JOIN tine_t.totals USING (customer) WHERE true"+someHours)
	// A key that is stored as a digest is still in the index, so a lookup of another does not pass over it.
	plan := n.selected(conn, "EXPLAIN ANALYZE SELECT * FROM tine_t.totals WHERE customer = 'a7'")
	want(t, strings.Contains(plan, "Rows Removed"), false)
}

func TestKeysOfAnySizeAreFoundInSQL(t *testing.T) {
	t.Parallel()
	lengths := []int{0, 250, 255, 1300, 2600, 2607, 2608, 2609, 2700, 10_000}
	for kind, key := range map[string]string{"text": "k", "array": "string_to_array(k, '0')", "json": "to_jsonb(k)"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			n := startWith(t, streamOf("{k: text or null, d: decimal}", `[{map: {k: "`+key+`", d: d}}, {partition_persist: {state: totals, key: [k, d], history: 1h}}]`))
			for _, decimal := range []string{"1.5", "1.50"} { // These are one key, so the second changes its column in place.
				body := `{"d":` + decimal + `}`
				for _, length := range lengths {
					body += fmt.Sprintf(`{"k":%q,"d":%s}`, randomText(length), decimal)
				}
				n.commit("in", body)
			}
			conn := n.session("SET enable_seqscan = off")
			for _, state := range []string{"tine_t.totals", "tine_t.totals_as_of(2)"} {
				n.wantCount(int64(len(lengths)+1), state)
				want(t, n.selected(conn, "SELECT d::text FROM "+state+" WHERE k IS NULL"), "1.50")
				for _, length := range lengths {
					want(t, n.selected(conn, "SELECT d::text FROM "+state+" WHERE d > 1 AND k = (SELECT "+key+" FROM (SELECT $1::text) given (k))", randomText(length)), "1.50")
				}
			}
		})
	}
}

func TestLookupsKeepTheirIndexThroughUpdatesAndRebuilds(t *testing.T) {
	t.Parallel()
	n := startWith(t, strings.Replace(hourlyUse, "history: 1h", "index: [customer, hour]", 1))
	n.commit("in", `{"prefix":"a"}`)
	conn := n.session("SET enable_seqscan = off")
	for _, request := range []catalog.UpdateRequest{{}, rebuilding} {
		n.update(hourlyUse, request)
		n.rebuilt()
		n.wantSeek(conn, "SELECT * FROM tine_t.totals WHERE customer = 'a7'"+someHours)
		n.wantSeek(conn, "SELECT * FROM tine_t.totals_as_of(1) WHERE customer = 'a7'"+someHours)
	}
}

// An old job's views are locked at first, and one of its tables has what an unfinished build leaves.
func TestAnOldJobIsIndexedWhileItRuns(t *testing.T) {
	t.Parallel()
	n := startWith(t, hourlyUse)
	n.commit("in", `{"prefix":"a"}`)
	versions := fmt.Sprintf("tine.job_1_generation_1_state_%d_versions", n.jobs.Cached("t").Layout.Table("totals").Number)
	n.session(`
		DROP FUNCTION tine_t.totals_as_of; DROP INDEX ` + versions + `_long_keys;
		UPDATE pg_index SET indisvalid = false WHERE indexrelid = '` + versions + `_lookup'::regclass;
		INSERT INTO tine.unindexed_jobs VALUES (1);
		CREATE VIEW mine AS SELECT sum(n) FROM tine_t.totals`)
	conn, holder := n.reader("tine_t.totals"), n.session("BEGIN; SELECT FROM tine_t.totals")
	n = n.restart(Config{})
	n.commit("in", `{"prefix":"b"}`)
	n.wantCount(1, "tine.unindexed_jobs WHERE NOT has_views")
	check(t, holder.Close(t.Context()))
	n.countComesTo(0, "tine.unindexed_jobs")
	n.wantCount(0, "pg_index WHERE NOT indisvalid")
	n.wantCount(1, "mine WHERE sum = 4000")
	n.session("ANALYZE")
	n.wantSeek(conn, "SELECT * FROM tine_t.totals_as_of(1) WHERE customer = 'a7'"+someHours)
}
