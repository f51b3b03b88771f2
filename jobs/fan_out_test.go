package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/read"
)

const (
	upToN      = `{explode: {i: "generate_series(1, n)"}}`
	upToNAgain = `{explode: {j: "generate_series(1, n)"}}`
	countByKey = `{group_by: [key]}, {persistent_aggregate: {state: totals, values: {total: count(*)}}}`
)

func (n server) rejections() string {
	var all []string
	for _, item := range n.feed(read.FeedRequest{Limit: 100}).Items {
		if !strings.Contains(item.Error, "more than 100 tuples") {
			n.t.Errorf("the error %q does not give the limit", item.Error)
		}
		all = append(all, fmt.Sprintf("%d %s %s", item.BatchID, item.Step, item.Tuple))
	}
	return strings.Join(all, "; ")
}

func TestATupleThatAloneMakesTooManyIsADeadLetter(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		streams string
		// The tuple with n = large makes over 100, and the two with n = 3 make total between them.
		large, total int
		step         string
	}{
		"a series": {`x: {from: in, steps: [` + upToN + `, ` + countByKey + `]}`, 101, 6, "streams.x.steps[0]"},
		"an array": {
			`x: {from: in, steps: [{explode: {i: "array_cat(generate_series(2, n), array[1])"}}, ` + countByKey + `]}`, 101, 6, "streams.x.steps[0]",
		},
		"two explodes in two stages": {
			`x: {from: in, steps: [` + upToN + `, {output: between}, {repartition: shuffle}, {parallelism_hint: 3}, ` + upToNAgain + `, ` + countByKey + `]}`,
			10, 18, "sources.in",
		},
		"two branches": {
			`a: {from: in, steps: [` + upToN + `]}, b: {from: in, steps: [` + upToN + `]}, x: {merge: [a, b], steps: [` + countByKey + `]}`,
			51, 12, "sources.in",
		},
		"a join with itself": {
			`a: {from: in, steps: [` + upToN + `, {project: [key, i]}]},
			 x: {join: [{from: a, key: [key]}, {from: a, key: [key]}], fields: [key, i, j], steps: [` + countByKey + `]}`,
			10, 36, "sources.in",
		},
		"two explodes after dedupe": {
			`x: {from: in, steps: [{dedupe: {key: [id], within: 1h}}, ` + upToN + `, ` + upToNAgain + `, ` + countByKey + `]}`, 10, 18, "streams.x.steps[0]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := start(t, Config{MaxFanOut: 100})
			n.create("{name: t, sources: {in: {fields: {id: int, key: text, n: int}}}, streams: {" + strings.ReplaceAll(c.streams, "\t", "") + "}}")
			n.order(n.Catalog.Pause) // Both batches are then in one backlog.
			var letters []string
			for batch, key := range []string{"a", "b"} {
				large := fmt.Sprintf(`{"id":%d,"key":"large","n":%d}`, 3*batch, c.large)
				n.push(fmt.Sprintf(`{"id":%d,"key":%q,"n":3} %s {"id":%d,"key":%[2]q,"n":3}`, 3*batch+1, key, large, 3*batch+2))
				letters = append(letters, fmt.Sprintf("%d %s %s", batch+1, c.step, large))
			}
			n.order(n.Catalog.Resume)
			want(t, n.totals(2), fmt.Sprintf(`{"key":"a","total":%d} {"key":"b","total":%[1]d}`, c.total))
			want(t, n.rejections(), strings.Join(letters, "; "))
			want(t, fmt.Sprintln(n.status().Status, n.status().Duplicates), "running 0\n")
		})
	}
}

