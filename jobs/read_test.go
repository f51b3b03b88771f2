package jobs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
)

const things = `
name: t
sources:
  in:
    fields:
      {kind: text or null, id: int, f: float or null, d: decimal or null, b: bool or null, at: timestamp or null,
       tags: "text[] or null", j: json or null}
streams:
  things:
    from: in
    steps:
      - partition_persist: {state: things, key: [kind, id], values: [f, d, b, at, tags, j]}
`

func startThings(t *testing.T, count int) server {
	n := startWith(t, things)
	var body strings.Builder
	for id := range count {
		of := func(values ...string) string { return values[id%len(values)] }
		fmt.Fprintf(&body, `{"kind":%s,"id":%d,"f":%s,"d":%s,"b":%s,"at":%s,"tags":%s,"j":%s}`,
			of(`null`, `"a"`, `"B"`, `""`, `"é<"`, `"`+strings.Repeat("k", 5000)+`"`, `"null"`), id, of("0.1", "null", "-1e300", "5e-324"),
			of("1.50", "1.5", "null", "-0.001", "12345678901234567890123.5"), of("true", "false", "null"),
			of(`"0001-01-01"`, `null`, `"1969-12-31T23:59:59.999999Z"`, `"9999-12-31"`),
			of(`[]`, `null`, `["a",null]`, `["a"]`, `["B","\""]`), of(`{"a":1}`, `null`))
	}
	n.send(pushOf(body.String(), waiting))
	return n
}

// pages reads all that a request chooses, by following its cursors.
func (n server) pages(request read.StateRequest) *read.Rows {
	n.t.Helper()
	request.Topology, request.State = "t", "things"
	var all *read.Rows
	for {
		page, err := n.Reads.ReadState(n.t.Context(), request)
		check(n.t, err)
		if all == nil {
			all = &read.Rows{Head: read.Head{Schema: page.Schema}, Table: column.NewTable(page.Schema)}
		} else if page.Table.Len == 0 {
			n.t.Fatal("a cursor led to an empty page")
		}
		all.Table.Append(page.Table.Rows())
		if request.Cursor = page.Cursor; page.Cursor == "" {
			return all
		}
	}
}

func TestPagingFollowsEveryOrder(t *testing.T) {
	t.Parallel()
	n := startThings(t, 30)
	for _, orderBy := range []string{"", "kind", "-kind", "-id", "f", "-f", "d,-b", "-d", "b, -at", "at", "tags", "-tags,-KIND"} {
		for _, where := range []string{"", "id >= 0"} {
			paged := n.pages(read.StateRequest{OrderBy: orderBy, Limit: 5, Filter: filter.Filter{Where: where}})
			whole := n.pages(read.StateRequest{OrderBy: orderBy, Limit: 30})
			var order []column.Order
			for _, term := range strings.FieldsFunc(orderBy, func(r rune) bool { return r == ',' || r == ' ' }) {
				name, descending := strings.CutPrefix(term, "-")
				order = append(order, column.Order{Field: whole.Schema.Find(name), Descending: descending})
			}
			sorted := slices.IsSortedFunc(column.All(30), func(a, b int32) int {
				return column.CompareRows(order, whole.Table.Cols, int(a), whole.Table.Cols, int(b))
			})
			if !sorted || !slices.Equal(lines(paged), lines(whole)) {
				t.Fatalf("order_by=%s, where=%s: got ids %v in pages, %v whole", orderBy, where, paged.Table.Cols[1].Ints, whole.Table.Cols[1].Ints)
			}
		}
	}
}

