package jobs

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func (n server) order(change func(context.Context, string) (catalog.Status, error)) catalog.Status {
	n.t.Helper()
	status, err := change(n.t.Context(), "t")
	check(n.t, err)
	return status
}

func (n server) skip(batchID store.BatchID) catalog.Status {
	n.t.Helper()
	status, err := n.Catalog.Skip(n.t.Context(), "t", batchID)
	check(n.t, err)
	return status
}

func (n server) deadLetters() string {
	var letters []string
	for _, item := range n.feed(read.FeedRequest{Limit: 100}).Items {
		letters = append(letters, fmt.Sprintf("%d %s %s %s", item.BatchID, item.Step, item.Code, item.Tuple))
	}
	return strings.Join(letters, ", ")
}

// startCalling has the topology guarded, whose operator calls back with each n.
func startCalling(t *testing.T, config Config, call func(n int64)) server {
	config.Operators = &operator.Registry{}
	config.Operators.AddFilter("positive", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(input operator.Tuple) (bool, error) {
			call(input[0].(int64))
			return true, nil
		}, nil
	})
	n := start(t, config)
	n.create(guarded + "batch_size: 1\n")
	return n
}

func TestPauseHoldsOnEveryServer(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	other := n.peer()
	for range 20 {
		n.push(`{"key":"a","n":1}`)
	}
	paused := other.order(other.Catalog.Pause)
	want(t, paused.Status, catalog.StatusPaused)
	receipt := n.send(pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{Wait: true, Timeout: 500 * time.Millisecond}))
	want(t, receipt.Committed, false)
	n.Close()
	status := other.order(other.Catalog.Pause)
	want(t, fmt.Sprint(status.CommittedBatchID, status.Lag), fmt.Sprint(paused.CommittedBatchID, 21-paused.CommittedBatchID))

	want(t, other.order(other.Catalog.Resume).Status, catalog.StatusRunning)
	want(t, other.totals(21), `{"key":"a","total":21}`)
}

func TestResumeRetriesAndSkipPasses(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	n := startCalling(t, Config{}, func(n int64) {
		if n == -2 || n == -1 && !mended.Load() {
			panic("negative")
		}
	})
	other, ctx := n.peer(), t.Context()
	_, err := n.Catalog.Skip(ctx, "t", 1)
	wantError(t, err, joberr.ErrConflict, "has not failed")
	n.send(pushOf(`{"key":"a","n":10}{"key":"a","n":-1}{"key":"a","n":-2}{"key":"a","n":100}`, waiting))
	want(t, n.status().Status, catalog.StatusFailed)

	mended.Store(true)
	other.order(other.Catalog.Resume)
	want(t, n.totals(2), `{"key":"a","total":9}`)
	wantError(t, n.jobs.Cached("t").Await(ctx, 3, patience), joberr.ErrTimeout, "batch 3, step")
	_, err = n.Catalog.Skip(ctx, "t", 4)
	wantError(t, err, joberr.ErrConflict, "failed on batch 3")

	for range 2 {
		status := other.skip(3)
		want(t, status.Status == catalog.StatusRunning && status.CommittedBatchID >= 3, true)
	}
	want(t, n.totals(4), `{"key":"a","total":109}`)
	want(t, n.deadLetters(), `3 sources.in skipped {"key":"a","n":-2}`)
	want(t, n.status().Lag, 0)
	want(t, n.numbers()(`SELECT first_id FROM tine.skips`), 3)
}

func TestSkipPassesAnUnreadableRecord(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals+"batch_size: 1\n")
	n.order(n.Catalog.Pause)
	n.push(`{"key":"a","n":1}`)
	n.push(`{"key":"a","n":10}{"key":"a","n":10}`)
	n.push(`{"key":"a","n":100}`)
	number := n.numbers()
	const digest = `hashtext(data::text)`
	damaged := number(`UPDATE tine.job_1_log SET data = set_bit(data, 99, 1 - get_bit(data, 99)) WHERE last_id = 3 RETURNING ` + digest)
	n.order(n.Catalog.Resume)
	wantError(t, n.jobs.Cached("t").Await(t.Context(), 4, patience), joberr.ErrTimeout, "batch 2, stored with those up to 3, cannot be read")

	n.skip(2)
	want(t, n.totals(4), `{"key":"a","total":101}`)
	want(t, n.deadLetters(), "2 sources skipped null, 3 sources skipped null")
	want(t, number(`SELECT c.tuples - p.tuples + c.bytes - p.bytes FROM tine.counters c, tine.progress p`), 0)
	want(t, number(`SELECT `+digest+` FROM tine.job_1_log WHERE last_id = 3`), damaged)
}

func TestCommitsCountEachStep(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	for range catalog.KeptCommits + 5 {
		n.send(pushOf(`{"key":"a","n":1}{"key":"a","n":2}{"key":"b","n":0}`, waiting))
	}
	commits, err := n.peer().Catalog.Commits(t.Context(), "t", 1000)
	check(t, err)
	want(t, len(commits), catalog.KeptCommits)
	c := commits[0]
	want(t, fmt.Sprint(c.FirstBatchID, c.LastBatchID, c.Tuples, c.Rows, commits[catalog.KeptCommits-1].LastBatchID), "105 105 3 1 6")
	want(t, c.CommittedAt.After(c.AcceptedAt), true)
	want(t, fmt.Sprint(c.Steps),
		"[{sources.in 3 3 0} {streams.totals.steps[0] 3 2 1} {streams.totals.steps[2] 2 1 0} {streams.totals.steps[3] 1 1 0}]")
}

