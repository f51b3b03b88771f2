package jobs

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const keyAndNumber = "{key: text, n: int}"

// totalsOf has the state totals with these values, after these steps.
func totalsOf(fields, before, values string) string {
	return streamOf(fields, "["+before+"{group_by: [key]}, {persistent_aggregate: {state: totals, values: "+values+"}}, {output: changes}]")
}

func summing(values string) string { return totalsOf(keyAndNumber, "", values) }

func (n server) tryUpdate(document string, request catalog.UpdateRequest) (*catalog.Update, error) {
	request.Topology, request.Document = "t", []byte(document)
	if request.Timeout == 0 {
		request.Timeout = patience
	}
	return n.Catalog.Update(n.t.Context(), request)
}

func (n server) update(document string, request catalog.UpdateRequest) *catalog.Update {
	n.t.Helper()
	update, err := n.tryUpdate(document, request)
	check(n.t, err)
	return update
}

const stateTables = `pg_tables WHERE tablename LIKE 'job%generation%'`

func TestUpdateKeepsValuesWhereTheyStand(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{mean: avg(n), gone: count(distinct key), kinds: count(distinct n), total: sum(n)}"))
	n.send(pushOf(`{"key":"a","n":1} {"key":"a","n":3} {"key":"bb","n":5}`, waiting))
	const file = `SELECT relfilenode::bigint FROM pg_class WHERE relname LIKE 'job%state\_0'`
	before := n.numbers()(file)

	next := summing("{sum: sum(n), fresh: count(distinct n + 0), kinds: count(distinct n), mean: avg(n), long: count(*) + length(key), top: max(key)}")
	_, err := n.tryUpdate(next, catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "states.totals.gone: the value is removed")
	want(t, n.update(next, catalog.UpdateRequest{Discard: true}).Version, 2)
	want(t, n.numbers()(file), before)
	want(t, n.totals(n.push(`{"key":"a","n":3} {"key":"a","n":9}`)),
		`{"key":"a","sum":16,"fresh":2,"kinds":3,"mean":4.0000000000000000,"long":3,"top":"a"} {"key":"bb","sum":5,"fresh":0,"kinds":1,"mean":5.0000000000000000,"long":2,"top":null}`)
	check(t, n.store.DropReplaced(t.Context()))
	n.countComesTo(3, stateTables)
}

func TestAddedValuesGoOnFromNoTuples(t *testing.T) {
	t.Parallel()
	const own = `
aggregators:
  product: {args: {x: int}, type: int, zero: 1, init: x, combine: a * b}
  spelled: {args: {x: int}, type: text, init: "'it''s \\'", reduce: acc || x}`
	all := summing(`{total: sum(n), a: product(n), b: spelled(n), c: stddev(n), d: array_agg(n), e: approx_count_distinct(n),
  f: "approx_percentile(n, 0.5)", g: "approx_top_k(n, 2)", h: first(n), i: "min_by(key, n)", j: sum(n::float), k: avg(n::decimal), l: bool_or(n > 2)}`) + own
	updated, fresh := startWith(t, summing("{total: sum(n)}")), startWith(t, all)
	updated.push(`{"key":"a","n":0}`)
	updated.update(all, catalog.UpdateRequest{})
	if got := updated.totals(1); !strings.Contains(got, `"a":1,"b":"it's \\","c":null,"d":null,"e":0`) {
		t.Errorf("got %s", got)
	}
	const body = `{"key":"a","n":2} {"key":"a","n":3}`
	want(t, updated.totals(updated.push(body)), fresh.totals(fresh.push(body)))
}

func TestUpdateKeepsWindowsAndDedupeMemory(t *testing.T) {
	t.Parallel()
	const steps = `{dedupe: {key: [id], within: 1h}}, {window: {size: 1m, time: at, values: {n: count(*)}}}, ` + countWindows + `]`
	n := startWith(t, streamOf("{id: int, at: timestamp}", "["+steps))
	n.push(`{"id":1,"at":"2020-01-01T00:00:01Z"}`)
	n.update(streamOf("{id: int, at: timestamp}", "[{filter: id > 0}, "+steps), catalog.UpdateRequest{})
	n.push(`{"id":1,"at":"2020-01-01T00:00:02Z"} {"id":2,"at":"2020-01-01T00:00:03Z"}`)
	want(t, n.totals(n.push(`{"id":3,"at":"2020-01-01T00:05:00Z"}`)), `{"windows":1,"tuples":2}`)
}

