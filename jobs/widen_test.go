package jobs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// widened gives the fields called n and id the type decimal.
var widened = strings.NewReplacer("n: int", "n: decimal", "id: int", "id: decimal", "list: int", "list: decimal").Replace

// everyUse has ints in all the places where a job can store them.
const everyUse = `
name: t
sources:
  in: {fields: {id: int, key: text, n: int, list: int array, at: timestamp}}
  rows: {key: [id], version: n, delete_if: key = 'k0', history: 1d, index: [n], fields: {id: int, key: text, n: int}}
streams:
  by_key:
    from: in
    steps:
      - group_by: [key]
      - persistent_aggregate:
          state: by_key
          history: 1d
          index: [most]
          values: {total: sum(n), mean: avg(n), least: min(n), most: max(n), middle: max(n) + min(n), latest: last(n), some: count(n),
            kinds: count(distinct n), ids: count(distinct id), once: sum(distinct n), deviation: stddev(n), best: "max_by(id, n)",
            top: "approx_top_k(n, 2)", median: "percentile_disc(0.5) within group (order by n)", about: "approx_percentile(n, 0.5)"}
  pairs:
    from: in
    steps: [group_by: [key, n], persistent_aggregate: {state: by_n, history: 1d, ttl: 1d, values: {tuples: count(*), ids: count(distinct id)}}]
  listed: {from: in, steps: [persistent_aggregate: {state: listed, values: {all: array_agg(n), ids: count(distinct id)}}]}
  by_list: {from: in, steps: [partition_persist: {state: by_list, key: [list], values: [n]}]}
  fresh:
    from: in
    steps: [dedupe: {key: [n, key], within: 1d}, dedupe: {key: [id], within: 1d}, persistent_aggregate: {state: fresh, values: {tuples: count(*)}}]
  new_ids: {from: in, steps: [dedupe: {key: [id], within: 1d}, persistent_aggregate: {state: new_ids, values: {tuples: count(*)}}]}
  hours:
    from: in
    steps:
      - group_by: [n]
      - window: {size: 2h, slide: 1h, time: at, values: {ids: count(distinct id), first_id: first(id), most: max(id), total: sum(id)}}
      - partition_persist: {state: hours, key: [n, window_start], values: [ids, first_id, most, total]}
  sessions: {from: in, steps: [group_by: [n], window: {gap: 90m, time: at, state: sessions, values: {ids: count(distinct id), least: min(id)}}]}
  triples:
    from: in
    steps: [group_by: [n], window: {count: 3, values: {most: max(id)}}, partition_persist: {state: triples, key: [n], values: [most]}]
views:
  of_rows: {history: 1d, output: changes, sql: 'select n, max(id) as most from "rows" group by n'}
  of_state: select key, sum(tuples) as tuples from by_n group by key
  of_events: {history: 1d, sql: 'select key, max(n) as most from "in" group by key having count(*) > 1'}
`