// succeed kills a server, and starts another that need not wait for its lease.
func (n server) succeed() server {
	n.kill()
	check(n.t, n.session(`UPDATE tine.nodes SET seen_at = seen_at - interval '1 minute'`).Close(n.t.Context()))
	return n.peer()
}

// deathsUntilFailure is two deaths that start the trials, and three during them.
const deathsUntilFailure = 5

func TestBatchThatKillsItsOwnersFailsItsJobAlone(t *testing.T) {
	t.Parallel()
	dying := make(chan context.CancelFunc)
	n := startCalling(t, Config{}, func(n int64) {
		if n < 0 {
			alive, die := context.WithCancel(t.Context())
			dying <- die
			<-alive.Done()
		}
	})
	n.create(named(guarded, "innocent"))
	n.push(`{"key":"a","n":1}{"key":"a","n":-1}{"key":"a","n":2}`)
	for range deathsUntilFailure {
		request := pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{})
		request.Topology = "innocent"
		die := <-dying
		n.send(request)
		context.AfterFunc(n.group.Running(), die)
		n = n.succeed()
	}
	j, _, err := n.jobs.Fetch(t.Context(), "t")
	check(t, err)
	wantError(t, j.Await(t.Context(), 2, patience), joberr.ErrTimeout, "batch 2: 3 servers in a row died")
	want(t, n.pushTo("innocent", `[]`).Committed, true)
	n.skip(2)
	want(t, n.totals(3), `{"key":"a","total":3}`)
}

// Each kill comes in the middle of the same batch, which is as bad as chance can be.
func TestKillsDoNotFailAHealthyJob(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	lock := n.session(`BEGIN; LOCK tine.job_1_generation_1_state_0`)
	n.push(`{"key":"a","n":1}`)
	number := n.numbers()
	for range 2 * deathsUntilFailure {
		before := number(`SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint`)
		n = n.succeed()
		eventually(t, "the new server's batch waits for the table", func() bool {
			return number(fmt.Sprintf(`SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
				WHERE datname = current_database() AND relation = 'tine.job_1_generation_1_state_0'::regclass AND NOT granted
				AND extract(epoch FROM backend_start) * 1e6 > %d`, before)) > 0
		})
	}
	check(t, lock.Close(t.Context()))
	want(t, n.totals(2), `{"key":"a","total":2}`)
}

func TestBatchThatNeverEndsFailsItsJob(t *testing.T) {
	t.Parallel()
	n := startCalling(t, Config{MaxBatchTime: 500 * time.Millisecond}, func(n int64) {
		if n < 0 {
			<-t.Context().Done()
		}
	})
	n.send(pushOf(`{"key":"a","n":1}{"key":"a","n":-1}{"key":"a","n":2}`, waiting))
	want(t, n.status().Error, "batch 2 ran for longer than the limit of 500ms (--max-batch-time)")
	n.skip(2)
	want(t, n.totals(3), `{"key":"a","total":3}`)
}

// One row's array cannot be written in pieces.
func TestBatchThatOutgrowsMemoryFailsItsJob(t *testing.T) {
	t.Parallel()
	n := start(t, Config{MaxBatchMemory: 32 << 20})
	n.create(`{name: t, batch_size: 1, sources: {in: {fields: {n: int}}}, streams: {s: {from: in, steps: [
		explode: {i: "generate_series(1, n)"}, explode: {k: "generate_series(1, least(n, 100))"},
		aggregate: {i: min(i), k: min(k), all: "cardinality(array_agg(repeat('x', 100 + k % 2)))"}, filter: all > 0, group_by: [i, k],
		persistent_aggregate: {state: totals, values: {total: count(*)}}]}}}`)
	n.send(pushOf(`{"n":1}{"n":9000}{"n":1}`, waiting))
	want(t, strings.HasPrefix(n.status().Error, "batch 2 takes more memory than the limit of 32 MiB"), true)
	n.skip(2)
	want(t, n.totals(3), `{"i":1,"k":1,"total":2}`)
}

// It runs alone, since the heap is the whole process's.
func TestGoOperatorThatFillsTheHeapFailsItsJob(t *testing.T) {
	var tries atomic.Int64
	n := startCalling(t, Config{MaxBatchMemory: 32 << 20}, func(n int64) {
		if n >= 0 {
			return
		}
		// It leaks until the batch is tried again, or the test ends.
		var hoard [][]byte
		for try := tries.Add(1); tries.Load() == try && t.Context().Err() == nil && len(hoard) < 200; runtime.GC() {
			hoard = append(hoard, make([]byte, 1<<20))
			time.Sleep(10 * time.Millisecond)
		}
		<-t.Context().Done()
		runtime.KeepAlive(hoard)
	})
	n.send(pushOf(`{"key":"a","n":1}{"key":"a","n":-1}{"key":"a","n":2}`, waiting))
	want(t, strings.HasPrefix(n.status().Error, "batch 2 takes more memory than the limit of 32 MiB"), true)
	n.skip(2)
	want(t, n.totals(3), `{"key":"a","total":3}`)
}
