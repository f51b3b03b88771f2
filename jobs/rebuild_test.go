package jobs

import (
	"fmt"
	"sync"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

var (
	rebuilding       = catalog.UpdateRequest{Rebuild: true}
	rebuildingAnyway = catalog.UpdateRequest{Rebuild: true, Discard: true}
)

// rebuilt waits for a rebuild to end, and returns the topology then.
func (n server) rebuilt() *catalog.Topology {
	n.t.Helper()
	for {
		topology, err := n.Catalog.Get(n.t.Context(), "t")
		check(n.t, err)
		if topology.Job.Status != catalog.StatusRebuilding {
			return topology
		}
		if rebuild := n.jobs.Cached("t").Rebuild(); rebuild != nil {
			await(n.t, "the end of the rebuild", rebuild.Life().Done())
		}
	}
}

func TestRebuildRunsTheWholeLogAndRepeatsNoOutput(t *testing.T) {
	t.Parallel()
	n := startExplosive(t, totalsOf(keyAndNumber, "{each: {share: 1 / n}}, "+explosive, "{total: count(*)}")+"\nbatch_size: 2")
	n.push(`{"key":"a","n":1} {"key":"b","n":2} {"key":"c","n":0}`)
	_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "totals", Filter: filter.Filter{Where: "key = 'b'"}})
	check(t, err)
	n.send(pushOf(`{"key":"a","n":1000}`, waiting))
	n.skip(4)
	n.send(pushOf(`{"key":"a","n":3}`, waiting))
	outputs, letters := n.feed(read.FeedRequest{Output: "changes", Limit: 100}), n.deadLetters()

	_, err = n.tryUpdate(totalsOf("{key: text, n: int, by: int}", "", "{total: sum(n * by)}"), rebuilding)
	wantError(t, err, joberr.ErrConflict, `the new field "by" has no default`)
	n.update(totalsOf("{key: text, n: int, by: {type: int, default: 10}, note: text or null}", "", "{total: sum(n * by), notes: count(note)}, history: 1d"), rebuilding)
	want(t, n.rebuilt().Version, 2)
	want(t, n.totals(5), `{"key":"a","total":40,"notes":0} {"key":"c","total":0,"notes":0}`)
	_, err = n.read(read.StateRequest{AsOf: new(store.BatchID(1))})
	wantError(t, err, joberr.ErrGone, "no longer reaches back")
	n.send(pushOf(`{"key":"a","n":1,"by":2,"note":"x"}`, waiting))
	later := n.feed(read.FeedRequest{Output: "changes", Limit: 100}).Items[len(outputs.Items):]
	want(t, fmt.Sprintf("%d %s", len(later), later[0].Tuple), `1 {"key":"a","total":42,"notes":1}`)
	want(t, n.deadLetters(), letters)
	check(t, n.store.DropReplaced(t.Context()))
	n.countComesTo(2, stateTables)
	n.commitsUntil(1, "tine_t.totals WHERE total = 42")
}

func TestRebuildReplaysTicks(t *testing.T) {
	t.Parallel()
	const window = `[{window: {size: 200ms, values: {n: count(*)}}}, `
	n := startWith(t, streamOf(keyAndNumber, window+countWindows+`]`))
	n.push(`{"key":"a","n":1}`)
	n.commitsUntil(1, "tine_t.totals")
	n.update(streamOf(keyAndNumber, window+`{persistent_aggregate: {state: totals, values: {closed: max(batch_id())}}}]`), rebuildingAnyway)
	switchID := n.rebuilt().Job.AcceptedBatchID
	want(t, n.totals(0), fmt.Sprintf(`{"closed":%d}`, switchID-1))
}

func TestRebuildsUnderPushesOnTwoServers(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	nodes := []server{n, n.peer()}
	stop, reads := keepPushing(t, nodes...)
	for i := range 4 {
		n.totals(n.status().AcceptedBatchID + 3)
		nodes[i%2].update(summing(fmt.Sprintf("{times: sum(n * %d), total: sum(n)}", i)), rebuilding)
		want(t, n.rebuilt().Version, i+2)
	}
	pushes := stop()
	want(t, n.totals(n.status().AcceptedBatchID), fmt.Sprintf(`{"key":"a","times":%d,"total":%d}`, 3*pushes, pushes))
	items := n.feed(read.FeedRequest{Output: "changes", Limit: 100_000}).Items
	want(t, int64(len(items)), pushes)
	// Each switch has taken an id, so the outputs say what total each batch had.
	totalAt, last := map[store.BatchID]int64{}, int64(0)
	for i, item := range items {
		totalAt[item.BatchID] = int64(i + 1)
	}
	for id := range n.status().AcceptedBatchID + 1 {
		last = max(last, totalAt[id])
		if read, ok := reads.Load(id); ok {
			want(t, read.(int64), last)
		}
	}
}

