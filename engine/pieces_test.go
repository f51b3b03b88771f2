package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/plan"
)

const sortedValues = `total: sum(distinct x), mean: avg(distinct v), words: "string_agg(w, ',')", tied: "string_agg(w, ',' order by v)",
	kinds: "string_agg(distinct w, ',')", median: "percentile_cont(0.5) within group (order by x)"`

// pieceCases have all that could show where a batch ran out of memory: sums of floats, aggregators that depend on order
// or fail, the order of outputs and dead letters, history, expiry, and lookups of the state that is being written.
var pieceCases = map[string]string{
	"floats and sketches": `{group_by: [k]}, {persistent_aggregate: {state: t, history: 1h, values: {
		total: sum(x), spread: variance(x), mean: avg(v), about: approx_count_distinct(v), median: "approx_percentile(x, 0.5)",
		often: "approx_top_k(v, 2)", all: array_agg(v), least: min(w), share: 1 / (count(*) - 4)}}}, {output: out}`,
	"order and failures": `{group_by: [k]}, {persistent_aggregate: {state: t, ttl: 3s, history: 1h, values: {
		path: path(w), product: product(v), newest: last(x), odd: sum(10 / v), share: 1 / (count(*) - 2)}}}, {output: out}`,
	"members": `{group_by: [g]}, {persistent_aggregate: {state: t, ttl: 3s, values: {
		keys: count(distinct k), words: count(distinct w), total: sum(x), product: "product(v) filter (where k = 7)"}}}, {output: out}`,
	"sorted values":             `{group_by: [g]}, {persistent_aggregate: {state: t, ttl: 3s, values: {` + sortedValues + `}}}, {output: out}`,
	"sorted values of a batch":  `{group_by: [k]}, {aggregate: {` + sortedValues + `}}, {output: out}`,
	"sorted values of sessions": `{filter: k < 6}, {group_by: [k]}, {window: {gap: 1s, time: at, lateness: 2s, values: {` + sortedValues + `}}}, {output: out}`,
	"members of one row":        `{persistent_aggregate: {state: t, values: {keys: count(distinct k), spread: variance(x)}}}, {output: out}`,
	"a state that is looked up": `{state_query: {state: t, key: [k], values: {before: n}}}, {output: seen}, {group_by: [k]},
		{persistent_aggregate: {state: t, values: {n: count(*), was: max(before)}}}, {state_query: {state: t, key: [k], values: {still: n}}}, {output: out}`,
	"persisted": `{partition_persist: {state: t, history: 1h, ttl: 3s, key: [k], values: [v, w], delete_if: 10 / v > 4}},
		{state_query: {state: t, key: [k], values: {before: w}}}, {output: out}`,
	"a loop": `{state_query: {state: t, key: [k], values: {n: n}}}, {map: {k: k, n: "coalesce(n::int, 0) + v"}},
		{partition_persist: {state: t, history: 1h, key: [k], values: [n]}}, {output: out}`,
	"a loop that deletes": `{state_query: {state: t, key: [k], values: {n: n}}}, {explode: {i: "generate_series(0, v % 3)"}},
		{map: {k: k + i, n: "coalesce(n::int, 0) + v"}}, {partition_persist: {state: t, history: 1h, ttl: 3s, key: [k], values: [n], delete_if: n % 5 = 0}},
		{output: out}`,
	"a state that is scanned": `{partition_persist: {state: t, ttl: 3s, key: [k], values: [w], delete_if: v > 6}}, {filter: k < 3},
		{state_query: {state: t, scan: true, values: {other: k, was: w}}}, {state_query: {state: t, key: [other], values: {again: w}}}, {output: out}`,
	"long keys that are scanned": `{each: {long: "repeat('x', 230 + 10 * g) || k % 8"}}, {group_by: [long]},
		{persistent_aggregate: {state: t, values: {n: count(*)}}}, {filter: n % 8 = 0}, {project: [n]},
		{state_query: {state: t, scan: true, values: {other: long, was: n}}}, {output: out}`,
	"dedupe":    `{dedupe: {key: [k, v], within: 3s}}, {output: out}`,
	"aggregate": `{group_by: [k]}, {aggregate: {total: sum(x), words: count(distinct w), product: product(v), share: 1 / (count(*) - 2)}}, {output: out}`,
	"top":       `{group_by: [k]}, {top: {n: 2, by: [-v]}}, {output: out}`,
	"sliding windows": `{group_by: [g]}, {window: {size: 3s, slide: 1s, time: at, lateness: 1s, state: t,
		values: {total: sum(x), path: path(w), words: count(distinct w)}}}, {output: out}`,
	"sessions": `{group_by: [k]}, {window: {gap: 1s, time: at, lateness: 2s,
		values: {total: sum(x), oldest: first(w), product: product(v)}}}, {output: out}`,
	"shared panes": `{filter: k < 12}, {group_by: [k]}, {window: {size: 3s, slide: 500ms, time: at, lateness: 1s,
		values: {total: sum(x), product: product(v), share: 1 / (count(*) - 2), path: path(w)}}}, {output: out}`,
	"short windows of one group": `{filter: k < 30}, {window: {size: 20ms, slide: 10ms, time: at, lateness: 2s, values: {total: sum(x)}}}, {output: out}`,
	"windows that are looked up": `{each: {second: "date_trunc('second', at)", next: "date_trunc('second', at) + interval '1s'"}},
		{state_query: {state: t, key: [k, second, next], values: {before: n}}}, {output: seen},
		{group_by: [k]}, {window: {size: 1s, time: at, lateness: 2s, state: t, values: {n: count(*)}}}, {output: out}`,
	"windows of long keys": `{filter: k < 16}, {each: {long: "repeat('x', 230 + 10 * g) || k % 4"}}, {group_by: [long]},
		{window: {size: 2s, slide: 1s, time: at, lateness: 1s, values: {total: sum(x)}}}, {output: out}`,
	"sessions of long keys": `{filter: k < 16}, {each: {long: "repeat('x', 230 + 10 * g) || k % 4"}}, {group_by: [long]},
		{window: {gap: 100ms, time: at, lateness: 1s, values: {total: sum(x)}}}, {output: out}`,
	"sessions of one group": `{filter: k < 30}, {window: {gap: 20ms, time: at, lateness: 1500ms, values: {total: sum(x), all: array_agg(k)}}}, {output: out}`,
	"sessions by the clock": `{group_by: [k]}, {window: {gap: 1500ms, values: {total: sum(x)}}}, {output: out}`,
	"count windows":         `{group_by: [g]}, {window: {count: 6, slide: 2, values: {total: sum(x), newest: last(w)}}}, {output: out}`,
}

