package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/operator"
)

const (
	lookUpCount = "{state_query: {state: t, key: [k], values: {old: n}}}"
	addOne      = `{each: {n: "coalesce(old::int, 0) + 1"}}`
	writeCount  = "{partition_persist: {state: t, key: [k], values: [n], history: 1h}}"
)

func countingLoop(steps ...string) string {
	return oneStream("{k: int}", "["+strings.Join(steps, ", ")+"]")
}

// keysPush has each of the keys from 0, and then all of them again, so many times in all.
func keysPush(keys, times int) string {
	var tuples []string
	for i := range keys * times {
		tuples = append(tuples, fmt.Sprintf(`{"k": %d}`, i%keys))
	}
	return `{"s": [` + strings.Join(tuples, ",") + `]}`
}

func TestDifferentKeysTakeTheirTurnsInOneVector(t *testing.T) {
	p := mustPlan(t, countingLoop("{repartition: shuffle}", "{parallelism_hint: 2}", lookUpCount, "{filter: k >= 0}", addOne, writeCount), nil)
	db := newCommitted(t)
	e := New(p, db, Options{})
	var vectors []string
	writer := e.flow.tasks[p.State("t").Writer.ID][0]
	writer.Readers = append(writer.Readers, func(rows column.Rows) error {
		vectors = append(vectors, fmt.Sprint(len(rows.Sel)))
		return nil
	})
	if err := e.Run(t.Context(), batchOf(t, p, 1, keysPush(1000, 2))); err != nil {
		t.Fatal(err)
	}
	wantLines(t, "the lengths of the vectors written", vectors, "500", "500", "500", "500")
	db.apply(e.Take())
	if rows := db.state(p.State("t")); len(rows) != 1000 || rows[999] != `1 {"k":999,"n":2}` {
		t.Fatalf("got %d rows, ending with %s", len(rows), rows[len(rows)-1])
	}
}

func TestTurnsReadUncachedKeysAtOnce(t *testing.T) {
	// The second stream computes the key that it writes, so its tuples go through one at a time.
	for _, between := range []string{addOne, `{map: {k: k + 0, n: "coalesce(old::int, 0) + 1"}}`} {
		p := mustPlan(t, countingLoop(lookUpCount, between, writeCount), nil)
		db := newCommitted(t)
		e := New(p, db, Options{})
		for id := 1; id <= 2; id++ {
			db.reads = 0
			if err := e.Run(t.Context(), batchOf(t, p, id, keysPush(100, 3))); err != nil {
				t.Fatal(err)
			}
			db.apply(e.Take())
			e.Confirm()
			e.Trim(0)
		}
		if row := db.state(p.State("t"))[0]; db.reads != 1 || row != `2 {"k":0,"n":6}` {
			t.Errorf("%s: got %s in %d reads", between, row, db.reads)
		}
	}
}

func TestAFanOutBeforeALoopIsNotHeld(t *testing.T) {
	p := mustPlan(t, countingLoop(`{explode: {i: "generate_series(1, 100000)"}}`, "{map: {k: i % 1000}}", lookUpCount, addOne, writeCount), nil)
	db, err := runAll(t, p, Options{MaxHeldBytes: 1 << 20, VectorSize: 1500}, keysPush(1, 1))
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for key := range 1000 {
		want = append(want, fmt.Sprintf(`1 {"k":%d,"n":100}`, key))
	}
	wantLines(t, "state", db.state(p.State("t")), want...)
}

func TestAKeyHasOneVersionForAllItsTurns(t *testing.T) {
	p := mustPlan(t, countingLoop(lookUpCount, "{group_by: [k]}",
		`{persistent_aggregate: {state: counted, values: {n: "count(*)"}, history: 1h}}`, writeCount), nil)
	e := New(p, newCommitted(t), Options{})
	if err := e.Run(t.Context(), batchOf(t, p, 1, keysPush(2, 3))); err != nil {
		t.Fatal(err)
	}
	var versions []string
	for _, changed := range e.Take().States {
		versions = append(versions, fmt.Sprint(changed.State.Name, changed.Versions.Cols[1].Ints))
	}
	wantLines(t, "versions", versions, "counted[3 3]", "t[3 3]")
}

func TestGoOperatorsTakeTurns(t *testing.T) {
	var operators operator.Registry
	operators.AddFunction("next", func(operator.Partition, operator.Config) (operator.Function, error) {
		return func(in operator.Tuple, emit operator.Emit) error {
			old, _ := in[0].(int64)
			if old == 3 {
				panic("three")
			}
			emit(old + 1)
			return nil
		}, nil
	})
	p := mustPlan(t, countingLoop(lookUpCount, "{call: {function: next, input: [old], output: {n: int}}}", writeCount), &operators)
	db, err := runAll(t, p, Options{}, keysPush(2, 3), keysPush(1, 1))
	wantLines(t, "state", db.state(p.State("t")), `1 {"k":0,"n":3}`, `1 {"k":1,"n":3}`)
	wantLines(t, "failure", []string{fmt.Sprint(err)}, "batch 2, step streams.x.steps[1]: panic: three")
}

func TestALoadsPartialResultsTakeTurns(t *testing.T) {
	p := mustPlan(t, countingLoop("{group_by: [k]}", "{persistent_aggregate: {state: totals, values: {n: count(*), twice: 2 * count(*)}}}",
		"{parallelism_hint: 3}", "{state_query: {state: t, key: [], values: {old: total}}}",
		`{each: {total: "coalesce(old::int, 0) + n"}}`, "{partition_persist: {state: t, key: [], values: [total]}}"), nil)
	db := newCommitted(t)
	e, batch := New(p, db, Options{}), batchOf(t, p, 1, `{"s": []}`)
	batch.Partials = countsOf(p.State("totals").Writer, 2500)
	if err := e.Run(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	db.apply(e.Take())
	wantLines(t, "state", db.state(p.State("t")), `1 {"total":7500}`)
}
