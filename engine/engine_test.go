package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/operator"
)

func oneStream(fields, steps string) string {
	return fmt.Sprintf("sources: {s: {fields: %s}}\nstreams: {x: {from: s, steps: %s}}", fields, steps)
}

func mustRun(t *testing.T, document string, operators *operator.Registry, pushes ...string) (*committed, []string) {
	t.Helper()
	p := mustPlan(t, document, operators)
	db, err := runAll(t, p, Options{}, pushes...)
	if err != nil {
		t.Fatal(err)
	}
	if len(p.States) == 0 {
		return db, nil
	}
	return db, db.state(p.States[0])
}

func TestOverflowingSumIsNullAndCostsNoTuple(t *testing.T) {
	for _, hint := range []int{1, 3} {
		db, rows := mustRun(t, oneStream("{k: text, v: float}", fmt.Sprintf(
			`[{parallelism_hint: %d}, {group_by: [k]}, {persistent_aggregate: {state: t, values: {all: array_agg(k), total: sum(v)}}}]`, hint)), nil,
			`{"s": [{"k": "a", "v": 1e308}, {"k": "b", "v": 1}]}`,
			`{"s": [{"k": "a", "v": 1e308}, {"k": "b", "v": 1}, {"k": "c", "v": 1e308}, {"k": "c", "v": 1e308}]}`)
		wantLines(t, "state", rows, `2 {"k":"a","all":["a","a"],"total":null}`, `2 {"k":"b","all":["b","b"],"total":2}`, `2 {"k":"c","all":["c","c"],"total":null}`)
		const letter = `2 {"step":"streams.x.steps[2]","code":"aggregate","error":"sum: float out of range: overflow","tuple":"{\"k\":\"%s\"}",` +
			`"syntax":"","counted in":"","version":0,"rebuild":0,"batch":0,"offset":0}`
		wantLines(t, "dead letters", db.feeds[DeadLetterFeed], fmt.Sprintf(letter, "a"), fmt.Sprintf(letter, "c"))
	}
}

func TestFailingValueIsNullAndKeepsItsAccumulators(t *testing.T) {
	document := oneStream("{a: int, b: int}", `[{persistent_aggregate: {state: t, values: {ratio: (sum(a) / sum(b))::int, at: batch_id()}}}]`)
	first := `{"s": [{"a": 6, "b": 0}]}`
	db, rows := mustRun(t, document, nil, first)
	wantLines(t, "state", rows, `1 {"ratio":null,"at":1}`)
	if letters := db.feeds[DeadLetterFeed]; len(letters) != 1 || !strings.Contains(letters[0], "ratio: division by zero") {
		t.Fatalf("dead letters: %q", letters)
	}
	_, rows = mustRun(t, document, nil, first, `{"s": [{"a": 0, "b": 2}]}`, `{"s": []}`)
	wantLines(t, "state", rows, `2 {"ratio":3,"at":2}`)
}

func TestEqualNumbersAreOneKey(t *testing.T) {
	_, rows := mustRun(t, oneStream("{d: decimal, f: float, j: json}", `[{group_by: [d, f, j]}, {persistent_aggregate: {state: t, values: {n: count(*)}}}]`), nil,
		`{"s": [{"d": 1.50, "f": 0, "j": [1.0]}]}`, `{"s": [{"d": 1.5, "f": -0.0, "j": [1]}]}`)
	wantLines(t, "state", rows, `2 {"d":1.50,"f":0,"j":[1.0],"n":2}`)
}

func TestLookupFindsAnEqualNumberOfAnotherType(t *testing.T) {
	db, _ := mustRun(t, `
sources: {s: {fields: {id: int, name: text}}, q: {fields: {id: decimal or null}}}
streams:
  x: {from: s, steps: [{partition_persist: {state: t, key: [id], values: [name]}}]}
  y: {from: q, steps: [{state_query: {state: t, key: [id], values: {name: name}}}, {project: [name]}, {output: out}]}`, nil,
		`{"s": [{"id": 2, "name": "two"}]}`, `{"q": [{"id": 2.5}, {"id": 2.00}, {"id": 1e30}, {}]}`)
	wantLines(t, "output", db.feeds["out"], `2 {"name":null}`, `2 {"name":"two"}`, `2 {"name":null}`, `2 {"name":null}`)
}

func TestNewKeysOfASmallStateCostNoRead(t *testing.T) {
	p := mustPlan(t, oneStream("{k: int}", `[{group_by: [k]}, {persistent_aggregate: {state: t, values: {n: count(*)}}}]`), nil)
	db := newCommitted(t)
	e := New(p, db, Options{})
	for id := 1; id <= 5; id++ {
		if err := e.Run(t.Context(), batchOf(t, p, id, fmt.Sprintf(`{"s": [{"k": %d}]}`, id))); err != nil {
			t.Fatal(err)
		}
	}
	if rows, _ := e.Pending(); db.reads != 1 || rows != 5 {
		t.Fatalf("%d reads and %d pending rows, want 1 and 5", db.reads, rows)
	}
}

func TestFanOutPastTheLimitNamesBatchAndStep(t *testing.T) {
	for _, array := range []string{"generate_series(1, n)", "array_cat(generate_series(2, n), array[1])"} {
		p := mustPlan(t, oneStream("{n: int}", fmt.Sprintf(`[{explode: {i: "%s"}}]`, array)), nil)
		_, err := runAll(t, p, Options{MaxFanOut: 10}, `{"s": [{"n": 10}]}`, `{"s": [{"n": 6}, {"n": 5}]}`)
		if failure, ok := errors.AsType[*StepError](err); !ok || failure.BatchID != 2 || failure.Step != "streams.x.steps[0]" {
			t.Fatalf("%s: got %v", array, err)
		}
	}
}

