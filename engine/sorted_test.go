package engine

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/store/pgtest"
)

// sortedCalls have one right answer, whatever the order of the tuples. The field id is unique.
var sortedCalls = []string{
	"sum(distinct n)", "sum(distinct d)", "sum(distinct x)", "avg(distinct n)", "avg(distinct d)", "avg(distinct x)",
	"var_pop(distinct n)", "sum(distinct n) filter (where n > 5)", "min(distinct w)",
	"string_agg(w, ', ' order by id)", "string_agg(w, sep order by n desc, id)", "string_agg(w, null order by n nulls first, id desc)",
	"string_agg(w, '-' order by d desc nulls last, w) filter (where n < 2)", "string_agg(distinct w, ',')", "string_agg(distinct w, sep)",
	"string_agg(distinct w || 'x', ',' order by w || 'x' desc)", "string_agg(distinct W, sep order by sep desc, w)",
	"array_agg(distinct n)", "array_agg(distinct w order by w desc)", "array_agg(n order by w, id)",
	"percentile_cont(0.5) within group (order by n)", "percentile_cont(0.37) within group (order by x desc)",
	"percentile_cont(array[0, 0.1, null, 0.99, 1]) within group (order by d)", "percentile_cont(1 / 3.0) within group (order by x) filter (where n = 1)",
	"percentile_disc(0.5) within group (order by w)", "percentile_disc(0.3) within group (order by d desc)",
	"percentile_disc(array[1, 0, 0.25]) within group (order by n)", "percentile_disc(null::float) within group (order by n)",
	"percentile_disc(array[]::float[]) within group (order by x)",
}

const sortedFields = "{id: int, k: int, at: timestamp, n: int or null, d: decimal or null, x: float or null, w: text or null, sep: text or null}"

// sortedTuples returns tuples with many repeats and nulls, all within one second. Group 0 has only nulls.
func sortedTuples(r *rand.Rand, count int) (tuples []string) {
	for id := range count {
		k := r.IntN(1 + r.IntN(8))
		orNull := func(values ...string) string {
			if k == 0 || r.IntN(5) == 0 {
				return "null"
			}
			return values[r.IntN(len(values))]
		}
		tuples = append(tuples, fmt.Sprintf(`{"id": %d, "k": %d, "at": "2020-01-01T00:00:00.%03dZ", "n": %s, "d": %s, "x": %s, "w": %s, "sep": %s}`,
			id, k, r.IntN(1000), orNull(fmt.Sprint(r.IntN(12)-4)), orNull("1.50", "-2", "0.001", "7.25", "10"),
			orNull("0.1", "0.7", "-3.3", "1e15", fmt.Sprint(r.NormFloat64())), orNull(`""`, `"a"`, `"B"`, `"ab"`, `"é"`), orNull(`"+"`, `""`, `"; "`)))
	}
	return tuples
}

func TestSortedAggregatesAgreeWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	r := rand.New(rand.NewPCG(3, 4))
	tuples := sortedTuples(r, 120)
	// check compares, as text, the values in rows that have the field k, or in one row for all tuples.
	check := func(t *testing.T, lines []string, groupBy string) {
		t.Helper()
		var got []json.RawMessage
		for _, line := range lines {
			got = append(got, json.RawMessage(strings.TrimLeft(line, "0123456789 "))) // A batch id may come first.
		}
		encoded, _ := json.Marshal(got)
		for i, call := range sortedCalls {
			var ours, theirs string
			err := conn.QueryRow(t.Context(), fmt.Sprintf(`select
				(select array_agg(r ->> 'v%d' order by r -> 'k')::text from jsonb_array_elements($1) r),
				array(select (%s)::text from jsonb_to_recordset($2)
					as t (id int8, k int8, n int8, d numeric, x float8, w text collate "C", sep text collate "C") %s)::text`, i, call, groupBy),
				string(encoded), "["+strings.Join(tuples, ",")+"]").Scan(&ours, &theirs)
			if err != nil || ours != theirs {
				t.Errorf("%s (%v):\n got %s\nwant %s", call, err, ours, theirs)
			}
		}
	}
	var values []string
	for i, call := range sortedCalls {
		values = append(values, fmt.Sprintf(`v%d: "(%s)::text"`, i, call))
	}
	const byKey = "group by k order by k"
	for name, c := range map[string]struct {
		step   string
		pushes int
	}{
		"aggregate":            {`{group_by: [k]}, {aggregate: %s}, {parallelism_hint: 2}, {output: out}`, 1},
		"partition_aggregate":  {`{partition_by: [k]}, {group_by: [k]}, {partition_aggregate: %s}, {parallelism_hint: 2}, {output: out}`, 1},
		"persistent_aggregate": {`{group_by: [k]}, {persistent_aggregate: {state: t, values: %s}}, {parallelism_hint: 2}`, 6},
		"tumbling window":      {`{group_by: [k]}, {window: {size: 1m, time: at, lateness: 5s, values: %s}}, {output: out}`, 6},
		"session":              {`{group_by: [k]}, {window: {gap: 2s, time: at, lateness: 5s, values: %s}}, {output: out}`, 6},
	} {
		t.Run(name, func(t *testing.T) {
			document := func(extra string) *plan.Plan {
				step := fmt.Sprintf(c.step, "{"+extra+strings.Join(values, ", ")+"}")
				return mustPlan(t, oneStream(sortedFields, `[{parallelism_hint: 3}, `+step+`]`), nil)
			}
			p := document("")
			versions := []*plan.Plan{p}
			if name == "persistent_aggregate" {
				versions = append(versions, document(`extra: "string_agg(distinct w, '')", `))
			}
			for _, options := range []Options{{}, withTinyBudget(r), withBudget(Options{VectorSize: 16}, 1)} {
				var batches []*Batch
				for i, size := 0, len(tuples)/c.pushes; i < c.pushes; i++ {
					batches = append(batches, batchOf(t, p, i+1, `{"s": [`+strings.Join(tuples[i*size:][:size], ",")+`]}`))
				}
				if strings.Contains(c.step, "window") {
					batches = append(batches, batchOf(t, p, c.pushes+1, `{"s": [{"id": 0, "k": 0, "at": "2020-01-01T01:00:00Z"}]}`))
				}
				for _, batch := range batches {
					batch.Now = 1_600_000_000_000_000
				}
				db := runWithUpsets(t, versions, options, batches, r)
				if name != "persistent_aggregate" {
					check(t, db.feeds["out"], byKey)
					continue
				}
				check(t, db.state(p.States[0]), byKey)
				check(t, []string{rolledUp(t, db, p.States[0])}, "")
			}
		})
	}
}