func TestFiltersChooseRows(t *testing.T) {
	t.Parallel()
	n := startThings(t, 14)
	type equal = map[string][]string
	for ids, filter := range map[string]filter.Filter{
		"[1 2 8 9]":       {Equal: equal{"kind": {"a", "B", "'; --"}}},
		"[3 10]":          {Equal: equal{"kind": {""}}},
		"[12]":            {Equal: equal{"kind": {strings.Repeat("k", 5000)}, "id": {"12", "13"}}},
		"[0 1 5 6 10 11]": {Equal: equal{"d": {"1.500"}}},
		"[8]":             {Equal: equal{"tags": {`["a"]`}, "j": {`{"a": 1.0}`}}},
		"[0 7]":           {Where: "kind is null"},
		"[9]":             {Equal: equal{"b": {"yes"}}, Where: "lower(kind) = 'b' and batch_id() = 1"},
		"[]":              {Where: "null"},
	} {
		want(t, fmt.Sprint(n.pages(read.StateRequest{Filter: filter, OrderBy: "id", Limit: 2}).Table.Cols[1].Ints), ids)
	}
}

func TestBadReadsNameTheirCause(t *testing.T) {
	t.Parallel()
	n := startThings(t, 3)
	page, err := n.Reads.ReadState(t.Context(), read.StateRequest{Topology: "t", State: "things", Limit: 1})
	check(t, err)
	for _, c := range []struct {
		request read.StateRequest
		kind    error
		words   string
	}{
		{read.StateRequest{Filter: filter.Filter{Equal: map[string][]string{"kinds": {"a"}}}}, joberr.ErrBadParameter, `did you mean "kind"`},
		{read.StateRequest{Filter: filter.Filter{Equal: map[string][]string{"id": {"x"}}}}, joberr.ErrBadParameter, `field "id"`},
		{read.StateRequest{Filter: filter.Filter{Equal: map[string][]string{"kind": {"\x00"}}}}, joberr.ErrBadParameter, `field "kind"`},
		{read.StateRequest{Filter: filter.Filter{Where: "true; drop table x"}}, joberr.ErrBadParameter, "where"},
		{read.StateRequest{Filter: filter.Filter{Where: "id"}}, joberr.ErrBadParameter, "bool"},
		{read.StateRequest{Filter: filter.Filter{Where: "1 / id = 1"}}, joberr.ErrInvalid, "division by zero"},
		{read.StateRequest{OrderBy: "j"}, joberr.ErrBadParameter, "no order"},
		{read.StateRequest{OrderBy: "id,-id"}, joberr.ErrBadParameter, "twice"},
		{read.StateRequest{OrderBy: "-di"}, joberr.ErrBadParameter, `did you mean`},
		{read.StateRequest{Cursor: "nonsense"}, joberr.ErrBadParameter, "cursor"},
		{read.StateRequest{Cursor: page.Cursor, OrderBy: "id"}, joberr.ErrBadParameter, "order_by"},
	} {
		c.request.Topology, c.request.State, c.request.Limit = "t", "things", 10
		_, err := n.Reads.ReadState(t.Context(), c.request)
		wantError(t, err, c.kind, c.words)
	}
}

func TestDeletionTakesItsTurnInTheLog(t *testing.T) {
	t.Parallel()
	n, ctx := startWith(t, totals), t.Context()
	release := n.holdCommits()
	n.push(`{"key":"a","n":1}{"key":"b","n":2}{"key":"c","n":3}{"key":"d","n":4}`)
	byKey := ingest.DeleteRequest{
		Topology: "t", State: "totals", Filter: filter.Filter{Equal: map[string][]string{"key": {"a"}}}, WriteOptions: ingest.WriteOptions{IdempotencyKey: "k"},
	}
	_, err := n.Writes.DeleteRows(ctx, byKey)
	check(t, err)
	n.push(`{"key":"a","n":10}`)
	_, err = n.peer().Writes.DeleteRows(ctx, ingest.DeleteRequest{Topology: "t", State: "totals", Filter: filter.Filter{Where: "1 / (total - 3) = 1"}})
	check(t, err)
	release()

	byKey.Wait, byKey.Timeout = true, patience
	receipt, err := n.Writes.DeleteRows(ctx, byKey)
	check(t, err)
	want(t, fmt.Sprint(receipt.BatchID, receipt.Replayed, receipt.Committed), "2 true true")
	want(t, n.totals(4), `{"key":"a","total":10} {"key":"b","total":2} {"key":"c","total":3}`)
	_, err = n.Writes.DeleteRows(ctx, ingest.DeleteRequest{Topology: "t", State: "totals"})
	wantError(t, err, joberr.ErrBadParameter, "which rows")
}

