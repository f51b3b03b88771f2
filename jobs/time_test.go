package jobs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func streamOf(fields, steps string) string {
	return fmt.Sprintf("name: t\nsources: {in: {fields: %s}}\nstreams: {x: {from: in, steps: %s}}", fields, steps)
}

func (n server) read(request read.StateRequest) (*read.Rows, error) {
	request.Topology, request.State, request.Timeout = "t", "totals", patience
	if request.Limit == 0 {
		request.Limit = 100
	}
	return n.Reads.ReadState(n.t.Context(), request)
}

func (n server) rows(request read.StateRequest) string {
	n.t.Helper()
	rows, err := n.read(request)
	check(n.t, err)
	return strings.Join(lines(rows), " ")
}

const countWindows = `{persistent_aggregate: {state: totals, values: {windows: count(*), tuples: sum(n)}}}`

func TestTickClosesTheLastWindow(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"size: 300ms", "gap: 300ms", "size: 1s, time: at, idle: 200ms"} {
		n := startWith(t, streamOf("{at: timestamp}", `[{window: {`+form+`, values: {n: count(*)}}}, `+countWindows+`]`))
		n.push(`{"at": "2020-01-01T00:00:00.5Z"} {"at": "2020-01-01T00:00:00.6Z"}`)
		n.commitsUntil(1, "tine_t.totals")
		want(t, n.totals(2), `{"windows":1,"tuples":2}`)
	}
}

func TestWindowSurvivesARestartAndIsEmittedOnce(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{at: timestamp}", `[{window: {size: 1m, time: at, state: open, values: {n: count(*)}}}, `+countWindows+`]`))
	n.send(pushOf(`{"at": "2020-01-01T00:00:01Z"}`, waiting))
	n.commitsUntil(1, "tine_t.open WHERE n = 1 AND window_end = '2020-01-01T00:01:00Z'")
	_, err := n.Catalog.Pause(t.Context(), "t")
	check(t, err)
	closing := pushOf(`{"at": "2020-01-01T00:00:02Z"}`, ingest.WriteOptions{IdempotencyKey: "k"})
	closing.Watermark = new(time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC).UnixMicro())
	n.send(closing)
	n.Close()

	n = n.peer()
	_, err = n.Catalog.Resume(t.Context(), "t")
	check(t, err)
	want(t, n.send(pushOf(`{"at": "2020-01-01T00:00:03Z"}`, waiting)).DeadLetters, 1)
	want(t, n.totals(3), `{"windows":1,"tuples":2}`)
	n.commitsUntil(0, "tine_t.open")
	closing.Watermark = nil
	_, err = n.Writes.Push(t.Context(), closing)
	wantError(t, err, joberr.ErrInvalid, "Idempotency-Key")
}

