package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// keyShapes make JSON values that try the formats of members and of dedupe keys in different ways.
var keyShapes = map[string]struct {
	fieldType string
	value     func(i int) string
}{
	"consecutive ints": {"int", func(i int) string { return fmt.Sprint(i - 700) }},
	"scattered ints":   {"int", func(i int) string { return fmt.Sprint(int64(uint64(i)*0x9e3779b97f4a7c15) >> (i % 50) << (i % 17)) }},
	"short texts": {"text", func(i int) string {
		return `"` + strings.TrimPrefix(fmt.Sprint(i), "0") + []string{"", "", "é"}[i%3] + `"`
	}},
	"long texts": {"text", func(i int) string { return fmt.Sprintf(`"%d%s%d"`, i%97, strings.Repeat("x", 240+i%97%20), i) }},
	"decimals":   {"decimal", func(i int) string { return fmt.Sprintf("%d.%d", i/20-30, i%20) }},
}

// runWithin runs pushes on an engine with a memory budget, a minute apart, and commits each.
func (l *timeline) runWithin(budget int64, pushes ...[]string) {
	l.t.Helper()
	e := New(l.plan, l.committed, withBudget(Options{}, budget))
	for _, tuples := range pushes {
		l.last++
		batch, tx := batchOf(l.t, l.plan, l.last, `{"s": [`+strings.Join(tuples, ",")+`]}`), &transaction{db: l.committed}
		batch.Now, batch.Transaction = int64(l.last)*time.Minute.Microseconds(), tx
		if err := e.Run(l.t.Context(), batch); err != nil {
			l.t.Fatal(err)
		}
		if !tx.commitIfOpen(e) {
			l.apply(e.Take())
			e.Confirm()
		}
		e.Trim(int(budget))
	}
}

// store replaces a state's rows.
func (c *committed) store(state *plan.State, rows *column.StateRows) {
	c.rows[state.Name] = map[string]storedRow{}
	keys := column.NewVector(column.Bytes.Type())
	rows.Len = rows.Cols[0].Len()
	column.EncodeKeys(keys, rows.Cols[:state.KeyCount], column.All(rows.Len))
	for row := range rows.Len {
		rows.BatchIDs = append(rows.BatchIDs, 1)
		c.rows[state.Name][string(column.StoredKey(keys.Text(row)))] = storedRow{rows, row}
	}
}

// distinctKeys returns the stored key of each different value.
func distinctKeys(values *column.Vector, rows column.Selection) []string {
	keys := map[string]bool{}
	for _, row := range rows {
		keys[string(column.StoredKey(column.AppendKey(nil, values, int(row))))] = true
	}
	return slices.Collect(maps.Keys(keys))
}

func (l *timeline) decode(tuples []string) *column.Table {
	return batchOf(l.t, l.plan, 0, `{"s": [`+strings.Join(tuples, ",")+`]}`).Sources[0]
}

// unpackSets puts a row for each member, as the first format had, in place of the pages of the sets that these tuples made.
func (l *timeline) unpackSets(state *plan.State, tuples []string) {
	input, totals, members := l.decode(tuples), l.all(state), column.NewStateRows(state.Sets[0].Columns)
	for row := range totals.Len {
		others := func(i int32) bool { return string(input.Cols[0].Text(int(i))) != string(totals.Cols[0].Text(row)) }
		for _, key := range distinctKeys(input.Cols[1], slices.DeleteFunc(slices.Clone(column.All(input.Len)), others)) {
			members.Cols[0].Append(totals.Cols[0], row)
			members.Cols[1].AppendText([]byte(key))
			members.Cols[2].Append(totals.Cols[state.Aggregation.SinceColumn(0)], row)
			members.Cols[3].AppendNull()
		}
	}
	l.store(state.Sets[0], members)
}

// wantMembers checks each row's count, and that of a roll-up, against the tuples so far.
func (l *timeline) wantMembers(state *plan.State, tuples []string) {
	l.t.Helper()
	input, totals := l.decode(tuples), l.all(state)
	for row := range totals.Len {
		others := func(i int32) bool { return string(input.Cols[0].Text(int(i))) != string(totals.Cols[0].Text(row)) }
		want := distinctKeys(input.Cols[1], slices.DeleteFunc(slices.Clone(column.All(input.Len)), others))
		if got := totals.Cols[1].Ints[row]; got != int64(len(want)) {
			l.t.Fatalf("row %d counts %d members, want %d", row, got, len(want))
		}
	}
	rollup := NewRollup(state, nil, BatchID(l.last), 0)
	rollup.Add(totals.Rows())
	rollup.AddMembers(0, l.all(state.Sets[0]).Rows())
	_, table, err := rollup.Result()
	if want := len(distinctKeys(input.Cols[1], column.All(input.Len))); err != nil || table.Cols[0].Ints[0] != int64(want) {
		l.t.Fatalf("the roll-up counts %v members (%v), want %d", table.Cols[0].Ints, err, want)
	}
}