func pieceDocument(steps string, partitions int) string {
	return fmt.Sprintf(`
aggregators:
  product: {args: {x: int}, type: int, zero: 1, init: "x * 100000 + 1", combine: a * b}
  path: {args: {page: text}, type: text, init: "''", reduce: "concat(acc, '/', page)"}
sources: {s: {fields: {k: int, g: int, v: int, x: float, w: text, at: timestamp}}}
streams:
  odd: {from: s, steps: [{filter: v %% 2 = 1}, {parallelism_hint: %[1]d}]}
  even: {from: s, steps: [{filter: v %% 2 = 0}]}
  both: {merge: [odd, even], steps: [%[2]s, {parallelism_hint: %[1]d}]}`, partitions, steps)
}

func randomPushes(t *testing.T, p *plan.Plan, r *rand.Rand) (batches []*Batch) {
	start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for id := 1; id <= 6; id++ {
		now, tuples := start.Add(time.Duration(id)*time.Second), []map[string]any{}
		for range r.IntN(200) {
			tuples = append(tuples, map[string]any{
				"k": r.IntN(60), "g": r.IntN(5), "v": r.IntN(9), "x": r.NormFloat64() * float64(int(1)<<r.IntN(40)),
				"w": fmt.Sprint("w", r.IntN(30)), "at": now.Add(-time.Duration(r.IntN(3000)) * time.Millisecond),
			})
		}
		body, _ := json.Marshal(map[string]any{"s": tuples})
		batches = append(batches, batchOf(t, p, id, string(body)))
		batches[id-1].Now = now.UnixMicro()
	}
	return batches
}