func TestExpiredRowsAreNeverReadAndAreSwept(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{k: int, v: int}", `[{dedupe: {key: [k, v], within: 1s}}, {group_by: [k]},
		{persistent_aggregate: {state: totals, ttl: 1s, history: 1s, values: {n: count(distinct v)}}}]`))
	many := func(v int) string {
		var body strings.Builder
		for k := range 2500 {
			fmt.Fprintf(&body, `{"k": %d, "v": %d}`, k, v)
		}
		return body.String()
	}
	n.send(pushOf(many(1), waiting))
	n.countComesTo(0, "tine_t.totals")
	want(t, n.totals(1), "")
	const tables = "tine.job_1_generation_1_state_"
	n.wantCount(2500, tables+"0") // No batch has seen them expire yet.
	n.send(pushOf(`{"k": -1, "v": 1}`, waiting))
	for _, table := range []string{"0", "1", "2", "0_versions"} {
		n.countComesTo(1, tables+table)
	}
	// The owner's cache still has the swept rows down as stored.
	last := n.send(pushOf(many(1)+many(2), waiting)).BatchID
	want(t, n.rows(read.StateRequest{AsOf: &last, Filter: filter.Filter{Where: "k = 7"}}), `{"k":7,"n":2}`)
}

func TestAsOfReadsWhatABatchLeft(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{k: text, v: int}", `[{partition_persist: {state: totals, key: [k], values: [v], delete_if: v = 0, history: 1h}}]`))
	for _, body := range []string{`{"k": "a", "v": 1} {"k": "b", "v": 2}`, `{"k": "a", "v": 3}`, `{"k": "b", "v": 0}`} {
		n.push(body)
	}
	_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "totals", Filter: filter.Filter{Where: "true"}})
	check(t, err)
	n.push(`{"k": "b", "v": 5}`)
	for id, wanted := range []string{"", `{"k":"b","v":2} {"k":"a","v":1}`, `{"k":"b","v":2} {"k":"a","v":3}`, `{"k":"a","v":3}`, "", `{"k":"b","v":5}`} {
		want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(id)), OrderBy: "-k"}), wanted)
	}
	page, err := n.read(read.StateRequest{AsOf: new(store.BatchID(1)), Filter: filter.Filter{Equal: map[string][]string{"v": {"3"}}}})
	check(t, err)
	want(t, fmt.Sprint(page.BatchID, page.Table.Len), "1 0")

	n.session(`UPDATE tine.job_1_generation_1_state_0_versions SET _at = _at - interval '2 hours' WHERE _batch_id <= 3`)
	for range 2 {
		_, err = n.read(read.StateRequest{AsOf: new(store.BatchID(2))})
		wantError(t, err, joberr.ErrGone, "history")
		want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(3))}), `{"k":"a","v":3}`)
		_, err = n.store.SweepVersions(t.Context(), n.jobs.Cached("t").Tables[0])
		check(t, err)
	}
	n.countComesTo(3, "tine.job_1_generation_1_state_0_versions")
}

func TestAsOfNeedsAHistory(t *testing.T) {
	t.Parallel()
	_, err := startWith(t, totals).read(read.StateRequest{AsOf: new(store.BatchID(0))})
	wantError(t, err, joberr.ErrBadParameter, "history")
}

func TestRollupCountsAUserOfTwoDaysOnce(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{site: text or null, at: timestamp, user: text}", `[{each: {day: "date_trunc('day', at, 'America/Los_Angeles')"}},
		{group_by: [site, day]}, {persistent_aggregate: {state: totals, values: {users: count(distinct user), hours: count(*), one: first(user)}}}]`))
	var body strings.Builder
	for hour := range 47 { // The clocks go forward on the first of these days.
		fmt.Fprintf(&body, `{"site": "a", "at": %q, "user": "u"}`, time.Date(2026, 3, 8, 8+hour, 0, 0, 0, time.UTC).Format(time.RFC3339))
	}
	n.send(pushOf(body.String()+`{"at": "2026-03-08T12:00:00Z", "user": "v"} {"site": "b", "at": "2026-03-08T12:00:00Z", "user": "u"}`, waiting))
	siteA := filter.Filter{Equal: map[string][]string{"site": {"a"}}}
	want(t, n.rows(read.StateRequest{Filter: siteA, Rollup: new("day")}),
		`{"day":"2026-03-08T08:00:00Z","users":1,"hours":23,"one":null} {"day":"2026-03-09T07:00:00Z","users":1,"hours":24,"one":null}`)
	want(t, n.rows(read.StateRequest{Rollup: new("")}), `{"users":2,"hours":49,"one":null}`)
	want(t, n.rows(read.StateRequest{Rollup: new(""), Filter: filter.Filter{Where: "hours > 100"}}), `{"users":0,"hours":0,"one":null}`)

	var pages []string
	for request := (read.StateRequest{Rollup: new("site"), OrderBy: "hours", Limit: 1}); len(pages) == 0 || request.Cursor != ""; {
		page, err := n.read(request)
		check(t, err)
		pages, request.Cursor = append(pages, lines(page)...), page.Cursor
	}
	want(t, strings.Join(pages, " "),
		`{"site":"b","users":1,"hours":1,"one":null} {"site":null,"users":1,"hours":1,"one":null} {"site":"a","users":1,"hours":47,"one":null}`)
	_, err := n.read(read.StateRequest{Rollup: new("users")})
	wantError(t, err, joberr.ErrBadParameter, "key has no field")

	_, err = n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "totals", Filter: siteA, WriteOptions: waiting})
	check(t, err)
	n.wantCount(2, "tine.job_1_generation_1_state_1")
	n.send(pushOf(`{"site": "a", "at": "2026-03-08T12:00:00Z", "user": "u"}`, waiting))
	want(t, n.rows(read.StateRequest{Filter: siteA, Rollup: new("")}), `{"users":1,"hours":1,"one":null}`)
}

func TestIndexTakesTextOfAnyLength(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{k: int}", `[{explode: {i: "generate_series(1, 300)"}}, {group_by: [k]},
		{persistent_aggregate: {state: totals, index: [n, long], values: {n: count(*), long: "array_to_string(array_agg(md5(i::text)), '') || k"}}}]`))
	n.send(pushOf(`{"k": 2} {"k": 3} {"k": 1}`, waiting))
	rows, err := n.read(read.StateRequest{OrderBy: "-long"})
	check(t, err)
	want(t, fmt.Sprint(rows.Table.Cols[0].Ints), "[3 2 1]")
}