func TestAReplayGoesByTheLoggedLimitOnFanOut(t *testing.T) {
	t.Parallel()
	document := func(values string) string { return totalsOf(keyAndNumber, upToN+", ", values) }
	n := start(t, Config{MaxFanOut: 100})
	n.create(document("{total: count(*)}"))
	n.send(pushOf(`{"key":"a","n":90} {"key":"b","n":101}`, waiting))
	for round, limit := range []int64{1000, 10} {
		n.Close()
		n.config.MaxFanOut = limit
		n = n.peer()
		n.update(document(fmt.Sprintf("{total: count(i + %d)}", round)), rebuilding)
		want(t, n.rebuilt().Version, round+2)
		want(t, n.totals(1), `{"key":"a","total":90}`)
		want(t, n.rejections(), `1 streams.x.steps[0] {"key":"b","n":101}`)
	}
}

func TestAHigherLimitLetsABatchOfManyTuplesThrough(t *testing.T) {
	t.Parallel()
	n := start(t, Config{MaxFanOut: 100})
	n.create(totalsOf(keyAndNumber, upToN+", "+upToNAgain+", ", "{total: count(*)}"))
	n.send(pushOf(`{"key":"a","n":8} {"key":"a","n":8}`, waiting))
	if status := n.status(); status.Status != catalog.StatusFailed || !strings.Contains(status.Error, "raise --max-fan-out") {
		t.Fatalf("got %+v", status)
	}
	n.Close()
	n.config.MaxFanOut = 1000
	n = n.peer()
	n.order(n.Catalog.Resume)
	want(t, n.totals(1), `{"key":"a","total":128}`)
}

func TestAScanOrAnAggregatorThatMakesTooManyIsADeadLetter(t *testing.T) {
	t.Parallel()
	n := start(t, Config{MaxFanOut: 100})
	n.create(`
name: t
sources: {in: {fields: {key: text, n: int}}}
aggregators:
  numbers: {args: {x: int}, type: int, init: "0", reduce: "acc + x", complete: "generate_series(1, acc)"}
streams:
  x:
    from: in
    steps:
      - group_by: [key]
      - aggregate: {i: numbers(n)}
      - partition_persist: {state: seen, key: [key, i]}
      - as_events: true
      - group_by: [key]
      - persistent_aggregate: {state: totals, values: {total: count(*)}}
  y: {from: in, steps: [{filter: n = 1}, {state_query: {state: seen, scan: true, values: {i: i}}}, {output: all}]}`)
	n.push(`{"key":"a","n":60} {"key":"b","n":101}`)
	n.push(`{"key":"c","n":60}`)
	want(t, n.totals(n.push(`{"key":"d","n":1}`)), `{"key":"a","total":60} {"key":"c","total":60} {"key":"d","total":1}`)
	want(t, n.rejections(), `1 streams.x.steps[1] {"key":"b"}; 3 streams.y.steps[1] {"key":"d","n":1}`)
}

func TestAScanCountsOnlyTheRowsThatATupleMeets(t *testing.T) {
	t.Parallel()
	const large = `2 sources.in {"key":"large","n":10}`
	for repartition, rejections := range map[string]string{"shuffle": large, "broadcast": large + `; 2 sources.in {"key":"ask","n":1}`} {
		n := start(t, Config{MaxFanOut: 100})
		n.create(`
name: t
sources: {in: {fields: {key: text, n: int}}}
streams:
  fill: {from: in, steps: [{filter: key <> 'ask'}, ` + upToN + `, {filter: n = 10}, ` + upToNAgain + `, {output: filled}]}
  keep: {from: in, steps: [{filter: n = 0}, {partition_persist: {state: totals, key: [key]}}]}
  ask:
    from: in
    steps: [{filter: key = 'ask'}, {repartition: ` + repartition + `}, {parallelism_hint: 4},
      {state_query: {state: totals, scan: true, values: {other: key}}}, ` + upToN + `, {output: all}]`)
		var rows []string
		for key := range 80 {
			rows = append(rows, fmt.Sprintf(`{"key":"%d","n":0}`, key))
		}
		n.push(strings.Join(rows, " "))
		// The scan and its explode make two tuples of each row that they meet: a quarter of the 80, or all of them.
		n.totals(n.push(`{"key":"large","n":10} {"key":"ask","n":1}`))
		want(t, n.rejections(), rejections)
	}
}
