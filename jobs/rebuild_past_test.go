package jobs

import (
	"fmt"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

func (n server) asOf(batchID store.BatchID) string { return n.rows(read.StateRequest{AsOf: &batchID}) }

func TestRebuildLeavesThePastAsItWas(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{mean: avg(n), total: sum(n)}, history: 1d"))
	n.push(`{"key":"a","n":1} {"key":"b","n":2}`)
	n.send(pushOf(`{"key":"a","n":3}`, waiting))
	first, second := n.asOf(1), n.asOf(2)

	n.update(totalsOf(keyAndNumber, "{filter: key <> 'b'}, ", "{mean: avg(n), total: sum(n)}, history: 1d, ttl: 1h"), rebuilding)
	want(t, n.rebuilt().Job.CommittedBatchID, 3)
	want(t, n.asOf(1), first)
	want(t, n.asOf(2), second)
	want(t, n.asOf(3), `{"key":"a","mean":2.0000000000000000,"total":4}`)
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(2)), Rollup: new("")}), `{"mean":2.0000000000000000,"total":6}`)
	commits, err := n.Catalog.Commits(t.Context(), "t", 1)
	check(t, err)
	want(t, fmt.Sprint(commits[0].FirstBatchID, commits[0].LastBatchID), "3 3")

	// A value is known by its name, or by its expression if it is renamed. A new one has no past.
	n.update(summing("{most: max(n), total: sum(n * 10), average: avg(n)}, history: 1d, ttl: 1h"), rebuilding)
	want(t, n.rebuilt().Job.CommittedBatchID, 4)
	n.send(pushOf(`{"key":"b","n":4}`, waiting))
	want(t, n.asOf(1), `{"key":"a","most":null,"total":1,"average":1.00000000000000000000} {"key":"b","most":null,"total":2,"average":2.0000000000000000}`)
	want(t, n.asOf(3), `{"key":"a","most":null,"total":4,"average":2.0000000000000000}`)
	want(t, n.asOf(4), `{"key":"a","most":3,"total":40,"average":2.0000000000000000} {"key":"b","most":2,"total":20,"average":2.0000000000000000}`)
	want(t, n.asOf(5), n.totals(5))
	_, err = n.read(read.StateRequest{AsOf: new(store.BatchID(3)), Rollup: new("")})
	wantError(t, err, joberr.ErrGone, "not rolled up")
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(4)), Rollup: new("")}), `{"most":3,"total":60,"average":2.0000000000000000}`)
}

func TestThePastIsGoneWhereItDoesNotFitTheNewShape(t *testing.T) {
	t.Parallel()
	for _, next := range []string{
		summing("{total: sum(n::float)}, history: 1d"),
		summing("{most: max(n)}, history: 1d"),
		totalsOf(keyAndNumber, "{map: {key: length(key), n: n}}, ", "{total: sum(n)}, history: 1d"),
	} {
		n := startWith(t, summing("{total: sum(n)}, history: 1d"))
		n.send(pushOf(`{"key":"a","n":1}`, waiting))
		dropped := n.update(next, rebuilding).Dropped
		want(t, dropped[len(dropped)-1].Path, "states.totals")
		want(t, n.rebuilt().Version, 2)
		_, err := n.read(read.StateRequest{AsOf: new(store.BatchID(1))})
		wantError(t, err, joberr.ErrGone, "no longer reaches back")
		want(t, n.asOf(2), n.totals(2))
	}
}

func TestRebuildsOfAPausedJobLeaveItsPastToo(t *testing.T) {
	t.Parallel()
	version := func(factor int) string { return summing(fmt.Sprintf("{total: sum(n * %d)}, history: 1d", factor)) }
	n := startWith(t, version(1))
	n.send(pushOf(`{"key":"a","n":1} {"key":"b","n":2}`, waiting))
	n.order(n.Catalog.Pause)
	n.update(version(2), rebuilding)
	want(t, n.rebuilt().Job.CommittedBatchID, 2)

	// With a push waiting, the switch cannot have a batch of its own.
	n.push(`{"key":"a","n":4}`)
	for _, factor := range []int{3, 10} {
		n.update(version(factor), rebuilding)
		want(t, n.rebuilt().Job.CommittedBatchID, 2)
	}
	n.order(n.Catalog.Resume)
	want(t, n.asOf(1), `{"key":"a","total":1} {"key":"b","total":2}`)
	want(t, n.asOf(2), `{"key":"a","total":2} {"key":"b","total":4}`)
	want(t, n.asOf(3), `{"key":"a","total":50} {"key":"b","total":20}`)
	want(t, n.totals(n.status().AcceptedBatchID), n.asOf(3))
}

func TestAShorterTTLLeavesThePastAsItWas(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}, history: 1d, ttl: 1h"))
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	n.countComesTo(1, `tine.counters WHERE accepted_at < now() - interval '2 milliseconds'`)
	n.send(pushOf(`{"key":"b","n":2}`, waiting))
	n.update(summing("{total: sum(n)}, history: 1d, ttl: 1ms"), catalog.UpdateRequest{})
	want(t, n.asOf(2), `{"key":"a","total":1} {"key":"b","total":2}`)
}

func TestTheServingVersionPassesASwitchThatCannotHappenYet(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.push(`{"key":"a","n":1}`)
	reader := n.session(`BEGIN; SELECT FROM tine_t.totals`)
	n.update(summing("{total: sum(n * 10)}"), rebuilding)
	n.countComesTo(1, `tine.rebuilds WHERE switch_id IS NOT NULL`)
	want(t, n.totals(n.push(`{"key":"a","n":2}`)), `{"key":"a","total":3}`)
	check(t, reader.Close(t.Context()))
	want(t, n.totals(n.rebuilt().Job.AcceptedBatchID), `{"key":"a","total":30}`)
}