// everything returns all that users can see of what has been committed.
func (c *committed) everything(p *plan.Plan) []string {
	lines := []string{fmt.Sprint(c.counts)}
	for _, state := range p.States {
		lines = append(lines, c.state(state)...)
	}
	for _, feed := range slices.Sorted(maps.Keys(c.feeds)) {
		lines = append(lines, c.feeds[feed]...)
	}
	for _, key := range slices.Sorted(maps.Keys(c.versions)) {
		lines = append(lines, key+" "+c.versions[key])
	}
	return lines
}

func TestResultsDoNotDependOnTheBudget(t *testing.T) {
	for name, steps := range pieceCases {
		for seed := range uint64(*topologies / 75) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 2))
				p := mustPlan(t, pieceDocument(steps, 1+2*int(seed%2)), nil)
				batches := randomPushes(t, p, r)
				want := runWithUpsets(t, []*plan.Plan{p}, Options{}, batches, r).everything(p)
				for _, options := range []Options{withBudget(Options{VectorSize: 16}, 1), withTinyBudget(r), withBudget(Options{VectorSize: 8}, 2000+r.Int64N(20_000))} {
					got := runWithUpsets(t, []*plan.Plan{p}, options, batches, r).everything(p)
					for i := range max(len(got), len(want)) {
						if i >= min(len(got), len(want)) || got[i] != want[i] {
							t.Fatalf("with a budget of %d bytes, line %d on:\n got %q\nwant %q", options.Account.Limit(), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
						}
					}
				}
			})
		}
	}
}

// peakWatcher is a Transaction that notes the most that the job has held when it was called, which is when that is most.
type peakWatcher struct {
	*transaction
	account *memory.Account
	peak    int64
}

func (w *peakWatcher) note() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.peak = max(w.peak, w.account.Held())
}

func (w *peakWatcher) Write(ctx context.Context, states []StateChanges, chunks []FeedChunk) error {
	w.note()
	return w.transaction.Write(ctx, states, chunks)
}

func (w *peakWatcher) Spill(ctx context.Context, data []byte) (int64, error) {
	w.note()
	return w.transaction.Spill(ctx, data)
}

