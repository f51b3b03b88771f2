package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/plan"
)

// keyedRun pushes runs of keys, one batch every 60 ms, and commits when it is asked to.
type keyedRun struct {
	*Engine
	t    *testing.T
	plan *plan.Plan
	db   *committed
	id   int
}

func newKeyedRun(t *testing.T, document string) *keyedRun {
	p, db := mustPlan(t, document, nil), newCommitted(t)
	return &keyedRun{Engine: New(p, db, Options{}), t: t, plan: p, db: db}
}

func (r *keyedRun) push(from, to int) {
	var tuples []string
	for k := from; k < to; k++ {
		tuples = append(tuples, fmt.Sprintf(`{"k": %d}`, k))
	}
	r.id++
	batch := batchOf(r.t, r.plan, r.id, `{"s": [`+strings.Join(tuples, ",")+`]}`)
	batch.Now = int64(r.id) * (60 * time.Millisecond).Microseconds()
	if err := r.Run(r.t.Context(), batch); err != nil {
		r.t.Fatal(err)
	}
}

func (r *keyedRun) commit() {
	r.db.apply(r.Take())
	r.Confirm()
}

var countByKey = oneStream("{k: int}", `[{group_by: [k]}, {persistent_aggregate: {state: t, values: {n: count(*)}}}]`)

func TestNewKeysCostFewReadsAfterEvictions(t *testing.T) {
	const rounds, keys = 40, 500
	r := newKeyedRun(t, countByKey)
	var misses int64
	for round := range rounds {
		r.push(round*keys, (round+1)*keys)
		changes := r.Take()
		misses += changes.CacheMisses
		r.db.apply(changes)
		r.Confirm()
		r.Trim(0)
	}
	if misses > rounds*keys/100 {
		t.Errorf("%d of %d new keys were looked up", misses, rounds*keys)
	}
	r.push(0, rounds*keys)
	r.commit()
	for _, row := range r.db.state(r.plan.State("t")) {
		if !strings.HasSuffix(row, `"n":2}`) {
			t.Fatalf("a key that came again has the row %s", row)
		}
	}
}

func TestOnlyChangesAfterAPauseAreRevisits(t *testing.T) {
	r := newKeyedRun(t, countByKey)
	for first := 0; first < 100; first += 10 {
		r.push(first, first+20) // Each key is in two batches in a row.
	}
	if got := r.Revisits(); got != 0 {
		t.Errorf("bursts made %d revisits", got)
	}
	r.push(0, 30)
	if got := r.Revisits(); got != 30 {
		t.Errorf("30 old keys made %d revisits", got)
	}
	if r.commit(); r.Revisits() != 0 {
		t.Errorf("a commit left %d revisits", r.Revisits())
	}
	for range 5 {
		r.push(0, 30)
	}
	if got := r.Revisits(); got != 30 {
		t.Errorf("30 stored keys, each in five batches, made %d revisits", got)
	}
}

func TestAViewShedsRowsUnlessTheyAreUsedAgain(t *testing.T) {
	const keys, perPush = 12_000, 500
	r := newKeyedRun(t, `
sources: {s: {fields: {k: int}}}
views:
  v: select k, repeat('x', 1000) as padding, count(*) as n from s group by k`)
	round := func() {
		for first := 0; first < keys; first += perPush {
			r.push(first, first+perPush)
		}
		r.commit()
	}
	if round(); r.CacheBytes() > keys*1000/3 {
		t.Errorf("rows that came once still take %d bytes", r.CacheBytes())
	}
	round()
	r.db.reads = 0
	if round(); r.db.reads > 0 {
		t.Errorf("rows that keep coming cost %d reads", r.db.reads)
	}
	for _, row := range r.db.state(r.plan.State("v")) {
		if !strings.HasSuffix(row, `"n":3}`) {
			t.Fatalf("a row ends in %s", row[len(row)-20:])
		}
	}
}

func TestFiltersOfManyStatesStayWithinTheLimit(t *testing.T) {
	const limit, states, keys = 64 << 10, 24, 200
	document := "sources: {s: {fields: {k: int}}}\nstreams:\n"
	for i := range states {
		document += fmt.Sprintf("  s%d: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: t%[1]d, values: {n: count(*)}}}]}\n", i)
	}
	r := newKeyedRun(t, document)
	r.Engine = New(r.plan, r.db, Options{Account: memory.NewPool(limit).Open()})
	for round := range 10 {
		r.push(round%5*keys, (round%5+1)*keys)
		r.commit()
		if r.Trim(limit / 4 * 3); r.CacheBytes() > limit {
			t.Fatalf("the caches take %d bytes after a trim, and the limit is %d", r.CacheBytes(), limit)
		}
	}
	for i := range states {
		for _, row := range r.db.state(r.plan.State(fmt.Sprint("t", i))) {
			if !strings.HasSuffix(row, `"n":2}`) {
				t.Fatalf("a key that came again has the row %s", row)
			}
		}
	}
}
