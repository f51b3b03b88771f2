package jobs

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/jobs/catalog"
)

// tight is a server on which a batch of manyKeys outgrows memory several times over.
var tight = Config{Memory: 512 << 10, MaxBatchMemory: 2 << 20}

const manyKeys = 12_000

// exploding has a tuple with each i from 1 to a pushed n, and a text v for it. Each pushed tuple is a batch.
func exploding(steps string) string {
	return `
name: t
batch_size: 1
sources: {in: {fields: {n: int}}}
streams:
  s: {from: in, steps: [{explode: {i: "generate_series(1, n)"}}, {each: {v: md5(i::text)}}, ` + steps + `]}`
}

// sumsUp ends a stream with the state totals, which counts the tuples that reach it and adds up their n.
const sumsUp = `, {as_events: true}, {persistent_aggregate: {state: totals, values: {tuples: count(*), n: sum(n)}}}`

const countsKeys = `{group_by: [i]}, {persistent_aggregate: {state: keys, history: 1h, values: {n: count(*)}}}`

func batches(sizes ...int) (body string) {
	for _, size := range sizes {
		body += fmt.Sprintf(`{"n":%d}`, size)
	}
	return body
}

// The small batch is still pending when the first large one runs, and the second finds the rows of the first in Postgres.
func TestBatchThatOutgrowsMemoryIsWrittenInPieces(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		steps     string
		tuples, n int
		// count is a query that must give this.
		count string
		want  int64
	}{
		"rows with a history": {
			countsKeys, 2*manyKeys + 10, 3*manyKeys + 30,
			`SELECT count(*) FROM tine.job_1_generation_1_state_0_versions`, 2*manyKeys + 10,
		},
		"several partitions and a ttl": {
			`{parallelism_hint: 3}, {group_by: [v]}, {persistent_aggregate: {state: keys, ttl: 1h, values: {n: count(*), x: sum(i::float)}}}, {parallelism_hint: 3}`,
			2*manyKeys + 10, 3*manyKeys + 30, `SELECT sum(x)::bigint FROM tine_t.keys`, manyKeys*(manyKeys+1) + 55,
		},
		"sketches": {
			`{filter: i <= 100}, {explode: {m: "generate_series(1, 1100)"}}, {group_by: [i]},
			 {persistent_aggregate: {state: keys, values: {about: approx_count_distinct(m), n: count(*)}}}`,
			210, 1100 * (3*100 + 30), `SELECT count(*) FROM tine_t.keys WHERE about BETWEEN 1070 AND 1130`, 100,
		},
		"members of one set": {
			`{persistent_aggregate: {state: keys, values: {n: count(distinct v)}}}`, 3, 2*manyKeys + 10, `SELECT n FROM tine_t.keys`, manyKeys,
		},
		"dedupe": {
			`{dedupe: {key: [v], within: 1h}}, {map: {n: 1}}`, manyKeys, manyKeys, `SELECT duplicates FROM tine.progress`, manyKeys + 10,
		},
		"a persisted state that is looked up": {
			`{partition_persist: {state: keys, key: [i], values: [v], delete_if: i % 3 = 0}},
			 {state_query: {state: keys, key: [i], values: {old: v}}}, {filter: old is not null}, {map: {n: 1}}`,
			manyKeys/3*2 + 7, manyKeys/3*2 + 7, `SELECT count(*) FROM tine_t.keys`, manyKeys / 3 * 2,
		},
		"outputs and dead letters": {
			`{each: {w: md5(v)}}, {output: out}, {filter: 1 / (i % 2) = 1}, {map: {n: 1}}`, manyKeys + 5, manyKeys + 5,
			`SELECT sum(stop - start)::bigint + (SELECT (dead_letters->>'expression')::bigint FROM tine.progress) FROM tine.job_1_feeds`, 4*manyKeys + 20,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := start(t, tight)
			n.create(exploding(c.steps + sumsUp))
			n.send(pushOf(batches(10, manyKeys, manyKeys), waiting))
			want(t, n.status().Error, "")
			want(t, n.totals(3), fmt.Sprintf(`{"tuples":%d,"n":%d}`, c.tuples, c.n))
			number := n.numbers()
			want(t, number(c.count), c.want)
			want(t, number(`SELECT count(*) FROM pg_class WHERE relname LIKE '%spill'`), 0)
		})
	}
}

