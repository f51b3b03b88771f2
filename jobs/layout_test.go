package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// counting is a combiner that counts tuples in any type of number.
type counting[T int64 | float64] struct{}

func (counting[T]) Zero() any                        { return T(0) }
func (counting[T]) Init(operator.Tuple) (any, error) { return T(1), nil }
func (counting[T]) Combine(a, b any) (any, error)    { return a.(T) + b.(T), nil }

func withTally[T int64 | float64](config Config, argument, result string) Config {
	config.Operators = &operator.Registry{}
	config.Operators.AddCombiner("tally", []string{argument}, result, func(operator.Partition) operator.Combiner { return counting[T]{} })
	return config
}

// restart stops a server in good order, and starts one with other settings on its database.
func (n server) restart(config Config) server {
	n.Close()
	config.DatabaseURL = n.config.DatabaseURL
	return start(n.t, config)
}

func TestAnOperatorOfAnotherTypeFailsItsJob(t *testing.T) {
	t.Parallel()
	const three = `{"key":"a","n":1} {"key":"a","n":1} {"key":"a","n":1}`
	for name, c := range map[string]struct{ document, argument, result, words string }{
		"a value": {summing("{v: tally(n)}"), "int", "int",
			"states.totals.v is stored as float, from tally(int) in format 1 with the columns [float, bool], " +
				"and this server would read it as int, from tally(int) in format 1 with the columns [int, bool]"},
		"a hidden accumulator": {summing("{v: tally(n)::float}"), "int", "int", "states.totals.v is stored as"},
		"an argument":          {summing("{v: tally(n)}"), "decimal", "float", "would read it as float, from tally(decimal)"},
		"an open window": {streamOf(keyAndNumber, "[{window: {count: 10, values: {v: tally(n)}}}, {output: o}]"), "int", "int",
			"streams.x.steps[0].v is stored as"},
		"a key": {streamOf(keyAndNumber, "[{aggregate: {v: tally(n)}}, {partition_persist: {state: totals, key: [v]}}]"), "int", "int",
			"states.totals is stored with the key [v float], and this server would read it as [v int]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := start(t, withTally[float64](Config{}, "int", "float"))
			n.create(c.document)
			n.send(pushOf(three, waiting))

			n = n.restart(withTally[int64](Config{}, c.argument, c.result))
			want(t, n.status().Status, catalog.StatusFailed)
			if got := n.status().Error; !strings.Contains(got, c.words) {
				t.Fatalf("the job failed with %q, want %q", got, c.words)
			}
			_, err := n.Writes.Push(t.Context(), pushOf(three, waiting))
			wantError(t, err, joberr.ErrConflict, c.words)
			again, _, err := n.Catalog.Create(t.Context(), []byte(c.document))
			check(t, err)
			want(t, again.Job.Status, catalog.StatusFailed)

			n = n.restart(withTally[float64](Config{}, "int", "float"))
			want(t, n.send(pushOf(three, waiting)).Committed, true)
			if strings.Contains(c.document, "persistent_aggregate") {
				want(t, n.totals(2), `{"key":"a","v":6}`)
			}
		})
	}
}

func TestAJobWithAMisreadValueCanBeRebuiltOrUpdated(t *testing.T) {
	t.Parallel()
	document := summing("{v: tally(n), total: sum(n)}")
	for request, expected := range map[*catalog.UpdateRequest]string{&rebuilding: `{"key":"a","v":3,"total":7}`, {Discard: true}: `{"key":"a","v":1,"total":7}`} {
		n := start(t, withTally[float64](Config{}, "int", "float"))
		n.create(document)
		n.send(pushOf(`{"key":"a","n":1} {"key":"a","n":2}`, waiting))
		n = n.restart(withTally[int64](Config{}, "int", "int"))
		_, err := n.tryUpdate(document, catalog.UpdateRequest{})
		wantError(t, err, joberr.ErrConflict, "states.totals.v: the value's expression or type changes")
		n.update(document, *request)
		want(t, n.rebuilt().Job.Status, catalog.StatusRunning)
		want(t, n.totals(n.push(`{"key":"a","n":4}`)), expected)
	}
}

func TestLimitsDoNotApplyToWhatIsStored(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(((n + 0) + 0) + 0)}"))
	n.order(n.Catalog.Pause)
	n.push(`{"key":"a","n":1} {"key":"b","n":2}`)
	_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "totals", Filter: filter.Filter{Where: "((total + 0) + 0) + 0 = 2"}})
	check(t, err)

	n = n.restart(Config{Limits: topology.Limits{Bytes: 180, Steps: 2, ExpressionDepth: 2}})
	n.order(n.Catalog.Resume)
	want(t, n.totals(n.push(`{"key":"a","n":4}`)), `{"key":"a","total":5}`)
	_, err = n.tryUpdate(summing("{total: sum(n)}"), rebuilding)
	if err == nil {
		t.Fatal("a topology past the limits was admitted")
	}
	n.update(streamOf(keyAndNumber, "[{output: o}]"), rebuildingAnyway)
	want(t, n.rebuilt().Version, 2)
}

func TestUpdatesThatReplaceManyValuesNeverRunOutOfColumns(t *testing.T) {
	t.Parallel()
	version := func(number int) string {
		values := []string{"total: sum(n)"}
		for i := range 250 {
			values = append(values, fmt.Sprintf("v%d: max(n + %d)", i, 1000*number+i))
		}
		return summing("{" + strings.Join(values, ", ") + "}, history: 1d, index: [total]")
	}
	n := startWith(t, version(0))
	n.session(`CREATE VIEW mine AS SELECT total FROM tine_t.totals`)
	for number := 1; number <= 7; number++ {
		n.push(`{"key":"a","n":1}`)
		n.update(version(number), catalog.UpdateRequest{Discard: true})
	}
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	want(t, n.numbers()(`SELECT total FROM mine`), 8)
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(2))})[:20], `{"key":"a","total":2`)
	n.wantCount(4, `pg_indexes WHERE tablename LIKE 'job%state\_0'`) // The key's, the two for SQL lookups, and the topology's.
	n.wantCount(1, `pg_class WHERE relname LIKE 'job%state\_0' AND 'fillfactor=50' = ANY(reloptions)`)
}