func TestLargeBatchesKeepWithinTheirBudget(t *testing.T) {
	const budget, tuples = 200 << 10, 30_000
	for steps, want := range map[string]struct{ rows, chunked, atGate int }{
		`{group_by: [i]}, {persistent_aggregate: {state: t, history: 1h, values: {n: count(*)}}}`:                       {rows: tuples},
		`{parallelism_hint: 3}, {group_by: [v]}, {persistent_aggregate: {state: t, values: {n: sum(i::float)}}}`:        {rows: tuples},
		`{parallelism_hint: 3}, {persistent_aggregate: {state: t, values: {n: count(distinct v)}}}`:                     {rows: 1},
		`{partition_persist: {state: t, key: [i], values: [v]}}, {state_query: {state: t, key: [i], values: {w: v}}}`:   {rows: tuples},
		`{state_query: {state: t, key: [i], values: {old: v}}}, {partition_persist: {state: t, key: [i], values: [v]}}`: {rows: tuples, atGate: 80 * 8192},
		`{dedupe: {key: [v], within: 1h}}, {output: out}`:                                                               {chunked: tuples},
		`{group_by: [v]}, {aggregate: {n: count(*)}}, {output: out}`:                                                    {chunked: tuples},
		`{group_by: [v]}, {top: {n: 1, by: [i]}}, {output: out}`:                                                        {chunked: tuples},
		`{each: {bad: 1 / (i - i)}}, {output: out}`:                                                                     {chunked: tuples},
	} {
		p := mustPlan(t, oneStream("{n: int}", `[{explode: {i: "generate_series(1, n)"}}, {map: {i: i, v: md5(i::text)}}, `+steps+`]`), nil)
		db, options := newCommitted(t), withBudget(Options{VectorSize: 128, MaxHeldBytes: 2*budget + want.atGate}, budget)
		e, batch := New(p, db, options), batchOf(t, p, 1, fmt.Sprintf(`{"s": [{"n": %d}]}`, tuples))
		tx := &peakWatcher{transaction: &transaction{db: db}, account: options.Account}
		batch.Transaction = tx
		if err := e.Run(t.Context(), batch); err != nil || !tx.commitIfOpen(e) {
			t.Fatalf("%s: the batch was not written in pieces: %v", steps, err)
		}
		if rows, chunked := len(db.rows["t"]), len(db.feeds["out"])+len(db.feeds[DeadLetterFeed]); rows != want.rows || chunked != want.chunked {
			t.Errorf("%s: got %d rows and %d tuples in feeds, want %v", steps, rows, chunked, want)
		}
		// The headroom is two thirds of the budget, and sizes are checked after each vector. A chunk is spilled only
		// once it is full, which here is 300 kB, and a loop lets a fixed number of tuples wait at its gate.
		most := int64(3*budget + want.atGate)
		if want.chunked > 0 {
			most += 300 << 10
		}
		if tx.peak > most {
			t.Errorf("%s: the job held %d bytes", steps, tx.peak)
		}
		if held, cached := options.Account.Held(), int64(e.CacheBytes()); held != cached {
			t.Errorf("%s: the account has %d bytes after the commit, and the caches %d", steps, held, cached)
		}
	}
}

