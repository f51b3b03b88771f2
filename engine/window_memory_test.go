package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// manyWindows has a tuple for each i from 1 to a pushed n, at the pushed time.
func manyWindows(steps string) string {
	return oneStream("{n: int, at: timestamp}", `[{explode: {i: "generate_series(1, n)"}}, `+steps+`, {output: out}]`)
}

// openAndClose pushes twice, and then closes all windows with a third push. Each is run by a new engine. It returns the
// output, and the most that any engine held when it wrote or had finished.
func openAndClose(t *testing.T, document string, n int, budget int64) (out []string, peak int64) {
	p := mustPlan(t, document, nil)
	db := newCommitted(t)
	for i, at := range []string{"00:00:30", "00:01:30", ""} {
		batch := batchOf(t, p, i+1, `{"s": []}`)
		if at == "" {
			batch.Watermark = new((1000 * time.Hour).Microseconds())
		} else {
			batch = batchOf(t, p, i+1, fmt.Sprintf(`{"s": [{"n": %d, "at": "1970-01-01T%sZ"}]}`, n, at))
		}
		options := withBudget(Options{VectorSize: 64}, budget)
		e, tx := New(p, db, options), &peakWatcher{transaction: &transaction{db: db}, account: options.Account}
		batch.Now, batch.Transaction = (100 * time.Hour).Microseconds(), tx
		if err := e.Run(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
		peak = max(peak, tx.peak, options.Account.Held())
		if !tx.commitIfOpen(e) {
			db.apply(e.Take())
		}
	}
	if left := len(db.rows[p.States[0].Name]); left > 0 {
		t.Errorf("%d panes are left", left)
	}
	return db.feeds["out"], peak
}

func TestWindowsOpenAndCloseWithinTheirBudget(t *testing.T) {
	const budget = 64 << 10
	for steps, c := range map[string]struct{ n, windows int }{
		`{group_by: [i]}, {window: {size: 1h, time: at, values: {n: count(*)}}}`:                                {1800, 1800},
		`{group_by: [i]}, {window: {size: 1h, slide: 1m, state: open, time: at, values: {n: count(*)}}}`:        {30, 30 * 61},
		`{group_by: [i]}, {window: {size: 2m, slide: 1m, time: at, lateness: 1h, values: {n: count(*)}}}`:       {900, 900 * 3},
		`{group_by: [i]}, {window: {gap: 30m, time: at, values: {n: count(*)}}}`:                                {1500, 1500},
		`{each: {ts: "to_timestamp(i)"}}, {window: {size: 1s, time: ts, lateness: 9h, values: {n: sum(i)}}}`:    {1800, 1800},
		`{each: {ts: "to_timestamp(2 * i)"}}, {window: {gap: 1s, time: ts, lateness: 9h, values: {n: sum(i)}}}`: {1500, 1500},
	} {
		want, ample := openAndClose(t, manyWindows(steps), c.n, 1<<30)
		got, peak := openAndClose(t, manyWindows(steps), c.n, budget)
		if len(want) != c.windows || !slices.Equal(got, want) {
			t.Errorf("%s: %d windows with ample memory and %d with little, want the same %d", steps, len(want), len(got), c.windows)
		}
		if most := int64(3 * budget); peak > most || ample <= most {
			t.Errorf("%s: the job held %d bytes, and %d with ample memory; the bound is %d", steps, peak, ample, most)
		}
	}
}

// Sessions and count windows take a batch in runs of 65,536 tuples.
func TestWindowsSpanTheRunsOfALargeBatch(t *testing.T) {
	for steps, want := range map[string][]string{
		// The last tuple fills the gap between the two sessions that the others have made.
		`{each: {ts: "to_timestamp(case when i = 70000 then 5 else i % 2 * 10 end)"}},
		 {window: {gap: 6s, time: ts, values: {n: count(*), a: first(i), z: last(i)}}}`: {`{"n":70000,"a":1,"z":70000}`},
		`{window: {count: 40000, slide: 35000, values: {n: count(*), a: first(i), z: last(i)}}}`: {
			`{"n":35000,"a":1,"z":35000}`, `{"n":40000,"a":30001,"z":70000}`,
		},
	} {
		for _, vectorSize := range []int{1000, 2048} {
			p := mustPlan(t, manyWindows(steps+`, {project: [n, a, z]}`), nil)
			db, batch := newCommitted(t), batchOf(t, p, 1, `{"s": [{"n": 70000, "at": "1970-01-01T00:00:00Z"}]}`)
			batch.Now, batch.Watermark = time.Hour.Microseconds(), new(time.Minute.Microseconds())
			e := New(p, db, Options{VectorSize: vectorSize})
			if err := e.Run(t.Context(), batch); err != nil {
				t.Fatal(err)
			}
			db.apply(e.Take())
			wantLines(t, steps, strings.Fields(strings.ReplaceAll(strings.Join(db.feeds["out"], " "), "1 {", "{")), want...)
		}
	}
}
