package jobs

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/jobs/read"
)

// wideRows keeps a row of 2 kB for each n up to the one pushed. Its queries call watch on each tuple that they read.
const wideRows = `
name: t
sources:
  in: {fields: {last: int}}
streams:
  all:
    from: in
    steps:
      - explode: {n: "generate_series(1, last)"}
      - each: {text: "repeat('x', 2000)"}
      - partition_persist: {state: totals, key: [n], values: [text]}
queries:
  scan:
    fields: {last: int}
    steps:
      - state_query: {state: totals, scan: true, values: {n: n, text: text}}
      - call: {function: watch, input: [n]}
      - aggregate: {sum: sum(n), bytes: sum(length(text))}
  scan_in_parts:
    fields: {last: int}
    steps:
      - repartition: broadcast
      - parallelism_hint: 4
      - state_query: {state: totals, scan: true, values: {n: n, text: text}}
      - call: {function: watch, input: [n]}
      - aggregate: {sum: sum(n), bytes: sum(length(text))}
  look_up:
    fields: {last: int}
    steps:
      - explode: {n: "generate_series(1, last)"}
      - state_query: {state: totals, key: [n], values: {text: text}}
      - call: {function: watch, input: [n]}
      - aggregate: {sum: sum(n), bytes: sum(length(text))}
`

func startWideRows(t *testing.T, rows int, watch func(n int64)) server {
	config := Config{Memory: 16 << 20, QueryTimeout: 5 * patience, Operators: &operator.Registry{}}
	config.Operators.AddFilter("watch", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(tuple operator.Tuple) (bool, error) { watch(tuple[0].(int64)); return true, nil }, nil
	})
	n := start(t, config)
	n.create(wideRows)
	n.send(pushOf(fmt.Sprintf(`{"last": %d}`, rows), waiting))
	return n
}

func (n server) sumWideRows(query string, rows int) {
	ctx, sent := context.WithCancel(n.t.Context())
	defer sent()
	answer, err := n.Reads.Query(ctx, read.QueryRequest{Topology: "t", Query: query, Arguments: map[string][]string{"last": {fmt.Sprint(rows)}}})
	check(n.t, err)
	want(n.t, strings.Join(lines(answer), ""), fmt.Sprintf(`{"sum":%d,"bytes":%d}`, rows*(rows+1)/2, rows*2000))
}

// This test is not parallel, since it reads the process's heap.
func TestAQueryDoesNotHoldTheStateThatItReads(t *testing.T) {
	const rows, stateBytes = 30_000, 30_000 * 2000
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var nearEnd atomic.Int64
	n := startWideRows(t, rows, func(n int64) {
		if n == rows {
			nearEnd.Store(liveHeap())
		}
	})
	for _, query := range []string{"scan", "scan_in_parts", "look_up"} {
		before := liveHeap()
		n.sumWideRows(query, rows)
		if growth := nearEnd.Load() - before; growth > stateBytes*3/4 {
			t.Errorf("%s holds %d MiB at its last row, of a state of %d MiB", query, growth>>20, stateBytes>>20)
		}
	}
}

func TestOneJobsLargePagesAndScansHoldUpNoOtherJob(t *testing.T) {
	t.Parallel()
	const rows, readers = 5000, 8
	n := startWideRows(t, rows, func(int64) {})
	n.create(strings.Replace(wideRows, "name: t", "name: other", 1))

	// Each page is at least 1 MiB, and is never sent. They ask for twice what readers have between them.
	type unsent struct {
		page *read.Rows
		err  error
		send func()
	}
	pages := make(chan unsent, readers)
	for range readers {
		go func() {
			ctx, send := context.WithCancel(t.Context())
			page, err := n.Reads.ReadState(ctx, read.StateRequest{Topology: "t", State: "totals", Limit: 100_000})
			pages <- unsent{page, err, send}
		}()
	}
	first, second := <-pages, <-pages

	push := pushOf(`{"last": 50}`, waiting)
	push.Topology = "other"
	want(t, n.send(push).Committed, true)
	page, err := n.Reads.ReadState(t.Context(), read.StateRequest{Topology: "other", State: "totals", Limit: 1000})
	check(t, err)
	want(t, fmt.Sprintf("%d rows, cursor %q", page.Table.Len, page.Cursor), `50 rows, cursor ""`)
	n.sumWideRows("scan", rows) // A scan that streams holds too little to wait.
	if len(pages) == readers-2 {
		t.Fatal("no reader waits for memory")
	}

	for i := range readers {
		next := first
		if i == 1 {
			next = second
		} else if i > 1 {
			next = <-pages
		}
		check(t, next.err)
		if next.page.Table.Len < 500 || next.page.Cursor == "" {
			t.Errorf("a page has %d rows, and the cursor %q", next.page.Table.Len, next.page.Cursor)
		}
		next.send()
	}
	want(t, n.status().Error, "")
}

func TestAStreamScansAStateThatIsLargerThanABatchMayHold(t *testing.T) {
	t.Parallel()
	n := start(t, Config{Memory: 2 << 20, MaxBatchMemory: 2 << 20})
	n.create(`
name: t
sources: {in: {fields: {last: int}}}
streams:
  fill:
    from: in
    steps:
      - explode: {n: "generate_series(1, last)"}
      - each: {key: "repeat('k', 300 * (n % 2)) || n", text: "repeat('x', 2000)"}
      - partition_persist: {state: wide, key: [key], values: [n, text]}
  scan:
    from: in
    steps:
      - filter: last = 0
      - state_query: {state: wide, scan: true, values: {n: n, text: text}}
      - persistent_aggregate: {state: totals, values: {sum: sum(n), bytes: sum(length(text))}}`)
	n.push(`{"last": 2000}`)
	n.push(`{"last": 10}`)
	want(t, n.totals(n.push(`{"last": 0}`)), `{"sum":2001000,"bytes":4000000}`)
}
