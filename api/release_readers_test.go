package api_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestStoredTablesGetTheirIndexesAndTheirPastInSQL(t *testing.T) {
	t.Parallel()
	c := release{t, filepath.Join("testdata", "releases", "migration4")}.open(
		`GRANT USAGE ON SCHEMA tine_kinds, tine_rebuilt TO pg_monitor`,
		`GRANT SELECT ON tine_kinds.totals, tine_rebuilt.totals TO pg_monitor`,
		`CREATE VIEW public.mine AS SELECT * FROM tine_kinds.totals`,
		`GRANT SELECT ON public.mine TO pg_monitor`)
	c.get("/v1/topologies/kinds/states/totals").is(http.StatusOK)
	c.await("/v1/topologies/rebuilt", `"version":2`)
	conn := c.connect()
	selected := func(sql string) string {
		rows, _ := conn.Query(t.Context(), sql)
		return strings.Join(must(pgx.CollectRows(rows, pgx.RowTo[string]))(t), "\n")
	}
	must(conn.Exec(t.Context(), `SET enable_seqscan = off; SET ROLE pg_monitor`))(t)
	for _, from := range []string{"tine_kinds.totals", "mine", "tine_kinds.totals_as_of(1)", "tine_rebuilt.totals", "tine_rebuilt.totals_as_of(1)"} {
		if plan := selected("EXPLAIN SELECT * FROM " + from + " WHERE k = 'a'"); strings.Contains(plan, "Seq Scan") || !strings.Contains(plan, "Index Cond: (c0 = 'a'") {
			t.Errorf("%s:\n%s", from, plan)
		}
	}
	if got := selected(`SELECT k || total FROM tine_rebuilt.totals_as_of(1)`); got != "a3" {
		t.Errorf("the past before the rebuild has %q", got)
	}
}