// gatedSum is a version whose batches wait at a gate, from the tuple with an n of 2 on.
var gatedSum = totalsOf(keyAndNumber, "{call: {function: gate, input: [n]}}, ", "{total: sum(n * 10)}")

// gatedConfig has the operator that gatedSum calls.
func gatedConfig() (config Config, reached background.Wakeup, open func()) {
	gate := make(chan struct{})
	config.Operators = &operator.Registry{}
	reached, open = background.NewWakeup(), sync.OnceFunc(func() { close(gate) })
	config.Operators.AddFilter("gate", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(input operator.Tuple) (bool, error) {
			if input[0].(int64) == 2 {
				reached.Notify()
				<-gate
			}
			return true, nil
		}, nil
	})
	return config, reached, open
}

func startGated(t *testing.T) (n server, open func()) {
	config, reached, open := gatedConfig()
	n = start(t, config)
	t.Cleanup(open)
	n.create(summing("{total: sum(n)}"))
	n.push(`{"key":"a","n":1}`)
	n.send(pushOf(`{"key":"a","n":2}`, waiting))
	want(t, n.update(gatedSum, rebuilding).Job.Status, catalog.StatusRebuilding)
	await(t, "the rebuild to reach the gate", reached)
	return n, open
}

func TestRebuildSurvivesItsServerAndHoldsTheLog(t *testing.T) {
	t.Parallel()
	n, open := startGated(t)
	want(t, n.update(gatedSum, rebuilding).Action, catalog.ActionNone)
	want(t, n.totals(n.push(`{"key":"a","n":4}`)), `{"key":"a","total":7}`)
	_, err := n.store.SweepLog(t.Context(), n.jobs.Cached("t").ID, store.Retention{})
	check(t, err)
	n.kill()
	open()
	successor := n.peer()
	last := successor.push(`{"key":"a","n":8}`)
	want(t, successor.rebuilt().Version, 2)
	want(t, successor.totals(last), `{"key":"a","total":150}`)
}

func TestDiscardTakesThePlaceOfARebuildWithoutIt(t *testing.T) {
	t.Parallel()
	n, open := startGated(t)
	want(t, n.update(gatedSum, rebuildingAnyway).Action, catalog.ActionRebuild)
	want(t, n.update(gatedSum, rebuildingAnyway).Action, catalog.ActionNone)
	open()
	want(t, n.rebuilt().Version, 2)
}

func TestPuttingTheOldVersionCancelsARebuild(t *testing.T) {
	t.Parallel()
	n, open := startGated(t)
	want(t, n.update(summing("{total: sum(n)}"), catalog.UpdateRequest{}).Job.Status, catalog.StatusRunning)
	open()
	check(t, n.store.DropReplaced(t.Context()))
	n.countComesTo(1, stateTables)
	want(t, n.totals(n.push(`{"key":"a","n":4}`)), `{"key":"a","total":7}`)
}

func TestAFailedRebuildLeavesTheOldVersion(t *testing.T) {
	t.Parallel()
	n := startExplosive(t, summing("{total: sum(n)}"))
	n.push(`{"key":"a","n":1}`)
	n.send(pushOf(`{"key":"a","n":1000}`, waiting))
	n.update(totalsOf(keyAndNumber, explosive, "{total: sum(i)}"), rebuilding)
	topology := n.rebuilt()
	want(t, fmt.Sprintf("%d %s %.7s", topology.Version, topology.Job.Status, topology.Job.Rebuild.Error), "1 running batch 2")
	want(t, n.totals(n.push(`{"key":"a","n":1}`)), `{"key":"a","total":1002}`)

	n.order(n.Catalog.Pause)
	n.update(summing("{total: count(*)}"), rebuilding)
	topology = n.rebuilt()
	want(t, fmt.Sprintln(topology.Version, topology.Job.Status, topology.Job.Rebuild), "2 paused <nil>\n")
	want(t, n.totals(3), `{"key":"a","total":3}`)
}

func TestRebuildFromAShortenedLogNeedsDiscard(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	_, err := n.store.SweepLog(t.Context(), n.jobs.Cached("t").ID, store.Retention{})
	check(t, err)
	n.send(pushOf(`{"key":"a","n":2}`, waiting))
	_, err = n.tryUpdate(summing("{most: min(n)}"), rebuilding)
	wantError(t, err, joberr.ErrConflict, "no longer reaches back")
	n.update(summing("{least: min(n)}"), catalog.UpdateRequest{Rebuild: true, Discard: true})
	want(t, n.rebuilt().Job.Lag, 0)
	want(t, n.totals(2), `{"key":"a","least":2}`)
}