func TestUpdateChangesTTLHistoryAndIndex(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.push(`{"key":"a","n":1}`)
	n.push(`{"key":"b","n":2}`)
	n.update(summing("{total: sum(n)}, history: 1d, index: [total]"), catalog.UpdateRequest{})
	n.push(`{"key":"a","n":10}`)
	_, err := n.read(read.StateRequest{AsOf: new(store.BatchID(1))})
	wantError(t, err, joberr.ErrGone, "no longer reaches back")
	const indexes = `pg_indexes WHERE tablename LIKE 'job%state\_0' AND indexname !~ '_(lookup|long_keys)$'`
	n.wantCount(2, indexes)

	n.update(summing("{count: count(*), total: sum(n)}, history: 1d, ttl: 1h"), catalog.UpdateRequest{})
	n.wantCount(2, indexes)
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(2))}), `{"key":"a","count":0,"total":1} {"key":"b","count":0,"total":2}`)
	n.update(summing("{count: count(*), total: sum(n)}, history: 1d, ttl: 1ms"), catalog.UpdateRequest{})
	n.countComesTo(0, "tine_t.totals")
	n.update(summing("{count: count(*), total: sum(n)}"), catalog.UpdateRequest{Discard: true})
	want(t, n.totals(n.push(`{"key":"a","n":5}`)), `{"key":"a","count":1,"total":5}`)
}

func TestUpdateHandsTheBacklogToTheNewVersion(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}")+"\nbatch_size: 1")
	n.order(n.Catalog.Pause)
	n.push(`{"key":"a","n":1} {"key":"a","n":2}`)
	_, err := n.tryUpdate(totalsOf("{key: text, n: int, by: int}", "", "{total: sum(n)}"), catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, `the new field "by" has no default`)
	update := n.update(totalsOf("{by: {type: int, default: 10}, n: int, key: text}", "{map: {key: key, n: n * by}}, ", "{total: sum(n)}"), catalog.UpdateRequest{})
	want(t, update.Job.Status, catalog.StatusPaused)
	n.order(n.Catalog.Resume)
	want(t, n.totals(2), `{"key":"a","total":30}`)

	n.order(n.Catalog.Pause)
	n.push(`{"key":"a","n":3}`)
	n.update(totalsOf("{key: text, n: int, by: text}", "", "{total: sum(n)}"), catalog.UpdateRequest{Discard: true})
	n.order(n.Catalog.Resume)
	want(t, n.totals(3), `{"key":"a","total":30}`)
	want(t, n.deadLetters(), `3 sources.in invalid {"by":10,"n":3,"key":"a"}`)
}

func TestARepeatIsKnownAlthoughItNoLongerDecodes(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	request := pushOf(`{"key":"a","n":1}`, ingest.WriteOptions{IdempotencyKey: "k"})
	n.send(request)
	n.update(totalsOf("{key: text, n: int, by: int}", "", "{total: sum(n)}"), catalog.UpdateRequest{})
	receipt := n.send(request)
	want(t, fmt.Sprint(receipt.BatchID, receipt.Accepted, receipt.Replayed), "1 1 true")
	request.IdempotencyKey = "another"
	_, err := n.Writes.Push(t.Context(), request)
	want(t, registry.IsRefusal(err), true)
}

// explosive fails its job on an n of 1000, under the limit of startExplosive. After top, no one tuple is to blame.
const explosive = `{explode: {i: "generate_series(1, n)"}}, {top: {n: 2000, by: [i]}}, {explode: {once: "array[1]"}}, `

func startExplosive(t *testing.T, document string) server {
	n := start(t, Config{MaxFanOut: 1500})
	n.create(document)
	return n
}

func TestUpdateMendsAFailedJob(t *testing.T) {
	t.Parallel()
	n := startExplosive(t, totalsOf(keyAndNumber, explosive, "{total: count(*)}"))
	n.push(`{"key":"a","n":2}`)
	n.send(pushOf(`{"key":"a","n":1000}`, waiting))
	want(t, n.status().Status, catalog.StatusFailed)
	want(t, n.update(summing("{total: count(*)}"), catalog.UpdateRequest{}).Job.Status, catalog.StatusRunning)
	want(t, n.totals(2), `{"key":"a","total":3}`)
}