func TestBatchThatFillsAnEmptyStateSeldomReads(t *testing.T) {
	const keys = 20_000
	p := mustPlan(t, oneStream("{n: int}", `[{explode: {i: "generate_series(256, 256 * n, 256)"}}, {dedupe: {key: [i], within: 1h}}, {output: out}]`), nil)
	db := newCommitted(t)
	e, batch := New(p, db, withBudget(Options{}, 400<<10)), batchOf(t, p, 1, fmt.Sprintf(`{"s": [{"n": %d}, {"n": 100}]}`, keys))
	tx := &transaction{db: db}
	batch.Transaction = tx
	if err := e.Run(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	if changes := e.Take(); tx.writes < 2 || changes.Duplicates != 100 || changes.CacheMisses > keys/10 {
		t.Errorf("%d pieces, %d repeats and %d keys read", tx.writes, changes.Duplicates, changes.CacheMisses)
	}
}

func TestWhatCannotBeSpilledFailsAtTheLimit(t *testing.T) {
	for _, steps := range []string{`{aggregate: {all: array_agg(v)}}`, `{top: {n: 99999, by: [v]}}`} {
		p := mustPlan(t, oneStream("{n: int}", `[{explode: {i: "generate_series(1, n)"}}, {map: {v: md5(i::text)}}, `+steps+`, {output: out}]`), nil)
		db, batch := newCommitted(t), batchOf(t, p, 1, `{"s": [{"n": 50000}]}`)
		batch.Transaction = &transaction{db: db}
		err := New(p, db, Options{MaxHeldBytes: 1 << 20}).Run(t.Context(), batch)
		if failure, ok := errors.AsType[*StepError](err); !ok || !failure.HeldTooMuch || !strings.HasSuffix(failure.Step, "steps[2]") {
			t.Errorf("%s: got %v", steps, err)
		}
	}
}

func TestJoinThatOutgrowsMemorySpills(t *testing.T) {
	const budget = 200 << 10
	p := mustPlan(t, `
sources: {s: {fields: {n: int}}}
streams:
  numbers: {from: s, steps: [{explode: {i: "generate_series(1, n)"}}]}
  left: {from: numbers, steps: [{map: {k: "nullif(i % 10000, 0)", a: md5(i::text)}}]}
  right: {from: numbers, steps: [{filter: i % 3 = 0}, {map: {k: i, b: i}}]}
  both: {join: [{from: left, key: [k]}, {from: right, key: [k], optional: true}], fields: [k, a, b], steps: [{output: out}]}`, nil)
	const push = `{"s": [{"n": 20000}]}`
	want, err := runAll(t, p, Options{}, push)
	if err != nil {
		t.Fatal(err)
	}
	db, options := newCommitted(t), withBudget(Options{VectorSize: 128, MaxHeldBytes: 2 * budget}, budget)
	e, batch, tx := New(p, db, options), batchOf(t, p, 1, push), &transaction{db: db}
	batch.Transaction = tx
	if err := e.Run(t.Context(), batch); err != nil || !tx.commitIfOpen(e) {
		t.Fatalf("the join was not spilled: %v", err)
	}
	if got := db.feeds["out"]; len(got) != 20000 || !slices.Equal(got, want.feeds["out"]) || options.Account.Held() != 0 {
		t.Errorf("got %d tuples, or others than with no limit, and %d bytes are still charged", len(got), options.Account.Held())
	}
}

func TestStreamScansAStateThatDoesNotFit(t *testing.T) {
	const budget, rows = 100 << 10, 4000
	p := mustPlan(t, `
sources: {s: {fields: {n: int}}, asks: {fields: {ask: int}}}
streams:
  fill: {from: s, steps: [{explode: {i: "generate_series(1, n)"}}, {map: {i: i, v: md5(i::text)}}, {partition_persist: {state: t, key: [i], values: [v]}}]}
  ask: {from: asks, steps: [{state_query: {state: t, scan: true, values: {i: i, v: v}}}, {group_by: [ask]},
    {aggregate: {n: count(v), total: sum(i), last: last(i)}}, {output: out}]}`, nil)
	db, err := runAll(t, p, Options{}, fmt.Sprintf(`{"s": [{"n": %d}]}`, rows))
	if err != nil {
		t.Fatal(err)
	}
	options := withBudget(Options{MaxHeldBytes: 2 * budget}, budget)
	e, batch := New(p, db, options), batchOf(t, p, 2, `{"asks": [{"ask": 1}, {"ask": 2}]}`)
	tx := &peakWatcher{transaction: &transaction{db: db}, account: options.Account}
	batch.Transaction = tx
	if err := e.Run(t.Context(), batch); err != nil || !tx.commitIfOpen(e) {
		t.Fatalf("the scan was not spilled: %v", err)
	}
	wantLines(t, "the answers", db.feeds["out"],
		`2 {"ask":1,"n":4000,"total":8002000,"last":4000}`, `2 {"ask":2,"n":4000,"total":8002000,"last":4000}`)
	if tx.peak > 3*budget {
		t.Errorf("the job held %d bytes", tx.peak)
	}
}

func TestManySmallStatesAreNotAllReadWhole(t *testing.T) {
	const budget, states = 100 << 10, 12
	var streams []string
	for i := range states {
		streams = append(streams, fmt.Sprintf(`x%d: {from: numbers, steps: [{partition_persist: {state: t%[1]d, key: [i]}}]}`, i))
	}
	p := mustPlan(t, `
sources: {s: {fields: {n: int}}}
streams: {numbers: {from: s, steps: [{explode: {i: "generate_series(1, n)"}}]}, `+strings.Join(streams, ", ")+`}`, nil)
	db, err := runAll(t, p, Options{}, `{"s": [{"n": 1000}]}`)
	if err != nil {
		t.Fatal(err)
	}
	options := withBudget(Options{}, budget)
	if err := New(p, db, options).Run(t.Context(), batchOf(t, p, 2, `{"s": []}`)); err != nil {
		t.Fatal(err)
	}
	if held := options.Account.Held(); held == 0 || held > 3*budget {
		t.Errorf("the job holds %d bytes after it has started", held)
	}
}
