package jobs

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const sought = `
name: t
sources:
  in:
    fields: {s: text or null, i: int or null, d: decimal or null, f: float or null, day: date or null, b: bool or null, id: int}
  rows:
    key: [i, s, id]
    fields: {s: text, i: int, d: decimal or null, f: float or null, day: date or null, b: bool or null, id: int}
    index: [d, s, b]
    history: 1h
streams:
  kept:
    from: in
    steps:
      - partition_persist: {state: things, key: [s, d, id], values: [i, f, day, b], index: [i, f, day, id], history: 1h}
views:
  copy:
    sql: select f, day, id, max(s) as s, max(i) as i, max(d) as d, bool_or(b) as b from things group by f, day, id
    index: [s, i]
`

var (
	longText = strings.Repeat("é", 199)
	// storedValues has each field's values as JSON, and literals what a condition compares them with.
	storedValues = map[string][]string{
		"s":   {`""`, `"a"`, `"B"`, `"` + longText + `"`, `"` + longText + `a"`, `"` + longText + `ab"`, `"` + longText + `ac"`, `"` + longText + `b"`},
		"i":   {"0", "-3", "2", "3", "9007199254740992", "9007199254740993", "9223372036854775807", "-9223372036854775808"},
		"d":   {"0", "0.00", "2.5", "2.50", "-2.5", "0.1", "0.10000000000000000001", "3", "1e-30", "12345678901234567890123.5"},
		"f":   {"0", "-0.0", "0.1", "2.5", "-3", "5e-324", "1e300", "9007199254740992"},
		"day": {`"0001-01-01"`, `"1969-12-31"`, `"2026-01-02"`, `"9999-12-31"`},
		"b":   {"true", "false"},
	}
	numberLiterals = []string{
		"0", "-0.0::float", "2", "3", "3.00", "2.5", "2.500", "-2.5", "-3", "0.1", "0.1::float", "2.5::float", "3::float", "1e-30::float", "1 + 2", "null",
		"9007199254740993", "9007199254740992::float", "9223372036854775807", "9223372036854775807.5", "9223372036854775807::float", "-1e30", "1e300",
	}
	literals = map[string][]string{
		"s": {"''", "'a'", "'A'", "'" + longText + "'", "'" + longText + "a'", "'" + longText + "ab'", "'" + longText + "aa'", "null"},
		"i": numberLiterals, "d": numberLiterals, "f": numberLiterals, "id": {"7", "100", "250.5", "399"},
		"day": {"'2026-01-02'", "timestamp '2026-01-02'", "timestamp '2026-01-02 03:00'", "timestamp '1969-12-31 12:00'", "timestamp '9999-12-31 01:00'"},
		"b":   {"true", "false", "null"},
	}
	soughtFields = []string{"s", "i", "d", "f", "day", "b", "id"}
)

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func randomCondition(r *rand.Rand, depth int) string {
	field := oneOf(r, soughtFields...)
	literal := func() string { return oneOf(r, literals[field]...) }
	subject, operator := field, oneOf(r, "=", "=", "<", "<=", ">", ">=", "<>")
	if field == "i" || field == "d" {
		subject = oneOf(r, field, field, field, field+"::float", field+"::decimal", "("+field+" > 0)::int")
	}
	switch r.IntN(7 + 6*depth) {
	case 0, 1:
		return subject + " " + operator + " " + literal()
	case 2:
		return literal() + " " + operator + " " + subject
	case 3:
		return subject + oneOf(r, "", "", " not") + " between " + literal() + " and " + literal()
	case 4, 5:
		list := literal()
		for range oneOf(r, 0, 1, 3, 12) {
			list += ", " + literal()
		}
		return subject + " in (" + list + ")"
	case 6:
		return oneOf(r, subject+" is null", subject+" is not null", "b", "not b", "id % 2 = 0")
	default:
		return oneOf(r, "", "", "", "", "not ") + "(" + randomCondition(r, depth-1) + oneOf(r, " and ", " and ", " or ") + randomCondition(r, depth-1) + ")"
	}
}

// pushRandomRows writes some of the ids to the state and to the keyed source.
func (n server) pushRandomRows(r *rand.Rand) (last store.BatchID) {
	for _, source := range []string{"in", "rows"} {
		var body strings.Builder
		for range 300 {
			id := r.IntN(400)
			keys := rand.New(rand.NewPCG(uint64(id), 0))
			fmt.Fprintf(&body, `{"id":%d`, id)
			for _, field := range soughtFields[:6] {
				from := r
				if field == "s" || field == "i" || field == "d" {
					from = keys
				}
				if value := oneOf(from, storedValues[field]...); from.IntN(8) > 0 || source == "rows" && (field == "s" || field == "i") {
					fmt.Fprintf(&body, `,"%s":%s`, field, value)
				}
			}
			body.WriteString("}")
		}
		request := pushOf(body.String(), waiting)
		request.Source = source
		last = n.send(request).BatchID
	}
	return last
}