func TestHoldingTooMuchNamesTheLimit(t *testing.T) {
	for _, step := range []string{`top: {n: 99999, by: [v]}`, `output: out`, `aggregate: {all: array_agg(v)}`, `each: {bad: v::int}`} {
		p := mustPlan(t, oneStream("{n: int}", `[{explode: {i: "generate_series(1, n)"}}, {map: {v: md5(i::text)}}, {`+step+`}, {output: all}]`), nil)
		_, err := runAll(t, p, Options{MaxHeldBytes: 1 << 20}, `{"s": [{"n": 90000}]}`)
		if failure, ok := errors.AsType[*StepError](err); !ok || failure.Step != "streams.x.steps[2]" || !strings.Contains(failure.Cause, "1 MiB") {
			t.Errorf("%s: got %v", step, err)
		}
	}
}

func TestHugeValuesAreComputedInShortVectorsAndCutInDeadLetters(t *testing.T) {
	db, _ := mustRun(t, oneStream("{n: int}", `[{explode: {i: "generate_series(1, n)"}}, {each: {v: "repeat('x', 3000000 + i)"}},
		{filter: 1 / (i - 7) < 5}, {aggregate: {n: count(*), longest: max(length(v))}}, {output: out}]`), nil, `{"s": [{"n": 20}]}`)
	wantLines(t, "output", db.feeds["out"], `1 {"n":19,"longest":3000020}`)
	if letters := db.feeds[DeadLetterFeed]; len(letters) != 1 || len(letters[0]) > 2*exec.DeadTuplePrefixBytes {
		t.Fatalf("%d dead letters, or a long one", len(letters))
	}
}

func TestFanOutCostsNoMemory(t *testing.T) {
	const tuples = 4_000_000
	keys := strings.Repeat(`{"k": 1, "v": 1},`, 1999) + `{"k": 1, "v": 1}`
	const total = `{aggregate: {n: sum(i / i)}}, {output: out}`
	for name, c := range map[string]struct{ document, push string }{
		"explode through a shuffle": {
			oneStream("{n: int}", `[{explode: {i: "generate_series(1, n)"}}, {repartition: shuffle}, {parallelism_hint: 3}, `+total+`]`),
			fmt.Sprintf(`{"s": [{"n": %d}]}`, tuples),
		},
		"join": {
			`{sources: {s: {fields: {k: int, v: int}}}, streams: {x: {join: [{from: s, key: [k]}, {from: s, key: [k]}], fields: [k, i, j], steps: [` + total + `]}}}`,
			`{"s": [` + keys + `]}`,
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		db, err := runAll(t, mustPlan(t, c.document, nil), Options{ExchangeBytes: 1 << 18}, c.push)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || allocated > 4*tuples {
			t.Fatalf("%s: allocated %d bytes, error %v", name, allocated, err)
		}
		wantLines(t, name, db.feeds["out"], fmt.Sprintf(`1 {"n":%d}`, tuples))
	}
}

func TestPartitionsRunAtOnce(t *testing.T) {
	var all sync.WaitGroup
	all.Add(3)
	var operators operator.Registry
	operators.AddFunction("meet", func(p operator.Partition, _ operator.Config) (operator.Function, error) {
		return func(_ operator.Tuple, emit operator.Emit) error {
			all.Done()
			all.Wait()
			emit(fmt.Sprint(p.Index, "/", p.Count))
			return nil
		}, nil
	})
	p := mustPlan(t, oneStream("{n: int}",
		`[{repartition: shuffle}, {parallelism_hint: 3}, {call: {function: meet, input: [n], output: {p: text}}}, {output: out}]`), &operators)
	db, err := runAll(t, p, Options{Workers: 3}, `{"s": [{"n": 1}, {"n": 2}, {"n": 3}]}`)
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, "output", db.feeds["out"], `1 {"n":1,"p":"0/3"}`, `1 {"n":2,"p":"1/3"}`, `1 {"n":3,"p":"2/3"}`)
}

func TestQueryFailsOnAFailingExpression(t *testing.T) {
	p := mustPlan(t, oneStream("{n: int}", "[]")+"\nqueries: {q: {fields: {n: int}, steps: [{map: {v: 6 / n}}]}}", nil)
	ask := func(ctx context.Context, n int64) (*column.Table, error) {
		args := &column.Table{Cols: []*column.Vector{{Type: column.Int.Type(), Ints: []int64{n}}}, Len: 1}
		_, rows, err := Query(ctx, p.Queries[0], args, 1, 0, newCommitted(t), Options{})
		return rows, err
	}
	if rows, err := ask(t.Context(), 2); err != nil || rows.Cols[0].Ints[0] != 3 {
		t.Fatalf("got %v, %v", rows, err)
	}
	_, err := ask(t.Context(), 0)
	if failure, ok := errors.AsType[*StepError](err); !ok || failure.Step != "queries.q.steps[0]" || failure.Cause != "division by zero" {
		t.Fatalf("got %v", err)
	}
}

func TestPartitionOfAKeyNeverChanges(t *testing.T) {
	var got []int
	for _, word := range []string{"a", "the", "東京"} {
		got = append(got, exec.PartitionOf([]byte(tuple{K: &word}.key()), 256))
	}
	wantLines(t, "partitions", []string{fmt.Sprint(got)}, "[63 112 18]")
}