// rolledUp merges all of a state's rows into one.
func rolledUp(t *testing.T, db *committed, state *plan.State) string {
	t.Helper()
	rollup := NewRollup(state, nil, 1, 0)
	rollup.Add(db.all(state).Rows())
	schema, table, err := rollup.Result()
	if err != nil {
		t.Fatal(err)
	}
	return string(codec.AppendTuple(nil, schema, table.Cols, 0))
}

func TestStringAggWithNoOrderFollowsTheStreamAndDoesNotRollUp(t *testing.T) {
	p := mustPlan(t, oneStream("{k: int, w: text}", `[{group_by: [k]}, {persistent_aggregate: {state: t, values: {all: "string_agg(w, '>')"}}}]`), nil)
	db, err := runAll(t, p, Options{}, `{"s": [{"k": 1, "w": "c"}, {"k": 1, "w": "a"}]}`, `{"s": [{"k": 1, "w": "b"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, "the state and its roll-up", append(db.state(p.States[0]), rolledUp(t, db, p.States[0])), `2 {"k":1,"all":"c>a>b"}`, `{"all":null}`)
}

func TestDistinctValuesAreForgottenWhenTheirRowExpires(t *testing.T) {
	p := mustPlan(t, oneStream("{n: int}", `[{persistent_aggregate: {state: t, ttl: 1s, values: {total: sum(distinct n)::int}}}]`), nil)
	db := newCommitted(t)
	e := New(p, db, Options{})
	for i, push := range []string{`{"s": [{"n": 1}, {"n": 2}]}`, `{"s": [{"n": 2}, {"n": 4}]}`} {
		batch := batchOf(t, p, i+1, push)
		batch.Now = int64(i+1) * 5_000_000
		if err := e.Run(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	db.apply(e.Take())
	wantLines(t, "the state", db.state(p.States[0]), `2 {"total":6}`)
}

func TestAggregatesRefuseTheClausesThatTheyDoNotTake(t *testing.T) {
	for call, want := range map[string]string{
		"first(distinct n)": "first does not take distinct",
		"sum(distinct w)":   "sum needs a number, not text",
		"sum(n order by n)": "sum does not take order by",
		"string_agg(w, ',') within group (order by n)": "string_agg does not take within group",
		"string_agg(w)":                                           "string_agg takes 2 argument(s), not 1",
		"string_agg(n, ',')":                                      "string_agg needs text",
		"string_agg(distinct w, ',' order by n)":                  "can order only by its arguments, not by n",
		"string_agg(w, ',' order by to_jsonb(n))":                 "cannot order by a value of type json",
		"string_agg(w, ',' order by max(n))":                      "aggregates cannot be nested",
		"array_agg(distinct to_jsonb(n))":                         "json has no order",
		"percentile_cont(n, 0.5)":                                 "is written percentile_cont(0.5) within group (order by x)",
		"percentile_cont(0.5) within group (order by n, d)":       "with one value to order by",
		"percentile_cont(0.5) within group (order by w)":          "needs a number to order by, not text",
		"percentile_disc(x) within group (order by n)":            "needs a constant fraction",
		"percentile_disc(array[0, 95]) within group (order by n)": "needs a fraction from 0 to 1, not 95",
		"percentile_disc(distinct 1) within group (order by n)":   "does not take distinct",
	} {
		_, err := steps.Build([]byte(oneStream(sortedFields, `[{aggregate: {v: "`+call+`"}}, {output: out}]`)), plan.Options{DefaultName: "test"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", call, err, want)
		}
	}
}