// keepPushing has a client on each server push and wait, and another read, until stop, which counts the pushes.
// reads has the total that was read at each batch id.
func keepPushing(t *testing.T, nodes ...server) (stop func() int64, reads *sync.Map) {
	reads = &sync.Map{}
	var clients sync.WaitGroup
	var pushes atomic.Int64
	var stopped atomic.Bool
	for _, n := range nodes {
		clients.Go(func() {
			for !stopped.Load() {
				receipt, err := n.Writes.Push(t.Context(), pushOf(`{"key":"a","n":1,"m":1}`, waiting))
				if err != nil || !receipt.Committed {
					t.Errorf("push: %+v, %v", receipt, err)
					return
				}
				pushes.Add(1)
			}
		})
		clients.Go(func() {
			for last := store.BatchID(0); !stopped.Load(); time.Sleep(time.Millisecond) {
				rows, err := n.read(read.StateRequest{})
				if err != nil || rows.BatchID < last {
					t.Errorf("read after batch %d: %+v, %v", last, rows, err)
					return
				}
				last = rows.BatchID
				var row struct{ Total int64 }
				if rows.Table.Len > 0 {
					_ = json.Unmarshal([]byte(lines(rows)[0]), &row)
				}
				if before, _ := reads.LoadOrStore(last, row.Total); before != row.Total {
					t.Errorf("batch %d has the totals %d and %d", last, before, row.Total)
				}
			}
		})
	}
	stop = func() int64 {
		stopped.Store(true)
		clients.Wait()
		return pushes.Load()
	}
	t.Cleanup(func() { stop() })
	return stop, reads
}

func TestUpdatesUnderPushesOnTwoServers(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	nodes := []server{n, n.peer()}
	stop, reads := keepPushing(t, nodes...)
	for i := range 6 {
		n.totals(n.status().AcceptedBatchID + 3)
		next := totalsOf("{m: int, key: text}", "{each: {n: m}}, ", "{most: max(n), total: sum(n)}")
		if i%3 > 0 {
			next = summing(fmt.Sprintf("{v%d: min(n + %[1]d), total: sum(n)}", i))
		}
		nodes[i%2].update(next, catalog.UpdateRequest{Discard: true})
	}
	pushes := stop()
	want(t, n.numbers()(`SELECT total FROM tine_t.totals`), pushes)
	want(t, n.deadLetters(), "")
	for batchID, total := range reads.Range {
		want(t, total.(int64), int64(batchID.(store.BatchID)))
	}
}

func TestCursorsAndUsersViewsOutlastAnUpdate(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.push(`{"key":"a","n":1} {"key":"b","n":2}`)
	page, err := n.read(read.StateRequest{Limit: 1, OrderBy: "total", Freshness: read.Freshness{After: 1}})
	check(t, err)
	feed := n.feed(read.FeedRequest{Output: "changes", Limit: 10})
	n.session(`GRANT SELECT ON tine_t.totals TO PUBLIC`)
	n.update(summing("{most: max(n), total: sum(n)}"), catalog.UpdateRequest{})
	n.wantCount(1, `information_schema.table_privileges WHERE table_name = 'totals' AND grantee = 'PUBLIC'`)
	want(t, n.rows(read.StateRequest{OrderBy: "total", Cursor: page.Cursor}), `{"key":"b","most":null,"total":2}`)

	n.session(`CREATE VIEW mine AS SELECT * FROM tine_t.totals`)
	n.update(summing("{count: count(*), total: sum(n), most: max(n + 1)}"), catalog.UpdateRequest{Discard: true})
	n.send(pushOf(`{"key":"a","n":4}`, waiting))
	n.wantCount(1, `mine JOIN tine_t.totals t USING (key) WHERE mine.total = 5 AND mine.most = 5 AND t.count = 1`)
	want(t, len(n.feed(read.FeedRequest{Output: "changes", Limit: 10, Cursor: feed.Cursor}).Items), 1)
	_, err = n.tryUpdate(summing("{total: sum(n)}"), catalog.UpdateRequest{Discard: true, DryRun: true})
	wantError(t, err, joberr.ErrConflict, "used by view mine")
}

func TestAnUpdateThatCannotEndChangesNothing(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.push(`{"key":"a","n":1}`)
	next := summing("{count: count(*), total: sum(n)}")
	reader := n.session(`BEGIN; SELECT FROM tine_t.totals`)
	_, err := n.tryUpdate(next, catalog.UpdateRequest{Timeout: time.Millisecond})
	wantError(t, err, joberr.ErrUnavailable, "nothing was changed")
	check(t, reader.Close(t.Context()))

	// The counter is the last thing that an update writes, so its connection dies with all else done.
	holder := n.session(`BEGIN; SELECT FROM tine.counters FOR UPDATE`)
	ended := make(chan error)
	go func() {
		_, err := n.tryUpdate(next, catalog.UpdateRequest{})
		ended <- err
	}()
	n.countComesTo(1, `(SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%FROM tine.counters%FOR NO KEY UPDATE') killed`)
	wantError(t, <-ended, joberr.ErrUnavailable, "")
	check(t, holder.Close(t.Context()))
	want(t, n.totals(n.push(`{"key":"a","n":2}`)), `{"key":"a","total":3}`)
	n.update(next, catalog.UpdateRequest{})
	want(t, n.totals(2), `{"key":"a","count":0,"total":3}`)
}
