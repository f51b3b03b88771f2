package jobs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// viewsOf is the views of a document. It takes each one's name and then its SQL.
func viewsOf(views ...string) string {
	text := "\nviews:\n"
	for view := range slices.Chunk(views, 2) {
		text += fmt.Sprintf("  %s: %q\n", view[0], view[1])
	}
	return text
}

// wantViews compares views, given as to viewsOf, with what Postgres returns for their SQL in the same snapshot.
func (n server) wantViews(views ...string) {
	n.t.Helper()
	conn := n.session("SET search_path = tine_t")
	for view := range slices.Chunk(views, 2) {
		const rows = `(SELECT coalesce(jsonb_agg(j ORDER BY j), '[]')::text FROM (SELECT to_jsonb(r) - '_batch_id' AS j FROM (%s) r) rows)`
		var got, expected string
		check(n.t, conn.QueryRow(n.t.Context(), fmt.Sprintf("SELECT "+rows+", "+rows, "TABLE "+view[0], view[1])).Scan(&got, &expected))
		want(n.t, view[0]+": "+got, view[0]+": "+expected)
	}
}

// commit pushes to a source, and waits for the batch.
func (n server) commit(source, body string) store.BatchID {
	n.t.Helper()
	request := pushOf(body, waiting)
	request.Source = source
	return n.send(request).BatchID
}

func (n server) failing(view string) int64 {
	n.t.Helper()
	rows, err := n.Reads.ReadState(n.t.Context(), read.StateRequest{Topology: "t", State: view, Limit: 1})
	check(n.t, err)
	return rows.Failing
}

func TestViewsFollowStatesStreamsAndWindows(t *testing.T) {
	t.Parallel()
	const document = `
name: t
sources: {in: {fields: {key: text, n: int, at: timestamp}}}
streams:
  summed: {from: in, steps: [group_by: [key], persistent_aggregate: {state: totals, values: {total: sum(n), kinds: count(distinct n)}}]}
  kept: {from: in, steps: [partition_persist: {state: latest, key: [key], values: [n], delete_if: n = 0}]}
  closed: {from: in, steps: [window: {size: 1m, time: at, state: minutes, values: {n: sum(n)}}]}
  large: {from: in, steps: [filter: n > 1]}`
	views := []string{
		"joined", "select key, total, kinds, n from totals left join latest using (key)",
		"overall", "select sum(total) as total, count(n) as n from joined", "busiest", "select max(n) as n, count(*) as windows from minutes",
	}
	counted := []string{"counted", "select count(*) as n from large"}
	// The first job has its views from the start, and the second gets them by a backfill.
	for _, first := range []string{viewsOf(slices.Concat(views, counted)...), ""} {
		n := startWith(t, document+first)
		n.commit("in", `{"key":"a","n":1,"at":"2020-01-01T00:00:01Z"} {"key":"b","n":2,"at":"2020-01-01T00:00:02Z"}`)
		n.update(document+viewsOf(slices.Concat(views, counted)...), catalog.UpdateRequest{})
		n.switched()
		n.wantViews(views...)
		n.commit("in", `{"key":"a","n":0,"at":"2020-01-01T00:02:01Z"} {"key":"c","n":7,"at":"2020-01-01T00:02:02Z"}`)
		n.wantViews(views...)
		for state, where := range map[string]string{"totals": "key = 'b'", "latest": "true", "minutes": "n = 3"} {
			_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: state, Filter: filter.Filter{Where: where}, WriteOptions: waiting})
			check(t, err)
			n.wantViews(views...)
		}
		n = n.succeed()
		n.commit("in", `{"key":"b","n":5,"at":"2020-01-01T00:09:00Z"}`)
		n.wantViews(views...)
		want(t, n.rowsOf("overall", 0, nil)+n.rowsOf("counted", 0, nil), `{"total":13,"n":1}{"n":3}`)
	}
}

func TestRowsLeaveViewsWithNoPush(t *testing.T) {
	t.Parallel()
	document := summing("{total: sum(n)}, ttl: 1s") + viewsOf("live", "select count(*) as n from totals")
	document = strings.Replace(document, keyAndNumber, "{key: text, n: int, at: timestamp}", 1)
	n := startWith(t, document+`  recent: select key from "in" where at > now() - interval '1 second'`)
	for _, restarts := range []bool{false, true} {
		n.commit("in", fmt.Sprintf(`{"key":"a","n":1,"at":%q} {"key":"b","n":1,"at":"2999-01-01T00:00:00Z"}`, n.store.Now().Format("2006-01-02T15:04:05.000Z07:00")))
		if restarts {
			n = n.succeed()
		}
		n.commitsUntil(1, "tine_t.live WHERE n = 0")
		n.commitsUntil(0, "tine_t.recent WHERE key = 'a'")
	}
	n.wantCount(2, "tine_t.recent")
}

// billing has rows that become final after this long.
func billing(finalAfter string, views ...string) string {
	return `
name: t
sources:
  in: {key: [id], ` + finalAfter + ` fields: {id: int, key: text, n: int}}
  prices: {key: [key], fields: {key: text, price: int}}` + viewsOf(append(views, "bill", billSQL)...)
}

const billSQL = `select sum(n * price) as amount from "in" join prices using (key)`