func TestAWidenedJobGoesOnAsIfItHadAlwaysHadDecimals(t *testing.T) {
	t.Parallel()
	n, model := startWith(t, everyUse), startWith(t, widened(everyUse))
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []int64{0, 1, -1, 10, 255, 256, -300, math.MaxInt64, math.MinInt64}
	keys := []string{"k0", "k1", strings.Repeat("long", 80)}
	var batches []store.BatchID
	push := func(hour int, fractions ...string) {
		var events, rows strings.Builder
		for range 700 {
			fraction := func() string { return fractions[random.IntN(len(fractions))] }
			key, number := keys[random.IntN(len(keys))], fmt.Sprint(numbers[random.IntN(len(numbers))], fraction())
			fmt.Fprintf(&events, `{"id":%d%s,"key":%q,"n":%s,"list":[%[4]s,1],"at":"2020-01-01T%02d:00:00Z"}`, random.IntN(4000)-500, fraction(), key, number, hour)
			if random.IntN(20) == 0 {
				fmt.Fprintf(&rows, `{"id":%d%s,"key":%q,"n":%s}`, random.IntN(40), fraction(), key, number)
			}
		}
		for _, server := range []server{model, n} {
			server.commit("rows", rows.String())
			server.commit("in", events.String())
		}
		batches = append(batches, n.status().CommittedBatchID)
	}
	compare := func() {
		t.Helper()
		for state := range strings.FieldsSeq("rows by_key by_n listed by_list fresh new_ids hours sessions triples of_rows of_state of_events") {
			want(t, state+": "+n.rowsOf(state, 0, nil), state+": "+model.rowsOf(state, 0, nil))
		}
		for state := range strings.FieldsSeq("rows by_key by_n of_rows of_events") {
			for _, id := range batches[:3] {
				want(t, state+": "+n.rowsOf(state, 0, &id), state+": "+model.rowsOf(state, 0, &id))
			}
		}
	}
	push(0, "")
	for _, server := range []server{model, n} {
		_, err := server.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "by_n", Filter: filter.Filter{Where: "n = 10"}})
		check(t, err)
	}
	push(1, "")
	push(1, "")
	n.session("CREATE TABLE before AS SELECT key, n, _batch_id FROM tine_t.by_n")

	update := n.update(widened(everyUse), catalog.UpdateRequest{})
	want(t, fmt.Sprint(update.Dropped, update.Added), "[] []")
	switchID := n.switched().Job.CommittedBatchID
	compare()
	want(t, n.changes(switchID), "")
	n.wantCount(0, "(TABLE before EXCEPT SELECT key, n, _batch_id FROM tine_t.by_n) changed")
	for hour := range 2 {
		push(1+2*hour, "", "", ".0", ".5")
		compare()
	}

	_, err := n.tryUpdate(everyUse, catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "the key changes from [key text, n decimal] to [key text, n int]")
}

func TestWideningTakesWaitingBatchesAndNeedsNoLog(t *testing.T) {
	t.Parallel()
	document := totalsOf("{key: text, n: int, id: {type: int, default: 7}}", "", "{total: sum(n), most: max(n), ids: count(distinct id)}")
	n := startWith(t, document)
	n.commit("in", `{"key":"a","n":5}`)
	n.sweepLog()
	n.order(n.Catalog.Pause)
	n.push(`{"key":"a","n":6}`)
	next := strings.NewReplacer("n: int", "n: decimal or null", "type: int", "type: decimal").Replace(document)
	want(t, n.update(next, catalog.UpdateRequest{}).Action, catalog.ActionUpdate)
	n.order(n.Catalog.Resume)
	want(t, n.totals(n.push(`{"key":"a","n":0.5,"id":7.00} {"key":"a"}`)), `{"key":"a","total":11.5,"most":6,"ids":1}`)
	want(t, n.deadLetters(), "")
}

func TestARebuildThatWidensKeepsThePast(t *testing.T) {
	t.Parallel()
	document := streamOf("{id: int, n: {type: int, default: 1}}", "[group_by: [id], persistent_aggregate: {state: totals, history: 1d, values: {most: max(n), kinds: count(distinct n)}}]")
	n := startWith(t, document)
	n.commit("in", `{"id":1} {"id":2,"n":3}`)
	n.commit("in", `{"id":1,"n":4}`)
	want(t, len(n.update(strings.ReplaceAll(document, ": int", ": decimal"), rebuilding).Dropped), 0)
	n.switched()
	last := n.commit("in", `{"id":1.0,"n":4.5}`)
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(1))}), `{"id":1,"most":1,"kinds":1} {"id":2,"most":3,"kinds":1}`)
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(2)), Rollup: new("")}), `{"most":4,"kinds":3}`)
	want(t, n.rows(read.StateRequest{AsOf: &last}), `{"id":1,"most":4.5,"kinds":3} {"id":2,"most":3,"kinds":1}`)
}

