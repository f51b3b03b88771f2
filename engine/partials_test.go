package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

const foldedDocument = `
sources: {s: {fields: {k: int}}, ask: {fields: {k: int}}}
streams:
  totals:
    from: s
    steps:
      - group_by: [k]
      - persistent_aggregate: {state: totals, values: {n: count(*), twice: 2 * count(*)}, history: 1h}
      - parallelism_hint: %d
      - state_query: {state: totals, key: [k], values: {before: n}}
      - aggregate: {keys: count(*), added: "sum(n - coalesce(before, 0))"}
      - output: summary
  asked: {from: ask, steps: [{state_query: {state: totals, key: [k], values: {n: n}}}, {output: answers}]}`

// countsOf returns pieces in which each of the keys from 0 has been seen three times.
func countsOf(step *plan.Node, keys int) func(func(exec.PartialGroups, error) bool) {
	return func(yield func(exec.PartialGroups, error) bool) {
		for run := range slices.Chunk(column.All(keys), 1000) {
			table := column.NewTable(step.Op.(*steps.Aggregate).Aggregation.PartialSchema())
			for _, key := range run {
				table.Cols[0].AppendInt(int64(key))
				table.Cols[1].AppendNull()
				table.Cols[2].AppendInt(3)
				table.Cols[3].AppendInt(3)
			}
			if table.Len = len(run); !yield(exec.PartialGroups{Step: step, Table: table}, nil) {
				return
			}
		}
	}
}

func runAndCommit(t *testing.T, e *Engine, db *committed, batch *Batch) {
	t.Helper()
	tx := &transaction{db: db}
	batch.Transaction = tx
	if err := e.Run(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	if !tx.commitIfOpen(e) {
		db.apply(e.Take())
		e.Confirm()
	}
}

func TestPartialsGiveWhatTheirTuplesWouldInBoundedMemory(t *testing.T) {
	const keys = 10_000
	var tuples []string
	for key := range keys {
		tuples = append(tuples, slices.Repeat([]string{fmt.Sprintf(`{"k":%d}`, key)}, 3)...)
	}
	const first, last = `{"s": [{"k": 7}, {"k": 9999}, {"k": -1}]}`, `{"s": [{"k": 8}], "ask": [{"k": 7}, {"k": 8}]}`
	for _, partitions := range []int{1, 3} {
		p := mustPlan(t, fmt.Sprintf(foldedDocument, partitions), nil)
		pushed, err := runAll(t, p, Options{}, first, `{"s": [`+strings.Join(tuples, ",")+`]}`, last)
		if err != nil {
			t.Fatal(err)
		}
		for _, evicted := range []bool{false, true} {
			db := newCommitted(t)
			options := withBudget(Options{}, 256<<10)
			e := New(p, db, options)
			folded, pieces := batchOf(t, p, 2, `{"s": []}`), countsOf(p.State("totals").Writer, keys)
			folded.Partials = func(yield func(PartialGroups, error) bool) {
				for piece, err := range pieces {
					if held := options.Account.Held(); held > 2*options.Account.Limit() {
						t.Errorf("%d bytes are still held", held)
					}
					if !yield(piece, err) {
						return
					}
				}
			}
			for _, batch := range []*Batch{batchOf(t, p, 1, first), folded, batchOf(t, p, 3, last)} {
				runAndCommit(t, e, db, batch)
				if evicted {
					e.Trim(0)
				}
			}
			wantLines(t, "totals", db.state(p.State("totals")), pushed.state(p.State("totals"))...)
			wantLines(t, "summary", db.feeds["summary"], pushed.feeds["summary"]...)
			wantLines(t, "answers", db.feeds["answers"], `3 {"k":7,"n":4}`, `3 {"k":8,"n":3}`)
			if versions := len(db.versions) - 4; versions != keys { // The other two batches change 4 keys.
				t.Errorf("the batch wrote %d versions, want %d", versions, keys)
			}
		}
	}
}

func TestViewsFollowPartialsInBoundedMemory(t *testing.T) {
	const keys = 5000
	p := mustPlan(t, `
sources: {s: {fields: {k: int}}}
streams:
  counted: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: counts, values: {n: count(*), twice: 2 * count(*)}}}]}
views:
  totals: select k, count(*) as n, count(k) as also from s group by k
  sizes: select t.n, c.twice, count(*) as keys from totals t join counts c using (k) group by 1, 2`, nil)
	db := newCommitted(t)
	e := New(p, db, withBudget(Options{}, 256<<10))
	folded, view := batchOf(t, p, 2, `{"s": []}`), p.State("totals").View
	folded.Partials = func(yield func(PartialGroups, error) bool) {
		pieces := []PartialGroups{{Step: view.State.Writer, Failing: 12}}
		for _, state := range []string{"totals", "counts"} {
			for piece, err := range countsOf(p.State(state).Writer, keys) {
				if err != nil {
					t.Error(err)
				}
				pieces = append(pieces, piece)
			}
		}
		_ = slices.ContainsFunc(pieces, func(piece PartialGroups) bool { return !yield(piece, nil) })
	}
	for _, batch := range []*Batch{batchOf(t, p, 1, `{"s": [{"k": 7}, {"k": -1}]}`), folded} {
		runAndCommit(t, e, db, batch)
	}
	wantLines(t, "sizes", db.state(p.State("sizes")), `2 {"n":1,"twice":2,"keys":1}`, `2 {"n":3,"twice":6,"keys":4999}`, `2 {"n":4,"twice":8,"keys":1}`)
	wantLines(t, "progress", db.state(view.Progress), `2 {"failing":12,"numbered":0,"seeded":0}`)
}