// exported collects an export's rows.
type exported struct{ read.Rows }

func (e *exported) Start(head read.Head) error {
	e.Head, e.Table = head, column.NewTable(head.Schema)
	return nil
}

func (e *exported) Write(rows column.Rows) error {
	e.Table.Append(rows)
	return nil
}

func (n server) export(request read.StateRequest) []string {
	var e exported
	check(n.t, n.Reads.ExportState(n.t.Context(), request, &e))
	return lines(&e.Rows)
}

func (n server) pagedLines(request read.StateRequest) (all []string) {
	for {
		page, err := n.Reads.ReadState(n.t.Context(), request)
		check(n.t, err)
		if all, request.Cursor = append(all, lines(page)...), page.Cursor; page.Cursor == "" {
			return all
		}
	}
}

func TestSeekingGivesWhatScanningDoes(t *testing.T) {
	t.Parallel()
	n, r := startWith(t, sought), rand.New(rand.NewPCG(1, 2))
	past := n.pushRandomRows(r)
	n.pushRandomRows(r)
	for round := range 600 {
		where := randomCondition(r, r.IntN(3))
		request := read.StateRequest{Topology: "t", State: oneOf(r, "things", "rows", "copy"), OrderBy: oneOf(r, "", "", "-i,id", "s", "-d,-s", "f,day", "b,-id")}
		if request.State != "copy" && r.IntN(4) == 0 {
			request.AsOf = &past
		}
		request.Where = "coalesce(" + where + ", false)" // No bound is taken from inside a coalesce.
		scanned := n.export(request)
		request.Where = where
		got := n.export(request)
		request.Limit = len(scanned)/3 + 1
		if paged := n.pagedLines(request); !slices.Equal(got, scanned) || !slices.Equal(paged, scanned) {
			t.Fatalf("%+v: got %d rows in an export and %d in pages, want %d", request, len(got), len(paged), len(scanned))
		}
		if round%10 > 0 || request.State == "copy" {
			continue
		}
		request = read.StateRequest{Topology: "t", State: request.State, Filter: filter.Filter{Where: "not coalesce(" + where + ", false)"}}
		kept := n.export(request)
		_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: request.State, Filter: filter.Filter{Where: where}, WriteOptions: waiting})
		check(t, err)
		request.Where = ""
		if left := n.export(request); !slices.Equal(left, kept) {
			t.Fatalf("deleting from %s where %s left %d rows, want %d", request.State, where, len(left), len(kept))
		}
		n.pushRandomRows(r)
	}
}

func TestWhereBoundsFieldsThatHaveAnIndex(t *testing.T) {
	t.Parallel()
	n := startWith(t, sought)
	for where, expected := range map[string]string{
		"s = 'a' and 2.5 <= d and lower(s) = 'a'":    "s d",
		"1 / id = 1 and id between 1.5 and 7::float": "id",
		"i in (1, 2.5) or i is null":                 "i",
		"id in (1, 2, 3, 4, 5, 6, 7, 8, 9.0)":        "id",
		"d::float between 1 and 2":                   "d",
		"day < timestamp '2026-01-02 03:00' and b":   "day",
		"i = 1 or f = 1":                             "",
		"d::int = 1 and d::decimal(3, 1) = 1":        "",
	} {
		chosen, err := registry.WithJob(t.Context(), n.jobs, "t", func(j *registry.Job) (*filter.Matcher, error) {
			return filter.Compile(j, "things", filter.Filter{Where: where}, 100)
		})
		check(t, err)
		var bounded []string
		for position, field := range chosen.State.Fields() {
			if _, isBounded := chosen.Selection.Bounds[position]; isBounded {
				bounded = append(bounded, field.Name)
			}
		}
		want(t, where+": "+strings.Join(bounded, " "), where+": "+expected)
	}
}

func TestDeletionOfManySlicesIsOneBatch(t *testing.T) {
	t.Parallel()
	const source = "{name: t, sources: {in: {key: [id], fields: {id: int, n: int}, history: 1h}}"
	for _, document := range []string{source + "}", source + `, views: {totals: {sql: 'select count(*) as rows from "in"'}}}`} {
		n := startWith(t, document)
		var body strings.Builder
		for id := range 15_000 {
			fmt.Fprintf(&body, `{"id":%d,"n":%d}`, id, id%3)
		}
		written := n.push(body.String())
		deleted, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "in", Filter: filter.Filter{Where: "n > 0"}, WriteOptions: waiting})
		check(t, err)
		n.send(pushOf(`{"id":1,"n":1}`, waiting)) // The owner must not take this for the row that it had cached.
		count := func(asOf *store.BatchID) int {
			return len(n.export(read.StateRequest{Topology: "t", State: "in", AsOf: asOf}))
		}
		want(t, fmt.Sprint(count(&written), count(&deleted.BatchID), count(nil)), "15000 5000 5001")
		if strings.Contains(document, "views") {
			want(t, n.totals(0), `{"rows":5001}`)
		}
	}
}