func TestWhatCannotBeWidenedIsNamed(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf(keyAndNumber, `[window: {count: 5, values: {n: max(n), about: approx_count_distinct(n)}},
  persistent_aggregate: {state: totals, values: {half: max(n) / 2, kinds: approx_count_distinct(n)}}]`))
	stored, err := n.Catalog.Get(t.Context(), "t")
	check(t, err)
	_, err = n.tryUpdate(strings.Replace(string(stored.Definition), `"int"`, `"decimal"`, 1), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, `the value "about" cannot be widened: approx_count_distinct stores hashes`)
	wantError(t, err, joberr.ErrConflict, "states.totals.kinds: approx_count_distinct stores hashes")
	wantError(t, err, joberr.ErrConflict, "states.totals.half: it has divided ints")
}

func TestWideningAndUsersObjects(t *testing.T) {
	t.Parallel()
	document := summing("{most: max(n)}")
	n := startWith(t, document)
	n.commit("in", `{"key":"a","n":5}`)
	var table string
	check(t, n.session("").QueryRow(t.Context(), `SELECT 'tine.' || tablename FROM `+stateTables).Scan(&table))
	for _, relation := range []string{"tine_t.totals", table} {
		n.session("CREATE VIEW invoices AS TABLE " + relation)
		_, err := n.tryUpdate(widened(document), catalog.UpdateRequest{DryRun: true})
		wantError(t, err, joberr.ErrConflict, "invoices")
		n.session("DROP VIEW invoices")
	}
	reader := n.role()
	n.session("GRANT SELECT ON tine_t.totals TO " + reader)
	old := n.session("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	n.update(widened(document), catalog.UpdateRequest{})
	n.wantCount(1, "tine_t.totals WHERE pg_typeof(most) = 'numeric'::regtype AND has_table_privilege('"+reader+"', 'tine_t.totals', 'SELECT')")
	_, err := old.Exec(t.Context(), "TABLE tine_t.totals")
	want(t, strings.Contains(fmt.Sprint(err), "40001"), true)
}

func TestSimpleViewsOfEventsAreWidenedWithNoLog(t *testing.T) {
	t.Parallel()
	document := func(kind string) string {
		return "name: t\nsources: {in: {fields: {key: text, n: " + kind + "}}}" + viewsOf(
			"by_n", `select count(*) as tuples, n from "in" group by n`,
			"listed", `select n, key from "in" where n > 1`,
			"overall", `select sum(n) as total, max(n) as most from "in"`,
			"largest", "select max(total) as total, max(most) as most from totals",
		) + `  totals: {history: 1d, sql: 'select key, sum(n) as total, max(n) as most, count(distinct n) as kinds from "in" group by key'}`
	}
	n, model := startWith(t, document("int")), startWith(t, document("decimal or null"))
	push := func(body string) {
		t.Helper()
		n.commit("in", body)
		model.commit("in", body)
		for view := range strings.FieldsSeq("by_n listed overall largest totals") {
			want(t, view+": "+n.rowsOf(view, 0, nil), view+": "+model.rowsOf(view, 0, nil))
		}
	}
	push(`{"key":"a","n":1} {"key":"a","n":2} {"key":"b","n":2}`)
	n.sweepLog()
	want(t, n.update(document("int or null"), catalog.UpdateRequest{}).Action, catalog.ActionUpdate)
	push(`{"key":"a"} {"key":"b","n":3} {"key":"c"}`)
	want(t, pathsOf(n.update(document("decimal or null"), catalog.UpdateRequest{}).Rebuilt), "views.largest")
	n.switched()
	push(`{"key":"a","n":2.5} {"key":"b","n":2} {"key":"c"}`)
	past := read.StateRequest{AsOf: new(store.BatchID(1)), Rollup: new("")}
	want(t, n.rows(past), `{"total":5,"most":2,"kinds":2}`)

	_, err := n.tryUpdate(document("int or null"), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "no longer reaches back")
}