func TestSetsCountEachMemberOnceInEitherFormat(t *testing.T) {
	groups := []string{"", "a", strings.Repeat("g", 300) + "1", strings.Repeat("g", 300) + "2"}
	for name, shape := range keyShapes {
		for _, budget := range []int64{1 << 30, 200 << 10} {
			t.Run(fmt.Sprint(name, " in ", budget), func(t *testing.T) {
				l := newTimeline(t, oneStream("{k: text, v: "+shape.fieldType+"}",
					`[{group_by: [k]}, {persistent_aggregate: {state: t, ttl: 1h, values: {n: count(distinct v)}}}, {parallelism_hint: 2}]`))
				random, state := rand.New(rand.NewPCG(1, 2)), l.plan.State("t")
				var all []string
				push := func(n int, groups []string) []string {
					for range n {
						all = append(all, fmt.Sprintf(`{"k": %q, "v": %s}`, groups[random.IntN(len(groups))], shape.value(random.IntN(3000))))
					}
					return all[len(all)-n:]
				}
				l.runWithin(budget, push(1, groups), push(40, groups), push(2000, groups), push(300, groups), push(1000, groups))
				l.wantMembers(state, all)

				l.unpackSets(state, all)
				l.runWithin(budget, push(1, groups[:1]), push(500, groups[1:3]))
				l.wantMembers(state, all)
				l.runWithin(budget, push(500, groups))
				l.wantMembers(state, all)
				if pages := l.all(state.Sets[0]).Cols[3]; slices.Contains(pages.Nulls, true) {
					t.Fatal("rows of the first format are left")
				}

				// The pages of expired sets are still there when the new ones come to need their numbers.
				l.last, all = l.last+60, nil
				l.runWithin(budget, push(40, groups), push(2000, groups), push(300, groups))
				l.wantMembers(state, all)
			})
		}
	}
}

func TestOneMoreMemberCostsOnePageOfAnySet(t *testing.T) {
	p := mustPlan(t, oneStream("{low: int, high: int}",
		`[{explode: {i: "generate_series(low, high, 2)"}}, {persistent_aggregate: {state: t, values: {n: count(distinct i)}}}]`), nil)
	for _, members := range []int{5000, 50_000} {
		db, err := runAll(t, p, Options{}, fmt.Sprintf(`{"s": [{"low": 2, "high": %d}]}`, 2*members))
		if pages := len(db.rows[p.State("t").Sets[0].Name]); err != nil || pages > members/200 {
			t.Fatalf("%d members take %d pages (%v)", members, pages, err)
		}
		e := New(p, db, Options{})
		if err := e.Run(t.Context(), batchOf(t, p, 2, `{"s": [{"low": 4001, "high": 4001}, {"low": 2, "high": 2000}]}`)); err != nil {
			t.Fatal(err)
		}
		if rows, _ := e.Pending(); rows != 2 {
			t.Fatalf("%d rows are pending, want the total and one page", rows)
		}
		db.apply(e.Take())
		wantLines(t, "state", db.state(p.State("t")), fmt.Sprintf(`2 {"n":%d}`, members+1))
	}
}

// passedKey has a key's row in a table, and the minute at which it expires.
type passedKey struct{ row, until int }

// unpackKeys puts a row for each key, as the first format had, in place of what a dedupe step remembers.
func (l *timeline) unpackKeys(state *plan.State, keys *column.Table, passed map[string]passedKey) {
	rows := column.NewStateRows(state.Columns)
	for _, key := range passed {
		for i, col := range keys.Cols {
			rows.Cols[i].Append(col, key.row)
		}
		rows.Cols[2].AppendNull()
		rows.Cols[3].AppendNull()
		rows.Cols[4].AppendInt(int64(key.until) * time.Minute.Microseconds())
	}
	l.store(state, rows)
}

func TestDedupeRemembersEachKeyForItsOwnTimeInEitherFormat(t *testing.T) {
	const within = 3
	for name, shape := range keyShapes {
		for _, budget := range []int64{1 << 30, 100 << 10} {
			t.Run(fmt.Sprint(name, " in ", budget), func(t *testing.T) {
				l := newTimeline(t, oneStream("{k: int, v: "+shape.fieldType+" or null}", `[{dedupe: {key: [k, v], within: 3m}}, {parallelism_hint: 3}, {output: out}]`))
				tuples := []string{`{"k": 0, "v": null}`}
				for i := range 1500 {
					tuples = append(tuples, fmt.Sprintf(`{"k": %d, "v": %s}`, i%2, shape.value(i/2)))
				}
				all, keys := l.decode(tuples), column.NewVector(column.Bytes.Type())
				column.EncodeKeys(keys, all.Cols, column.All(all.Len))
				random, passed, want := rand.New(rand.NewPCG(3, 4)), map[string]passedKey{}, map[string]int{}
				push := func(minute int) (chosen []string) {
					for range 600 {
						row := random.IntN(all.Len)
						if key := string(keys.Text(row)); passed[key].until <= minute {
							passed[key] = passedKey{row, minute + within}
							want[fmt.Sprint(minute)]++
						}
						chosen = append(chosen, tuples[row])
					}
					return chosen
				}
				l.runWithin(budget, push(1), push(2), push(3), push(4), push(5))
				l.unpackKeys(l.plan.States[0], all, passed)
				l.runWithin(budget, push(6), push(7))
				l.runWithin(budget, push(8), push(9), push(10))

				got := map[string]int{}
				for _, line := range l.feeds["out"] {
					got[strings.Fields(line)[0]]++
				}
				if !maps.Equal(got, want) {
					t.Fatalf("the batches passed %v tuples, want %v", got, want)
				}
				if slices.Contains(l.all(l.plan.States[0]).Cols[2].Nulls, true) {
					t.Fatal("rows of the first format are left")
				}
			})
		}
	}
}

func TestDedupeKeepsConsecutiveIdsInFewRows(t *testing.T) {
	p := mustPlan(t, oneStream("{n: int}", `[{explode: {i: "generate_series(0, n)"}}, {dedupe: {key: [i], within: 1h}}, {output: out}]`), nil)
	db, err := runAll(t, p, Options{}, `{"s": [{"n": 999}]}`, `{"s": [{"n": 2559}]}`)
	if rows, passed := len(db.rows[p.States[0].Name]), len(db.feeds["out"]); err != nil || rows != 10 || passed != 2560 {
		t.Fatalf("%d keys passed, and take %d rows (%v)", passed, rows, err)
	}
}
