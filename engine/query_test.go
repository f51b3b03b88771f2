package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// ScanInKeyOrder yields a few rows at a time.
func (c *committed) ScanInKeyOrder(_ context.Context, state *plan.State, yield func(*column.StateRows) error) error {
	all, keys := c.all(state), column.NewVector(column.Bytes.Type())
	column.EncodeKeys(keys, all.Cols[:state.KeyCount], column.All(all.Len))
	order := slices.SortedFunc(slices.Values(column.All(all.Len)), func(a, b int32) int { return bytes.Compare(keys.Text(int(a)), keys.Text(int(b))) })
	for some := range slices.Chunk(order, 50) {
		rows := column.NewStateRows(state.Columns)
		rows.Append(column.Rows{Cols: all.Cols, Sel: some})
		if err := yield(rows); err != nil {
			return err
		}
	}
	return nil
}

// narrowReader refuses lookups of many keys, as Postgres's reader does if their rows are large.
type narrowReader struct{ *committed }

func (r narrowReader) Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	if keys.Len() > 20 {
		return nil, expr.ErrVectorFull
	}
	return r.committed.Lookup(ctx, state, keys)
}

// A stream's scan sorts the state's rows itself, so it shows what a query's must give.
func TestAQueryScansAndLooksUpAsAStreamDoesInAnyMemory(t *testing.T) {
	const rows = 2000
	var tuples []string
	for n := range rows {
		tuples = append(tuples, fmt.Sprintf(`{"k": "%s%d", "n": %d}`, strings.Repeat("x", n%2*300), n*7919%rows, n))
	}
	for _, parallelism := range []int{1, 2, 7} {
		for _, times := range []int{1, 3} {
			steps := fmt.Sprintf(`{explode: {i: "generate_series(1, times)"}}, {repartition: broadcast}, {parallelism_hint: %d},
				{state_query: {state: all, scan: true, values: {k: k, n: n}}}, {state_query: {state: all, key: [k], values: {again: n}}},
				{repartition: global}, {aggregate: {count: count(*), digest: "sum(n * again)", last: last(n), first: first(n), order: "max(i)"}}`, parallelism)
			beforeAggregate, _, _ := strings.Cut(steps, "{aggregate")
			ordered := beforeAggregate + "{project: [i, again]}"
			for _, steps := range []string{steps, ordered} {
				p := mustPlan(t, fmt.Sprintf(`{
					sources: {s: {fields: {k: text, n: int}}, asks: {fields: {times: int}}},
					streams: {
						fill: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: all, values: {n: sum(n)}}}]},
						ask: {from: asks, steps: [%s, {output: out}]}},
					queries: {q: {fields: {times: int}, steps: [%[1]s]}}}`, steps), nil)
				db, err := runAll(t, p, Options{}, `{"s": [`+strings.Join(tuples, ",")+`]}`, fmt.Sprintf(`{"asks": [{"times": %d}]}`, times))
				if err != nil {
					t.Fatal(err)
				}
				// The state has 350 kB, so the scan keeps all of it, some partitions of it, or none.
				for _, limit := range []int{4 << 20, 800 << 10, 200 << 10} {
					got, peak := askWithin(t, p, narrowReader{db}, int64(times), limit)
					wantLines(t, fmt.Sprint(parallelism, " partitions in ", limit, " bytes"), got, db.feeds["out"]...)
					if len(got) == 1 && (peak == 0 || peak > limit) {
						t.Errorf("with a limit of %d bytes, %d partitions charged %d", limit, parallelism, peak)
					}
				}
			}
		}
	}
}

// scanCounter counts the scans of a snapshot.
type scanCounter struct {
	*committed
	scans int
}

func (r *scanCounter) ScanInKeyOrder(ctx context.Context, state *plan.State, yield func(*column.StateRows) error) error {
	r.scans++
	return r.committed.ScanInKeyOrder(ctx, state, yield)
}

