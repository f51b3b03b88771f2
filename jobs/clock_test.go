package jobs

import (
	"fmt"
	"testing"
	"time"

	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// withLogShifted gives the batches that push appends the time that they would have had with the clock off by an
// interval, and runs more SQL, while no server is up. It returns the server that then runs them.
func (n server) withLogShifted(interval string, push func(), more ...string) server {
	n.t.Helper()
	_, err := n.Catalog.Pause(n.t.Context(), "t")
	check(n.t, err)
	before := n.numbers()(`SELECT accepted FROM tine.counters`)
	push()
	n.Close()
	n.session(fmt.Sprintf(`
		UPDATE tine.job_1_log SET accepted_at = accepted_at + interval '%[1]s' WHERE first_id > %[2]d;
		UPDATE tine.counters SET accepted_at = accepted_at + interval '%[1]s'`, interval, before))
	for _, sql := range more {
		n.session(sql)
	}
	n = n.peer()
	_, err = n.Catalog.Resume(n.t.Context(), "t")
	check(n.t, err)
	return n
}

func TestPushAfterTheClockIsSetBackHasTheClocksTime(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{k: int}", `[{each: {at: now()}}, {partition_persist: {state: totals, key: [k], values: [at]}}]`))
	for k, key := range []string{"", "a key"} {
		n.session(`UPDATE tine.counters SET accepted_at = now() + interval '1 year'`)
		receipt := n.send(pushOf(fmt.Sprintf(`{"k": %d}`, k), ingest.WriteOptions{IdempotencyKey: key, Wait: true, Timeout: patience}))
		want(t, receipt.BatchID, store.BatchID(2*k+2))
	}
	want(t, n.numbers()(`SELECT count(*) FROM tine_t.totals WHERE at <= now()`), 2)
}

func TestJobsTimeStandsStillForASmallStepBack(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	n.session(`UPDATE tine.counters SET accepted_at = now() + interval '9 seconds'`)
	want(t, n.push(`{"key": "a", "n": 1}`), 1)
}

func TestRowsFollowAClockThatIsSetBackAndARebuildAgrees(t *testing.T) {
	t.Parallel()
	document := streamOf("{id: int, k: text}", `[{dedupe: {key: [id], within: 1h}}, {group_by: [k]},
		{persistent_aggregate: {state: totals, ttl: 2h, history: 1d, values: {n: count(*), ids: count(distinct id)}}}]`)
	n := startWith(t, document)
	n.send(pushOf(`{"id": 1, "k": "before"}`, waiting))
	n = n.withLogShifted(`1 year`, func() { n.push(`{"id": 2, "k": "during"}`) })
	n.totals(3) // The time is set back without a push.
	last := n.send(pushOf(`{"id": 1, "k": "before"} {"id": 2, "k": "during"} {"id": 3, "k": "before"}`, waiting)).BatchID
	const wanted = `{"k":"before","n":2,"ids":2} {"k":"during","n":1,"ids":1}`
	want(t, n.totals(last), wanted)
	want(t, n.rows(read.StateRequest{AsOf: &last}), wanted)
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(2))}), `{"k":"during","n":1,"ids":1}`)
	expiringInTime := func() int64 {
		return n.numbers()(fmt.Sprintf(`SELECT count(*) FROM tine.job_1_generation_%d_state_1 WHERE c3 < now() + interval '1 hour'`, n.jobs.Cached("t").Generation))
	}
	want(t, expiringInTime(), 1)

	n.update(document, rebuilding)
	want(t, n.rebuilt().Version, 2)
	want(t, n.totals(last), wanted)
	want(t, expiringInTime(), 1)
}

func TestRowsThatASweepMayHaveRemovedStayGoneWhenTheClockIsSetBack(t *testing.T) {
	t.Parallel()
	document := streamOf("{k: text}", `[{group_by: [k]}, {persistent_aggregate: {state: totals, ttl: 1h, history: 1d, values: {n: count(*)}}}]`)
	n := startWith(t, document)
	n.send(pushOf(`{"k": "before"}`, waiting))
	n = n.withLogShifted(`1 year`, func() { n.push(`{"k": "during"}`) }, `INSERT INTO tine.clocks VALUES (1, now() + interval '1 day')`)
	want(t, n.totals(3), `{"k":"during","n":1}`)
	want(t, n.rows(read.StateRequest{AsOf: new(store.BatchID(3))}), `{"k":"during","n":1}`)
	n.update(document, rebuilding)
	want(t, n.rebuilt().Version, 2)
	want(t, n.totals(3), `{"k":"during","n":1}`)
}

func TestDedupeKeysThatShareARowFollowAClockThatIsSetBack(t *testing.T) {
	t.Parallel()
	document := streamOf("{id: int}", `[{dedupe: {key: [id], within: 1h}}, {persistent_aggregate: {state: totals, values: {ids: array_agg(id)}}}]`)
	n := startWith(t, document)
	n.send(pushOf(`{"id": 1}`, waiting))
	n = n.withLogShifted(`1 year`, func() { n.push(`{"id": 2}`) }, `INSERT INTO tine.clocks VALUES (1, now() + interval '1 day')`)
	n.totals(3)
	// A sweep may have removed the first key. The second has outlasted that, and must stay once its row is written again.
	n.send(pushOf(`{"id": 1}`, waiting))
	last := n.send(pushOf(`{"id": 1} {"id": 2}`, waiting)).BatchID
	want(t, n.totals(last), `{"ids":[1,2,1]}`)
	n.update(document, rebuilding)
	want(t, n.rebuilt().Version, 2)
	want(t, n.totals(last), `{"ids":[1,2,1]}`)
}

func TestClockWindowsCloseAgainOnceTheClockIsSetBack(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{k: int}", `[{window: {size: 300ms, values: {n: count(*)}}}, `+countWindows+`]`))
	n = n.withLogShifted(`1 year`, func() { n.push(`{"k": 1}`) })
	n.commitsUntil(1, "tine_t.totals WHERE windows = 1")
	n.push(`{"k": 2} {"k": 3}`)
	n.commitsUntil(1, "tine_t.totals WHERE windows = 2 AND tuples = 3")
}

func TestServerThatDiedWhileTheClockWasAheadLosesItsJobs(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	n.send(pushOf(`{"key": "a", "n": 1}`, waiting))
	n.kill()
	n.session(`UPDATE tine.nodes SET seen_at = seen_at + interval '1 year'`)
	want(t, n.peer().send(pushOf(`{"key": "a", "n": 1}`, ingest.WriteOptions{Wait: true, Timeout: 30 * time.Second})).Committed, true)
}