func TestQueries(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	fresh := read.Freshness{After: n.push(`{"key":"a","n":5}`), Timeout: patience}
	type arguments = map[string][]string
	query := func(body string, given arguments) (*read.Rows, error) {
		return n.Reads.Query(t.Context(), read.QueryRequest{Topology: "t", Query: "total", Body: []byte(body), Arguments: given, Freshness: fresh})
	}
	rows, err := query("", arguments{"key": {"a"}})
	check(t, err)
	want(t, fmt.Sprint(rows.BatchID, lines(rows)), `1 [{"total":5,"part":null,"batch":1}]`)
	rows, err = query(`{"key":"a","plus":1,"over":4}`, nil)
	check(t, err)
	want(t, fmt.Sprint(lines(rows)), `[{"total":6,"part":25,"batch":1}]`)

	_, err = query("", nil)
	wantError(t, err, joberr.ErrInvalid, `needs the argument "key"`)
	_, err = query("", arguments{"key": {"a"}, "plsu": {"1"}})
	wantError(t, err, joberr.ErrBadParameter, `did you mean "plus"`)
	_, err = query("[]", nil)
	wantError(t, err, joberr.ErrInvalid, "one JSON object")
	_, err = query("", arguments{"key": {"a"}, "over": {"0"}})
	_, failed := errors.AsType[*engine.StepError](err)
	want(t, failed, true)
}

func (n server) feed(request read.FeedRequest) *read.FeedPage {
	n.t.Helper()
	request.Topology = "t"
	page, err := n.Reads.ReadFeed(n.t.Context(), request)
	check(n.t, err)
	return page
}

func TestFeedPagesMissAndRepeatNothing(t *testing.T) {
	t.Parallel()
	n := startWith(t, `{name: t, sources: {in: {fields: {n: int}}}, streams: {s: {from: in, steps: [
		explode: {i: "generate_series(1, n)"}, project: [i], output: out]}}}`)
	var expected, got []string
	for batch, size := range []int{3, 0, 100_000, 1} {
		n.send(pushOf(fmt.Sprintf(`{"n":%d}`, size), waiting))
		for i := range size {
			expected = append(expected, fmt.Sprintf(`%d {"i":%d}`, batch+1, i+1))
		}
	}
	request := read.FeedRequest{Output: "out", Limit: 2}
	for page := n.feed(request); len(page.Items) > 0; page = n.feed(request) {
		for _, item := range page.Items {
			got = append(got, fmt.Sprintf("%d %s", item.BatchID, item.Tuple))
		}
		request.Cursor, request.Limit = page.Cursor, request.Limit*3
	}
	want(t, slices.Equal(got, expected), true)
	want(t, len(n.feed(read.FeedRequest{Output: "out", FromBatch: 4, Limit: 10}).Items), 1)
}

func TestFeedWaitsForAMatchingItem(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	skipping := pushOf("not JSON", waiting)
	skipping.SkipInvalid = true
	n.send(skipping)
	next := n.feed(read.FeedRequest{FromBatch: read.FromNext, Limit: 10})
	want(t, len(next.Items), 0)

	arrived := make(chan *read.FeedPage)
	go func() {
		page, _ := n.Reads.ReadFeed(t.Context(), read.FeedRequest{Topology: "t", Cursor: next.Cursor, Code: engine.CodeInvalid, Limit: 10, Timeout: patience})
		arrived <- page
	}()
	n.send(pushOf(`{"key":"a","n":0}`, waiting))
	n.send(skipping)
	items := (<-arrived).Items
	want(t, fmt.Sprintf("%d %d %s %s", len(items), items[0].BatchID, items[0].Step, items[0].Tuple), `1 3 sources.in "not JSON"`)
	items = n.feed(read.FeedRequest{Step: "streams.totals.steps[0]", Limit: 10}).Items
	want(t, fmt.Sprintf("%d %s %s", len(items), items[0].Code, items[0].Tuple), `1 expression {"key":"a","n":0}`)
}