func TestPartitionsOfAQueryShareOneReadOfAStateThatFitsCompressed(t *testing.T) {
	p := mustPlan(t, oneStream("{n: int}", `[{explode: {i: "generate_series(1, n)"}}, {map: {k: "'customer-' || i", v: i % 10}},
		{partition_persist: {state: t, key: [k], values: [v]}}]`)+`
queries:
  q:
    fields: {unused: int}
    steps: [{repartition: broadcast}, {parallelism_hint: 8}, {state_query: {state: t, scan: true, values: {k: k, v: v}}},
      {aggregate: {n: count(k), total: sum(v)}}]`, nil)
	db, err := runAll(t, p, Options{}, `{"s": [{"n": 30000}]}`)
	if err != nil {
		t.Fatal(err)
	}
	// The values have about 900 kB, and the scan may keep 400.
	reader := &scanCounter{committed: db}
	got, _ := askWithin(t, p, reader, 0, 1600<<10)
	wantLines(t, "the answer", got, `2 {"n":30000,"total":135000}`)
	if reader.scans != 1 {
		t.Errorf("the state was read %d times", reader.scans)
	}
}

// askWithin runs a plan's only query, and returns its rows as a feed's are kept, and the most that it charged.
func askWithin(t *testing.T, p *plan.Plan, reader SnapshotReader, argument int64, limit int) (lines []string, peak int) {
	t.Helper()
	args := &column.Table{Cols: []*column.Vector{{Type: column.Int.Type(), Ints: []int64{argument}}}, Len: 1}
	schema, rows, err := Query(t.Context(), p.Queries[0], args, 2, 0, reader, Options{
		Workers: 3, VectorSize: 32, ExchangeBytes: 10_000, MaxHeldBytes: limit,
		Reserve: func(bytes int) error { peak = max(peak, bytes); return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	for row := range rows.Len {
		lines = append(lines, "2 "+string(codec.AppendTuple(nil, schema, rows.Cols, row)))
	}
	return lines, peak
}

func TestAQueryEndsWhenItsMemoryIsRefused(t *testing.T) {
	for holder, steps := range map[string]string{
		"the answer":                `{project: [i]}`,
		"the tuples between stages": `{repartition: shuffle}, {parallelism_hint: 2}, {map: {v: md5(i::text)}}, {repartition: global}, {filter: "v = ''"}`,
	} {
		p := mustPlan(t, oneStream("{n: int}", "[]")+`
queries: {q: {fields: {n: int}, steps: [{explode: {i: "generate_series(1, n)"}}, `+steps+`]}}`, nil)
		args, refused := &column.Table{Cols: []*column.Vector{{Type: column.Int.Type(), Ints: []int64{100_000}}}, Len: 1}, errors.New("refused")
		_, _, err := Query(t.Context(), p.Queries[0], args, 1, 0, newCommitted(t), Options{ExchangeBytes: 10_000, Reserve: func(bytes int) error {
			if bytes > 100_000 {
				return refused
			}
			return nil
		}})
		if !errors.Is(err, refused) {
			t.Errorf("%s: got %v", holder, err)
		}
	}
}

func TestAQueryDoesNotSeeExpiredRows(t *testing.T) {
	p := mustPlan(t, oneStream("{k: int}", "[{group_by: [k]}, {persistent_aggregate: {state: seen, ttl: 10s, values: {n: count(*)}}}]")+`
queries:
  q:
    fields: {k: int}
    steps:
      - state_query: {state: seen, key: [k], values: {own: n}}
      - state_query: {state: seen, scan: true, values: {other: k}}`, nil)
	db := newCommitted(t)
	e := New(p, db, Options{})
	for i, push := range []string{`{"s": [{"k": 1}]}`, `{"s": [{"k": 2}]}`} {
		batch := batchOf(t, p, i+1, push)
		batch.Now = int64(i) * 5e6
		if err := e.Run(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	db.apply(e.Take())
	args := &column.Table{Cols: []*column.Vector{{Type: column.Int.Type(), Ints: []int64{1}}}, Len: 1}
	for readerTime, want := range map[int64]string{9e6: `{"k":1,"own":1,"other":1}{"k":1,"own":1,"other":2}`, 10e6: `{"k":1,"own":null,"other":2}`} {
		schema, rows, err := Query(t.Context(), p.Queries[0], args, 2, 5e6, db, Options{ReaderTime: readerTime})
		if err != nil {
			t.Fatal(err)
		}
		var got []byte
		for row := range rows.Len {
			got = codec.AppendTuple(got, schema, rows.Cols, row)
		}
		wantLines(t, fmt.Sprint("at ", readerTime), []string{string(got)}, want)
	}
}