// betweenPieces starts a job whose second batch stands still when it has written most of its rows, until resume is called.
// It does so only once.
func betweenPieces(t *testing.T) (n server, resume func()) {
	reached, resumed := make(chan struct{}), make(chan struct{})
	var once sync.Once
	config := Config{Memory: tight.Memory, Operators: &operator.Registry{}}
	config.Operators.AddFilter("hold", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(input operator.Tuple) (bool, error) {
			holds := false
			if input[0].(int64) == manyKeys-1 {
				once.Do(func() { holds = true })
			}
			if holds {
				close(reached)
				<-resumed
			}
			return true, nil
		}, nil
	})
	n, resume = start(t, config), sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(resume)
	n.create(exploding(countsKeys + `, {call: {function: hold, input: [i]}}, {output: out}` + sumsUp))
	n.send(pushOf(batches(10), waiting))
	n.push(batches(manyKeys, 5))
	<-reached
	want(t, n.numbers()(`SELECT count(*) `+openCommitSQL), 1)
	return n, resume
}

// openCommitSQL finds the backend whose open transaction has written rows of the state keys.
const openCommitSQL = `FROM pg_locks WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND relation = 'tine.job_1_generation_1_state_0'::regclass AND mode = 'RowExclusiveLock'`

func (n server) wantEachBatchOnce() {
	n.t.Helper()
	want(n.t, n.totals(3), fmt.Sprintf(`{"tuples":%d,"n":%d}`, manyKeys+15, manyKeys+10+10+15))
	number := n.numbers()
	want(n.t, number(`SELECT sum(n)::bigint FROM tine_t.keys`), manyKeys+15)
	want(n.t, number(`SELECT count(*) FROM tine.job_1_generation_1_state_0_versions`), manyKeys+15)
	want(n.t, number(`SELECT sum(stop - start)::bigint FROM tine.job_1_feeds`), manyKeys+15)
}

func TestReadersSeeNoPieceAndOtherJobsGoOn(t *testing.T) {
	t.Parallel()
	n, resume := betweenPieces(t)
	want(t, n.totals(1), `{"tuples":10,"n":10}`)
	want(t, n.numbers()(`SELECT sum(n)::bigint FROM tine_t.keys`), 10)
	n.create(named(totals, "other"))
	want(t, n.pushTo("other", `{"key":"a","n":1}`).Committed, true)
	resume()
	n.wantEachBatchOnce()
}

func TestOwnerKilledBetweenPiecesLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	n, _ := betweenPieces(t)
	n.succeed().wantEachBatchOnce()
}

func TestConnectionLostBetweenPiecesLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	n, resume := betweenPieces(t)
	want(t, n.numbers()(`SELECT count(pg_terminate_backend(pid)) `+openCommitSQL), 1)
	resume()
	n.wantEachBatchOnce()
}

// The pause takes the job from its owner, whose transaction it must end, since that holds the fence.
func TestOwnerFencedBetweenPiecesWritesNothingMore(t *testing.T) {
	t.Parallel()
	n, resume := betweenPieces(t)
	other := n.peer()
	want(t, other.order(other.Catalog.Pause).Status, catalog.StatusPaused)
	resume()
	want(t, other.totals(1), `{"tuples":10,"n":10}`)
	other.order(other.Catalog.Resume)
	other.wantEachBatchOnce()
}

func TestLargeBatchFailsNoOtherJob(t *testing.T) {
	t.Parallel()
	n := start(t, tight)
	n.create(exploding(countsKeys + sumsUp))
	n.create(named(exploding(`{persistent_aggregate: {state: all, values: {all: array_agg(v)}}}`), "greedy"))
	large := n.push(batches(2 * manyKeys))
	want(t, n.pushTo("greedy", batches(10*manyKeys)).Committed, false)
	greedy, err := n.Catalog.Get(t.Context(), "greedy")
	check(t, err)
	want(t, strings.HasPrefix(greedy.Job.Error, "batch 1 takes more memory than the limit of 2 MiB (--max-batch-memory) at step streams.s.steps[2]"), true)
	want(t, n.totals(large), fmt.Sprintf(`{"tuples":%d,"n":%[1]d}`, 2*manyKeys))
}

func TestRebuildInPiecesKeepsOnlyNewDeadLetters(t *testing.T) {
	t.Parallel()
	n := start(t, Config{Memory: tight.Memory})
	n.create(exploding(`{filter: 1 / (i % 2) = 1}, {output: out}, ` + countsKeys + sumsUp))
	n.send(pushOf(batches(manyKeys), waiting))
	n.update(exploding(`{filter: 1 / (i % 2) = 1}, {filter: 1 / (i % 3) >= 0}, {output: out}, `+countsKeys+sumsUp), rebuildingAnyway)
	want(t, n.rebuilt().Job.DeadLetters["expression"], manyKeys/2+manyKeys/6)
	want(t, n.totals(0), fmt.Sprintf(`{"tuples":%d,"n":%[1]d}`, manyKeys/3))
	want(t, n.numbers()(`SELECT sum(stop - start)::bigint FROM tine.job_1_feeds WHERE feed = 'out'`), manyKeys/2)
}