// sweepFinalRows waits until all rows of the source have become final, and have left its table.
func (n server) sweepFinalRows() {
	eventually(n.t, "the final rows are swept", func() bool {
		n.commit("prices", `{"key":"unused","price":0}`) // A sweep goes by the time of the last batch.
		_, err := n.store.SweepExpired(n.t.Context(), n.jobs.Cached("t").Tables[0])
		check(n.t, err)
		return n.numbers()(fmt.Sprintf("SELECT count(*) FROM tine.job_1_generation_%d_state_0", n.jobs.Cached("t").Generation)) == 0
	})
}

func TestFinalRowsStayInViews(t *testing.T) {
	t.Parallel()
	const brief = "final_after: 1ms,"
	n := startWith(t, billing(brief))
	n.commit("prices", `{"key":"a","price":1}`)
	n.commit("in", `{"id":1,"key":"a","n":1} {"id":2,"key":"a","n":2}`)
	n.session("SELECT pg_sleep(0.002)")
	n.deleteFromSource("true")
	n.commit("in", `{"id":1,"key":"a","n":4}`)
	n.sweepFinalRows()
	n.commit("prices", `{"key":"a","price":10}`)
	want(t, n.rowsOf("bill", 0, nil), `{"amount":70}`)

	n.backfill(billing(brief, "again", billSQL))
	n.commit("prices", `{"key":"a","price":100}`)
	want(t, n.rowsOf("again", 0, nil)+n.rowsOf("bill", 0, nil), `{"amount":700}{"amount":700}`)

	n.sweepLog()
	_, err := n.tryUpdate(billing(brief, "again", billSQL, "third", billSQL), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "no longer reaches back")
}

func TestFinalRowsStayInAViewThatComesWithALongerFinalAfter(t *testing.T) {
	t.Parallel()
	n := startWith(t, billing("final_after: 1ms,"))
	n.commit("prices", `{"key":"a","price":1}`)
	n.commit("in", `{"id":1,"key":"a","n":1}`)
	n.sweepFinalRows()
	n.commit("in", `{"id":1,"key":"a","n":2}`)
	n.sweepFinalRows()
	_, err := n.tryUpdate(billing("final_after: 1h,", "again", billSQL), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "final_after")
	n.backfill(billing("final_after: 1ms,", "again", billSQL))
	n.update(billing("final_after: 1h,", "again", billSQL), catalog.UpdateRequest{})
	want(t, n.rowsOf("again", 0, nil), `{"amount":3}`)

	// The log would now be read as if the second tuple had corrected the first.
	_, err = n.tryUpdate(billing("final_after: 1h,", "again", billSQL, "third", billSQL), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "final_after")
}

func TestCorrectionsFromBeforeFinalAfterCountOnceInANewView(t *testing.T) {
	t.Parallel()
	for _, before := range []string{"", "final_after: 1h,"} {
		n := startWith(t, billing(before))
		n.commit("prices", `{"key":"a","price":1}`)
		n.commit("in", `{"id":1,"key":"a","n":1}`)
		n.session("SELECT pg_sleep(0.002)")
		n.commit("in", `{"id":1,"key":"a","n":2}`)
		n.backfill(billing("final_after: 1ms,", "again", billSQL))
		want(t, n.rowsOf("again", 0, nil)+n.rowsOf("bill", 0, nil), `{"amount":2}{"amount":2}`)
	}
}

func TestASourceWithNoFinalRowYetNeedsNoLog(t *testing.T) {
	t.Parallel()
	for _, sweeps := range []bool{false, true} {
		n := startWith(t, billing("final_after: 1h,"))
		n.commit("prices", `{"key":"a","price":1}`)
		n.commit("in", `{"id":1,"key":"a","n":1} {"id":2,"key":"a","n":2} {"id":3,"key":"a","n":4}`)
		n.rowsOf("in", n.deleteFromSource("id = 3"), nil)
		if sweeps {
			n.sweepLog()
		}
		n.backfill(billing("final_after: 1h,", "again", billSQL))
		n.commit("in", `{"id":1,"key":"a","n":8}`)
		want(t, n.rowsOf("again", 0, nil), `{"amount":10}`)
	}
}

// A view must find a row to withdraw by its values as Postgres gives them back, which may not be how they were pushed.
func TestRowsAreWithdrawnAsTheyWereStored(t *testing.T) {
	t.Parallel()
	views := []string{"copied", `select d, f, j, at, list from "in"`, "paired", `select a.d, a.f, b.j, b.at, b.list from "in" a join "in" b on a.id <= b.id`}
	n := startWith(t, keyedWith("", "d: decimal, f: float, j: json, at: timestamp, list: 'decimal[]'")+viewsOf(views...))
	const rows = `
		{"id":1,"d":1e3,"f":-0.0,"j":{"bb":1e2,"a":1.0,"a":"\u00e9"},"at":"2020-01-01T00:00:00.123456789+02:00","list":[1.0e-2,null]}
		{"id":2,"d":-0.00,"f":1e-320,"j":[ -0, 1.10E+1 ],"at":"0001-01-01T00:00:00Z","list":[]}`
	for _, restarts := range []bool{false, true} {
		n.commit("in", rows)
		n.wantViews(views...)
		if restarts {
			n = n.succeed()
			n.commit("in", strings.ReplaceAll(rows, `"list":[`, `"list":[],"ignored":[`))
			n.wantViews(views...)
		}
		want(t, n.rowsOf("paired", n.deleteFromSource("true"), nil), "")
		n.wantViews(views...)
	}
}
